"""OpenDTU."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from sensorgate.api import Message, Reading
from sensorgate_plugins.decoders._nodes import NodeKeeper
from sensorgate_plugins.decoders._payloads import reading, text_of
from sensorgate_plugins.decoders._presets import STATE, counter, each, unit

_INVERTER = re.compile(r"(?P<base>.+)/(?P<serial>1[0-9a-fA-F]{11})/(?P<path>.+)")
_OF_ALL = re.compile(r"(?P<base>.+)/(?P<path>(?:ac|dc|dtu)/[a-z_]+)")
_CHANNEL = re.compile(r"(?P<number>\d)/(?P<field>(?!name$)[a-z]+)")
_STATUS = ("status/producing", "status/limit_relative", "status/limit_absolute")
_SUMS = ("ac/power", "ac/yieldtotal", "ac/yieldday", "dc/power", "dc/irradiation")


def _topics(base: str) -> list[str]:
    return [f"{base}/+/+", f"{base}/+/+/+"]


class Opendtu(NodeKeeper):
    """Hoymiles solar inverters behind OpenDTU.

    An inverter's node is its serial number, with fields such as `ac.power` and, for its first
    input, `dc1.power`. The sums over all inverters are the node `solar`, after the base topic. An
    inverter goes offline when it cannot be reached, as at night.
    """

    preset: ClassVar[Mapping[str, Any]] = {
        "topics": _topics("solar"),
        "period": "10s",
        "reporting": "on_change",
        "fields": {
            **each(unit("W"), "*.power *.powerdc"),
            "*.reactivepower": unit("var"),
            "*.voltage": unit("V"),
            "*.current": unit("A"),
            "*.frequency": unit("Hz"),
            "*.temperature": unit("°C"),
            **each(unit("%"), "*.efficiency *.irradiation"),
            "*.yieldtotal": counter("kWh"),
            "*.yieldday": counter("Wh", "daily"),
            "producing": STATE,
            "limit_relative": STATE | unit("%"),
            "limit_absolute": STATE | unit("W"),
        },
    }
    chatter = ("*/dtu/*", "*/[ad]c/is_valid")

    @classmethod
    def recognise(cls, message: Message) -> Sequence[str]:
        """The base topic is a setting."""
        found = _INVERTER.fullmatch(message.topic)
        telling = found and found["path"] in ("0/yieldtotal", "status/reachable")
        return _topics(found["base"]) if found and telling else []

    def decode(self, message: Message) -> list[Reading]:
        # `nodes` has the base topic of each inverter, and of each node of sums.
        if not message.payload:
            return []
        if found := _INVERTER.fullmatch(message.topic):
            self.note(found["base"], found["base"])
            self.note(found["serial"], found["base"])
            return _of_inverter(found["serial"], found["path"], text_of(message.payload))
        if found := _OF_ALL.fullmatch(message.topic):
            return self._of_all(found["base"], found["path"], text_of(message.payload))
        return []

    def _of_all(self, base: str, path: str, text: str) -> list[Reading]:
        if path == "dtu/status" and text == "offline":
            return [
                Reading({}, node, online=False) for node, on in self.nodes.items() if on == base
            ]
        if path.startswith("dtu/"):
            self.note(base, base)
        # Other makers have topics such as solar/ac/power too.
        if path in _SUMS and base in self.nodes:
            return reading({path.replace("/", "."): text}, base)
        return []


def _of_inverter(serial: str, path: str, text: str) -> list[Reading]:
    if channel := _CHANNEL.fullmatch(path):
        side = "ac" if channel["number"] == "0" else f"dc{channel['number']}"
        return reading({f"{side}.{channel['field']}": text}, serial)
    if path == "name":
        return [Reading({}, serial, title=text)]
    if path == "status/reachable":
        return [Reading({}, serial, online=text == "1")]
    if path in _STATUS:
        return reading({path.removeprefix("status/"): text}, serial)
    return [Reading({}, serial)]
