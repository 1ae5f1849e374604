"""Hands the store back to an earlier version. The installer runs this when it rolls back.

    python -m sensorgate.daemon.downgrade STATE_DIR FORMAT

The whole store is first copied to `store.newer.db`. The earlier version cannot read this one's
windows, so their open slots are closed here and queued, and it begins with a new epoch.
"""

import contextlib
import os
import sqlite3
import sys
import time
from pathlib import Path

import msgspec

from sensorgate.config import Config
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.exchange import Outgoing
from sensorgate.daemon.store import format_1, formats, jobs, mark, notes, records, salvage
from sensorgate.daemon.store.database import NAME
from sensorgate.daemon.store.folder import StateFolder
from sensorgate.daemon.worker.protocol import Job
from sensorgate.engine import Engine

_READINGS = {"clean", "revised", "aggregate"}


def downgrade(folder: Path, to: int) -> Path | None:
    """Returns where the copy is, or None if the store needs no change."""
    with contextlib.closing(sqlite3.connect(folder / NAME, isolation_level=None)) as db:
        if formats.format_of(db) <= to:
            return None
        if to != 1:
            raise UserError(f"there is no way back to format {to}")
        copy = salvage.unused_name(folder, "newer")
        with contextlib.closing(sqlite3.connect(copy)) as target:
            db.backup(target)
        last_output = [] if format_1.still_has_its_records(db) else _close_slots(db, folder)
        with db:
            format_1.convert(db, last_output)
    (folder / mark.NAME).unlink(missing_ok=True)
    return copy


def _close_slots(db: sqlite3.Connection, folder: Path) -> list[Outgoing]:
    try:
        job = msgspec.msgpack.decode(notes.read(db, jobs.NOTE) or b"", type=Job)
        with contextlib.closing(records.Reader(folder / NAME)) as stored:
            damaged = stored.damaged_streams()
            whole = (record for record in stored.intact() if record.stream not in damaged)
            engine = Engine(Config.from_bytes(job.config), records=whole, now=time.time())
        engine.finish()
    except Exception as error:  # a faulty engine may be the very reason for going back
        print(f"The open slots could not be closed, and are only in the copy: {error}")
        return []
    kinds = _READINGS & job.routes.kinds.keys()
    return [message for message in engine.drain() if message.kind in kinds]


def main() -> None:
    folder = Path(sys.argv[1]).absolute()
    if not (folder / NAME).exists():
        return
    os.umask(0o077)
    owner = folder.stat()
    if os.geteuid() == 0 and owner.st_uid != 0:  # the files must stay the service's
        os.setgroups([])
        os.setgid(owner.st_gid)
        os.setuid(owner.st_uid)
    try:
        StateFolder(folder)  # for its lock
        if copy := downgrade(folder, int(sys.argv[2])):
            print(f"Converted the store for the earlier version. The whole of it is in {copy}.")
    except UserError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
