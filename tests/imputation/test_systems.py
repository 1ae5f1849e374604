import numpy as np
import pytest

from sensorgate_plugins.imputers._auto.systems import solve


@pytest.mark.parametrize("count", [1, 63, 64, 200])
@pytest.mark.parametrize("rank", [1, 40])
def test_the_solutions_are_those_of_double_precision(count, rank):
    """At rank 1 the inputs are all twins, and only the least ridge keeps the system regular."""
    draw = np.random.default_rng(count)
    inputs = draw.normal(size=(count, 15, rank))
    inputs /= np.linalg.norm(inputs, axis=2, keepdims=True)
    matrices = (inputs @ inputs.mT + 0.001 * np.eye(15)).astype(np.float32)
    sides = draw.normal(size=(count, 15, 2)).astype(np.float32)
    expected = np.linalg.solve(matrices.astype(np.float64), sides)
    found = solve(matrices, sides)
    assert found.dtype == np.float32
    assert abs(found - expected).max() < 1e-3 * abs(expected).max()
