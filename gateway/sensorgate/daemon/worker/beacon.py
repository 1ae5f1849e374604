"""Memory shared with the worker, which shows what it was doing even after it has hung or died.

It begins with a few integer cells, and goes on with the plugins' labels, a line each. A label is
written once and is then known by its number, so that a call into a plugin costs a few stores.

To find a plugin that leaks, the process is weighed before and after each call. That would cost as
much as a small plugin does, so it begins only once half of the memory limit is used. Until then it
is weighed every few milliseconds, and a plugin is charged only with a leap that must be its own.
"""

import math
import mmap
import os
import resource
from time import perf_counter
from typing import NamedTuple, Self

SIZE = 1 << 18  # bytes
_CALLS, _LABEL, _BATCH, _INDEX, _RESTORING, _PEAK_AT_ENTRY, _HOG, _HOG_BYTES, _CELLS = range(9)
_TEXT = 8 * _CELLS
_WEIGH_EVERY = 0.005  # seconds
_LEAP = 20_000_000  # bytes; more than others can have taken since the last weighing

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

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._memory = mmap.mmap(descriptor, SIZE)
        self._cells = memoryview(self._memory)[:_TEXT].cast("q")
        self._numbers: dict[str, int] = {}
        self._grown: dict[int, int] = {}
        self._entered = 0.0
        self._weigh_at = 0.0
        self._heavy = math.inf
        self._memory.seek(_TEXT)

    @classmethod
    def create(cls) -> Self:
        descriptor = os.memfd_create("sensorgate-beacon")
        os.ftruncate(descriptor, SIZE)
        return cls(descriptor)

    def weigh_from(self, size: int) -> None:
        """Once the process has taken so many bytes, each call is weighed."""
        self._heavy = size

    def enter(self, label: str) -> None:
        cells = self._cells
        cells[_LABEL] = self._numbers.get(label) or self._register(label)
        cells[_CALLS] += 1
        self._entered = now = perf_counter()
        # A decoder runs for each message, too often to weigh.
        if now >= self._weigh_at and cells[_LABEL] in self._grown:
            self._weigh(now)

    def leave(self) -> float:
        now = perf_counter()
        if now >= self._weigh_at and self._cells[_LABEL] in self._grown:
            self._charge(self._cells[_LABEL], now)
        self._cells[_LABEL] = 0
        return now - self._entered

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

    def _weigh(self, now: float) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        self._cells[_PEAK_AT_ENTRY] = peak
        self._weigh_at = now if peak >= self._heavy else now + _WEIGH_EVERY

    def _charge(self, number: int, now: float) -> None:
        cells = self._cells
        before = cells[_PEAK_AT_ENTRY]
        self._weigh(now)
        growth = cells[_PEAK_AT_ENTRY] - before
        if before >= self._heavy or growth >= _LEAP:
            self._grown[number] += growth
            if self._grown[number] > cells[_HOG_BYTES]:
                cells[_HOG] = number
                cells[_HOG_BYTES] = self._grown[number]

    def _register(self, label: str) -> int:
        self._memory.write(label.encode() + b"\n")
        number = len(self._numbers) + 1
        self._numbers[label] = number
        if not is_decoder(label):
            self._grown[number] = 0
        return number


def is_decoder(label: str) -> bool:
    return "/decoder/" in label
