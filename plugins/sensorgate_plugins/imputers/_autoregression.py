"""The autoregressive penalty of TRMF and LATC: Σₜ (x[t] − Σₗ wₗ x[t − l])², for each
column of x.
"""

from typing import Annotated

import numpy as np

from sensorgate.api import Floats, option
from sensorgate_plugins.imputers._factors import least_squares

Order = Annotated[int, option("The autoregression uses the lags from 1 to this", ge=1, le=24)]


def fit_weights(x: Floats, order: int, ridge: float) -> Floats:
    """[column, lag − 1]: the weights that minimise the penalty plus ridge·‖w‖²."""
    if len(x) <= order:
        return np.zeros((x.shape[1], order))
    lagged = np.stack([x.T[:, order - lag : len(x) - lag] for lag in range(order + 1)], axis=1)
    moments = lagged[:, 1:] @ lagged.mT
    return least_squares(moments[:, :, 1:] + ridge * np.eye(order), moments[:, :, 0])


def penalty_bands(weights: Floats, slots: int) -> Floats:
    """[distance, slot, column]: the entry of the penalty's matrix that joins a slot to the one
    `distance` later.
    """
    columns, order = weights.shape
    taps = np.vstack([np.ones(columns), -weights.T])
    bands = np.zeros((order + 1, slots, columns))
    for lag in range(order + 1 if slots > order else 0):
        bands[: lag + 1, order - lag : slots - lag] += (taps[lag] * taps[lag::-1])[:, None]
    return bands


def solve_bands(lower: Floats, right: Floats) -> Floats:
    """Solve a positive definite system, given as its diagonal and the diagonals below."""
    from scipy.linalg import solveh_banded

    solution: Floats = solveh_banded(lower[: len(right)], right, lower=True, check_finite=False)
    return solution
