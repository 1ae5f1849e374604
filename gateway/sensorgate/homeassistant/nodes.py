"""Everything that Home Assistant is shown of one node."""

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from sensorgate.homeassistant.devices import Announced, Device, Site
from sensorgate.homeassistant.entities import ALARM, HEALTH, Entity, Key, of_series
from sensorgate.homeassistant.series import Series
from sensorgate.quantities import Identity

# The figures of an aggregate that are in their series' unit. All but `deviation` share its class.
_IN_UNIT = ("value", "mean", "min", "max", "first", "last", "increase", "sum", "deviation")


class Shown:
    def __init__(self, site: Site, announced: Announced) -> None:
        self.device = Device(site, announced)
        self.introduced = False
        """Its health and alarms have been shown in this run."""
        self.titles: dict[str, str | None] = {}
        """By field."""
        self._series: dict[str, Series] = {}
        self._span_ends: dict[str, float] = {}

    def series(self, field: str) -> Series:
        if field not in self._series:
            self._series[field] = Series(self.device, field)
        return self._series[field]

    def drop(self, field: str) -> None:
        """Remove a series, with its aggregates."""
        self._series.pop(field, None)
        for key in {(field,), *self.device.announced.entities}:
            if key[0] == field:
                self.device.withdraw(key)

    def health(self, state: str, reason: str | None) -> None:
        """A faulty node stays available. Its readings may be a fire."""
        self.device.set_available(state != "offline")
        entity = Entity("problem", "Problem", device_class="problem", diagnostic=True)
        self._show(HEALTH, entity, {"value": state != "online", "state": state, "reason": reason})

    def alarm(self, name: str, raised: bool) -> None:
        entity = Entity("problem", name, device_class="problem")
        self._show((ALARM, name), entity, {"value": raised})

    def keep_alarms(self, names: Collection[str]) -> None:
        for key in list(self.device.announced.entities):
            match key:
                case (kind, name) if kind == ALARM and name not in names:
                    self.device.withdraw(key)

    def keep_aggregators(self, names: Collection[str]) -> None:
        for key in list(self.device.announced.entities):
            match key:
                case (_, aggregator, _) if aggregator not in names:
                    self.device.withdraw(key)

    def is_latest_span(self, aggregator: str, end: float) -> bool:
        """A revision of an earlier span is not the present state."""
        self._span_ends[aggregator] = max(end, self._span_ends.get(aggregator, end))
        return end == self._span_ends[aggregator]

    def aggregate(self, body: dict[str, Any], field: str, identity: Identity) -> None:
        given = body["fields"][field]
        figures = given if isinstance(given, dict) else {"value": given}
        about = {"start": body["start"], "end": body["end"], "estimated": figures.get("estimated")}
        for figure, value in figures.items():
            if isinstance(value, int | float | None) and not isinstance(value, bool):
                entity = _of_figure(f"{field} {body['name']} {figure}", figure, identity)
                state = {"value": value and entity.shown(value)} | about
                self._show((field, body["name"], figure), entity, state)

    def _show(self, key: Key, entity: Entity, state: dict[str, Any]) -> None:
        if self.device.wants(key):
            self.device.announce(key, entity)
            self.device.show(key, state)


def _of_figure(name: str, figure: str, identity: Identity) -> Entity:
    """It has no state class: it comes after its span, so statistics would book it too late."""
    if figure not in _IN_UNIT:
        return Entity("number", name)
    entity = replace(of_series("number", name, identity), state_class=None)
    return replace(entity, device_class=None) if figure == "deviation" else entity
