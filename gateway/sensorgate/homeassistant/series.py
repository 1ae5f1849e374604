"""Decides which of a series' values Home Assistant is shown, and when.

Home Assistant stamps a state when it arrives, and takes no revision. So it gets only the newest
value. A reading like those before it goes at once, and any other when its slot has been judged.
"""

from typing import Any

from sensorgate.api import Value
from sensorgate.homeassistant.devices import Device
from sensorgate.homeassistant.entities import Entity, Shape, of_series
from sensorgate.homeassistant.totals import Total
from sensorgate.quantities import Identity

Remark = dict[str, Any]
"""A value's quality, as it is published."""

_LONGEST_STATE = 255  # characters; Home Assistant's limit
_MISFITS = 10  # values in a row of another type, after which the entity changes to that type
_DOUBTED = ("suspect", "replaced")
_UNKNOWN = {"value": None, "status": "missing"}


class Series:
    def __init__(self, device: Device, field: str) -> None:
        self._device = device
        self._key = (field,)
        self.wanted = device.wants(self._key)
        self.identity: Identity | None = None
        """None until it has been described in this run."""
        self._title = field
        self._misfits = 0
        self._trusted = False
        """Its latest reading was not doubted."""
        self._immediate: tuple[float, Value] | None = None
        """The time and value of the newest reading that did not wait for its slot."""

    @property
    def entity(self) -> Entity | None:
        return self._device.entity(self._key)

    @property
    def counts(self) -> bool:
        return self.identity is not None and self.identity.kind == "counter"

    def describe(self, identity: Identity, title: str, value: Value | None) -> None:
        """Announce it, or change its entity, if need be."""
        before = self.entity
        shape = self._shape(before, identity, value)
        unchanged = before and (before.shape, self.identity, self._title) == (
            shape,
            identity,
            title,
        )
        if unchanged or not shape:
            return
        self.identity = identity
        self._title = title
        entity = of_series(shape, title, identity)
        if before and before.state_class != entity.state_class == "total_increasing":
            self._device.show(self._key, _UNKNOWN)  # the last state was not a confirmed total
        self._device.announce(self._key, entity)

    def _shape(
        self, before: Entity | None, identity: Identity, value: Value | None
    ) -> Shape | None:
        if identity.kind == "event":
            return "event"
        if value is None:
            return before.shape if before else None
        shape = _shape_of(value, identity)
        if not before or before.shape == "event" or (before.shape, shape) == ("text", "number"):
            return shape
        self._misfits = 0 if _fits(before, value) else self._misfits + 1
        return shape if self._misfits >= _MISFITS else before.shape

    def hear(self, value: Value, time: float, ordinary: bool) -> None:
        """Pass on the newest reading, if it need not be judged first."""
        entity = self.entity
        if entity and entity.shape == "event":
            event = {"event_type": "event", "value": value, "time": round(time, 3)}
            self._device.fire(self._key, event)
        elif self._trusted and ordinary and self._is_possible(value):
            self._immediate = (time, value)
            self._show(value, {})

    def close_slot(self, value: Value | None, remark: Remark, recent: tuple[float, float]) -> None:
        """Pass on what a slot adds. A reading with a `recent` time is its own, or a later one."""
        status = remark.get("status", "measured")
        if status == "measured" or status in _DOUBTED:
            self._trusted = status == "measured"
        shown = self._device.state(self._key)
        if status == "held" and shown and shown["value"] == value:
            return
        if self._immediate and recent[0] <= self._immediate[0] <= recent[1]:
            same = self._immediate[1] in (value, remark.get("raw"))
            if not (same and status in _DOUBTED):
                return
        self._show(value, remark)

    def count(self, total: Total, time: float, value: Value | None, remark: Remark) -> None:
        """Take a counter's value. One wrong total is wrong for ever, so only measured ones show."""
        self._trusted = False
        status = remark.get("status", "measured")
        reading = remark.get("raw", value) if status == "replaced" else value
        if not self.identity:
            return
        if isinstance(reading, int | float) and (total.time is None or time > total.time):
            if status in _DOUBTED:
                total.doubt(reading)
            elif status == "measured" and self._is_possible(reading):
                total.time = time
                total.confirm(reading, resets=self.identity.resets != "never")
        if total.state is not None:
            self._show(total.state, {"raw": total.last} if total.offset else {})

    def _is_possible(self, value: Value) -> bool:
        if isinstance(value, str | bool) or not self.identity:
            return True
        return self.identity.low <= value <= self.identity.high

    def _show(self, value: Value | None, remark: Remark) -> None:
        entity = self.entity
        if not entity or entity.shape == "event":
            return
        state = {"value": value, "status": "measured"} | remark
        if value is not None and not (_fits(entity, value) and self._is_possible(value)):
            state |= {"value": None, "raw": value}  # such as "error" from a thermometer
        elif isinstance(value, str):
            state["value"] = value[:_LONGEST_STATE]
        elif value is not None:
            state["value"] = entity.shown(value)
        self._device.show(self._key, state)


def _shape_of(value: Value, identity: Identity) -> Shape:
    if isinstance(value, bool):
        return "flag"
    is_code = identity.kind == "state" and not identity.unit
    return "text" if isinstance(value, str) or is_code else "number"


def _fits(entity: Entity, value: Value) -> bool:
    if entity.shape == "text":
        return True
    return not isinstance(value, str) and isinstance(value, bool) == (entity.shape == "flag")
