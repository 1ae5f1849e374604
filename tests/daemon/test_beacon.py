"""Whom the beacon charges with memory, on a clock and a scale that the test holds."""

from types import SimpleNamespace

import pytest

from sensorgate.daemon.worker import beacon as module
from sensorgate.daemon.worker.beacon import Beacon

MB = 2**20
LIMIT = 400 * MB


class Process:
    def __init__(self, beacon):
        self.beacon = beacon
        self.now = 1.0
        self.size = 60 * MB
        self.weighings = 0

    def usage(self, _):
        self.weighings += 1
        return SimpleNamespace(ru_maxrss=self.size // 1024)

    def call(self, name, seconds, takes=0):
        self.beacon.enter(f"lab/imputer/{name}")
        self.now += seconds
        self.size += takes
        return self.beacon.leave()


@pytest.fixture
def process(monkeypatch):
    process = Process(Beacon.create())
    monkeypatch.setattr(module, "perf_counter", lambda: process.now)
    monkeypatch.setattr(module.resource, "getrusage", process.usage)
    process.beacon.weigh_from(LIMIT // 2)
    yield process
    process.beacon.close()


def test_quick_calls_are_timed_and_seldom_weighed(process):
    assert [process.call("a", 1e-5) for _ in range(1000)] == pytest.approx([1e-5] * 1000)
    assert process.weighings <= 3


@pytest.mark.parametrize("leak", [MB // 10, 5 * MB, 30 * MB, 300 * MB])
def test_a_leak_of_any_pace_is_charged_to_its_plugin_and_not_to_a_slow_neighbour(process, leak):
    while process.size < LIMIT:
        process.call("leaky", leak / 2e9, leak)
        process.call("slow", 0.02)
    scene = process.beacon.look()
    assert scene.hog == "lab/imputer/leaky"
    assert scene.hog_bytes > 0.45 * LIMIT


def test_what_the_engine_takes_between_calls_is_charged_to_nobody(process):
    while process.size < LIMIT:
        process.now += 0.03
        process.size += 50 * MB
        process.call("slow", 0.02)
    assert process.beacon.look().hog is None
