"""A device's topics, as the patterns of a stream."""

import re
from collections.abc import Collection
from os.path import commonprefix
from typing import NamedTuple

from sensorgate.contracts.topics import Pattern
from sensorgate.discovery.entities import Entity

FILLER = frozenset(
    {"state", "status", "value", "data", "telemetry", "up", "json", "sensor", "sensors"}
    | {"readings", "measurements", "senml", "influx", "metrics", "events", "out"}
)
"""Levels of a topic that name neither a node nor a field."""

_SEPARATORS = "/_-"


class Unheard(NamedTuple):
    name: str
    stream: str
    """A line of YAML that would read it."""


def suggest_stream(entities: list[Entity], foreign: Collection[str]) -> Unheard:
    """`entities` are one device's, and `foreign` are the topics of others."""
    name = entities[0].device_name or entities[0].topic
    topics = {entity.topic for entity in entities}
    documents = {entity.topic for entity in entities if not entity.is_whole_payload}
    patterns = [*field_patterns(sorted(topics - documents), foreign), *sorted(documents)]
    stream = "_".join(re.findall(r"[a-z0-9]+", name.lower())) or "device"
    # A log would escape double quotes.
    listed = ", ".join("'" + pattern.replace("'", "''") + "'" for pattern in patterns)
    return Unheard(name, f"{stream}: {{topics: [{listed}], period: 1m}}")


def field_patterns(topics: list[str], foreign: Collection[str]) -> list[str]:
    """For topics of one value each. What they have in common stays; the rest names the field."""
    common = commonprefix([_stem(topic)[:-1] for topic in topics])  # noqa: RUF071
    for cut in range(max(common.rfind("/"), 0), len(common)):
        if common[cut] in _SEPARATORS:
            patterns = sorted({_field_pattern(topic, cut + 1) for topic in topics})
            if not any(any(map(Pattern(text).match, foreign)) for text in patterns):
                return patterns
    return topics


def is_pattern(topic: str) -> bool:
    """Whether a stream can list it, and it then means itself."""
    try:
        return Pattern(topic).filter == topic
    except ValueError:
        return False


def _stem(topic: str) -> str:
    stem, _, last = topic.rpartition("/")
    return stem if last.lower() in FILLER and "/" in stem else topic


def _field_pattern(topic: str, start: int) -> str:
    stem = _stem(topic)
    levels = ["{field}" if level else "" for level in stem[start:].split("/")]
    return stem[:start] + "/".join(levels) + topic[len(stem) :]
