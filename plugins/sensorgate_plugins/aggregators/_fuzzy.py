"""Entropy-weighted fuzzy c-means: section 4.2 of the `sdaf` paper. Readings are [node, slot], with no gaps."""

import math
from typing import NamedTuple

import numpy as np

from sensorgate.api import Floats, Ints
from sensorgate_plugins.imputers._masked import ratio

MOST_ROUNDS = 100
SETTLED = 1e-4
WELL_SEPARATED = 0.05
"""The Xie-Beni index to beat. Evenly spread nodes cut in two reach about 0.07, so they stay together."""


class Partition(NamedTuple):
    membership: Floats
    """[cluster, node], with the clusters from the lowest to the highest."""
    xie_beni: float
    """The spread within clusters over the least squared distance between two. NaN for one cluster."""

    @property
    def cluster_of(self) -> Ints:
        return np.asarray(self.membership.argmax(axis=0))


def clusters_for_coverage(side: float, radio_range: float, coverage: float) -> int:
    """Eq. 1: how many hexagonal cells, dropped at random, cover that share of a square."""
    cell_share = 3 * math.sqrt(3) / 2 * min(radio_range / side, 1) ** 2
    return (
        1
        if cell_share >= 1
        else math.ceil(math.log1p(-coverage) / math.log1p(-max(cell_share, 1e-12)))
    )


def slot_weights(readings: Floats) -> Floats:
    """Eq. 2 and 3: slots in which the nodes differ most weigh most."""
    raised = readings - readings.min()  # proportions need a zero, and that of the unit is arbitrary
    proportions = ratio(raised, raised.sum(axis=0), 1 / len(readings))
    entropy = -(proportions * np.log(np.where(proportions > 0, proportions, 1))).sum(axis=0)
    utility = np.maximum(1 - ratio(entropy, math.log(len(readings)), 1), 0)
    return ratio(utility, utility.sum(), 1 / len(utility))


def c_means(readings: Floats, count: int, trust: Floats) -> Partition:
    """Eq. 4 to 10, from centres that are spread evenly over the nodes in order of level."""
    points = (readings - readings.mean(axis=0)) * np.sqrt(
        slot_weights(readings)
    )  # eq. 4 is now Euclidean
    by_level = np.argsort(readings.mean(axis=1), kind="stable")
    centres = np.array([points[some].mean(axis=0) for some in np.array_split(by_level, count)])
    membership = np.zeros((count, len(points)))
    for _ in range(MOST_ROUNDS):
        squares = _squared_distances(centres, points)
        closeness = ratio(squares.min(axis=0), squares, 1)  # eq. 9, the right way up
        membership, before = closeness / closeness.sum(axis=0), membership
        pull = trust * membership**2
        if np.abs(membership - before).max() < SETTLED:
            break
        total = pull.sum(axis=1, keepdims=True)
        centres = np.where(total > 0, ratio(pull @ points, total), centres)  # eq. 10
    between = _squared_distances(centres, centres)[np.triu_indices(count, 1)]
    xie_beni = ratio((pull * squares).sum() / trust.sum(), between.min() if count > 1 else 0)
    levels = ratio(pull @ readings.mean(axis=1), pull.sum(axis=1))
    return Partition(membership[np.argsort(levels, kind="stable")], float(xie_beni))


def best_partition(readings: Floats, trust: Floats, fewest_members: int) -> Partition:
    """The best separated of 2 to √n clusters, or else one.

    A cluster needs some members, or a faulty node would have one to itself and support itself there.
    """
    best, to_beat = Partition(np.ones((1, len(readings))), np.nan), WELL_SEPARATED
    for count in range(2, min(math.isqrt(len(readings)), len(readings) // fewest_members) + 1):
        tried = c_means(readings, count, trust)
        if (
            tried.xie_beni < to_beat
            and np.bincount(tried.cluster_of, minlength=count).min() >= fewest_members
        ):
            best, to_beat = tried, tried.xie_beni
    return best


def _squared_distances(centres: Floats, points: Floats) -> Floats:
    return np.array([((points - centre) ** 2).sum(axis=1) for centre in centres])
