"""`sensorgate clean`."""

import secrets
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from sensorgate.api import Status
from sensorgate.cli._recordings import (
    gather,
    progress_bar,
    recording_argument,
    say,
    stream_options,
    table_options,
    unwind_on_sigterm,
)
from sensorgate.contracts.batches import Batcher
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.exchange import Notice, StreamReport
from sensorgate.contracts.files import extension, quoted, replacing
from sensorgate.engine import Engine
from sensorgate.homeassistant.stage import stages
from sensorgate.tables.layout import TableOptions
from sensorgate.tools.recordings.forms import Long, Wide
from sensorgate.tools.recordings.output import MessageWriter, SharedSlots, TableWriter, table_writer
from sensorgate.tools.recordings.recording import Recording, open_recording
from sensorgate.tools.recordings.settings import Settings, parse_plugins

NOTICES_OF_A_KIND = 5


@click.command("clean")
@recording_argument
@click.option(
    "-o",
    "--output",
    type=Path,
    required=True,
    metavar="FILE",
    help="X.jsonl, X.csv, either with .gz, or -.",
)
@click.option("--long", is_flag=True, help="In CSV, write one row for each value.")
@click.option("--qartod", is_flag=True, help="In CSV, add each value's QARTOD flag.")
@stream_options
@click.option("--imputer", metavar="NAME", help="The imputer. Options follow colons: knn:k=5.")
@click.option("--outliers", metavar="A,B", help="The detectors, or none.")
@table_options
def command(
    recording: Path,
    output: Path,
    long: bool,
    qartod: bool,
    imputer: str | None,
    outliers: str | None,
    **given: Any,
) -> None:
    """Run the engine over a table (.csv, .xlsx) or a capture (.jsonl).

    X.jsonl gets every message that the gateway would publish, and X.csv the final values with
    their quality.
    """
    unwind_on_sigterm()
    started = time.monotonic()
    settings = gather(
        Settings,
        given,
        imputer=None if imputer is None else parse_plugins(imputer, "imputer"),
        outliers=None if outliers is None else parse_plugins(outliers, "outlier"),
    )
    with (
        progress_bar() as progress,
        open_recording(recording, settings, gather(TableOptions, given), progress) as source,
        _writer(output, Long(qartod) if long else Wide(qartod), source, settings) as writer,
    ):
        say("Note: ", source.notes)
        say("Warning: ", source.warnings)
        config = source.config
        if isinstance(writer, TableWriter):
            config = replace(
                config, upstream=replace(config.upstream, batch=False), homeassistant=None
            )
        engine = Engine(config, secrets.token_hex(8), now=time.time(), stages=stages(config))
        batcher = Batcher(config.prefix, config.upstream.max_packet)
        seen = Counter[str]()
        shared = SharedSlots()
        for messages in source.run(engine, progress):
            writer.write(batcher.batch(messages) if config.upstream.batch else messages)
            shared.note(messages)
            _show(engine.notices(), seen)
        _require_readings(source, reports := engine.report())
        writer.finish(progress)
    for report in reports:
        final = writer.statuses[report.name] if isinstance(writer, TableWriter) else None
        say("", _summary(report, final))
    say("Warning: ", shared.warnings())
    say("", [f"Wrote {output} in {time.monotonic() - started:.1f} s."])


@contextmanager
def _writer(
    output: Path, form: Wide | Long, source: Recording, settings: Settings
) -> Iterator[MessageWriter | TableWriter]:
    inputs = [
        source.path,
        settings.config,
        *(stream.positions for stream in source.config.streams.values()),
    ]
    if str(output) == "-":
        yield MessageWriter(sys.stdout.buffer)
    elif extension(output) == ".csv":
        with replacing(output, inputs) as file, table_writer(file, form) as writer:
            yield writer
    elif extension(output) in (".jsonl", ".ndjson") or output.is_char_device() or output.is_fifo():
        with replacing(output, inputs) as file:
            yield MessageWriter(file)
    else:
        raise UserError(f"the output's name must end in .jsonl or .csv, and {output} does not")


def _show(notices: list[Notice], seen: Counter[str]) -> None:
    for notice in notices:
        seen[notice.event] += 1
        if notice.level != "info" and seen[notice.event] <= NOTICES_OF_A_KIND:
            details = ", ".join(f"{key}: {value}" for key, value in notice.details.items())
            say("Warning: ", [f"{notice.event} ({details})" if details else notice.event])


def _require_readings(source: Recording, reports: list[StreamReport]) -> None:
    if source.table or any(
        report.counts.get("messages") or report.counts.get("rejected") for report in reports
    ):
        return
    topics = ", ".join(
        topic for stream in source.config.streams.values() for topic in stream.topics
    )
    raise UserError(
        f"none of the {source.count:,} messages in {source.path} "
        f"is on the configured topics: {topics}"
    )


def _summary(report: StreamReport, final: Counter[str] | None) -> Iterator[str]:
    """The engine counts values as first published, and a table holds them as last revised."""
    counts = report.counts
    statuses = final or counts
    values = ", ".join(
        f"{statuses[status]:,} {status}" for status in Status.NAMES if statuses.get(status)
    )
    if final is None and (revisions := counts.get("revisions")):
        values += f"; then {revisions:,} revised"
    size = f"{report.series:,} series, {counts.get('slots', 0):,} slots"
    yield f"{report.name}: {size}; {values or 'no values'}."
    if rejected := counts.get("rejected"):
        last = report.rejections[-1:]
        yield f"Warning: {rejected:,} rejected" + "".join(
            f"; the last, of {quoted(it.topic)}: {it.reason}" for it in last
        )
    for plugin in report.plugins:
        if plugin.failures or plugin.benched:
            yield (
                f"Warning: the {plugin.kind} {plugin.name} failed on {plugin.failures:,} tries, "
                f"and the run went on without it: {plugin.error}"
            )
