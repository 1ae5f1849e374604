"""Gathers from the unbroken past and the models all that bears on a batch of cells."""

from typing import NamedTuple, Self

import numpy as np

from sensorgate.api import Bools, Floats, Gaps, Ints, Window
from sensorgate_plugins.imputers._auto import DAYS, INPUTS, PAST, Singles, bands, roots
from sensorgate_plugins.imputers._auto.horizons import SLOTS, Horizon
from sensorgate_plugins.imputers._auto.models import Models
from sensorgate_plugins.imputers._auto.unbroken import UNKNOWN, Unbroken, bounded

# An input whose reading is further from the cell than the horizon is left out.
_OLDEST = np.where(SLOTS > 1.5, np.minimum(np.rint(SLOTS), UNKNOWN - 1), 0).astype(np.uint8)
_FRESH = 2  # slots; an estimate nearer than this to a reading is about as good as one
_BRIEF = 3  # slots; across no more, only a telling input is worth a regression

# The places in `Evidence.changes`.
NOW = 0
END = 1
"""From the gap's start to the cell, and to its end. It is zero where that is still unknown."""
ACROSS = 2
"""To the end, but only in a long gap, and for an input that has a reading at or beside it."""
STEPS = slice(3, None)
"""Those that led up to the gap."""
CHANGES = PAST + 2


class Axis:
    """Converts between values and a model's own terms: change since the gap's start, in its unit or
    in roots.
    """

    def __init__(self, window: Window, gaps: Gaps, past: Unbroken, models: Models) -> None:
        columns = gaps.columns
        self.start: Floats = window.values[gaps.before, columns]
        self.end: Floats = window.values[np.maximum(gaps.before, gaps.after), columns]
        """The readings on either side; in an open gap, the same one."""
        self._unit = past.unit[columns]
        knees = models.knee[columns]
        self._rooted = knees.nonzero()[0]
        sizes = np.array([self.end - self.start, window.resolution[columns]])
        terms = sizes / self._unit
        if len(at := self._rooted):
            self._knee = knees[at]
            heights = (self.start[at] - models.floor[columns[at]]) / self._knee
            self._first = roots.root(heights)
            self._height = roots.unroot(self._first)
            terms[:, at] = roots.root(heights + sizes[:, at] / self._knee) - self._first
        self.rise, self.resolution = bounded(terms).astype(np.float32)

    def values(self, changes: Singles) -> Floats:
        """From `changes[:, cell]`."""
        moves = changes * self._unit
        if len(at := self._rooted):
            moves[:, at] = self._knee * (roots.unroot(self._first + changes[:, at]) - self._height)
        return self.start + moves


class Question(NamedTuple):
    """Cells to estimate. An open gap is taken to end at the cell."""

    columns: Ints
    times: Ints
    """[3, cell]: the unbroken past's indices of the gap's start, the cell and the gap's end."""
    horizon: Horizon
    doubted: Bools
    """The start is suspect, so the unbroken past does not lead up to it."""
    rise: Singles
    """The change across the gap. This and the next are in the model's terms."""
    resolution: Singles
    youth: Singles
    """About one over the number of readings that the model has seen."""

    @classmethod
    def of(cls, gaps: Gaps, first: int, doubted: Bools, axis: Axis, models: Models) -> Self:
        """For gaps in a window whose row 0 has the index `first` in the unbroken past."""
        end = np.maximum(gaps.rows, gaps.after)
        return cls(
            gaps.columns,
            np.array([gaps.before, gaps.rows, end]) + first,
            Horizon.of(gaps.rows - gaps.before, end - gaps.before),
            doubted,
            axis.rise,
            axis.resolution,
            models.youth[gaps.columns],
        )

    def part(self, cells: slice) -> "Question":
        """Some of the cells."""
        return Question(
            self.columns[cells],
            self.times[:, cells],
            self.horizon.part(cells),
            self.doubted[cells],
            self.rise[cells],
            self.resolution[cells],
            self.youth[cells],
        )


class Evidence(NamedTuple):
    """Arrays by cell, and then by input. Input 0 is the series itself."""

    horizon: Horizon
    youth: Singles
    changes: Singles
    """[cell, input, CHANGES]."""
    ages: Singles
    """How far the gap's start, the cell and the end are from a reading of the input, together."""
    usable: Bools
    witnessing: Bools
    """It is a neighbour that is taken without delay, and has a reading at or beside the cell."""
    covariances: Singles
    coincidence: Singles
    """How far the model's likenesses may all be chance, from 0 to 1."""


def gather(past: Unbroken, models: Models, question: Question, inputs: int) -> Evidence | None:
    """From so many inputs. None if none of them has anything to tell."""
    columns = question.columns
    horizon = question.horizon
    if inputs == DAYS + 1 and not np.count_nonzero(models.days[columns]):
        inputs = DAYS
    span = horizon.lengths[1, :, None]
    telling = models.telling.take(columns, axis=0)[:, :inputs] | (span > _BRIEF)
    if not np.count_nonzero(telling):
        return None
    sources = models.sources.take(columns, axis=0)[:, :inputs]
    delays = models.delays.take(columns, axis=0)[:, :inputs]
    places = past.places(sources, -delays) + question.times[:, :, None]
    closed = (horizon.progress > 0)[:, None]
    ages = past.ages.take(places)
    ages[2] *= closed
    ages[..., DAYS : DAYS + 1] = 0  # earlier days are always to hand
    usable = (
        models.present.take(columns, axis=0)[:, :inputs]
        & (ages[0] < UNKNOWN)
        & (ages[1] <= _OLDEST.take(horizon.grade)[:, None])
        & (ages[2] < span)
    )
    if not np.count_nonzero(usable & telling):
        return None
    levels = _levels(past, models, question, places)
    changes = _steps(levels, models, question)
    changes[..., NOW] = levels[..., NOW] - levels[..., -1]
    changes[..., END] = (levels[..., END] - levels[..., -1]) * closed
    changes[:, 0, NOW] = 0
    changes[:, 0, END] = question.rise
    changes[..., ACROSS] = changes[..., END] * (ages[2] < _FRESH) if inputs == INPUTS else 0
    return Evidence(
        horizon,
        question.youth,
        changes,
        np.add.reduce(ages, dtype=np.float32),
        usable,
        models.prompt.take(columns, axis=0)[:, :inputs] & (ages[1] < _FRESH),
        models.covariances.of(columns, bands.ENTRIES[inputs - 1, inputs - 1] + 1).mT,
        models.coincidence[columns],
    )


def own_steps(past: Unbroken, models: Models, question: Question) -> Singles:
    """[cell, slot]: the series' own changes that led up to the gap."""
    places = past.places(question.columns, question.times)[..., None]
    return _steps(_levels(past, models, question, places), models, question)[:, 0, STEPS]


def _levels(past: Unbroken, models: Models, question: Question, places: Ints) -> Singles:
    """[cell, input, CHANGES]: the cell, the gap's end, and then the slots up to the
    gap's start.
    """
    columns = question.columns
    inputs = places.shape[2]
    levels = past.blocks(places[0], CHANGES)
    levels[..., :2] = past.levels.take(places[1:].transpose(1, 2, 0))
    if inputs > DAYS and np.count_nonzero(days := models.days[columns]):
        usual = models.calendar.blocks(columns, question.times, days)
        levels[:, DAYS, 2:] = usual[0]
        levels[:, DAYS, :2] = usual[1:, :, -1].T
    cells, which = rooted = models.rooted.take(columns, axis=0)[:, :inputs].nonzero()
    if len(cells):
        owners = columns[cells]
        sources = models.sources[owners, which]
        levels[rooted] = roots.of_levels(
            past, levels[rooted], sources, models.floor[owners], models.knee[owners]
        )
    return levels


def _steps(levels: Singles, models: Models, question: Question) -> Singles:
    """In the shape of the levels. Only the `STEPS` mean anything, but flat arrays are faster."""
    flat = levels.reshape(-1)
    steps = np.empty_like(flat)
    steps[0] = 0
    np.subtract(flat[1:], flat[:-1], out=steps[1:])
    limits = models.limits.take(question.columns, axis=0)[:, : levels.shape[1]].repeat(CHANGES)
    np.minimum(steps, limits, out=steps)
    np.maximum(steps, np.negative(limits, out=limits), out=steps)
    shaped = steps.reshape(levels.shape)
    if np.count_nonzero(question.doubted):
        shaped[question.doubted] = 0
    return shaped
