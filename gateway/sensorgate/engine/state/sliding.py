"""The arrays under the window. Only this module and `window` know which row holds which slot."""

from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sensorgate.api import Value
from sensorgate.engine.state.notes import NONE_PACKED, RECENT, Note, Notes

# How a value was written, so that it is published in the same type. HUGE is an integer that a
# float cannot hold to the last digit.
FLOAT, INT, BOOL, TEXT, HUGE = range(5)

Cell = tuple[int, int]
"""A slot and a column."""

# The arrays, with what an empty place holds. Stored rows list them in this order.
_BY_SERIES = {"_values": np.float64("nan"), "_status": np.uint8(0), "_forms": np.uint8(0)}
_BY_NODE = {
    "_observed": np.float64("nan"),
    "_clocks": np.uint8(0),
    "_delays": np.float32("nan"),
    "_versions": np.uint32(0),
}
_ARRAYS: dict[str, Any] = _BY_SERIES | _BY_NODE
_OFTEN_BLANK = ("_forms", "_delays")  # in a stream of floats, and in one with no device's times
_LEAST_SLACK = 16  # rows after the newest slot, so that the arrays slide only now and then
_PIECE = 100_000  # bytes
_LARGEST_BYTE = 255


class Row(Struct, array_like=True):
    """A whole slot, for the store."""

    slot: int
    arrays: list[bytes]
    objects: dict[int, Any]
    notes: bytes
    claims: bytes = NONE_PACKED


class Patch(Struct, array_like=True):
    """Single places, for the store: a column of numbers for each array."""

    slots: Any
    indexes: Any
    arrays: list[Any]


class SlidingArrays:
    """Slots by series, and slots by nodes.

    The rows slide through a longer buffer, so that any span of slots is one plain slice. An array
    that has only ever held blanks is one blank, broadcast, until `_writable` is asked for it.
    """

    _values: NDArray[np.float64]
    _status: NDArray[np.uint8]
    _forms: NDArray[np.uint8]
    _observed: NDArray[np.float64]
    _clocks: NDArray[np.uint8]
    _delays: NDArray[np.float32]
    _versions: NDArray[np.unsignedinteger]
    """How many messages have gone out, which is the next revision. A byte, while that will do."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.started = False
        self.newest = 0
        self.first = 0
        """The oldest slot that ever held anything."""
        self._base = 1 - length
        """The slot in row 0."""
        self._notes = Notes()
        self._claims = Notes()
        """By node, as `raw`: the time that a device gave, where it was not believed."""
        self._objects: NDArray[np.object_] | None = None
        """Text and huge integers; made when the first one comes."""
        self._rows = length + max(_LEAST_SLACK, length // 64)
        self._blank = set(_OFTEN_BLANK)
        """The arrays that are only broadcast."""
        for name, blank in _ARRAYS.items():
            setattr(self, name, np.full((self._rows, 0), blank))
        self._versions = self._versions.astype(np.uint8)

    @property
    def oldest(self) -> int:
        return self.newest - self.length + 1

    def widen(self, series: int, nodes: int) -> None:
        if series <= self._values.shape[1] and nodes <= self._observed.shape[1]:
            return
        for name in self._blanks():
            needed = nodes if name in _BY_NODE else series
            if needed > getattr(self, name).shape[1]:
                self._resize(name, needed + needed // 64 + 4)

    def narrow(self, series: int, nodes: int) -> None:
        for name in self._blanks():
            needed = nodes if name in _BY_NODE else series
            self._resize(name, min(needed, getattr(self, name).shape[1]))

    def _resize(self, name: str, width: int) -> None:
        old = getattr(self, name)
        blank = self._blanks()[name]
        shape = self._rows, width
        if name in self._blank:
            setattr(self, name, np.broadcast_to(blank, shape))
            return
        # Zeros take no memory until they are written to.
        new = np.zeros(shape, old.dtype) if blank == 0 else np.full(shape, blank, old.dtype)
        new[:, : old.shape[1]] = old[:, :width]
        setattr(self, name, new)

    def _writable(self, name: str) -> NDArray[Any]:
        if name in self._blank:
            self._blank.remove(name)
            setattr(self, name, getattr(self, name).copy(order="C"))
        array: NDArray[Any] = getattr(self, name)
        return array

    def _write(self, name: str, places: Any, values: Any) -> None:
        """Assign to one of the arrays, unless that would only put blanks where there are blanks."""
        if name in self._blank:
            blanks = np.broadcast_to(self._blanks()[name], np.shape(values))
            if np.array_equal(values, blanks, equal_nan=True):
                return
        if name == "_versions":
            self._allow_version(int(np.max(values, initial=0)))
        self._writable(name)[places] = values

    def _allow_version(self, version: int) -> None:
        if version > _LARGEST_BYTE:
            self._versions = self._versions.astype(np.uint32, copy=False)

    def _slide_to(self, newest: int) -> None:
        """Make `newest` the last slot. The slots that come into view are empty."""
        if not self.started:
            self.started = True
            self.first = newest
        elif newest == self.newest + 1 and newest - self._base < self._rows:
            self.newest = newest
            return
        base = newest - self.length + 1
        kept = range(max(base, self.oldest), min(newest, self.newest) + 1)
        for name, blank in self._blanks().items():
            if name not in self._blank:
                self._shift(getattr(self, name), kept, base, blank)
        self._base = base
        self.newest = newest
        self.first = min(self.first, newest) if kept else newest
        self._tidy()

    def _shift(self, array: NDArray[Any], kept: range, base: int, blank: Any) -> None:
        if not kept:
            array[:] = blank
            return
        # numpy copies a piece first if it overlaps its new place, so the pieces are kept small.
        step = max(abs(base - self._base), _PIECE // max(1, array[0].nbytes), 1)
        for slot in kept[::step] if base >= self._base else reversed(kept[::step]):
            end = min(slot + step, kept.stop)
            array[slot - base : end - base] = array[slot - self._base : end - self._base]
        array[: kept.start - base] = blank
        array[kept.stop - base :] = blank

    def _clear(self, columns: list[int], nodes: list[int]) -> None:
        for name, blank in self._blanks().items():
            if name not in self._blank:
                array = getattr(self, name)
                indexes = nodes if name in _BY_NODE else columns
                array[:, [index for index in indexes if index < array.shape[1]]] = blank
        self._notes.forget(set(columns))
        self._claims.forget(set(nodes))

    def _tidy(self) -> None:
        self._notes.tidy(self.oldest, self.newest)
        self._claims.tidy(self.oldest, self.newest)

    def _blanks(self) -> dict[str, Any]:
        return _ARRAYS if self._objects is None else _ARRAYS | {"_objects": None}

    def _known(self, row: int, column: int) -> Value:
        """A measured, suspect or held value, in its own type."""
        form = self._forms.item(row, column)
        number = self._values.item(row, column)
        if form == FLOAT:
            return number
        if form >= TEXT:
            value: Value = self._keep_objects()[row, column]
            return value
        return int(number) if form == INT else bool(number)

    def _keep_objects(self) -> NDArray[np.object_]:
        if self._objects is None:
            self._objects = np.full(self._values.shape, None, object)
        return self._objects

    # What follows copies rows and single places to and from the store, as they are.

    def dump_row(self, slot: int) -> Row:
        row = slot - self._base
        texts = [] if self._objects is None else (self._forms[row] >= TEXT).nonzero()[0].tolist()
        return Row(
            slot,
            [self._row_bytes(name, row) for name in _ARRAYS],
            {column: self._known(row, column) for column in texts},
            self._notes.pack(slot),
            self._claims.pack(slot),
        )

    def _row_bytes(self, name: str, row: int) -> bytes:
        if name in self._blank:
            return b""
        values: NDArray[Any] = getattr(self, name)[row]
        return values.astype(_ARRAYS[name].dtype, copy=False).tobytes()

    def load_row(self, stored: Row) -> None:
        if stored.slot < self.oldest:
            return
        row = stored.slot - self._base
        for name, content in zip(_ARRAYS, stored.arrays, strict=True):
            values = np.frombuffer(content, _ARRAYS[name].dtype)[: getattr(self, name).shape[1]]
            self._write(name, (row, slice(len(values))), values)
        for column, value in stored.objects.items():
            if column < self._values.shape[1]:
                self._keep_objects()[row, column] = value
        self._notes.restore(stored.slot, stored.notes)
        self._claims.restore(stored.slot, stored.claims)

    def dump_cells(self, cells: list[Cell]) -> tuple[Patch, dict[int, Any], list[Note | None]]:
        """Their numbers, their texts by place in the list, and their notes."""
        patch = self._dump_patch(_BY_SERIES, cells)
        rows = patch.slots - self._base
        texts = (self._forms[rows, patch.indexes] >= TEXT).nonzero()[0].tolist()
        objects = {at: self._known(rows[at], patch.indexes[at]) for at in texts}
        return patch, objects, [self._notes[slot].get(column) for slot, column in cells]

    def load_cells(self, patch: Patch, objects: dict[int, Any], notes: list[Note | None]) -> None:
        self._load_patch(_BY_SERIES, patch, self._notes, notes)
        for at, value in objects.items():
            if patch.slots[at] >= self.oldest and patch.indexes[at] < self._values.shape[1]:
                self._keep_objects()[patch.slots[at] - self._base, patch.indexes[at]] = value

    def dump_messages(self, places: list[tuple[int, int]]) -> tuple[Patch, list[Note | None]]:
        """What is kept for each of these slots and nodes."""
        claims = [self._claims[slot].get(node) for slot, node in places]
        return self._dump_patch(_BY_NODE, places), claims

    def load_messages(self, patch: Patch, claims: list[Note | None]) -> None:
        self._load_patch(_BY_NODE, patch, self._claims, claims)

    def _dump_patch(self, names: dict[str, Any], places: list[tuple[int, int]]) -> Patch:
        slots, indexes = np.array(places, np.int64).reshape(-1, 2).T
        arrays = [getattr(self, name)[slots - self._base, indexes] for name in names]
        return Patch(slots, indexes.astype(np.int32), arrays)

    def _load_patch(
        self, names: dict[str, Any], patch: Patch, target: Notes, notes: list[Note | None]
    ) -> None:
        width = getattr(self, next(iter(names))).shape[1]  # it may have been narrowed since
        kept = (patch.slots >= self.oldest) & (patch.indexes < width)
        for name, values in zip(names, patch.arrays, strict=True):
            self._write(name, (patch.slots[kept] - self._base, patch.indexes[kept]), values[kept])
        places = zip(patch.slots.tolist(), patch.indexes.tolist(), notes, strict=False)
        for slot, index, note in places:
            if slot < self.oldest:
                continue
            if note is None:
                target[slot].pop(index, None)
            else:
                target[slot][index] = note
        if len(target) > 2 * RECENT:
            self._tidy()
