"""What `auto` keeps: across restarts, late readings, reused columns and many series."""

import tracemalloc
from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from engine_rig import Rig
from imputation_rig import Host, climate
from sensorgate.api import Cells, Columns, Status, Window
from sensorgate_plugins.imputers._auto.models import Models
from sensorgate_plugins.imputers._auto.unbroken import Unbroken


def report(rig, truth, slots, silent=()):
    for slot in slots:
        for node, value in enumerate(truth[slot].tolist()):
            if node not in silent:
                rig.send(10 * slot, f"n{node}", x=value)


def test_the_first_slot_after_a_restart_is_as_good_as_any():
    truth = climate(130)
    rig = Rig(durable=True, outliers=[])
    report(rig, truth, range(120))
    rig.stop()
    rig.restart()
    report(rig, truth, range(120, 130), silent=[0])
    live = rig.advance(1300).live("n0")
    assert np.allclose(
        [live[10 * slot]["fields"]["x"] for slot in range(120, 130)], truth[120:, 0], atol=0.1
    )


def test_little_is_stored():
    host = Host(climate(50)).learn(range(50))
    assert sum(array[0].nbytes for array in host.plugin.memory.arrays().values()) < 100
    assert not host.plugin.save()


def test_a_full_window_and_no_memory_serve_a_long_gap_at_once():
    truth = climate(nodes=100)
    host = Host(truth)
    host.values[290:, 77] = np.nan
    assert abs(host.live(299).value[0] - truth[299, 77]) < 0.1


def test_a_column_that_goes_to_another_series_is_not_taken_for_the_old_one():
    host = Host(climate(120, nodes=2)).learn(range(100))
    last = host.values[99, 0]
    host.values[:, 1] = 30 + np.arange(120) % 2
    host.values[100:, 0] = np.nan
    host.columns = replace(host.columns, born=np.array([0, 100]))
    host.plugin.memory.forget([1])
    assert abs(host.live(100).value[0] - last) < 0.15


def test_suspect_neighbours_are_not_used():
    host = Host(climate(120, nodes=2)).learn(range(100))
    host.values[100, 0] = np.nan
    host.values[100, 1] = host.values[99, 1] + 0.6
    window = host.window(100)
    status = window.status.copy()
    status[-1, 1] = Status.SUSPECT
    host.window = lambda slot: replace(window, status=status)
    assert abs(host.live(100).value[0] - host.values[99, 0]) < 0.15


def test_a_node_that_is_always_late_is_learnt_all_the_same():
    truth = climate(121, nodes=3)
    host = Host(truth)
    for slot in range(2, 120):
        host.values[: slot - 1, 0] = truth[: slot - 1, 0]
        host.values[slot - 1 :, 0] = np.nan
        estimates = host.live(slot)
    assert abs(estimates.value[0] - truth[119, 0]) < 0.1


def test_a_revision_uses_what_the_neighbours_have_sent_late():
    truth = climate(120)
    host = Host(truth)
    host.values[85:105] = np.nan
    host.learn(range(120))
    host.values[85:105, 1:] = truth[85:105, 1:]
    window = host.window(119)
    estimates = host.plugin.impute(
        window, window.gaps(Cells(np.arange(85, 105), np.zeros(20, int)))
    )
    assert np.allclose(estimates.value, truth[85:105, 0], atol=0.1)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(2, 60))
def test_the_unbroken_past_agrees_with_the_window_however_that_changes(seed, length):
    random = np.random.default_rng(seed)
    past = Unbroken(length)
    columns = Columns.of([("a", "x"), ("b", "x")])
    truth = random.normal(50, 10, (161, 2))
    values = np.where(random.random(truth.shape) < 0.4, np.nan, truth)
    for slot in [*np.flatnonzero(random.random(160) < 0.9).tolist(), 160]:
        cell = max(0, slot - random.integers(50)), random.integers(2)
        values[cell] = truth[cell] if np.isnan(values[cell]) else np.nan
        window = Window.of(values[max(0, slot + 1 - length) : slot + 1], columns, slot=slot)
        changed = Cells(np.array([cell[0] - window.first_slot]), np.array([cell[1]]))
        past.follow(replace(window, changed=changed[changed.rows >= 0]))
    span = slice(past.newest + 1 - length, past.newest + 1)
    known = ~np.isnan(window.values.T)
    kept = past.origin[:, None] + past.levels[:, span] * past.unit[:, None]
    assert np.array_equal(past.ages[:, span] == 0, known)
    assert np.allclose(kept[known], window.values.T[known], atol=1e-4)
    assert np.isfinite(past.levels).all()


def test_among_a_thousand_series_the_nearest_are_found_with_few_fits_and_little_memory(monkeypatch):
    truth = np.concatenate([climate(60, nodes=4, seed=room) for room in range(250)], axis=1)
    places = np.column_stack([np.arange(1000) // 4, np.zeros(1000)])
    host = Host(truth, columns=Columns.of([(f"n{at}", "x") for at in range(1000)], position=places))
    host.values[50:, 500] = np.nan
    fits = []
    fit = Models.fit
    monkeypatch.setattr(Models, "fit", lambda *given: fits.append(fit(*given)))
    tracemalloc.start()
    try:
        estimates = host.learn(range(59)).live(59)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert abs(estimates.value[0] - truth[59, 500]) < 0.25
    assert len(fits) < 60
    assert peak < 20_000 * 1000


def test_many_short_gaps_at_once_follow_the_neighbours_or_the_field_that_did_come():
    temperature = climate(160, nodes=60)
    temperature[:, 0] = climate(160, nodes=1, seed=1)[:, 0]
    temperature[159, 0] += 0.4
    truth = np.stack([temperature, 110 - 2 * temperature], axis=2)
    values = truth.copy()
    values[1:150][np.random.default_rng(0).random((149, 60)) < 0.05] = np.nan
    values[[120, 130, 140, 150], 0] = np.nan
    values[158:, 1:46] = np.nan
    values[159, 0, 0] = np.nan
    series = [(f"n{node}", field) for node in range(60) for field in "xy"]
    host = Host(values.reshape(160, -1), columns=Columns.of(series))
    for slot in range(159):
        host.live(slot)
    lost = np.isnan(host.values[159])
    errors = abs(host.live(159).value - truth[159].ravel()[lost])
    moves = abs(truth[159] - truth[157]).ravel()[lost]
    assert errors[0] < 0.3 * abs(truth[159, 0, 0] - truth[158, 0, 0])
    assert np.median(errors[1:] / moves[1:]) < 0.7  # though three neighbours in four are silent
