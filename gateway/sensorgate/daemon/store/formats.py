"""The store's formats, and the steps from each to the next.

A new store is made in format 1 and then migrated like any other, so every step runs in every
test. To change a released format, add the next to `MIGRATIONS`, with a step from each module whose
tables change.
"""

import contextlib
import sqlite3
from collections.abc import Callable

from sensorgate.daemon.store import history, jobs, notes, outbox, receipts, records
from sensorgate.daemon.store.errors import Corrupt, TooNew

Step = Callable[[sqlite3.Connection], None]

FORMAT_1 = {
    "notes": "(key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID",
    "inbox": """(
        id INTEGER PRIMARY KEY, count INTEGER NOT NULL, is_job INTEGER NOT NULL,
        batch BLOB NOT NULL
    )""",
    "receipts": "(id INTEGER PRIMARY KEY, data BLOB NOT NULL)",
    "records": """(
        stream TEXT, part TEXT, number INTEGER, value BLOB NOT NULL, UNIQUE (stream, part, number)
    )""",
    "outbox": """(
        id INTEGER PRIMARY KEY, created REAL NOT NULL,
        count INTEGER NOT NULL, estimates INTEGER NOT NULL, data BLOB NOT NULL
    )""",
    "latest": """(
        destination INTEGER, topic TEXT, payload BLOB NOT NULL, UNIQUE (destination, topic)
    )""",
}
MIGRATIONS: dict[int, tuple[Step, ...]] = {
    2: (
        notes.to_format_2,
        jobs.to_format_2,
        receipts.to_format_2,
        records.to_format_2,
        outbox.to_format_2,
        history.to_format_2,
    ),
}
"""The steps that lead to each format."""
CURRENT = max(MIGRATIONS)


def format_of(db: sqlite3.Connection) -> int:
    """0 for an empty file. Raises TooNew, or Corrupt if the file is not ours."""
    (number,) = db.execute("PRAGMA user_version").fetchone()
    if number > CURRENT:
        raise TooNew(f"its format is {number}, and this version reads up to {CURRENT}")
    found = tables(db)
    ours = number > 0 and {"notes", "inbox", "records"} <= found
    if (number or found) and not ours:
        raise Corrupt("it is not a sensorgate store")
    return int(number)


def check_tables(db: sqlite3.Connection) -> None:
    """Raises Corrupt unless they are as the current format has them."""
    query = (
        "SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c"
        " WHERE t.type = 'table'"
    )
    with contextlib.closing(sqlite3.connect(":memory:")) as model:
        migrate(model)
        if not set(model.execute(query)) <= set(db.execute(query)):
            raise Corrupt("its tables are not as they were made")


def tables(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def migrate(db: sqlite3.Connection, to: int = CURRENT) -> None:
    """Within one transaction, so that a failure leaves the store as it was."""
    start = format_of(db)
    if not start:
        for name, columns in FORMAT_1.items():
            db.execute(f"CREATE TABLE {name} {columns}")
    for number, steps in MIGRATIONS.items():
        if start < number <= to:
            for step in steps:
                step(db)
    db.execute(f"PRAGMA user_version = {to}")
