"""Relative-density clustering: section 3.1 of the DR-SKSNM paper."""

import numpy as np

from sensorgate.api import Bools, Floats, Ints


def relative_density(distance: Floats, k: int) -> tuple[Floats, Bools]:
    """Each point's local outlier factor, below 1 where it lies denser than its neighbours; and
    those neighbours.
    """
    apart = distance + np.diag(np.full(len(distance), np.inf))
    k_distance = np.sort(apart, axis=1)[:, min(k, len(distance) - 1) - 1]
    neighbours = apart <= k_distance[:, None]  # eq. 1
    reachability = np.maximum(distance, k_distance)  # eq. 2
    count = neighbours.sum(axis=1)
    density = count / np.maximum((reachability * neighbours).sum(axis=1), 1e-12)  # eq. 3
    return neighbours @ density / (count * density), neighbours  # eq. 4


def cluster(distance: Floats, k: int, smallest: int) -> Ints:
    """A label for each point.

    A cluster of fewer than `smallest` points is shared out among the others.
    """
    labels = np.zeros(len(distance), np.int64)
    if len(distance) < 2:
        return labels
    density, neighbours = relative_density(distance, k)
    seeds = np.flatnonzero(density < 1 - 1e-9)
    merged = _components((neighbours | neighbours.T)[np.ix_(seeds, seeds)])
    while len(seeds):
        labels = merged[distance[:, seeds].argmin(axis=1)]
        names, sizes = np.unique(labels, return_counts=True)
        if sizes.min() >= smallest or len(names) == 1:
            break
        stay = merged != names[sizes.argmin()]
        seeds = seeds[stay]
        merged = merged[stay]
    return labels


def _components(linked: Bools) -> Ints:
    """For each point, the lowest-numbered one that it is joined to."""
    labels = np.arange(len(linked))
    while True:
        lowest = np.where(linked, labels, labels[:, None]).min(axis=1, initial=len(linked))
        lowest = np.minimum(lowest, labels)
        if np.array_equal(lowest, labels):
            return labels
        labels = lowest[lowest]
