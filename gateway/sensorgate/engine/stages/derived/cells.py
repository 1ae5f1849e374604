"""Works out one derived cell: its value, status, interval and reason."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sensorgate.api import Status, Value
from sensorgate.engine.stages.alarms.readings import real_reading
from sensorgate.engine.stages.annotations.book import Book
from sensorgate.engine.stages.annotations.verdicts import ANNOTATED
from sensorgate.engine.stages.calibration.curves import Curves, is_number
from sensorgate.engine.stages.derived.plan import Derived
from sensorgate.engine.state.notes import NO_NOTE, Note
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.sliding import Cell
from sensorgate.engine.state.window import KNOWN, READ, Content
from sensorgate.plugin_host.formulas import Operands, Undefined, rounded

METHOD = "formula"
# From the mildest. A doubt about one input must show, even if another is only held.
_GRAVITY = (
    Status.MEASURED,
    Status.HELD,
    Status.SUSPECT,
    Status.REPLACED,
    Status.IMPUTED,
    Status.MISSING,
)
_TOTAL_DECIMALS = 9  # each total builds on the last, so coarser rounding would add up
_LEAST_SPACING = 0.25  # of the slots' distance; closer readings give no better a rate
_NOTHING: Content = Status.ABSENT, None, NO_NOTE


class Last(NamedTuple):
    """A series' latest earlier value."""

    value: float | None = None
    time: float = 0.0
    note: Note = NO_NOTE


class Working:
    """One derived series in one slot.

    The formula's operands are kept as one list: the inputs, then those of the slot before if it
    looks back, then its own last value. So an interval follows from all of them in one way.

    A field that reports more seldom than the stream has no cell between its turns. Its latest
    then stands in, as held. `reaches` says for how many slots, by column.
    """

    def __init__(
        self, state: State, derived: Derived, slot: int, last: Last, reaches: Sequence[int]
    ) -> None:
        self._state = state
        self._derived = derived
        self._slot = slot
        self._last = last
        self._reaches = reaches
        self._cells = [self._latest(slot, column) for column in derived.inputs]
        if derived.evaluator.looks_back:
            self._cells += [self._latest(slot - 1, column) for column in derived.inputs]
        identities = state.layout.columns.identity
        self._identities = [identities[column] for column in derived.inputs]

    def _latest(self, slot: int, column: int) -> Cell:
        reach = self._reaches[column]
        if reach and self._state.layout.columns.amount[column]:
            reach = 0  # rain that has fallen does not fall again
        for earlier in range(slot, slot - reach - 1, -1):
            if self._state.window.status_at(earlier, column) != Status.ABSENT:
                return earlier, column
        return slot, column

    def content(self) -> Content:
        window = self._state.window
        count = len(self._derived.inputs)
        statuses = [window.status_at(*cell) for cell in self._cells]
        standing_in = [slot < self._slot for slot, _ in self._cells[:count]]
        # A total has to count the slots between a rate's turns.
        no_news = all(standing_in) and not self._derived.evaluator.accumulates
        if no_news or Status.ABSENT in statuses[:count]:
            return _NOTHING
        if Status.ABSENT in statuses or self._spans_a_change():
            return Status.MISSING, None, Note(reason="no value before it to compare with")
        status = max(statuses, key=_GRAVITY.index)
        reason = self._reason(statuses, status)
        if status == Status.MEASURED and any(standing_in):
            status = Status.HELD
        annotated = self._state.shared(Book).covering_cell("bad", self._slot, self._derived.column)
        values = [window.published(*cell) for cell in self._cells]
        if None in values:
            return Status.MISSING, None, Note(reason=reason)
        try:
            value = self._evaluate([*values, self._last.value])
        except Undefined as error:
            return Status.MISSING, None, Note(reason=str(error))
        if status in KNOWN and annotated:
            return Status.REPLACED, None, Note(reason=ANNOTATED)
        if status in KNOWN:
            return status, value, Note(reason=reason) if reason else NO_NOTE
        low, high = self._interval(values, statuses, value)
        raw = self._from_readings(statuses) if status == Status.REPLACED and not annotated else None
        return status, None, Note(value, METHOD, low, high, reason, raw)

    def _spans_a_change(self) -> bool:
        """Whether it looks back past a new sensor or calibration, whose step is not the world's."""
        state = self._state
        for slot, column in self._cells[len(self._derived.inputs) :]:
            curve = state.shared(Curves).by_column.get(column)
            if curve and curve.start(self._slot * state.period) > slot * state.period:
                return True
            if state.shared(Book).is_replaced_between(slot, self._slot, column):
                return True
        return False

    def _reason(self, statuses: list[int], gravest: int) -> str | None:
        if gravest == Status.MEASURED:
            return None
        for cell, status in zip(self._cells, statuses, strict=True):
            reason = self._state.window.note_at(*cell).reason
            if reason and status == gravest:
                return reason
        return None

    def _evaluate(self, operands: Sequence[Any]) -> Value:
        state = self._state
        derived = self._derived
        count = len(derived.inputs)
        value = derived.evaluator.evaluate(
            Operands(
                values=operands[:count],
                identities=self._identities,
                time=self._slot * state.period,
                before=operands[count:-1],
                seconds=self._seconds() if len(self._cells) > count else 0.0,
                last=operands[-1],
                last_time=self._last.time,
            )
        )
        if isinstance(value, str):
            return value[: state.limits.text]
        if not isinstance(value, float):
            return value
        if derived.evaluator.accumulates:
            return rounded(value, _TOTAL_DECIMALS)
        return rounded(value, derived.decimals)

    def _seconds(self) -> float:
        """Since the first input's reading before, which is seldom just whole periods ago."""
        state = self._state
        column = self._derived.inputs[0]
        earlier, _ = self._cells[len(self._derived.inputs)]
        by_slots = (self._slot - earlier) * state.period
        if any(state.window.status_at(slot, column) not in READ for slot in (earlier, self._slot)):
            return by_slots
        node = state.layout.owners[column]
        seconds = state.window.observed(self._slot, node) - state.window.observed(earlier, node)
        return seconds if seconds >= _LEAST_SPACING * by_slots else by_slots

    def _interval(
        self, values: list[Any], statuses: list[int], value: Value
    ) -> tuple[float | None, float | None]:
        """The formula's extremes within its operands' intervals.

        Each operand is tried at both ends, and then all together at the ends that lowered the
        result, and at those that raised it. That is exact for a formula that only rises or falls
        with each operand, and allows for inputs that err together.
        """
        notes = [self._state.window.note_at(*cell) for cell in self._cells]
        estimated = [at for at, status in enumerate(statuses) if status not in KNOWN]
        if not is_number(value) or any(notes[at].low is None for at in estimated):
            return None, None
        notes.append(self._last.note)
        middle = [*values, self._last.value]
        lowering = middle.copy()
        raising = middle.copy()
        results: list[Any] = [value]
        try:
            for at, note in enumerate(notes):
                if note.low is None or note.high is None:
                    continue
                tried = {
                    end: self._evaluate([*middle[:at], end, *middle[at + 1 :]])
                    for end in (note.low, note.high)
                }
                lowering[at], raising[at] = sorted([note.low, note.high], key=tried.__getitem__)
                results += tried.values()
            results += [self._evaluate(lowering), self._evaluate(raising)]
            return min(results), max(results)
        except (Undefined, TypeError):
            return None, None

    def _from_readings(self, statuses: list[int]) -> Value | None:
        """What the formula gives for the readings that were replaced, for alarms to judge."""
        state = self._state
        if self._derived.evaluator.looks_back or self._derived.evaluator.accumulates:
            return None  # a counter's glitch is no surge of power
        readings = [
            state.window.known(*cell) if status in KNOWN else real_reading(state, *cell)
            for cell, status in zip(self._cells, statuses, strict=True)
        ]
        if None not in readings:
            with suppress(Undefined):
                return self._evaluate([*readings, self._last.value])
        return None
