"""Notices that several devices share a topic, and gives each a node of its own.

One device that puts its name in every message must keep its node, and a key called `id` may
number the messages. So a key tells senders apart only once two of its values have come with the
same numeric field, and one of these holds:

- its name says that it names a device, and both were heard at about the same time;
- a few values keep taking turns, with new readings, for several periods, and no new one comes.

From then on the node is `<node>/<value>`, for the first device too: which one came first is chance.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from sensorgate.api import Reading, Value
from sensorgate_plugins.decoders._documents.keys import (
    Role,
    is_label,
    is_word,
    names_a_device,
    role_of,
)
from sensorgate_plugins.decoders._nodes import NodeKeeper, remember

TOGETHER = 3
"""Periods. Devices that were heard further apart may be one that replaced the other."""
TURNS = 3
"""Messages that come late or twice make a number return too, but not again and again."""
MAX_WATCHED = 64
"""Values of one key. A message counter of 8 bits must not be seen to come round."""
MAX_KEYS = 1000
"""Of all nodes together."""

_ABOUT_THE_SENDER = frozenset({"meta", "metadata", "header", "tags", "info", "device", "sensor"})

Fields = dict[str, Value]


@dataclass
class _Heard:
    """One value of a key."""

    first: float
    last: float
    counted: float
    """When its latest turn was."""
    turns: int = 0
    fields: Fields = field(default_factory=dict)

    def again(self, readings: list[Reading], now: float, came_back: bool, period: float) -> None:
        # A device may send one field at a time, so the earlier ones are kept.
        fields = dict(self.fields) if len(self.fields) < MAX_WATCHED else {}
        for reading in readings:
            fields.update(reading.fields)
        if now - self.last > TOGETHER * period:
            self.turns = 0
        elif came_back and fields != self.fields and now - self.counted >= period / 2:
            self.turns += 1
            self.counted = now
        self.fields = fields
        self.last = now


class Senders:
    def __init__(self, decoder: NodeKeeper) -> None:
        self._decoder = decoder
        self._heard: dict[str, dict[Value, _Heard]] = {}

    def compare(self, node: str, batch: list[Fields], simultaneous: bool) -> None:
        """Learn from readings that came in one message, before any is given its node."""
        for key in naming_fields(tuple(batch[0])):
            named = [fields for fields in batch if _may_name(key, fields.get(key))]
            if (simultaneous or _surely_names(key)) and any(
                first[key] != second[key] and _numbers(first, key) & second.keys()
                for first, second in pairwise(named)
            ):
                self._decoder.note(_about(node, key), True)
                return

    def node_of(self, node: str, readings: list[Reading], now: float) -> str:
        """The node of a document's readings. A field that has become part of it is removed."""
        fields = readings[-1].fields
        for key in naming_fields(tuple(fields)):
            about = _about(node, key)
            if not _may_name(key, fields[key]):
                continue
            if about in self._decoder.nodes or self._has_rival(about, key, readings, now):
                self._decoder.note(about, True)
                node = f"{node}/{fields.pop(key)}"
        return node

    def _has_rival(self, about: str, key: str, readings: list[Reading], now: float) -> bool:
        if about not in self._heard:
            remember(self._heard, about, {}, MAX_KEYS)
        heard = self._heard[about]
        name = readings[-1].fields[key]
        period = self._decoder.stream.period
        came_back = name in heard and next(reversed(heard)) != name
        own = heard.get(name) or _Heard(now, now, now)
        since = min(own.last, now - TOGETHER * period)
        own.again(readings, now, came_back, period)
        remember(heard, name, own, MAX_WATCHED)
        surely = _surely_names(key)
        if len(heard) == 1 or not (surely or own.turns >= TURNS):
            return False
        numbers = _numbers(own.fields, key)
        rivals = [
            other
            for other in heard.values()
            if other is not own and other.last >= since and not numbers.isdisjoint(other.fields)
        ]
        if surely:
            return bool(rivals)
        no_newcomer = now - max(each.first for each in heard.values()) > (TURNS - 1) * period
        return no_newcomer and any(other.turns >= TURNS for other in rivals)


def _numbers(fields: Fields, but: str) -> set[str]:
    return {name for name, value in fields.items() if type(value) in (int, float)} - {but}


@lru_cache(maxsize=1024)
def naming_fields(names: tuple[str, ...]) -> tuple[str, ...]:
    """The fields that may name the sender, the likeliest first."""
    found = []
    for name in names:
        *parents, key = name.split(".")
        role = role_of(key)
        about_sender = all(parent.lower() in _ABOUT_THE_SENDER for parent in parents)
        if about_sender and role in (Role.SERIAL, Role.NAME, Role.MAYBE):
            found.append((role.value, name))
    return tuple(name for _, name in sorted(found))


def _about(node: str, key: str) -> str:
    return f"sender\n{node}\n{key}"


def _role(name: str) -> Role | None:
    return role_of(name.rpartition(".")[2])


def _may_name(key: str, value: Value | None) -> bool:
    return is_word(value) if _role(key) is Role.NAME else is_label(value)


def _surely_names(key: str) -> bool:
    return names_a_device(key.rpartition(".")[2])
