"""Trials on hidden readings: the gaps that an imputer is being asked about, moved back to where the
answers are known.

A trial so has the series, the lengths and the company (one field, a whole node, everything) of the
real gaps.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sensorgate.api import Cells, Estimates, Floats, Gaps, Imputer, Ints, Window

OCTAVES = 10
SHAPES = 2 * OCTAVES
"""Gaps are classed as closed or open, and by the octave of their reach."""

MOST_CELLS = 64  # asked for in one trial
SLOTS_PER_TRIAL = 4  # in the long run
BURST = 4  # trials in one slot
REST = 8  # slots between the trials of a shape that is well known
WELL_KNOWN = 24  # trials
LOOK_BACK = 200  # slots over which trials are spread
STRIP = 48  # readings from which a series' movement is measured
_LONG_AGO = -(2**61)  # a slot
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, so no random generator is needed


def ask(imputer: Imputer, window: Window, gaps: Gaps) -> Floats | Estimates:
    """The imputer's answer as float arrays, with NaN for whatever is not finite."""
    answer = imputer.impute(window, gaps)
    if isinstance(answer, Estimates):
        return Estimates(*_finite([_column(part, len(gaps)) for part in answer]))
    return _finite(_column(answer, len(gaps)))


def values_of(answer: Floats | Estimates) -> Floats:
    return answer.value if isinstance(answer, Estimates) else answer


def _column(answer: Any, count: int) -> Floats:
    values = np.asarray(answer, np.float64)
    if values.shape != (count,):
        raise ValueError(
            f"impute must return one value for each of {count} cells, not the shape {values.shape}"
        )
    return values


def _finite(values: Floats | list[Floats]) -> Floats:
    copy = np.array(values)
    copy[np.isinf(copy)] = np.nan
    return copy


def reach(gaps: Gaps) -> Floats:
    """Slots to the one margin or, between two, the distance at which a random walk would be as
    uncertain.
    """
    back = np.where(gaps.before >= 0, 1 / np.maximum(gaps.rows - gaps.before, 1), 0)
    ahead = np.where(gaps.after >= 0, 1 / np.maximum(gaps.after - gaps.rows, 1), 0)
    slots: Floats = 1 / np.maximum(back + ahead, 2.0**-OCTAVES)
    return slots


def shape_of(gaps: Gaps) -> Ints:
    """Each cell's class, below `SHAPES`."""
    octave = np.minimum(np.log2(2 * reach(gaps) + 1e-9).astype(np.int64), OCTAVES - 1)
    return np.where((gaps.before < 0) | (gaps.after < 0), octave + OCTAVES, octave)


def movement(window: Window, gaps: Gaps) -> Floats:
    """How far each cell's series has lately moved over the cell's reach: a positive unit for its
    errors.
    """
    distance = reach(gaps)
    anchor = np.maximum(
        np.where(gaps.before >= 0, gaps.before, np.minimum(gaps.after + STRIP, len(window) - 1)), 0
    )
    octave = np.log2(np.clip(distance, 1, np.maximum(anchor // 8, 1))).astype(np.int64)
    strips = (gaps.columns * len(window) + anchor) * (OCTAVES + 1) + octave
    _, first, strip = np.unique(strips, return_index=True, return_inverse=True)
    rows = anchor[first, None] - (np.arange(STRIP) << octave[first, None])
    step = _mean_step(
        np.where(rows >= 0, window.values[np.maximum(rows, 0), gaps.columns[first, None]], np.nan)
    )
    floor = np.fmax(window.resolution[gaps.columns] / 8, 1e-12)
    moved: Floats = np.fmax(step[strip], floor) * np.sqrt(distance / 2.0**octave)
    return moved


def _mean_step(strips: Floats) -> Floats:
    """The mean change from one entry of each row to the next, made larger where there are few to go
    by.
    """
    known = ~np.isnan(strips)
    place = np.arange(STRIP)
    previous = np.maximum.accumulate(np.where(known, place, 0), axis=1)[:, :-1]
    steps = np.abs(strips[:, 1:] - np.take_along_axis(strips, previous, axis=1)) / np.sqrt(
        place[1:] - previous
    )
    count = (~np.isnan(steps)).sum(axis=1)
    guess = 0.02 * np.fmax.reduce(np.abs(strips), axis=1)
    mean: Floats = (np.nansum(steps, axis=1) + guess / (1 + count) ** 3) / np.maximum(
        count - 0.5, 0.5
    )
    return mean


class Trial(NamedTuple):
    """A question with known answers."""

    window: Window
    gaps: Gaps
    truth: Floats


class Trials:
    """Decides when a trial is worth its cost, and sets it up.

    Rare shapes get the trials that common ones leave.
    """

    def __init__(self, classify: Callable[[Gaps], Ints] = shape_of) -> None:
        self._classify = classify
        self._clock = _LONG_AGO  # the newest slot
        self._spent = _LONG_AGO  # the slot up to which the allowance is used
        self._held = 0
        self._count = np.zeros(SHAPES, np.int64)
        self._latest = np.full(SHAPES, _LONG_AGO)

    def run(self, window: Window, gaps: Gaps, judge: Callable[[Trial], None]) -> None:
        """Hold the trials that these gaps call for, if any."""
        self._clock = max(self._clock, window.slot)  # a trial's own window is older
        self._spent = min(self._spent, self._clock)  # the clock may have been set back
        if self._clock - self._spent < SLOTS_PER_TRIAL or not len(gaps):
            return
        shapes = np.bincount(self._classify(gaps)).nonzero()[0]
        self._spent = max(self._spent, self._clock - BURST * SLOTS_PER_TRIAL)
        while self._clock - self._spent >= SLOTS_PER_TRIAL and self._wanted(shapes):
            self._spent += SLOTS_PER_TRIAL
            self._held += 1
            self._latest[shapes] = self._clock
            with self._moved_back(window, gaps) as trial:
                if len(trial.gaps):
                    self._count[self._classify(trial.gaps)] += 1
                    judge(trial)

    def _wanted(self, shapes: Ints) -> bool:
        return bool(
            (
                (self._count[shapes] < WELL_KNOWN)
                | (abs(self._clock - self._latest[shapes]) >= REST)
            ).any()
        )

    @contextmanager
    def _moved_back(self, window: Window, gaps: Gaps) -> Iterator[Trial]:
        chance = self._held * GOLDEN % 1
        first = gaps.before + 1
        last = np.where(gaps.after < 0, len(window), gaps.after) - 1
        # A gap needs room for a copy of itself before it; one that has none must not hold up the
        # others.
        fits = last - first + 2 < first
        least = int((last - first)[fits].max(initial=0)) + 2
        room = int(first[fits].min(initial=len(window))) - 1 - least
        shift = min(least + int(chance * np.clip(room, 0, LOOK_BACK)), len(window) - 1)
        fits &= first > shift
        past = window.until(len(window) - 1 - shift)
        asked = Cells(gaps.rows[fits] - shift, gaps.columns[fits])
        truth = past.trusted(asked.rows, asked.columns)
        hidden = _runs(first[fits] - shift, last[fits] - shift, asked.columns, len(window))
        past = replace(past, changed=hidden)
        with past.hiding(hidden):
            known = np.flatnonzero(~np.isnan(truth))
            known = np.roll(known, int(chance * len(known)))[:: 1 + len(known) // (16 * MOST_CELLS)]
            moved = past.gaps(asked[known])
            # The errors within one gap are much alike, so each series gives one for each shape.
            _, chosen = np.unique(moved.columns * SHAPES + self._classify(moved), return_index=True)
            chosen = np.sort(chosen)[:: 1 + max(len(chosen) - 1, 0) // MOST_CELLS]
            yield Trial(past, moved[chosen], truth[known[chosen]])

    def save(self) -> dict[str, Any]:
        schedule = [self._clock, self._spent, self._held]
        return {"schedule": schedule, "trials": self._count.copy(), "latest": self._latest.copy()}

    def load(self, state: Mapping[str, Any]) -> None:
        _, self._spent, self._held = map(int, state["schedule"])
        self._count[:] = state["trials"]
        self._latest[:] = state["latest"]


def _runs(first: Ints, last: Ints, columns: Ints, height: int) -> Cells:
    """Every cell of these runs of rows, each run once."""
    _, once = np.unique(columns * height + first, return_index=True)
    lengths = (last - first + 1)[once]
    within = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return Cells(np.repeat(first[once], lengths) + within, np.repeat(columns[once], lengths))
