"""Splits movement by time scale: how series move together differs between a slot and an hour."""

from collections.abc import Iterator
from functools import cache, reduce

import numpy as np

from sensorgate.api import Floats
from sensorgate_plugins.imputers._auto import INPUTS, TINY, Singles

SCALES = np.array([0.5, 1, 4, 16, 64], np.float32)
"""Slots. Scale 0.5 is the change of slope; the others are changes between adjacent means of that
many slots.
"""
OCTAVES = np.array([1, 1.5, 2, 2, 1.5], np.float32)
"""How much of the spectrum each band stands for."""
STEP = 1
"""The band of plain changes from one slot to the next."""
LEVELS = len(SCALES)
"""After the bands comes the covariance of the levels themselves, which is what the low-rank methods
go by.
"""
PAIRS = np.tril_indices(INPUTS)
"""Covariances are symmetric, so only these entries are kept. Those of the first inputs lead."""
ENTRIES = np.zeros((INPUTS, INPUTS), np.int64)
"""[input, input]: the place in `PAIRS`."""
ENTRIES[PAIRS] = ENTRIES.T[PAIRS] = np.arange(len(PAIRS[0]))
ESTIMATED_WEIGHT = np.float32(1e-3)
"""Of a change between estimates, against one between readings."""
LONGEST_FIT = 2048
"""Slots."""
_MOST_HALVINGS = 60  # which keeps products of weights clear of denormal numbers
_HALF_LIFE = 600  # slots
_LEVEL_HALF_LIVES = 60, 400
# Slow enough to be above the noise, and fast enough to hold many changes.
_TELLING_BANDS = slice(2, 4)
_FLAT = 1e-12  # of the liveliest input's variance
_TESTED_BANDS = slice(STEP, -1)
# A squared correlation times the number of changes; the best of unrelated series reach about half.
_SIGNIFICANT = 10
_FEWEST_CHANGES = 4
_OWN_SHARE = 0.4  # the series' own part in how violent a moment counts as
_CALM = 0.5  # moments calmer than this, against the usual, all weigh about the same


def split(levels: Singles) -> Iterator[Singles]:
    """For each scale, the changes along the last axis."""
    steps = levels[..., 1:] - levels[..., :-1]
    yield steps[..., 1:] - steps[..., :-1]
    yield steps
    for means in _means(levels):
        yield means[..., 2:] - means[..., :-2]


def _means(levels: Singles) -> Iterator[Singles]:
    """For each scale above one, means that overlap by half. The last ends with the last slot."""
    blocks = levels
    size = 2
    for _ in SCALES[STEP + 1 :]:
        newest = blocks[..., blocks.shape[-1] % size :]
        blocks = reduce(np.add, [newest[..., first::size] for first in range(size)])
        blocks /= size
        yield (blocks[..., 1:] + blocks[..., :-1]) * np.float32(0.5)
        size = 4


def _weights(measured: Singles) -> Iterator[Singles]:
    """For each scale, how much its changes count: by their share of readings, and their age."""
    both = measured[1:] * measured[:-1]
    supports = [both[1:] * both[:-1], both]
    supports += [read[2:] * read[:-2] for read in _means(measured)]
    for support, scale in zip(supports, SCALES.tolist(), strict=True):
        stride = max(scale / 2, 1)
        yield (support + ESTIMATED_WEIGHT) * fading(len(support), _HALF_LIFE / stride)


def covariances(levels: Singles, measured: Singles) -> tuple[Singles, float]:
    """[scale or LEVELS, entry of PAIRS] from `levels[input, slot]`, where `measured` is 1 if input
    0 has a reading.

    Also gives the coincidence: near 1 if no input is more like the series than chance would make
    it, and else near 0.
    """
    found = np.zeros((LEVELS + 1, len(levels), len(levels)), np.float32)
    for band, (changes, weights) in enumerate(zip(split(levels), _weights(measured), strict=True)):
        if len(weights) >= _FEWEST_CHANGES:
            found[band] = covariance(changes, weights)
        else:  # as a random walk would
            found[band] = found[band - 1] * (SCALES[band] / SCALES[band - 1])
    likeness = _likeness(found[:LEVELS])
    # The levels of any two series that wander look related, so they count only as far as the
    # changes agree.
    trust = likeness[_TELLING_BANDS].prod()
    for half_life in _LEVEL_HALF_LIVES:
        found[LEVELS] += trust * _of_levels(levels, measured * fading(len(measured), half_life))
    best = float(measured.sum() * (likeness / SCALES)[_TESTED_BANDS].max())
    return found[:, *PAIRS], 1 / (1 + (best / _SIGNIFICANT) ** 4)


def _likeness(matrices: Singles) -> Floats:
    """[scale]: the highest squared correlation of an input with the series."""
    variances = matrices.diagonal(axis1=1, axis2=2).astype(np.float64)
    shared = matrices[:, 0, 1:].astype(np.float64)
    squares = shared * shared / (variances[:, :1] * variances[:, 1:] + TINY**2)
    highest: Floats = np.minimum(squares.max(axis=1), 1)
    return highest


def _of_levels(levels: Singles, weights: Singles) -> Singles:
    """Their covariance, scaled so that input 0 has a variance of one; zero if it is flat."""
    shares = weights + TINY
    shares /= shares.sum()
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
    return _fading(half_life)[LONGEST_FIT - slots :]


@cache
def _fading(half_life: float) -> Singles:
    ages = np.arange(LONGEST_FIT, dtype=np.float32)[::-1] / half_life
    weights: Singles = np.exp2(-np.minimum(ages, _MOST_HALVINGS))
    weights.setflags(write=False)
    return weights
