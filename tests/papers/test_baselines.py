import numpy as np
import pytest

from neighbour_rig import completed
from sensorgate.api import Window

nan = np.nan


def fill(name, series):
    return completed(name, Window.of(np.array(series, float)[:, None]))[:, 0]


@pytest.mark.parametrize(("name", "expected"), [("mean", 4), ("median", 2.5)])
def test_the_centre_of_the_series_fills_closed_and_open_gaps(name, expected):
    assert fill(name, [1, 2, nan, 3, 10, nan])[[2, 5]] == pytest.approx([expected, expected])


def test_nearest_takes_the_nearer_end_and_the_earlier_of_two():
    assert fill("nearest", [nan, 1, nan, nan, nan, 5, nan]).tolist() == [1, 1, 1, 1, 5, 5, 5]


def test_a_spline_recovers_a_cubic():
    cubic = np.polyval([0.01, -0.5, 2, -7], np.arange(40.0))
    assert fill(
        "spline", np.where(np.isin(np.arange(40), [5, 6, 7, 30]), nan, cubic)
    ) == pytest.approx(cubic)


def test_pchip_is_the_smoothstep_between_two_plateaus():
    assert fill("pchip", [0, 0, nan, nan, nan, 32, 32])[2:5] == pytest.approx([5, 16, 27])


def test_akima_keeps_a_straight_stretch_straight_next_to_a_jump():
    series = [0, 1, 2, nan, 4, 5, 6, 50, 50]
    assert fill("akima", series)[3] == pytest.approx(3)
    assert fill("spline", series)[3] != pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("name", ["spline", "pchip", "akima"])
def test_curves_leave_open_gaps_to_the_next_imputer(name):
    assert np.isnan(fill(name, [nan, 1, 2, 4, 8, nan])[[0, 5]]).all()
