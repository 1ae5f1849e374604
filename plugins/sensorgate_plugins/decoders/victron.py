"""Victron Energy's Venus OS, on a GX device.

It publishes changes only while a client sends a keep-alive, and retains no values. An empty
keep-alive also makes it publish everything once, which is how values that never change are learned.
"""

import re
from collections.abc import Mapping
from fnmatch import translate
from typing import Annotated, Any, ClassVar

from sensorgate import api
from sensorgate.api import Declared, Message, Notes, Reading, Request, flatten, option
from sensorgate_plugins.decoders._nodes import NodeKeeper, remember
from sensorgate_plugins.decoders._payloads import as_measured, name_in, object_of
from sensorgate_plugins.decoders._presets import ANGLE, STATE, counter, each, gauge, unit

KEEP_ALIVE = 25
"""Seconds. Venus stops after 60, so one may be lost."""
REFRESH = 300
"""Seconds between full publications, which mend what was lost at QoS 0."""
MAX_PORTALS = 100

_ONLY_CHANGES = b'{"keepalive-options":["suppress-republish"]}'
_TOPIC = re.compile(r"(?P<prefix>(?:[^/]*/)*?)N/(?P<portal>[0-9A-Za-z]+)/(?P<rest>.+)")
_SERVICES = (
    *("system", "battery", "solarcharger", "vebus", "multi", "inverter", "pvinverter", "grid"),
    *("charger", "acload", "genset", "evcharger", "alternator", "dcload", "dcsource", "dcsystem"),
    *("tank", "temperature", "meteo", "pulsemeter", "digitalinput"),
    *("heatpump", "dcdc", "dcgenset"),
)
_FIELDS = {
    **each(unit("W"), "*.Power *.P InstallationPower"),
    **each(unit("V"), "[!A]*Voltage Ac.*Voltage *.V Voltages.Cell*"),
    **each(unit("A"), "Current *.Current *.I"),
    **each(unit("Hz"), "*.Frequency *.F"),
    **each(unit("%"), "Soc *.Soc Soh Level Humidity Engine.Load"),
    **each(unit("°C"), "[!A]*Temperature Temperature"),
    **each(gauge("Ah"), "*ConsumedAmphours"),
    **each(gauge("s"), "*TimeToGo"),
    "Pressure": unit("hPa"),
    "Irradiance": unit("W/m²"),
    "WindSpeed": unit("m/s"),
    "WindDirection": ANGLE,
    "Remaining": gauge("m³"),
    **each(counter("kWh"), "*Energy.Forward *Energy.Reverse Yield.User Yield.System"),
    **each(counter("kWh"), "History.ChargedEnergy History.DischargedEnergy History.EnergyOut"),
    **each(counter("kWh", "any"), "Energy.* Session.Energy"),
    **each(counter("kWh", "daily"), "History.Daily.0.Yield TodaysYield"),
    "Engine.OperatingHours": counter("s"),
    "Aggregate": counter("m³"),
    "Count": counter(),
    **each(
        STATE, "State *.State Mode Status StatusCode ErrorCode VebusError MppOperationMode Alarm"
    ),
    "Ac.ActiveIn.Source": STATE,
}
_BY_SESSION = {"Ac.Energy.Forward": Declared(resets="any")}
"""Before Venus 3.70, a car charger counted from the start of each session."""
_MEASURED = re.compile("|".join(map(translate, _FIELDS)))
# Limits, records of the past and inner workings, some with names such as MaxChargeVoltage.
_NOT_MEASURED = re.compile(
    r"(?:Info|Settings|Link|Control|Debug|Devices|Diagnostics|Hub4|Bms|Dvcc|DynamicEss)\."
    r"|History\.(?!Daily\.0\.Yield$|\w+Energy$|EnergyOut$)"
)


class Victron(NodeKeeper):
    """Victron Energy's GX devices (Venus OS), whose keep-alive it sends.

    A node is `<portal id>/<service>/<instance>`, and a field is the D-Bus path with dots, as in
    `Dc.0.Voltage`. Of the hundreds of paths, it keeps the measurements, totals, states and alarms.
    """

    class Options(api.Options, frozen=True):
        portals: Annotated[
            tuple[str, ...], option("VRM portal ids to wake, if none has been heard yet")
        ] = ()
        keep_alive: Annotated[bool, option("Switch this off if another client sends it")] = True
        everything: Annotated[bool, option("Also keep settings, limits and history")] = False

    options: Options
    preset: ClassVar[Mapping[str, Any]] = {
        "topics": [*(f"N/+/{service}/#" for service in _SERVICES), "N/+/full_publish_completed"],
        "period": "10s",
        "reporting": "on_change",
        "fields": {**_FIELDS, "Alarms.*": STATE},
    }
    chatter = tuple(f"*{verb}/{'[0-9a-f]' * 12}/*" for verb in "NRW")

    def start(self) -> None:
        super().start()
        self.nodes = Notes(MAX_PORTALS)  # each portal's keep-alive topic
        self._refreshed: dict[str, float] = {}
        self._named: dict[str, bool] = {}
        self._now = 0.0

    def requests(self) -> list[Request]:
        if not self.options.keep_alive:
            return []
        topics = {portal: f"R/{portal}/keepalive" for portal in self.options.portals} | self.nodes
        return [
            Request(topic, _ONLY_CHANGES if self._is_fresh(portal) else b"", KEEP_ALIVE)
            for portal, topic in topics.items()
        ]

    def _is_fresh(self, portal: str) -> bool:
        return portal in self._refreshed and self._now - self._refreshed[portal] < REFRESH

    def decode(self, message: Message) -> list[Reading]:
        found = _TOPIC.fullmatch(message.topic)
        if not found:
            return []
        portal = found["portal"]
        self._now = message.arrival or self._now
        if found["rest"] == "full_publish_completed":
            remember(self._refreshed, portal, self._now, MAX_PORTALS)
        levels = found["rest"].split("/")
        if len(levels) < 3 or not levels[1].isdecimal():
            return []
        node = "/".join([portal, *levels[:2]])
        if not message.payload:  # the device has left the bus, as a solar inverter does at night
            return [Reading({}, node, online=False)]
        document = object_of(message.payload)
        if "value" not in document:
            return []
        if portal not in self.nodes:
            self.note(portal, f"{found['prefix']}R/{portal}/keepalive")
        if message.retain:  # so the subscription is new, and changes may have been missed
            self._refreshed.pop(portal, None)
        return self._readings(node, ".".join(levels[2:]), document)

    def _readings(self, node: str, field: str, document: dict[str, Any]) -> list[Reading]:
        value = document["value"]
        if field in ("CustomName", "ProductName"):
            return self._title(node, name_in(document, "value"), chosen=field == "CustomName")
        if field == "Serial" and node.endswith("/system/0"):  # all that a sleeping GX device shows
            return [Reading({}, node, online=True)]
        if not (self.options.everything or _is_measured(field)):
            return []
        if value is None:
            return [Reading({}, node, failed={field: "the device reports no value"})]
        value = as_measured(value) if type(value) is float else value
        fields = flatten({field: value}, notes=self.lists, node=node)
        is_charged = field in _BY_SESSION and "/evcharger/" in node
        return [Reading(fields, node, declared=_BY_SESSION if is_charged else None)]

    def _title(self, node: str, title: str | None, chosen: bool) -> list[Reading]:
        """The owner's name for a device beats the product's."""
        if not title or (node in self._named and not chosen):
            return []
        if chosen:
            remember(self._named, node, True)
        return [Reading({}, node, title=title)]


def _is_measured(field: str) -> bool:
    if field.startswith("Alarms."):
        return True
    return bool(_MEASURED.match(field)) and not _NOT_MEASURED.match(field)
