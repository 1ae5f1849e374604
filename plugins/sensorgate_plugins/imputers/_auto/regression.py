"""Weighs a cell's inputs: a ridge regression, solved for the horizon in hand and the inputs that
are reporting.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from sensorgate.api import Bools, Ints
from sensorgate_plugins.imputers._auto import INPUTS, PAST, TINY, Singles, bands, recency
from sensorgate_plugins.imputers._auto.evidence import Evidence
from sensorgate_plugins.imputers._auto.horizons import GRADES, Horizon
from sensorgate_plugins.imputers._auto.systems import diagonal, solve

# Which covariances count. Pairs are for open gaps and closed ones.
_SLOWEST = 1.06, 0.67  # bands slower than this many horizons fade out
_FADE = 2.5  # by this power
_SLOPE_BAND = 0.1, 0.5  # the weight of the fastest band
_LEVEL_WEIGHT = np.array(
    [0.7, 0.07], np.float32
)  # of each covariance of levels, against all the bands together
_RECENCY = recency(half_life=16)
_RECENT_WEIGHT = 0.1  # of the steps just before the gap
_RECENT_BY_YOUTH = 15  # and more for a young model
_ACROSS_WEIGHT = 0.04  # of the one change across a closed gap

# How far each input is doubted, as a share of its variance.
_OLDEST = 0.75  # horizons; an input whose reading is further from the cell is left out
_DOUBT = 0.001
_DOUBT_NEARBY = 0.05  # at a horizon of one slot
_DOUBT_BY_AGE = np.array([0.1, 0.125, 0.1], np.float32)  # at the gap's start, the cell and the end
_DOUBT_OF_YOUTH = 0.05  # for each slot of the horizon
_DOUBT_BY_SURPRISE = 0.008  # times its move squared, in standard deviations
# times the square of the part of its move that the other inputs do not explain
_DOUBT_BY_DISSENT = 0.25
_DISCORD = 2.5  # dissent is looked for where the moves are this many times less likely than usual
_PRESUMED_DISCORD = 0.8  # counted as one more input, so that silence does not pass for calm
_FARTHEST = 1e4  # standard deviations; an input that moves further is left out

# The share of variance that each reporting neighbour explains by chance.
_CHANCE = 0.004
_CHANCE_BY_YOUTH = 1.0  # for each slot of the horizon,
_CHANCE_HORIZON = 48  # up to this
_CHANCE_BY_COINCIDENCE = 2  # for all of them together
_STEEPNESS = 4

_FRESH = 2  # slots; an estimate nearer than this to a reading is about as good as one
_UNPACK = np.zeros((INPUTS, INPUTS), np.int64)
_UNPACK[bands.UPPER] = _UNPACK.T[bands.UPPER] = np.arange(len(bands.UPPER[0]))


class Weights(NamedTuple):
    """The outcome, by cell."""

    remainder: Singles
    """[cell, input]: the sum that gives what the other inputs leave unexplained of the series.

    The first is 1.
    """
    discord: Singles
    """How unusual the inputs' moves are, taken together. It is about 1 on average."""
    witnesses: Ints
    """How many neighbours have a reading near the cell."""


def weigh(evidence: Evidence, horizon: Horizon) -> Weights:
    """Solve each cell's regression."""
    matrix = _covariance(evidence, horizon)
    spread = np.sqrt(diagonal(matrix) + TINY)
    usable = _usable(evidence, horizon) & (spread > 2 * TINY**0.5)
    moves = (evidence.now - evidence.end * horizon.progress[:, None]) / spread
    usable &= abs(moves) < _FARTHEST
    moves *= usable
    witnesses = usable[:, 1:-1] & evidence.prompt
    inverse = usable / spread
    inverse[:, 0] = 1 / spread[:, 0]
    matrix *= inverse[:, None]
    matrix *= inverse[:, :, None]
    diagonal(matrix)[:] = 1 + _doubt(evidence, horizon, moves, witnesses)
    count = usable.sum(axis=1, dtype=np.float32) + 1
    slopes, discord = _solve(matrix[:, 1:, 1:], matrix[:, 1:, 0], moves[:, 1:], count)
    slopes *= _credit(evidence, horizon, np.vecdot(slopes, matrix[:, 1:, 0]), witnesses)[:, None]
    remainder = np.ones_like(spread)
    remainder[:, 1:] = slopes * inverse[:, 1:] * -spread[:, :1]
    return Weights(
        remainder, discord, (witnesses & (evidence.ages[1, :, 1:-1] < _FRESH)).sum(axis=1)
    )


def _covariance(evidence: Evidence, horizon: Horizon) -> Singles:
    """[cell, input, input] over the horizon: the model's, moved towards what was seen around the
    gap.
    """
    slots = horizon.slots[:, None]
    closed = horizon.closed.view(np.uint8)
    shares = _band_shares()[closed, horizon.grade] * slots
    shares[:, bands.LEVELS] = _LEVEL_WEIGHT[closed] * np.vecdot(
        shares, evidence.covariances[:, :, 0]
    )
    matrix: Singles = (shares[:, None] @ evidence.covariances)[:, 0].take(_UNPACK, axis=1)
    across = evidence.end * (evidence.ages[2] < _FRESH)
    seen = np.concatenate([evidence.steps, across[:, :, None]], axis=2)
    weights = np.empty((len(slots), 1, PAST), np.float32)
    weights[:, 0, :-1] = (
        (_RECENT_WEIGHT + _RECENT_BY_YOUTH * evidence.youth[:, None]) * np.sqrt(slots) * _RECENCY
    )
    weights[:, 0, -1] = _ACROSS_WEIGHT * horizon.slots / evidence.span
    matrix += (seen * weights) @ seen.mT
    return matrix


@cache
def _band_shares() -> Singles:
    """[closed, grade, band], scaled so that a random walk's steps come out with their own variance;
    0 for levels.
    """
    ratio = bands.SCALES / GRADES[:, None] / np.array(_SLOWEST)[:, None, None]
    shares = np.minimum(ratio**-_FADE, 1)
    shares[:, :, 0] *= np.array(_SLOPE_BAND)[:, None]
    shares /= (shares @ np.maximum(bands.SCALES, 1))[..., None]
    return np.pad(shares.astype(np.float32), ((0, 0), (0, 0), (0, 1)))


def _usable(evidence: Evidence, horizon: Horizon) -> Bools:
    _, at_cell, at_end = evidence.ages
    usable: Bools = (
        evidence.present
        & (at_cell < _OLDEST * horizon.slots[:, None])
        & (at_end < evidence.span[:, None])
    )
    usable[:, 0] = False
    return usable


def _doubt(evidence: Evidence, horizon: Horizon, moves: Singles, witnesses: Bools) -> Singles:
    """[cell, input]: the ridge.

    An input that makes a wild move doubts itself out, unless others confirm it.
    """
    slots = horizon.slots[:, None]
    age = (_DOUBT_BY_AGE @ evidence.ages.reshape(3, -1)).reshape(moves.shape)
    squares = moves * moves
    surprise = squares / (1 + _confirmed(squares[:, 1:-1], witnesses))
    youth = _DOUBT_OF_YOUTH * slots * evidence.youth[:, None]
    doubt = (_DOUBT + youth) + (_DOUBT_NEARBY + age) / slots + _DOUBT_BY_SURPRISE * surprise
    return doubt.astype(np.float32, copy=False)


def _confirmed(squares: Singles, witnesses: Bools) -> Singles:
    """[cell, 1]: the size of move that more than half of the witnesses reach, and at least two."""
    rank = np.maximum(witnesses.sum(axis=1) // 2, 1)
    size: Singles = np.sort(squares * witnesses, axis=1)[np.arange(len(rank)), -1 - rank, None]
    return size


def _solve(
    among: Singles, target: Singles, moves: Singles, count: Singles
) -> tuple[Singles, Singles]:
    """The slopes and the discord.

    Where the inputs disagree, it solves again with the dissenters doubted.
    """
    solved = solve(among, np.stack([target, moves], axis=2))
    slopes = solved[..., 0]
    pulls = solved[..., 1]
    discord = (np.vecdot(pulls, moves) + _PRESUMED_DISCORD) / count
    if len(at := (discord > _DISCORD).nonzero()[0]):
        among = among[at]
        pulls = pulls[at]
        dissent = pulls / diagonal(
            np.linalg.inv(among)
        )  # each move, less what the other inputs predict of it
        usual = np.vecdot(dissent, pulls) / count[at]
        diagonal(among)[:] += _DOUBT_BY_DISSENT * dissent * dissent / (1 + usual[:, None])
        slopes[at] = solve(among, target[at, :, None])[..., 0]
    return slopes, discord


def _credit(evidence: Evidence, horizon: Horizon, explained: Singles, witnesses: Bools) -> Singles:
    """[cell]: near 1, unless the neighbours explain no more of the variance than so many would by
    chance.
    """
    scarcity = evidence.youth * np.minimum(horizon.slots, _CHANCE_HORIZON)
    chance = witnesses.sum(axis=1, dtype=np.float32) * (_CHANCE + _CHANCE_BY_YOUTH * scarcity)
    chance += _CHANCE_BY_COINCIDENCE * evidence.coincidence
    merit = abs(explained) ** _STEEPNESS
    luck = abs(chance * (1 - explained)) ** _STEEPNESS
    credit: Singles = merit / (merit + luck + TINY)
    return credit
