"""Tasmota."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from sensorgate.api import Message, Reading
from sensorgate_plugins.decoders._nodes import SleepWatcher
from sensorgate_plugins.decoders._payloads import name_in, object_of, part, reading
from sensorgate_plugins.decoders._presets import IGNORE, STATE, counter, each, gauge, unit

# (the key that states a unit, the usual unit, the quantities in that unit)
_UNITS = (
    ("TempUnit", "C", ("Temperature", "DewPoint")),
    ("PressureUnit", "hPa", ("Pressure", "SeaPressure")),
)
_OF_THE_DEVICE = (
    "Device",
    "Name",
    "Endpoint",
    "LinkQuality",
    "BatteryVoltage",
    "BatteryPercentage",
)


class Tasmota(SleepWatcher):
    """Tasmota's telemetry.

    A probe with an `Id` is named by it, as in `DS18B20-00000A11B2C3.Temperature`, since `-1` and
    `-2` move to other probes when one fails. A device set to other units than °C and hPa gets
    fields such as `Temperature_F`. A device goes offline with its `LWT` topic, unless it has shown
    that it sleeps between reports.
    """

    preset: ClassVar[Mapping[str, Any]] = {
        "topics": ["tele/{node}/SENSOR", "tele/{node}/LWT"],
        "period": "5m",
        "fields": {
            **each(unit("°C"), "*.Temperature *.DewPoint"),
            **each(unit("°F"), "*.Temperature_F *.DewPoint_F"),
            **each(unit("hPa"), "*.Pressure *.SeaPressure"),
            "*.Humidity": unit("%"),
            "*.Illuminance": unit("lx"),
            "*.CarbonDioxide": unit("ppm"),
            **each(unit("W"), "ENERGY.Power ENERGY.Power.*"),
            **each(unit("V"), "ENERGY.Voltage ENERGY.Voltage.*"),
            **each(unit("A"), "ENERGY.Current ENERGY.Current.*"),
            **each(
                counter("kWh"),
                "ENERGY.Total ENERGY.Total.* ENERGY.TotalTariff.* ENERGY.??portActive*",
            ),
            **each(counter("kWh", "daily"), "ENERGY.Today*"),
            **each(STATE | unit("kWh"), "ENERGY.Yesterday*"),
            "ENERGY.Period*": gauge("Wh"),
            "ENERGY.ApparentPower*": unit("VA"),
            "ENERGY.ReactivePower*": unit("var"),
            "ENERGY.Frequency*": unit("Hz"),
            # What the smart meter scripts in Tasmota's manual call a meter's registers and power.
            **each(counter("kWh"), "*.[Tt]otal_in *.[Tt]otal_out *.E_in *.E_out"),
            "*.[12]_8_[0-9]": counter("kWh"),  # by their OBIS codes
            "*.[Pp]ower_cur*": unit("W"),
            **each(STATE, "*.[Mm]eter_id *.[Mm]eter_[Nn]umber"),
            "COUNTER.C*": counter(),
            "ZbReceived.*": {"reporting": "on_change"},
            **each(IGNORE, "ENERGY.TotalStartTime TempUnit PressureUnit SpeedUnit"),
        },
    }
    chatter = (
        *("tasmota/discovery/*", "cmnd/*", "*/cmnd/*"),
        *("stat/*/RESULT", "stat/*/POWER*", "stat/*/STATUS*"),
        *("*tele/*STATE", "*tele/*INFO?", "*tele/*RESULT", "*tele/*SENSOR"),
    )

    @classmethod
    def recognise(cls, message: Message) -> Sequence[str]:
        """`FullTopic` may put the device's name first."""
        if re.fullmatch(r"[^/]+/tele/(?:SENSOR|LWT)", message.topic):
            return ["{node}/tele/SENSOR", "{node}/tele/LWT"]
        return []

    def decode(self, message: Message) -> list[Reading]:
        node = _node(message)
        if message.topic.endswith("/LWT"):
            return self.availability(message.payload, node)
        if not message.payload or not message.topic.endswith(("/SENSOR", "/STATE")):
            return []
        self.reported(node, message.topic)
        document = object_of(message.payload)
        if "ENERGY" in document:  # it runs on the mains, however often its Wi-Fi drops
            self.never_sleeps(node)
        time = document.pop("Time", None)
        sensors = dict(_sensor(key, value, document) for key, value in document.items())
        for device, values in part(sensors, "ZbReceived").items():
            if isinstance(values, dict) and (endpoint := name_in(values, "Endpoint")):
                sensors["ZbReceived"][device] = {
                    self._by_endpoint(f"{node}\n{device}", key, endpoint): value
                    for key, value in values.items()
                }
        return reading(sensors, node, time, self.lists)

    def _by_endpoint(self, device: str, key: str, endpoint: str) -> str:
        """Two endpoints of a Zigbee device may send one key. The first keeps the plain name."""
        about = f"endpoint\n{device}\n{key}"
        if key not in _OF_THE_DEVICE and about not in self.lists:
            self.lists.note(about, endpoint)
        return key if self.lists.get(about, endpoint) == endpoint else f"{key}-{endpoint}"


def _node(message: Message) -> str:
    """Also right under `tele/#`, and where the name comes before `tele`."""
    path, _, leaf = message.topic.rpartition("/")
    if message.node:
        return message.node.removesuffix(f"/{leaf}")
    return path.removeprefix("tele/").removesuffix("/tele") or leaf


def _sensor(name: str, values: Any, document: dict[str, Any]) -> tuple[str, Any]:
    if not isinstance(values, dict):
        return name, values
    values = dict(values)
    if identity := name_in(values, "Id"):
        del values["Id"]
        name = f"{re.sub(r'[-_][0-9]{1,3}$', '', name)}-{identity}"
    for key, usual, quantities in _UNITS:
        if (symbol := name_in(document, key) or usual) != usual:
            values = {
                f"{field}_{symbol}" if field in quantities else field: value
                for field, value in values.items()
            }
    return name, values
