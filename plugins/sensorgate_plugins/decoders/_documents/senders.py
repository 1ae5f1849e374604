"""Notices that several devices share a topic, and gives each a node of its own.

One device that puts its name in every message must keep its node, and a key called `id` may
number the messages. So a key tells senders apart only once two of its values have come with the
same numeric field, and one of these holds:

- its name says that it names a device, and both were heard at about the same time;
- they take turns.

From then on the node is `<node>/<value>`, for the first device too: which one came first is chance.
"""

from functools import lru_cache
from typing import NamedTuple

from sensorgate.api import Reading, Value
from sensorgate_plugins.decoders._documents.keys import Role, is_label, is_word, role_of
from sensorgate_plugins.decoders._nodes import NodeKeeper, remember

TOGETHER = 3
"""Periods. Devices that were heard further apart may be one that replaced the other."""
MAX_WATCHED = 64
"""Values of one key. A message counter of 8 bits must not be seen to come round."""
MAX_KEYS = 1000
"""Of all nodes together."""

_ABOUT_THE_SENDER = frozenset({"meta", "metadata", "header", "tags", "info", "device", "sensor"})

Fields = dict[str, Value]


class _Heard(NamedTuple):
    time: float
    fields: Fields


class Senders:
    def __init__(self, decoder: NodeKeeper) -> None:
        self._decoder = decoder
        self._heard: dict[str, dict[Value, _Heard]] = {}

    def compare(self, node: str, batch: list[Fields], simultaneous: bool) -> None:
        """Learn from readings that came in one message, before any is given its node."""
        for key in naming_fields(tuple(batch[0])):
            names = [fields[key] for fields in batch if _may_name(key, fields.get(key))]
            if len(set(names)) > 1 and (simultaneous or _surely_names(key)):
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
        before = heard.get(name)
        # It may send one field at a time.
        fields = dict(before.fields) if before and len(before.fields) < MAX_WATCHED else {}
        for reading in readings:
            fields.update(reading.fields)
        remember(heard, name, _Heard(now, fields), MAX_WATCHED)
        surely = _surely_names(key)
        if len(heard) == 1 or not (surely or before):
            return False
        numbers = {field for field, value in fields.items() if type(value) in (int, float)} - {key}
        rivals = [
            other.time
            for other_name, other in heard.items()
            if other_name != name and not numbers.isdisjoint(other.fields)
        ]
        if not rivals:
            return False
        recent = now - TOGETHER * self._decoder.stream.period
        if surely:
            return max(rivals) >= (min(recent, before.time) if before else recent)
        # The same number with the same readings is a message that was delivered twice.
        return bool(before and recent <= before.time <= max(rivals) and before.fields != fields)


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
    return _role(key) is not Role.MAYBE
