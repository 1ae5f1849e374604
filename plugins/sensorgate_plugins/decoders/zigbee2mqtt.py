"""Zigbee2MQTT."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sensorgate.api import Message, Reading
from sensorgate_plugins.decoders._devices import (
    EVENT,
    IGNORE,
    STATE,
    NodeKeeper,
    availability,
    counter,
    each,
    object_of,
    reading,
    remember,
    text_of,
    unit,
)


class Zigbee2Mqtt(NodeKeeper):
    """Zigbee devices behind Zigbee2MQTT, with its default JSON output.

    The node is the friendly name, slashes included. `last_seen`, where it is switched on, is the reading's time.
    A device goes offline with its `availability` topic, and all of them with the bridge's last will.
    """

    preset: ClassVar[Mapping[str, Any]] = {
        "topics": ["zigbee2mqtt/#"],
        "period": "1m",
        "reporting": "on_change",
        "fields": {
            **each(unit("°C"), "temperature local_temperature device_temperature"),
            **each(unit("%"), "humidity soil_moisture battery"),
            "pressure": unit("hPa"),
            "co2": unit("ppm"),
            "illuminance_lux": unit("lx"),
            **each(unit("W"), "power power_l[0-9]"),
            **each(unit("A"), "current current_l[0-9]"),
            **each(counter("kWh"), "energy energy_l[0-9] produced_energy"),
            **each(
                STATE,
                "linkquality brightness color_temp color.* position tilt *_setpoint *_calibration",
            ),
            **each(EVENT, "action action_* click"),
            **each(IGNORE, "device.* update.* update_available elapsed"),
        },
    }

    def decode(self, message: Message) -> list[Reading]:
        name = message.node or message.topic.partition("/")[2]
        levels, payload = message.topic.split("/"), message.payload.strip()
        if not payload or not name or {"set", "get"} & set(name.split("/")[1:]):
            return []
        if name.partition("/")[0] == "bridge":
            return self._bridge(message.topic, payload)
        if levels[-1] == "availability":
            return availability(_state(payload), name.removesuffix("/availability"))
        if len(levels) > 2 and not payload.startswith(b"{"):
            return []  # a single attribute, such as /action, which the JSON message has too
        document = object_of(payload)
        found = reading(document, name, document.pop("last_seen", None))
        if found:
            remember(self.nodes, name, message.topic)
        return found

    def _bridge(self, topic: str, payload: bytes) -> list[Reading]:
        if not topic.endswith("/bridge/state") or _state(payload) != "offline":
            return []
        base = topic.removesuffix("bridge/state")
        return [
            Reading({}, node, online=False)
            for node, heard_on in self.nodes.items()
            if heard_on.startswith(base)
        ]


def _state(payload: bytes) -> object:
    """Older versions send the bare word."""
    return object_of(payload).get("state") if payload.startswith(b"{") else text_of(payload)
