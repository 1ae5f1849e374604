"""Turns readings into calibrated values."""

from bisect import bisect_right
from collections.abc import Callable
from decimal import Decimal
from math import inf, isfinite, nan
from typing import TypeGuard

from msgspec.structs import replace

from sensorgate.api import Identity, Status, Value, convert, unit_symbol
from sensorgate.api.transforms import Step
from sensorgate.config import FieldConfig, PluginRef
from sensorgate.config.calibration import Calibration
from sensorgate.engine.state.shared import State
from sensorgate.plugin_host.formulas import Evaluator, Operands, Undefined, result_of, rounded
from sensorgate.plugin_host.hosting import Host

_NONE = Calibration()
_SAME_SCALE = 0.5, 2.0  # gains that correct a reading, and leave it in its unit


def is_number(value: object) -> TypeGuard[float]:
    return type(value) in (int, float)


def unlimited(identity: Identity) -> Identity:
    return replace(identity, low=-inf, high=inf, plausible=(-inf, inf))


class Curve:
    """A field's conversion, and then the calibration that is in force at each time."""

    def __init__(self, settings: FieldConfig, host: Host) -> None:
        self._entries = [_NONE, *(settings.calibration or ())]
        self._starts = [entry.start for entry in self._entries]
        self._corrections = [_correction(entry, host) for entry in self._entries]
        self._units = None
        if settings.convert_from and settings.unit:
            self._units = settings.convert_from, settings.unit

    def start(self, time: float) -> float:
        """When the entry that is in force began; -inf if it has no date."""
        return self._starts[self._at(time)]

    def value(self, reading: float, time: float) -> float | None:
        """NaN if there is none for this reading. None if nothing is in force."""
        at = self._at(time)
        if self._units:
            value = self._corrections[at](convert(reading, *self._units))
            return rounded(value) if isfinite(value) else nan
        if at == 0:
            return None
        value = self._corrections[at](reading)
        if not isfinite(value):
            return nan
        return value if _is_linear(self._entries[at]) else rounded(value)

    def as_read(self, identity: Identity, time: float) -> Identity:
        """What is known of the values, said of the readings."""
        entry = self._entries[self._at(time)]
        if not _is_linear(entry):
            return replace(unlimited(identity), unit=None)
        unit = identity.unit
        if self._units:
            unit = unit_symbol(self._units[0])
        low, high = self._readings_between(identity.low, identity.high, entry)
        return replace(
            identity,
            unit=unit if _SAME_SCALE[0] <= entry.gain <= _SAME_SCALE[1] else None,
            low=low,
            high=high,
            plausible=self._readings_between(*identity.plausible, entry),
        )

    def _readings_between(self, low: float, high: float, entry: Calibration) -> tuple[float, float]:
        ends = [(end - entry.offset) / entry.gain for end in (low, high)]
        if self._units:
            ends = [convert(end, *reversed(self._units)) for end in ends]
        return min(ends), max(ends)

    def _at(self, time: float) -> int:
        return bisect_right(self._starts, time) - 1


def _is_linear(entry: Calibration) -> bool:
    return not entry.points and entry.formula is None


def _correction(entry: Calibration, host: Host) -> Callable[[float], float]:
    if entry.points:
        table = host.add(PluginRef("curve", {"points": entry.points, "extend": True}), "transform")

        def by_points(reading: float) -> float:
            value = table.call(result_of, table.plugin, Step([reading]))
            return nan if value is None else value

        return by_points
    if entry.formula is not None:
        evaluator = Evaluator(entry.formula, host)

        def by_formula(reading: float) -> float:
            try:
                value = evaluator.evaluate(Operands([reading]))
            except Undefined:
                return nan
            return float(value) if is_number(value) else nan

        return by_formula
    # In decimal, so that 20.1 - 0.3 is 19.8, and no digit is lost to rounding.
    gain = Decimal(repr(entry.gain))
    offset = Decimal(repr(entry.offset))
    return lambda reading: float(Decimal(repr(reading)) * gain + offset) + 0.0


class Curves:
    """The curve of each series."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._by_settings: dict[object, Curve] = {}
        self._by_column: dict[int, Curve] = {}
        self._edition = -1

    @property
    def by_column(self) -> dict[int, Curve]:
        """A new object whenever the stream's series have changed."""
        roster = self._state.roster
        if self._edition != roster.edition:
            self._edition = roster.edition
            self._by_column = {
                column: curve
                for column, series in enumerate(roster.series)
                if series and (curve := self.of(series.settings))
            }
        return self._by_column

    def of(self, settings: FieldConfig) -> Curve | None:
        if not settings.is_calibrated:
            return None
        key = settings.calibration, settings.convert_from, settings.unit
        if key not in self._by_settings:
            self._by_settings[key] = Curve(settings, self._state.host)
        return self._by_settings[key]

    def value(self, column: int, reading: Value, time: float) -> Value | None:
        """The reading as it is published. None if its curve has no value for it."""
        series = self._state.roster.series[column]
        curve = self.of(series.settings) if series else None
        if curve is None or not is_number(reading):
            return reading
        value = curve.value(reading, time)
        if value is None:
            return reading
        return value if isfinite(value) else None

    def settle(self, slot: int, column: int, reading: Value | None) -> bool:
        """Give a cell that shows a reading its calibrated value. Says whether that changed it."""
        window = self._state.window
        status = window.status_at(slot, column)
        curve = self.by_column.get(column)
        if not curve or status not in (Status.MEASURED, Status.SUSPECT) or not is_number(reading):
            return False
        value = curve.value(reading, slot * self._state.period)
        if value is not None and not isfinite(value):
            return False
        note = window.note_at(slot, column)
        raw = None if value is None else reading
        value = reading if value is None else value
        if (value, raw) == (window.known(slot, column), note.raw):
            return False
        window.put(slot, column, status, value, replace(note, raw=raw))
        return True
