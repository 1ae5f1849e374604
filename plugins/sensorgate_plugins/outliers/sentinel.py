"""Numbers that devices send in place of a reading."""

import re
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from sensorgate import api
from sensorgate.api import (
    ERROR_CODES,
    Bools,
    Cells,
    Columns,
    Floats,
    Fresh,
    Ints,
    Kind,
    Ordinary,
    Outlier,
    Status,
    Verdict,
    Window,
    option,
)
from sensorgate_plugins.outliers._readings import (
    LONGEST_REVISION,
    Series,
    each,
    in_column,
    known,
    one,
    some,
    steps_of,
)

POWER_ON = 85.0  # what a DS18B20 thermometer holds before its first conversion
WELL_KNOWN = np.array(ERROR_CODES)
BETWEEN = (WELL_KNOWN[1:] + WELL_KNOWN[:-1]) / 2

BARE_NAME = re.compile(r"(^|[._])(t|probe|value)\d*$", re.IGNORECASE)

NEAR = 0.1  # of the code's own size
SINGLE_PRECISION = 1e-7  # the share by which a code may have changed on its way
RECENT = 30  # readings
APPROACH = 3  # steps that show how a series came to a code
RESTORING = 4 * RECENT  # slots within which the next reading may give a code back


def _edges(share: float) -> Floats:
    """For each code, where the values within this share of it begin and end, in order."""
    reach = share * np.abs(WELL_KNOWN)
    begin = np.maximum(WELL_KNOWN - reach, np.append(-np.inf, BETWEEN))
    end = np.minimum(WELL_KNOWN + reach, np.append(BETWEEN, np.inf))
    return np.column_stack([begin, end]).ravel()


# After an odd number of these edges, a value is near some code, or all but equal to it.
_NEAR_EDGES = _edges(NEAR)
_CLOSE_EDGES = _edges(2 * SINGLE_PRECISION)
_CLEAR_OF_CODES = np.concatenate([[-np.inf], _CLOSE_EDGES, [np.inf]])


class Sentinel(Outlier):
    """Replaces error codes such as -127, 85, -9999 and 65535, and a field's own `sentinels`.

    A configured code is always replaced. A well-known one is kept where the series could really
    have reached it, like a boiler warming through 85, and is restored if the next reading carries
    on from it.
    """

    class Options(api.Options, frozen=True):
        well_known: Annotated[
            bool, option("Look for the well-known codes as well as the configured ones")
        ] = True

    options: Options

    def start(self) -> None:
        self._replaced_at: int | None = None
        """The last slot in which a well-known code may have been replaced."""

    def ordinary(self, window: Window, latest: Floats) -> Ordinary | None:
        """Whatever lies between the codes on either side of the latest reading."""
        if self._may_restore(window):
            return None
        place = _CLOSE_EDGES.searchsorted(latest) & ~1
        low = _CLEAR_OF_CODES[place]
        high = _CLEAR_OF_CODES[place + 1]
        for codes in window.columns.derived(_configured).T:
            low = np.where(codes <= latest, np.maximum(low, np.nextafter(codes, np.inf)), low)
            high = np.where(codes > latest, np.minimum(high, np.nextafter(codes, -np.inf)), high)
        return Ordinary(low=low, high=high)

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        fresh = Fresh.of(window, fresh)
        configured = window.columns.derived(_configured)
        if configured.size:
            wrong = (fresh.values[:, None] == configured[fresh.columns]).any(axis=1)
            if some(wrong):
                yield Verdict(fresh[wrong], Status.REPLACED, "sentinel")
                fresh = fresh[~wrong]
        if not self.options.well_known:
            return
        if self._replaced_at is None:
            self._replaced_at = window.slot
        # A reading that is only near a code matters just while there is one to give back.
        edges = _NEAR_EDGES if self._may_restore(window) else _CLOSE_EDGES
        near = (edges.searchsorted(fresh.values) & 1).nonzero()[0]
        if len(near):
            near = near[window.columns.kind[fresh.columns[near]] < Kind.STATE]
            yield from self._judge_well_known(window, fresh[near])

    def _may_restore(self, window: Window) -> bool:
        return self._replaced_at is not None and window.slot - self._replaced_at <= RESTORING

    def _judge_well_known(self, window: Window, cells: Fresh) -> Iterator[Verdict]:
        codes = WELL_KNOWN[BETWEEN.searchsorted(cells.values)]
        exact = _same(cells.values, codes)
        follows_a_flag = (window.status[cells.rows - 1, cells.columns] != Status.MEASURED) & ~exact
        if some(follows_a_flag):
            yield from _restore(window, cells[follows_a_flag & (cells.rows > 0)])
        if some(exact):
            cells = cells[exact]
            if some(errors := _errors(window, cells, codes[exact])):
                self._replaced_at = window.slot
                yield Verdict(cells[errors], Status.REPLACED, "sentinel")


def _configured(columns: Columns) -> Floats:
    """[column, code], padded with NaN."""
    table = np.full((len(columns), max(map(len, columns.sentinels), default=0)), np.nan)
    for column, codes in enumerate(columns.sentinels):
        if codes:
            table[column, : len(codes)] = codes
    return table


def _same(values: Floats | float, code: Floats | float) -> Bools:
    """Equal, but for a passage through single precision."""
    same: Bools = np.abs(values - code) <= np.minimum(SINGLE_PRECISION * np.abs(code), 0.01)
    return same


def _errors(window: Window, cells: Cells, codes: Floats) -> Bools:
    """Which of these codes are no readings. One that repeats shares the fate of the one before."""
    errors = np.zeros(len(cells), bool)
    # Late readings come many at a time, and must not vouch for each other.
    judged: dict[tuple[int, float], bool] = {}
    for row, column, at in each(cells, np.arange(len(cells))):
        code = float(codes[at])
        if (column, code) not in judged:
            if row > 0 and _same(window.raw(one(row - 1, column))[0], code):
                judged[column, code] = window.status[row - 1, column] == Status.REPLACED
            else:
                judged[column, code] = _out_of_reach(window, row, column, code)
        errors[at] = judged[column, code]
    return errors


def _out_of_reach(window: Window, row: int, column: int, code: float) -> bool:
    past = Series.of(window, column, len(window), end=row)
    everyday = code == POWER_ON and not _may_be_a_probe(window.columns, column)
    if not len(past.values):
        return not everyday and not _peers_are_near(window, row, column, code)
    values = past.values
    steps = np.abs(steps_of(values))
    near = NEAR * abs(code)
    distance = abs(code - values[-1])
    if everyday:
        # 85 is a humidity or a charge, unless the series is smooth, finely graded and far away.
        graded = len(values) >= RECENT and (values[-RECENT:] % 1 != 0).mean() > 0.5
        return bool(graded and distance > max(RECENT * steps.max(), code / 2))
    errors = _earlier_errors(window, row, column, code)
    if len(errors):  # then only a steady approach is believed
        pace = steps[-APPROACH:].max(initial=0)
        steady = errors[-1] < past.rows[-APPROACH - 1 :][0] and pace <= near
        return not (steady and distance <= np.clip(2 * pace, near / 4, near))
    if some(np.abs(values - code) <= near) >= APPROACH and distance <= 2 * steps.max():
        return False
    reach = 3 * steps[-RECENT:].max(initial=0) * np.sqrt(row - past.rows[-1])
    if window.status[row - 1, column] == Status.REPLACED:
        reach = 0  # the leaps of a sensor that has just lied are no sign of what is possible
    least = near if len(steps) <= APPROACH else near / 4
    return bool(distance > np.clip(reach, least, abs(code) / 3))


def _may_be_a_probe(columns: Columns, column: int) -> bool:
    """Whether it is a thermometer that may count in °C, or a bare number with no name."""
    identity = columns.identity[column]
    if identity.quantity is None:
        return bool(BARE_NAME.search(columns.field[column]))
    return identity.quantity == "temperature" and identity.unit != "°F"


def _earlier_errors(window: Window, row: int, column: int, code: float) -> Ints:
    """The last rows before this one in which the code was replaced."""
    rows = (window.status[:row, column] == Status.REPLACED).nonzero()[0][-RECENT:]
    errors: Ints = rows[_same(window.raw(in_column(rows, column)), code)]
    return errors


def _peers_are_near(window: Window, row: int, column: int, code: float) -> bool:
    fields = window.columns.field_id
    peers = known(window.values[row, fields == fields[column]])
    peers = peers[~_same(peers, code)]
    return bool(len(peers) >= 2 and (np.abs(peers - code) <= NEAR * abs(code)).mean() > 0.5)


def _restore(window: Window, cells: Cells) -> Iterator[Verdict]:
    """Give back the codes just before these readings, which are close to them."""
    cells = cells[(window.status[-RESTORING:, cells.columns] == Status.REPLACED).any(axis=0)]
    for row, column in each(cells):
        value = window.values[row, column]
        code = WELL_KNOWN[BETWEEN.searchsorted(value)]
        if _same(np.array(window.columns.sentinels[column]), code).any():
            continue
        past = Series.of(window, column, LONGEST_REVISION, end=row, raw=True)
        others = (~_same(past.values, code)).nonzero()[0]
        first = others[-1] + 1 if len(others) else 0
        if first == len(past.rows):
            continue
        carries_on = not first or abs(value - code) < abs(past.values[first - 1] - code) / 2
        if carries_on and not len(_earlier_errors(window, int(past.rows[first]), column, code)):
            yield past.clear(slice(first, None))
