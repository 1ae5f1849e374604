"""Carries across a gap what the neighbours leave unexplained.

That remainder is taken for a mix of noise, a wander that may return, and a trend that fades. The
best linear estimates for about ninety such mixes are worked out once; a cell uses the one whose
power by time scale is most like its remainder's.
"""

from functools import cache
from itertools import pairwise, product

import numpy as np

from sensorgate.api import Floats, Ints
from sensorgate_plugins.imputers._auto import PAST, TINY, Singles, bands
from sensorgate_plugins.imputers._auto.horizons import LEADS, SLOTS, Horizon, lead_of

# The mixes. Strengths are against the wander's first step, and lives are in slots.
_NOISE_STRENGTHS = 0, 0.1, 0.3, 1, 3, 10, 40
_WANDER_LIVES = 2, 6, 20, 60, 2000
_LASTING_WANDER = 0.01  # no series is sure to come back
_TREND_STRENGTHS = 0.02, 0.1, 0.4, 2, 10
_TREND_LIVES = 1.5, 4, 12, 40
_DISTINCT = 0.3  # in log power, at some scale

_EDGES = 0, 1, 2, 3, 5, 8, 14, PAST  # the past is averaged in blocks, by slots back
_FILTER_LENGTH = 256  # slots, enough for the slowest band

# The powers by which bands count less, away from the horizon.
_FADE_SLOWER = 1.2
_FADE_FASTER = 1.0
_SHARPNESS = 30  # a mix borrows from those like it; this is how strongly it favours the most alike
_MOST_GAIN = 1.2


class Mixes:
    """The tables for each mix."""

    def __init__(self) -> None:
        variograms, power = _distinct_variograms()
        ratio = bands.SCALES / SLOTS[:, None]
        relevance = bands.OCTAVES * np.minimum(ratio**-_FADE_SLOWER, ratio**_FADE_FASTER)
        self._relevance = relevance / relevance.sum(axis=1, keepdims=True)
        self._inverse_power = (1 / power.T).astype(np.float32)
        self._mean_power = np.exp(self._relevance @ np.log(power.T)).astype(np.float32)
        averaging = _averaging()
        self._blocks_of_steps = (-np.tri(PAST - 1, PAST) @ averaging).astype(np.float32)
        weights = np.empty((len(power), len(LEADS), len(_EDGES)), np.float32)
        bridges = np.empty((len(power), len(LEADS), len(LEADS), 2), np.float32)
        for mix, variogram in enumerate(variograms):
            weights[mix], errors = _forecasts(variogram, averaging)
            bridges[mix] = _bridges(errors)
        shares = _kinship(power)
        # The tables are flat, by mix and lead, since one `take` is much faster than indexing on
        # several axes.
        self._weights = np.tensordot(shares, weights, 1).reshape(-1, len(_EDGES))
        bridges[..., 0] = np.tensordot(shares, bridges[..., 0], 1)
        self._bridges = bridges.reshape(-1, 2)

    def estimate(
        self, steps: Singles, end: Singles, power: Singles, horizon: Horizon
    ) -> tuple[Singles, Singles]:
        """The change from these steps to the cell, and its variance.

        In a closed gap, the change to its end is known to be `end`.
        """
        sizes = (self._relevance.take(horizon.grade, axis=0) * power) @ self._inverse_power
        # The best fit by Whittle's likelihood.
        mixes = (sizes * self._mean_power.take(horizon.grade, axis=0)).argmin(axis=1)
        entries = mixes * len(LEADS) + horizon.leads[:2]
        forecasts = np.vecdot(self._weights.take(entries, axis=0), steps @ self._blocks_of_steps)
        bridges = self._bridges.take(entries[0] * len(LEADS) + horizon.leads[2], axis=0)
        gain = horizon.progress + bridges[:, 0]
        size = sizes[np.arange(len(mixes)), mixes]
        return forecasts[0] + gain * (end - forecasts[1]), bridges[:, 1] * size


@cache
def mixes() -> Mixes:
    """The tables, which all streams share."""
    return Mixes()


def _forecasts(variogram: Floats, averaging: Floats) -> tuple[Floats, Floats]:
    """[lead, block]: the weights of the best forecasts. [lead, lead]: how their errors vary
    together.
    """
    back = np.arange(PAST)[::-1]
    system = averaging.T @ variogram[abs(back[:, None] - back)] @ averaging
    system[-1, :-1] = system[:-1, -1] = 1  # the weights sum to one
    reach = variogram[LEADS[:, None] + back] @ averaging
    reach[:, -1] = 1
    weights = np.linalg.solve(system, reach.T).T
    return weights, weights @ reach.T - variogram[abs(LEADS[:, None] - LEADS)]


def _bridges(errors: Floats) -> Floats:
    """[lead from the gap's start, lead to its end, 2].

    The first is how much of the surprise at the end belongs to the cell, less its share by
    progress. The second is the variance that is left.
    """
    variances = errors.diagonal() + TINY
    near = np.arange(len(LEADS))[:, None]
    spans = LEADS[:, None] + LEADS
    far = lead_of(spans)
    shared = errors[near, far] * (LEADS > 0)
    progress = LEADS[:, None] / np.maximum(spans, 1) * (LEADS > 0)
    rounded = LEADS[:, None] / np.maximum(LEADS[far], 1) * (LEADS > 0)
    gain = np.clip(progress + shared / variances[far] - rounded, 0, _MOST_GAIN)
    # Near the end of a long gap the leads are too coarse to tell the variance, but a look back
    # from the end does.
    least = progress**2 / (1 / variances[near] + 1 / variances)
    left = np.maximum(variances[near] - shared**2 / variances[far], least)
    return np.stack([gain - progress, left], axis=2)


def _kinship(power: Floats) -> Singles:
    """[mix, mix]: the shares of the mixes that one could be mistaken for."""
    ratios = power[:, None] / power
    misfit = np.log(ratios.mean(axis=2)) - np.log(ratios).mean(axis=2)
    shares = np.exp(-_SHARPNESS * misfit)
    kinship: Singles = (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
    return kinship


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
    filters = [changes[:, -1] for changes in bands.split(np.eye(_FILTER_LENGTH, dtype=np.float32))]
    overlaps = [
        np.correlate(taps, taps, "full")[_FILTER_LENGTH - 1 :]
        for taps in np.array(filters, np.float64)
    ]
    response = -2 * np.array(overlaps).T
    lags = np.arange(LEADS[-1] + PAST)
    shares, parts = _ingredients(lags)
    power = shares @ (parts[:, :_FILTER_LENGTH] @ response)
    shapes = np.log(power)
    shapes -= shapes.mean(axis=1, keepdims=True)
    left = np.arange(len(shapes))
    kept = []
    while len(left):
        kept.append(left[0])
        left = left[abs(shapes[left] - shapes[left[0]]).max(axis=1) > _DISTINCT]
    variograms = shares[kept] @ parts
    return variograms / variograms[:, 1:2], power[kept] / variograms[:, 1:2]


def _ingredients(lags: Ints) -> tuple[Floats, Floats]:
    """[mix, part] and [part, lag], whose product is half the mean squared change over each lag."""
    wanders = [
        np.expm1(-lags / life) / np.expm1(-1 / life) + _LASTING_WANDER * lags
        for life in _WANDER_LIVES
    ]
    trends = [0.0 * lags]
    for life, strength in product(_TREND_LIVES, _TREND_STRENGTHS):
        lives = lags / life
        lasting = lives - 1 + np.exp(-lives)
        returning = 1 - (1 + lives / 2) * np.exp(-lives / 2)
        trends += [strength * trend / trend[1] for trend in (lasting, returning)]
    parts = np.array([lags > 0, *wanders, *trends])
    choices = list(product(_NOISE_STRENGTHS, range(len(wanders)), range(len(trends))))
    shares = np.zeros((len(choices), len(parts)))
    for mix, (noise, wander, trend) in enumerate(choices):
        shares[mix, 0] = noise
        shares[mix, 1 + wander] = 1
        shares[mix, 1 + len(wanders) + trend] = 1 + noise
    return shares, parts
