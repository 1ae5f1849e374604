"""The one record of what was published for the recent slots.

Values and statuses are dense arrays. Estimates and reasons are sparse notes beside them. Callers
name a cell by its slot and column, and change it only through the methods here. Before a published
cell first changes, its content is put aside. `take_changes` compares the two, so no revision is
forgotten, and none goes out that says nothing new.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import isnan
from sys import intern
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sensorgate.api import Floats, Ints, Status, Value
from sensorgate.api.arrays import read_only
from sensorgate.engine.state import samples
from sensorgate.engine.state.notes import NO_NOTE, Note
from sensorgate.engine.state.samples import Sample
from sensorgate.engine.state.sliding import BOOL, FLOAT, HUGE, INT, TEXT, Cell, SlidingArrays

KNOWN = (Status.MEASURED, Status.SUSPECT, Status.HELD)
"""The statuses whose value is no estimate."""
READ = (Status.MEASURED, Status.SUSPECT, Status.REPLACED)
"""The statuses for which a reading came."""
_FORMS = {float: FLOAT, int: INT, bool: BOOL, str: TEXT}
_EXACT = 2**53  # a float holds every integer below this

Content = tuple[int, Value | None, Note]
"""A cell's status, its value unless that is an estimate, and its note."""


class Snapshot(NamedTuple):
    """A copy of a slot, from which the next can be held even if the clock skips in between."""

    values: Floats
    status: NDArray[np.uint8]
    forms: NDArray[np.uint8]
    objects: NDArray[np.object_] | None
    notes: Mapping[int, Note]


@dataclass
class Unsaved:
    """What has changed since the last checkpoint."""

    slots: set[int] = field(default_factory=set)
    cells: set[Cell] = field(default_factory=set)
    cleared_columns: list[int] = field(default_factory=list)
    cleared_nodes: list[int] = field(default_factory=list)
    rewound: bool = False


class SlidingWindow(SlidingArrays):
    def __init__(self, length: int) -> None:
        super().__init__(length)
        self.unsaved: Unsaved | None = None
        """None where nothing is stored."""
        self._published = 0
        """The newest slot whose messages have gone out."""
        self._before: dict[Cell, Content | None] = {}
        """What the changed cells held when they were published; None if they surely differ."""
        self._restated: set[Cell] = set()

    # Moving

    def begin(self, slot: int) -> None:
        """Add the slot that is closing. It counts as published from the next `take_changes`."""
        self._slide_to(slot)
        self._published = slot - 1

    def move_to(self, slot: int) -> None:
        """Pass over empty slots, or go back."""
        if self.unsaved and self.started and slot < self.newest:
            self.unsaved.rewound = True
        self._slide_to(slot)
        self._published = slot

    def clear(self, columns: list[int], nodes: list[int]) -> None:
        self._clear(columns, nodes)
        if self.unsaved:
            self.unsaved.cleared_columns += columns
            self.unsaved.cleared_nodes += nodes

    # Reading one cell

    def status_at(self, slot: int, column: int) -> int:
        if 0 <= self.newest - slot < self.length:
            return self._status.item(slot - self._base, column)
        return Status.ABSENT

    def note_at(self, slot: int, column: int) -> Note:
        if slot > self.newest - self.length:
            return self._notes[slot].get(column, NO_NOTE)
        return NO_NOTE

    def known(self, slot: int, column: int) -> Value | None:
        """A measured, suspect or held value, in its own type."""
        if self.status_at(slot, column) in KNOWN:
            return self._known(slot - self._base, column)
        return None

    def published(self, slot: int, column: int) -> Value | None:
        """The value that the cell's message gives, which may be an estimate."""
        known = self.known(slot, column)
        return self.note_at(slot, column).value if known is None else known

    def raw(self, slot: int, column: int) -> Value | None:
        """The reading, if one came."""
        if self.status_at(slot, column) not in READ:
            return None
        raw = self.note_at(slot, column).raw
        return self.known(slot, column) if raw is None else raw

    def content(self, slot: int, column: int) -> Content:
        row = slot - self._base
        status = self._status.item(row, column)
        known = self._known(row, column) if status in KNOWN else None
        return status, known, self._notes[slot].get(column, NO_NOTE)

    # Reading many. A row or a span is read-only, and may be wider than the series in use.

    def notes_in(self, slot: int) -> Mapping[int, Note]:
        return self._notes[slot]

    def status_row(self, slot: int) -> NDArray[np.uint8]:
        return read_only(self._status[slot - self._base])  # type: ignore[no-any-return]

    def status_reader(self, slot: int) -> Callable[[int], int]:
        """Gives the slot's status in a column, which is quicker than `status_at` for several."""
        return self._status[slot - self._base].item  # type: ignore[no-any-return]

    def status_bytes(self, slot: int) -> bytes:
        return self._status[slot - self._base].tobytes()  # type: ignore[no-any-return]

    def status_span(self, first: int, last: int) -> NDArray[np.uint8]:
        return self._span(self._status, first, last)

    def value_span(self, first: int, last: int) -> Floats:
        """NaN for text, and for all that is not known."""
        return self._span(self._values, first, last)

    def delay_span(self, first: int, last: int) -> NDArray[np.float32]:
        return self._span(self._delays, first, last)

    def statuses(self, slots: Ints | int, columns: Ints) -> NDArray[np.uint8]:
        found: NDArray[np.uint8] = self._status[slots - self._base, columns]
        return found

    def numbers(self, slots: Ints | int, columns: Ints) -> Floats:
        found: Floats = self._values[slots - self._base, columns]
        return found

    def forms(self, slots: Ints | int, columns: Ints) -> NDArray[np.uint8]:
        found: NDArray[np.uint8] = self._forms[slots - self._base, columns]
        return found

    def snapshot(self, slot: int) -> Snapshot:
        row = slot - self._base
        return Snapshot(
            self._values[row].copy(),
            self._status[row].copy(),
            self._forms[row].copy(),
            None if self._objects is None else self._objects[row].copy(),
            self._notes[slot],
        )

    def _span(self, array: NDArray[Any], first: int, last: int) -> NDArray[Any]:
        span = array[first - self._base : last - self._base + 1]
        span.setflags(write=False)
        return span

    # Changing one cell

    def put(self, slot: int, column: int, status: int, known: Value | None, note: Note) -> None:
        """Set a whole cell. `known` is None unless the status is one of `KNOWN`."""
        self.restate(slot, column, status, note)
        row = slot - self._base
        form = FLOAT if known is None else _FORMS[type(known)]
        if isinstance(known, int) and abs(known) >= _EXACT:
            form = HUGE
        self._values[row, column] = np.nan if known is None or form == TEXT else known
        if form != self._forms.item(row, column):
            self._writable("_forms")[row, column] = form
        if form >= TEXT:
            self._keep_objects()[row, column] = known
        if slot < self.first:
            self.first = slot

    def restate(self, slot: int, column: int, status: int, note: Note) -> None:
        """Give a cell another status and note, and leave its value."""
        self.annotate(slot, column, note)
        if slot <= self._published:
            self._restated.add((slot, column))
        self._status[slot - self._base, column] = status

    def annotate(self, slot: int, column: int, note: Note) -> None:
        if slot <= self._published and (slot, column) not in self._before:
            self._before[slot, column] = self.content(slot, column)
        if note == NO_NOTE:
            self._notes[slot].pop(column, None)
        else:
            self._notes[slot][column] = note

    # Changing many

    def put_readings(self, columns: Ints, values: list[Value]) -> bytes:
        """Write readings into empty cells of the closing slot. Returns their forms, a byte each."""
        row = self.newest - self._base
        self._status[row][columns] = Status.MEASURED
        written = bytes(map(_FORMS.__getitem__, map(type, values)))
        if written.count(FLOAT) == len(written):
            self._values[row][columns] = values
            return written
        forms = np.frombuffer(written, np.uint8)
        plain = values
        if TEXT in written:
            plain = values.copy()
            for at in (forms == TEXT).nonzero()[0].tolist():
                self._keep_objects()[row, columns[at]] = intern(str(values[at]))
                plain[at] = np.nan
        numbers = np.array(plain, np.float64)
        self._values[row][columns] = numbers
        self._writable("_forms")[row][columns] = forms
        for at in (abs(numbers) >= _EXACT).nonzero()[0].tolist():
            self.put(self.newest, int(columns[at]), Status.MEASURED, values[at], NO_NOTE)
        return written

    def put_missing(self, columns: Ints) -> None:
        """List these series in the closing slot, with no value so far."""
        self._status[self.newest - self._base, columns] = Status.MISSING

    def put_held(self, columns: Ints, previous: Snapshot) -> None:
        """Carry these series' known values into the closing slot."""
        row = self.newest - self._base
        self._values[row, columns] = previous.values[columns]
        self._writable("_forms")[row, columns] = previous.forms[columns]
        self._status[row, columns] = Status.HELD
        if previous.objects is not None:
            worded = columns[previous.forms[columns] >= TEXT]
            self._keep_objects()[row, worded] = previous.objects[worded]

    def put_estimates(self, slots: Ints, columns: Ints, estimates: Iterable[Note]) -> None:
        """Give cells that lack a value these estimates. A cell that has a note keeps its reason."""
        at = slots - self._base, columns
        self._status[at] = np.minimum(self._status[at], Status.IMPUTED)
        for slot, column, new in zip(slots.tolist(), columns.tolist(), estimates, strict=True):
            notes = self._notes[slot]
            old = notes.get(column)
            if old is not None:
                new = replace(old, value=new.value, method=new.method, low=new.low, high=new.high)
                if new == old:
                    continue
            notes[column] = new
            if slot <= self._published:
                self._before.setdefault((slot, column), None)

    # What is kept for each node's message

    def observed(self, slot: int, node: int) -> float:
        """When the node's reading was taken; NaN if none came."""
        if 0 <= self.newest - slot < self.length and node < self._observed.shape[1]:
            return self._observed.item(slot - self._base, node)
        return np.nan

    def clock(self, slot: int, node: int) -> tuple[int, str | None]:
        """The clock by which it was placed, and the device's own time if that was not believed."""
        claim = self._claims[slot].get(node)
        return self._clocks.item(slot - self._base, node), str(claim.raw) if claim else None

    def observe(self, slot: int, readings: Mapping[int, Sample]) -> None:
        """Record when and how these nodes' readings were taken."""
        row = slot - self._base
        observed = self._observed[row]
        clocks = self._clocks[row]
        claims = self._claims[slot]
        for node, sample in readings.items():
            observed[node] = sample.time
            clocks[node] = sample.clock
            if sample.claimed is not None:
                claims[node] = Note(raw=sample.claimed)
            elif claims:
                claims.pop(node, None)
        delays = [sample.delay for sample in readings.values()]
        if "_delays" not in self._blank or not all(map(isnan, delays)):
            self._writable("_delays")[row].put(list(readings), delays)

    def is_published(self, slot: int, node: int) -> bool:
        return bool(self._versions.item(slot - self._base, node))

    def count_first_messages(self, slot: int, nodes: list[int]) -> None:
        self._versions[slot - self._base].put(nodes, 1)

    def next_revision(self, slot: int, node: int) -> int:
        """Revision 0 is only ever a clean message, so a slot that had none starts at 1."""
        revision = self._versions.item(slot - self._base, node) or 1
        self._allow_version(revision + 1)
        self._versions[slot - self._base, node] = revision + 1
        return revision

    # Changes

    def touched(self) -> Iterable[Cell]:
        """The published cells that have been written to since `take_changes`."""
        return self._before.keys()

    def correct_published(self, cell: Cell, known: Value) -> None:
        """The cell was first touched while the window showed another number than this, its own."""
        if (old := self._before.get(cell)) and old[1] is not None:
            self._before[cell] = old[0], known, old[2]

    def take_restated(self) -> set[Cell]:
        """The published cells whose status or known value has been set since the last call."""
        restated = self._restated
        self._restated = set()
        return restated

    def take_changes(self) -> set[Cell]:
        """The published cells that a message would now show differently."""
        before = self._before
        if self.unsaved:
            self.unsaved.cells.update(before)
            self.unsaved.slots.add(self.newest)
        self._published = self.newest
        if not before:
            return set()
        self._before = {}
        return {cell for cell, old in before.items() if not old or self._differs(cell, old)}

    def _differs(self, cell: Cell, old: Content) -> bool:
        slot, column = cell
        new = self.content(slot, column)
        if is_remarked(old[0], old[2]) and not is_remarked(new[0], new[2]):
            self._notes[slot][column] = replace(new[2], listed=True)
        return _shown(old) != _shown(new)


def is_remarked(status: int, note: Note) -> bool:
    """Whether a message lists the cell in `quality`."""
    if status > Status.MEASURED or note.listed or note.raw is not None:
        return True
    return samples.remark(note.samples) is not None


def _shown(content: Content) -> tuple[Any, ...]:
    status, known, note = content
    estimate = note.value, note.method, note.low, note.high
    return status, known, estimate, note.raw, note.reason, samples.remark(note.samples)
