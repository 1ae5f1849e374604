"""The log of events. Alarms and annotations write to it too."""

from typing import Any

import msgspec

from sensorgate.contracts.exchange import Outgoing
from sensorgate.contracts.times import format_time
from sensorgate.engine.part import Evicted
from sensorgate.engine.stages.base import Stage
from sensorgate.engine.state.shared import State

Unwell = dict[str, tuple[str, list[str]]]
"""By node: the state that was last logged, unless that is online, and its faulty fields."""
_WELL: tuple[str, list[str]] = "online", []


def log_event(stream: State, time: float | str, node: str | None, /, **details: Any) -> None:
    """Queue an event. Details that are None are left out."""
    if not isinstance(time, str):
        time = format_time(round(time, 3))
    body = {"time": time, "stream": stream.name, "node": node, **details}
    payload = msgspec.json.encode({key: value for key, value in body.items() if value is not None})
    topic = stream.output.topic("event", stream.name, *filter(None, [node]))
    stream.output.emit(Outgoing("event", topic, payload, stream=stream.name))


class HealthLog(Stage):
    """Logs each change of health, since only the latest `health` message outlives an outage."""

    name = "events"
    saved_type = Unwell
    lasting = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._unwell: Unwell = {}
        state.output.listen(state.name, "health", self._changed)

    def save(self) -> Unwell | None:
        return self._unwell or None

    def restore(self, saved: Unwell) -> None:
        self._unwell = saved

    def forget(self, evicted: Evicted) -> None:
        for node in evicted.nodes:
            self._unwell.pop(node.name, None)

    def _changed(self, message: Outgoing) -> None:
        if not message.payload:
            return
        health = msgspec.json.decode(message.payload)
        node = health["node"]
        now = health["state"], sorted(health.get("fields", ()))
        before = self._unwell.pop(node, _WELL)
        if now != _WELL:
            self._unwell[node] = now
        if now == before:
            return
        reason = health.get("reason")
        log_event(
            self.state,
            health["time"],
            node,
            type="health",
            name="health",
            state=health["state"],
            previous=before[0],
            reason=reason,
            fields=health.get("fields"),
            message=f"{node} is {health['state']}" + (f": {reason}" if reason else ""),
        )
