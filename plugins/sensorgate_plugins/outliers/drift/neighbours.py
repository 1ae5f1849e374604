"""What each series should read, going by its field on the nodes that usually move with it."""

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Columns, Floats, Fresh, Ints, Status, Window, per_series
from sensorgate_plugins.outliers._habits import HISTORY, Habits, fading
from sensorgate_plugins.outliers._peers import peers_in
from sensorgate_plugins.outliers._readings import Ordered, bounded, counts, medians, some

NEIGHBOURS = 7
SAMPLES = 200  # rows that a fit reads
FEWEST_SAMPLES = 30
LEAST_FIT = 0.36  # the share of a series' variance that a neighbour must explain
POOR_FIT = 0.7  # a series with no better one is searched for a fault that was missed
CLOSE_FIT = 0.8  # what its field's median must then explain of its other readings
STRAYED = 5  # times its median distance from that
STEADY_SCATTER = 1 / 70  # of its level: the least scatter that a steady series is credited with
LONGEST_PAUSE = 150  # slots between two fits of a group
LEAVING = 2  # scatters
LAG = 60  # the newest slots are left out of a fit, so that a drift does not teach it
GROUPS_FOR_A_FIT = 50  # one group in so many may be fitted in a slot


class Relations(Habits):
    neighbour: NDArray[np.int32] = per_series(np.zeros(NEIGHBOURS, np.int32))
    slope: NDArray[np.float32] = per_series(np.full(NEIGHBOURS, np.nan, np.float32))
    """NaN where there is no such neighbour."""
    intercept: Floats = per_series(np.zeros(NEIGHBOURS))
    centre: Floats = per_series(np.nan)
    """The series' own mean."""
    scatter: Floats = per_series(np.nan)
    """How far it usually strays from what its neighbours say."""
    away: Floats = per_series(0.0)
    """How far it is from that now."""
    fitted_at: Ints = per_series(0)
    put_off: Bools = per_series(False)
    """The last fit was skipped."""
    normal_from: Ints = per_series(0)
    """The slot of its last accepted change."""

    def opinions(self, window: Window, rows: Ints, columns: Ints | int) -> Floats:
        """[cell, neighbour]: what each unflagged neighbour says that the cell should read."""
        at = rows[:, None], self.neighbour[columns]
        return self._along_lines(_sound(window.values[at], window.status[at]), columns)

    def expected(self, window: Window, rows: Ints, columns: Ints | int) -> Floats:
        """The median opinion on each cell; NaN if too few neighbours give one."""
        return self.agreed(self.opinions(window, rows, columns), columns)

    def expected_now(self, window: Window, cells: Fresh) -> Floats:
        """The same for a slot's readings, whose neighbours are usually all in the last row."""
        if cells.late:
            return self.expected(window, cells.rows, cells.columns)
        neighbours = self.neighbour.take(cells.columns, axis=0)
        theirs = _sound(window.values[-1], window.status[-1]).take(neighbours)
        return self.agreed(self._along_lines(theirs, cells.columns), cells.columns)

    def agreed(self, opinions: Floats, columns: Ints | int) -> Floats:
        """One opinion is enough only for a series that has one neighbour."""
        ordered = Ordered(opinions)
        said: Floats = ordered.medians()
        single = ordered.last == 0
        if some(single):
            said[single & (counts(self.slope.take(columns, axis=0)) > 1)] = np.nan
        return said

    def _along_lines(self, theirs: Floats, columns: Ints | int) -> Floats:
        theirs *= self.slope.take(columns, axis=0)
        theirs += self.intercept.take(columns, axis=0)
        return theirs

    def start_afresh(self, window: Window, column: int) -> None:
        """Forget a series' relations, both ways, and learn them from now on."""
        self.slope[column] = np.nan
        self.slope[self.neighbour == column] = np.nan
        self.scatter[column] = np.nan
        self.centre[column] = np.nan
        self.normal_from[column] = window.slot


class Fitter:
    """Fits a straight line from each of a series' best neighbours to it, one group at a time."""

    def __init__(self) -> None:
        self._columns: Columns | None = None
        self._groups: list[Ints] = []
        self._turn = 0

    def keep_up(self, window: Window, memory: Relations) -> None:
        """Refit the next groups, if they are due."""
        if window.columns is not self._columns:
            self._columns = window.columns
            self._groups = peers_in(window.columns).groups()
            born = window.columns.born[memory.neighbour.clip(max=len(window.columns) - 1)]
            memory.slope[born > memory.fitted_at[:, None]] = np.nan  # the column has a new series
        if len(window) < FEWEST_SAMPLES or not self._groups:
            return
        pause = _pause(window)
        for _ in range(1 + len(self._groups) // GROUPS_FOR_A_FIT):
            self._turn = (self._turn + 1) % len(self._groups)
            group = self._groups[self._turn]
            if abs(window.slot - memory.fitted_at.item(group[0])) >= pause:
                _fit(window, memory, group)

    def next_fit(self, window: Window, memory: Relations) -> int:
        """No group is due before this slot."""
        fitted = [memory.fitted_at.item(group[0]) for group in self._groups]
        return min([window.slot, *fitted]) + _pause(window)


def _pause(window: Window) -> int:
    return min(len(window) // 2, LONGEST_PAUSE)


def _fit(window: Window, memory: Relations, group: Ints) -> None:
    kept = fading(window, memory.fitted_at[group], group)
    memory.fitted_at[group] = window.slot
    fields = window.columns.field_id[group]
    same_field = fields[:, None] == fields  # other quantities move with it for a day, and then part
    readings = _sample(window, memory, group)
    slope, intercept, fit, centre = _lines(readings, same_field)
    misfits = (fit.max(axis=1) < POOR_FIT) & (same_field.sum(axis=1) > 2)
    if len(mended := _drop_missed_faults(readings, fields, misfits)):
        kept[mended] = 0
        slope, intercept, fit, centre = _lines(readings, same_field)
    samples = counts(readings.T)

    # Series that only jitter about a level correlate with nothing, but show that nothing happened.
    steady = _are_steady(memory, group) & (samples >= FEWEST_SAMPLES)
    if some(steady):
        alike = steady[:, None] & steady & same_field & (fit <= LEAST_FIT)
        np.fill_diagonal(alike, False)
        slope[alike] = 1
        intercept[alike] = 0
        fit[alike] = np.nextafter(LEAST_FIT, 1)

    best = np.argsort(-fit, axis=1)[:, :NEIGHBOURS]
    chosen = np.arange(len(group))[:, None], best
    slope = np.where(fit[chosen] > LEAST_FIT, slope[chosen], np.nan)
    intercept = intercept[chosen]
    scatter = _scatter((readings - centre).astype(np.float32), best, slope, intercept)
    scatter = np.maximum(scatter, steady * STEADY_SCATTER * np.abs(centre))

    # A series that is on its way out skips one fit, or its lines would follow a slow drift.
    leaving = np.abs(memory.away[group]) > LEAVING * memory.scatter[group]
    leaving &= ~memory.put_off[group] & (kept > 0)
    memory.put_off[group] = leaving
    needed = np.where(np.isnan(memory.centre[group]), 0, len(readings) // 5)
    ready = (samples >= np.maximum(needed, FEWEST_SAMPLES)) & ~leaving

    columns = group[ready]
    width = best.shape[1]
    memory.slope[columns] = np.nan
    memory.neighbour[columns, :width] = group[best][ready]
    memory.slope[columns, :width] = slope[ready]
    stored = memory.slope[columns, :width]  # rounded, which the intercept must make up for
    through_centres = centre[ready, None] - stored * centre[best][ready]
    memory.intercept[columns, :width] = intercept[ready] + through_centres
    memory.centre[columns] = centre[ready]
    memory.scatter[columns] = np.fmax(scatter, kept * memory.scatter[group])[ready]


def _sample(window: Window, memory: Relations, group: Ints) -> Floats:
    """Evenly spaced rows, with NaN where there is no sound reading."""
    first = max(0, len(window) - HISTORY)
    end = len(window) - min(LAG, len(window) // 5)
    rows = slice(first, end, -(-(end - first) // SAMPLES))
    slots = np.arange(window.first_slot, window.slot + 1)[rows, None]
    readings = _sound(window.values[rows, group], window.status[rows, group])
    readings[slots < memory.normal_from[group]] = np.nan
    return readings


def _sound(values: Floats, status: NDArray[np.uint8]) -> Floats:
    """A copy with NaN for all but unflagged readings."""
    sound = bounded(values)
    sound[status != Status.MEASURED] = np.nan
    return sound


def _drop_missed_faults(readings: Floats, fields: Ints, misfits: Bools) -> list[int]:
    """A fault that went unflagged spoils every line, and would so hide all later faults.

    If a series that fits nobody follows its field's median closely but for a few readings, those
    become NaN. Returns the series that were mended so.
    """
    mended = []
    for field in set(fields[misfits].tolist()):
        members = (fields == field).nonzero()[0]
        swings = readings[:, members] - medians(readings.T[members])
        shared = medians(swings)
        doubted = members[misfits[members]]
        swings = swings[:, misfits[members]]
        apart = swings - shared[:, None]
        apart = np.abs(apart - medians(apart.T))
        close = apart <= STRAYED * medians(apart.T)
        left = np.where(close, apart, 0) ** 2
        follows = left.sum(axis=0) < (1 - CLOSE_FIT) * (np.where(close, swings, 0) ** 2).sum(axis=0)
        for place in follows.nonzero()[0].tolist():
            readings[~close[:, place], doubted[place]] = np.nan
            mended.append(int(doubted[place]))
    return mended


def _are_steady(memory: Relations, group: Ints) -> Bools:
    jitter = np.maximum(memory.mean_step[group], memory.grain[group])
    steady: Bools = (memory.spread[group] < 2 * jitter) & ~memory.bursts[group]
    return steady


def _scatter(values: NDArray[np.float32], best: Ints, slope: Floats, intercept: Floats) -> Floats:
    """What one miss in twenty exceeds, against the neighbours or else against the series' mean."""
    misses = values.T.copy()
    related = ~np.isnan(slope)
    if some(related):
        opinions = misses[best.T]
        opinions *= slope.T[..., None].astype(np.float32)
        opinions += intercept.T[..., None].astype(np.float32)
        said = _medians_of_few(opinions)
        said[~related.any(axis=1)] = 0
        misses -= said
    found: Floats = Ordered(np.abs(misses)).quantiles(0.95)[0]
    return found


def _medians_of_few(layers: NDArray[np.float32]) -> NDArray[np.float32]:
    """The medians along a short first axis, leaving out NaN. It sorts the layers in place.

    Swapping whole layers until they are in order is several times quicker than sorting thousands
    of short rows. `fmin` and `maximum` together move NaN to the end.
    """
    for turn in range(len(layers)):
        lower = layers[turn % 2 : -1 : 2]
        upper = layers[turn % 2 + 1 :: 2]
        least = np.fmin(lower, upper)
        np.maximum(lower, upper, out=upper)
        lower[:] = least
    # Each further number moves the median half a place up. A NaN in `last` leaves it alone.
    median: NDArray[np.float32] = layers[0].copy()
    for last in range(1, len(layers)):
        middle = (layers[last // 2] + layers[(last + 1) // 2]) / 2
        np.fmax(median, np.minimum(middle, layers[last]), out=median)
    return median


def _lines(readings: Floats, allowed: Bools) -> tuple[Floats, Floats, Floats, Floats]:
    """[target, source]: slope, intercept and share of variance explained; and each series' mean.

    The lines are between the readings less those means, over the rows in which both are known.
    """
    lacking = np.isnan(readings)
    sound = 1.0 - lacking
    values = np.where(lacking, 0, readings)
    centre = values.sum(axis=0) / np.maximum(sound.sum(axis=0), 1)
    values -= centre
    values *= sound
    count = sound.T @ sound
    pairs = np.maximum(count, 1)
    mean = values.T @ sound / pairs
    variance = np.maximum((values * values).T @ sound / pairs - mean * mean, 1e-30)
    covariance = values.T @ values / pairs - mean * mean.T
    slope = covariance / variance.T
    moves = variance > 1e-20
    usable = (count >= np.maximum(FEWEST_SAMPLES, count.diagonal()[:, None] / 3)) & moves & moves.T
    fit = np.where(usable & allowed & (slope > 0), slope * covariance / variance, 0)
    np.fill_diagonal(fit, 0)
    return slope, mean - slope * mean.T, fit, centre
