"""Zigbee2MQTT's payloads, and the traps in them."""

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
