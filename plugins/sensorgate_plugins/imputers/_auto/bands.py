"""Splits movement by time scale: how series move together differs between a slot and an hour."""

from collections.abc import Iterator

import numpy as np

from sensorgate.api import Floats
from sensorgate_plugins.imputers._auto import INPUTS, TINY, Singles

SCALES = np.array([0.5, 1, 2, 4, 8, 16, 32, 64], np.float32)
"""Slots. Scale 0.5 is the change of slope; the others are changes between adjacent means of that
many slots.
"""
STEP = 1
"""The band of plain changes from one slot to the next."""
LEVELS = len(SCALES)
"""After the bands comes the covariance of the levels themselves, which is what the low-rank methods
go by.
"""
UPPER = np.triu_indices(INPUTS)
"""Covariances are symmetric, so only these entries are kept."""
ESTIMATED_WEIGHT = np.float32(1e-3)
"""Of a change between estimates, against one between readings."""
_HALF_LIFE = 600  # slots
_LEVEL_HALF_LIVES = 60, 400
_TELLING_BAND = 4  # slow enough to be above the noise, and fast enough to hold many changes
_FLAT = 1e-12  # of the liveliest input's variance
_TESTED_BANDS = slice(STEP, -1)
# A squared correlation times the number of changes; the best of unrelated series reach about half.
_SIGNIFICANT = 10
_DIAGONAL = (UPPER[0] == UPPER[1]).nonzero()[0]
_FEWEST_CHANGES = 4
_OWN_SHARE = 0.4  # the series' own part in how violent a moment counts as
_CALM = 0.5  # moments calmer than this, against the usual, all weigh about the same


def split(levels: Singles) -> Iterator[tuple[Singles, int]]:
    """For each scale, the changes along the last axis, and the slots from one to the next."""
    steps = levels[..., 1:] - levels[..., :-1]
    yield steps[..., 1:] - steps[..., :-1], 1
    yield steps, 1
    means = (levels[..., 1:] + levels[..., :-1]) * np.float32(0.5)
    stride = 1
    for _ in SCALES[2:]:
        yield means[..., 2:] - means[..., :-2], stride
        first = (means.shape[-1] + 1) % 2
        means = (means[..., first + 2 :: 2] + means[..., first:-2:2]) * np.float32(0.5)
        stride = 2 * stride


def covariances(levels: Singles, measured: Singles) -> Singles:
    """[scale or LEVELS, entry of UPPER] from `levels[input, slot]`, where `measured` is 1 if input
    0 has a reading.
    """
    found = np.zeros((LEVELS + 1, len(levels), len(levels)), np.float32)
    counts = np.concatenate([np.zeros(1, np.float32), measured.cumsum()])
    recency = fading(levels.shape[1])
    for band, (changes, stride) in enumerate(split(levels)):
        length = changes.shape[1]
        width = int(SCALES[band])
        if length < _FEWEST_CHANGES:
            found[band] = 2 * found[band - 1]  # as a random walk would
            continue
        if width:
            read = counts[width:] - counts[:-width]
            support = (
                _last(read, length, stride)
                * _last(read[:-width], length, stride)
                / np.float32(width**2)
            )
        else:
            support = measured[2:] * measured[1:-1] * measured[:-2]
        weights: Singles = (support + ESTIMATED_WEIGHT) * _last(recency, length, stride)
        found[band] = covariance(changes, weights)
    packed = found[:, *UPPER]
    # The levels of any two series that wander look related, so they count only as far as the
    # changes agree.
    trust = _likeness(packed)[_TELLING_BAND] ** 2
    for half_life in _LEVEL_HALF_LIVES:
        packed[LEVELS] += (
            trust * _of_levels(levels, measured * fading(len(measured), half_life))[UPPER]
        )
    return packed


def coincidence(packed: Singles, readings: int) -> float:
    """Near 1 if no input is more like the series than chance would make it; else near 0."""
    best = readings * (_likeness(packed) / SCALES)[_TESTED_BANDS].max()
    return float(1 / (1 + (best / _SIGNIFICANT) ** 4))


def _likeness(packed: Singles) -> Floats:
    """[scale]: the highest squared correlation of an input with the series."""
    entries = packed[:LEVELS].astype(np.float64)
    squares = entries[:, 1:INPUTS] ** 2 / (entries[:, :1] * entries[:, _DIAGONAL[1:]] + TINY**2)
    highest: Floats = np.minimum(squares.max(axis=1), 1)
    return highest


def _of_levels(levels: Singles, weights: Singles) -> Singles:
    """Their covariance, scaled so that input 0 has a variance of one; zero if it is flat."""
    shares = (weights + TINY) / (weights + TINY).sum()
    centred = levels - (levels @ shares)[:, None]
    found: Singles = (centred * shares) @ centred.T
    return found / found[0, 0] if found[0, 0] > _FLAT * found.max() else 0 * found


def covariance(changes: Singles, weights: Singles) -> Singles:
    """Of `changes[input, moment]`.

    Violent moments weigh less, which brings least squares near to least error.
    """
    sizes = abs(changes)
    usual = sizes @ (weights / weights.sum())
    squares = np.multiply(sizes, sizes, out=sizes)
    shares = (1 - _OWN_SHARE) / len(changes) / (usual * usual + TINY)
    shares[0] *= 1 + len(changes) * _OWN_SHARE / (1 - _OWN_SHARE)
    weights = weights / np.sqrt(np.minimum(shares @ squares, 1 / TINY) + _CALM)
    found: Singles = np.multiply(changes, weights / weights.sum(), out=squares) @ changes.T
    return found


def fading(slots: int, half_life: float = _HALF_LIFE) -> Singles:
    """[slot]: weights that favour the recent."""
    weights: Singles = np.exp2(np.arange(1 - slots, 1, dtype=np.float32) / half_life)
    return weights


def _last(series: Singles, count: int, stride: int) -> Singles:
    return series[len(series) - 1 - (count - 1) * stride :: stride]
