"""Calibrates readings, and lets detectors see them as they came.

The window holds calibrated values, each with its reading in the note, so estimates, aggregates and
messages need know nothing of calibration. Detectors are the exception: an error code is a raw
number, and a new calibration must not look like a step. `AsRead` therefore lays the readings over
the window just before detection, and `AsCalibrated` takes them away again.
"""

import dataclasses
from decimal import Decimal
from hashlib import blake2b
from math import ceil, inf, isfinite

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sensorgate.api import Columns, Floats, Ints, Memory, Status, Value, Window, per_series
from sensorgate.api.arrays import read_only
from sensorgate.engine.stages.alarms.readings import is_possible
from sensorgate.engine.stages.annotations.verdicts import (
    IMPOSSIBLE,
    give_verdict,
    restart_detectors,
)
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.stages.calibration.curves import Curve, Curves, is_number, unlimited
from sensorgate.engine.stages.veil import Veil
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.samples import Sample
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.sliding import Cell
from sensorgate.quantities import may_be_error_code

_JUDGE = "calibration"
_FINEST = 22  # decimal places


class _Seen(Memory):
    latest: Floats = per_series(np.nan)
    """The latest reading that was kept."""
    decimals: NDArray[np.int8] = per_series(np.int8(0))
    start: Floats = per_series(-np.inf)
    """Of the dated calibration under which the detectors have learned."""


class _Readings:
    """The calibrated series' readings as arrays. The window has them only in its notes."""

    def __init__(self, state: State) -> None:
        self._window = state.window
        self.seen = _Seen()
        self.veil = Veil(state)
        self.recalibrated: list[Cell] = []
        """Earlier cells to look at again, since a dated calibration has changed."""
        self.touched: set[Cell] = set()
        """The published cells that had changed before the readings were shown."""
        self._rings: dict[int, Floats] = {}
        """By column, and by slot modulo the window's length. Only cells with a reading count."""

    def keep(self, slot: int, column: int, reading: float) -> None:
        if column not in self._rings:
            self._rings[column] = np.full(self._window.length, np.nan)
        self._rings[column][slot % self._window.length] = reading
        exponent = Decimal(repr(reading)).normalize().as_tuple().exponent
        self.seen.decimals[column] = min(max(self.seen.decimals[column], -int(exponent)), _FINEST)

    def table(self, view: Window, columns: Ints) -> Floats:
        """[row, one of `columns`]. A held cell has the reading that it holds."""
        blank = np.full(self._window.length, np.nan)
        rings = np.stack([self._rings.get(column, blank) for column in columns.tolist()], axis=1)
        table = rings[np.arange(view.first_slot, view.slot + 1) % self._window.length]
        status = view.status[:, columns]
        if not (status == Status.HELD).any():
            return table
        read = (status == Status.MEASURED) | (status == Status.SUSPECT)
        rows = np.where(read, np.arange(len(view))[:, None], read.argmax(axis=0))
        held = np.take_along_axis(table, np.maximum.accumulate(rows), axis=0)
        return np.where(read.any(axis=0), held, self.seen.latest[columns])


class _Step(Stage):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._curves = state.shared(Curves)
        self._readings = state.shared(_Readings)

    @classmethod
    def is_needed(cls, state: State) -> bool:
        scopes = state.config.scopes
        return any(field.is_calibrated for scope in scopes for field in scope.fields.values())


class Calibrating(_Step):
    """Calibrates the readings that have just been written."""

    name = "calibration"
    saved_type = bytes

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.memory = self._readings.seen
        settings = [
            {name: field.calibration for name, field in scope.fields.items()}
            for scope in state.config.scopes
        ]
        self._wanted = blake2b(msgspec.json.encode(settings), digest_size=8).digest()
        self._applied = b""
        """A digest of the calibrations that the window's values were made with."""

    def hear(self, node: Node, sample: Sample, live: bool) -> Sample | None:
        """Once calibrated, an error code could not be told. So it waits for the detectors."""
        fields: dict[str, Value] = {}
        for name, reading in sample.fields.items():
            column = node.columns[name]
            series = self.state.roster.series[column]
            if not (series and series.settings.is_calibrated and is_number(reading)):
                fields[name] = reading
            elif may_be_error_code(reading) or reading in (series.settings.sentinels or ()):
                continue
            elif (value := self._curves.value(column, reading, sample.time)) is not None:
                fields[name] = value
        return replace(sample, fields=fields)

    def run(self, closing: Closing) -> None:
        window = self.state.window
        curves = self._curves.by_column
        for slot, column in zip(closing.slots.tolist(), closing.columns.tolist(), strict=True):
            if column in curves and is_number(reading := window.raw(slot, column)):
                self._readings.keep(slot, column, reading)
                self._curves.settle(slot, column, reading)
                closing.plain.pop(self.state.layout.owners[column], None)
        for slot, column in self._readings.recalibrated:
            if self._curves.settle(slot, column, window.raw(slot, column)):
                closing.flipped.append((slot, column))
        self._applied = self._wanted

    def is_busy(self) -> bool:
        return bool(self._readings.recalibrated)

    def save(self) -> bytes:
        return self._applied

    def restore(self, saved: bytes) -> None:
        self._applied = saved

    def restored(self) -> None:
        state = self.state
        window = state.window
        curves = self._curves.by_column
        for slot in range(max(window.first, window.oldest), window.newest + 1):
            for column, curve in curves.items():
                if not is_number(reading := window.raw(slot, column)):
                    continue
                self._readings.keep(slot, column, reading)
                backdated = (
                    self._applied != self._wanted and curve.start(slot * state.period) > -inf
                )
                if backdated and slot > state.roster.node(state.layout.owners[column]).floor:
                    self._readings.recalibrated.append((slot, column))


class AsRead(_Step):
    """Shows the detectors readings, and none from before the date of the calibration in force.

    A probe is often cleaned or changed on that date, and what was held against it is mended.
    """

    name = "as_read"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._described: tuple[Columns, Columns] | None = None
        """The columns as they are published, and as they are read."""

    def run(self, closing: Closing) -> None:
        curves = self._curves.by_column
        if not curves:
            return
        state = self.state
        view = state.view()
        time = view.slot * state.period
        columns = np.array(list(curves))
        starts = np.array([curve.start(time) for curve in curves.values()])
        seen = self._readings.seen
        if renewed := columns[starts != seen.start[columns]].tolist():
            seen.start[columns] = starts
            restart_detectors(state, renewed)
            self._described = None
        self._readings.touched = set(state.window.touched())
        self._readings.veil.show(columns, self._readings.table(view, columns))
        recent = starts > view.first_slot * state.period
        firsts = [ceil(start / state.period) for start in starts[recent]]
        self._readings.veil.hide_past(
            dict(zip(columns[recent].tolist(), firsts, strict=True)), closing
        )
        if self._described is None or self._described[0] is not view.columns:
            self._described = view.columns, _columns_as_read(view.columns, curves, time)
        resolution = view.resolution.copy()
        resolution[columns] = 10.0 ** -seen.decimals[columns].astype(float)
        closing.as_read = dataclasses.replace(
            view, columns=self._described[1], resolution=read_only(resolution)
        )


def _columns_as_read(columns: Columns, curves: dict[int, Curve], time: float) -> Columns:
    """A `range` outranks other limits, and is left to `AsCalibrated`."""
    identities = list(columns.identity)
    for column, curve in curves.items():
        identities[column] = curve.as_read(identities[column], time)
        if isfinite(columns.low[column]):
            identities[column] = unlimited(identities[column])
    calibrated = np.isin(np.arange(len(columns)), list(curves))
    return dataclasses.replace(
        columns,
        identity=tuple(identities),
        low=read_only(np.where(calibrated, -inf, columns.low)),
        high=read_only(np.where(calibrated, inf, columns.high)),
    )


class AsCalibrated(_Step):
    """Puts the calibrated values back, and replaces those that are out of range or impossible."""

    name = "as_calibrated"

    def run(self, closing: Closing) -> None:
        window = self.state.window
        curves = self._curves.by_column
        cells = {cell for cell in window.touched() if cell[1] in curves}
        judged = cells - self._readings.touched
        cells.update((window.newest, column) for column in curves)
        shown = {cell: window.raw(*cell) for cell in cells}
        self._readings.veil.lift()
        for cell in sorted(cells.union(self._readings.recalibrated)):
            reading = shown.get(cell)
            if reading is None:  # it was hidden, or no reading came
                reading = window.raw(*cell)
            if not is_number(reading):
                continue
            value = self._curves.value(cell[1], reading, cell[0] * self.state.period)
            if cell in judged and value is not None:
                window.correct_published(cell, value)
            self._judge(closing, *cell, reading, value)
        self._readings.recalibrated = []
        if closing.slot is not None:
            self._follow_newest(closing.slot, closing.previous)

    def _judge(
        self, closing: Closing, slot: int, column: int, reading: float, value: Value | None
    ) -> None:
        state = self.state
        columns = state.layout.columns
        # A detector may have restored the reading, which comes back uncalibrated.
        if state.window.note_at(slot, column).raw is None:
            self._curves.settle(slot, column, reading)
        fault = ""
        if value is None or not is_possible(state, column, value):
            fault = IMPOSSIBLE
        elif is_number(value) and not columns.low[column] <= value <= columns.high[column]:
            fault = "range"
        if fault:
            give_verdict(state, closing, _JUDGE, (slot, column), Status.REPLACED, fault)
            if slot == closing.slot and state.window.note_at(slot, column).reason == fault:
                closing.blamed.setdefault(column, fault)
        elif state.window.note_at(slot, column).verdicts:
            give_verdict(state, closing, _JUDGE, (slot, column), Status.MEASURED)
            self._curves.settle(slot, column, reading)

    def _follow_newest(self, slot: int, previous: int) -> None:
        """Remember each reading, so that a held value can follow a new calibration."""
        window = self.state.window
        latest = self._readings.seen.latest
        time = slot * self.state.period
        for column, curve in self._curves.by_column.items():
            status = window.status_at(slot, column)
            if status in (Status.MEASURED, Status.SUSPECT):
                if is_number(reading := window.raw(slot, column)):
                    latest[column] = reading
            elif status == Status.HELD and curve.start(time) > previous * self.state.period:
                value = curve.value(latest.item(column), time)
                if value is not None and isfinite(value):
                    window.put(slot, column, status, value, window.note_at(slot, column))
