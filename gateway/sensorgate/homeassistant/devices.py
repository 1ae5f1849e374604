"""Keeps a node's retained topics in step with its entities, and knows which to clear."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct, field

from sensorgate.config import HomeAssistant
from sensorgate.contracts.exchange import Outgoing
from sensorgate.homeassistant.entities import (
    COMPONENTS,
    Address,
    Entity,
    Key,
    describe,
    describe_device,
)

_AGGREGATE = 3  # the length of its key


@dataclass(frozen=True)
class Site:
    """What the devices of one stream share."""

    settings: HomeAssistant
    prefix: str
    stream: str
    id_stream: str
    emit: Callable[[Outgoing], None]

    def address(self, node: str) -> Address:
        return Address(self.settings.prefix, self.prefix, self.id_stream, node)


class Announced(Struct):
    """What a broker may be holding for a node. It is stored by its fields' names."""

    address: Address
    title: str | None = None
    entities: dict[Key, Entity] = field(default_factory=dict)
    unlisted: set[str] = field(default_factory=set)
    """Fields that may have been announced before this record was kept."""


class Device:
    def __init__(self, site: Site, announced: Announced) -> None:
        self._site = site
        self.announced = announced
        self.unsaved = False
        self._states: dict[Key, dict[str, Any]] = {}
        self._available: bool | None = None

    def wants(self, key: Key) -> bool:
        return self._site.settings.shows(self._path(key), aggregate=len(key) == _AGGREGATE)

    def entity(self, key: Key) -> Entity | None:
        return self.announced.entities.get(key)

    def state(self, key: Key) -> dict[str, Any] | None:
        return self._states.get(key)

    def announce(self, key: Key, entity: Entity) -> None:
        before = self.entity(key)
        if entity == before:
            return
        if before and COMPONENTS[before.shape] != COMPONENTS[entity.shape]:
            self.withdraw(key)
        self.announced.entities[key] = entity
        self.announced.unlisted.discard(key[0])
        self.unsaved = True
        self._describe(key)

    def retitle(self, title: str | None) -> None:
        if title != self.announced.title:
            self.announced.title = title
            self.unsaved = True
            self.repeat()

    def show(self, key: Key, state: dict[str, Any]) -> None:
        if state != self._states.get(key):
            self._states[key] = state
            self._retain(self.announced.address.state(key), msgspec.json.encode(state))

    def fire(self, key: Key, event: dict[str, Any]) -> None:
        """Events are queued and not retained: two presses are two, and none comes again later."""
        topic = self.announced.address.state(key)
        self._site.emit(Outgoing("homeassistant", topic, msgspec.json.encode(event)))

    def set_available(self, available: bool) -> None:
        if available != self._available:
            self._available = available
            self._retain(
                self.announced.address.availability, b"online" if available else b"offline"
            )

    def repeat(self) -> None:
        """Send everything again, for a broker that may have lost it."""
        for key in self.announced.entities:
            self._describe(key)
        states = self._states
        self._states = {}
        for key, state in states.items():
            self.show(key, state)
        available = self._available
        self._available = None
        if available is not None:
            self.set_available(available)

    def follow_settings(self) -> None:
        """After a start. The settings may differ from those under which it was announced."""
        announced = self.announced
        address = self._site.address(announced.address.node)
        kept = {key: entity for key, entity in announced.entities.items() if self.wants(key)}
        if address != announced.address:
            self.remove()
            announced.address = address
        for key in {*announced.entities, *((name,) for name in announced.unlisted)}:
            if not self.wants(key):
                self.withdraw(key)
        announced.entities = kept
        self.unsaved = True
        self.repeat()

    def withdraw(self, key: Key) -> None:
        announced = self.announced
        if entity := announced.entities.pop(key, None):
            components = [COMPONENTS[entity.shape]]
        elif len(key) == 1 and key[0] in announced.unlisted:
            announced.unlisted.remove(key[0])
            components = sorted(set(COMPONENTS.values()))
        else:
            return
        for component in components:
            self._retain(announced.address.discovery(component, key), b"")
        self._retain(announced.address.state(key), b"")
        self._states.pop(key, None)
        self.unsaved = True

    def remove(self) -> None:
        for key in [*self.announced.entities, *((name,) for name in self.announced.unlisted)]:
            self.withdraw(key)
        self._retain(self.announced.address.availability, b"")
        self._available = None

    def _describe(self, key: Key) -> None:
        settings = self._site.settings
        address = self.announced.address
        entity = self.announced.entities[key]
        usual = f"{self.announced.title or address.node} (cleaned)"
        name = settings.devices.get(self._path(()), usual)
        message = describe(address, key, entity, settings.entity(self._path(key)))
        message["device"] = describe_device(address, name, self._site.stream)
        self._retain(address.discovery(COMPONENTS[entity.shape], key), msgspec.json.encode(message))

    def _path(self, key: Key) -> str:
        return "/".join((self._site.stream, self.announced.address.node, *key))

    def _retain(self, topic: str, payload: bytes) -> None:
        self._site.emit(Outgoing("homeassistant", topic, payload, latest=True))
