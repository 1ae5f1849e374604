import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from scipy.optimize import minimize

from neighbour_rig import climate, make, marked, of_nodes
from sensorgate.api import Cells, Span, Status, Window
from sensorgate_plugins.aggregators._fuzzy import (
    Nodes,
    c_means,
    clusters_for_coverage,
    slot_weights,
)
from sensorgate_plugins.outliers._support import support_degree, support_matrix

nan = np.nan


def room(slots=120, nodes=6):
    return climate(slots, nodes)[..., 0]


def flagged(table, window=None, **options):
    """The (row, column) pairs that `support` marks, slot by slot."""
    window = window or Window.of(table)
    detector = make("support", window, **options)
    found = set()
    for row in range(len(table)):
        columns = np.flatnonzero(~np.isnan(table[row]))
        for verdict in detector.detect(
            window.until(row), Cells(np.full(len(columns), row), columns)
        ):
            assert verdict.status == Status.SUSPECT
            window = marked(window, verdict.cells.rows, verdict.cells.columns)
            found |= set(
                zip(verdict.cells.rows.tolist(), verdict.cells.columns.tolist(), strict=True)
            )
    return found


def clusters(window, aggregator=None, slots=20, revised=False, **options):
    span = Span(0, 0, window.values[-slots:], window.status[-slots:], window, revised)
    messages = list((aggregator or make("sdaf", window, **options)).aggregate(span))
    (found,) = json.loads(json.dumps(messages[-1].payload, allow_nan=False))["fields"].values()
    return found


def each(cluster, detail):
    return [member[detail] for member in cluster["members"].values()]


def test_support_is_the_mean_pearson_correlation():
    block = np.random.default_rng(0).normal(size=(16, 5)).cumsum(axis=0)
    block -= block.mean(axis=0)
    assert support_degree(support_matrix(block, 1e-6)) == pytest.approx(
        np.corrcoef(block.T).mean(axis=0)
    )


def test_a_pair_is_compared_on_the_slots_that_both_have():
    block = np.array([[1, 2, 0], [2, 1, 50], [nan, 9, -50], [4, 4, 100]])
    assert support_matrix(block, 1e-6)[0, 1] == pytest.approx(
        np.corrcoef([1, 2, 4], [2, 1, 4])[0, 1]
    )


def test_flat_series_support_each_other_and_not_one_that_moves():
    block = np.c_[np.full((9, 2), 5.0), 5 + np.linspace(-1, 1, 9)]
    assert support_matrix(block, 0.01)[0] == pytest.approx([1, 1, 0], abs=0.02)


def test_healthy_nodes_are_left_alone_moving_flat_or_noisy():
    noise = np.random.default_rng(0).normal(20, 1, (120, 6))
    assert flagged(room()) == flagged(np.full((40, 4), -3.0)) == flagged(noise) == set()


def test_an_outlier_is_flagged_and_the_readings_after_it_are_not():
    table = room()
    table[50, 2] += 15
    table[54, 2] -= 15
    assert flagged(table) == {(50, 2), (54, 2)}


def test_a_constant_offset_is_flagged():
    assert flagged(room() + np.array([0, 0, 0, 30, 0, 0])) == {(row, 3) for row in range(120)}


def test_a_stuck_node_is_flagged_while_the_others_move():
    table = room()
    table[60:, 1] = table[60, 1]
    rows, columns = np.transpose(list(flagged(table)))
    assert set(columns) == {1}
    assert len(rows) > 30


def test_a_change_that_all_share_is_no_outlier():
    table = room()
    table[60:] += 25
    assert flagged(table) == set()


def test_two_nodes_cannot_outvote_each_other():
    table = room(nodes=2)
    table[50, 0] += 50
    assert flagged(table) == set()


def test_nodes_are_judged_by_their_own_neighbourhood():
    table = np.c_[room(nodes=8), 40 - room(nodes=4)]
    placed = of_nodes(table[..., None], [(x, 0) for x in [*range(8), *range(100, 104)]])
    assert flagged(table, placed, neighbours=3) == flagged(table, neighbours=3) == set()
    assert {column for _, column in flagged(table, neighbours=11)} >= {8, 9, 10, 11}


def test_a_late_reading_is_judged_in_its_own_slot():
    table = room()
    table[50, 2] += 15
    window = Window.of(table)
    (verdict,) = make("support", window).detect(
        window, Cells(np.array([50, 51, 119]), np.array([2, 1, 2]))
    )
    assert verdict.cells.rows.tolist() == [50]


def test_entropy_weights_by_hand():
    # The proportions are (1/2, 1/2), (0, 1) and (1/4, 3/4), with entropies of 1, 0 and 0.8113 bits.
    readings = np.array([[2.0, 0, 1], [2, 4, 3]])
    assert slot_weights(readings) == pytest.approx(np.array([0, 1, 0.1887]) / 1.1887, abs=1e-4)
    assert slot_weights(readings - 40) == pytest.approx(slot_weights(readings))


def test_c_means_finds_the_minimum_of_its_objective():
    random = np.random.default_rng(0)
    readings = random.normal(size=(9, 3)) + np.repeat([0, 4], [4, 5])[:, None]
    trust = random.uniform(0.2, 1, 9)

    def objective(free):
        first = 1 / (1 + np.exp(-free[6:]))
        squares = (readings - free[:6].reshape(2, 1, 3)) ** 2 @ slot_weights(readings)
        return (trust * np.array([first, 1 - first]) ** 2 * squares).sum()

    best = minimize(objective, np.r_[0, 0, 0, 4, 4, 4, np.zeros(9)], tol=1e-10).x
    found = c_means(Nodes(readings, trust), 2, strays=np.zeros(9, bool))
    assert found.membership[0] == pytest.approx(1 / (1 + np.exp(-best[6:])), abs=1e-3)


def test_the_number_of_clusters_from_coverage():
    assert clusters_for_coverage(100, 30, 0.9) == 9  # ln 0.1 / ln(1 - 0.2338) = 8.6
    assert clusters_for_coverage(100, 90, 0.9) == 1
    assert len(clusters(Window.of(room(nodes=12)), side=100, radio_range=50)) == 3


@pytest.mark.parametrize("options", [{"side": 10}, {"side": 10, "radio_range": 3, "clusters": 2}])
def test_options_that_contradict_are_refused(options):
    with pytest.raises(msgspec.ValidationError, match="side and radio_range"):
        make("sdaf", Window.of(room()), **options)


def test_nodes_that_stand_apart_get_clusters_of_their_own():
    table = np.c_[room(nodes=4) + 10, room(nodes=5) - 30]
    cold, warm = clusters(Window.of(table))
    assert (list(cold["members"]), list(warm["members"])) == (
        ["n4", "n5", "n6", "n7", "n8"],
        ["n0", "n1", "n2", "n3"],
    )
    assert (cold["value"], warm["value"]) == pytest.approx(
        (table[-20:, 4:].mean(), table[-20:, :4].mean())
    )
    assert len(clusters(Window.of(room(nodes=12)))) == 1


def test_a_faulty_node_gets_no_weight_and_is_not_hidden():
    table = room()
    table[:, 5] = 122
    (cluster,) = clusters(Window.of(table))
    assert each(cluster, "weight") == [0.2] * 5 + [0]
    assert cluster["value"] == pytest.approx(table[-20:, :5].mean())
    assert cluster["with_suspect"] > cluster["value"]


def two_wings():
    """Even nodes stand in the west and odd ones in the east."""
    return [(100 * (node % 2) + node, 0) for node in range(8)]


def test_positions_split_nodes_that_read_alike():
    alike = room(nodes=8) - 0.2 * np.arange(8)
    found = clusters(of_nodes(alike[..., None], two_wings()))
    assert sorted(list(cluster["members"]) for cluster in found) == [
        ["n0", "n2", "n4", "n6"],
        ["n1", "n3", "n5", "n7"],
    ]


@pytest.mark.parametrize("options", [{}, {"clusters": 2}, {"clusters": 5}])
@pytest.mark.parametrize("placed", [False, True])
@pytest.mark.parametrize("stuck", [2, 5])
def test_a_stuck_node_never_gets_a_cluster_to_itself(options, placed, stuck):
    table = room(nodes=8)
    table[:, stuck] = 122
    window = of_nodes(table[..., None], two_wings()) if placed else Window.of(table)
    found = clusters(window, **options)
    (members,) = [each["members"] for each in found if f"n{stuck}" in each["members"]]
    assert members[f"n{stuck}"]["weight"] == 0
    assert members[f"n{stuck}"]["trust"] < 0.1
    assert max(cluster["value"] for cluster in found) < 40
    if placed:
        assert list(members) == [f"n{node}" for node in range(stuck % 2, 8, 2)]


def test_members_that_all_disagree_all_count():
    table = np.sin(np.arange(120)[:, None] / 3 + np.arange(4) * np.pi / 2) + np.arange(4)
    (cluster,) = clusters(Window.of(table))
    assert max(each(cluster, "support")) < 0.6
    assert cluster["value"] == pytest.approx(table[-20:].mean())


def test_trust_and_weights_by_hand():
    window = marked(Window.of(np.tile([10.0, 11, 12], (20, 1))), slice(0, 8), 2)
    late = replace(window, delays=np.tile(np.float32([1, 1, 4]), (20, 1)))
    for seen, theta in ((window, 1), (late, 2)):
        (cluster,) = clusters(seen)
        trust = [21 / 22, 21 / 22, 13 / (12 + theta * 8 + 2)]
        assert each(cluster, "trust") == pytest.approx(trust, abs=1e-4)
        assert cluster["value"] == pytest.approx(np.average([10, 11, 12], weights=trust))
        assert cluster["statuses"] == {"measured": 52, "suspect": 8}


def test_a_repaired_node_regains_trust():
    table = room(slots=1000)
    table[:400, 0] = 122
    window = Window.of(table)
    aggregator = make("sdaf", window, half_life=100)
    trust = [
        each(clusters(window.until(row), aggregator)[0], "trust")[0] for row in range(19, 1000, 20)
    ]
    assert trust[19] < 0.01
    assert trust[-1] > 0.97


def test_revised_and_overlapping_spans_count_each_reading_once():
    window = Window.of(room())
    aggregator = make("sdaf", window, half_life=1e12)
    for row, revised in ((99, False), (104, False), (99, True), (109, False)):
        clusters(window.until(row), aggregator, revised=revised)
    assert aggregator.memory.normal == pytest.approx(30)


@pytest.mark.parametrize("options", [{}, {"clusters": 3}])
@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (2, 2), (30, 1), (30, 7)])
def test_constant_negative_and_tiny_windows(shape, options):
    table = np.full(shape, -4.5)
    table[1::3, ::2] = nan
    assert [cluster["value"] for cluster in clusters(Window.of(table), **options)] == [-4.5]
    assert flagged(table) == set()


def test_an_empty_span_gives_no_message():
    window = Window.of(np.full((9, 4), nan))
    assert (
        list(make("sdaf", window).aggregate(Span(0, 0, window.values, window.status, window))) == []
    )
