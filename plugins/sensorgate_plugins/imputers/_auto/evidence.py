"""Gathers from the unbroken past and the models all that bears on a batch of cells."""

from typing import NamedTuple, Self

import numpy as np

from sensorgate.api import Bools, Floats, Gaps, Ints, Status, Window
from sensorgate_plugins.imputers._auto import PAST, Singles, roots
from sensorgate_plugins.imputers._auto.models import FEWEST_READINGS, Models
from sensorgate_plugins.imputers._auto.unbroken import UNKNOWN, Unbroken, bounded


class Question(NamedTuple):
    """Cells to estimate. An open gap is taken to end at the cell."""

    columns: Ints
    times: Ints
    """[3, cell]: the unbroken past's indices of the gap's start, the cell and the gap's end."""
    start: Floats
    end: Floats
    """The readings on either side; in an open gap, the same one."""
    distance: Ints
    """Slots to the nearer of them."""
    doubted: Bools
    """The start is suspect, so the unbroken past does not lead up to it."""
    resolution: Floats

    @classmethod
    def of(cls, window: Window, gaps: Gaps, before: Ints, past: Unbroken) -> Self:
        """For these gaps, taken to start at the rows `before`."""
        columns = gaps.columns
        closed = gaps.after >= 0
        since = gaps.rows - before
        return cls(
            columns,
            np.array([before, gaps.rows, np.maximum(gaps.rows, gaps.after)])
            + (past.newest + 1 - len(window)),
            window.values[before, columns],
            window.values[np.where(closed, gaps.after, before), columns],
            np.where(closed, np.minimum(since, gaps.after - gaps.rows), since),
            window.status[before, columns] == Status.SUSPECT,
            window.resolution[columns],
        )


class Axis:
    """Converts between values and a model's own terms: change since the gap's start, in its unit or
    in roots.
    """

    def __init__(self, past: Unbroken, models: Models, question: Question) -> None:
        columns = question.columns
        self._start = question.start
        self._unit = past.unit[columns]
        self._rooted = models.knee[columns].nonzero()[0]
        self.rise = bounded((question.end - question.start) / self._unit)
        self.resolution = bounded(question.resolution / self._unit)
        if len(at := self._rooted):
            self._floor = models.floor[columns[at]]
            self._knee = models.knee[columns[at]]
            heights = (np.array([question.start[at], question.end[at]]) - self._floor) / self._knee
            self._first, last = roots.root(heights)
            self.rise[at] = bounded(last - self._first)
            self.resolution[at] = bounded(
                question.resolution[at] / self._knee / (2 * abs(self._first) + 2)
            )

    def values(self, changes: Floats) -> Floats:
        """From `changes[:, cell]`."""
        moves = changes * self._unit
        if len(at := self._rooted):
            moves[:, at] = self._knee * (
                roots.unroot(self._first + changes[:, at]) - roots.unroot(self._first)
            )
        return self._start + moves


class Evidence(NamedTuple):
    """Arrays by cell, and then by input. Input 0 is the series itself."""

    since: Ints
    span: Ints
    """Slots from the gap's start to the cell, and to its end.

    They are equal while the gap is open.
    """
    steps: Singles
    """[cell, input, slot]: the changes that led up to the gap."""
    now: Singles
    end: Singles
    """The change from the gap's start to the cell, and to its end.

    It is zero where that is still unknown.
    """
    ages: Singles
    """[3, cell, input]: how far the gap's start, the cell and the end are from a reading of the
    input.
    """
    present: Bools
    prompt: Bools
    """[cell, neighbour]: it is taken without delay."""
    covariances: Singles
    coincidence: Singles
    """How far the model's likenesses may all be chance, from 0 to 1."""
    youth: Singles
    """About one over the number of readings that the model has seen."""
    resolution: Floats


def gather(past: Unbroken, models: Models, question: Question) -> tuple[Evidence, Axis]:
    """The evidence, and the way back from its terms."""
    columns = question.columns
    times = question.times
    axis = Axis(past, models, question)
    since, span = times[1:] - times[0]
    sources = models.sources[columns]
    delays = models.delays[columns]
    places = past.places(sources, -delays) + times[:, :, None]
    levels = _levels(past, models, question, places)
    ages = past.ages.take(places).astype(np.float32)
    ages[..., -1] = 0  # earlier days are always to hand
    present = (
        models.present[columns]
        & (ages[0] < UNKNOWN)
        & (past.renewed[sources] <= models.edition[columns, None])
    )
    limits = models.limits[columns][:, :, None]
    steps = levels[..., 3:] - levels[..., 2:-1]
    np.maximum(np.minimum(steps, limits, out=steps), -limits, out=steps)
    steps[question.doubted] = 0
    closed = (span > since)[:, None]
    now = levels[..., 0] - levels[..., -1]
    end = (levels[..., 1] - levels[..., -1]) * closed
    now[:, 0] = 0
    end[:, 0] = axis.rise
    ages[2] *= closed
    known = (
        models.covariances.of(columns),
        models.coincidence[columns],
        (1 / (models.readings[columns] + FEWEST_READINGS)).astype(np.float32),
    )
    return Evidence(
        since, span, steps, now, end, ages, present, delays[:, 1:-1] == 0, *known, axis.resolution
    ), axis


def _levels(past: Unbroken, models: Models, question: Question, places: Ints) -> Singles:
    """[cell, input, PAST + 2]: the cell, the gap's end, and then the slots up to the
    gap's start.
    """
    columns = question.columns
    levels = past.blocks(places[0], PAST + 2)
    levels[..., 0], levels[..., 1] = past.levels.take(places[1:])
    if (days := models.days[columns]).any():
        usual = models.calendar.blocks(columns, question.times, days)
        levels[:, -1, 2:] = usual[0]
        levels[:, -1, :2] = usual[1:, :, -1].T
    cells, inputs = rooted = models.rooted[columns].nonzero()
    if len(cells):
        owners = columns[cells]
        sources = models.sources[owners, inputs]
        levels[rooted] = roots.of_levels(
            past, levels[rooted], sources, models.floor[owners], models.knee[owners]
        )
    return levels
