"""Turns evidence into estimates: what the other inputs explain, plus the remainder carried across
the gap.
"""

import numpy as np

from sensorgate.api import Floats, Ints
from sensorgate_plugins.imputers._auto import TINY, Singles, bands, kriging, recency
from sensorgate_plugins.imputers._auto.evidence import Evidence
from sensorgate_plugins.imputers._auto.horizons import Horizon
from sensorgate_plugins.imputers._auto.regression import weigh

# An entry may stand for its mirror too.
_TWICE = np.where(bands.UPPER[0] == bands.UPPER[1], 1, 2).astype(np.float32)
# The power by band taken before there is a model: a walk with some noise.
_UNMODELLED = np.maximum(bands.SCALES, 1.5)
_LATELY = recency(half_life=6)
_ROUNDING = 1 / 20  # the least variance of a step, in resolutions squared

# The square of a 90% interval's half width is the kriging variance, times a sum of these.
_WIDTH_AT_REST = 0.3
_WIDTH_BY_LIVELINESS = 2.8  # of the remainder just before the gap, against its usual
_WIDTH_BY_DISCORD = 2.0  # among the other inputs now
# for each doubling of the horizon, with no neighbour to tell of a change in the weather
_WIDTH_ALONE = 0.6
_WIDTH_BY_YOUTH = 4.0
_WIDTH_BETWEEN = 0.1  # and a share more in a closed gap
_MOST_LIVELY = 100
_MOST_DISCORD = 30
# And it grows by this, times the variance of one jump that could lie anywhere in a closed gap.
_WIDTH_BY_JUMP = 1.2

# The share by which a slight departure from the last value, or from the straight line, is cut.
_SHRINKAGE_BETWEEN = 0.65  # between two readings a slot away, where the line is hard to beat
_SHRINKAGE_BY_YOUTH = 15
# times the chance that a series which often repeats itself has not moved
_SHRINKAGE_BY_STILLNESS = 2
_STILL_LATELY = recency(half_life=16)
_SLIGHT = 0.15  # of the half width, both squared


def estimate(evidence: Evidence) -> tuple[Floats, Floats]:
    """Each cell's change since the start of its gap, and half the width of its interval."""
    horizon = Horizon.of(evidence.since, evidence.span)
    weights, discord, witnesses = weigh(evidence, horizon)
    steps = (weights[:, None] @ evidence.steps)[:, 0]
    end = np.vecdot(weights, evidence.end)
    rounding = _ROUNDING * evidence.resolution**2 + TINY
    lately = (abs(steps) @ _LATELY) ** 2 + rounding
    power = _power(evidence, weights, lately)
    carried, variance = kriging.mixes().estimate(
        steps, end, power, np.array([evidence.since, evidence.span]), horizon
    )
    liveliness = lately / (power[:, bands.STEP] + rounding)
    squared_width = (variance + rounding) * _widening(
        evidence, horizon, liveliness, discord, witnesses
    )
    squared_width += (
        _WIDTH_BY_JUMP * horizon.progress * (1 - horizon.progress) * end.astype(np.float64) ** 2
    )
    explained = -np.vecdot(weights, evidence.now)
    return _leaning(evidence, horizon, explained + carried, squared_width), np.sqrt(squared_width)


def _power(evidence: Evidence, weights: Singles, lately: Floats) -> Singles:
    """[cell, band]: the variance of the remainder's changes at each time scale."""
    by_input = weights.T.copy()  # whole rows are taken much faster than single entries
    pairs = (
        by_input.take(bands.UPPER[0], axis=0) * by_input.take(bands.UPPER[1], axis=0)
    ).T.copy() * _TWICE
    power: Singles = np.maximum(
        (evidence.covariances[:, : bands.LEVELS] @ pairs[:, :, None])[..., 0], 0
    )
    unmodelled = power[:, bands.STEP] <= 0
    power[unmodelled] = lately[unmodelled, None] * _UNMODELLED
    return power


def _widening(
    evidence: Evidence, horizon: Horizon, liveliness: Floats, discord: Singles, witnesses: Ints
) -> Floats:
    widening: Floats = (1 + _WIDTH_BETWEEN * horizon.closed) * (
        _WIDTH_AT_REST
        + _WIDTH_BY_LIVELINESS * np.minimum(liveliness, _MOST_LIVELY)
        + _WIDTH_BY_DISCORD * np.minimum(abs(discord), _MOST_DISCORD)
        + _WIDTH_ALONE * (witnesses == 0) * np.log2(horizon.slots)
        + _WIDTH_BY_YOUTH * horizon.slots * evidence.youth
    )
    return widening


def _leaning(evidence: Evidence, horizon: Horizon, change: Floats, squared_width: Floats) -> Floats:
    """Lean to the last value or the straight line, where the evidence against it is slight."""
    baseline = evidence.end[:, 0] * horizon.progress
    root = np.sqrt(horizon.slots)
    shrinkage = (
        _SHRINKAGE_BETWEEN * horizon.closed / root + _SHRINKAGE_BY_YOUTH * root * evidence.youth
    )
    departure = change - baseline
    stillness = ((evidence.steps[:, 0] == 0) @ _STILL_LATELY) ** horizon.slots
    shrinkage = np.minimum(shrinkage, 1) + _SHRINKAGE_BY_STILLNESS * stillness
    departure *= np.maximum(
        1 - shrinkage / (1 + departure * departure / (_SLIGHT * squared_width)), 0
    )
    leaning: Floats = baseline + departure
    return leaning
