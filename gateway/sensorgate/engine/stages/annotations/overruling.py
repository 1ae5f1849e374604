"""Takes back the flags that the operator says are wrong, and later ones like them.

"Like them" means: by the same detector, on the same series, and about a value within the span of
those that were restored and the readings that led up to them. The spans come from the
window, and for older readings from the annotation's `vouched`.
"""

from msgspec import Struct

from sensorgate.api import Kind, Status, Value
from sensorgate.contracts.annotations import Annotation
from sensorgate.engine.stages.annotations.book import Book
from sensorgate.engine.stages.annotations.stages import key_of
from sensorgate.engine.stages.annotations.verdicts import (
    ANNOTATED,
    ERROR_CODE,
    IMPOSSIBLE,
    give_verdict,
    restart_detectors,
)
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.stages.calibration.curves import Curves, is_number
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.sliding import Cell

_MARGIN = 0.25  # of a pardon's width, on each side: the next such event will not be the very same
_REACH = 0.5  # of an error code's size: a series that was further from it did not get there
_CONFIGURED = "range"  # the operator's own rule, which a change of the configuration mends


class Pardon(Struct, array_like=True):
    annotation: str
    start: float
    series: tuple[str, str]
    """Node and field."""
    flag: str
    """A detector's name, or a reason that it gives."""
    low: float
    high: float
    """Readings as they came."""

    def covers(self, time: float, value: float) -> bool:
        margin = _MARGIN * (self.high - self.low)
        return time >= self.start and self.low - margin <= value <= self.high + margin


class Overruling(Stage):
    name = "overruling"
    saved_type = list[Pardon]
    lasting = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._book = state.shared(Book)
        self._curves = state.shared(Curves)
        self._pardons: list[Pardon] = []

    def annotated(self, annotations: list[Annotation], announce: bool) -> None:
        standing = {key_of(each): each for each in annotations if each.withdrawn is None}
        self._pardons = [each for each in self._pardons if each.annotation in standing]
        for annotation in standing.values():
            for each in annotation.vouched:
                self._widen(annotation, (each.node, each.field), each.reason, [each.low, each.high])

    def run(self, closing: Closing) -> None:
        book = self._book
        if not book.standing and not self._pardons:
            return
        window = self.state.window
        cells = {
            *window.touched(),
            *((window.newest, each) for each in window.notes_in(window.newest)),
        }
        for annotation in book.added:
            if annotation.kind == "good":
                cells.update(book.cells(annotation))
            elif annotation.kind == "replaced":
                self._acquit_new_sensor(closing, annotation)
        vouched = {cell[1] for cell in sorted(cells) if self._review(closing, cell)}
        if vouched:
            # Or a detector of lasting faults would carry on where it was.
            restart_detectors(self.state, sorted(vouched))
        book.added = []
        book.standing = [each for each in book.standing if not book.is_past(each)]

    def save(self) -> list[Pardon] | None:
        return self._pardons or None

    def restore(self, saved: list[Pardon]) -> None:
        self._pardons = saved

    def _acquit_new_sensor(self, closing: Closing, annotation: Annotation) -> None:
        """Its readings so far were judged by the old sensor's."""
        for cell in self._book.cells(annotation):
            for detector, _, reason in self.state.window.note_at(*cell).verdicts:
                if reason not in (ERROR_CODE, IMPOSSIBLE, ANNOTATED, _CONFIGURED):
                    self._withdraw(closing, cell, detector)

    def _review(self, closing: Closing, cell: Cell) -> bool:
        """Says whether a flag was taken back because an annotation covers the cell itself."""
        slot, column = cell
        verdicts = self.state.window.note_at(*cell).verdicts
        reading = self.state.window.raw(*cell)
        if not verdicts or reading is None:
            return False
        value = self._curves.value(column, reading, slot * self.state.period)
        reasons = {reason for _, _, reason in verdicts}
        if value is None or reasons & {ANNOTATED, IMPOSSIBLE}:
            return False
        if ERROR_CODE in reasons and not self._may_be_real(cell, reading):
            return False
        good = self._book.covering_cell("good", *cell)
        for detector, _, reason in verdicts:
            if good and reason != _CONFIGURED:
                self._pardon(good, cell, detector, reading)
            if good or self._is_pardoned(cell, (detector, reason), reading):
                self._withdraw(closing, cell, detector)
        return good is not None

    def _may_be_real(self, cell: Cell, reading: Value) -> bool:
        """A boiler may be at 85, but an annotation of a whole day does not vouch for a -127."""
        slot, column = cell
        window = self.state.window
        if not is_number(reading) or reading in self.state.layout.columns.sentinels[column]:
            return False
        for earlier in range(slot - 1, slot - 1 - self.state.info.max_gap, -1):
            before = window.raw(earlier, column)
            if is_number(before) and window.status_at(earlier, column) != Status.REPLACED:
                return abs(reading - before) <= _REACH * abs(reading)
        return False

    def _withdraw(self, closing: Closing, cell: Cell, detector: str) -> None:
        give_verdict(self.state, closing, detector, cell, Status.MEASURED)
        self._curves.settle(*cell, self.state.window.raw(*cell))
        closing.blamed.pop(cell[1], None)

    def _pardon(self, annotation: Annotation, cell: Cell, detector: str, reading: Value) -> None:
        if not is_number(reading):
            return
        slot, column = cell
        window = self.state.window
        readings = [reading]
        before = window.raw(slot - 1, column)
        if is_number(before) and window.status_at(slot - 1, column) == Status.MEASURED:
            readings.append(before)
        self._widen(annotation, self._names(column), detector, readings)

    def _widen(
        self, annotation: Annotation, series: tuple[str, str], flag: str, readings: list[float]
    ) -> None:
        key = key_of(annotation)
        for each in self._pardons:
            if (each.annotation, each.series, each.flag) == (key, series, flag):
                each.low = min(each.low, *readings)
                each.high = max(each.high, *readings)
                return
        self._pardons.append(
            Pardon(key, annotation.start, series, flag, min(readings), max(readings))
        )

    def _is_pardoned(self, cell: Cell, flags: tuple[str, str], reading: Value) -> bool:
        slot, column = cell
        # A total that comes back to an old value is a glitch.
        if not is_number(reading) or self.state.layout.columns.kind[column] == Kind.COUNTER:
            return False
        names = self._names(column)
        return any(
            each.series == names
            and each.flag in flags
            and each.covers(slot * self.state.period, reading)
            for each in self._pardons
        )

    def _names(self, column: int) -> tuple[str, str]:
        columns = self.state.layout.columns
        return columns.node[column], columns.field[column]
