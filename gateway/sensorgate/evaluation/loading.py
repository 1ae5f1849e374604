"""Puts a table or a capture on a grid."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from sensorgate.config import PluginRef, StreamConfig
from sensorgate.contracts.errors import UserError, suggest
from sensorgate.contracts.files import scratch_database
from sensorgate.contracts.times import parse_time
from sensorgate.contracts.units import Duration
from sensorgate.engine import Engine
from sensorgate.engine.ingest.phase import Phase
from sensorgate.evaluation.grid import Grid
from sensorgate.plugin_host.quantities import identify
from sensorgate.quantities import Evidence
from sensorgate.tables.layout import TableOptions
from sensorgate.tables.readings import NumberedRow, Progress, Readings, Row, quiet
from sensorgate.tools.recordings.forms import Slot
from sensorgate.tools.recordings.recording import Recording, open_recording
from sensorgate.tools.recordings.settings import Settings

MAX_CELLS = 50_000_000


def load_grid(
    path: Path | str,
    period: float | None = None,
    start: str | None = None,
    end: str | None = None,
    fields: Sequence[str] = (),
    nodes: Sequence[str] = (),
    positions: Path | str | None = None,
    config: Path | str | None = None,
) -> Grid:
    """The readings from `start` until `end`, in ISO 8601. No `fields` or `nodes` means all."""
    settings = Settings(
        config=Path(config) if config else None,
        period=Duration(period) if period else None,
        positions=Path(positions) if positions else None,
    )
    options = TableOptions(
        start=moment(start) if start else -math.inf, end=moment(end) if end else math.inf
    )
    with (
        open_recording(Path(path), settings, options, one_stream=True) as recording,
        readings_of(recording) as readings,
    ):
        [stream] = recording.config.streams.values()
        return to_grid(readings.rows(options.start, options.end), stream, fields, nodes)


def moment(text: str) -> float:
    is_day = len(text) == len("2026-03-04") and "-" in text
    if (seconds := parse_time(f"{text}T00:00" if is_day else text, UTC)) is None:
        raise UserError(f"'{text}' is not a time; write one like 2026-03-04 or 2026-03-04T10:15Z")
    return seconds


@contextmanager
def readings_of(recording: Recording, progress: Progress = quiet) -> Iterator[Readings]:
    if recording.table:
        yield recording.table
    else:
        with scratch_database() as database:
            yield Readings(database, _decoded(recording, progress))


def to_grid(
    rows: Iterable[Row], stream: StreamConfig, fields: Sequence[str] = (), nodes: Sequence[str] = ()
) -> Grid:
    """Each periodic gauge's last reading in each slot. `fields` and `nodes` may be patterns."""
    renamed = {alias: name for name, node in stream.nodes.items() for alias in node.aliases}
    phases: defaultdict[str, Phase] = defaultdict(Phase)
    found: defaultdict[tuple[str, str], tuple[array[int], array[float]]] = defaultdict(
        lambda: (array("q"), array("d"))
    )
    for time, written, readings in rows:
        node = renamed.get(written, written)
        slot = phases[node].place(time / stream.period)
        for name, value in readings.items():
            if type(value) is float or type(value) is int:
                slots, values = found[node, name]
                slots.append(slot)
                values.append(value)
    gauges = [key for key in found if _is_gauge(stream, *key, found[key][1])]
    if not gauges:
        raise UserError(
            "the recording has no periodic gauges; "
            "states, counters and on-change series are never estimated"
        )
    nodes = _chosen("node", sorted({node for node, _ in gauges}), nodes)
    fields = _chosen(
        "field", list(dict.fromkeys(name for node, name in gauges if node in nodes)), fields
    )
    gauges = [(node, name) for node, name in gauges if node in nodes and name in fields]
    first = min(min(found[key][0]) for key in gauges)
    last = max(max(found[key][0]) for key in gauges)
    shape = last - first + 1, len(nodes), len(fields)
    if math.prod(shape) > MAX_CELLS:
        raise UserError(
            "{:,} slots of {:,} nodes and {:,} fields are too many; choose fewer".format(*shape)
        )
    cube = np.full(shape, np.nan)
    for node, name in gauges:
        slots, values = found[node, name]
        cube[np.array(slots) - first, nodes.index(node), fields.index(name)] = values
    return Grid(cube, nodes, fields, first, stream)


def _is_gauge(stream: StreamConfig, node: str, name: str, values: Sequence[float]) -> bool:
    field = stream.field(node, name)
    if field.ignore or stream.ignores(node) or (field.reporting or stream.reporting) != "periodic":
        return False
    identity = identify(name, field, seen=Evidence.of(values))
    return identity.kind == "gauge" and identity.measurement


def _chosen(what: str, present: list[str], patterns: Sequence[str]) -> list[str]:
    chosen: list[str] = []
    for pattern in patterns:
        if not (
            matching := [name for name in present if name == pattern or fnmatchcase(name, pattern)]
        ):
            hint = suggest(pattern, filter(str.isprintable, present[:200]))
            raise UserError(
                f"no {what} called '{pattern}' has readings that can be estimated; {hint}"
            )
        chosen += matching
    return list(dict.fromkeys(chosen)) or present


def _decoded(recording: Recording, progress: Progress) -> Iterator[NumberedRow]:
    """A capture's readings, as the engine places them. A revision follows what it replaces."""
    config = recording.config
    decode = msgspec.json.Decoder(Slot).decode
    plain = {
        name: replace(stream, outliers=(), imputer=(PluginRef("last"),), aggregators=())
        for name, stream in config.streams.items()
    }
    engine = Engine(
        replace(
            config,
            streams=plain,
            upstream=replace(config.upstream, batch=False),
            homeassistant=None,
        )
    )
    for messages in recording.run(engine, progress, "Decoding"):
        for message in messages:
            if message.kind in ("clean", "revised"):
                slot = decode(message.payload)
                measured = {
                    name: value
                    for name, value in slot.fields.items()
                    if slot.quality_of(name).status == "measured"
                }
                if measured:
                    yield moment(slot.time), slot.node, "", 0, measured, ""
