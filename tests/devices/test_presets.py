"""Each family's payloads, and the traps in them."""

import pytest

from device_rig import Stream, gone
from sensorgate.api import Declared, Reading, Rejected


class TestZigbee2Mqtt:
    def test_a_name_keeps_its_slashes_and_spaces(self):
        found = Stream("zigbee2mqtt").hear(
            "zigbee2mqtt/loft/east eave", {"temperature": 3.5, "humidity": None}
        )
        assert found == [Reading({"temperature": 3.5}, "loft/east eave")]

    @pytest.mark.parametrize(
        ("topic", "payload"),
        [
            ("bridge/devices", [{"friendly_name": "lamp"}]),
            ("bridge/info", {"version": "2.1.0"}),
            ("bridge/state", {"state": "online"}),
            ("bridge/response/device/rename", {"status": "ok"}),
            ("lamp/set", {"state": "ON"}),
            ("hall/lamp/left/set", {"state": "ON"}),
            ("lamp/set/color", {"x": 0.3}),
            ("lamp/get", {"state": ""}),
            ("button/action", "double"),
            ("lamp", ""),
        ],
    )
    def test_what_is_no_reading(self, topic, payload):
        assert Stream("zigbee2mqtt").hear(f"zigbee2mqtt/{topic}", payload) == []

    @pytest.mark.parametrize("name", ["bridge lamp", "garden/bridge", "settee", "set"])
    def test_names_that_only_look_special(self, name):
        assert Stream("zigbee2mqtt").hear(f"zigbee2mqtt/{name}", {"battery": 9}) == [
            Reading({"battery": 9}, name)
        ]

    @pytest.mark.parametrize("payload", ["offline", {"state": "offline"}])
    def test_availability_in_both_spellings(self, payload):
        assert Stream("zigbee2mqtt").hear("zigbee2mqtt/loft/eave/availability", payload) == gone(
            "loft/eave"
        )

    def test_the_bridge_takes_its_own_devices_with_it_even_after_a_restart(self):
        before, after = (Stream("zigbee2mqtt", topics=["house/z/#", "barn/z/#"]) for _ in range(2))
        before.hear("house/z/door", {"contact": True})
        before.hear("barn/z/gate", {"contact": True})
        after.decoder.load(before.saved())
        assert after.hear("barn/z/bridge/state", {"state": "offline"}) == gone("gate")

    def test_last_seen_is_the_time_and_bookkeeping_is_left_out(self):
        stream = Stream("zigbee2mqtt")
        payload = {
            "power": 4,
            "last_seen": 1767225600123,
            "update": {"state": "idle"},
            "action": "",
        }
        assert stream.hear("zigbee2mqtt/plug", payload)[0].time == 1767225600123
        assert stream.kept("zigbee2mqtt/plug", payload) == {"power": 4}

    def test_illuminance_is_in_lux_unless_an_old_bridge_sends_both(self):
        stream = Stream("zigbee2mqtt")
        (new,) = stream.hear("zigbee2mqtt/a", {"illuminance": 120})
        (old,) = stream.hear("zigbee2mqtt/b", {"illuminance": 20792, "illuminance_lux": 120})
        assert (new.declared, old.declared) == ({"illuminance": Declared(unit="lx")}, None)

    def test_units_come_from_the_list_of_devices(self):
        stream = Stream("zigbee2mqtt")
        climate = {"features": [{"property": "valve", "unit": "%"}]}
        exposes = [{"property": "voltage", "unit": "mV"}, {"property": "child_lock"}, climate]
        device = {"friendly_name": "trv", "definition": {"exposes": exposes}}
        stream.hear("zigbee2mqtt/bridge/devices", [{"definition": None}, device])
        (reading,) = stream.hear("zigbee2mqtt/trv", {"voltage": 2900})
        assert reading.declared == {"voltage": Declared(unit="mV"), "valve": Declared(unit="%")}

    def test_an_endpoint_is_no_node_but_a_device_below_another_is(self):
        stream = Stream("zigbee2mqtt")
        stream.hear("zigbee2mqtt/hall", {"state_left": "ON", "state_right": "OFF"})
        assert stream.hear("zigbee2mqtt/hall/left", {"state": "ON"}) == []
        assert stream.kept("zigbee2mqtt/hall/lamp", {"state": "ON"}) == {"state": "ON"}

    @pytest.mark.parametrize("restarted_too", [False, True])
    def test_what_a_starting_bridge_repeats_is_cached(self, restarted_too):
        stream = Stream("zigbee2mqtt")
        for name in ("live", "dead"):
            stream.hear(f"zigbee2mqtt/{name}", {"t": 1, "linkquality": 5})
        stream.hear("zigbee2mqtt/dead/availability", "offline")
        if restarted_too:
            stream.restart()
        stream.hear("zigbee2mqtt/bridge/state", "online", at=900)

        def outcome(name, at):
            (reading,) = stream.hear(f"zigbee2mqtt/{name}", {"t": 1}, at=at)
            return reading.cached, reading.online

        assert outcome("live", 901) == (True, True)
        assert outcome("dead", 901) == (True, None)
        assert outcome("new", 902) == outcome("live", 903) == (False, None)
        assert outcome("dead", 5000) == (True, None)

    def test_a_change_or_a_push_is_never_cached(self):
        stream = Stream("zigbee2mqtt")
        stream.hear("zigbee2mqtt/a", {"t": 1})
        stream.hear("zigbee2mqtt/b", {"action": "on"})
        stream.hear("zigbee2mqtt/bridge/state", "online")
        assert not stream.hear("zigbee2mqtt/a", {"t": 2})[0].cached
        assert not stream.hear("zigbee2mqtt/b", {"action": "on"})[0].cached

    def test_last_seen_shows_a_cached_state_at_any_time(self):
        stream = Stream("zigbee2mqtt")
        states = [{"t": 1, "last_seen": seen} for seen in (5000, 5000, 6000)]
        cached = [stream.hear("zigbee2mqtt/a", state)[0].cached for state in states]
        assert cached == [False, True, False]

    def test_kinds(self):
        stream = Stream("zigbee2mqtt")
        assert stream.config.reporting == "on_change"
        assert (stream.field("action").kind, stream.field("energy").kind) == ("event", "counter")

    def test_a_broken_payload_is_rejected(self):
        with pytest.raises(Rejected, match="not valid JSON"):
            Stream("zigbee2mqtt").hear("zigbee2mqtt/loft/eave", '{"temperature": 3')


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


class TestLorawan:
    def test_ttn(self):
        time = "2026-05-01T06:00:00.987654321Z"
        uplink = {
            "f_cnt": 4,
            "decoded_payload": {"soil": {"vwc": 31.5}},
            "rx_metadata": [{"rssi": -99}],
        }
        payload = {
            "end_device_ids": {"device_id": "row-9"},
            "received_at": time,
            "uplink_message": uplink,
        }
        assert Stream("ttn").hear("v3/vines@ttn/devices/row-9/up", payload) == [
            Reading({"soil.vwc": 31.5}, "row-9", time)
        ]

    def test_ttn_without_a_decoded_payload(self):
        stream = Stream("ttn")
        topic = "v3/vines@ttn/devices/row-9/up"
        assert stream.hear(topic, {"uplink_message": {"f_cnt": 5}}) == []
        with pytest.raises(Rejected, match="payload formatter"):
            stream.hear(topic, {"uplink_message": {"f_port": 2, "frm_payload": "AQI="}})

    def test_chirpstack_keeps_the_node_when_its_name_is_edited(self):
        for name in ("silo", "old silo"):
            info = {"deviceName": name, "devEui": "0011223344556677"}
            payload = {
                "time": "2026-05-01T06:00:00+00:00",
                "deviceInfo": info,
                "object": {"fill": 0.5},
            }
            assert Stream("chirpstack").hear(
                "application/7/device/0011223344556677/event/up", payload
            ) == [
                Reading({"fill": 0.5}, "0011223344556677", "2026-05-01T06:00:00+00:00", title=name)
            ]

    @pytest.mark.parametrize("ending", ["event/join", "event/status", "event/log", "command/down"])
    def test_chirpstack_passes_over_other_events(self, ending):
        stream = Stream("chirpstack", topics=["application/#"])
        assert stream.hear(f"application/7/device/aa/{ending}", {"object": {"valve": 1}}) == []

    def test_the_options_reach_into_the_decoded_payload_and_the_link_can_be_kept(self):
        options = {"use": "ttn", "fields": "data", "time": "taken", "link": True}
        uplink = {
            "decoded_payload": {"taken": 1777615200, "data": {"t": 3}, "warnings": ["x"]},
            "rx_metadata": [{"rssi": -110, "snr": -4}, {"rssi": -80, "snr": 9.5}, {}],
        }
        payload = {"received_at": "2026-05-01T06:00:09Z", "uplink_message": uplink}
        assert Stream("ttn", decoder=options).hear("v3/a/devices/b/up", payload) == [
            Reading({"t": 3}, "b", 1777615200),
            Reading(
                {"link.rssi": -80, "link.snr": 9.5, "link.frame": 0}, "b", "2026-05-01T06:00:09Z"
            ),
        ]

    def test_chirpstack_without_a_codec(self):
        with pytest.raises(Rejected, match="codec"):
            Stream("chirpstack").hear(
                "application/7/device/aa/event/up", {"fPort": 1, "data": "AQI="}
            )


class TestRtl433:
    def event(self, time, **more):
        return {
            "time": time,
            "model": "Acme-T",
            "id": 9,
            "channel": "B",
            "temperature_C": 1.5,
            "mic": "CRC",
            **more,
        }

    def test_the_node_is_in_the_payload(self):
        assert Stream("rtl_433").hear(
            "rtl_433/pi/events", self.event("2026-05-01 08:00:00", rssi=-4.2)
        ) == [Reading({"temperature_C": 1.5}, "Acme-T-B-9", "2026-05-01 08:00:00")]

    @pytest.mark.parametrize(
        "times",
        [
            [
                "2026-05-01 08:00:59",
                "2026-05-01 08:00:59",
                "2026-05-01 08:01:00",
                "2026-05-01 08:01:15",
            ],
            [
                "2026-05-01T08:00:59.1+0200",
                "2026-05-01T08:00:59.4+0200",
                "2026-05-01T08:01:00+0200",
                "1777615275",
            ],
            ["1777615259", "1777615259", "1777615260.2", "1777615275"],
            ["@1.0s", "@1.2s", "@1.4s", "@17.0s"],
        ],
    )
    def test_copies_count_once_and_the_next_equal_reading_counts(self, times):
        stream = Stream("rtl_433")
        heard = [
            stream.hear("rtl_433/pi/events", self.event(time, snr=at))
            for at, time in enumerate(times)
        ]
        assert list(map(len, heard)) == [1, 0, 0, 1]

    def test_another_node_or_value_in_the_same_second_is_no_copy(self):
        stream = Stream("rtl_433")
        events = [self.event(5), self.event(5, id=10), self.event(5, temperature_C=1.6)]
        assert all(stream.hear("rtl_433/pi/events", event) for event in events)

    def test_strays_do_not_grow_its_memory_without_end(self):
        stream = Stream("rtl_433")
        for number in range(5200):
            stream.hear("rtl_433/pi/events", self.event(number, id=number))
        assert len(stream.decoder._heard) == 5000

    def test_a_doorbell_has_nothing_to_say_but_that_it_rang(self):
        stream = Stream("rtl_433")
        assert stream.kept("rtl_433/events", {"model": "Bell", "id": 3}) == {"heard": True}
        assert stream.field("heard").kind == "event"

    @pytest.mark.parametrize(
        ("event", "node", "fields"),
        [
            ({"model": "emonTx", "node": 5, "ct1": 90}, "emonTx-5", {"ct1": 90}),
            ({"model": "Generic-Motion", "code": "5a3c1"}, "Generic-Motion-5a3c1", {"heard": True}),
            ({"model": "Nexa", "id": 7, "unit": 2, "state": "ON"}, "Nexa-7-2", {"state": "ON"}),
            ({"model": "Fob", "id": 7, "code": 12}, "Fob-7", {"code": 12}),
        ],
    )
    def test_devices_that_the_id_does_not_tell_apart(self, event, node, fields):
        assert Stream("rtl_433").hear("rtl_433/events", event) == [Reading(fields, node)]

    def test_codes_are_events_and_utility_meters_count(self):
        field = Stream("rtl_433").field
        assert field("code").kind == field("event").kind == "event"
        assert field("consumption_data").kind == field("Consumption").kind == "counter"

    def test_weather_kinds(self):
        field = Stream("rtl_433").field
        assert (field("rain_mm").kind, field("wind_dir_deg").kind) == ("counter", "angle")
        assert field("rain_rate_mm_h").kind is None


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
