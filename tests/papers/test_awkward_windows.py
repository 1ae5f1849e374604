"""What the imputers of the `tsnn` and `fknn` papers all promise. A numpy warning fails a test."""

import numpy as np
import pytest

from neighbour_rig import climate, completed, fitted, gaps_of, make, of_nodes
from sensorgate.api import Cells

NAMES = "tsnn tknn sknn ake desm fknn knn mean median nearest spline pchip akima".split()  # noqa: SIM905
pytestmark = pytest.mark.parametrize("name", NAMES)


def holed(values, share=0.2):
    return np.where(np.random.default_rng(0).random(values.shape) < share, np.nan, values)


def test_an_empty_window_is_declined(name):
    assert np.isnan(completed(name, of_nodes(np.full((30, 3, 2), np.nan)))).all()


def test_no_cells_get_no_answers(name):
    window = of_nodes(climate(20))
    assert fitted(name, window).impute(window, gaps_of(window)).shape == (0,)


@pytest.mark.parametrize("level", [0, -7.3, 1e9 + 0.1])
def test_a_constant_gets_itself_or_nothing(name, level):
    values = completed(name, of_nodes(holed(np.full((40, 3, 2), level))))
    assert values[~np.isnan(values)] == pytest.approx(level, rel=1e-12)


@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (1, 3, 2), (2, 3, 2), (3, 2, 1), (5, 1, 2), (60, 1, 1), (60, 4, 2)]
)
@pytest.mark.parametrize("share", [0.2, 0.8])
def test_short_narrow_and_negative_windows_get_sane_answers_or_none(name, shape, share):
    values = completed(name, of_nodes(holed(climate(*shape[:2])[..., : shape[2]] - 100, share)))
    assert not ((values < -120) | (values > -20)).any()


def test_hidden_readings_are_not_seen_and_leave_no_trace(name):
    values = holed(climate(80))
    window = of_nodes(values)
    cells = Cells(np.array([50, 50, 50, 60]), np.array([0, 1, 2, 4]))
    imputer = fitted(name, window)
    before = imputer.impute(window, gaps_of(window))
    with window.hiding(cells) as gaps:
        hidden = imputer.impute(window.until(60), gaps[:3])
    values.reshape(80, -1)[cells.rows, cells.columns] = np.nan
    assert np.array_equal(
        hidden, imputer.impute(of_nodes(values).until(60), gaps[:3]), equal_nan=True
    )
    assert np.array_equal(before, imputer.impute(window, gaps_of(window)), equal_nan=True)


def test_stored_memory_gives_the_same_answers(name):
    window = of_nodes(holed(climate(80)))
    first = fitted(name, window)
    second = make(name, window)
    assert second.memory.restore(first.memory.arrays())
    assert np.array_equal(
        *(each.impute(window, gaps_of(window)) for each in (first, second)), equal_nan=True
    )
