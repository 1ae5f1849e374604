"""The process that compacts and prunes the history. It imports little, to start quickly."""

import gc
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from sensorgate.contracts.errors import UserError
from sensorgate.daemon.history.parent import Parent
from sensorgate.history import database, pruning
from sensorgate.history.compaction import Compactor, block_length
from sensorgate.history.journal import Mark

_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Upkeep(Struct):
    """The order for a compaction."""

    state_dir: str
    keep: float
    size: int
    periods: dict[str, float]
    spare_input: bool
    """A reclean may still need input that is past its age."""


class Kept(Struct):
    """The answer to it."""

    mark: Mark = Mark()
    damaged: int = 0
    pruned: bool = False
    """Something was given up for its size, before its time."""
    error: str | None = None


def keep_up(order: Upkeep) -> Kept:
    state_dir = Path(order.state_dir)
    lengths = {name: block_length(period, order.keep) for name, period in order.periods.items()}
    with closing(database.open_to_write(state_dir)) as db:
        # First too, since on a full disk only that makes room for the step.
        pruned = pruning.prune_by_size(db, order.size, time.time())
        compactor = Compactor(db, lengths)
        compactor.run(state_dir)
        pruning.prune_by_age(db, order.keep, order.periods, time.time(), order.spare_input)
        pruned |= pruning.prune_by_size(db, order.size, time.time())
        return Kept(database.progress(db)[1], compactor.damaged, pruned)


def keep_up_or_salvage(order: Upkeep) -> Kept:
    try:
        return keep_up(order)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF not in _CORRUPT:
            raise
    database.salvage(Path(order.state_dir))
    kept = keep_up(order)
    kept.damaged += 1
    return kept


def main() -> None:
    gc.disable()  # it makes no cycles, and very many small objects
    parent = Parent()
    try:
        parent.send(keep_up_or_salvage(parent.order(Upkeep)))
    except (sqlite3.Error, OSError, UserError) as error:
        parent.send(Kept(error=str(error)))


if __name__ == "__main__":
    main()
