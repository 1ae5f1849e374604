"""Solves many small positive definite systems at once."""

import numpy as np

from sensorgate_plugins.imputers._auto import Singles

_MANY = 40  # with fewer systems, LAPACK's cost for each is less than that of the loop here


def solve(systems: Singles) -> Singles:
    """[system, unknown], from `[system, row, column]` whose first column is the right side.

    Each step of Gauss and Jordan's elimination is taken in all of them.
    """
    if len(systems) < _MANY:
        solved = np.linalg.solve(systems[..., 1:], systems[..., :1])
        return np.asarray(solved[..., 0], np.float32)
    columns = systems.T.copy()
    for pivot in reversed(range(systems.shape[1])):  # so that what is left stays contiguous
        last = columns[-1]
        columns = columns[:-1]
        row = columns[:, pivot] / last[pivot]
        columns -= row[:, None] * last
        columns[:, pivot] = row
    solution: Singles = columns[0].T
    return solution
