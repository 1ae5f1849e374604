"""Weighs a cell's inputs: a ridge regression, solved for the horizon in hand and the inputs that
are reporting.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from sensorgate.api import Bools, Ints
from sensorgate_plugins.imputers._auto import TINY, Singles, bands, recency
from sensorgate_plugins.imputers._auto.evidence import (
    ACROSS,
    END,
    NOW,
    STEPS,
    Evidence,
    Question,
    gather,
    own_steps,
)
from sensorgate_plugins.imputers._auto.horizons import CLOSED, SLOTS
from sensorgate_plugins.imputers._auto.models import Models
from sensorgate_plugins.imputers._auto.systems import solve
from sensorgate_plugins.imputers._auto.unbroken import Unbroken

# Which covariances count. Pairs are for open gaps and closed ones.
_SLOWEST = 1.06, 0.75  # bands slower than this many horizons fade out
_FADE = 2.5  # by this power
_LEVEL_WEIGHT = 0.7, 0.07  # of each covariance of levels, against all the bands together
_RECENCY = np.pad(recency(half_life=16), (STEPS.start, 0))
_RECENT_WEIGHT = 0.06  # of the steps just before the gap
_RECENT_BY_YOUTH = 15  # and more for a young model
_ACROSS_WEIGHT = 0.018  # of the one change across a long gap that has ended

# How far each input is doubted, as a share of its variance.
_DOUBT = 0.001
_DOUBT_NEARBY = 0.08  # at a horizon of one slot
_DOUBT_BY_AGE = 0.25  # for each horizon from a reading, at the gap's start, the cell and the end
_DOUBT_OF_YOUTH = 0.05  # for each slot of the horizon
_DOUBT_BY_SURPRISE = 0.014  # times its move squared, in standard deviations
_FARTHEST = 1e4  # standard deviations; an input that moves further is left out

# The share of variance that each reporting neighbour explains by chance.
_CHANCE = 0.004
_CHANCE_BY_YOUTH = 1.0  # for each slot of the horizon,
_CHANCE_HORIZON = 48  # up to this
_CHANCE_BY_COINCIDENCE = 2  # for all of them together
_STEEPNESS = 4


class Remainder(NamedTuple):
    """What the other inputs leave unexplained of a series, by cell."""

    steps: Singles
    """[cell, slot]: its changes that led up to the gap."""
    end: Singles
    """Its change across a closed gap."""
    power: Singles
    """[cell, band]: the variance of its changes at each time scale."""
    explained: Singles
    """The series' change from the gap's start to the cell, as far as the inputs explain it."""
    stir: Singles
    """The squared move that most witnesses make, in standard deviations."""
    witnesses: Singles
    """How many neighbours report, and are taken without delay."""
    blind: Singles
    """The variance that inputs explain only in name, since they have no reading near the cell."""
    repeats: Bools
    """[cell, slot]: where the series itself did not move."""


def explain(past: Unbroken, models: Models, question: Question, inputs: int) -> Remainder:
    """Solve each cell's regression on so many inputs."""
    evidence = gather(past, models, question, inputs)
    if evidence is None:
        steps = own_steps(past, models, question)
        power = models.covariances.of(question.columns, 1)[:, 0, : bands.LEVELS]
        none = np.zeros(len(steps), np.float32)
        return Remainder(steps, question.rise, power, none, none, none, none, steps == 0)
    weights, stir, witnesses, blind = _weigh(evidence)
    left = (weights[:, None] @ evidence.changes)[:, 0]
    power = _power(evidence, weights)
    repeats = evidence.changes[:, 0, STEPS] == 0
    return Remainder(
        left[:, STEPS], left[:, END], power, -left[:, NOW], stir, witnesses, blind, repeats
    )


def _weigh(evidence: Evidence) -> tuple[Singles, Singles, Singles, Singles]:
    """[cell, input]: the weights whose sum is the remainder. Then the stir, the witnesses and
    the blind variance.
    """
    terms = _Terms.of(evidence)
    matrix = _covariance(evidence, terms)
    diagonal = matrix.reshape(len(matrix), -1)[:, :: matrix.shape[1] + 1]
    spread = np.sqrt(diagonal + TINY)
    line = evidence.changes[..., END] * evidence.horizon.progress[:, None]
    moves = (evidence.changes[..., NOW] - line) / spread
    usable = evidence.usable & (diagonal > TINY) & (abs(moves) < _FARTHEST)
    moves *= usable
    squares = moves * moves
    reporting = usable & evidence.witnessing
    witnesses = np.add.reduce(reporting, axis=1)
    stir = _confirmed(squares * reporting, witnesses)
    usable[:, 0] = True
    inverse = usable / spread
    matrix *= inverse[:, None]
    matrix *= inverse[:, :, None]
    # The ridge. An input that makes a wild move doubts itself out, unless others confirm it.
    surprise = squares * (_DOUBT_BY_SURPRISE / (1 + stir))[:, None]
    ages = evidence.ages * terms.per_slot[:, None]
    diagonal[:] = terms.diagonal[:, None] + _DOUBT_BY_AGE * ages + surprise
    slopes = solve(matrix[:, 1:])
    count = witnesses.astype(np.float32)
    chance = count * terms.chance + _CHANCE_BY_COINCIDENCE * evidence.coincidence
    credit = _credit(np.vecdot(slopes, matrix[:, 0, 1:]), chance)
    weights = inverse * (credit * -spread[:, 0])[:, None]
    weights[:, 1:] *= slopes
    weights[:, 0] = 1
    stale = np.minimum(credit * np.vecdot(abs(slopes), ages[:, 1:]), 1)
    return weights, stir, count, np.square(stale * spread[:, 0])


class _Terms(NamedTuple):
    """What follows from the horizon and the model's youth."""

    recent: Singles
    """The weight of the steps just before the gap."""
    across: Singles
    """That of the change across it, times its span."""
    levels: Singles
    """That of the covariance of levels."""
    diagonal: Singles
    """One, and the doubt about any input."""
    per_slot: Singles
    """One over the horizon."""
    chance: Singles

    @classmethod
    def of(cls, evidence: Evidence) -> "_Terms":
        """By cell."""
        table = _terms_by_grade().take(evidence.horizon.grade, axis=2)
        return cls(*(table[0] + table[1] * evidence.youth))


@cache
def _terms_by_grade() -> Singles:
    """[2, term, grade]: for an old model, and what each unit of youth adds."""
    none = np.zeros_like(SLOTS)
    old = _Terms(
        recent=_RECENT_WEIGHT * np.sqrt(SLOTS),
        across=_ACROSS_WEIGHT * SLOTS,
        levels=np.take(_LEVEL_WEIGHT, CLOSED),
        diagonal=1 + _DOUBT + _DOUBT_NEARBY / SLOTS,
        per_slot=1 / SLOTS,
        chance=none + _CHANCE,
    )
    young = _Terms(
        recent=_RECENT_BY_YOUTH * np.sqrt(SLOTS),
        across=none,
        levels=none,
        diagonal=_DOUBT_OF_YOUTH * SLOTS,
        per_slot=none,
        chance=_CHANCE_BY_YOUTH * np.minimum(SLOTS, _CHANCE_HORIZON),
    )
    return np.array([old, young], np.float32)


def _covariance(evidence: Evidence, terms: _Terms) -> Singles:
    """[cell, input, input] over the horizon: the model's, moved towards what was seen around the
    gap.
    """
    changes = evidence.changes
    shares = _band_shares().take(evidence.horizon.grade, axis=0)
    shares[:, bands.LEVELS] = terms.levels * np.vecdot(shares, evidence.covariances[:, :, 0])
    entries = bands.ENTRIES[: changes.shape[1], : changes.shape[1]]
    matrix: Singles = (shares[:, None] @ evidence.covariances)[:, 0].take(entries, axis=1)
    weights = terms.recent[:, None] * _RECENCY
    weights[:, ACROSS] = terms.across / evidence.horizon.lengths[1]
    matrix += (changes * weights[:, None]) @ changes.mT
    return matrix


@cache
def _band_shares() -> Singles:
    """[grade, band], scaled so that a random walk comes out with its variance over the horizon; 0
    for levels.
    """
    ratio = bands.SCALES / (SLOTS * np.take(_SLOWEST, CLOSED))[:, None]
    shares = bands.OCTAVES * np.minimum(ratio**-_FADE, 1)
    shares[:, : bands.STEP] = 0  # changes of slope are mostly noise
    shares *= (SLOTS / (shares @ np.maximum(bands.SCALES, 1)))[:, None]
    return np.pad(shares.astype(np.float32), ((0, 0), (0, 1)))


def _confirmed(squares: Singles, witnesses: Ints) -> Singles:
    """The size of move that more than half of the witnesses reach, and at least two."""
    squares.sort(axis=1)
    size: Singles = squares[np.arange(len(squares)), -1 - np.maximum(witnesses // 2, 1)]
    return size


def _credit(explained: Singles, chance: Singles) -> Singles:
    """Near 1, unless the inputs explain no more of the variance than so many would by chance."""
    merit = abs(explained) ** _STEEPNESS
    luck = abs(chance * (1 - explained)) ** _STEEPNESS
    credit: Singles = merit / (merit + luck + TINY)
    return credit


def _power(evidence: Evidence, weights: Singles) -> Singles:
    first, second, times = _pairs(evidence.covariances.shape[2])
    by_input = weights.T.copy()  # whole rows are taken much faster than single entries
    products = (by_input.take(first, axis=0) * by_input.take(second, axis=0) * times).T.copy()
    power = (evidence.covariances[:, : bands.LEVELS] @ products[:, :, None])[..., 0]
    return np.maximum(power, 0)


@cache
def _pairs(count: int) -> tuple[Ints, Ints, Singles]:
    """The inputs of the first entries, and whether each stands for its mirror too."""
    first = bands.PAIRS[0][:count]
    second = bands.PAIRS[1][:count]
    return first, second, np.where(first == second, 1, 2).astype(np.float32)[:, None]
