"""Statistics down the first axis that skip NaN, and give NaN without a warning where nothing is
left.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sensorgate.api import Floats

FEWEST_PAIRS = 3
"""Any two points lie on a line."""


class Line(NamedTuple):
    """y = alpha + beta x, and the share of y's variance that it explains."""

    alpha: Floats
    beta: Floats
    r2: Floats


def ratio(above: ArrayLike, below: ArrayLike, otherwise: float = np.nan) -> Floats:
    """above / below where below is positive."""
    result = np.full(np.broadcast(above, below).shape, otherwise, np.float64)
    np.divide(above, below, out=result, where=np.greater(below, 0))
    return result


def mean(values: Floats, weights: ArrayLike = 1.0) -> Floats:
    weighted = values * np.asarray(weights)
    known = ~np.isnan(weighted)
    return ratio(np.where(known, weighted, 0).sum(axis=0), np.where(known, weights, 0).sum(axis=0))


def median(values: Floats) -> Floats:
    ordered = np.sort(values, axis=0)
    count = (~np.isnan(values)).sum(axis=0, keepdims=True)
    middle: Floats = np.take_along_axis(
        ordered, np.concatenate([(count - 1) // 2, count // 2]), axis=0
    ).mean(axis=0)
    return middle


def deviation(values: Floats) -> Floats:
    return np.sqrt(mean((values - mean(values)) ** 2))


def regress(x: Floats, y: Floats) -> Line:
    """Least squares over the rows that have both.

    A flat x explains nothing, and a flat y is explained in full.
    """
    paired = ~np.isnan(x + y)
    count = paired.sum(axis=0)
    (x_mean, dx), (y_mean, dy) = (_centred(np.where(paired, each, np.nan)) for each in (x, y))
    sxx = (dx * dx).sum(axis=0)
    sxy = (dx * dy).sum(axis=0)
    syy = (dy * dy).sum(axis=0)
    beta = np.where(count >= FEWEST_PAIRS, ratio(sxy, sxx, 0), np.nan)
    return Line(
        y_mean - beta * x_mean, beta, np.where(np.isnan(beta), np.nan, ratio(beta * sxy, syy, 1))
    )


def pearson(x: Floats, y: Floats) -> Floats:
    """0 where either is flat."""
    line = regress(x, y)
    correlation: Floats = np.sign(line.beta) * np.sqrt(line.r2)
    return correlation


def spearman(x: Floats, y: Floats) -> Floats:
    paired = ~np.isnan(x + y)
    return pearson(_ranks(np.where(paired, x, np.nan)), _ranks(np.where(paired, y, np.nan)))


def _centred(values: Floats) -> tuple[Floats, Floats]:
    """The mean, and the departures from it with 0 for NaN."""
    # Taking off one of the values first leaves a flat series exactly 0, with no rounding error to
    # regress on.
    least = np.fmin.reduce(values, axis=0, initial=np.nan)
    raised = values - least
    centre = mean(raised)
    return least + centre, np.where(np.isnan(values), 0, raised - centre)


def _ranks(table: Floats) -> Floats:
    """Ranks within each column. Ties share their mean rank."""
    order = np.argsort(table, axis=0)
    steps = (
        np.diff(np.take_along_axis(table, order, axis=0), axis=0, prepend=np.nan, append=np.nan)
        != 0
    )
    place = np.arange(len(table))[:, None]
    first = np.maximum.accumulate(np.where(steps[:-1], place, 0))
    last = np.minimum.accumulate(np.where(steps[1:], place, len(table))[::-1])[::-1]
    ranks = np.empty(table.shape)
    np.put_along_axis(ranks, order, (first + last) / 2, axis=0)
    return np.where(np.isnan(table), np.nan, ranks)
