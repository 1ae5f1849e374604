"""Opening recordings, and writing results without putting anything at risk."""

import gzip
import os
import secrets
import shutil
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, NamedTuple, cast

from sensorgate.contracts.errors import UserError


class Opened(NamedTuple):
    data: IO[bytes]
    """Decompressed."""
    disk: IO[bytes]
    """Its `tell()` is how much of the file has been read."""


def extension(path: Path) -> str:
    """The one that says what the file holds: `.csv` for `a.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def quoted(text: str) -> str:
    """Text from a file, short and harmless enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


@contextmanager
def opened(path: Path) -> Iterator[Opened]:
    with path.open("rb") as disk:
        try:
            yield Opened(_through_gzip(path, disk, "rb"), disk)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise UserError(f"{path}: cannot be decompressed: {error}") from None


@contextmanager
def replacing(path: Path, inputs: Iterable[Path | None] = ()) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only if the block succeeds."""
    if path.exists() and any(each and each.exists() and path.samefile(each) for each in inputs):
        raise UserError(f"{path} is an input of this command; write the output to another file")
    if path.exists() and not path.is_file():  # a device or a pipe must not be renamed over
        with path.open("wb") as device:
            yield device
        return
    target = path.resolve()
    if not target.parent.is_dir():
        raise UserError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise UserError(f"cannot write {path}: permission denied")
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with partial.open("xb", buffering=1 << 18) as disk:
            if target.exists():
                shutil.copymode(target, partial)
            with _through_gzip(path, disk, "wb") as file:
                yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    """For sorting more than fits in memory. SQLite unlinks its files at once, so none is left."""
    with closing(sqlite3.connect("")) as database:
        for setting in (
            "page_size = 16384",
            "journal_mode = OFF",
            "synchronous = OFF",
            "cache_size = -4000",
        ):
            database.execute(f"PRAGMA {setting}")
        try:
            yield database
        except sqlite3.OperationalError as error:
            raise UserError(
                f"cannot sort in temporary files: {error}; set TMPDIR to a folder with room"
            ) from None


def _through_gzip(path: Path, disk: IO[bytes], mode: str) -> IO[bytes]:
    if path.suffix.lower() != ".gz":
        return disk
    return cast(IO[bytes], gzip.GzipFile("", mode, compresslevel=3, fileobj=disk, mtime=0))
