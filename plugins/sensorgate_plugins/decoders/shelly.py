"""Shelly."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sensorgate.api import Message, Reading, parse_json
from sensorgate_plugins.decoders._devices import (
    EVENT,
    IGNORE,
    STATE,
    NodeKeeper,
    availability,
    counter,
    each,
    name_in,
    object_of,
    part,
    reading,
    remember,
    text_of,
    unit,
)

_NOT_READINGS = frozenset({"command", "set", "rpc", "announce", "info", "settings", "debug"})
_HOUSEKEEPING = frozenset(
    {"ts", "sys", "wifi", "eth", "ble", "cloud", "mqtt", "ws", "knx", "matter", "bthome"}
)


class Shelly(NodeKeeper):
    """Shelly devices of both kinds: a topic for each value (first generation), and JSON (later ones).

    Fields are named as the device names them: `relay.0.power`, or `switch:0.apower`. A device goes offline with its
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
            "ext_temperature*": {"sentinels": [999]},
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
            **each(
                IGNORE,
                "*:*.id *.by_minute.* *.minute_ts *.timer_started_at *.errors.* sensor.act_reasons.*",
            ),
        },
    }

    def decode(self, message: Message) -> list[Reading]:
        node, path = _split(message)
        if not path or not message.payload:
            return []
        if path == ["online"]:
            return (
                []
                if node in self.nodes
                else availability(message.payload.decode(errors="replace"), node)
            )
        if path == ["events", "rpc"]:
            found = _notification(object_of(message.payload), node)
        elif _NOT_READINGS.intersection(path):
            return []
        elif len(path) == 2 and path[0] == "status":
            # Only numbered components measure, and other software has topics of this shape too.
            found = reading({path[1]: object_of(message.payload)}, node) if ":" in path[1] else []
        else:
            structured = message.payload.startswith((b"{", b"["))
            found = reading(
                {".".join(path): (parse_json if structured else text_of)(message.payload)}, node
            )
        if any(
            name.startswith(("sensor.battery", "devicepower:"))
            for one in found
            for name in one.fields
        ):
            remember(self.nodes, node, "sleeps")
        return found


def _split(message: Message) -> tuple[str, list[str]]:
    """The device, and the levels of the topic after it."""
    if message.node and (path := f"/{message.topic}".partition(f"/{message.node}/")[2]):
        return message.node, path.split("/")
    node, *levels = message.topic.removeprefix("shellies/").split("/")
    return node, levels


def _notification(document: dict[str, Any], node: str) -> list[Reading]:
    method, params = document.get("method"), part(document, "params")
    if method in ("NotifyStatus", "NotifyFullStatus"):
        return reading(
            {key: value for key, value in params.items() if key not in _HOUSEKEEPING},
            node,
            params.get("ts"),
        )
    events = params.get("events")
    if method != "NotifyEvent" or not isinstance(events, list):
        return []
    found = []
    for event in events:
        if isinstance(event, dict) and (component := name_in(event, "component") or "").startswith(
            "input:"
        ):
            found += reading({f"{component}.event": name_in(event, "event")}, node, event.get("ts"))
    return found
