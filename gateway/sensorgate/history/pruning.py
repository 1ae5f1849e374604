"""Keeps the history within its age and its size."""

import math
import sqlite3
from collections.abc import Collection

from sensorgate.history.database import progress, transaction

_LONGEST_SILENCE = 0.1
"""A stretch with no slots ages a stream by at most this share of `keep`, so that a clock that
jumps years ahead does not cost the whole history."""
_AGED = ("blocks", "events", "rejections")


def prune_by_age(
    db: sqlite3.Connection, keep: float, streams: Collection[str], now: float, spare_input: bool
) -> None:
    """`streams` age by their own time, and those that are no longer configured by `now`."""
    known = [stream for (stream,) in db.execute("SELECT DISTINCT stream FROM series")]
    with transaction(db):
        horizons = {
            stream: _horizon(db, stream, keep) if stream in streams else now - keep
            for stream in known
        }
        before = db.total_changes
        for stream, horizon in horizons.items():
            # `start` is named so that only the index is read.
            query = "DELETE FROM blocks WHERE stream = ? AND start < ? AND last < ?"
            db.execute(query, [stream, horizon, horizon])
            db.execute("DELETE FROM events WHERE stream = ? AND last < ?", [stream, horizon])
        if db.total_changes > before:
            _trim_series(db)
        db.execute("DELETE FROM rejections WHERE last < ?", [now - keep])
        if not spare_input:
            _drop_inputs(db, _aged_inputs(db, horizons, now - keep), now)


def prune_by_size(db: sqlite3.Connection, size: int, now: float) -> bool:
    """Give up the oldest steps, though never the last. Returns whether any had to go."""
    newest, _ = progress(db)
    oldest = " UNION ALL ".join(f"SELECT min(step) AS step FROM {t}" for t in (*_AGED, "inputs"))
    pruned = False
    while _used(db) > size:
        (step,) = db.execute(f"SELECT min(step) FROM ({oldest})").fetchone()
        if step is None or step >= newest:
            break
        with transaction(db):
            for table in _AGED:
                db.execute(f"DELETE FROM {table} WHERE step = ?", [step])
            inputs = db.execute("SELECT id FROM inputs WHERE step = ?", [step])
            _drop_inputs(db, [number for (number,) in inputs], now)
            _trim_series(db)
        pruned = True
    # Free pages are used again, so they go back to the disk only if the file is too large.
    if (excess := _pragma(db, "page_count") - size // _pragma(db, "page_size")) > 0:
        db.executescript(f"PRAGMA incremental_vacuum({excess})")
    return pruned


def _horizon(db: sqlite3.Connection, stream: str, keep: float) -> float:
    """The time before which a stream's slots are too old."""
    query = (
        "SELECT min(first), max(last) FROM blocks WHERE stream = ? GROUP BY start ORDER BY 2 DESC"
    )
    left = keep
    reached = None
    for first, last in db.execute(query, [stream]).fetchall():
        if reached is None:
            reached = last
        if reached > last:
            left -= min(reached - last, _LONGEST_SILENCE * keep)
            reached = last
        if reached - first > left:
            return float(reached - left)
        left -= max(0, reached - first)
        reached = min(reached, first)
    return -math.inf


def _aged_inputs(db: sqlite3.Connection, horizons: dict[str, float], cutoff: float) -> list[int]:
    """Input goes with the last of its readings, or by its arrival if it has none."""
    query = """SELECT inputs.id, inputs.last, stream, spans.last
        FROM inputs LEFT JOIN spans ON input = inputs.id"""
    aged: dict[int, bool] = {}
    for number, arrival, stream, last in db.execute(query):
        too_old = last < horizons[stream] if stream in horizons else arrival < cutoff
        aged[number] = too_old and aged.get(number, True)
    return [number for number, too_old in aged.items() if too_old]


def _drop_inputs(db: sqlite3.Connection, numbers: list[int], now: float) -> None:
    for number in numbers:
        spans = db.execute("SELECT stream, last FROM spans WHERE input = ?", [number]).fetchall()
        for stream, last in spans:
            where = "FROM holes WHERE stream = ? AND first = ?"
            (known,) = db.execute(f"SELECT max(last) {where}", [stream, -math.inf]).fetchone()
            db.execute(f"DELETE {where}", [stream, -math.inf])
            through = max(min(last, now), known or -math.inf)
            db.execute("INSERT INTO holes VALUES (NULL, ?, ?, ?)", [stream, -math.inf, through])
        db.execute("DELETE FROM spans WHERE input = ?", [number])
        db.execute("DELETE FROM inputs WHERE id = ?", [number])


def _trim_series(db: sqlite3.Connection) -> None:
    oldest = """(SELECT first FROM blocks WHERE stream = series.stream AND node = series.node
        ORDER BY start, first LIMIT 1)"""
    db.execute(f"DELETE FROM series WHERE coalesce({oldest} > last, TRUE)")
    db.execute(f"UPDATE series SET first = {oldest} WHERE first < {oldest}")


def _used(db: sqlite3.Connection) -> int:
    return (_pragma(db, "page_count") - _pragma(db, "freelist_count")) * _pragma(db, "page_size")


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])
