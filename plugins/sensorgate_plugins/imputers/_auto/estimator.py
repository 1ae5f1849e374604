"""Makes estimates: what the other inputs explain, plus the remainder carried across the gap."""

import numpy as np

from sensorgate_plugins.imputers._auto import TINY, Singles, bands, kriging, recency
from sensorgate_plugins.imputers._auto.evidence import Question
from sensorgate_plugins.imputers._auto.horizons import CLOSED, SLOTS
from sensorgate_plugins.imputers._auto.regression import Remainder

# The power by band taken before there is a model: a walk with some noise.
_UNMODELLED = np.maximum(bands.SCALES, 1.5)
_LATELY = recency(half_life=6)
_ROUNDING = 1 / 20  # the least variance of a step, in resolutions squared

# The square of a 90% interval's half width is the kriging variance, times a sum of these.
_WIDTH_AT_REST = 1.1
_WIDTH_BY_LIVELINESS = 2.8  # of the remainder just before the gap, against its usual
_WIDTH_BY_STIR = 1.6  # among the other inputs now
# [grade], with no neighbour to tell of a stir now, or of a change in the weather later
_WIDTH_ALONE = 0.8 + 0.6 * np.log2(SLOTS)
_WIDTH_BY_YOUTH = 4.0  # for each slot of the horizon
_MOST_LIVELY = 100
_MOST_STIR = 30
# And it grows by this, times the variance of one jump that could lie anywhere in a closed gap.
_WIDTH_BY_JUMP = 0.9
# [grade]: and in an open gap by what silent inputs seem to explain.
_WIDTH_BY_BLINDNESS = (~CLOSED).astype(np.float32)

# The share by which a slight departure from the last value, or from the straight line, is cut.
_SHRINKAGE_BETWEEN = 0.65  # between two readings a slot away, where the line is hard to beat
_SHRINKAGE_BY_YOUTH = 15
# times the chance that a series which often repeats itself has not moved
_SHRINKAGE_BY_STILLNESS = 2
_STILL_LATELY = recency(half_life=16)
_SLIGHT = 0.15  # of the half width, both squared


def estimate(question: Question, remainder: Remainder) -> tuple[Singles, Singles]:
    """Each cell's change since the start of its gap, and half the width of its interval."""
    horizon = question.horizon
    slots = SLOTS.take(horizon.grade)
    rounding = _ROUNDING * np.square(question.resolution) + TINY
    lately = np.square(abs(remainder.steps) @ _LATELY) + rounding
    power = remainder.power
    if np.count_nonzero(power[:, bands.STEP]) < len(power):
        power = np.where(power[:, bands.STEP, None], power, lately[:, None] * _UNMODELLED)
    carried, variance = kriging.mixes().estimate(remainder.steps, remainder.end, power, horizon)
    liveliness = lately / (power[:, bands.STEP] + rounding)
    widening = (
        _WIDTH_AT_REST
        + _WIDTH_BY_LIVELINESS * np.minimum(liveliness, _MOST_LIVELY)
        + _WIDTH_BY_STIR * np.minimum(remainder.stir, _MOST_STIR)
        + _WIDTH_ALONE.take(horizon.grade) * (remainder.witnesses == 0)
        + _WIDTH_BY_YOUTH * slots * question.youth
    )
    jump = horizon.progress * (1 - horizon.progress) * np.square(remainder.end)
    squared_width = (variance + rounding) * widening + _WIDTH_BY_JUMP * jump
    squared_width += _WIDTH_BY_BLINDNESS.take(horizon.grade) * remainder.blind
    baseline = question.rise * horizon.progress
    departure = remainder.explained + carried - baseline
    # Lean to the last value or the straight line, where the evidence against it is slight.
    slight = _SLIGHT * squared_width
    cut = _shrinkage(question, remainder, slots) * (slight / (slight + departure * departure))
    return baseline + departure * np.maximum(1 - cut, 0), np.sqrt(squared_width)


def _shrinkage(question: Question, remainder: Remainder, slots: Singles) -> Singles:
    root = np.sqrt(slots)
    doubt = _SHRINKAGE_BETWEEN * CLOSED.take(question.horizon.grade) / root
    doubt += _SHRINKAGE_BY_YOUTH * root * question.youth
    stillness = (remainder.repeats @ _STILL_LATELY) ** slots
    shrinkage: Singles = np.minimum(doubt, 1) + _SHRINKAGE_BY_STILLNESS * stillness
    return shrinkage
