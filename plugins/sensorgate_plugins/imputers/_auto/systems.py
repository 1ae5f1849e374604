"""Solves many small positive definite systems at once."""

import numpy as np

from sensorgate_plugins.imputers._auto import Singles

_MANY = 64  # with fewer systems, LAPACK's cost for each is less than that of the loops here


def solve(matrices: Singles, sides: Singles) -> Singles:
    """As `np.linalg.solve`, for `[system, row, column]`.

    Each step of the elimination is taken in all of them.
    """
    if len(matrices) < _MANY:
        return np.asarray(np.linalg.solve(matrices, sides), np.float32)
    size = matrices.shape[1]
    rows = np.concatenate([matrices, sides], axis=2).transpose(1, 2, 0).copy()
    scaled = np.empty_like(rows)  # each row over its pivot
    for k in range(size):
        row = rows[k, k:]
        row -= np.einsum("ps,pcs->cs", scaled[:k, k], rows[:k, k:])
        np.divide(row, row[0], out=scaled[k, k:])
    solved = scaled[:, size:]
    for k in reversed(range(size - 1)):
        solved[k] -= np.einsum("ps,pcs->cs", scaled[k, k + 1 : size], solved[k + 1 :])
    return solved.transpose(2, 0, 1)


def diagonal(matrices: Singles) -> Singles:
    """Of contiguous matrices, as a view that can be written to."""
    return matrices.reshape(len(matrices), -1)[:, :: matrices.shape[1] + 1]
