"""What is known of one edge node, from its birth to its death.

Data names its metrics by aliases that only the births explain, and leaves out whatever has not
changed. So after a missed message neither the aliases nor the held values can be trusted. The
session then wants a rebirth, in which the node announces everything again, and data with aliases
waits for it.

A will with another `bdSeq` than the birth's belongs to an earlier connection, or comes from a node
that numbers them wrongly. A rebirth settles that too: a node that stays silent is taken for dead.
"""

from collections.abc import Iterable
from typing import Any

from sensorgate.api import Reading, Rejected, Undecided
from sensorgate_plugins.decoders._nodes import remember
from sensorgate_plugins.decoders._sparkplug.metrics import (
    MAX_ITEMS,
    Birth,
    Metrics,
    birth_number,
    needs_aliases,
)

SEQUENCE_LENGTH = 256
DEVICES_ARE_BORN_WITHIN = 60
"""Seconds after their node's birth. One that is not has been removed, or is dead."""
ANSWER_WITHIN = 45
"""Seconds to wait for a rebirth. The request itself may be held up for 30."""
MAX_DEVICES = 2000
MOST_NAMED = 3
"""Metrics in a notice."""

ITSELF = ""
"""The device id under which the edge node's own metrics are kept."""


class Session:
    def __init__(self, name: str, asks: bool) -> None:
        self.name = name
        self._asks = asks
        """Whether a rebirth is ever requested."""
        self._alive_at = 0.0
        self._died_at = 0.0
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
        self._alive_at = now
        if verb == "NBIRTH":
            self._begin(payload)
        else:
            self._follow(payload)
        if verb == "DDEATH":
            self.births.pop(device, None)
            return self._offline([device])
        if verb.endswith("BIRTH"):
            return self._birth(device, payload)
        if self._asks and self.confused_since is not None and needs_aliases(payload):
            until = self.confused_since + ANSWER_WITHIN
            if now < until:
                raise Undecided(self.name, until)
        return [*self._data(device, payload), *self._give_up_waiting()]

    def has_moved_on(self, arrival: float) -> bool:
        """Whether a message is from before the latest birth, as one that waited in a restart is."""
        return 0 < self.born_at - arrival < ANSWER_WITHIN

    def receive_late(self, verb: str, device: str, payload: Any, arrival: float) -> list[Reading]:
        """Take a message that has waited for a rebirth."""
        if verb == "NDEATH":
            # The aliases are kept, in case it has only been quiet.
            is_silent = max(self._alive_at, self.born_at) <= arrival
            return self._offline({ITSELF, *self.births, *self.awaited}) if is_silent else []
        if self._died_at >= arrival:
            raise Rejected("its node died before a birth certificate explained its metrics")
        readings = self._data(device, payload)
        for reading in readings:
            reading.stored = True
        return readings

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
            return self._doubt_will(number or 0)
        self._died_at = self.heard
        readings = self._offline({ITSELF, *self.births, *self.awaited})
        self.births = {}
        self.awaited = {}
        self.birth_number = None
        self.sequence = None
        self.confused_since = None
        return readings

    def _doubt_will(self, number: int) -> list[Reading]:
        is_the_one_before = (number + 1) % SEQUENCE_LENGTH == self.birth_number
        if is_the_one_before and not self._asks:
            return []
        self._confuse()
        raise Undecided(f"{self.name}\nwill", self.heard + ANSWER_WITHIN)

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
        metrics = Metrics(payload, self._node(device), birth, is_birth=True)
        alive.notice = _passed_over(self._node(device), metrics.passed_over)
        return [alive, *metrics.readings]

    def _data(self, device: str, payload: Any) -> list[Reading]:
        birth = self.births.get(device) or Birth({}, {}, {})
        metrics = Metrics(payload, self._node(device), birth, is_birth=False)
        if metrics.unknown or metrics.unannounced or device not in self.births:
            self._confuse()
        readings = metrics.readings
        if metrics.unknown and not readings:
            raise Rejected("no birth certificate explains its metrics")
        if readings and self.confused_since is not None and needs_aliases(payload):
            readings[0].notice = (
                f"messages of {self.name!r} were lost, and no birth has followed; "
                "its aliases are taken to mean what they did before"
            )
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


def _passed_over(node: str, names: list[str]) -> str | None:
    if not names:
        return None
    first = ", ".join(map(repr, names[:MOST_NAMED]))
    return (
        f"{len(names)} of the metrics of {node!r} are not read, such as {first}: "
        f"only single values, and arrays of up to {MAX_ITEMS} numbers, are"
    )
