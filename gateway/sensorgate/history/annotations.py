"""The list of annotations: a JSON file in the state folder, kept with or without a history.

Commands change it and the gateway watches it, so it makes no difference whether the gateway runs.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from sensorgate.contracts.annotations import Annotation
from sensorgate.contracts.errors import UserError
from sensorgate.history.files import give_to_owner, write_durably

FORMAT = 1
_NAME = "annotations.json"


class _File(Struct):
    format: int
    annotations: list[Annotation]


def read_annotations(state_dir: Path) -> list[Annotation]:
    """All of them in the order of their making, withdrawn ones too."""
    path = state_dir / _NAME
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=_File)
    except FileNotFoundError:
        return []
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is damaged: {error}; mend it, or move it away") from None
    if stored.format > FORMAT:
        raise UserError(f"{path} has format {stored.format}, and this version reads {FORMAT}")
    return stored.annotations


@contextmanager
def changing_annotations(state_dir: Path) -> Iterator[list[Annotation]]:
    """The list, to be changed in place. It is on the disk when the block has ended."""
    lock_path = state_dir / "annotations.lock"
    with lock_path.open("a") as lock:
        give_to_owner(lock_path)
        fcntl.flock(lock, fcntl.LOCK_EX)
        annotations = read_annotations(state_dir)
        yield annotations
        text = msgspec.json.format(msgspec.json.encode(_File(FORMAT, annotations)))
        write_durably(state_dir / _NAME, text + b"\n")


class AnnotationWatch:
    """Follows the file, at the cost of one `stat` a look."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._seen: object = None
        self.annotations: list[Annotation] = []
        self.error: str | None = None
        """Why the file cannot be read. The last good list stays in force."""

    def changed(self) -> bool:
        try:
            status = (self._state_dir / _NAME).stat()
            signature = status.st_ino, status.st_ctime_ns, status.st_size
            if signature == self._seen:
                return False
            self._seen = signature
            self.annotations = read_annotations(self._state_dir)
        except FileNotFoundError:
            self.error = None
            return False
        except (OSError, UserError) as error:
            self.error = str(error)
            return False
        self.error = None
        return True
