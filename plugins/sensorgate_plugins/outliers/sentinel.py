"""Numbers that devices send in place of a reading."""

import re
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from sensorgate import api
from sensorgate.api import (
    Bools,
    Cells,
    Columns,
    Floats,
    Ints,
    Kind,
    Outlier,
    Status,
    Verdict,
    Window,
    option,
)
from sensorgate_plugins.outliers._readings import LONGEST_REVISION, Series, each, one

POWER_ON = 85.0  # what a DS18B20 thermometer holds before its first conversion
ERROR_CODES = (
    POWER_ON,
    -127,
    -999,
    -999.9,
    -3273,
    *(sign * code for sign in (1, -1) for code in (6999, 7999, 9999)),
)
FULL_16_BITS = (
    65535,
    6553.5,
    655.35,
    655.4,
    32767,
    3276.7,
    327.67,
    -32768,
    -32767,
    -3276.8,
    -327.68,
    -327.67,
    -327.7,
)
FULL_32_BITS = (2**32 - 1, 2**31 - 1, -(2**31))
WELL_KNOWN = np.sort([*ERROR_CODES, *FULL_16_BITS, *FULL_32_BITS, -9999.9, -99999])
BETWEEN = (WELL_KNOWN[1:] + WELL_KNOWN[:-1]) / 2
THERMOMETER = re.compile(r"temp|ds18|probe|celsius|(^|[._])(t\d*|tc|value)$", re.IGNORECASE)
NEAR = 0.1  # of the code's own size
RECENT = 30  # readings


class Sentinel(Outlier):
    """Replaces error codes such as -127, 85, -9999 and 65535, and a field's configured `sentinels`.

    A configured code is always replaced. A well-known one is kept where the series could really have reached it, like
    a boiler warming through 85, and is restored if the next reading carries on from it.
    """

    class Options(api.Options, frozen=True):
        well_known: Annotated[
            bool, option("Look for the well-known codes as well as the configured ones")
        ] = True

    options: Options

    def start(self) -> None:
        self._columns: Columns | None = None
        self._configured: Floats = np.empty((0, 0))

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        values = window.values[fresh.rows, fresh.columns]
        wrong = (values[:, None] == self._codes(window.columns)[fresh.columns]).any(axis=1)
        if self.options.well_known:
            code = WELL_KNOWN[BETWEEN.searchsorted(values)]
            near = (np.abs(values - code) <= NEAR * np.abs(code)) & (
                window.columns.kind[fresh.columns] < Kind.STATE
            )
            if near.any():
                exact = near & _same(values, code)
                wrong[exact] |= _errors(window, fresh[exact], code[exact])
                yield from _restore(window, fresh[near & ~exact & ~wrong])
        if wrong.any():
            yield Verdict(fresh[wrong], Status.REPLACED, "sentinel")

    def _codes(self, columns: Columns) -> Floats:
        """[column, code], padded with NaN."""
        if columns is not self._columns:
            self._columns = columns
            self._configured = np.full(
                (len(columns), max(map(len, columns.sentinels), default=0)), np.nan
            )
            for column, codes in enumerate(columns.sentinels):
                if codes:
                    self._configured[column, : len(codes)] = codes
        return self._configured


def _same(values: Floats | float, code: Floats | float) -> Bools:
    """Equal, but for a passage through single precision."""
    same: Bools = np.abs(values - code) <= np.minimum(1e-7 * np.abs(code), 0.01)
    return same


def _errors(window: Window, cells: Cells, codes: Floats) -> Bools:
    """Which of these well-known codes are no readings. One that repeats shares the fate of the one before."""
    errors = np.zeros(len(cells), bool)
    judged: dict[tuple[int, float], bool] = {}
    for at in cells.rows.argsort():
        row, column, code = int(cells.rows[at]), int(cells.columns[at]), float(codes[at])
        if (
            column,
            code,
        ) not in judged:  # late readings come many at a time, and must not vouch for each other
            repeats = row > 0 and _same(window.raw(one(row - 1, column))[0], code)
            was_replaced = window.status[row - 1, column] == Status.REPLACED
            judged[column, code] = (
                was_replaced if repeats else _out_of_reach(window, row, column, code)
            )
        errors[at] = judged[column, code]
    return errors


def _out_of_reach(window: Window, row: int, column: int, code: float) -> bool:
    past = Series.of(window, column, len(window), end=row)
    unusual = code != POWER_ON or bool(THERMOMETER.search(window.columns.field[column]))
    if not len(past.values):
        return unusual and not _peers_are_near(window, row, column, code)
    values, near = past.values, NEAR * abs(code)
    steps, distance = np.abs(np.diff(values)), abs(code - values[-1])
    if not unusual:  # 85 is an everyday humidity or charge, unless the series is smooth, finely graded and far away
        graded = len(values) >= RECENT and (values[-RECENT:] % 1 != 0).mean() > 0.5
        return bool(graded and distance > max(30 * steps.max(), code / 2))
    if len(
        errors := _earlier_errors(window, row, column, code)
    ):  # then only a steady approach is believed
        steady = errors[-1] < past.rows[-4:][0] and steps[-3:].max(initial=0) <= near
        return not (steady and distance <= np.clip(2 * steps[-3:].max(initial=0), near / 4, near))
    if (np.abs(values - code) <= near).sum() >= 3 and distance <= 2 * steps.max():
        return False
    pace = 3 * steps[-RECENT:].max(initial=0) * np.sqrt(row - past.rows[-1])
    return bool(distance > np.clip(pace, near if len(values) < 5 else near / 4, abs(code) / 3))


def _earlier_errors(window: Window, row: int, column: int, code: float) -> Ints:
    """The last rows before this one in which the code was replaced."""
    rows = (window.status[:row, column] == Status.REPLACED).nonzero()[0][-RECENT:]
    errors: Ints = rows[_same(window.raw(Cells(rows, np.full(len(rows), column))), code)]
    return errors


def _peers_are_near(window: Window, row: int, column: int, code: float) -> bool:
    peers = window.values[row, window.columns.field_id == window.columns.field_id[column]]
    peers = peers[~np.isnan(peers) & ~_same(peers, code)]
    return bool(len(peers) >= 2 and (np.abs(peers - code) <= NEAR * abs(code)).mean() > 0.5)


def _restore(window: Window, cells: Cells) -> Iterator[Verdict]:
    """Give back the codes just before these readings, which are close to them."""
    cells = cells[
        (window.status[cells.rows - 1, cells.columns] != Status.MEASURED) & (cells.rows > 0)
    ]
    if not len(cells):
        return
    cells = cells[(window.status[-RECENT * 4 :, cells.columns] == Status.REPLACED).any(axis=0)]
    for row, column in each(cells):
        value = window.raw(one(row, column))[0]
        code = WELL_KNOWN[BETWEEN.searchsorted(value)]
        past = Series.of(window, column, LONGEST_REVISION, end=row, raw=True)
        others = (~_same(past.values, code)).nonzero()[0]
        first = others[-1] + 1 if len(others) else 0
        carries_on = abs(value - code) < abs(past.values[first - 1] - code) / 2 if first else True
        if (
            first == len(past.rows)
            or not carries_on
            or _same(np.array(window.columns.sentinels[column]), code).any()
        ):
            continue
        if not len(_earlier_errors(window, int(past.rows[first]), column, code)):
            yield past.verdict(slice(first, None), Status.MEASURED)
