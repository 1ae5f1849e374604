"""Memory shared with the worker, which shows what it was doing even after it has hung or died.

It begins with a few integer cells, and goes on with the plugins' labels, a line each. A label is
written once and is then known by its number, so that a call into a plugin costs a few stores.
"""

import mmap
import os
import resource
import time
from typing import NamedTuple, Self

SIZE = 1 << 18  # bytes
_CALLS, _LABEL, _BATCH, _INDEX, _RESTORING, _PEAK_AT_ENTRY, _HOG, _HOG_BYTES, _CELLS = range(9)
_TEXT = 8 * _CELLS

Place = tuple[int, int]
"""A message's batch, and its position there."""


class Scene(NamedTuple):
    calls: int = 0
    label: str | None = None
    """The plugin that is running."""
    message: Place | None = None
    """The message in hand."""
    restoring: bool = False
    peak_at_entry: int = 0
    hog: str | None = None
    """The plugin during whose calls memory has grown the most."""
    hog_bytes: int = 0


class Beacon:
    """The worker's `exchange.Watch`."""

    seconds = staticmethod(time.perf_counter)

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._memory = mmap.mmap(descriptor, SIZE)
        self._cells = memoryview(self._memory)[:_TEXT].cast("q")
        self._numbers: dict[str, int] = {}
        self._grown: dict[int, int] = {}
        self._weighing = False
        self._memory.seek(_TEXT)

    @classmethod
    def create(cls) -> Self:
        descriptor = os.memfd_create("sensorgate-beacon")
        os.ftruncate(descriptor, SIZE)
        return cls(descriptor)

    def enter(self, label: str) -> None:
        cells = self._cells
        number = self._numbers.get(label) or self._register(label)
        cells[_LABEL] = number
        cells[_CALLS] += 1
        # A decoder runs for each message, too often to weigh.
        if number in self._grown:
            cells[_PEAK_AT_ENTRY] = _peak_memory()
            self._weighing = True

    def leave(self) -> None:
        cells = self._cells
        if self._weighing:
            self._weighing = False
            number = cells[_LABEL]
            self._grown[number] += _peak_memory() - cells[_PEAK_AT_ENTRY]
            if self._grown[number] > cells[_HOG_BYTES]:
                cells[_HOG] = number
                cells[_HOG_BYTES] = self._grown[number]
        cells[_LABEL] = 0

    def at_batch(self, batch: int) -> None:
        """0 for none."""
        self._cells[_BATCH] = batch
        self._cells[_INDEX] = 0
        self._cells[_CALLS] += 1

    def at_message(self, index: int) -> None:
        self._cells[_INDEX] = index

    def restoring(self, flag: bool) -> None:
        self._cells[_RESTORING] = flag
        self._cells[_CALLS] += 1

    def look(self) -> Scene:
        cells = self._cells.tolist()
        text = self._memory[_TEXT : self._memory.find(b"\0", _TEXT)]
        labels = dict(enumerate(text.decode(errors="replace").split("\n"), 1))
        return Scene(
            calls=cells[_CALLS],
            label=labels.get(cells[_LABEL]),
            message=(cells[_BATCH], cells[_INDEX]) if cells[_BATCH] else None,
            restoring=bool(cells[_RESTORING]),
            peak_at_entry=cells[_PEAK_AT_ENTRY],
            hog=labels.get(cells[_HOG]),
            hog_bytes=cells[_HOG_BYTES],
        )

    def close(self) -> None:
        self._cells.release()
        self._memory.close()
        os.close(self.descriptor)

    def _register(self, label: str) -> int:
        self._memory.write(label.encode() + b"\n")
        number = len(self._numbers) + 1
        self._numbers[label] = number
        if not is_decoder(label):
            self._grown[number] = 0
        return number


def is_decoder(label: str) -> bool:
    return "/decoder/" in label


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
