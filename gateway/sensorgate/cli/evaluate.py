"""`sensorgate evaluate`."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sensorgate.cli._recordings import (
    duration_option,
    gather,
    progress_bar,
    recording_argument,
    say,
    stream_options,
    table_options,
    unwind_on_sigterm,
)
from sensorgate.config import StreamConfig
from sensorgate.config.streams import DEFAULT_OUTLIERS
from sensorgate.contracts.errors import UserError, printable, suggest
from sensorgate.contracts.files import replacing
from sensorgate.evaluation import FAULTS, PATTERNS, Grid, results
from sensorgate.evaluation.comparison import Comparison, Plan, compare, installed_chains
from sensorgate.evaluation.contests import Chain
from sensorgate.evaluation.loading import moment, readings_of
from sensorgate.evaluation.report import to_html
from sensorgate.evaluation.stretch import MIN_SLOTS, choose_stretch
from sensorgate.tables.layout import TableOptions
from sensorgate.tables.readings import Progress
from sensorgate.tools.recordings.recording import open_recording
from sensorgate.tools.recordings.settings import Settings, parse_plugins, split_outside_brackets

# The defaults keep a trial of every installed method to some minutes.
SLOTS = 1500
SERIES = 40
TIME_LIMIT = 60
"""Seconds of CPU for each method."""
SHOWN_IN_DETAIL = 5


def _some_of(valid: Collection[str]) -> Callable[[str], list[str]]:
    def parse(written: str) -> list[str]:
        names = (
            list(valid)
            if written == "all"
            else list(dict.fromkeys(map(str.strip, written.lower().split(","))))
        )
        for name in set(names) - set(valid):
            raise ValueError(f"there is no '{name}'; {suggest(name, valid)}")
        return names

    return parse


def _lengths(written: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d{0,4})(?:-([1-9]\d{0,4}))?", written)):
        raise ValueError(
            f"'{written}' is not a number of slots, such as 12, or a range, such as 4-40"
        )
    shortest, longest = sorted((int(match[1]), int(match[2] or match[1])))
    return shortest, longest


def _share(written: str) -> float:
    match = re.fullmatch(r"(\d*\.?\d+)(%?)", written)
    share = float(match[1]) / (100 if match[2] else 1) if match else 0
    if not 0 < share <= 0.8:
        raise ValueError(
            f"'{written}' is not a share above 0 and up to 0.8; write one like 0.1 or 10%"
        )
    return share


def _listed(written: str) -> list[str]:
    return [name.strip() for name in written.split(",")]


@click.command("evaluate")
@recording_argument
@click.option(
    "--imputer",
    "--imputers",
    "imputers",
    multiple=True,
    metavar="A,B",
    help="As in linear,knn:k=5; or all.",
)
@click.option(
    "--outliers",
    "detectors",
    multiple=True,
    metavar="A,B",
    help="As in default,spike+stuck; or all.",
)
@click.option(
    "--hide",
    "patterns",
    type=_some_of(PATTERNS),
    metavar="A,B",
    help=f"Of {', '.join(PATTERNS)}; or all.",
)
@click.option(
    "--inject",
    "faults",
    type=_some_of(FAULTS),
    metavar="A,B",
    help=f"Of {', '.join(FAULTS)}; or all.",
)
@click.option(
    "--share",
    type=_share,
    metavar="SHARE",
    help="Of the readings. Default: 20% hidden, 5% corrupted.",
)
@click.option(
    "--length", type=_lengths, metavar="N[-N]", help="Slots in a hidden block. Default: 4-40."
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Changes the damage.")
@click.option("--json", "json_file", type=Path, metavar="FILE", help="Write every figure here.")
@click.option(
    "--html", "html_file", type=Path, metavar="FILE", help="Write a report with plots here."
)
@click.option(
    "--from", "start", type=moment, metavar="TIME", help="Use readings from this time on."
)
@click.option("--until", "end", type=moment, metavar="TIME", help="Use readings before this time.")
@click.option(
    "--slots", type=click.IntRange(MIN_SLOTS), metavar="N", help=f"Default: the fullest {SLOTS}."
)
@click.option(
    "--nodes",
    type=_listed,
    metavar="A,B",
    help=f"Names or patterns. Default: those of {SERIES} series.",
)
@click.option("--fields", type=_listed, metavar="A,B", help="Names or patterns. Default: all.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Methods to run at once.")
@duration_option(
    "--time-limit", f"CPU time for each method. Default: {TIME_LIMIT}s, unless methods are named."
)
@stream_options
@table_options
def command(recording: Path, json_file: Path | None, html_file: Path | None, **given: Any) -> None:
    """Hide known readings or inject faults, and rank plugins by what the engine then publishes.

    With no options, every installed imputer and detector is tried. Commas separate rivals, a plus
    joins plugins that work together, and options follow colons.
    """
    unwind_on_sigterm()
    imputers = _chains(given["imputers"], "imputer")
    detectors = _chains(given["detectors"], "outlier")
    if json_file and json_file == html_file:
        raise UserError("--json and --html need different files")
    with ExitStack() as stack:
        inputs = recording, given["config"], given["positions"]
        outputs = [
            (stack.enter_context(replacing(path, inputs)), render)
            for path, render in ((json_file, results.to_json), (html_file, to_html))
            if path
        ]
        with progress_bar(lines=True) as progress:
            name, grid, left_out = _load(recording, given, progress)
            comparison = compare(grid, _plan(grid.stream, imputers, detectors, given), progress)
        comparison.notes[:0] = left_out
        _print(comparison)
        if not any(
            ranking and ranking.scored for ranking in (comparison.imputers, comparison.detectors)
        ):
            raise UserError("no method got through the recording")
        for file, render in outputs:
            file.write(render(comparison, recording.name, name))
    if lines := results.configuration(comparison, name):
        click.echo(f"# The best on this recording:\n{lines}", nl=False)


def _chains(written: tuple[str, ...], kind: str) -> list[Chain | None]:
    """None stands for all that are installed."""
    chains: list[Chain | None] = []
    for rival in (rival for text in written for rival in split_outside_brackets(text, ",")):
        if rival == "all":
            chains.append(None)
        elif rival == "default" and kind == "outlier":
            chains.append(DEFAULT_OUTLIERS)
        elif chain := tuple(
            ref for part in re.split(r"\+(?=[^\d.])", rival) for ref in parse_plugins(part, kind)
        ):
            chains.append(chain)
    return chains


def _plan(
    stream: StreamConfig,
    imputers: list[Chain | None],
    detectors: list[Chain | None],
    given: dict[str, Any],
) -> Plan:
    if not (imputers or detectors or given["patterns"] or given["faults"]):
        imputers = [] if given["imputers"] else [None]
        detectors = [] if given["detectors"] else [None]
    imputers = imputers or ([None] if given["patterns"] else [])
    detectors = detectors or ([None] if given["faults"] else [])
    warnings: dict[str, None] = {}

    def spelled_out(chains: list[Chain | None], kind: str, configured: Chain) -> list[Chain]:
        found: list[Chain] = []
        for chain in chains:
            some = [chain] if chain else installed_chains(kind, configured, warnings.setdefault)
            found += [each for each in some if each not in found]
        return found

    plan = gather(
        Plan,
        given,
        imputers=spelled_out(imputers, "imputer", stream.imputer),
        detectors=spelled_out(detectors, "outlier", stream.outliers),
        patterns=given["patterns"] or [pattern for pattern in PATTERNS if pattern != "cells"],
        faults=given["faults"] or list(FAULTS),
        time_limit=given["time_limit"] or (TIME_LIMIT if None in imputers + detectors else None),
    )
    say("Warning: ", warnings)
    return plan


def _load(path: Path, given: dict[str, Any], progress: Progress) -> tuple[str, Grid, list[str]]:
    """The stream's name, the part of the recording that is used, and notes on the rest."""
    span = (
        -math.inf if given["start"] is None else given["start"],
        math.inf if given["end"] is None else given["end"],
    )
    options = gather(TableOptions, given, start=span[0], end=span[1])
    with (
        open_recording(
            path, gather(Settings, given), options, progress, one_stream=True
        ) as recording,
        readings_of(recording, progress) as readings,
    ):
        say("Note: ", recording.notes)
        say("Warning: ", recording.warnings)
        [(name, stream)] = recording.config.streams.items()
        slots = given["slots"] or (None if all(map(math.isfinite, span)) else SLOTS)
        grid = choose_stretch(
            readings, stream, span, slots, SERIES, given["fields"] or (), given["nodes"] or ()
        )
        all_slots = round((readings.last - readings.first) / stream.period) + 1
        all_nodes = len(readings.nodes())
    notes = []
    if slots and not given["slots"] and len(grid.values) < all_slots - 2:
        used = f"the fullest {len(grid.values):,} of {all_slots:,} slots"
        notes.append(f"using {used} (or give --slots, or --from and --until)")
    if len(grid.nodes) < all_nodes:
        hint = "" if given["nodes"] else " (or give --nodes)"
        notes.append(f"using {len(grid.nodes)} of {all_nodes} nodes{hint}")
    return name, grid, notes


def _print(comparison: Comparison) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 120
    console.print(printable(results.describe(comparison)))
    say("Note: ", comparison.notes)
    for table, rows in _tables(comparison):
        shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
        for at, name in enumerate(table.header):
            shown.add_column(
                name.replace(" ", "\n"), justify="right" if at else "left", overflow="fold"
            )
        for row in table.rows[:rows]:
            shown.add_row(*(Text(printable(cell)) for cell in row))
        console.print()
        console.print(printable(table.title), style="bold")
        console.print(shown)
        if table.caption:
            console.print(table.caption, style="dim")
    console.print()
    for verdict in results.verdicts(comparison):
        console.print(printable(verdict))
    say("Warning: ", results.problems(comparison))


def _tables(comparison: Comparison) -> Iterator[tuple[results.Table, int | None]]:
    """Each with how many of its rows to show."""
    if (ranking := comparison.imputers) and ranking.scored:
        rows = SHOWN_IN_DETAIL if len(ranking.scored) > 2 * SHOWN_IN_DETAIL else None
        yield results.imputer_table(ranking), None
        if len(ranking.contest.kinds) > 1:
            yield from ((results.pattern_table(ranking, view), rows) for view in ("live", "final"))
        yield from ((table, rows) for table in results.field_tables(ranking))
    if (ranking := comparison.detectors) and ranking.scored:
        yield results.detector_table(ranking), None
        yield results.fault_table(ranking), None
