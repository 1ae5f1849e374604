"""What is known of one edge node, from its birth to its death.

Data names its metrics by aliases that only the births explain, and leaves out whatever has not
changed. So after a missed message neither the aliases nor the held values can be trusted. The
session then wants a rebirth, in which the node announces everything again.
"""

from collections.abc import Iterable
from typing import Any

from sensorgate.api import Reading, Rejected
from sensorgate_plugins.decoders._nodes import remember
from sensorgate_plugins.decoders._sparkplug.metrics import Birth, Metrics, birth_number

SEQUENCE_LENGTH = 256
DEVICES_ARE_BORN_WITHIN = 60
"""Seconds after their node's birth. One that is not has been removed, or is dead."""
MAX_DEVICES = 2000

ITSELF = ""
"""The device id under which the edge node's own metrics are kept."""


class Session:
    def __init__(self, name: str) -> None:
        self.name = name
        self.births: dict[str, Birth] = {}
        self.awaited: dict[str, list[str]] = {}
        """The devices of the session before, with their metrics, until they are born again."""
        self.birth_number: int | None = None
        self.born_at = 0.0
        self.sequence: int | None = None
        self.confused_since: float | None = None
        """Set while a rebirth is wanted."""
        self.heard = 0.0

    def certificates(self) -> list[Any]:
        """The state that changes seldom, as JSON."""
        return [self.birth_number, self.born_at, dict(self.births), dict(self.awaited)]

    def restore(self, certificates: list[Any]) -> None:
        self.birth_number, self.born_at, births, self.awaited = certificates
        self.births = {device: Birth(*birth) for device, birth in births.items()}

    def receive(self, verb: str, device: str, payload: Any, now: float) -> list[Reading]:
        self.heard = now
        if verb == "NDEATH":
            return self._end(payload)
        if verb == "NBIRTH":
            self._begin(payload)
        else:
            self._follow(payload)
        if verb == "DDEATH":
            self.births.pop(device, None)
            return self._offline([device])
        if verb.endswith("BIRTH"):
            return self._birth(device, payload)
        return [*self._data(device, payload), *self._give_up_waiting()]

    def _begin(self, payload: Any) -> None:
        for device, birth in self.births.items():
            remember(self.awaited, device, list(birth.types), MAX_DEVICES)
        self.births = {}
        self.birth_number = birth_number(payload)
        self.born_at = self.heard
        self.sequence = payload.seq if payload.HasField("seq") else None
        self.confused_since = None

    def _end(self, payload: Any) -> list[Reading]:
        number = birth_number(payload)
        if None not in (number, self.birth_number) and number != self.birth_number:
            return []  # the will of an earlier connection, which the broker has only now given up
        readings = self._offline({ITSELF, *self.births, *self.awaited})
        self.births = {}
        self.awaited = {}
        self.birth_number = None
        self.sequence = None
        self.confused_since = None
        return readings

    def _follow(self, payload: Any) -> None:
        if ITSELF not in self.births:
            self._confuse()
        if not payload.HasField("seq"):
            return
        if self.sequence is not None and (payload.seq - self.sequence) % SEQUENCE_LENGTH > 1:
            self._confuse()
        self.sequence = payload.seq

    def _confuse(self) -> None:
        if self.confused_since is None:
            self.confused_since = self.heard

    def _birth(self, device: str, payload: Any) -> list[Reading]:
        birth = Birth.of(payload)
        before = (
            self.births[device].types if device in self.births else self.awaited.pop(device, ())
        )
        remember(self.births, device, birth, MAX_DEVICES)
        dropped = {
            name: "the device no longer has it" for name in before if name not in birth.types
        }
        alive = Reading({}, self._node(device), online=True, failed=dropped or None)
        return [alive, *Metrics(payload, self._node(device), birth, is_birth=True).readings]

    def _data(self, device: str, payload: Any) -> list[Reading]:
        birth = self.births.get(device) or Birth({}, {}, {})
        metrics = Metrics(payload, self._node(device), birth, is_birth=False)
        if metrics.unknown or metrics.unannounced or device not in self.births:
            self._confuse()
        readings = metrics.readings
        if metrics.unknown and not readings:
            raise Rejected("no birth certificate explains its metrics")
        return readings

    def _give_up_waiting(self) -> list[Reading]:
        if not self.awaited or self.heard - self.born_at < DEVICES_ARE_BORN_WITHIN:
            return []
        readings = self._offline(self.awaited)
        self.awaited = {}
        return readings

    def _offline(self, devices: Iterable[str]) -> list[Reading]:
        return [Reading({}, self._node(device), online=False) for device in sorted(devices)]

    def _node(self, device: str) -> str:
        return f"{self.name}/{device}" if device else self.name
