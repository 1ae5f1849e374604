"""An invented smallholding with seven device families, and the values that they really measured."""

import json
import math
import random
from collections import defaultdict
from datetime import UTC, datetime
from urllib.parse import unquote

from click.testing import CliRunner

from sensorgate.cli import main
from sensorgate.contracts.capture import capture_line

START = datetime(2026, 5, 1, 6, tzinfo=UTC).timestamp()
EUI = "70b3d50000001234"


def run(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def iso(seconds, form="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.fromtimestamp(START + seconds, UTC).strftime(form)


def wave(seconds, middle, swing=1.0):
    return round(middle + swing * math.sin(seconds / 2500 + middle), 2)


def as_bytes(payload):
    if isinstance(payload, bytes):
        return payload
    return (payload if isinstance(payload, str) else json.dumps(payload)).encode()


class Capture:
    """Times are seconds after START."""

    def __init__(self):
        self.messages = []
        self.truth = defaultdict(list)

    def send(self, time, topic, payload, retain=False):
        self.messages.append((START + time, topic, as_bytes(payload), retain))
        return self

    def measured(self, time, node, field, value):
        self.truth[node, field].append((START + time, value))
        return value

    def write(self, folder):
        path = folder / "capture.jsonl"
        in_order = sorted(self.messages, key=lambda message: message[0])
        path.write_bytes(b"".join(capture_line(*message) for message in in_order))
        return path

    def clean(self, folder, config):
        """`config` is a file, or one stream's settings."""
        if isinstance(config, dict):
            (folder / "own.yaml").write_text(json.dumps({"streams": {"s": config}}))
            config = folder / "own.yaml"
        run("clean", self.write(folder), "-c", config, "-o", folder / "out.jsonl")
        return Cleaned(
            [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]
        )


class Cleaned:
    def __init__(self, lines):
        self.lines = lines

    def on(self, *kinds):
        return [line["payload"] for line in self.lines if line["topic"].split("/")[1] in kinds]

    @property
    def entities(self):
        """What Home Assistant is told, by node and field."""
        found = {}
        for line in self.lines:
            if line["topic"].startswith("homeassistant/") and line["payload"]:
                node, field = line["payload"]["state_topic"].split("/")[-2:]
                found[unquote(node), unquote(field)] = line["payload"]
        return found

    def measured(self, node, field):
        slots = self.series(node, field).values()
        return [value for value, status in slots if status == "measured"]

    def series(self, node, field, live=False):
        """By seconds after START: the value and its status, in the last revision unless `live`."""
        found = {}
        for message in self.on("clean") if live else self.on("clean", "revised"):
            if message["node"] == node and field in message["fields"]:
                status = message.get("quality", {}).get(field, {}).get("status", "measured")
                found[datetime.fromisoformat(message["time"]).timestamp() - START] = (
                    message["fields"][field],
                    status,
                )
        return found

    @property
    def names(self):
        return {
            (message["node"], field) for message in self.on("clean") for field in message["fields"]
        }


def household(seconds=7200):
    capture = Capture()
    chance = random.Random(11)
    for family in (_zigbee, _tasmota, _esphome, _shelly, _lorawan, _radio):
        family(capture, seconds, chance)
    capture.send(0, "homeassistant/status", "online", retain=True)
    capture.send(0, "homeassistant/sensor/x/config", {"name": "x", "expire_after": 60}, retain=True)
    capture.send(9, "sensorgate/clean/old/x", {"fields": {"t": 1}})
    return capture


def _zigbee(capture, seconds, chance):
    capture.send(0, "zigbee2mqtt/bridge/state", {"state": "online"}, retain=True)
    capture.send(
        0, "zigbee2mqtt/bridge/info", {"version": "2.1.0", "permit_join": False}, retain=True
    )
    capture.send(0, "zigbee2mqtt/coop/roof beam/availability", {"state": "online"}, retain=True)
    node = "coop/roof beam"
    time = 20
    while time < seconds:
        values = {"temperature": wave(time, 9), "battery": 71}
        capture.send(
            time,
            f"zigbee2mqtt/{node}",
            {k: capture.measured(time, node, k, v) for k, v in values.items()},
        )
        time += chance.randint(130, 900)
    capture.send(70, "zigbee2mqtt/lamp/set", {"state": "ON"})
    capture.send(
        80, "zigbee2mqtt/knob", {"action": capture.measured(80, "knob", "action", "double")}
    )
    capture.send(80, "zigbee2mqtt/knob/action", "double")


def _tasmota(capture, seconds, chance):
    for node, period in (("dairy", 300), ("well", 30)):
        capture.send(0, f"tele/{node}/LWT", "Online", retain=True)
        for time in range(7, seconds, period):
            probes = [("000000000101", 4), ("0000000002E2", 17)][time > seconds / 2 :]
            payload = {"Time": iso(time + 3600, "%Y-%m-%dT%H:%M:%S"), "TempUnit": "C"}
            for number, (probe, level) in enumerate(probes, 1):
                value = capture.measured(
                    time, node, f"DS18B20-{probe}.Temperature", wave(time, level)
                )
                payload[f"DS18B20-{number}"] = {"Id": probe, "Temperature": value}
            payload["ENERGY"] = {
                "Total": capture.measured(time, node, "ENERGY.Total", round(52 + time / 9000, 3))
            }
            capture.send(time + chance.random(), f"tele/{node}/SENSOR", payload)
            capture.send(time, f"tele/{node}/STATE", {"UptimeSec": time, "Wifi": {"RSSI": 60}})


def _esphome(capture, seconds, chance):
    capture.send(0, "apiary/status", "online", retain=True)
    capture.send(0, "apiary/sensor/hive_mass/state", "99.9", retain=True)
    for time in range(41, seconds, 60):
        lost = time == 1241
        value = "nan" if lost else capture.measured(time, "apiary", "hive_mass", wave(time, 38))
        capture.send(time + chance.random(), "apiary/sensor/hive_mass/state", str(value))
        capture.send(time, "apiary/debug", "\x1b[0;36m[D][sensor]: Sending state\x1b[0m")
    for time, word in ((15, "OFF"), (100, "ON")):
        capture.send(
            time,
            "apiary/binary_sensor/lid/state",
            capture.measured(time, "apiary", "binary_sensor.lid", word),
        )


def _shelly(capture, seconds, chance):
    for time in range(3, seconds, 30):
        power = capture.measured(time, "plug-77", "relay.0.power", wave(time, 60, 5))
        capture.send(time, "shellies/plug-77/relay/0/power", str(power))
    for time in range(1, seconds, 60):
        total = capture.measured(
            time, "pro-1a", "switch:0.aenergy.total", round(900 + time / 70, 3)
        )
        params = {
            "ts": START + time,
            "switch:0": {"id": 0, "aenergy": {"total": total, "by_minute": [1, 2, 3]}},
        }
        capture.send(time + 0.1, "pro-1a/events/rpc", {"method": "NotifyStatus", "params": params})
    capture.send(
        2,
        "pro-1a/status/switch:0",
        {"apower": capture.measured(2, "pro-1a", "switch:0.apower", 51.5)},
    )
    capture.send(2, "pro-1a/status/sys", {"uptime": 5})


def _lorawan(capture, seconds, chance):
    for time in range(50, seconds, 900):
        moisture = capture.measured(time, "bed-2", "moisture", wave(time, 27))
        payload = {
            "end_device_ids": {"device_id": "bed-2"},
            "received_at": iso(time, "%Y-%m-%dT%H:%M:%S.123456789Z"),
            "uplink_message": {"f_cnt": time // 900, "decoded_payload": {"moisture": moisture}},
        }
        capture.send(time + 1, "v3/plot@ttn/devices/bed-2/up", payload)
    for time in range(90, seconds, 600):
        level = capture.measured(time, EUI, "level_cm", wave(time, 210, 3))
        info = {"deviceName": "cistern" if time < 3000 else "big cistern", "devEui": EUI}
        payload = {
            "time": iso(time, "%Y-%m-%dT%H:%M:%S+00:00"),
            "deviceInfo": info,
            "object": {"level_cm": level},
        }
        capture.send(time + 1, f"application/4/device/{EUI}/event/up", payload)
    capture.send(95, f"application/4/device/{EUI}/event/status", {"batteryLevel": 90})


def _radio(capture, seconds, chance):
    for time in range(11, seconds, 48):
        values = {
            "temperature_C": wave(time, 12),
            "rain_mm": 310 + time // 1000 * 0.5,
            "wind_dir_deg": (350 + time // 200) % 360,
        }
        values = {
            key: capture.measured(time, "Acme-WS-1-88", key, value) for key, value in values.items()
        }
        for copy in (0, 0.5, 1):
            about = {
                "time": iso(time + copy + 7200, "%Y-%m-%d %H:%M:%S"),
                "model": "Acme-WS",
                "id": 88,
                "channel": 1,
            }
            capture.send(
                time + copy, "rtl_433/barn/events", about | values | {"rssi": -chance.random()}
            )
        capture.send(
            time, "rtl_433/barn/devices/Acme-WS/1/88/temperature_C", str(values["temperature_C"])
        )
    pressure = capture.measured(60, "Car-TPMS-9f3c", "pressure_kPa", 231.0)
    capture.send(
        60, "rtl_433/barn/events", {"model": "Car-TPMS", "id": "9f3c", "pressure_kPa": pressure}
    )
