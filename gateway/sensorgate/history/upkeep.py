"""Compacts and prunes the history. The gateway does that in a thread, now and then."""

import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from sensorgate.history import database, pruning
from sensorgate.history.compaction import STEP_BYTES, Compactor, block_length
from sensorgate.history.journal import Mark

_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_LEAST_STEPS = 8  # in a full history, since pruning by size gives up whole steps
_one_at_a_time = threading.Lock()
"""A gateway that was replaced with its store may have left its thread running."""


class Upkeep(Struct):
    """The order for a compaction."""

    state_dir: str
    keep: float
    size: int
    periods: dict[str, float]
    spare_input: bool
    """A reclean may still need input that is past its age."""
    thorough: bool = True
    """Merge every block that is due, and search all that is kept for what is too old."""


class Kept(Struct):
    """The answer to it."""

    mark: Mark = Mark()
    damaged: int = 0
    pruned: bool = False
    """Something was given up for its size, before its time."""
    nodes: int = 0
    """How many had slots in the journal."""


def keep_up(order: Upkeep) -> Kept:
    state_dir = Path(order.state_dir)
    lengths = {name: block_length(period, order.keep) for name, period in order.periods.items()}
    with closing(database.open_to_write(state_dir)) as db:
        # First too, since on a full disk only that makes room for the step.
        pruned = pruning.prune_by_size(db, order.size, time.time())
        compactor = Compactor(db, lengths, min(STEP_BYTES, order.size // _LEAST_STEPS))
        compactor.run(state_dir, order.thorough)
        if order.thorough:
            pruning.prune_by_age(db, order.keep, order.periods, time.time(), order.spare_input)
        pruned |= pruning.prune_by_size(db, order.size, time.time())
        return Kept(database.progress(db)[1], compactor.damaged, pruned, len(compactor.nodes))


def keep_up_or_salvage(order: Upkeep) -> Kept:
    with _one_at_a_time:
        try:
            return keep_up(order)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF not in _CORRUPT:
                raise
        database.salvage(Path(order.state_dir))
        kept = keep_up(order)
        kept.damaged += 1
        return kept
