"""Everything that was published for the recent slots: dense arrays, and notes on the cells that need more."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Status, Value
from sensorgate.engine.notes import Note, Notes

FLOAT, INT, BOOL, TEXT, HUGE = range(
    5
)  # HUGE: an integer that a float cannot hold to the last digit
FORMS = {float: FLOAT, int: INT, bool: BOOL, str: TEXT}
EXACT = 2**53
KNOWN = (Status.MEASURED, Status.SUSPECT, Status.HELD)
READ = (Status.MEASURED, Status.SUSPECT, Status.REPLACED)

_BY_SERIES = {"values": np.float64("nan"), "status": np.uint8(0), "form": np.uint8(0)}
_BY_NODE = {
    "observed": np.float64("nan"),
    "own": np.False_,
    "delays": np.float32("nan"),
    "versions": np.uint32(0),
}


class History:
    """Slots by series, and slots by nodes. The rows slide through a longer buffer, so any span is one plain slice."""

    values: NDArray[np.float64]
    status: NDArray[np.uint8]
    form: NDArray[np.uint8]
    observed: NDArray[np.float64]
    own: NDArray[np.bool_]
    delays: NDArray[np.float32]
    versions: NDArray[np.uint32]
    """How many messages have gone out, which is the next revision."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.started = False
        self.newest = 0
        self.first = 0
        """The oldest slot that ever held anything."""
        self.base = 1 - length
        """The slot in row 0."""
        self.notes = Notes()
        self.objects: NDArray[np.object_] | None = None
        """Text and huge integers; made when the first one comes."""
        self.changed: set[tuple[int, int]] = set()
        """The (slot, column) of published cells that have changed since."""
        self._rows = length + max(16, length // 16)
        for name, blank in (_BY_SERIES | _BY_NODE).items():
            setattr(self, name, np.full((self._rows, 0), blank))

    @property
    def oldest(self) -> int:
        return self.newest - self.length + 1

    def by_series(self) -> list[NDArray[Any]]:
        return [self.values, self.status, self.form]

    def by_node(self) -> list[NDArray[Any]]:
        return [self.observed, self.own, self.delays, self.versions]

    def _blanks(self) -> dict[str, Any]:
        return _BY_SERIES | _BY_NODE | ({} if self.objects is None else {"objects": None})

    def widen(self, series: int, nodes: int) -> None:
        if series <= self.values.shape[1] and nodes <= self.observed.shape[1]:
            return
        for name, blank in self._blanks().items():
            old, needed = getattr(self, name), nodes if name in _BY_NODE else series
            if needed > old.shape[1]:
                new = np.full((self._rows, needed + needed // 32 + 4), blank, old.dtype)
                new[:, : old.shape[1]] = old
                setattr(self, name, new)

    def move_to(self, newest: int) -> None:
        """Make `newest` the last slot. The slots that come into view are empty."""
        if not self.started:
            self.started, self.first = True, newest
        elif newest == self.newest + 1 and newest - self.base < self._rows:
            self.newest = newest
            return
        base = newest - self.length + 1
        start, stop = max(base, self.oldest), min(newest, self.newest) + 1
        # In pieces that do not overlap their new place, since numpy would copy the whole of such a slice first.
        firsts = range(start, stop, max(1, abs(base - self.base)))
        for name, blank in self._blanks().items():
            array, kept = getattr(self, name), max(0, stop - start)
            for slot in firsts if base >= self.base else reversed(firsts):
                end = min(slot + firsts.step, stop)
                array[slot - base : end - base] = array[slot - self.base : end - self.base]
            array[: start - base if kept else 0] = blank
            array[stop - base if kept else 0 :] = blank
        self.base, self.newest = base, newest
        self.first = min(self.first, newest) if start < stop else newest
        self.notes.tidy(base, newest)

    def clear(self, columns: list[int], nodes: list[int]) -> None:
        for name, blank in self._blanks().items():
            array = getattr(self, name)
            array[
                :,
                [
                    index
                    for index in (nodes if name in _BY_NODE else columns)
                    if index < array.shape[1]
                ],
            ] = blank
        self.notes.forget(set(columns))

    def find(self, slot: int, column: int) -> Note | None:
        return self.notes[slot].get(column) if slot > self.newest - self.length else None

    def note(self, slot: int, column: int) -> Note:
        """The cell's note, made if there is none."""
        notes = self.notes[slot]
        return notes.get(column) or notes.setdefault(column, Note())

    def status_at(self, slot: int, column: int) -> int:
        return (
            self.status.item(slot - self.base, column)
            if self.oldest <= slot <= self.newest
            else Status.ABSENT
        )

    def known(self, row: int, column: int) -> Value:
        """A measured, suspect or held value, in its own type."""
        form, number = self.form.item(row, column), self.values.item(row, column)
        if form == FLOAT:
            return number
        if form >= TEXT and self.objects is not None:
            value: Value = self.objects[row, column]
            return value
        return int(number) if form == INT else bool(number)

    def published(self, slot: int, column: int) -> Value | None:
        if self.status_at(slot, column) in KNOWN:
            return self.known(slot - self.base, column)
        note = self.find(slot, column)
        return note.value if note else None

    def raw(self, slot: int, column: int) -> Value | None:
        """The reading, if one came."""
        status = self.status_at(slot, column)
        if status == Status.REPLACED:
            return self.notes[slot][column].raw
        return self.known(slot - self.base, column) if status in READ else None

    def put(self, slot: int, column: int, value: Value | None, status: int) -> None:
        """Set a cell's known value, or None, and its status."""
        row, form = slot - self.base, FLOAT if value is None else FORMS[type(value)]
        if isinstance(value, int) and abs(value) >= EXACT:
            form = HUGE
        self.values[row, column] = np.nan if value is None or form == TEXT else value
        self.status[row, column], self.form[row, column] = status, form
        if form >= TEXT:
            self.keep_objects()[row, column] = value

    def keep_objects(self) -> NDArray[np.object_]:
        if self.objects is None:
            self.objects = np.full(self.values.shape, None, object)
        return self.objects
