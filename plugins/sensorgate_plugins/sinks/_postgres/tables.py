"""Writes a batch, inside a transaction.

All rows of a slot have one version. So the stored version of each slot is looked up, a slot that
is no better is skipped, and a better one replaces all its rows, also those of fields that it no
longer has. New rows then go in by COPY. A lock for each gateway keeps two writers from both
finding a slot absent.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import UUID

import msgspec
from psycopg import Cursor

from sensorgate import api
from sensorgate_plugins.sinks._values import number_and_text

Row = tuple[Any, ...]
_Record = TypeVar("_Record", api.Slot, api.Aggregated)

_NUL = "␀"  # stands for the one character that PostgreSQL cannot store
_JSON_ESCAPE = re.compile(r"\\u0000|\\.")


@dataclass(frozen=True)
class _Table:
    name: str
    key: tuple[str, ...]
    """The columns for a record's `key`: names, and then a time."""
    columns: str


_READINGS = _Table(
    "readings",
    ("gateway", "stream", "node", "time"),
    "field, value, text, status, method, low, high, raw, raw_text, reason, observed",
)
_AGGREGATES = _Table(
    "aggregates", ("gateway", "stream", "name", "node", "end_time"), "start_time, details"
)
# However stale its statistics are, the planner must look each slot up, and not read the table.
_BY_INDEX = """
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off
"""
_LIST_SERIES = """
INSERT INTO series (gateway, stream, node, field)
SELECT * FROM unnest(%s::text[], %s::text[], %s::text[], %s::text[])
ON CONFLICT DO NOTHING
"""
_DESCRIBE_SERIES = """
INSERT INTO series (gateway, stream, node, field, quantity, unit, kind, title, node_title)
VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s)
ON CONFLICT (gateway, stream, node, field) DO UPDATE
SET quantity = excluded.quantity, unit = excluded.unit, kind = excluded.kind,
    title = excluded.title, node_title = excluded.node_title
"""
_ADD_EVENT = """
INSERT INTO events (id, gateway, stream, node, time, type, name, state, details)
VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s)
ON CONFLICT DO NOTHING
"""


def write(cursor: Cursor[Any], batch: api.Batch) -> None:
    records = (*batch.slots, *batch.aggregates, *batch.events, *batch.series)
    for gateway in sorted({record.gateway for record in records}):  # one order, so no deadlock
        cursor.execute(
            "SELECT pg_advisory_xact_lock(hashtext('sensorgate'), hashtext(%s))",
            _storable([gateway]),
        )
    cursor.execute(_BY_INDEX)
    if slots := _make_room(cursor, _READINGS, api.best_versions(batch.slots)):
        _copy(cursor, _READINGS, _reading_rows(slots))
        series = {(*slot.key[:3], name) for slot in slots for name in slot.fields}
        if series:
            cursor.execute(_LIST_SERIES, _by_column(series))
    if aggregates := _make_room(cursor, _AGGREGATES, api.best_versions(batch.aggregates)):
        _copy(cursor, _AGGREGATES, map(_aggregate_row, aggregates))
    if batch.series:
        cursor.executemany(_DESCRIBE_SERIES, map(_storable, _series_rows(batch.series)))
    if batch.events:
        cursor.executemany(_ADD_EVENT, map(_storable, map(_event_row, batch.events)))


def _make_room(cursor: Cursor[Any], table: _Table, records: list[_Record]) -> list[_Record]:
    """Delete what these records supersede. Returns those that are to be written."""
    if not records:
        return []
    arrays = ", ".join(["%s::text[]"] * (len(table.key) - 1) + ["%s::timestamptz[]"])
    key = ", ".join(table.key)
    same = " AND ".join(f"{table.name}.{column} = sent.{column}" for column in table.key)
    cursor.execute(
        f"""SELECT place, epoch, revision
        FROM unnest({arrays}) WITH ORDINALITY AS sent ({key}, place),
        LATERAL (SELECT epoch, revision FROM {table.name} WHERE {same} LIMIT 1) AS stored""",
        _by_column(record.key for record in records),
    )
    stored = {place: api.version_of(epoch, revision) for place, epoch, revision in cursor}
    wanted = []
    superseded = []
    for place, record in enumerate(records, 1):
        if place not in stored:
            wanted.append(record)
        elif record.version > stored[place]:
            wanted.append(record)
            superseded.append(record.key)
    if superseded:
        delete = f"DELETE FROM {table.name} USING unnest({arrays}) AS sent ({key}) WHERE {same}"
        cursor.execute(delete, _by_column(superseded))
    return wanted


def _copy(cursor: Cursor[Any], table: _Table, rows: Iterable[Row]) -> None:
    columns = f"{', '.join(table.key)}, epoch, revision, {table.columns}"
    with cursor.copy(f"COPY {table.name} ({columns}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(_storable(row))


def _reading_rows(slots: list[api.Slot]) -> Iterator[Row]:
    for slot in slots:
        head = (*slot.key, slot.epoch, slot.revision)
        observed = slot.observed and slot.observed.time
        for name, value, quality in slot.values():
            yield (
                *head,
                name,
                *number_and_text(value),
                quality.status,
                quality.method,
                quality.low,
                quality.high,
                *number_and_text(quality.raw),
                quality.reason,
                observed,
            )


def _aggregate_row(aggregate: api.Aggregated) -> Row:
    version = (aggregate.epoch, aggregate.revision)
    return (*aggregate.key, *version, aggregate.start, _json(aggregate.details))


def _series_rows(nodes: list[api.NodeSeries]) -> Iterator[Row]:
    for node in nodes:
        for name, field in node.fields.items():
            key = (node.gateway, node.stream, node.node, name)
            yield (*key, field.quantity, field.unit, field.kind, field.title, node.title)


def _event_row(event: api.Event) -> Row:
    where = (event.gateway, event.stream, event.node)
    what = (event.type, event.name, event.state, _json(event.details))
    return (UUID(bytes=event.digest), *where, event.time, *what)


def _by_column(rows: Iterable[Row]) -> list[list[Any]]:
    return [_storable(column) for column in zip(*rows, strict=True)]


def _storable(cells: Iterable[Any]) -> list[Any]:
    return [cell.replace("\0", _NUL) if type(cell) is str else cell for cell in cells]


def _json(details: dict[str, Any]) -> str:
    text = msgspec.json.encode(details).decode()
    return _JSON_ESCAPE.sub(lambda escape: _NUL if escape[0] == r"\u0000" else escape[0], text)
