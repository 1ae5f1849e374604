"""The families and formats that `init` finds, and the file that it writes."""

import random
from typing import ClassVar

import pytest
import yaml

from household import START, Capture, household, iso, run
from init_rig import init, steady
from plant import Edge, metric
from sensorgate.api import Decoder, Reading, Rejected
from sensorgate.loading.configuration import load_config
from sensorgate.plugin_host import registry
from sensorgate.tools.init import traffic


def test_all_seven_families_are_recognised_and_nothing_else(tmp_path):
    streams, _ = init(household(), tmp_path)
    assert {name: (stream["preset"], stream["period"]) for name, stream in streams.items()} == {
        "zigbee2mqtt": ("zigbee2mqtt", "1m"),
        "tasmota": ("tasmota", "5m"),
        "tasmota_30s": ("tasmota", "30s"),
        "esphome": ("esphome", "1m"),
        "shelly": ("shelly", "1m"),
        "shelly_30s": ("shelly", "30s"),
        "ttn": ("ttn", "15m"),
        "chirpstack": ("chirpstack", "10m"),
        "rtl_433": ("rtl_433", "48s"),
    }
    assert len((tmp_path / "made.yaml").read_text().splitlines()) < 60


@pytest.mark.parametrize(
    ("topics", "payload", "expected"),
    [
        (["dev/a/data", "dev/b/data"], {"t": 1}, {"topics": ["dev/{node}/data"]}),
        (["dev/a/telemetry"], {"t": 1}, {"topics": ["dev/{node}/telemetry"]}),
        (["x/n/a", "x/s/a", "x/s/b"], {"t": 1}, {"topics": ["x/{node}/{node}"]}),
        (["home/hall/temp", "home/hall/rh"], "4.5", {"topics": ["home/{node}/{field}"]}),
        (
            ["home/a/temp/state", "home/b/temp/state"],
            "4.5",
            {"topics": ["home/{node}/{field}/state"]},
        ),
        (["/home/a"], {"t": 1}, {"topics": ["/home/{node}"]}),
        (
            ["packs/a"],
            [{"bn": "a:", "n": "t", "v": 1}],
            {"topics": ["packs/{node}"], "decoder": "senml"},
        ),
        (["lines"], "air,room=a t=1", {"topics": ["lines"], "decoder": "influx"}),
        (
            ["roof/116100000001/0/yieldtotal"],
            "4.5",
            {"preset": "opendtu", "topics": ["roof/+/+", "roof/+/+/+"]},
        ),
        (["solar/ac/power"], "4.5", {"topics": ["solar/{node}/{field}"]}),
        (["wx"], "PASSKEY=1&stationtype=x&tempf=50", {"preset": "ecowitt", "topics": ["wx"]}),
        (["z2m/a"], {"t": 1}, {"preset": "zigbee2mqtt", "topics": ["z2m/#"]}),
        (
            ["barn/tele/a/SENSOR"],
            {"A": {"T": 1}},
            {"preset": "tasmota", "topics": ["barn/tele/{node}/SENSOR", "barn/tele/{node}/LWT"]},
        ),
        (
            ["a/tele/SENSOR"],
            {"A": {"T": 1}},
            {"preset": "tasmota", "topics": ["{node}/tele/SENSOR", "{node}/tele/LWT"]},
        ),
    ],
)
def test_layouts_and_formats(tmp_path, topics, payload, expected):
    capture = Capture()
    for topic in topics:
        steady(topic, 60, lambda time: payload, capture=capture)
    streams, _ = init(capture, tmp_path)
    (stream,) = streams.values()
    assert stream == expected | {"period": "10s" if stream.get("preset") == "opendtu" else "1m"}


def test_a_pattern_does_not_take_in_topics_of_another_format(tmp_path):
    capture = Capture()
    for node in "abc":
        steady(f"dev/{node}/data", 60, capture=capture)
        capture.send(5, f"dev/{node}/log", "booted after a brown-out")
    steady("mix/one", 60, capture=capture)
    steady("mix/two", 60, lambda time: "air t=1", capture=capture)
    streams, said = init(capture, tmp_path)
    assert [stream["topics"] for stream in streams.values()] == [
        ["dev/{node}/data"],
        ["mix/one"],
        ["mix/two"],
    ]
    assert "'dev/a/log' and 2 like it" in said


def test_a_status_topic_with_readings_is_not_taken_for_a_device_family(tmp_path):
    capture = (
        steady("boiler/status", 60)
        .send(0, "homeassistant/status", "online")
        .send(1, "nas/online", "true")
    )
    streams, _ = init(capture, tmp_path)
    assert not any("preset" in stream for stream in streams.values())
    assert streams["boiler"]["topics"] == ["boiler/status"]


def test_node_and_time_are_found_in_the_payload(tmp_path):
    capture = Capture()
    for number, time in enumerate(range(0, 900, 10)):
        payload = {
            "id": number,
            "meta": {"device_id": f"d{number % 3}"},
            "taken": iso(time),
            "t": 1.5,
        }
        capture.send(time + 2, "uplink", payload)
    streams, _ = init(capture, tmp_path)
    assert streams["uplink"]["decoder"] == {
        "use": "json",
        "node": "meta.device_id",
        "time": "taken",
    }
    assert streams["uplink"]["period"] == "30s"


def test_own_timestamps_give_the_period_of_readings_sent_in_batches(tmp_path):
    batch = lambda time: [{"ts": START + time - age, "t": 1} for age in range(0, 300, 20)]  # noqa: E731
    assert init(steady("logger/a", 300, batch), tmp_path)[0]["logger"]["period"] == "20s"


class Acme(Decoder):
    """A third party's family."""

    preset: ClassVar = {"topics": ["acme/{node}/hex"], "period": "1h"}

    def decode(self, message):
        return [Reading({"depth": int(message.payload, 16)})]


class Greedy(Decoder):
    """One that claims every topic, and understands none."""

    preset: ClassVar = {"topics": ["#"], "period": "1h"}

    def decode(self, message):
        raise Rejected("no") if message.payload else KeyError()


def test_a_third_partys_preset_is_recognised(tmp_path, monkeypatch):
    added = {"acme": Acme, "greedy": Greedy}
    known = registry.installed()
    load = registry._import
    monkeypatch.setattr(registry, "installed", lambda: known | dict.fromkeys(added, ()))
    monkeypatch.setattr(registry, "_import", lambda name: added.get(name) or load(name))
    capture = steady("lab/a", 60, capture=steady("acme/well/hex", 120, lambda time: "ff")).send(
        1, "empty", ""
    )
    streams, _ = init(capture, tmp_path)
    assert streams == {
        "acme": {"preset": "acme", "period": "2m"},
        "lab": {"topics": ["lab/{node}"], "period": "1m"},
    }


def plant_with_no_birth():
    capture = Capture()
    Edge(capture.send).publish(1, "NDATA", metric(1.5, alias=1))
    return capture


def test_a_running_plant_and_a_sleeping_gx_device_are_recognised(tmp_path):
    capture = plant_with_no_birth()
    capture.send(0, "N/c0619ab10203/system/0/Serial", {"value": "c0619ab10203"}, retain=True)
    assert init(capture, tmp_path)[0] == {
        name: {"preset": name, "period": "10s"} for name in ("sparkplug", "victron")
    }


def test_a_family_whose_extra_is_missing_is_told_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(registry.load("sparkplug"), "needs", {"not_installed": "sparkplug"})
    streams, said = init(steady("lab/a", 60, capture=plant_with_no_birth()), tmp_path)
    assert list(streams) == ["lab"]
    assert "There are sparkplug devices" in said
    assert "sensorgate[sparkplug]" in said


def test_odd_names_stay_names(tmp_path):
    names = [
        "no",
        "007",
        "a: b",
        "x\nprefix: stolen",
        "*",
        "[a]",
        "#'\"\\",
        "\x1b[31m",
        "\u2028",
        "é",
        "<<",
        "~",
        "1e3",
    ]
    capture = Capture()
    for time in range(0, 1800, 10):
        for number in range(len(names) + 1):
            capture.send(time, "in", {"node": f"usual{number}", "t": 1})
        for name in names * (time % 60 == 0):
            capture.send(time, "in", {"node": name, f"{name}x total": 10**6 + time})
    steady(
        "{node}/a",
        60,
        capture=steady("odd/{x}", 60, capture=steady("tab\t/a", 60, capture=capture)),
    )
    _, said = init(capture, tmp_path)
    config = load_config(tmp_path / "made.yaml")
    assert config.prefix == "sensorgate"
    for name in names:
        assert config.streams["in"].ignores(name)
        assert not config.streams["in_1m"].ignores(name)
        assert config.streams["in_1m"].field(name, f"{name}x total").kind == "counter"
    assert config.streams["in_1m"].ignores("usual0")
    assert not config.streams["in"].ignores("usual0")
    assert "\x1b" not in said + (tmp_path / "made.yaml").read_text()


def test_random_traffic_gives_a_valid_file(tmp_path):
    chance = random.Random(8)
    levels = [
        "a",
        "b",
        "",
        "tele",
        "SENSOR",
        "status",
        "sensor",
        "state",
        "{x}",
        "é ",
        "bridge",
        "shellies",
        "$x",
    ]
    payloads = [
        "1",
        "on",
        "",
        "{",
        "[]",
        "[1]",
        '{"id":1e300}',
        '{"":' + "9" * 400 + "}",
        "m v=1",
        '[{"n":"a","v":1}]',
    ]
    for attempt in range(6):
        capture = steady("lab/a", 60)
        for _ in range(25):
            topic = "/".join(chance.choices(levels, k=chance.randint(1, 4)))
            usual = chance.choice(payloads)
            for _ in range(chance.randint(1, 6)):
                capture.send(
                    chance.choice([5, chance.random() * 1800]),
                    topic,
                    chance.choice([usual, *payloads[:2]]),
                )
        (folder := tmp_path / str(attempt)).mkdir()
        assert "lab" in init(capture, folder)[0]


def test_no_secret_is_written_or_shown(tmp_path):
    _, said = init(
        steady("lab/a", 60),
        tmp_path,
        "--url",
        "wss://ann:hunter2@broker.example.com/in?token=hunter2",
    )
    text = (tmp_path / "made.yaml").read_text()
    assert "hunter2" not in text + said
    assert yaml.safe_load(text)["source"] == {
        "url": "wss://broker.example.com:443/in",
        "username": "ann",
        "password_env": "MQTT_PASSWORD",
    }


def test_nothing_is_overwritten(tmp_path):
    capture = steady("lab/a", 60).write(tmp_path)
    mine = tmp_path / "mine.yaml"
    mine.write_text("mine")
    (tmp_path / "link.yaml").symlink_to(tmp_path / "elsewhere")
    for name in ("mine.yaml", "link.yaml"):
        assert "is not overwritten" in run("init", capture, "-o", tmp_path / name, code=1).stderr
    assert mine.read_text() == "mine"
    assert not (tmp_path / "elsewhere").exists()


def test_with_no_readings_it_says_why_and_writes_nothing(tmp_path):
    capture = Capture().send(1, "lamp/set", {"on": True}).write(tmp_path)
    assert "'lamp/set'" in run("init", capture, "-o", tmp_path / "made.yaml", code=1).stderr
    assert not (tmp_path / "made.yaml").exists()


def test_topics_narrow_a_capture_and_the_file_can_go_to_stdout(tmp_path):
    capture = steady("lab/a", 60, capture=steady("yard/a", 60)).write(tmp_path)
    assert list(
        yaml.safe_load(run("init", capture, "-o", "-", "-t", "yard/#").stdout)["streams"]
    ) == ["yard"]


def test_a_huge_capture_is_sampled(tmp_path, monkeypatch):
    monkeypatch.setattr(traffic, "MAX_BYTES", 10_000)
    streams, said = init(steady("lab/a", 1), tmp_path)
    assert streams["lab"]["period"] == "1s"
    assert "only its beginning" in said
