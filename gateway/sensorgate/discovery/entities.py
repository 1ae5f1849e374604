"""Reads one discovery message: for one entity, or for a device with all its entities."""

from typing import Any

import msgspec

from sensorgate.api import Declared
from sensorgate.discovery.platforms import ABBREVIATIONS, FACETS, Facet
from sensorgate.discovery.templates import Shown, shown_by

LONGEST_TEXT = 256
LONGEST_TEMPLATE = 1024
"""Characters. Longer text is passed over."""

_ABBREVIATIONS = {
    "cmps": "components",
    "dev": "device",
    "dev_cla": "device_class",
    "ids": "identifiers",
    "cns": "connections",
    "o": "origin",
    "p": "platform",
    "stat_cla": "state_class",
    "temp_unit": "temperature_unit",
    "unit_of_meas": "unit_of_measurement",
    **ABBREVIATIONS,
}
# A `total` may fall, and some firmware calls a meter's total a `measurement`. Neither settles it.
_STATE_CLASSES = {"total_increasing": "counter", "measurement_angle": "angle"}
_WORDY_CLASSES = ("enum", "timestamp", "date")
_DEGREES = {"C": "°C", "F": "°F"}
_OWN_NAME = "sensorgate"


class Entity(msgspec.Struct, frozen=True, array_like=True, gc=False):
    topic: str
    """Where its state is published. It may hold the wildcard `+`."""
    path: str
    """The value's keys in the payload, joined with dots; empty for the whole payload."""
    declared: Declared
    device: str | None
    """An id that the entities of one device share."""
    device_name: str | None

    @property
    def is_whole_payload(self) -> bool:
        return self.path in ("", "value")


def read_entities(platform: str, document: Any) -> list[Entity]:
    """`platform` is the level of the topic after the prefix."""
    shared = _spelt_out(document)
    if _spelt_out(shared.get("origin")).get("name") == _OWN_NAME:
        return []
    if platform != "device":
        configs = [shared | {"platform": platform}]
    else:
        components = shared.get("components")
        listed = components.values() if isinstance(components, dict) else ()
        configs = [shared | _spelt_out(component) for component in listed]
    return [
        entity
        for config in configs
        for facet in FACETS.get(_text(config, "platform") or "", ())
        if (entity := _entity(config, facet))
    ]


def _spelt_out(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        return {}
    return {_ABBREVIATIONS.get(key) or key: value for key, value in document.items()}


def _text(config: dict[str, Any], key: str, longest: int = LONGEST_TEXT) -> str | None:
    value = config.get(key)
    return value if isinstance(value, str) and 0 < len(value) <= longest else None


def _entity(config: dict[str, Any], facet: Facet) -> Entity | None:
    topic = _topic(config, facet.topic)
    shown = _shown(config, facet)
    if not topic or not shown:
        return None
    device = _spelt_out(config.get("device"))
    device_name = _text(device, "name")
    title = _title(_text(config, "name"), device_name)
    if facet.title:
        title = f"{title} {facet.title}" if title else facet.title.capitalize()
    declared = _declared(config, facet)
    if not shown.unchanged:
        declared = Declared(kind="counter" if declared.kind == "counter" else None)
    declared = msgspec.structs.replace(declared, title=title)
    return Entity(topic, shown.path, declared, _device_id(device), device_name)


def _declared(config: dict[str, Any], facet: Facet) -> Declared:
    if facet.quantity == "temperature":
        # Left out, the unit is whichever Home Assistant is set to.
        unit = _DEGREES.get(_text(config, "temperature_unit") or "")
        return Declared(unit, None if facet.kind else facet.quantity, facet.kind)
    if facet.quantity:
        return Declared("%", None if facet.kind else facet.quantity, facet.kind)
    device_class = _text(config, "device_class")
    kind = facet.kind or _STATE_CLASSES.get(_text(config, "state_class") or "")
    return Declared(
        unit=_text(config, "unit_of_measurement"),
        # Other platforms' classes have other meanings: a binary sensor's `battery` is "low".
        quantity=device_class if config["platform"] in ("sensor", "number") else None,
        kind="state" if device_class in _WORDY_CLASSES else kind,
    )


def _topic(config: dict[str, Any], key: str) -> str | None:
    topic = _text(config, key) or ""
    base = _text(config, "~")
    if base and topic.startswith("~"):
        topic = base + topic[1:]
    elif base and topic.endswith("~"):
        topic = topic[:-1] + base
    return topic if "#" not in topic else None


def _shown(config: dict[str, Any], facet: Facet) -> Shown | None:
    platform = config["platform"]
    key = facet.template
    if not config.get(key) and platform in ("climate", "water_heater"):
        key = "value_template"
    if config.get(key):
        return shown_by(_text(config, key, LONGEST_TEMPLATE) or "")
    if platform == "light" and config.get("schema") == "json":
        return Shown("state", unchanged=True)
    return Shown("event_type" if platform == "event" else "", unchanged=True)


def _title(name: str | None, device_name: str | None) -> str | None:
    """Older firmware puts the device's name before the entity's."""
    return name.removeprefix(f"{device_name} ") if name and device_name else name


def _device_id(device: dict[str, Any]) -> str | None:
    ids = device.get("identifiers") or device.get("connections") or device.get("name")
    if isinstance(ids, list):
        ids = ids[0]
    return str(ids)[:LONGEST_TEXT] if ids else None
