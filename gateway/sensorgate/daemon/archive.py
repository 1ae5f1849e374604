"""A size-capped copy of the raw input, as captures that `sensorgate clean` reads."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import structlog

from sensorgate.contracts.capture import capture_line
from sensorgate.daemon.worker.protocol import Incoming

FILES = 10
log = structlog.get_logger()


class Archive:
    """Files are numbered rather than dated, since the clock may step. A failure here stops nothing else."""

    def __init__(self, folder: Path, cap: int, counters: Counter[str]) -> None:
        self._folder, self._cap, self._counters = folder, cap, counters
        # Each start and each failure begins a new file, so only a file's last line can be cut off.
        self._file: Path | None = None
        self._room = 0
        self.error: str | None = None

    def write(self, messages: Iterable[Incoming]) -> None:
        lines = [
            capture_line(m.arrival, m.topic, m.payload, m.retain) for m in messages if not m.refusal
        ]
        try:
            while lines:
                lines = self._append(lines)
                self.error = None
        except OSError as error:
            self._counters["archive_errors"] += 1
            if self.error is None:
                log.error("cannot write to the archive", folder=self._folder, cause=error.strerror)
            self._file, self.error = None, error.strerror

    def _append(self, lines: list[bytes]) -> list[bytes]:
        if self._file is None or len(lines[0]) > self._room:
            self._file, self._room = self._begin(), self._cap // FILES
        count, self._room = 1, self._room - len(lines[0])
        while count < len(lines) and len(lines[count]) <= self._room:
            count, self._room = count + 1, self._room - len(lines[count])
        with self._file.open("ab") as file:
            file.write(b"".join(lines[:count]))
        return lines[count:]

    def _begin(self) -> Path:
        """Make room for a whole new file."""
        self._folder.mkdir(exist_ok=True)
        sizes = {
            file: file.stat().st_size for file in sorted(self._folder.glob("[0-9]" * 8 + ".jsonl"))
        }
        number = max((int(file.stem) for file, size in sizes.items() if size), default=0) + 1
        total = sum(sizes.values()) + self._cap // FILES
        for file, size in sizes.items():
            if total > self._cap:
                file.unlink()
                total -= size
        return self._folder / f"{number:08}.jsonl"
