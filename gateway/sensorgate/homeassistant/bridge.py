"""Shows cleaned sensors in Home Assistant, through MQTT discovery.

Home Assistant stamps a state when it arrives, so it is only ever sent the newest value of each series.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from sensorgate.api import Value
from sensorgate.config import Config, FieldConfig
from sensorgate.contracts.exchange import Outgoing
from sensorgate.homeassistant.entities import COMPONENTS, Address, Shape, describe, shape_of

MAX_STATE = 255
"""The characters that Home Assistant allows in a state."""
OVERHEARING = frozenset({"rtl_433"})
"""Decoders that also hear passing cars and radio noise."""
SLOTS_TO_SETTLE = 5


@dataclass(slots=True)
class _Series:
    settings: FieldConfig
    shape: Shape | None = None
    announced: Shape | None = None
    shown: dict[str, Any] | None = None
    immediate: tuple[float, Value] | None = None
    """The time and value of the newest reading that did not wait for its slot."""


@dataclass(slots=True)
class _Node:
    address: Address
    unsettled: int
    """In how many more slots it must be heard before it is announced."""
    available: bool | None = None
    series: dict[str, _Series] = field(default_factory=dict)


class HomeAssistant:
    def __init__(self, config: Config, emit: Callable[[Outgoing], None]) -> None:
        self._config = config
        self._emit = emit
        self._discovery = config.homeassistant.prefix if config.homeassistant else "homeassistant"
        self._nodes: dict[tuple[str, str], _Node] = {}

    def owns(self, topic: str) -> bool:
        """Whether this is a discovery topic of ours, which a wide subscription must not take as input."""
        return topic.startswith(
            tuple(f"{self._discovery}/{each}/sensorgate/" for each in COMPONENTS.values())
        )

    def reading(self, stream: str, node: str, fields: dict[str, Value], time: float) -> None:
        """Pass on the ordinary fields of a node's newest reading."""
        device = self._node(stream, node)
        for name, value in fields.items():
            series = self._series(device, name)
            if series.settings.kind == "event":
                self._fire(device, name, value, time)
            else:
                series.immediate = time, value
                self._show(device, name, value, {})
        self._set_available(device, True)

    def slot(
        self,
        stream: str,
        node: str,
        time: float,
        fields: dict[str, Any],
        quality: dict[str, dict[str, Any]],
    ) -> None:
        """Pass on what a live clean message adds: estimates, doubts, and readings that had to be judged first."""
        device = self._node(stream, node)
        settings = self._config.streams[stream]
        # A reading from further ahead than this was timed before the clock was set back.
        recent = time - settings.period / 2, time + settings.closing_delay + settings.period + 60
        if device.unsettled and any(
            quality.get(name, {}).get("status", "measured") == "measured" for name in fields
        ):
            device.unsettled -= 1
        for name, value in fields.items():
            series, remark = self._series(device, name), quality.get(name, {})
            if series.settings.kind != "event" and _adds_to(series, recent, value, remark):
                self._show(device, name, value, remark)
            self._announce(device, name)
        if device.available is None and any(value is not None for value in fields.values()):
            self._set_available(device, True)

    def health(self, stream: str, node: str, state: str) -> None:
        """A faulty node stays available: its readings may be a fire, and their attributes say what is doubted."""
        self._set_available(self._node(stream, node), state != "offline")

    def forget(self, stream: str, node: str, fields: Iterable[str] = ()) -> None:
        """Remove a node. `fields` names its series, for those that were announced before a restart."""
        device = self._node(stream, node)
        del self._nodes[stream, node]
        for name in sorted({*fields, *device.series}):
            for component in dict.fromkeys(COMPONENTS.values()):
                self._retain(device.address.discovery(component, name), b"")
            self._retain(device.address.state(name), b"")
        self._retain(device.address.availability, b"")

    def _node(self, stream: str, node: str) -> _Node:
        if (stream, node) not in self._nodes:
            settings = self._config.streams[stream]
            maybe_stray = (
                settings.decoder.use in OVERHEARING
                and not settings.only
                and node not in settings.nodes
            )
            address = Address(self._discovery, self._config.prefix, stream, node)
            self._nodes[stream, node] = _Node(address, SLOTS_TO_SETTLE if maybe_stray else 0)
        return self._nodes[stream, node]

    def _series(self, device: _Node, name: str) -> _Series:
        if name not in device.series:
            address = device.address
            device.series[name] = _Series(
                self._config.streams[address.stream].field(address.node, name)
            )
        return device.series[name]

    def _show(self, device: _Node, name: str, value: Value | None, remark: dict[str, Any]) -> None:
        series = device.series[name]
        state = {"value": value, "status": "measured"} | remark
        if value is not None:
            shape = shape_of(value, series.settings)
            if series.shape is None or (series.shape, shape) == ("text", "number"):
                series.shape = shape
            if series.shape not in (
                shape,
                "text",
            ):  # such as "error" from a thermometer, which its entity would refuse
                state |= {"value": None, "raw": value}
            elif isinstance(value, str):
                state["value"] = value[:MAX_STATE]
        if state != series.shown:
            series.shown = state
            self._announce(device, name)
            self._retain(device.address.state(name), msgspec.json.encode(state))

    def _fire(self, device: _Node, name: str, value: Value, time: float) -> None:
        """Events are queued and not retained: two presses are two events, and none comes again after a restart."""
        device.series[name].shape = "event"
        self._announce(device, name)
        payload = msgspec.json.encode(
            {"event_type": "event", "value": value, "time": round(time, 3)}
        )
        self._emit(Outgoing("homeassistant", device.address.state(name), payload))

    def _announce(self, device: _Node, name: str) -> None:
        series = device.series[name]
        if series.shape and series.shape != series.announced and not device.unsettled:
            series.announced = series.shape
            entity = describe(device.address, name, series.shape, series.settings)
            self._retain(
                device.address.discovery(COMPONENTS[series.shape], name),
                msgspec.json.encode(entity),
            )

    def _set_available(self, device: _Node, available: bool) -> None:
        if available != device.available:
            device.available = available
            self._retain(device.address.availability, b"online" if available else b"offline")

    def _retain(self, topic: str, payload: bytes) -> None:
        self._emit(Outgoing("homeassistant", topic, payload, latest=True))


def _adds_to(
    series: _Series, recent: tuple[float, float], value: Value | None, remark: dict[str, Any]
) -> bool:
    """Whether a slot says something newer than what is shown. A `recent` reading is the slot's own, or a later one."""
    status = remark.get("status")
    if status == "imputed" and series.settings.kind == "counter":
        return False  # were it too high, the next reading would look like a new meter, and be counted again
    if status == "held" and series.shown and series.shown["value"] == value:
        return False
    if series.immediate and recent[0] <= series.immediate[0] <= recent[1]:
        return status in ("suspect", "replaced") and series.immediate[1] == remark.get("raw", value)
    return True
