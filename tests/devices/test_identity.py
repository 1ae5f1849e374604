"""Two series in JSON messages never become one, and text stays what it was."""

import random
from collections import defaultdict
from itertools import chain

import pytest

from device_rig import Stream
from household import START, iso
from sensorgate.api import Reading, flatten


def series(stream, payloads, step=10, start=0):
    heard = [stream.hear("s/a", each, start + at * step) for at, each in enumerate(payloads)]
    found = defaultdict(list)
    for reading in chain(*heard, stream.wait()):
        for name, value in reading.fields.items():
            found[reading.node, name].append(value)
    return found


@pytest.mark.parametrize(
    ("payload", "fields"),
    [
        ({"m": [{"meter": "A", "E": 1}, {"meter": "B", "E": 2}]}, {"m.A.E": 1, "m.B.E": 2}),
        ({"m": [{"id": 7, "type": "t", "value": 1, "unit": "V"}]}, {"m.7.t": 1}),
        ({"m": [{"zaehler": "A", "status": "ok", "E": 1}]}, {"m.A.status": "ok", "m.A.E": 1}),
        ({"m": [{"tank_id": 4, "grid": 1}]}, {"m.4.grid": 1}),
        ({"soil": [{"depth": 10, "vwc": 1.5}]}, {"soil.10.vwc": 1.5}),
        ({"ac": [{"V": 230}, {"V": 231}]}, {"ac.0.V": 230, "ac.1.V": 231}),
        ({"faults": [{"name": "overheat"}]}, {"faults.0.name": "overheat"}),
        ({"price": [{"time": iso(0), "p": 1}]}, {"price.0.time": iso(0), "price.0.p": 1}),
        ({"type": "soc", "value": 80, "unit": "%", "max": 90}, {"soc": 80, "soc.max": 90}),
        ({"name": "soc", "value": 80, "device": "x"}, {"soc": 80, "device": "x"}),
        ({"type": "soc", "value": None, "unit": "%", "max": 90}, {"soc.max": 90}),
        ({"name": "shed", "v": 3.3, "rh": 50}, {"name": "shed", "v": 3.3, "rh": 50}),
        ({"type": 3, "channel": "A", "value": 1}, {"A.3": 1}),
        ({"type": "report", "t": 1}, {"type": "report", "t": 1}),
    ],
)
def test_names(payload, fields):
    assert Stream().kept("s/a", payload) == fields


def test_units_beside_values_are_declared_and_two_units_are_two_series():
    stream = Stream()
    (reading,) = stream.hear("s/a", {"t": {"value": 20, "unit": "degC"}})
    assert reading.declared["t.value"].unit == "degC"
    sent = [
        {"type": "battery", "value": 80, "unit": "%"},
        {"type": "battery", "value": 3, "unit": "V"},
    ]
    assert series(stream, sent * 2) == {
        ("a", "battery"): [80],
        ("a", "battery.V"): [3, 3],
        ("a", "battery.%"): [80],
    }


def test_the_options_choose_keys_or_none():
    chosen = Stream(decoder={"use": "json", "keys": ["pos"]})
    assert chosen.kept("s/a", {"pos": 2, "t": 1}) == {"2.t": 1}
    assert chosen.kept("s/a", {"m": [{"pos": 2, "name": "x", "t": 1}]}) == {
        "m.2.name": "x",
        "m.2.t": 1,
    }
    assert chosen.kept("s/a", {"pos": 2, "depth": 1.5}) == {"2.depth": 1.5}
    none = Stream(decoder={"use": "json", "keys": []})
    payload = {"type": "x", "value": 1, "m": [{"id": 5, "t": 1}]}
    assert none.kept("s/a", payload) == {"type": "x", "value": 1, "m.0.id": 5, "m.0.t": 1}


@pytest.mark.parametrize(
    ("preset", "topic", "wrap", "stem"),
    [
        ("zigbee2mqtt", "zigbee2mqtt/board", lambda body: body, ""),
        ("tasmota", "tele/board/SENSOR", lambda body: {"SML": body}, "SML."),
        ("shelly", "board/status/script:1", lambda body: body, "script:1."),
        ("rtl_433", "rtl_433/events", lambda body: {"model": "Board", "id": 1, **body}, ""),
    ],
)
def test_a_preset_names_lists_as_the_json_decoder_does(preset, topic, wrap, stem):
    stream = Stream(preset)
    meters = [{"name": "A", "E": 144}, {"name": "B", "E": 9020}]
    assert stream.kept(topic, wrap({"m": meters, "t": [4, 21]})) == {
        f"{stem}m.A.E": 144,
        f"{stem}m.B.E": 9020,
        f"{stem}t.0": 4,
        f"{stem}t.1": 21,
    }
    stream.restart()
    found = stream.kept(topic, wrap({"m": meters[1:], "t": [21]}))
    assert found == {f"{stem}m.B.E": 9020, f"{stem}t.0of1": 21}


def test_flatten_names_items_for_any_plugin():
    assert flatten([{"id": 7, "x": 1}, {"id": 3, "x": None}], "m.") == {"m.7.x": 1}
    assert flatten({"m": [{"ts": START, "x": 1}], "t": [1, "nan", "3"], "no": []}) == {
        "m.0.ts": START,
        "m.0.x": 1,
        "t.0": 1,
        "t.2": 3,
    }


SHAPES = {
    "named items": lambda items: [{"m": [{"name": name, "x": x} for name, x in items]}],
    "an unusual key": lambda items: [{"m": [{"wer": name, "x": x} for name, x in items]}],
    "a log": lambda items: [{"log": [{"id": name, "ts": START, "x": x} for name, x in items]}],
    "an array": lambda items: [[{"device": name, "x": x} for name, x in items]],
    "a type": lambda items: [{"metric": name, "value": x} for name, x in items],
    "a unit": lambda items: [{"value": x, "unit": name} for name, x in items],
    "a sender": lambda items: [{"meta": {"device_id": name}, "x": x} for name, x in items],
    "a sender's log": lambda items: [
        {"node": name, "log": [{"ts": START, "x": x}]} for name, x in items
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_no_series_holds_two_sensors_whatever_drops_out_or_restarts(shape):
    chance = random.Random(shape)
    for _ in range(15):
        stream = Stream()
        found = defaultdict(set)
        for turn in range(8):
            present = chance.sample([("p", 1), ("q", 2), ("r", 3)], chance.randint(1, 3))
            for key, values in series(stream, SHAPES[shape](present), 1, 60 * turn).items():
                found[key].update(value for value in values if type(value) is int)
            if turn > 4:
                stream.restart()
        assert max(map(len, found.values())) == 1, found


def test_a_nameless_list_that_changes_its_length_starts_new_series():
    found = series(Stream(), [{"t": [1, 2]}, {"t": [2]}, {"t": [1, 2]}])
    assert found == {("a", "t.0"): [1, 1], ("a", "t.1"): [2, 2], ("a", "t.0of1"): [2]}


def test_a_list_of_timed_readings_is_history():
    history = [{"id": 40 + age, "timestamp": START - age, "v": age} for age in (60, 120)]
    outside = [{"time": iso(-60), "v": 9}]
    assert Stream().hear("s/a", {"ts": START, "v": 0, "history": history, "outside": outside}) == [
        Reading({"id": 100, "v": 60}, "a", START - 60, stored=True),
        Reading({"id": 160, "v": 120}, "a", START - 120, stored=True),
        Reading({"outside": 9}, "a", iso(-60)),
        Reading({"v": 0}, "a", START),
    ]


def test_a_small_number_called_time_is_a_field_unless_it_is_a_clock_that_was_reset():
    stream = Stream()
    assert stream.hear("s/a", {"time": 3.5, "ts": START}) == [Reading({"time": 3.5}, "a", START)]
    stream.hear("s/b", {"time": START, "t": 1})
    assert stream.hear("s/b", {"time": 12, "t": 1}) == [Reading({"t": 1}, "b", 12)]


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("alarm", "none", "none"),
        ("tag", "94281E55", "94281E55"),
        ("UID", "94281255", "94281255"),
        ("sw_version", "1.10", "1.10"),
        ("grid", "230", 230),
        ("x", "1e-05", 1e-05),
        ("x", "1.5E3", 1500.0),
    ],
)
def test_text_stays_what_it_was(key, text, value):
    assert Stream().kept("s/a", {key: text}) == {key: value}
