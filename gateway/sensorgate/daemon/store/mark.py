"""A small file beside the store that says how far the store has got.

When SQLite's log is cut or damaged, SQLite goes back to the last good transaction and says
nothing. Revisions that were already published would then be used again. So each commit is counted
both in the store and here. The mark is written after the commit and is not synced, so it costs
almost no wear, and is never ahead unless the store has lost something.
"""

import contextlib
import os
import struct
from pathlib import Path

from sensorgate.daemon.store.checksums import Damaged, seal, unseal

NAME = "store.mark"
_VERSION = 1
_LAYOUT = struct.Struct("<Bqq36s")
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_CLOSED = bytes(36)


class Mark:
    def __init__(self, folder: Path) -> None:
        self.commits = 0
        self.confirmed = 0
        """How many receipts are done with. It rides here since it changes between commits."""
        self._boot = _CLOSED
        """Under which the store is open."""
        self._descriptor = os.open(folder / NAME, os.O_RDWR | os.O_CREAT, 0o600)
        with contextlib.suppress(Damaged, struct.error):
            stored = unseal(NAME, os.read(self._descriptor, 2 * _LAYOUT.size))
            _, self.commits, self.confirmed, self._boot = _LAYOUT.unpack(stored)

    @property
    def power_was_cut(self) -> bool:
        """The machine stopped with the store open. The mark may then have lost its end too."""
        return self._boot not in (_CLOSED, _boot())

    def open(self, commits: int) -> None:
        if commits < self.commits or not commits:
            self.confirmed = 0  # it was another store's
        self._boot = _boot()
        self.advance(commits)
        with contextlib.suppress(OSError):
            os.fsync(self._descriptor)

    def advance(self, commits: int) -> None:
        self.commits = commits
        self._write()

    def confirm(self, receipts: int) -> None:
        self.confirmed = receipts
        self._write()

    def close(self, cleanly: bool) -> None:
        if cleanly:
            self._boot = _CLOSED
            self._write()
        os.close(self._descriptor)

    def _write(self) -> None:
        data = _LAYOUT.pack(_VERSION, self.commits, self.confirmed, self._boot)
        with contextlib.suppress(OSError):  # a mark that lags only notices less
            os.pwrite(self._descriptor, seal(NAME, data), 0)


def _boot() -> bytes:
    try:
        return _BOOT_ID.read_bytes()[: len(_CLOSED)]
    except OSError:
        return b"?" * len(_CLOSED)
