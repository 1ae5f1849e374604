"""Details that a maker's documents or source give, and that are easy to get wrong."""

import struct

import pytest

from device_rig import Stream
from household import wave
from init_rig import steady


def test_a_car_chargers_energy_may_start_again_with_each_session(tmp_path):
    def charged(time):
        return {"value": round(time % 900 / 100, 2)}

    capture = steady("N/c0619ab10203/evcharger/40/Ac/Energy/Forward", 10, charged)
    cleaned = capture.clean(tmp_path, {"preset": "victron"})
    found = cleaned.series("c0619ab10203/evcharger/40", "Ac.Energy.Forward", live=True)
    assert found[1000] == (1.01, "measured")


def test_a_meter_that_counts_in_watt_hours_and_a_submeter_that_is_no_gas():
    lines = ["1-0:1.8.3(001234567*Wh)", "1-0:1.7.0(000000450*W)", "1-0:52.36.0(00002)"]
    lines += ["0-2:24.1.0(002)", "0-2:24.2.1(260501060000S)(00012.500*kWh)"]
    assert Stream("dsmr").kept("dsmr/raw", "\r\n".join(["/ABC5 x", "", *lines, "!"])) == {
        "electricity_delivered_3": 1234.567,
        "electricity_currently_delivered": 0.45,
        "voltage_swell_count_l2": 2,
        "submeter_delivered": 12.5,
    }


@pytest.mark.parametrize(
    ("data", "fields"),
    [
        (
            struct.pack(">BBBBHhhhH", 3, 0, 0x81, 69, 0, 0, 0, 0, 2900),
            {"tempc": -1.69, "volt": 2.9},
        ),
        (struct.pack(">BhHHHH", 6, 4000, 65535, 65535, 112, 640), {"tempc": 20, "pm25": 11.2}),
        (
            struct.pack(">BhHHHHHHH", 0xE1, 4000, 20000, 65535, 65535, 65535, 65535, 51, 640),
            {"tempc": 20, "hum": 50, "pm10": 5.1},
        ),
    ],
)
def test_ruuvi_formats_leave_out_what_is_not_measured(data, fields):
    found = Stream("ruuvi").kept("ruuvi/gw/tag", {"data": (b"\xff\x99\x04" + data).hex()})
    assert {name: found[name] for name in found if not name.startswith(("acc", "co2"))} == fields
    assert found.get("co2") == (None if data[0] == 3 else 640)


def test_shellys_999_and_a_null_one_level_down():
    stream = Stream("shelly")
    (flood,) = stream.hear("shellies/flood/sensor/temperature", "999.00")
    (relay,) = stream.hear("plus/status/switch:0", {"apower": 3, "temperature": {"tC": None}})
    assert (flood.fields, list(flood.failed)) == ({}, ["sensor.temperature"])
    assert list(relay.failed) == ["switch:0.temperature.tC"]


def test_the_endpoints_of_a_zigbee_device_behind_tasmota_stay_apart():
    stream = Stream("tasmota")

    def sent(endpoint, **values):
        payload = {"ZbReceived": {"0x1A2B": {**values, "Endpoint": endpoint}}}
        return set(stream.kept("tele/hub/SENSOR", payload)) - {"ZbReceived.0x1A2B.Endpoint"}

    assert sent(1, Power=1) == {"ZbReceived.0x1A2B.Power"}
    stream.restart()
    assert sent(2, Power=0, Lux=9) == {"ZbReceived.0x1A2B.Power-2", "ZbReceived.0x1A2B.Lux"}


def test_the_unit_of_a_composites_part_is_not_the_devices_own():
    away = {"type": "composite", "property": "away", "features": [{"property": "t", "unit": "°F"}]}
    exposes = [{"type": "climate", "features": [{"property": "t", "unit": "°C"}]}, away]
    stream = Stream("zigbee2mqtt")
    devices = [{"friendly_name": "valve", "definition": {"exposes": exposes}}]
    stream.hear("zigbee2mqtt/bridge/devices", devices)
    (reading,) = stream.hear("zigbee2mqtt/valve", {"t": wave(0, 20), "away": {"t": 60}})
    assert {name: each.unit for name, each in reading.declared.items()} == {
        "t": "°C",
        "away.t": "°F",
    }


def test_a_signal_to_noise_ratio_of_zero_is_left_out_by_the_server():
    stream = Stream("ttn", decoder={"use": "ttn", "link": True})
    uplink = {"uplink_message": {"rx_metadata": [{"rssi": -101}]}}
    assert stream.kept("v3/a/devices/b/up", uplink)["link.snr"] == 0
