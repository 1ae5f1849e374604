"""Where the history's files lie, and how commands write there beside the gateway."""

import contextlib
import os
import tempfile
from pathlib import Path


def history_folder(state_dir: Path) -> Path:
    return state_dir.absolute() / "history"


def database_path(state_dir: Path) -> Path:
    return history_folder(state_dir) / "history.db"


def size_on_disk(state_dir: Path) -> int:
    try:
        return database_path(state_dir).stat().st_size
    except OSError:
        return 0


def give_to_owner(path: Path) -> None:
    """What is made under sudo must belong to the gateway's user, as its folder does."""
    if os.geteuid() == 0:
        folder = path.parent.stat()
        os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)


def make_folder(path: Path) -> None:
    with contextlib.suppress(FileExistsError):
        path.mkdir(0o700)
        give_to_owner(path)


def write_durably(path: Path, data: bytes) -> None:
    """After a crash or a power cut, the file is whole: either the old one or the new."""
    descriptor, name = tempfile.mkstemp(".part", path.name, path.parent)
    partial = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            give_to_owner(partial)
            os.fsync(descriptor)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
