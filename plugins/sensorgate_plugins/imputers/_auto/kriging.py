"""Carries across a gap what the neighbours leave unexplained.

That remainder is taken for a mix of noise, a wander that may return, and a trend that fades. The
best linear estimates for about ninety such mixes are worked out once; a cell uses those whose power
by time scale is most like its remainder's.
"""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise, product

import numpy as np

from sensorgate.api import Floats, Ints
from sensorgate_plugins.imputers._auto import PAST, TINY, Singles, bands
from sensorgate_plugins.imputers._auto.horizons import GRADES, Horizon

# The mixes. Strengths are against the wander's first step, and lives are in slots.
_NOISE_STRENGTHS = 0, 0.1, 0.3, 1, 3, 10, 40
_WANDER_LIVES = 2, 6, 20, 60, 2000
_LASTING_WANDER = 0.01  # no series is sure to come back
_TREND_STRENGTHS = 0.02, 0.1, 0.4, 2, 10
_TREND_LIVES = 1.5, 4, 12, 40
_DISTINCT = 0.3  # in log power, at some scale

_EDGES = 0, 1, 2, 3, 5, 8, 14, PAST  # the past is averaged in blocks, by slots back
# Slots ahead that the tables hold.
_LEADS = np.array(sorted({round(1.12**power) for power in range(56)}), np.int64)
_NEAREST_LEAD = abs(np.log(np.arange(_LEADS[-1] + 1).clip(1))[:, None] - np.log(_LEADS)).argmin(
    axis=1
)
_FILTER_LENGTH = 256  # slots, enough for the slowest band

# The powers by which bands count less, away from the horizon.
_FADE_SLOWER = 1.2
_FADE_FASTER = 0.5
_BLENDED = 4
_SHARPNESS = 10  # how strongly the blend favours the best fit
_MOST_GAIN = 1.2


class Mixes:
    """The tables for each mix."""

    def __init__(self) -> None:
        variograms, power = _distinct_variograms()
        ratio = bands.SCALES / GRADES[:, None]
        relevance = np.minimum(ratio**-_FADE_SLOWER, ratio**_FADE_FASTER)
        self._relevance = relevance / relevance.sum(axis=1, keepdims=True)
        self._inverse_power = (1 / power.T).astype(np.float32)
        self._log_power = (self._relevance @ np.log(power.T)).astype(np.float32)
        averaging = _averaging()
        back = np.arange(PAST)[::-1]
        self._blocks_of_steps = (-np.tri(PAST - 1, PAST) @ averaging).astype(np.float32)
        system = averaging.T @ variograms[:, abs(back[:, None] - back)] @ averaging
        system[:, -1, :-1] = system[:, :-1, -1] = 1  # the weights sum to one
        reach = np.stack([variograms[:, lead + back] @ averaging for lead in _LEADS], axis=1)
        reach[..., -1] = 1
        weights = np.linalg.solve(system, reach.mT).mT
        # [mix, lead, lead]: how the errors of forecasts to two leads vary together.
        errors = weights @ reach.mT - variograms[:, abs(_LEADS[:, None] - _LEADS)]
        # The tables are flat, by mix and lead, since one `take` is much faster than indexing on
        # several axes.
        self._weights = weights.reshape(-1, len(_EDGES)).astype(np.float32)
        self._variances = errors.diagonal(axis1=1, axis2=2).ravel()
        self._errors = errors.ravel()

    def estimate(
        self, steps: Singles, end: Singles, power: Singles, slots: Ints, horizon: Horizon
    ) -> Floats:
        """Rows of value and variance, for the change `slots[0]` after these steps.

        In a closed gap, the change is known to be `end` after `slots[1]`.
        """
        mixes, shares, size = self._likeliest(power, horizon)
        near, far, _ = leads = _NEAREST_LEAD.take(
            np.array([*slots, slots[1] - slots[0]]), mode="clip"
        )
        entries = mixes * len(_LEADS) + leads[:, None]
        blocks = steps @ self._blocks_of_steps
        ahead, at_end = np.einsum("lmcb,cb->lmc", self._weights.take(entries[:2], axis=0), blocks)
        variance, end_variance, backward_variance = self._variances.take(entries)
        shared = self._errors.take(entries[0] * len(_LEADS) + far) * horizon.closed
        rounding = horizon.progress - _LEADS[near] / _LEADS[far]
        gain = np.minimum(np.maximum(shared / end_variance + rounding, 0), _MOST_GAIN)
        value = ahead + gain * (end - at_end)
        # Near the end of a long gap the leads are too coarse to tell the variance, but a look back
        # from the end does.
        least = horizon.progress**2 / (1 / variance + 1 / backward_variance)
        variance = np.maximum(variance - shared**2 / end_variance, least)
        blend: Floats = (np.array([value, variance * size]) * shares).sum(axis=1)
        return blend

    def _likeliest(self, power: Singles, horizon: Horizon) -> tuple[Ints, Singles, Singles]:
        """[_BLENDED, cell]: the mixes that fit best by Whittle's likelihood, their shares, and the
        size of each.
        """
        size = (self._relevance.take(horizon.grade, axis=0) * power) @ self._inverse_power + TINY
        misfit = np.log(size) + self._log_power.take(horizon.grade, axis=0)
        starts = np.arange(0, misfit.size, misfit.shape[1])
        places = np.empty((_BLENDED, len(power)), np.int64)
        least = np.empty((_BLENDED, len(power)), np.float32)
        for rank in range(_BLENDED):  # for so few, faster than a partition
            places[rank] = best = misfit.argmin(axis=1) + starts
            least[rank] = misfit.take(best)
            misfit.put(best, np.inf)
        shares = np.exp(_SHARPNESS * (least[0] - least))
        return places - starts, shares / shares.sum(axis=0), size.take(places)


@cache
def mixes() -> Mixes:
    """The tables, which all streams share."""
    return Mixes()


def _averaging() -> Floats:
    """[slot, block], with a last block of zeros that leaves room for the constraint on
    the weights.
    """
    averaging = np.zeros((PAST, len(_EDGES)))
    for block, (near, far) in enumerate(pairwise(_EDGES)):
        averaging[PAST - far : PAST - near, block] = 1 / (far - near)
    return averaging


def _distinct_variograms() -> tuple[Floats, Floats]:
    """[mix, lag] and its power [mix, scale], leaving out mixes that could not be told from an
    earlier one.
    """
    filters = [
        changes[:, -1] for changes, _ in bands.split(np.eye(_FILTER_LENGTH, dtype=np.float32))
    ]
    overlaps = [
        np.correlate(taps, taps, "full")[_FILTER_LENGTH - 1 :]
        for taps in np.array(filters, np.float64)
    ]
    response = -2 * np.array(overlaps).T
    variograms = []
    shapes = np.full((1, len(bands.SCALES)), np.inf)
    for variogram in _variograms(np.arange(_LEADS[-1] + PAST)):
        shape = np.log(variogram[:_FILTER_LENGTH] @ response)
        shape -= shape.mean()
        if abs(shapes - shape).max(axis=1).min() > _DISTINCT:
            variograms.append(variogram / variogram[1])
            shapes = np.vstack([shapes, shape])
    return np.array(variograms), np.array(variograms)[:, :_FILTER_LENGTH] @ response


def _variograms(lags: Ints) -> Iterator[Floats]:
    """Half the mean squared change over each lag, for every mix."""
    trends = [0.0 * lags]
    for life, strength in product(_TREND_LIVES, _TREND_STRENGTHS):
        lives = lags / life
        lasting = lives - 1 + np.exp(-lives)
        returning = 1 - (1 + lives / 2) * np.exp(-lives / 2)
        trends += [strength * trend / trend[1] for trend in (lasting, returning)]
    for noise, life, trend in product(_NOISE_STRENGTHS, _WANDER_LIVES, trends):
        wander = np.expm1(-lags / life) / np.expm1(-1 / life) + _LASTING_WANDER * lags
        yield noise * (lags > 0) + wander + (1 + noise) * trend
