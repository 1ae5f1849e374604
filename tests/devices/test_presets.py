"""The presets for Tasmota, ESPHome and Shelly, and what all presets share."""

import pytest

from device_rig import Stream, gone
from sensorgate.api import Reading


class TestTasmota:
    def test_a_probe_keeps_its_name_when_its_number_moves(self):
        stream = Stream("tasmota")
        flow = "012345678901"
        back = "12E456000000"
        both = {
            "DS18B20-1": {"Id": flow, "Temperature": 61.0},
            "DS18B20-2": {"Id": back, "Temperature": 44.5},
        }
        assert stream.kept("tele/boiler/SENSOR", both) == {
            f"DS18B20-{flow}.Temperature": 61.0,
            f"DS18B20-{back}.Temperature": 44.5,
        }
        for name in ("DS18B20-1", "DS18B20_1", "DS18B20"):
            alone = {name: {"Id": back, "Temperature": 44.0}}
            assert stream.kept("tele/boiler/SENSOR", alone) == {f"DS18B20-{back}.Temperature": 44.0}

    def test_null_and_nan_are_no_reading(self):
        payload = (
            '{"Time":"1970-01-01T00:02:11","AM2301":{"Temperature":null,"Humidity":nan},'
            '"ANALOG":{"A0":0}}'
        )
        assert Stream("tasmota").hear("tele/x/SENSOR", payload) == [
            Reading({"ANALOG.A0": 0}, "x", "1970-01-01T00:02:11")
        ]

    def test_other_units_get_other_fields(self):
        stream = Stream("tasmota")
        payload = {"BME280": {"Temperature": 70.2, "Humidity": 41.0}, "TempUnit": "F"}
        assert stream.kept("tele/x/SENSOR", payload) == {
            "BME280.Temperature_F": 70.2,
            "BME280.Humidity": 41.0,
        }
        assert (
            stream.field("BME280.Temperature_F").unit,
            stream.field("BME280.Temperature").unit,
        ) == ("°F", "°C")

    def test_counters(self):
        field = Stream("tasmota").field
        assert (field("ENERGY.Total").kind, field("ENERGY.Total").resets) == ("counter", None)
        assert (field("ENERGY.Today").kind, field("ENERGY.Today.1").resets) == ("counter", "daily")
        assert field("ENERGY.Power").kind is None
        assert field("ENERGY.TotalStartTime").ignore

    def test_a_smart_meters_registers_are_totals(self):
        field = Stream("tasmota").field
        assert field("SML.Total_in").kind == field("MT681.Total_out").kind == "counter"

    def test_a_plug_on_poor_wifi_is_not_taken_for_a_sleeper(self):
        stream = Stream("tasmota")
        for _ in range(4):
            stream.hear("tele/heater/LWT", "Online")
            stream.hear("tele/heater/SENSOR", {"ENERGY": {"Power": 2000}})
            assert stream.hear("tele/heater/LWT", "Offline") == gone("heater")

    @pytest.mark.parametrize("topics", [["tele/{node}/LWT"], ["tele/#"], ["#"]])
    def test_last_will(self, topics):
        (reading,) = Stream("tasmota", topics=topics).hear("tele/pump/LWT", "Offline")
        assert reading.online is False
        assert reading.node == ("tele/pump" if topics == ["#"] else "pump")


class TestEsphome:
    @pytest.mark.parametrize("topics", [{}, {"topics": ["attic/#"]}])
    def test_one_field_a_topic(self, topics):
        stream = Stream("esphome", **topics)
        assert stream.hear("attic/sensor/dew/state", "-2.50") == [Reading({"dew": -2.5}, "attic")]
        assert stream.hear("attic/switch/dew/state", "ON") == [
            Reading({"switch.dew": "ON"}, "attic")
        ]
        assert stream.hear("attic/status", "offline") == gone("attic")
        assert (
            stream.hear("attic/debug", "\x1b[0;36m[D][sensor:094]: 'dew': Sending state 2.5") == []
        )
        assert stream.hear("attic/switch/dew/command", "OFF") == []

    @pytest.mark.parametrize("payload", ["nan", "", "-nan"])
    def test_no_reading(self, payload):
        assert Stream("esphome").hear("attic/sensor/dew/state", payload) == []

    def test_switches_report_on_change_among_periodic_sensors(self):
        stream = Stream("esphome")
        assert stream.config.reporting == "periodic"
        assert stream.field("binary_sensor.hatch").reporting == "on_change"

    def test_events(self):
        stream = Stream("esphome")
        assert stream.kept("porch/event/bell/state", {"event_type": "press"}) == {
            "event.bell": "press"
        }
        assert stream.field("event.bell").kind == "event"

    def test_the_status_topic_of_other_software_is_passed_over(self):
        assert Stream("esphome").hear("printer/status", {"jobs": 2}) == []


class TestShelly:
    def test_first_generation(self):
        stream = Stream("shelly")
        assert stream.hear("shellies/1pm-77/relay/0/power", "8.25") == [
            Reading({"relay.0.power": 8.25}, "1pm-77")
        ]
        assert stream.kept("shellies/1pm-77/relay/0", "on") == {"relay.0": "on"}
        assert stream.kept("shellies/dim/light/0/status", {"ison": True}) == {
            "light.0.status.ison": True
        }
        assert (
            stream.field("relay.0.energy").kind == stream.field("emeter.2.total").kind == "counter"
        )

    @pytest.mark.parametrize(
        "topic",
        [
            "shellies/announce",
            "shellies/a/announce",
            "shellies/a/relay/0/command",
            "shellies/a/info",
            "shellies/a/rpc",
            "pro/status/sys",
            "pro/status/wifi",
        ],
    )
    def test_what_is_no_reading(self, topic):
        assert Stream("shelly").hear(topic, {"id": "a", "uptime": 5}) == []

    @pytest.mark.parametrize("prefix", ["pro4", "shellies/pro4"])
    def test_status_and_notifications_name_the_same_fields(self, prefix):
        stream = Stream("shelly")
        status = {
            "id": 2,
            "apower": 9.5,
            "aenergy": {"total": 70.125, "by_minute": [1, 2, 3], "minute_ts": 5},
        }
        assert stream.kept(f"{prefix}/status/switch:2", status) == {
            "switch:2.apower": 9.5,
            "switch:2.aenergy.total": 70.125,
        }
        change = {
            "method": "NotifyStatus",
            "params": {"ts": 1767225600.5, "switch:2": {"apower": 0}, "sys": {"a": 1}},
        }
        assert stream.hear(f"{prefix}/events/rpc", change) == [
            Reading({"switch:2.apower": 0}, "pro4", 1767225600.5)
        ]
        assert stream.field("switch:2.aenergy.total").kind == "counter"
        assert stream.hear(f"{prefix}/online", "false") == gone("pro4")

    def test_a_push_is_an_event(self):
        stream = Stream("shelly")
        events = [
            {"component": "input:1", "event": "long_push"},
            {"component": "sys", "event": "config_changed"},
        ]
        payload = {"method": "NotifyEvent", "params": {"events": events}}
        assert stream.kept("i4/events/rpc", payload) == {"input:1.event": "long_push"}
        assert stream.field("input:1.event").kind == "event"

    def test_a_probe_that_fails_says_so(self):
        stream = Stream("shelly")
        (later,) = stream.hear("p/status/temperature:100", {"tC": None, "errors": ["read"]})
        (first,) = stream.hear("shellies/p/ext_temperature/0", "999")
        assert later.failed == {"temperature:100.tC": "the device reports read"}
        assert (first.fields, list(first.failed)) == ({}, ["ext_temperature.0"])
        assert stream.kept("shellies/p/relay/0/power", "999") == {"relay.0.power": 999}

    def test_a_battery_device_that_sleeps_is_not_gone(self):
        stream = Stream("shelly")
        stream.hear("ht/status/devicepower:0", {"battery": {"percent": 80}})
        assert stream.hear("ht/online", "false") == []


def test_own_keys_override_the_preset_and_fields_merge():
    stream = Stream("tasmota", period="10s", fields={"ENERGY.Total": {"range": [0, 99]}})
    assert stream.config.period == 10
    assert (stream.field("ENERGY.Total").kind, stream.field("ENERGY.Total").range) == (
        "counter",
        (0, 99),
    )


@pytest.mark.parametrize(
    ("preset", "status", "report"),
    [
        ("tasmota", "tele/pond/LWT", ("tele/pond/SENSOR", {"BME280": {"Temperature": 9.5}})),
        ("esphome", "pond/status", ("pond/sensor/water/state", "9.5")),
    ],
)
def test_a_device_that_sleeps_between_reports_is_not_taken_for_gone(preset, status, report):
    stream = Stream(preset)

    def goes_offline_after(reports):
        stream.hear(status, "online")
        for _ in range(reports):
            stream.hear(*report)
        return stream.hear(status, "offline") == gone("pond")

    assert [goes_offline_after(1) for _ in range(4)] == [True, False, False, False]
    assert goes_offline_after(20), "it stayed awake, so this is no nap"
