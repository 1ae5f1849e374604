"""Least squares for one factor of a decomposition at a time, on the known cells only."""

import numpy as np

from sensorgate.api import Bools, Floats

FLOOR = 1e-6  # a component that reached zero could never return


def normal_equations(
    data: Floats, known: Bools, design: Floats, ridge: float
) -> tuple[Floats, Floats]:
    """For each row of `data` (0 where unknown), the Gram matrix and right side of its ridge
    regression on `design`.
    """
    rank = design.shape[1]
    products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    return (known.astype(np.float64) @ products).reshape(-1, rank, rank) + ridge * np.eye(
        rank
    ), data @ design


def least_squares(gram: Floats, right: Floats) -> Floats:
    return np.linalg.solve(gram, right[..., None])[..., 0].astype(np.float64, copy=False)


def non_negative_start(gram: Floats, right: Floats) -> Floats:
    return np.maximum(least_squares(gram, right), FLOOR)


def hals(factor: Floats, gram: Floats, right: Floats) -> None:
    """One sweep of hierarchical ALS, in place: each component in turn takes its best non-negative
    value.
    """
    for component in range(factor.shape[1]):
        slope = right[:, component] - np.einsum("ij,ij->i", gram[:, component], factor)
        factor[:, component] = np.maximum(
            factor[:, component] + slope / gram[:, component, component], FLOOR
        )
