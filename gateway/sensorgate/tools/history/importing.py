"""Adds a logger's table, or a capture, to the stored input."""

import dataclasses
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from sensorgate.config import Config
from sensorgate.contracts.capture import is_capture, read_capture
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.times import format_time
from sensorgate.history import database
from sensorgate.history.compaction import store_input
from sensorgate.history.inputs import Arrivals, Imported, Input, Received, pack_input
from sensorgate.history.placing import Placing
from sensorgate.history.spans import NEVER, Span
from sensorgate.tables.layout import ONLY_NODE, TableOptions
from sensorgate.tables.readings import Progress
from sensorgate.tables.table import open_table
from sensorgate.tools.recordings.recording import informed

_PART = 10_000
"""Rows or messages that are stored together."""
_AHEAD = 120.0
"""Seconds by which a logger's clock may be ahead."""


@dataclass
class Added:
    count: int = 0
    span: Span = NEVER
    nodes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def import_recording(
    path: Path,
    config: Config,
    stream: str,
    node: str | None,
    options: TableOptions,
    progress: Progress,
) -> Added:
    """All of it or nothing: the file is read and checked before the history is touched."""
    assert config.history
    added = Added()
    if is_capture(path):
        if node:
            raise UserError("--node is for tables; a capture's topics name its nodes")
        sources = _capture(path, stream, added)
    else:
        options = informed(options, config.streams[stream])
        if node:
            options = dataclasses.replace(options, columns="fields")
        sources = _table(path, stream, node, options, added, progress)
    placing = Placing(config, stream)
    parts = []
    nodes: set[str] = set()
    size = 0
    for source in sources:
        placed = [each for each in placing.place(source) if each.sample]
        if not placed:
            continue
        span = Span(min(each.time for each in placed), max(each.time for each in placed))
        if span.end > time.time() + _AHEAD and config.streams[stream].clock == "wall":
            raise UserError(
                f"{path} has a reading in the future, at {format_time(span.end)}; "
                "is --timezone right?"
            )
        parts.append((span, pack_input(source)))
        size += len(parts[-1][1])
        if size > config.history.size / 4:
            raise UserError(f"{path} would crowd out the history; raise history.size")
        nodes.update(each.node for each in placed)
        added.count += len(placed)
        added.span = added.span.joined(span)
    if not parts:
        raise UserError(f"{path} holds no readings that the stream {stream} takes")
    added.nodes = sorted(nodes)
    _store(config.state_dir, stream, parts)
    return added


def _store(state_dir: Path, stream: str, parts: list[tuple[Span, bytes]]) -> None:
    try:
        with closing(database.open_to_write(state_dir)) as db, database.transaction(db):
            step, _ = database.progress(db)
            for span, data in parts:
                store_input(db, step + 1, span, data, {stream: span})
    except sqlite3.DatabaseError as error:
        raise UserError(f"cannot write to the history in {state_dir}: {error}") from None


def _capture(path: Path, stream: str, added: Added) -> Iterator[Input]:
    messages = (
        Received(each.topic, each.payload, each.arrival, each.retain)
        for each in read_capture(path, added.warnings.append)
    )
    while part := list(islice(messages, _PART)):
        yield Input([Arrivals("live", part[0].arrival, None, part)], imported=stream)


def _table(
    path: Path,
    stream: str,
    node: str | None,
    options: TableOptions,
    added: Added,
    progress: Progress,
) -> Iterator[Input]:
    with open_table(path, options, progress) as table:
        unnamed = list(table.nodes()) == [ONLY_NODE]
        if node and not unnamed:
            raise UserError(f"{path} names its own nodes, so leave out --node")
        if unnamed and not node:
            raise UserError(f"{path} does not say which node it is from; give --node")
        added.notes += table.notes
        added.warnings += table.warnings
        rows = (Imported(node or name, when, values) for when, name, values in table.rows())
        while part := list(islice(rows, _PART)):
            yield Input(rows=part, imported=stream)
