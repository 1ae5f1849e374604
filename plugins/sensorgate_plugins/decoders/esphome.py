"""ESPHome."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sensorgate.api import Message, Reading
from sensorgate_plugins.decoders._devices import (
    EVENT,
    SWITCH,
    SleepWatcher,
    counter,
    each,
    object_of,
    reading,
    text_of,
)

_COMPONENTS = ("sensor", "binary_sensor", "switch", "event")


class Esphome(SleepWatcher):
    """ESPHome nodes that have the `mqtt:` component.

    A sensor's field is its name in the topic. Other components may share that name, so theirs have a prefix, as in
    `binary_sensor.door`. A node goes offline with its `status` topic, unless it has shown that it sleeps between
    reports.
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

    def decode(self, message: Message) -> list[Reading]:
        *path, leaf = message.topic.split("/")
        if leaf == "status" and path:
            return self.availability(message.payload.decode(errors="replace"), _node(message, path))
        if leaf != "state" or len(path) < 3 or not message.payload:
            return []
        *device, component, name = path
        self.reported(node := _node(message, device), message.topic)
        if component == "event":
            value = object_of(message.payload).get("event_type")
        else:
            value = object_of(message.payload) if component == "light" else text_of(message.payload)
        return reading({name if component == "sensor" else f"{component}.{name}": value}, node)


def _node(message: Message, device: list[str]) -> str:
    """What the pattern matched, unless it was a # that took in the rest of the topic too."""
    prefix = "/".join(device)
    return message.node if message.node and f"/{message.node}/" in f"/{prefix}/" else prefix
