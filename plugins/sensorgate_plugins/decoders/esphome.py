"""ESPHome."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sensorgate.api import Message, Reading
from sensorgate_plugins.decoders._nodes import SleepWatcher
from sensorgate_plugins.decoders._payloads import object_of, reading, text_of
from sensorgate_plugins.decoders._presets import EVENT, SWITCH, counter, each

_COMPONENTS = ("sensor", "binary_sensor", "switch", "event")


class Esphome(SleepWatcher):
    """ESPHome nodes that have the `mqtt:` component.

    A sensor's field is its name in the topic. Other components may share that name, so theirs have
    a prefix, as in `binary_sensor.door`. A node goes offline with its `status` topic, unless it has
    shown that it sleeps between reports.
    """

    preset: ClassVar[Mapping[str, Any]] = {
        "topics": [
            *(f"{{node}}/{component}/{{field}}/state" for component in _COMPONENTS),
            "{node}/status",
        ],
        "period": "1m",
        "fields": {
            **each(counter(resets="any"), "uptime *_uptime uptime_sensor"),
            "*daily_energy": counter(resets="daily"),
            **each(SWITCH, "binary_sensor.* switch.*"),
            "event.*": EVENT,
        },
    }
    chatter = ("esphome/discover*",)

    def decode(self, message: Message) -> list[Reading]:
        *path, leaf = message.topic.split("/")
        if leaf == "status" and path:
            return self.availability(message.payload, _node(message, path))
        if leaf != "state" or len(path) < 3 or not message.payload:
            return []
        *device, component, name = path
        if device == ["homeassistant"]:  # other devices publish beside their discovery messages
            return []
        node = _node(message, device)
        self.reported(node, message.topic)
        field = name if component == "sensor" else f"{component}.{name}"
        return reading({field: _value(component, message.payload)}, node)


def _value(component: str, payload: bytes) -> Any:
    if component == "event":
        return object_of(payload).get("event_type")
    return object_of(payload) if component == "light" else text_of(payload)


def _node(message: Message, device: list[str]) -> str:
    """What the pattern matched, unless it was a # that took in the rest of the topic too."""
    prefix = "/".join(device)
    return message.node if message.node and f"/{message.node}/" in f"/{prefix}/" else prefix
