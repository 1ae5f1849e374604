"""Zigbee2MQTT.

The bridge sends what it remembers of a device again when it starts, and whenever Home Assistant
does. Nothing in such a message marks it, so it is told by being equal to the one before, at a
moment when the device cannot have sent it.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from sensorgate.api import Declared, Message, Reading, parse_json
from sensorgate_plugins.decoders._nodes import NodeKeeper, remember
from sensorgate_plugins.decoders._payloads import (
    availability,
    name_in,
    object_of,
    objects_in,
    part,
    reading,
    text_of,
)
from sensorgate_plugins.decoders._presets import EVENT, IGNORE, STATE, counter, each, unit

STARTING = 60
"""Seconds after the bridge comes online in which it sends its cache, on a slow computer."""

_LUX = {"illuminance": Declared(unit="lx")}


class _State(NamedTuple):
    document: dict[str, Any]
    start: float | None
    """When the bridge had last started."""


class Zigbee2Mqtt(NodeKeeper):
    """Zigbee devices behind Zigbee2MQTT, with its default JSON output.

    The node is the friendly name, slashes included. `last_seen`, where it is switched on, is the
    reading's time. Units come from the bridge's list of devices. A device goes offline with its
    `availability` topic, and all of them with the bridge's last will. A state that the bridge
    repeats from its cache is no new reading.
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
            **each(STATE, "linkquality brightness color_temp color.* position tilt"),
            **each(STATE, "*_setpoint *_calibration"),
            **each(EVENT, "action action_* click"),
            **each(IGNORE, "device.* update.* update_available elapsed"),
        },
    }

    @classmethod
    def recognise(cls, message: Message) -> Sequence[str]:
        """The base topic is a setting."""
        base = re.fullmatch(
            r"(.+)/bridge/(?:devices|info|groups)|(z2m|zigbee[^/]*)/.+", message.topic
        )
        return [f"{base[1] or base[2]}/#"] if base else []

    def start(self) -> None:
        super().start()
        self._offline: dict[str, bool] = {}
        self._states: dict[str, _State] = {}
        self._exposed: dict[str, dict[str, Declared]] = {}
        self._starts: dict[str, float | None] = {}
        """By base topic."""

    def save(self) -> Mapping[str, Any]:
        return {**super().save(), "offline": sorted(self._offline)}

    def load(self, state: Mapping[str, Any]) -> None:
        super().load(state)
        self._offline = dict.fromkeys(state.get("offline", ()), True)

    def decode(self, message: Message) -> list[Reading]:
        name = message.node or message.topic.partition("/")[2]
        levels = name.split("/")
        payload = message.payload.strip()
        if not payload or not name or {"set", "get"} & set(levels[1:]):
            return []
        if levels[0] == "bridge":
            return self._bridge(message, payload)
        if message.topic.endswith("/availability"):
            return self._availability(name.removesuffix("/availability"), payload)
        if message.topic.count("/") > 1 and not payload.startswith(b"{"):
            return []  # a single attribute, such as /action, which the JSON message has too
        document = object_of(payload)
        return [] if self._is_endpoint(name, document) else self._state(name, document, message)

    def _bridge(self, message: Message, payload: bytes) -> list[Reading]:
        base, _, leaf = message.topic.rpartition("bridge/")
        if leaf == "devices":
            for device in objects_in(parse_json(payload)):
                exposes = part(device, "definition").get("exposes")
                remember(self._exposed, name_in(device, "friendly_name"), _declared(exposes))
        word = _word(payload) if leaf == "state" else None
        if word == "online" and not message.retain:
            remember(self._starts, base, message.arrival)
        if word != "offline":
            return []
        its_own = (node for node, topic in self.nodes.items() if topic.startswith(base))
        return [Reading({}, node, online=False) for node in its_own]

    def _availability(self, name: str, payload: bytes) -> list[Reading]:
        found = availability(_word(payload), name)
        if found and found[0].online:
            self._offline.pop(name, None)
        elif found:
            remember(self._offline, name, True)
        return found

    def _is_endpoint(self, name: str, document: dict[str, Any]) -> bool:
        """For Home Assistant, `state_left` of `lamp` is sent again as `state` of `lamp/left`."""
        device, _, endpoint = name.rpartition("/")
        known = self._states[device].document if device in self._states else {}
        return any(f"{key}_{endpoint}" in known for key in document)

    def _state(self, name: str, document: dict[str, Any], message: Message) -> list[Reading]:
        values = {key: value for key, value in document.items() if key != "last_seen"}
        found = reading(values, name, document.get("last_seen"), self.lists)
        if not found:
            return []
        state = _State(
            {key: value for key, value in document.items() if key != "linkquality"},
            self._starts.get(message.topic.removesuffix(name)),
        )
        if self._is_cached(name, state, message):
            found[0].cached = True
            found[0].online = None if name in self._offline else True
        else:
            self._offline.pop(name, None)
        # Before version 2, `illuminance` was a raw number, with `illuminance_lux` beside it.
        in_lux = "illuminance" in document and "illuminance_lux" not in document
        found[0].declared = self._exposed.get(name) or (_LUX if in_lux else None)
        remember(self._states, name, state)
        self.note(name, message.topic)
        return found

    def _is_cached(self, name: str, state: _State, message: Message) -> bool:
        before = self._states.get(name)
        if state.document.get("action") or (before and before.document != state.document):
            return False
        if before and "last_seen" in state.document:
            return True
        if name in self._offline:
            return bool(before) or name in self.nodes or state.start is not None
        if state.start is None or message.arrival is None or name not in self.nodes:
            return False
        first_since_start = not before or before.start != state.start
        return first_since_start and message.arrival - state.start < STARTING


def _word(payload: bytes) -> object:
    """Older versions send the bare word."""
    return object_of(payload).get("state") if payload.startswith(b"{") else text_of(payload)


def _declared(exposes: Any) -> dict[str, Declared]:
    """The units of a device's properties.

    A light's or a thermostat's are listed one level down. A composite's are sent there too.
    """
    features = [("", each) for each in objects_in(exposes)]
    for _, outer in list(features):
        prefix = f"{outer.get('property')}." if outer.get("type") == "composite" else ""
        features += [(prefix, inner) for inner in objects_in(outer.get("features"))]
    return {
        prefix + name: Declared(unit=symbol)
        for prefix, feature in features
        if (name := name_in(feature, "property")) and (symbol := name_in(feature, "unit"))
    }
