"""The entities that are announced at present, and which field of a reading each one describes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from sensorgate.api import Declared, Message, Reading, Rejected, parse_json
from sensorgate.contracts.topics import is_under
from sensorgate.discovery.devices import Unheard, is_pattern, suggest_stream
from sensorgate.discovery.entities import Entity, read_entities

MAX_ENTITIES = 20_000
"""About 15 MB. Further ones are passed over."""
MAX_PAYLOAD = 2**20
MAX_WILDCARD_LAYOUTS = 16
VERSION = 1
SETTLING = 10
"""Seconds without news, after which a device has announced all of its entities."""
MAX_TOLD_AT_ONCE = 20

_Layout = tuple[bool, ...]
"""Which levels of a topic are wildcards."""


class Catalogue:
    """`own_prefix` is the gateway's own, and `prefix` is where discovery messages are published."""

    def __init__(self, own_prefix: str, prefix: str = "homeassistant") -> None:
        self._own_prefix = own_prefix
        self._prefix = f"{prefix}/"
        self._announced: dict[str, list[Entity]] = {}
        """By the topic of the discovery message."""
        self._by_state: dict[str, list[Entity]] = {}
        self._layouts: set[_Layout] = set()
        self._count = 0
        self._saved: Mapping[str, Any] | None = None
        self._has_news = False
        self._look_at: float | None = None
        self._told: set[str] = set()
        """The devices that `take_unheard` has given."""

    def learn(self, topic: str, payload: bytes) -> bool:
        """Take a message. True if it is a discovery message, usable or not, and so no reading."""
        if not (topic.endswith("/config") and topic.startswith(self._prefix)):
            return False
        levels = topic.removeprefix(self._prefix).split("/")
        if len(levels) not in (3, 4):
            return False
        try:
            document = parse_json(payload) if 0 < len(payload) <= MAX_PAYLOAD else None
        except Rejected:
            return True
        entities = read_entities(levels[0], document)
        self._put(topic, [each for each in entities if not is_under(each.topic, self._own_prefix)])
        return True

    def entities(self, topic: str) -> list[Entity]:
        """Those whose state is published on this topic."""
        found = self._by_state.get(topic, [])
        for layout in self._layouts:
            if len(layout) == topic.count("/") + 1:
                levels = zip(layout, topic.split("/"), strict=True)
                general = "/".join("+" if wild else level for wild, level in levels)
                found = found + self._by_state.get(general, [])
        return found

    def describe(self, message: Message, reading: Reading) -> None:
        """Add what is announced to the reading. What its decoder has declared stands."""
        entities = self.entities(message.topic)
        if not entities:
            return
        declared = dict(reading.declared or {})
        names = set()
        for entity, field in _matches(entities, message, reading):
            declared[field] = _filled(declared.get(field), entity.declared)
            names.add(entity.device_name)
        reading.declared = declared or None
        if len(names) == 1 and not reading.title:
            reading.title = names.pop()

    def take_unheard(self, is_heard: Callable[[str], bool], now: float) -> list[Unheard]:
        """The devices that measure something on topics of which none is heard, each once."""
        if self._has_news:
            self._has_news = False
            self._look_at = now + SETTLING
        if self._look_at is None or now < self._look_at:
            return []
        devices = defaultdict(list)
        for entities in self._announced.values():
            for entity in entities:
                devices[entity.device or entity.topic].append(entity)
        self._told &= devices.keys()
        unheard: list[Unheard] = []
        for device, entities in devices.items():
            topics = {entity.topic for entity in entities}
            measures = any(each.declared.unit or each.declared.quantity for each in entities)
            if device in self._told or not measures or any(map(is_heard, topics)):
                continue
            if len(unheard) < MAX_TOLD_AT_ONCE and all(map(is_pattern, topics)):
                unheard.append(suggest_stream(entities, self._by_state.keys() - topics))
                self._told.add(device)
                self._saved = None
        self._look_at = now + SETTLING if len(unheard) == MAX_TOLD_AT_ONCE else None
        return unheard

    def save(self) -> Mapping[str, Any]:
        """The same object for as long as nothing has changed."""
        if self._saved is None:
            self._saved = {
                "version": VERSION,
                "entities": msgspec.to_builtins(self._announced),
                "told": sorted(self._told),
            }
        return self._saved

    def load(self, state: Mapping[str, Any]) -> None:
        if state.get("version") == VERSION:
            stored = msgspec.convert(state["entities"], dict[str, list[Entity]])
            for topic, entities in stored.items():
                self._put(topic, entities)
            self._told.update(state.get("told", ()))

    def _put(self, topic: str, entities: list[Entity]) -> None:
        before = self._announced.get(topic, [])
        entities = entities[: MAX_ENTITIES - self._count + len(before)]
        if entities == before:
            return
        self._saved = None
        self._has_news = True
        self._count += len(entities) - len(before)
        for entity in self._announced.pop(topic, ()):
            self._by_state[entity.topic].remove(entity)
            if not self._by_state[entity.topic]:
                del self._by_state[entity.topic]
        if entities:
            self._announced[topic] = entities
        for entity in entities:
            self._by_state.setdefault(entity.topic, []).append(entity)
            layout = tuple(level == "+" for level in entity.topic.split("/"))
            if any(layout) and len(self._layouts) < MAX_WILDCARD_LAYOUTS:
                self._layouts.add(layout)


def _matches(
    entities: list[Entity], message: Message, reading: Reading
) -> Iterator[tuple[Entity, str]]:
    """Each entity with its field. One that gives a unit goes before others of the same value."""
    paths = {entity.path for entity in entities}
    for entity in sorted(entities, key=lambda entity: not entity.declared.unit):
        field = _field_of(entity.path, message, reading)
        # A near match must not take the field of another entity.
        if field and (field == entity.path or field not in paths):
            yield entity, field


def _field_of(path: str, message: Message, reading: Reading) -> str | None:
    """A decoder may have put something before the path, or have left out its beginning."""
    fields = reading.fields
    if path in fields:
        return path
    if path in ("", "value", "event_type") and len(fields) == 1:
        return next(iter(fields))
    if path == "value" and message.field in fields:
        return message.field
    longer = [name for name in fields if name.endswith(f".{path}")]
    shorter = [name for name in fields if path.endswith(f".{name}")]
    candidates = longer or shorter
    return candidates[0] if len(candidates) == 1 else None


def _filled(first: Declared | None, second: Declared) -> Declared:
    if first is None:
        return second
    stated = {key: value for key, value in msgspec.structs.asdict(first).items() if value}
    return msgspec.structs.replace(second, **stated)
