"""A table or a capture with its configuration, ready to be run through the engine."""

import dataclasses
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from sensorgate.config import Config, StreamConfig
from sensorgate.config.fields import FieldConfig
from sensorgate.config.streams import NodeConfig
from sensorgate.contracts.capture import is_capture, read_capture
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.exchange import Outgoing
from sensorgate.contracts.files import quoted
from sensorgate.contracts.units import Duration
from sensorgate.engine import Engine
from sensorgate.engine.closing import LEAP
from sensorgate.loading.configuration import load_config
from sensorgate.tables.layout import TableOptions
from sensorgate.tables.period import SAMPLE, Rhythm, find_rhythm
from sensorgate.tables.readings import Progress, Readings, Row, quiet
from sensorgate.tables.table import open_table
from sensorgate.tools.recordings.settings import DEFAULT_STREAM, Settings

DRAIN_EVERY = 64
MAX_TICKS = 10_000
CLOCK_STEP = 2.0
"""Seconds by which arrivals must go back to count as a step of the recorder's clock."""


@dataclass
class Recording:
    path: Path
    config: Config
    table: Readings | None
    """None for a capture."""
    count: int
    """Rows or messages."""
    notes: list[str]
    warnings: list[str]

    def run(
        self, engine: Engine, progress: Progress = quiet, task: str = "Cleaning"
    ) -> Iterator[list[Outgoing]]:
        """Everything that the engine publishes, a little at a time."""
        stream = next(iter(self.config.streams))
        # Home Assistant is told nothing of slots that close in a rush.
        ticking = self.config.homeassistant is not None
        steps = (
            _feed(engine, stream, self.table.rows())
            if self.table
            else _receive(engine, self.path, ticking)
        )
        for done, _ in enumerate(steps):
            if not done % DRAIN_EVERY:
                progress(task, done, self.count)
                yield engine.drain()
        engine.finish()
        yield engine.drain()


@contextmanager
def open_recording(
    path: Path,
    settings: Settings,
    options: TableOptions,
    progress: Progress = quiet,
    one_stream: bool = False,
) -> Iterator[Recording]:
    if settings.config:
        config = load_config(settings.config)
        streams = settings.chosen(config, one_stream or not is_capture(path))
        config = replace(
            config, streams={name: settings.apply(stream) for name, stream in streams.items()}
        )
    else:
        # A period stands in, so that the other settings are checked before a long file is read.
        stream = settings.apply(StreamConfig(("#",), Duration(0.01)))
        if not re.fullmatch(r"[\w-]+", name := settings.stream or DEFAULT_STREAM):
            raise UserError("--stream: a stream's name is made of letters, digits, - and _")
        config = Config({name: stream})
    if is_capture(path):
        yield _capture(path, config, settings, progress)
        return
    [(name, stream)] = config.streams.items()
    with open_table(path, informed(options, stream), progress) as table:
        if not (settings.config or settings.period):
            stream = _with_period(stream, settings, table.rhythm(), table.notes, table.warnings)
        stream = replace(stream, clock="data", places=_matched(stream.places, table))
        stream = _with_units(stream, table.units)
        if stream.timezone is None and isinstance(options.timezone, ZoneInfo):
            stream = replace(stream, timezone=str(options.timezone))
        yield Recording(
            path,
            replace(config, streams={name: stream}),
            table,
            table.count,
            table.notes,
            table.warnings,
        )


def _feed(engine: Engine, stream: str, rows: Iterable[Row]) -> Iterator[None]:
    for time, node, fields in rows:
        engine.feed(stream, node, time, fields)
        yield


def _receive(engine: Engine, path: Path, ticking: bool) -> Iterator[None]:
    now = float("-inf")
    for arrival, topic, payload, retain in read_capture(path):
        if arrival < now - CLOCK_STEP:
            engine.clock_stepped(now, arrival)
            now = arrival
        for _ in range(MAX_TICKS if ticking and arrival - now < LEAP else 0):
            if (due := engine.due()) is None or due > arrival:
                break
            engine.advance(due)
        now = max(now, arrival)
        engine.receive(topic, payload, now, retain)
        yield


def _capture(path: Path, config: Config, settings: Settings, progress: Progress) -> Recording:
    notes: list[str] = []
    warnings: list[str] = []
    progress("Reading", 0, 0)
    if not (count := sum(1 for _ in read_capture(path, warnings.append))):
        raise UserError(f"{path} holds no messages")
    if not settings.config:
        [(name, stream)] = config.streams.items()
        notes.append(
            "with no -c FILE, each topic is a node that sends JSON; "
            "`sensorgate init` writes a configuration"
        )
        if not settings.period:
            reports = sorted(
                (each.arrival, each.topic, "") for each in islice(read_capture(path), SAMPLE)
            )
            stream = _with_period(stream, settings, find_rhythm(reports), notes, warnings)
        config = replace(config, streams={name: stream})
    return Recording(path, config, None, count, notes, warnings)


def informed(options: TableOptions, stream: StreamConfig) -> TableOptions:
    return dataclasses.replace(
        options,
        timezone=options.timezone or stream.zone,
        known_fields=(
            *stream.fields,
            *(name for node in stream.nodes.values() for name in node.fields),
        ),
        known_nodes=(*stream.nodes, *stream.places),
    )


def _with_period(
    stream: StreamConfig,
    settings: Settings,
    rhythm: Rhythm | None,
    notes: list[str],
    warnings: list[str],
) -> StreamConfig:
    if rhythm is None:
        raise UserError(
            "no node has readings at two times, so the period cannot be worked out; give --period"
        )
    notes.append(f"the period is {rhythm.period} (or give --period)")
    if rhythm.others:
        node, period = min(rhythm.others.items())
        warnings.append(
            f"nodes that keep another period: {len(rhythm.others)}, "
            f"such as {quoted(node)} with {period}"
        )
    return dataclasses.replace(settings, period=rhythm.period, positions=None).apply(stream)


def _with_units(stream: StreamConfig, units: dict[tuple[str | None, str], str]) -> StreamConfig:
    """With the units that a table gives, where the configuration gives none."""
    fields = dict(stream.fields)
    nodes = dict(stream.nodes)
    for (node, name), unit in units.items():
        if stream.field(node or "", name).unit:
            continue
        entries = fields
        if node is not None:
            settings = nodes.get(node, NodeConfig())
            entries = dict(settings.fields)
            nodes[node] = replace(settings, fields=entries)
        entries[name] = replace(entries.get(name, FieldConfig()), unit=unit)
    return replace(stream, fields=fields, nodes=nodes)


def _matched(
    places: dict[str, tuple[float, float]], table: Readings
) -> dict[str, tuple[float, float]]:
    """Under the table's own names, since a spreadsheet turns 001001 into 1001."""
    if not places:
        return places
    loosely = {_loose(name): place for name, place in places.items()}
    exact = len(loosely) < len(places)
    nodes = table.nodes()
    found = {
        node: loosely[_loose(node)] for node in nodes if _loose(node) in loosely and not exact
    } | places
    if unplaced := [node for node in nodes if node not in found]:
        table.warnings.append(
            f"nodes with no position: {len(unplaced)} of {len(nodes)}, "
            f"such as {quoted(unplaced[0])}"
        )
    return found


def _loose(name: str) -> str:
    return name.lstrip("0").casefold()
