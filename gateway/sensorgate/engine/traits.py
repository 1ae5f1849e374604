"""What each series has shown of itself, which its estimates must respect."""

import numpy as np

from sensorgate.api import Bools, Cells, Columns, Floats, Ints, Kind, Memory, Status, Value
from sensorgate.engine.history import BOOL, INT, TEXT, History
from sensorgate.engine.roster import NEVER

MAX_DECIMALS = 22
_SCALES = 10.0 ** np.arange(MAX_DECIMALS + 1)
_COUNTER_RISES = 20
_FULL_SCALES = 100, 360  # percent and degrees
_NEARLY = 0.97
_SATURATED = 3  # nodes whose highest reading is the very same
_TURNS = 50  # rises, and falls, before a series is taken to know its scale
_NO_ERROR_CODES = -40, 85  # a first reading in between is no well-known sentinel


class Traits(Memory):
    def __init__(self) -> None:
        super().__init__(
            heard=NEVER,  # the latest slot with a reading
            known=NEVER,  # the latest slot with a number that was not replaced
            wordy=False,  # the latest reading was text or a boolean
            decimals=np.int8(0),
            fractional=False,  # some reading was not written as an integer
            negative=False,
            positive=False,
            flag=True,  # only ever 0 or 1
            highest=-np.inf,
            last=np.nan,  # the latest measured value
            step=np.float32(0),  # a fading maximum of the steps between measured values
            rises=np.float32(0),
            falls=np.float32(0),
            doubt=np.float32(0),  # the share of recent readings that were flagged
        )

    @property
    def scale(self) -> Floats:
        scale: Floats = _SCALES[self.decimals]
        return scale

    def hear(self, history: History, slots: Ints, columns: Ints) -> None:
        """Take note of readings, before they are judged. They come in time order."""
        newer = slots >= self.heard[columns]
        slots, columns = slots[newer], columns[newer]
        form = history.form[slots - history.base, columns]
        self.heard[columns], self.wordy[columns] = slots, (form == TEXT) | (form == BOOL)

    def learn(self, history: History, slots: Ints, columns: Ints) -> None:
        """Learn from readings that have been judged."""
        rows = slots - history.base
        values, status = history.values[rows, columns], history.status[rows, columns]
        measured = status == Status.MEASURED
        self.doubt[columns] += np.float32(0.15) * (~measured - self.doubt[columns])
        usable = ~np.isnan(values)
        if not usable.all():
            slots, rows, columns = slots[usable], rows[usable], columns[usable]
            values, measured = values[usable], measured[usable]
        self.fractional[columns[history.form[rows, columns] != INT]] = True
        self.flag[columns[(values != 0) & (values != 1)]] = False
        self._count_decimals(columns, values)
        newer = measured & (slots >= self.known[columns])
        np.maximum.at(self.known, columns, slots)
        np.maximum.at(self.highest, columns, values)
        self.negative[columns[measured & (values < 0)]] = True
        self.positive[columns[measured & (values > 0)]] = True
        columns, values = columns[newer], values[newer]
        step = np.clip(values - self.last[columns], -1e30, 1e30)
        self.last[columns] = values
        self.step[columns] = np.fmax(self.step[columns] * 0.999, np.abs(step))
        fading = np.where(np.abs(step) > 0, 0.999, 1)
        self.rises[columns] = self.rises[columns] * fading + (step > 0)
        self.falls[columns] = self.falls[columns] * fading + (step < 0)

    def _count_decimals(self, columns: Ints, values: Floats) -> None:
        while len(columns):
            decimals = self.decimals[columns]
            scaled = values * _SCALES[decimals]
            more = (np.abs(np.rint(scaled) - scaled) > 1e-12 * np.abs(scaled)) & (
                decimals < MAX_DECIMALS
            )
            columns, values = columns[more], values[more]
            self.decimals[columns] += 1

    def counts_up(self, columns: Ints) -> Bools:
        """Which of these behave as counters, though nobody said so."""
        rises = self.rises[columns]
        counting: Bools = (rises >= _COUNTER_RISES) & (self.falls[columns] * 50 <= rises)
        return counting

    def bounds(
        self, layout: Columns, cells: Cells, before: Floats, after: Floats
    ) -> tuple[Floats, Floats]:
        """The limits for estimates between these values: the range, the sign so far, and a flag's 1 or a full scale."""
        columns = cells.columns
        least, most = np.fmin(before, after), np.fmax(before, after)
        negative, positive = (
            self.negative[columns] | (least < 0),
            self.positive[columns] | (most > 0),
        )
        low = np.where(negative, -np.inf, 0.0)
        high = np.where(
            self.flag[columns], 1.0, np.where(negative & ~positive, 0.0, self._top(layout, columns))
        )
        lowest, highest = layout.low[columns], layout.high[columns]
        return np.clip(low, lowest, highest), np.clip(high, lowest, highest)

    def _top(self, layout: Columns, columns: Ints) -> Floats:
        """A full scale that the field has passed on no node, though one came close or several hit it; else infinity."""
        fields, own = layout.field_id, self.highest[: len(layout)]
        highest = np.full(fields.max(initial=0) + 1, -np.inf)
        np.maximum.at(highest, fields, own)
        top = np.where(np.bincount(fields, own == highest[fields]) >= _SATURATED, highest, np.inf)
        for scale in _FULL_SCALES:
            top[(highest > _NEARLY * scale) & (highest <= scale)] = scale
        seasoned = np.minimum(self.rises[columns], self.falls[columns]) >= _TURNS
        return np.where(seasoned, top[fields[columns]], np.inf)

    def looks_ordinary(self, layout: Columns, column: int, value: Value) -> bool:
        """Whether a reading is so like those before it that it need not wait to be judged."""
        if isinstance(value, str | bool):
            return True
        if (
            not layout.low[column] <= value <= layout.high[column]
            or value in layout.sentinels[column]
        ):
            return False
        if layout.kind[column] in (Kind.STATE, Kind.EVENT):
            return True
        step = value - self.last.item(column)
        if step != step and layout.kind[column] != Kind.COUNTER:
            return _NO_ERROR_CODES[0] < value < _NO_ERROR_CODES[1]
        if self.doubt[column] > 0.3 or (step < 0 and layout.kind[column] == Kind.COUNTER):
            return False
        if value < 0 and not self.negative[column]:
            return False
        return bool(
            abs(step) <= max(2 * self.step.item(column), 3 / _SCALES[self.decimals[column]])
        )
