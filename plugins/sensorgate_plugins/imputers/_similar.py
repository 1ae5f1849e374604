"""The search for similar slots, which `knn` and `fknn` share."""

from typing import Annotated, Literal

import numpy as np

from sensorgate import api
from sensorgate.api import Floats, Ints, option
from sensorgate_plugins.imputers._masked import mean, ratio

MOST_DISTANCES = 250_000
"""Held at once."""


class SearchOptions(api.Options, frozen=True):
    k: Annotated[int, option("Similar slots to average", ge=1, le=1000)] = 9
    weights: Annotated[
        Literal["uniform", "distance"], option("uniform, or distance for its inverse")
    ] = "uniform"


def scaled(table: Floats) -> Floats:
    """Each column on 0..1. A flat one tells no slots apart, and becomes NaN."""
    low = np.fmin.reduce(table, axis=0)
    return np.asarray((table - low) * ratio(1, np.fmax.reduce(table, axis=0) - low))


def batches(rows: Ints, candidates: int) -> list[Ints]:
    size = max(MOST_DISTANCES // max(candidates, 1), 1)
    return [rows[first : first + size] for first in range(0, len(rows), size)]


def distances(some: Floats, others: Floats) -> Floats:
    """[some, other]: the root mean square difference over the features that both rows have; NaN if
    they share none.

    This is the NaN-aware Euclidean distance, but for a constant factor.
    """
    has = ~np.isnan(some)
    others_have = ~np.isnan(others)
    a = np.where(has, some, 0)
    b = np.where(others_have, others, 0)
    shared = others_have.T.astype(np.float64)
    squares = (a * a) @ shared - 2 * a @ b.T + has.astype(np.float64) @ (b * b).T
    # Rounded, so that rows that are equally far tie whatever the order of the sums.
    return np.sqrt(np.abs(ratio(squares, has.astype(np.float64) @ shared).round(12)))


def average_nearest(distance: Floats, values: Floats, options: SearchOptions) -> Floats:
    """For each row of `distance`, the mean of the k nearest `values` that are known.

    Of equals, the latest count.
    """
    order = np.where(np.isnan(values), np.nan, distance + np.arange(len(values), 0, -1) * 1e-15)
    k = min(options.k, len(values))
    nearest = np.argpartition(np.where(np.isnan(order), np.inf, order), k - 1, axis=1)[:, :k]
    apart = np.take_along_axis(order, nearest, axis=1)
    weights = 1 / apart if options.weights == "distance" else np.where(np.isnan(apart), np.nan, 1)
    return mean(values[nearest].T, weights.T)
