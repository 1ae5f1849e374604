"""What each series should read, going by the series that usually move with it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Columns, Floats, Ints, Memory, Status, Window
from sensorgate_plugins.outliers._habits import HISTORY, fading
from sensorgate_plugins.outliers._peers import peers_in
from sensorgate_plugins.outliers._readings import HUGE, medians, quantiles

NEIGHBOURS = 7
RELATIONS: dict[str, Any] = {
    "neighbour": np.zeros(NEIGHBOURS, np.int32),
    "slope": np.full(NEIGHBOURS, np.nan),  # NaN where there is no such neighbour
    "intercept": np.zeros(NEIGHBOURS),
    "centre": np.nan,  # the series' own mean
    "scatter": np.nan,  # how far it usually strays from what its neighbours say
    "away": 0.0,  # how far it is from it now; the plugin keeps this up
    "fitted_at": 0,
    "put_off": False,  # the last fit was skipped
    "normal_from": 0,  # the slot of its last accepted change
}
"""The arrays that `Neighbours` fills, to be declared in a plugin's memory along with its habits."""

STEADY_SCATTER = 1 / 70  # of its level: the least scatter that a steady series is credited with
SAMPLES = 200
FEWEST_SAMPLES = 30
LEAST_FIT = 0.36  # the share of a series' variance that a neighbour must explain
LONGEST_PAUSE = 150  # slots between two fits of a group
LEAVING = 2  # scatters
LAG = 60  # the newest slots are left out of a fit, so that a drift that is not yet clear does not teach it


class Neighbours:
    """A straight line from each of a series' best neighbours to it, refitted for one group of series at a time."""

    def __init__(self) -> None:
        self._columns: Columns | None = None
        self._groups: list[Ints] = []
        self._turn = 0

    def keep_up(self, window: Window, memory: Memory) -> None:
        """Refit the next groups, if they are due."""
        if window.columns is not self._columns:
            self._columns, self._groups = window.columns, peers_in(window.columns).groups()
            reused = (
                window.columns.born[memory.neighbour.clip(max=len(window.columns) - 1)]
                > memory.fitted_at[:, None]
            )
            memory.slope[reused] = np.nan
        if len(window) < FEWEST_SAMPLES or not self._groups:
            return
        pause = min(len(window) // 2, LONGEST_PAUSE)
        for _ in range(1 + len(self._groups) // 50):
            self._turn = (self._turn + 1) % len(self._groups)
            group = self._groups[self._turn]
            if abs(window.slot - memory.fitted_at[group[0]]) >= pause:
                _fit(window, memory, group)


def opinions(window: Window, memory: Memory, rows: Ints, columns: Ints | int) -> Floats:
    """[cell, neighbour]: what each unflagged neighbour says that the cell should read."""
    at = rows[:, None], memory.neighbour[columns]
    said = np.where(
        window.status[at] == Status.MEASURED, window.values[at].clip(-HUGE, HUGE), np.nan
    )
    found: Floats = said * memory.slope[columns] + memory.intercept[columns]
    return found


def expected(window: Window, memory: Memory, rows: Ints, columns: Ints | int) -> Floats:
    """The median opinion on each cell; NaN if too few neighbours give one."""
    said, slope = opinions(window, memory, rows, columns), memory.slope[columns]
    enough = (said == said).sum(axis=1) >= np.minimum((slope == slope).sum(axis=-1), 2)
    return np.where(enough, medians(said), np.nan)


def start_afresh(window: Window, memory: Memory, column: int) -> None:
    """Forget a series' relations, both ways, and learn them from now on."""
    memory.slope[column] = memory.scatter[column] = memory.centre[column] = np.nan
    memory.slope[memory.neighbour == column] = np.nan
    memory.normal_from[column] = window.slot


def _fit(window: Window, memory: Memory, group: Ints) -> None:
    kept = fading(window, memory.fitted_at[group], group)
    memory.fitted_at[group] = window.slot
    values, known, centre = _sample(window, memory, group)
    slope, intercept, fit = _lines(values, known.astype(np.float64))
    # Series that only jitter about a level correlate with nothing, but still show that nothing has happened
    steady = _are_steady(memory, group) & (known.sum(axis=0) >= FEWEST_SAMPLES)
    if steady.any():
        fields = window.columns.field_id[group]
        alike = steady[:, None] & steady & (fields[:, None] == fields) & (fit <= LEAST_FIT)
        np.fill_diagonal(alike, False)
        slope[alike], intercept[alike], fit[alike] = 1, 0, 1.01 * LEAST_FIT
    best, own = np.argsort(-fit, axis=1)[:, :NEIGHBOURS], np.arange(len(group))[:, None]
    slope, intercept = (
        np.where(_are_useful(fit[own, best]), slope[own, best], np.nan),
        intercept[own, best],
    )
    scatter = _scatter(np.where(known, values, np.nan).astype(np.float32), best, slope, intercept)
    scatter = np.maximum(scatter, steady * STEADY_SCATTER * np.abs(centre))

    needed = np.where(
        np.isnan(memory.centre[group]), FEWEST_SAMPLES, max(FEWEST_SAMPLES, len(values) // 5)
    )
    # A series that is on its way out skips one fit, or its lines would follow a slow drift
    leaving = (
        (np.abs(memory.away[group]) > LEAVING * memory.scatter[group])
        & ~memory.put_off[group]
        & (kept > 0)
    )
    memory.put_off[group] = leaving
    ready = (known.sum(axis=0) >= needed) & ~leaving
    columns, width = group[ready], best.shape[1]
    memory.slope[columns] = np.nan
    memory.neighbour[columns, :width] = group[best][ready]
    memory.slope[columns, :width] = slope[ready]
    memory.intercept[columns, :width] = (intercept + centre[:, None] - slope * centre[best])[ready]
    memory.centre[columns] = centre[ready]
    memory.scatter[columns] = np.fmax(scatter, kept * memory.scatter[group])[ready]


def _sample(window: Window, memory: Memory, group: Ints) -> tuple[Floats, Bools, Floats]:
    """Evenly spaced rows, less each series' mean and with 0 where there is no sound reading; those known; the means."""
    first, end = max(0, len(window) - HISTORY), len(window) - min(LAG, len(window) // 5)
    rows = slice(first, end, -(-(end - first) // SAMPLES))
    slots = np.arange(window.first_slot, window.slot + 1)[rows, None]
    known = (window.status[rows, group] == Status.MEASURED) & (slots >= memory.normal_from[group])
    values = np.where(known, window.values[rows, group].clip(-HUGE, HUGE), 0)
    centre = values.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    return (values - centre) * known, known, centre


def _are_steady(memory: Memory, group: Ints) -> Bools:
    jitter = np.maximum(memory.mean_step[group], memory.grain[group])
    steady: Bools = (memory.spread[group] < 2 * jitter) & ~memory.bursts[group]
    return steady


def _are_useful(fit: Floats) -> Bools:
    """Of each series' neighbours, best first: those that fit well, and not far worse than the third."""
    third_miss = 1 - fit[:, 2:3] if fit.shape[1] > 2 else 1
    useful: Bools = (fit > LEAST_FIT) & (1 - fit < 4 * third_miss + 0.05)
    return useful


def _scatter(values: NDArray[np.float32], best: Ints, slope: Floats, intercept: Floats) -> Floats:
    """What one miss in twenty exceeds, against the neighbours' median or, without any, against the series' mean."""
    opinions = values[:, best] * slope.astype(np.float32) + intercept.astype(np.float32)
    said = medians(opinions.reshape(-1, best.shape[1])).reshape(values.shape)
    return quantiles(np.abs(values - np.where(np.isnan(slope).all(axis=1), 0, said)).T, 0.95)[0]


def _lines(values: Floats, known: Floats) -> tuple[Floats, Floats, Floats]:
    """[target, source]: slope, intercept and share of variance explained, over the rows in which both are known."""
    count = known.T @ known
    pairs = np.maximum(count, 1)
    mean = values.T @ known / pairs
    variance = np.maximum((values * values).T @ known / pairs - mean * mean, 1e-30)
    covariance = values.T @ values / pairs - mean * mean.T
    slope = covariance / variance.T
    usable = (
        (count >= np.maximum(FEWEST_SAMPLES, count.diagonal()[:, None] / 3))
        & (variance > 1e-20)
        & (variance.T > 1e-20)
    )
    fit = np.where(usable, slope * covariance / variance, 0)
    np.fill_diagonal(fit, 0)
    return slope, mean - slope * mean.T, fit
