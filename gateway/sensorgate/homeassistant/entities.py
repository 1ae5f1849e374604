"""How a series is named and described to Home Assistant."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from sensorgate.api import Value
from sensorgate.config import FieldConfig
from sensorgate.contracts.topics import level

Shape = Literal["number", "text", "flag", "event"]
COMPONENTS: dict[Shape, str] = {
    "number": "sensor",
    "text": "sensor",
    "flag": "binary_sensor",
    "event": "event",
}

# An event that waited out an outage in a queue must not switch the lights on hours later.
_RECENT_EVENT = "{{ value if as_timestamp(now()) - value_json.time < 300 else '' }}"
_FLAG = "{{ 'None' if value_json.value is none else 'ON' if value_json.value else 'OFF' }}"
_ALL_BUT_VALUE = "{{ dict(value_json.items() | rejectattr('0', 'eq', 'value')) | tojson }}"

# (device class, its units, a word that the field's name must hold where the unit leaves it open)
_CLASSES = (
    ("temperature", ("°C", "°F", "K"), ""),
    ("humidity", ("%",), "hum|rh"),
    ("battery", ("%",), "batt"),
    ("moisture", ("%",), "moist"),
    ("pressure", ("Pa", "hPa", "kPa", "mbar", "bar", "psi", "inHg", "mmHg"), ""),
    ("power", ("W", "kW"), ""),
    ("apparent_power", ("VA",), ""),
    ("reactive_power", ("var",), ""),
    ("energy", ("Wh", "kWh", "MWh"), ""),
    ("voltage", ("V", "mV"), ""),
    ("current", ("A", "mA"), ""),
    ("frequency", ("Hz",), ""),
    ("illuminance", ("lx",), ""),
    ("irradiance", ("W/m²",), ""),
    ("signal_strength", ("dBm",), ""),
    ("carbon_dioxide", ("ppm",), "co2|carbondioxide"),
    ("wind_speed", ("m/s", "km/h", "mph", "kn"), "wind|gust"),
    ("precipitation", ("mm", "in"), "rain|precip"),
    ("water", ("L", "m³"), "water"),
    ("gas", ("m³",), "gas"),
)
_TOTALS_ONLY = ("energy", "water", "gas")
_FLAG_CLASSES = {
    "occupancy": "occupancy",
    "presence": "presence",
    "motion": "motion",
    "smoke": "smoke",
    "water_leak": "moisture",
    "tamper": "tamper",
    "battery_low": "battery",
    "vibration": "vibration",
}


@dataclass(frozen=True, slots=True)
class Address:
    """The topics and ids of one node."""

    discovery_prefix: str
    prefix: str
    stream: str
    node: str

    @property
    def availability(self) -> str:
        return f"{self.prefix}/homeassistant/{level(self.stream)}/{level(self.node)}"

    def state(self, field: str) -> str:
        return f"{self.availability}/{level(field)}"

    def discovery(self, component: str, field: str) -> str:
        return f"{self.discovery_prefix}/{component}/sensorgate/{self.id(field)}/config"

    def id(self, *field: str) -> str:
        """Ids may hold only a few characters, so a digest keeps `a b` apart from `a_b`."""
        names = [self.stream, self.node, *field]
        digest = hashlib.blake2b(
            json.dumps([self.prefix, *names]).encode(), digest_size=8
        ).hexdigest()
        return f"{re.sub(r'[^a-z0-9]+', '_', ' '.join(names).lower())[:64]}_{digest}"


def shape_of(value: Value, settings: FieldConfig) -> Shape:
    if isinstance(value, bool):
        return "flag"
    return "text" if isinstance(value, str) or settings.kind == "state" else "number"


def describe(address: Address, field: str, shape: Shape, settings: FieldConfig) -> dict[str, Any]:
    """The discovery message of a series."""
    entity: dict[str, Any] = {
        "name": field,
        "unique_id": f"sensorgate_{address.id(field)}",
        "device": {
            "identifiers": [f"sensorgate_{address.id()}"],
            "name": f"{address.node} (cleaned)",
            "manufacturer": "sensorgate",
            "model": address.stream,
        },
        "origin": {"name": "sensorgate"},
        "state_topic": address.state(field),
        "availability_mode": "all",
        "availability": [
            {"topic": f"{address.prefix}/status", "value_template": "{{ value_json.state }}"},
            {"topic": address.availability},
        ],
    }
    if shape == "event":
        return entity | {"event_types": ["event"], "value_template": _RECENT_EVENT}
    entity |= {
        "value_template": _FLAG if shape == "flag" else "{{ value_json.value }}",
        "json_attributes_topic": address.state(field),
        "json_attributes_template": _ALL_BUT_VALUE,
    }
    if shape == "flag" and field in _FLAG_CLASSES:
        entity["device_class"] = _FLAG_CLASSES[field]
    return entity | _measure(field, settings) if shape == "number" else entity


def _measure(field: str, settings: FieldConfig) -> dict[str, str]:
    unit = "°" if settings.kind == "angle" else settings.unit
    fitting = (
        name for name, units, word in _CLASSES if unit in units and re.search(word, field.lower())
    )
    device_class = next(fitting, None)
    state_class = {"counter": "total_increasing", "angle": "measurement_angle"}.get(
        settings.kind or "", "measurement"
    )
    if device_class in _TOTALS_ONLY and settings.kind != "counter":
        device_class = None
    if settings.kind == "counter" and device_class not in (*_TOTALS_ONLY, "precipitation"):
        device_class = None
    found = {"unit_of_measurement": unit, "device_class": device_class, "state_class": state_class}
    return {key: value for key, value in found.items() if value}
