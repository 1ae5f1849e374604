"""SenML and line protocol, and that no payload can trip any decoder."""

import json
import math
import random

import pytest

from sensorgate.api import Message, Reading, Rejected
from sensorgate.plugin_host import registry


def decode(name, payload, in_topic=None, **options):
    plugin = registry.load(name)
    raw = payload.encode() if isinstance(payload, str) else json.dumps(payload).encode()
    return list(plugin(plugin.Options(**options)).decode(Message("t", raw, in_topic)))


class TestSenml:
    def test_base_fields_carry_forward_until_replaced(self):
        pack = [
            {"bn": "urn:dev:mac:aa01:", "bt": 1767225600, "bv": 0.1, "n": "depth", "v": 0.2},
            {"n": "depth", "t": -20, "v": 1},
            {"n": "open", "vb": False},
            {"bn": "weir/", "bv": 0, "n": "flow", "v": 7, "s": 1200},
            {"n": "mode", "vs": "007"},
        ]
        assert decode("senml", pack) == [
            Reading({"depth": 1.1}, "urn:dev:mac:aa01", 1767225580),
            Reading({"depth": 0.3, "open": False}, "urn:dev:mac:aa01", 1767225600),
            Reading({"flow": 7, "flow.sum": 1200, "mode": "007"}, "weir", 1767225600),
        ]

    @pytest.mark.parametrize("base", [0, 86400, 2**28 - 1])
    def test_small_times_are_relative(self, base):
        pack = [{"bt": base, "n": "a", "v": 2}, {"n": "a", "t": -45, "v": 1}]
        assert decode("senml", pack) == [Reading({"a": 1}, age=45), Reading({"a": 2})]

    def test_the_first_absolute_time(self):
        assert decode("senml", [{"n": "a", "t": 2**28, "v": 1}]) == [Reading({"a": 1}, time=2**28)]

    @pytest.mark.parametrize(
        ("names", "node", "field"),
        [
            ({"n": "urn:dev:ow:10aa:temp"}, "urn:dev:ow:10aa", "temp"),
            ({"bn": "urn:dev:ow:10aa:temp"}, "urn:dev:ow:10aa", "temp"),
            ({"n": "urn:dev:ow:10aa"}, "urn:dev:ow:10aa", "value"),
            ({"bn": "urn:dev:ow:10aa", "bu": "%RH"}, "urn:dev:ow:10aa", "%RH"),
            ({"bn": "/3303/0/", "n": "5700"}, None, "3303/0/5700"),
            ({"n": "temp"}, None, "temp"),
        ],
    )
    def test_names(self, names, node, field):
        (reading,) = decode("senml", [{**names, "v": 1}])
        assert (reading.node, reading.fields) == (node, {field: 1})

    def test_the_node_can_come_from_the_topic(self):
        assert decode("senml", [{"bn": "s:", "n": "a", "v": 1}], node="topic") == [
            Reading({"s:a": 1})
        ]

    def test_records_that_differ_only_in_unit_stay_apart(self):
        pack = [{"n": "battery", "u": "V", "v": 3.1}, {"n": "battery", "u": "%EL", "v": 80}]
        (reading,) = decode("senml", pack)
        assert reading.fields == {"battery.V": 3.1, "battery.%EL": 80}
        assert reading.declared["battery.V"].unit == "V"

    def test_a_record_with_no_value_is_no_reading(self):
        assert decode("senml", [{"bn": "x:", "bv": 5}, {"n": "a", "v": None}]) == []

    @pytest.mark.parametrize(
        ("pack", "cause"),
        [
            ({"n": "a", "v": 1}, "array"),
            ([3], "object"),
            ([{"n": "a", "v": "1"}], "'v'"),
            ([{"n": "a", "v": 1, "scale_": 2}], "must be understood"),
            ([{"bver": 11, "n": "a", "v": 1}], "version"),
            ([{"bv": 1.7e308, "v": 1.7e308}], "out of range"),
        ],
    )
    def test_rejections(self, pack, cause):
        with pytest.raises(Rejected, match=cause):
            decode("senml", pack)


class TestInflux:
    def test_types_escapes_and_several_lines(self):
        text = (
            "# from the cellar\r\n"
            r"my\ air,site=a\,b\=c,bay=2 t=-1.5e1,n=3i,u=4u,ok=F,"
            r'a\ b="say \"x\", y=1\\" 1767225600123456789'
            "\r\n\n"
            'note,bay=3 value="two\nlines",lost=nan 1767225600\n'
        )
        fields = {
            "my air.t": -15.0,
            "my air.n": 3,
            "my air.u": 4,
            "my air.ok": False,
            "my air.a b": 'say "x", y=1\\',
        }
        found = decode("influx", text)
        assert found == [
            Reading(fields, "2/a,b=c", 1767225600123456789),
            Reading({"note": "two\nlines"}, "3", 1767225600),
        ]
        assert [type(value) for value in found[0].fields.values()] == [float, int, int, bool, str]

    def test_topics_and_tags_both_keep_nodes_apart(self):
        lines = "m v=1\nm,host=pi v=2\nm,core=0,host=pi v=3"
        assert [reading.node for reading in decode("influx", lines, "pi")] == ["pi", "pi", "pi/0"]
        assert decode("influx", "m v=1")[0].node == "m"

    def test_two_tags_with_one_value_are_two_nodes(self):
        lines = "m,inlet=1 v=1\nm,outlet=1 v=2\nm,inlet=1 v=3"
        assert [reading.node for reading in decode("influx", lines)] == ["1", "outlet=1", "inlet=1"]

    def test_escapes_in_strings(self):
        (reading,) = decode("influx", r'm value="a\nb\tc\\nd\x"')
        assert reading.fields == {"m": "a\nb\tc\\nd\\x"}

    def test_a_tag_can_name_the_node(self):
        assert decode("influx", "cpu,host=pi,core=0 idle=3", node="host") == [
            Reading({"cpu.0.idle": 3.0}, "pi")
        ]
        with pytest.raises(Rejected, match="no tag 'host'"):
            decode("influx", "cpu idle=3", node="host")

    @pytest.mark.parametrize(
        "line", ["m", "m v=", "m v=1,", "m,t v=1", 'm v="open', "m v=1 soon", "m v=on", "m v=1_0"]
    )
    def test_broken_lines(self, line):
        with pytest.raises(Rejected, match=r"line 2|not a number"):
            decode("influx", f"m v=1\n{line}")

    def test_what_is_written_is_read_back(self):
        chance = random.Random(5)
        for _ in range(300):
            tag, key, text = ("x" + "".join(chance.choices('ab ,="é\\#', k=6)) for _ in range(3))
            escaped = [
                "".join(f"\\{c}" if c in " ,=\\" else c for c in name) for name in (tag, key)
            ]
            quoted = text.replace("\\", "\\\\").replace('"', '\\"')
            assert decode("influx", f'm,t={escaped[0]} {escaped[1]}="{quoted}"') == [
                Reading({f"m.{key}": text}, tag)
            ]


SEEDS = {
    "json": (
        "j",
        {
            "device": "a",
            "type": "t",
            "value": 1,
            "unit": "V",
            "time": 1767225600,
            "meters": [{"id": 1, "value": 2, "unit": "W"}, {"x": "b", "e": [1, 2]}],
            "log": [{"ts": 1767225600, "v": 1, "z": "a"}, {"ts": 1767225600, "v": 2, "z": "b"}],
        },
    ),
    "victron": ("N/ab/battery/1/Soc", {"value": 1.5}),
    "opendtu": ("solar/116100000001/0/power", "1.5"),
    "dsmr": ("dsmr/raw", "/ABC5\r\n\r\n1-0:1.8.1(0001.5*kWh)\r\n0-1:24.2.1(1W)(2.5*m3)\r\n!"),
    "openmqttgateway": ("home/g/BTtoMQTT/a", {"manufacturerdata": "990405" + "01" * 23, "rssi": 1}),
    "ruuvi": ("ruuvi/g/a", {"data": "ff990403" + "01" * 14, "ts": "1", "gw_mac": "g"}),
    "ecowitt": ("ecowitt/a", "PASSKEY=1&stationtype=x&dateutc=now&tempf=1.5"),
    "zigbee2mqtt": (
        "zigbee2mqtt/a/b",
        {"t": 1.5, "last_seen": 5, "state": "offline", "color": {"x": 1}},
    ),
    "tasmota": (
        "tele/a/SENSOR",
        {"Time": "x", "D-1": {"Id": "01", "Temperature": 2}, "TempUnit": "F"},
    ),
    "esphome": ("a/event/b/state", {"event_type": "press"}),
    "shelly": (
        "a/events/rpc",
        {
            "method": "NotifyEvent",
            "params": {"ts": 1, "events": [{"component": "input:0", "event": "x", "ts": 2}]},
        },
    ),
    "ttn": (
        "v3/a/devices/b/up",
        {
            "end_device_ids": {"device_id": "b"},
            "received_at": "x",
            "uplink_message": {"decoded_payload": {"a": 1}},
        },
    ),
    "chirpstack": (
        "application/a/device/b/event/up",
        {"time": "x", "deviceInfo": {"devEui": "b"}, "object": {"a": 1}},
    ),
    "rtl_433": (
        "rtl_433/a/events",
        {"time": "2026-01-01 00:00:00", "model": "M", "id": 1, "channel": 2, "t": 3},
    ),
    "senml": (
        "s",
        [
            {"bn": "a:", "bt": 5, "bv": 1.5, "bs": 1, "bver": 10, "n": "b", "t": 1, "v": 2, "s": 3},
            {"vs": "x"},
        ],
    ),
    "influx": ("i", 'm,a=b\\ c f=1.5,g=2i,h="x\\"y",k=t 1767225600\nn v=1'),
}
ODD = [
    None,
    True,
    0,
    -1,
    1e308,
    10**400,
    "",
    "nan",
    "1e99",
    "0001-01-01",
    "NotifyStatus",
    "\0",
    [],
    {},
    [[1]],
    {"": {}},
]
LEVELS = [
    "",
    "bridge",
    "state",
    "availability",
    "status",
    "online",
    "LWT",
    "switch:0",
    "light",
    "sensor",
    "set",
]


def mutated(document, chance):
    if chance.random() < 0.12:
        return chance.choice(ODD)
    if isinstance(document, dict):
        return {
            key: mutated(value, chance) for key, value in document.items() if chance.random() > 0.1
        }
    return [mutated(item, chance) for item in document] if isinstance(document, list) else document


def garbled(payload, chance):
    at = chance.randrange(len(payload) + 1)
    added = chance.choice(
        [b"", chance.randbytes(2), b"\\", b'"', b" ", b"[" * 3000, b"9" * 5000, b"\\ud800"]
    )
    return payload[:at] + added + payload[at + chance.choice([0, 1, 999]) :]


@pytest.mark.parametrize("name", SEEDS)
def test_any_message_gives_readings_or_is_rejected(name):
    chance = random.Random(name)
    decoder = registry.load(name)()
    usual, document = SEEDS[name]
    outcomes = set()
    for _ in range(1200):
        payload = (
            document if isinstance(document, str) else json.dumps(mutated(document, chance))
        ).encode()
        payload = garbled(payload, chance) if chance.random() < 0.4 else payload
        levels = usual.split("/")
        if chance.random() < 0.3:
            levels = levels[: chance.randrange(3)] + chance.choices(LEVELS, k=chance.randint(1, 3))
        try:
            readings = list(
                decoder.decode(Message("/".join(levels), payload, chance.choice([None, "a"])))
            )
        except Rejected:
            outcomes.add("rejected")
            continue
        for reading in readings:
            outcomes.add("read")
            assert reading.node is None or type(reading.node) is str
            assert reading.time is None or type(reading.time) in (str, int, float)
            assert 0 <= reading.age < math.inf
            for field, value in reading.fields.items():
                assert type(field) is str
                assert type(value) in (int, bool, str) or math.isfinite(value)
    assert outcomes == {"read", "rejected"}
