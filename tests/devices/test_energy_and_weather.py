"""The presets for Victron, OpenDTU, smart meters, Bluetooth gateways and Ecowitt."""

import pytest

from device_rig import Stream, gone
from newer_household import INVERTER, PORTAL, ruuvi_advertisement
from sensorgate.api import Reading, Rejected


class TestVictron:
    def test_the_keep_alive_asks_for_everything_only_now_and_then(self):
        stream = Stream("victron")

        def asks_for_everything():
            (request,) = stream.decoder.requests()
            assert (request.topic, request.every < 30) == (f"R/{PORTAL}/keepalive", True)
            return b"suppress-republish" not in request.payload

        assert stream.decoder.requests() == []
        stream.hear(f"N/{PORTAL}/system/0/Serial", {"value": PORTAL}, retain=True)
        assert asks_for_everything()
        stream.hear(f"N/{PORTAL}/full_publish_completed", {"value": 1}, at=1)
        assert not asks_for_everything()
        stream.hear(f"N/{PORTAL}/battery/1/Soc", {"value": 50}, at=400)
        assert asks_for_everything()
        stream.restart()
        assert asks_for_everything()

    def test_a_portal_can_be_named_and_a_prefix_is_kept(self):
        options = {"use": "victron", "portals": ["aa"]}
        stream = Stream("victron", decoder=options, topics=["boat/N/#"])
        stream.hear("boat/N/bb/tank/1/Level", {"value": 5})
        topics = [request.topic for request in stream.decoder.requests()]
        assert topics == ["R/aa/keepalive", "boat/R/bb/keepalive"]

    def test_null_and_a_device_that_leaves(self):
        stream = Stream("victron")
        (reading,) = stream.hear("N/aa/battery/1/TimeToGo", {"value": None})
        assert list(reading.failed) == ["TimeToGo"]
        assert stream.hear("N/aa/pvinverter/20/Ac/Power", "") == gone("aa/pvinverter/20")

    @pytest.mark.parametrize(
        "path",
        ["Info/MaxChargeVoltage", "History/Daily/1/Yield", "History/MinimumVoltage", "Mgmt/X"],
    )
    def test_limits_and_records_are_left_out(self, path):
        assert Stream("victron").hear(f"N/aa/battery/1/{path}", {"value": 5}) == []

    def test_an_alarm_about_a_voltage_is_no_voltage(self):
        field = Stream("victron").field("Alarms.LowVoltage")
        assert (field.kind, field.unit) == ("state", None)


class TestOpendtu:
    def test_an_inverter_goes_offline_alone_or_with_the_dtu(self):
        stream = Stream("opendtu")
        assert stream.hear(f"solar/{INVERTER}/status/reachable", "0") == gone(INVERTER)
        assert stream.hear("solar/dtu/status", "offline") == gone("solar", INVERTER)

    def test_a_command_is_no_reading(self):
        (reading,) = Stream("opendtu").hear(f"solar/{INVERTER}/cmd/power", "0")
        assert not reading.fields


class TestDsmr:
    BODY = (
        "/XMX5METER\r\n\r\n0-0:1.0.0(260501080000S)\r\n0-0:96.1.1(4530303034)\r\n"
        "1-0:1.8.1(007310.412*kWh)\r\n0-0:96.14.0(0002)\r\n1-0:52.7.0(229.8*V)\r\n"
        "0-1:24.1.0(003)\r\n0-1:24.2.1(260501075500S)(02210.050*m3)\r\n"
        "0-2:24.1.0(007)\r\n0-2:24.2.1(260501075500S)(00088.100*m3)\r\n!"
    )
    CHECKSUM = "55FD"

    @pytest.mark.parametrize("ending", ["\r\n", "\n"])
    def test_a_telegram(self, ending):
        telegram = f"{self.BODY}{self.CHECKSUM}\r\n".replace("\r\n", ending)
        assert Stream("dsmr").kept("dsmr/raw", telegram) == {
            "electricity_delivered_1": 7310.412,
            "electricity_tariff": 2,
            "phase_voltage_l2": 229.8,
            "extra_device_delivered": 2210.05,
            "water_delivered": 88.1,
        }

    def test_a_damaged_telegram_is_rejected(self):
        with pytest.raises(Rejected, match="checksum"):
            Stream("dsmr").hear("dsmr/raw", self.BODY.replace("7310", "9310") + self.CHECKSUM)

    def test_an_old_meter_has_no_checksum_and_its_gas_on_a_second_line(self):
        telegram = (
            "/ISk5\r\n\r\n0-1:24.3.0(260501070000)(00)(60)(1)(0-1:24.2.1)(m3)\r\n(01.250)\r\n!"
        )
        assert Stream("dsmr").kept("dsmr/raw", telegram) == {"extra_device_delivered": 1.25}

    def test_json(self):
        payload = {"id": 5, "timestamp": "2026-05-01T06:00:00Z", "electricity_returned_2": "1.500"}
        assert Stream("dsmr").hear("dsmr/json", payload) == [
            Reading({"electricity_returned_2": 1.5}, "dsmr", "2026-05-01T06:00:00Z")
        ]


class TestBluetooth:
    def test_both_gateways_give_a_tag_the_same_fields(self):
        raw = ruuvi_advertisement(-18.25)
        relayed = Stream("ruuvi").kept("ruuvi/G/T", {"data": f"0201061BFF{raw}"})
        assert relayed == {
            "tempc": -18.25,
            "hum": 50.0,
            "pres": 1013.25,
            "volt": 3.0,
            "mov": 7,
            "accx": 0.0,
            "accy": 0.0,
            "accz": 9.807,
        }
        undecoded = {"manufacturerdata": raw, "rssi": -70}
        assert Stream("openmqttgateway").kept("home/hall/BTtoMQTT/T", undecoded) == relayed | {
            "hall.rssi": -70
        }

    def test_format_3_and_sensors_that_a_tag_lacks(self):
        stream = Stream("ruuvi")
        assert stream.kept("ruuvi/G/T", {"data": "FF990403648119" + "00" * 10})["tempc"] == -1.25
        assert "hum" not in stream.kept(
            "ruuvi/G/T", {"data": "FF" + ruuvi_advertisement(5, 163.8375)}
        )

    def test_a_phone_is_no_node(self):
        phone = {
            "id": "x",
            "rssi": -90,
            "model_id": "APPLEDEVICE",
            "type": "RMAC",
            "unlocked": True,
        }
        assert Stream("openmqttgateway").hear("home/hall/BTtoMQTT/4A", phone) == []


class TestEcowitt:
    def test_stations_on_one_topic_stay_apart_and_their_keys_stay_secret(self):
        stream = Stream("ecowitt")
        upload = "PASSKEY={}&stationtype=GW3000&dateutc=2026-05-01+06%3A00%3A00&tempf=50.5"
        first, second = (stream.hear("ecowitt", upload.format(key))[0] for key in ("SECRET", "B"))
        assert (first.fields, first.time) == ({"tempf": 50.5}, "2026-05-01 06:00:00Z")
        assert first.node != second.node
        assert "SECRET" not in repr(first)

    def test_rain_of_the_last_hour_is_no_total(self):
        field = Stream("ecowitt").field
        assert (field("hourlyrainin").kind, field("drain_piezo").resets) == ("gauge", "daily")
