import math

import numpy as np
import pytest

from sensorgate import evaluation
from sensorgate.api import Status
from sensorgate.contracts.capture import capture_line
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.times import format_time
from sensorgate.evaluation import PATTERNS, Grid, View
from sensorgate.evaluation.metrics import resampled_errors
from sensorgate.evaluation.stretch import choose_stretch
from sensorgate.tables.table import open_table

T0 = 1773742500
NAN = math.nan
KNOWN = np.ones((600, 8, 2), bool)


def cube(*values):
    return np.array(values, float).reshape(-1, 1, 1)


def run_lengths(mask):
    edges = np.diff(mask.reshape(len(mask), -1).T.astype(int), prepend=0, append=0)
    return set((np.nonzero(edges < 0)[1] - np.nonzero(edges > 0)[1]).tolist())


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_mask_hides_its_share_of_known_cells_repeatably(pattern):
    known = np.random.default_rng(0).random(KNOWN.shape) < 0.8
    mask = evaluation.hide(known, pattern, 0.03, 3, seed=1)
    assert 0.022 < mask.sum() / known.sum() < 0.038
    assert not (mask & ~known).any()
    assert not mask[[0, -1]].any()
    assert (mask == evaluation.hide(known, pattern, 0.03, 3, seed=1)).all()
    assert (mask != evaluation.hide(known, pattern, 0.03, 3, seed=2)).any()


def test_each_mask_has_its_shape():
    masks = {pattern: evaluation.hide(KNOWN, pattern, 0.1, 12) for pattern in PATTERNS}
    for pattern in ("disjoint", "overlapping", "outage", "blackout"):
        assert run_lengths(masks[pattern]) == {12}
    whole_nodes = {
        pattern for pattern, mask in masks.items() if (mask.any(axis=2) == mask.all(axis=2)).all()
    }
    assert whole_nodes == {"random", "outage", "blackout"}
    assert masks["disjoint"].sum(axis=(1, 2)).max() == 1
    assert set(masks["blackout"].sum(axis=(1, 2))) == {0, 16}
    shared = masks["overlapping"] & (masks["overlapping"].sum(axis=1, keepdims=True) > 1)
    assert shared.sum() >= masks["overlapping"].sum() / 2


def test_faults_are_labelled_exactly_where_readings_changed():
    sound = np.random.default_rng(0).normal(20, 1, KNOWN.shape).round(2)
    sound[::7, 0] = NAN
    sound[:, 1] = 5
    faulty, labels = evaluation.inject(sound, share=0.1, start=100)
    assert ((faulty != sound) & ~np.isnan(sound) == (labels >= 0)).all()
    assert (np.isnan(faulty) == np.isnan(sound)).all()
    assert set(labels.ravel()) == {-1, 0, 1, 2, 3, 4}
    assert (labels[:100] < 0).all()
    assert (labels[:, 1] < 0).all()
    assert np.array_equal(faulty, faulty.round(2), equal_nan=True)
    assert run_lengths(labels == 0) == {1}
    assert np.abs(faulty - sound)[labels == 0].min() > 1.5
    assert (faulty[1:] == faulty[:-1])[(labels == 1)[1:] & ~np.isnan(sound[:-1])].all()


def test_accuracy_by_hand():
    truth = cube(0, 2, 4, 6)
    view = View((4, 1, 1))
    view.value = cube(1, 2, 2, NAN)
    view.low = cube(-1, 1, 1, NAN)
    view.high = cube(2, 3, 2, NAN)
    view.methods = ["", "mine"]
    view.method[:2] = 1
    found = evaluation.accuracy(truth, view, np.ones((4, 1, 1), bool), "mine")
    assert list(vars(found).values()) == pytest.approx(
        [4, 1, math.sqrt(5 / 3), 25, 3 / 8, 0.75, 0.5, 0.5, 2]
    )
    assert math.isnan(evaluation.accuracy(truth, view, np.zeros((4, 1, 1), bool)).mae)


def test_detection_by_hand():
    view = View((6, 1, 1))
    faulty = cube(1, 1, 0, 0, 0, 0) > 0
    view.status[:, 0, 0] = [Status.SUSPECT, 1, Status.REPLACED, Status.SUSPECT, 1, 1]
    assert list(vars(evaluation.detection(view, faulty, ~faulty)).values()) == [
        2,
        0.5,
        0.5,
        0.25,
        1 / 3,
        0.4,
    ]


def test_baselines_and_relative_error_by_hand():
    values = cube(NAN, 1, NAN, NAN, 7, NAN)
    np.testing.assert_array_equal(evaluation.last_value(values), cube(NAN, 1, 1, 1, 7, 7))
    np.testing.assert_array_equal(evaluation.straight_line(values), cube(NAN, 1, 3, 5, 7, 7))
    truth = np.zeros((1, 1, 3))
    estimates = np.array([[[1, 4000, NAN]]])
    baseline = np.array([[[32, 1000, 5]]])
    assert evaluation.relative_error(truth, estimates, baseline, truth == 0) == pytest.approx(0.5)


def test_resampling_weighs_each_part_of_the_slots():
    truth = cube(0, 0, 0, 0)
    estimates = cube(1, -1, 6, NAN)
    baseline = cube(2, 2, 2, 2)
    draws = np.array([[1, 1], [1, 0], [0, 1]], float)
    assert resampled_errors(truth, estimates, baseline, truth == 0, draws) == pytest.approx(
        [1.25, 0.5, 2]
    )


def test_a_run_shows_what_the_engine_published_live_and_in_the_end():
    grid = Grid.of(np.arange(60).reshape(30, 2) + 0.5)
    hidden = np.zeros(grid.values.shape, bool)
    hidden[10:13, 0] = hidden[20:22] = True
    damaged = grid.without(hidden)
    outcome = evaluation.run(damaged, "linear")
    np.testing.assert_array_equal(outcome.live.value, evaluation.last_value(damaged.values))
    np.testing.assert_array_equal(outcome.final.value, grid.values)
    assert (outcome.live.by("last") == hidden).all()
    assert (outcome.final.by("linear") == hidden).all()
    assert (outcome.final.status == np.where(hidden, Status.IMPUTED, Status.MEASURED)).all()
    assert outcome.seconds > 0
    assert not outcome.failures


def test_a_table_and_a_capture_give_the_same_grid(tmp_path):
    # Node b reports at the half period, where plain rounding would make gaps.
    rows = [
        (T0 + 60 * at + late + at % 2 * 2, node, at)
        for at in range(9)
        for node, late in (("a", 1), ("b", 29))
    ]
    table, capture, config = (tmp_path / name for name in ("t.csv", "c.jsonl", "c.yaml"))
    table.write_text(
        "time,node,v,total,door\n"
        + "".join(f"{time},{node},{v},{v},shut\n" for time, node, v in rows)
    )
    capture.write_bytes(
        b"".join(capture_line(time, f"s/{node}", b'{"v": %d}' % v) for time, node, v in rows)
    )
    config.write_text(
        "streams: {s: {topics: [s/+], period: 1m, imputer: last, fields: {total: {kind: counter}}}}"
    )
    for path in (table, capture):
        grid = evaluation.load_grid(path, config=config)
        assert (grid.nodes, grid.fields, grid.times[0]) == (["a", "b"], ["v"], T0)
        assert grid.values[..., 0].T.tolist() == [list(range(9))] * 2
    part = evaluation.load_grid(
        table, 60, format_time(T0 + 120), format_time(T0 + 240), ["tot*"], ["a"]
    )
    assert (part.fields, part.values.ravel().tolist()) == (["total"], [2, 3])
    with pytest.raises(
        UserError, match="no field called 'door' has readings that can be estimated"
    ):
        evaluation.load_grid(table, fields=["door"])


def test_a_long_recording_is_cut_to_its_fullest_stretch_and_nodes(tmp_path):
    rows = (
        [(at, "a") for at in range(400)]
        + [(at, "b") for at in range(200, 300)]
        + [(250, "c"), (10**6, "a")]
    )
    (path := tmp_path / "t.csv").write_text(
        "time,node,v\n" + "".join(f"{T0 + 60 * at},{n},{at}\n" for at, n in rows)
    )
    with open_table(path) as table:
        grid = choose_stretch(table, Grid.of([[0]]).stream, slots=100, series=2)
    assert grid.values[..., 0].T.tolist() == [list(range(200, 300))] * 2
