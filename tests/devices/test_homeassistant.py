"""What Home Assistant is sent."""

import json
import re

import pytest

from sensorgate.homeassistant.bridge import HomeAssistant
from sensorgate.loading.configuration import parse_config

CONFIG = """
homeassistant: true
streams:
  lab:
    topics: ["lab/{node}"]
    period: 60s
    fields:
      t: {unit: "°C"}
      meter: {kind: counter, unit: kWh}
      slice: {unit: kWh}
      humidity: {unit: "%"}
      load: {unit: "%"}
      vane: {kind: angle}
      mode: {kind: state}
      press: {kind: event}
  radio: {preset: rtl_433, nodes: {mine: {}}}
"""


class Rig:
    def __init__(self):
        self.sent = []
        self.assistant = HomeAssistant(parse_config(CONFIG), self.sent.append)

    @property
    def retained(self):
        return {
            topic: body
            for topic, body in {m.topic: m.payload for m in self.sent if m.latest}.items()
            if body
        }

    @property
    def entities(self):
        return [
            json.loads(body) for topic, body in self.retained.items() if topic.endswith("/config")
        ]

    def states(self, field):
        return [
            json.loads(m.payload)
            for m in self.sent
            if m.topic == f"sensorgate/homeassistant/lab/a/{field}"
        ]

    def reading(self, time, **fields):
        self.assistant.reading("lab", "a", fields, time)

    def slot(self, time, quality=None, **fields):
        self.assistant.slot(
            "lab", "a", time, fields, dict.fromkeys(fields, quality) if quality else {}
        )


@pytest.fixture
def rig():
    return Rig()


def test_a_reading_is_announced_and_shown_at_once_and_not_again_by_its_slot(rig):
    rig.reading(602, t=20.5)
    (entity,) = rig.entities
    assert json.loads(rig.retained[entity["state_topic"]]) == {"value": 20.5, "status": "measured"}
    assert rig.assistant.owns(rig.sent[0].topic)
    assert not rig.assistant.owns("homeassistant/sensor/other/config")
    rig.slot(600, t=20.5)
    rig.slot(660, {"status": "held"}, t=20.5)
    assert len(rig.states("t")) == 1


@pytest.mark.parametrize(
    "quality", [None, {"status": "imputed"}, {"status": "replaced", "raw": 85}]
)
def test_a_closing_slot_never_covers_a_newer_reading(rig, quality):
    rig.reading(645, t=21)
    rig.slot(600, quality, t=20)
    assert [state["value"] for state in rig.states("t")] == [21]


def test_a_slot_adds_estimates_doubts_and_silence(rig):
    rig.reading(600, t=20)
    rig.slot(600, {"status": "suspect", "reason": "stuck"}, t=20)
    rig.slot(660, {"status": "imputed", "low": 19, "high": 21}, t=20.1)
    rig.slot(720, t=35)
    rig.slot(780, {"status": "missing"}, t=None)
    assert rig.states("t")[1:] == [
        {"value": 20, "status": "suspect", "reason": "stuck"},
        {"value": 20.1, "status": "imputed", "low": 19, "high": 21},
        {"value": 35, "status": "measured"},
        {"value": None, "status": "missing"},
    ]


def test_a_clock_that_is_set_back_freezes_nothing(rig):
    rig.reading(90_000, t=20)
    rig.slot(600, t=30)
    rig.reading(660, t=31)
    assert [state["value"] for state in rig.states("t")] == [20, 30, 31]


def test_a_total_is_never_estimated(rig):
    rig.reading(600, meter=5.0)
    rig.slot(660, {"status": "imputed"}, meter=5.5)
    assert [state["value"] for state in rig.states("meter")] == [5.0]


def test_each_event_goes_once_and_is_not_retained(rig):
    rig.reading(600, press="single")
    rig.reading(601, press="single")
    rig.slot(600, press="single")
    assert [state["value"] for state in rig.states("press")] == ["single", "single"]
    assert "sensorgate/homeassistant/lab/a/press" not in rig.retained


def test_classes_and_units(rig):
    rig.reading(
        600, t=1, meter=1, slice=1, humidity=1, load=1, vane=1, mode=1, word="x", smoke=False
    )
    keys = ("device_class", "state_class", "unit_of_measurement")
    assert {entity["name"]: tuple(map(entity.get, keys)) for entity in rig.entities} == {
        "t": ("temperature", "measurement", "°C"),
        "meter": ("energy", "total_increasing", "kWh"),
        "slice": (None, "measurement", "kWh"),
        "humidity": ("humidity", "measurement", "%"),
        "load": (None, "measurement", "%"),
        "vane": (None, "measurement_angle", "°"),
        "mode": (None, None, None),
        "word": (None, None, None),
        "smoke": ("smoke", None, None),
    }


def test_values_that_an_entity_would_refuse(rig):
    rig.reading(600, t=1, word="x" * 999)
    rig.reading(660, t="error")
    assert rig.states("t")[-1] == {"value": None, "status": "measured", "raw": "error"}
    assert len(rig.states("word")[0]["value"]) == 255


def test_no_two_names_share_an_id_or_a_topic(rig):
    names = [
        "a b",
        "a_b",
        "A_B",
        "a",
        "b",
        "a/b",
        "a%2Fb",
        "é",
        "è",
        "+",
        "#",
        "\t",
        "x" * 200,
        "x" * 201,
    ]
    for node in names:
        rig.assistant.reading("lab", node, dict.fromkeys(names, 1), 600)
    for key in ("unique_id", "state_topic"):
        assert len({entity[key] for entity in rig.entities}) == len(names) ** 2
    assert len({entity["device"]["identifiers"][0] for entity in rig.entities}) == len(names)
    for topic in rig.retained:
        assert re.fullmatch(
            r"homeassistant/sensor/sensorgate/[a-z0-9_]+/config|sensorgate/[^+#\t]+", topic
        )


def test_availability_needs_both_the_gateway_and_the_node(rig):
    rig.reading(600, t=1)
    (entity,) = rig.entities
    gateway, node = (each["topic"] for each in entity["availability"])
    assert (gateway, entity["availability_mode"]) == ("sensorgate/status", "all")
    for state, expected in (("offline", b"offline"), ("faulty", b"online"), ("online", b"online")):
        rig.assistant.health("lab", "a", state)
        assert rig.retained[node] == expected


def test_a_radio_node_is_announced_once_it_keeps_being_heard(rig):
    for slot in range(5):
        assert {entity["device"]["name"] for entity in rig.entities} <= {"mine (cleaned)"}
        for node in ("mine", "steady", "car"):
            quality = {"t": {"status": "imputed"}} if node == "car" and slot else {}
            rig.assistant.slot("radio", node, slot * 60, {"t": 1}, quality)
        assert rig.entities
    assert {entity["device"]["name"] for entity in rig.entities} == {
        "mine (cleaned)",
        "steady (cleaned)",
    }


def test_an_evicted_node_leaves_nothing_even_after_a_restart(rig):
    rig.reading(600, t=1, smoke=True, press="x")
    HomeAssistant(parse_config(CONFIG), rig.sent.append).forget("lab", "a", ["t", "smoke", "press"])
    assert rig.retained == {}
