"""Entropy-weighted fuzzy c-means: section 4.2 of the `sdaf` paper.

Each node is a point made of its recent readings and, where known, its position. Both parts are
scaled to their usual spread, so they count alike whatever their units.

Left alone, c-means gives a faulty node a cluster of its own, where nobody can contradict it. So the
members of a cluster that is too small to outvote one of them become strays: the centres are found
again without them, and each joins the cluster where it stands.
"""

import math
from typing import NamedTuple

import numpy as np

from sensorgate.api import Bools, Floats, Ints
from sensorgate_plugins.imputers._masked import ratio
from sensorgate_plugins.outliers._support import MAJORITY

MOST_ROUNDS = 100
MOST_TRIED = 8
"""Clusters, when their number is not given. Each further number costs a whole search."""
SETTLED = 1e-4
"""The search ends when no membership changes by more."""
HUGE = 1e100
"""Larger numbers are cut down to this, so that their squares do not overflow."""
WELL_SEPARATED = 0.05
"""The Xie-Beni index to beat. Evenly spread readings that are cut in two reach about 0.07."""


class Nodes(NamedTuple):
    readings: Floats
    """[node, slot], with no gaps."""
    trust: Floats
    positions: Floats | None = None
    """[node, 2]."""


class Partition(NamedTuple):
    membership: Floats
    """[cluster, node], with the clusters from the lowest to the highest."""
    xie_beni: float
    """The spread within clusters over the least squared distance between two. NaN for one."""

    @property
    def cluster_of(self) -> Ints:
        return np.asarray(self.membership.argmax(axis=0))


def clusters_for_coverage(side: float, radio_range: float, coverage: float) -> int:
    """Eq. 1: how many hexagonal cells, dropped at random, cover that share of a square."""
    cell_share = 3 * math.sqrt(3) / 2 * min(radio_range / side, 1) ** 2
    if cell_share >= 1:
        return 1
    return math.ceil(math.log1p(-coverage) / math.log1p(-max(cell_share, 1e-12)))


def slot_weights(readings: Floats) -> Floats:
    """Eq. 2 and 3: slots in which the nodes differ most weigh most."""
    raised = readings - readings.min()  # proportions need a zero, and the unit's is arbitrary
    proportions = ratio(raised, raised.sum(axis=0), 1 / len(readings))
    entropy = -(proportions * np.log(np.where(proportions > 0, proportions, 1))).sum(axis=0)
    utility = np.maximum(1 - ratio(entropy, math.log(len(readings)), 1), 0)
    return ratio(utility, utility.sum(), 1 / len(utility))


def partition(nodes: Nodes, count: int) -> Partition:
    """At most `count` clusters, none of which is too small to outvote a member."""
    strays = np.zeros(len(nodes.readings), bool)
    while (count := min(count, int((~strays).sum()) // MAJORITY)) > 1:
        found = c_means(nodes, count, strays)
        sizes = np.bincount(found.cluster_of[~strays], minlength=count)
        isolated = ~strays & (sizes[found.cluster_of] < MAJORITY)
        if not isolated.any():
            return found
        strays |= isolated
    return _one_cluster(nodes)


def best_partition(nodes: Nodes) -> Partition:
    """The best separated of 2 to √n clusters. Nodes with no positions must clearly stand apart."""
    best = _one_cluster(nodes)
    to_beat = WELL_SEPARATED if nodes.positions is None else math.inf
    for count in range(2, min(math.isqrt(len(nodes.readings)), MOST_TRIED) + 1):
        tried = partition(nodes, count)
        if tried.xie_beni < to_beat:
            best = tried
            to_beat = tried.xie_beni
    return best


def c_means(nodes: Nodes, count: int, strays: Bools) -> Partition:
    """Eq. 4 to 10, for two clusters or more. The `strays` have no say in the centres."""
    points = _points(nodes, ~strays)
    weights = np.where(strays, 0, nodes.trust)
    centres = _first_centres(points[~strays], count)
    membership = np.zeros((count, len(points)))
    for _ in range(MOST_ROUNDS):
        before = membership
        squares = _squared_distances(centres, points)
        membership = _membership(squares)
        pull = weights * membership**2
        if np.abs(membership - before).max() < SETTLED:
            break
        total = pull.sum(axis=1, keepdims=True)
        centres = np.where(total > 0, ratio(pull @ points, total), centres)  # eq. 10
    if nodes.positions is not None:  # a stray's readings do not say where it belongs
        membership[:, strays] = _membership(
            _squared_distances(centres[:, -2:], points[strays, -2:])
        )
    between = _squared_distances(centres, centres)[np.triu_indices(count, 1)]
    xie_beni = ratio((pull * squares).sum() / weights.sum(), between.min())
    levels = ratio(pull @ nodes.readings.mean(axis=1), pull.sum(axis=1))
    return Partition(membership[np.argsort(levels, kind="stable")], float(xie_beni))


def _one_cluster(nodes: Nodes) -> Partition:
    return Partition(np.ones((1, len(nodes.readings))), math.nan)


def _points(nodes: Nodes, usual: Bools) -> Floats:
    """[node, coordinate], in which eq. 4 is the plain distance. Any position is the last two."""
    parts = [nodes.readings * np.sqrt(slot_weights(nodes.readings[usual]))]
    if nodes.positions is not None:
        parts.append(nodes.positions)
    return np.hstack([_scaled(part, usual) for part in parts])


def _scaled(points: Floats, usual: Bools) -> Floats:
    """So that the `usual` points lie at a median distance of 1 from their middle."""
    centred = points - np.median(points[usual], axis=0)
    distances = np.linalg.norm(centred[usual], axis=1)
    return np.clip(ratio(centred, np.median(distances) or distances.mean(), 0), -HUGE, HUGE)


def _first_centres(points: Floats, count: int) -> Floats:
    """The means of equal slices across the direction in which the points spread most."""
    direction = np.linalg.svd(points - points.mean(axis=0), full_matrices=False).Vh[0]
    order = np.argsort(points @ direction, kind="stable")
    return np.array([points[some].mean(axis=0) for some in np.array_split(order, count)])


def _membership(squares: Floats) -> Floats:
    """Eq. 9, the right way up."""
    closeness = ratio(squares.min(axis=0), squares, 1)
    return ratio(closeness, closeness.sum(axis=0))


def _squared_distances(centres: Floats, points: Floats) -> Floats:
    return np.array([((points - centre) ** 2).sum(axis=1) for centre in centres])
