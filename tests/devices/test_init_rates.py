"""The periods and reporting modes that `init` finds."""

import random

import pytest

from household import Capture, wave
from init_rig import init, steady
from sensorgate.loading.configuration import load_config


def test_a_short_listen_keeps_a_slow_device_out_of_a_fast_stream_and_says_so(tmp_path):
    capture = steady("tele/quick/SENSOR", 10, lambda time: {"A": {"T": 1}}, seconds=120)
    streams, said = init(capture.send(0, "tele/slow/LWT", "Online", retain=True), tmp_path)
    assert (streams["tasmota"]["period"], streams["tasmota_10s"]["only"]) == ("5m", ["quick"])
    assert "Unsure: no node was heard twice" in said
    assert "may have been missed" in said
    assert "# Unsure: no node was heard twice" in (tmp_path / "made.yaml").read_text()


@pytest.mark.parametrize("period", [2, 30, 300])
@pytest.mark.parametrize(("jitter", "loss"), [(0.2, 0), (0.02, 0.3), (0.1, 0.15)])
def test_the_period_survives_jitter_and_loss(tmp_path, period, jitter, loss):
    capture = Capture()
    chance = random.Random(period)
    for node in "abc":
        for step in range(80):
            if chance.random() >= loss:
                capture.send(
                    (step + chance.uniform(-jitter, jitter)) * period,
                    f"lab/{node}",
                    {"t": chance.random()},
                )
    init(capture, tmp_path)
    (stream,) = load_config(tmp_path / "made.yaml").streams.values()
    assert (stream.period, stream.reporting, stream.fields, stream.nodes) == (
        period,
        "periodic",
        {},
        {},
    )


def test_a_lossy_network_stays_one_stream_though_each_node_alone_would_mislead(tmp_path):
    capture = Capture()
    chance = random.Random(4)
    for node in range(30):
        heard = chance.uniform(0.15, 0.9)
        for step in range(10):
            if chance.random() < heard:
                capture.send(
                    step * 20 + node / 2 + chance.uniform(-2, 2),
                    f"lab/{node}",
                    {"t": chance.random(), "v": 3},
                )
    assert list(init(capture, tmp_path)[0].values()) == [
        {"topics": ["lab/{node}"], "period": "20s"}
    ]


def test_a_field_that_is_sampled_on_a_timer_but_sent_on_change_is_held(tmp_path):
    capture = steady("shed/sensor/t/state", 10)
    chance = random.Random(6)
    for number, step in enumerate(sorted(chance.sample(range(180), 40))):
        capture.send(step * 10, "shed/sensor/depth/state", str(number % 5))
    assert init(capture, tmp_path)[0]["esphome"]["fields"] == {"depth": {"reporting": "on_change"}}


def test_a_door_that_opened_once_has_no_period(tmp_path):
    capture = (
        steady("lab/a", 60)
        .send(300, "door/back", {"open": True})
        .send(307, "door/back", {"open": False})
    )
    streams, said = init(capture, tmp_path)
    assert streams["door"] == {"topics": ["door/{node}"], "period": "1m", "reporting": "on_change"}
    assert "whether they report on change: 'back'" in said


def test_streams_are_split_by_rate_and_a_new_node_lands_in_exactly_one(tmp_path):
    capture = Capture()
    chance = random.Random(3)
    for node, period in {"a": 10, "b": 10, "c": 120}.items():
        steady(f"farm/{node}", period, capture=capture)
    for number, time in enumerate(sorted(chance.sample(range(1800), 14))):
        capture.send(time, "farm/gate", {"open": number % 2 == 0})
    init(capture, tmp_path)
    streams = load_config(tmp_path / "made.yaml").streams
    homes = {
        node: [n for n, s in streams.items() if not s.ignores(node)]
        for node in ("a", "b", "c", "gate", "new")
    }
    assert homes == {
        "a": ["farm"],
        "b": ["farm"],
        "c": ["farm_2m"],
        "gate": ["farm_changes"],
        "new": ["farm"],
    }
    assert [stream.reporting for stream in streams.values()] == [
        "periodic",
        "periodic",
        "on_change",
    ]


def test_slow_and_irregular_fields_of_a_periodic_node_are_held(tmp_path):
    capture = steady("shed/sensor/power/state", 10, lambda time: wave(time, 50))
    steady("shed/sensor/wifi/state", 120, lambda time: -60, capture=capture)
    steady("hut/sensor/wifi/state", 10, lambda time: -60, capture=capture)
    capture.send(0, "shed/sensor/version/state", "v2", retain=True)
    init(capture, tmp_path)
    field = load_config(tmp_path / "made.yaml").streams["esphome"].field
    assert [field(*series).reporting for series in (("shed", "power"), ("hut", "wifi"))] == [
        None,
        None,
    ]
    assert field("shed", "wifi").reporting == field("shed", "version").reporting == "on_change"
