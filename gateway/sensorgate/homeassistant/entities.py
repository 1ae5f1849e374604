"""What an entity is, and the discovery message that describes it to Home Assistant."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

from sensorgate.config.homeassistant import EntityConfig
from sensorgate.contracts.entities import home_assistant_id, object_id
from sensorgate.contracts.topics import level
from sensorgate.quantities import Identity, convert

Shape = Literal["number", "text", "flag", "problem", "event"]
Key = tuple[str, ...]
"""Names an entity within its node: a field, `HEALTH`, an alarm, or a figure of an aggregate."""

COMPONENTS: dict[Shape, str] = {
    "number": "sensor",
    "text": "sensor",
    "flag": "binary_sensor",
    "problem": "binary_sensor",
    "event": "event",
}
HEALTH: Key = ("@node", "health")
ALARM = "@alarm"

# An event that waited out an outage in a queue must not switch the lights on hours later.
_RECENT_EVENT = "{{ value if as_timestamp(now()) - value_json.time < 300 else '' }}"
_FLAG = "{{ 'None' if value_json.value is none else 'ON' if value_json.value else 'OFF' }}"
_ALL_BUT_VALUE = "{{ dict(value_json.items() | rejectattr('0', 'eq', 'value')) | tojson }}"
# By quantity: a unit and class that the Energy dashboard takes, for a total in any other unit.
_FOR_THE_DASHBOARD = {
    "energy": [("Wh", "energy")],
    "gas": [("m³", "gas"), ("kWh", "energy")],
    "water": [("L", "water")],
}
_DECIMALS = 6  # kept of a value that is converted


class Entity(Struct, frozen=True, omit_defaults=True):
    """As the gateway sees it, before the user's settings. It is stored by its fields' names."""

    shape: Shape
    name: str
    unit: str | None = None
    device_class: str | None = None
    state_class: str | None = None
    diagnostic: bool = False
    read_in: str | None = None
    """The series' own unit, if it is shown in another."""

    def shown(self, value: float) -> float:
        if self.read_in and self.unit:
            return round(convert(value, self.read_in, self.unit), _DECIMALS)
        return value


def of_series(shape: Shape, name: str, identity: Identity) -> Entity:
    diagnostic = identity.diagnostic or not identity.measurement
    if shape != "number":
        # Of the classes of a binary sensor, none has a unit.
        fits = shape == "flag" and not identity.unit
        device_class = identity.device_class if fits else None
        return Entity(shape, name, device_class=device_class, diagnostic=diagnostic)
    if identity.kind == "counter" and identity.unit and not identity.device_class:
        for taken, known_class in _FOR_THE_DASHBOARD.get(identity.quantity or "", ()):
            with suppress(ValueError):
                convert(0, identity.unit, taken)
                return Entity(
                    shape, name, taken, known_class, identity.state_class, read_in=identity.unit
                )
    unit = identity.unit or ("°" if identity.kind == "angle" else None)
    return Entity(shape, name, unit, identity.device_class, identity.state_class, diagnostic)


def lacks_unit(identity: Identity) -> bool:
    """Whether only a unit keeps a total out of the Energy dashboard."""
    wanted = identity.kind == "counter" and identity.quantity in _FOR_THE_DASHBOARD
    return wanted and not identity.unit


@dataclass(frozen=True, slots=True)
class Address:
    """The topics and ids of one node."""

    discovery_prefix: str
    prefix: str
    stream: str
    """The name that ids are made from, which outlasts a renaming."""
    node: str

    @property
    def availability(self) -> str:
        return f"{self.prefix}/homeassistant/{level(self.stream)}/{level(self.node)}"

    def state(self, key: Key) -> str:
        return "/".join((self.availability, *map(level, key)))

    def discovery(self, component: str, key: Key) -> str:
        name = object_id(self.prefix, self.stream, self.node, *key)
        return f"{self.discovery_prefix}/{component}/sensorgate/{name}/config"

    def id(self, key: Key = ()) -> str:
        return home_assistant_id(self.prefix, self.stream, self.node, *key)


def describe_device(address: Address, name: str, stream: str) -> dict[str, Any]:
    device = {
        "identifiers": [address.id()],
        "name": name,
        "manufacturer": "sensorgate",
        "model": stream,
    }
    # The recorder's sink finds the entities of a renamed stream by this.
    return device if stream == address.stream else device | {"model_id": address.stream}


def describe(address: Address, key: Key, entity: Entity, chosen: EntityConfig) -> dict[str, Any]:
    """The discovery message, less its device."""
    availability = [
        {"topic": f"{address.prefix}/status", "value_template": "{{ value_json.state }}"}
    ]
    # A problem must show while its node is silent, and so must yesterday's total.
    if len(key) == 1:
        availability.append({"topic": address.availability})
    diagnostic = entity.diagnostic if chosen.diagnostic is None else chosen.diagnostic
    optional = {
        "unit_of_measurement": entity.unit,
        "device_class": chosen.device_class or entity.device_class,
        "state_class": entity.shape == "number" and (chosen.state_class or entity.state_class),
        "entity_category": diagnostic and "diagnostic",
    }
    message: dict[str, Any] = {
        "name": chosen.name or entity.name,
        "unique_id": address.id(key),
        "origin": {"name": "sensorgate"},
        "state_topic": address.state(key),
        "availability_mode": "all",
        "availability": availability,
        **{name: value for name, value in optional.items() if value and value != "none"},
    }
    if entity.shape == "event":
        return message | {"event_types": ["event"], "value_template": _RECENT_EVENT}
    binary = COMPONENTS[entity.shape] == "binary_sensor"
    return message | {
        "value_template": _FLAG if binary else "{{ value_json.value }}",
        "json_attributes_topic": address.state(key),
        "json_attributes_template": _ALL_BUT_VALUE,
    }
