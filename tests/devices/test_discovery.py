"""What devices announce to Home Assistant, and what `init` and the engine make of it."""

import json
import random

import pytest
import yaml

from engine_rig import Rig
from household import Capture, as_bytes, run, wave
from sensorgate.api import Declared, Message, Reading
from sensorgate.discovery import Catalogue, catalogue
from sensorgate.discovery.templates import Shown, shown_by

CONFIG = "homeassistant/sensor/a/config"


def knowing(config, topic=CONFIG):
    known = Catalogue("sensorgate")
    assert known.learn(topic, as_bytes(config))
    return known


def described(known, topic, fields, declared=None):
    reading = Reading(fields, declared=declared)
    known.describe(Message(topic, b""), reading)
    return reading


@pytest.mark.parametrize(
    ("template", "shown"),
    [
        ("{{ value_json.a.b }}", Shown("a.b", True)),
        ("{{value_json['a-b'][0][\"c\"] | float(0) | round(1)}}", Shown("a-b.0.c", True)),
        ("{{ value_json.get('a', None) | is_defined }}", Shown("a", True)),
        ("{%- if 'a' in value_json -%}{{ value_json.a }}{%- endif %}", Shown("a", True)),
        ("{{ value | int }}", Shown("", True)),
        ("{{ value_json.wh | float / 1000 }}", Shown("wh", False)),
        ("{{ value_json.f | multiply(0.1) }}", Shown("f", False)),
        ("{{ value_json.a + value_json.b }}", None),
    ],
)
def test_templates(template, shown):
    assert shown_by(template) == shown


def test_abbreviations_and_the_base_topic():
    config = {
        "~": "shed",
        "stat_t": "~/e",
        "name": "Shed Energy",
        "unit_of_meas": "kWh",
        "dev_cla": "energy",
        "stat_cla": "total_increasing",
        "dev": {"ids": "1", "name": "Shed"},
    }
    reading = described(knowing(config), "shed/e", {"e": 1})
    assert reading.declared == {"e": Declared("kWh", "energy", "counter", title="Energy")}
    assert reading.title == "Shed"


def test_a_device_with_its_components_and_their_removal():
    components = {
        "t": {"p": "sensor", "val_tpl": "{{ value_json.t }}", "unit_of_meas": "°F"},
        "low": {"p": "binary_sensor", "val_tpl": "{{ value_json.low }}", "dev_cla": "battery"},
        "wh": {"p": "sensor", "val_tpl": "{{ value_json.wh / 1000 }}", "unit_of_meas": "kWh"},
        "reboot": {"p": "button"},
    }
    topic = "homeassistant/device/a/config"
    known = knowing({"stat_t": "+/+/tag", "cmps": components}, topic)
    restored = Catalogue("sensorgate")
    restored.load(json.loads(json.dumps(known.save())))
    fields = {"t": 1, "low": 0, "wh": 5}
    assert described(restored, "home/hall/tag", fields).declared == {
        "t": Declared(unit="°F"),
        "low": Declared(kind="state"),
        "wh": Declared(),
    }
    restored.learn(topic, b"")
    assert described(restored, "home/hall/tag", fields).declared is None


def test_an_entity_whose_value_is_absent_takes_no_other_field():
    known = knowing({"stat_t": "a", "val_tpl": "{{ value_json.cell.u }}", "unit_of_meas": "mV"})
    mains = {"stat_t": "a", "val_tpl": "{{ value_json.u }}", "unit_of_meas": "V"}
    known.learn("homeassistant/sensor/b/config", as_bytes(mains))
    assert described(known, "a", {"u": 230}).declared == {"u": Declared(unit="V")}


def test_what_the_decoder_declared_stands():
    known = knowing({"stat_t": "a", "unit_of_meas": "W", "name": "Load"})
    reading = described(known, "a", {"p": 1}, {"p": Declared(unit="kW")})
    assert reading.declared == {"p": Declared(unit="kW", title="Load")}


def test_our_own_messages_are_not_read():
    assert not knowing({"stat_t": "sensorgate/x"}).entities("sensorgate/x")
    assert not knowing({"stat_t": "other/x", "o": {"name": "sensorgate"}}).entities("other/x")


def test_it_is_bounded(monkeypatch):
    monkeypatch.setattr(catalogue, "MAX_ENTITIES", 3)
    known = Catalogue("sensorgate")
    for number in range(9):
        known.learn(f"homeassistant/sensor/{number}/config", as_bytes({"stat_t": "a"}))
    assert len(known.entities("a")) == 3


def test_no_message_trips_it():
    chance = random.Random(2)
    keys = ["~", "stat_t", "val_tpl", "dev", "ids", "name", "cmps", "p", "o", "stat_cla"]

    def anything(depth):
        if depth and chance.random() < 0.6:
            return {key: anything(depth - 1) for key in chance.sample(keys, 6)}
        return chance.choice([None, 1, "", "a", "~", "+", "sensor", "{{ value_json[ }}", [], [[]]])

    known = Catalogue("sensorgate")
    for _ in range(600):
        platform = chance.choice(["sensor", "device"])
        assert known.learn(f"homeassistant/{platform}/a/config", as_bytes(anything(3)))
        assert described(known, "a", {"x": 1}).fields == {"x": 1}


@pytest.mark.parametrize(
    ("topics", "fields"),
    [
        (["x/{0}/t", "x/{0}/h"], ["t", "h"]),
        (["x/{0}/0/t", "x/{0}/1/t", "x/{0}/h"], ["0/t", "1/t", "h"]),
        (["homeassistant/sensor/{0}_t/state", "homeassistant/sensor/{0}_h/state"], ["t", "h"]),
    ],
)
def test_init_makes_each_device_one_node_with_its_own_name(tmp_path, topics, fields):
    capture = Capture()
    names = {"a1": "Attic", "b2": "Barn"}
    for device, name in names.items():
        for number, topic in enumerate(topics):
            config = {"stat_t": topic.format(device), "dev": {"ids": device, "name": name}}
            capture.send(0, f"homeassistant/sensor/{device}/{number}/config", config, retain=True)
            for time in range(1, 400, 60):
                capture.send(time, topic.format(device), wave(time, 20))
    run("init", capture.write(tmp_path), "-o", tmp_path / "made.yaml")
    cleaned = capture.clean(tmp_path, tmp_path / "made.yaml")
    assert cleaned.names == {(name, field) for name in names.values() for field in fields}


def test_a_thermostat_and_a_humidifier_describe_each_of_their_topics():
    config = {
        "~": "hall",
        "name": None,
        "curr_temp_t": "~/state",
        "curr_temp_tpl": "{{ value_json.now }}",
        "temp_stat_t": "~/state",
        "val_tpl": "{{ value_json.want }}",
        "act_t": "~/doing",
        "act_tpl": "{{ value }}",
        "temp_unit": "F",
    }
    known = knowing(config, "homeassistant/climate/hall/config")
    assert described(known, "hall/state", {"now": 68, "want": 70}).declared == {
        "now": Declared("°F", "temperature", title="Temperature"),
        "want": Declared("°F", kind="state", title="Target temperature"),
    }
    assert described(known, "hall/doing", {"value": "idle"}).declared["value"].kind == "state"
    config = {"name": "Dryer", "curr_hum_t": "d/rh", "hum_stat_t": "d/want"}
    known = knowing(config, "homeassistant/humidifier/d/config")
    assert described(known, "d/rh", {"rh": 60}).declared == {
        "rh": Declared("%", "humidity", title="Dryer humidity")
    }


def test_a_device_that_no_stream_hears_is_told_once_with_a_line_that_reads_it():
    def announce(rig, at):
        for device, name, topic in (
            ("Heat pump", "t", "n/77aa/flow/state"),
            ("Heat pump", "e", "n/77aa/energy/state"),
            ("Shed", "t", "sensors/shed"),
            ("Shed", "up", "elsewhere/uptime"),
        ):
            config = {"stat_t": topic, "unit_of_meas": "kWh", "dev": {"name": device}}
            rig.publish(
                at, f"homeassistant/sensor/{device}/{name}/config", json.dumps(config), True
            )
        rig.advance(at + 1).advance(at + 30)

    rig = Rig(durable=True)
    announce(rig, 0)
    rig.restart()
    announce(rig, 40)
    (told,) = [each.details for each in rig.notices if "announces" in each.event]
    assert told["device"] == "Heat pump"
    rig = Rig(**yaml.safe_load(told["add"])["heat_pump"])
    rig.publish(0, "n/77aa/energy/state", "5120")
    assert [body["fields"] for body in rig.finish().of("clean")] == [{"energy": 5120}]
