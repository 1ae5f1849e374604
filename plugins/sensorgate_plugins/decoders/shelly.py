"""Shelly."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sensorgate.api import Message, Notes, Reading, flatten, parse_json
from sensorgate_plugins.decoders._nodes import NodeKeeper
from sensorgate_plugins.decoders._payloads import (
    availability,
    name_in,
    object_of,
    objects_in,
    part,
    reading,
    stamp,
    text_of,
)
from sensorgate_plugins.decoders._presets import EVENT, IGNORE, STATE, counter, each, unit

NO_PROBE = 999
"""What the first generation reports for a probe that does not answer."""

_PROBES = ("ext_temperature", "ext_humidity", "sensor.temperature", "sensor.humidity")
_NOT_READINGS = frozenset({"command", "set", "rpc", "announce", "info", "settings", "debug"})
_HOUSEKEEPING = frozenset(
    {"ts", "sys", "wifi", "eth", "ble", "cloud", "mqtt", "ws", "knx", "matter", "bthome"}
)


class Shelly(NodeKeeper):
    """Shelly devices: a topic for each value (first generation), or JSON (later ones).

    Fields are named as the device names them: `relay.0.power`, or `switch:0.apower`. A value that
    turns null, or 999 on the first generation, is a failed probe. A device goes offline with its
    `online` topic, unless it runs on a battery: those drop the connection whenever they sleep.
    """

    preset: ClassVar[Mapping[str, Any]] = {
        "topics": ["shellies/{node}/#", "{node}/status/+", "{node}/events/rpc", "{node}/online"],
        "period": "1m",
        "reporting": "on_change",
        "fields": {
            **each(unit("W"), "*.power *.apower *act_power"),
            **each(unit("V"), "*.voltage *_voltage"),
            **each(unit("A"), "*.current *_current"),
            **each(unit("°C"), "temperature *.tC"),
            **each(unit("°F"), "temperature_f *.tF"),
            **each(unit("%"), "*.rh sensor.humidity sensor.battery *.battery.percent"),
            "ext_temperature.*": unit("°C"),
            "ext_temperature_f.*": unit("°F"),
            "ext_humidity.*": unit("%"),
            "*.freq": unit("Hz"),
            **each(counter("Wmin"), "relay.*energy roller.*.energy light.*.energy"),
            **each(
                counter("Wh"),
                "*aenergy.total emeter.*.total emeter.*.total_returned em*data:*total_act*",
            ),
            **each(counter(resets="any"), "*.event_cnt"),
            **each(
                STATE, "input.? longpush.? overtemperature *.pos *_pos *.brightness sensor.error"
            ),
            "*:*.event": EVENT,
            **each(IGNORE, "*:*.id *.by_minute.* *.minute_ts *.timer_started_at *.errors.*"),
            "sensor.act_reasons.*": IGNORE,
        },
    }
    chatter = ("shellies/*",)

    def decode(self, message: Message) -> list[Reading]:
        node, path = _split(message)
        if not path or not message.payload:
            return []
        if path == ["online"]:
            return [] if node in self.nodes else availability(message.payload, node)
        found = _readings(message.payload, node, path, self.lists)
        names = (name for each in found for name in each.fields)
        if any(name.startswith(("sensor.battery", "devicepower:")) for name in names):
            self.note(node, "sleeps")
        return found


def _split(message: Message) -> tuple[str, list[str]]:
    """The device, and the levels of the topic after it."""
    if message.node and (path := f"/{message.topic}".partition(f"/{message.node}/")[2]):
        return message.node, path.split("/")
    node, *levels = message.topic.removeprefix("shellies/").split("/")
    return node, levels


def _readings(payload: bytes, node: str, path: list[str], lists: Notes) -> list[Reading]:
    if path == ["events", "rpc"]:
        return _notification(object_of(payload), node, lists)
    if _NOT_READINGS.intersection(path):
        return []
    if len(path) == 2 and path[0] == "status":
        # Only numbered components measure, and other software has topics of this shape too.
        return _status({path[1]: object_of(payload)}, node, lists) if ":" in path[1] else []
    value = parse_json(payload) if payload.startswith((b"{", b"[")) else text_of(payload)
    fields = flatten({".".join(path): value}, notes=lists, node=node)
    failed = {
        name: f"the device reports the error code {NO_PROBE}"
        for name, value in fields.items()
        if value == NO_PROBE and name.startswith(_PROBES)
    }
    fields = {name: value for name, value in fields.items() if name not in failed}
    return [Reading(fields, node, failed=failed or None)] if fields or failed else []


def _notification(document: dict[str, Any], node: str, lists: Notes) -> list[Reading]:
    method = document.get("method")
    params = part(document, "params")
    if method in ("NotifyStatus", "NotifyFullStatus"):
        components = {key: value for key, value in params.items() if key not in _HOUSEKEEPING}
        return _status(components, node, lists, params.get("ts"))
    found = []
    for event in objects_in(params.get("events")) if method == "NotifyEvent" else ():
        component = name_in(event, "component") or ""
        if component.startswith("input:"):
            found += reading({f"{component}.event": name_in(event, "event")}, node, event.get("ts"))
    return found


def _status(components: dict[str, Any], node: str, lists: Notes, time: Any = None) -> list[Reading]:
    fields = flatten(components, notes=lists, node=node)
    failed = {}
    for name in components:
        status = part(components, name)
        errors = status.get("errors")
        cause = ", ".join(map(str, errors)) if isinstance(errors, list) else ""
        for key in _nulls(status):
            failed[f"{name}.{key}"] = f"the device reports {cause or 'no value'}"
    return [Reading(fields, node, stamp(time), failed=failed or None)] if fields or failed else []


def _nulls(status: dict[str, Any]) -> list[str]:
    """A relay's own temperature is one level down."""
    inner = {f"{key}.{name}": value for key in status for name, value in part(status, key).items()}
    return [key for key, value in (status | inner).items() if value is None and key != "errors"]
