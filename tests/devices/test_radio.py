"""The presets for LoRaWAN and rtl_433."""

import pytest

from device_rig import Stream
from sensorgate.api import Reading, Rejected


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
