"""The state folder: private, and held by one gateway at a time."""

import fcntl
import os
import re
import secrets
from pathlib import Path

from sensorgate.contracts.errors import UserError
from sensorgate.daemon.admin import control

_OUR_FILES = re.compile(r"store\..*|identity|archive|history|sinks|annotations\..*|control\.sock")


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.mkdir(0o700, parents=True, exist_ok=True)
            self._lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A folder with other people's files keeps its mode. The umask keeps ours private.
            if path.stat().st_uid == os.geteuid() and all(
                _OUR_FILES.fullmatch(file.name) for file in path.iterdir()
            ):
                path.chmod(0o700)
        except BlockingIOError:
            control.announce_second_start(path)
            raise UserError(
                f"another sensorgate is running with {path}; give this one its own state_dir"
            ) from None
        except OSError as error:
            raise UserError(f"cannot use {path} as state_dir: {error.strerror}") from None
        if not os.access(path, os.W_OK):
            raise UserError(f"cannot write to {path}; run as its owner, or set another state_dir")

    def identity(self) -> str:
        """The start of our client ids. It is unique, and outlives a store, as our session does."""
        file = self.path / "identity"
        if file.exists() and re.fullmatch(rb"sensorgate[0-9a-f]{12}", known := file.read_bytes()):
            return known.decode()
        # With one more letter, this makes the 23 that every broker must allow.
        identity = f"sensorgate{secrets.token_hex(6)}"
        with file.open("w") as output:
            output.write(identity)
            output.flush()
            os.fsync(output.fileno())
        os.fsync(self._lock)
        return identity
