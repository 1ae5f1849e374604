"""Detectors rest while a small stream's readings are ordinary, and that changes no verdict."""

import numpy as np

from detection_rig import PERIOD, Site, room
from sensorgate.engine.stages import detection

SLOTS = 900


def troubled(seed):
    """A room's readings with a fault of each kind, and a tenth of them lost."""
    rng = np.random.default_rng(seed)
    values = np.array(room(SLOTS, seed)).round(rng.choice([1, 2]))
    stuck, noisy, offset, spike, code = 300 + 110 * rng.permutation(5) + rng.integers(30, size=5)
    values[stuck : stuck + 60] = values[stuck]
    values[noisy : noisy + 40] += rng.normal(0, 1, 40).round(2)
    values[offset : offset + 30] += 6
    values[spike] += 9
    values[code] = rng.choice([-127, 85, 1234, 12.5])
    return [None if rng.random() < 0.1 else value for value in values.tolist()]


def run(seed):
    rng = np.random.default_rng(seed)
    site = Site(settings={"sentinels": [12.5]}, durable=True)
    values = troubled(seed)
    late = set(rng.integers(SLOTS - 5, size=6).tolist())
    restarts = set(rng.integers(SLOTS, size=4).tolist())
    for slot, value in enumerate(values):
        site.feed([None if slot in late else value])
        if slot - 3 in late and values[slot - 3] is not None:
            site.send_late(slot - 3, values[slot - 3])
        if slot in restarts:
            site.stop()
            site.restart()
    return site.collect()


def calls(site):
    return {plugin.name: plugin.calls for plugin in site.engine.report()[0].plugins}


def test_the_messages_are_the_same_as_without_rests(monkeypatch):
    resting = run(seed=0)
    monkeypatch.setattr(detection, "WIDEST", 0)
    awake = run(seed=0)
    assert len({reason for _, reason in awake.flags().values()}) >= 4
    assert resting.messages == awake.messages


def test_a_sound_sensor_seldom_needs_a_detector():
    site = Site().feed(room(300))
    before = calls(site)
    after = calls(site.feed(room(500)[300:]))
    for name in ("sentinel", "range", "spike", "stuck", "noise", "drift"):
        assert after[name] - before[name] < 50
    assert after["counter"] == before["counter"]


def test_a_late_error_code_wakes_them():
    values = room(300)
    site = Site().feed([*values[:295], None, *values[296:]])
    site.send_late(295, -127)
    site.advance(301 * PERIOD)
    assert site.replaced() == [295]


def test_a_probe_that_leaves_the_soil_is_flagged_at_once():
    site = Site("soil_moisture", outliers=["dry"])
    site.feed([value + 15 for value in room(200)] + [0.1, 0.2])
    assert site.suspect("dry", live=True) == {200, 201}
