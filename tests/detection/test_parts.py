"""The detectors' own tools, against plain ways to the same answer."""

import gc
import warnings
import weakref

import numpy as np
import pytest

from sensorgate.api import Cells, Columns, Status, Window
from sensorgate_plugins.outliers._readings import earlier, medians
from sensorgate_plugins.outliers.drift.neighbours import _medians_of_few
from sensorgate_plugins.outliers.spike import Spike
from sensorgate_plugins.outliers.stuck import Stuck


def gappy(rows, width, lost):
    rng = np.random.default_rng(width)
    return np.where(rng.random((rows, width)) < lost, np.nan, rng.normal(size=(rows, width)))


def judge(detector, window):
    detector.memory.resize(1)
    return list(detector.detect(window, Cells(np.array([len(window) - 1]), np.array([0]))))


@pytest.mark.parametrize("width", [1, 2, 6, 7])
def test_medians_leave_out_gaps(width):
    table = gappy(300, width, lost=0.5)
    with warnings.catch_warnings(action="ignore"):
        wanted = np.nanmedian(table, axis=1)
    np.testing.assert_allclose(medians(table), wanted)
    np.testing.assert_allclose(_medians_of_few(table.T.copy()), wanted)


def test_the_reading_before_is_found_across_any_gap():
    table = gappy(200, 1, lost=0.9)
    window = Window.of(table)
    for row in range(len(table)):
        assert earlier(window, row, 0) == max(np.flatnonzero(~np.isnan(table[:row])), default=-1)


def test_no_detector_keeps_old_columns_alive():
    columns = Columns.of([("a", "x")])
    judge(Spike(), Window.of([[1.0], [2.0]], columns))
    kept = weakref.ref(columns)
    del columns
    gc.collect()
    assert kept() is None


def test_a_series_that_the_first_release_found_stuck_stays_so():
    detector = Stuck()
    stored = {"value": [4.0], "run": [40], "patience": [80], "stuck": [True]}
    detector.memory.restore({name: np.array(each) for name, each in stored.items()})
    [verdict] = judge(detector, Window.of([[4.0]] * 3))
    assert (verdict.status, verdict.reason) == (Status.SUSPECT, "stuck")
