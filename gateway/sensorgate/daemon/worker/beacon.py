"""Memory shared with the worker, which shows what it was doing even after it has hung or died."""

import mmap
import os
import resource
import time
from typing import NamedTuple, Self

SIZE = 1 << 18
_CALLS, _LABEL, _BATCH, _INDEX, _RESTORING, _PEAK_AT_ENTRY, _HOG, _HOG_BYTES, _CELLS = range(9)
_TEXT = 8 * _CELLS


class Scene(NamedTuple):
    calls: int
    label: str | None
    """The plugin that is running."""
    message: tuple[int, int] | None
    """The batch and position of the message in hand."""
    restoring: bool
    peak_at_entry: int
    hog: str | None
    """The plugin during whose calls memory has grown the most."""
    hog_bytes: int


class Beacon:
    """The worker's `exchange.Watch`. Labels are numbered from 1 and written once, so that a call costs a few stores."""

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
        cells[_LABEL] = number = self._numbers.get(label) or self._register(label)
        cells[_CALLS] += 1
        # A decoder runs for each message, too often to weigh.
        if number in self._grown:
            cells[_PEAK_AT_ENTRY], self._weighing = _peak_memory(), True

    def leave(self) -> None:
        cells = self._cells
        if self._weighing:
            number, self._weighing = cells[_LABEL], False
            self._grown[number] += _peak_memory() - cells[_PEAK_AT_ENTRY]
            if self._grown[number] > cells[_HOG_BYTES]:
                cells[_HOG], cells[_HOG_BYTES] = number, self._grown[number]
        cells[_LABEL] = 0

    def at_batch(self, batch: int) -> None:
        """0 for none."""
        self._cells[_BATCH], self._cells[_INDEX] = batch, 0
        self._cells[_CALLS] += 1

    def at_message(self, index: int) -> None:
        self._cells[_INDEX] = index

    def restoring(self, flag: bool) -> None:
        self._cells[_RESTORING] = flag
        self._cells[_CALLS] += 1

    def look(self) -> Scene:
        calls, label, batch, index, restoring, peak, hog, hog_bytes = self._cells.tolist()
        text = self._memory[_TEXT : self._memory.find(b"\0", _TEXT)]
        labels = dict(enumerate(text.decode(errors="replace").split("\n"), 1))
        message = (batch, index) if batch else None
        return Scene(
            calls, labels.get(label), message, bool(restoring), peak, labels.get(hog), hog_bytes
        )

    def close(self) -> None:
        self._cells.release()
        self._memory.close()
        os.close(self.descriptor)

    def _register(self, label: str) -> int:
        self._memory.write(label.encode() + b"\n")
        self._numbers[label] = number = len(self._numbers) + 1
        if not is_decoder(label):
            self._grown[number] = 0
        return number


def is_decoder(label: str) -> bool:
    return "/decoder/" in label


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
