"""Flattens a document whose lists hold named items, or readings with times of their own.

An item is called by the values of its naming keys, so `{"meters": [{"id": "A", "E": 1}]}` gives
`meters.A.E` wherever A stands in the list. Items with a time become readings of their own. Only
items that nothing names are called by their position.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import isfinite
from typing import Any

from sensorgate.api.decoding import MAX_DEPTH, Notes, Rejected, Value, read_text
from sensorgate.api.documents.keys import Role, is_label, is_moment, is_word, role_of

MAX_PROBES = 16
"""A longer list of bare values is a waveform or a spectrum, in which no place is one sensor's."""

_LOG = re.compile(
    r"hist|log|record|sampl|reading|measure|data|value|buffer|miss|stor|past|prev|batch|point"
    r"|entr|item|series|cache|queue",
    re.IGNORECASE,
)
_PLAN = re.compile(r"forecast|predict|schedule|price", re.IGNORECASE)
_NUMBERS = frozenset({int, float})

Item = dict[str, Any]


@dataclass
class Entry:
    """The fields that share a time."""

    time: Any = None
    logged: bool = False
    fields: dict[str, Value] = field(default_factory=dict)

    def add(self, name: str, value: Any) -> None:
        if type(value) is str:
            value = read_text(name, value)
        if value is None or (type(value) is float and not isfinite(value)):
            return
        if name in self.fields:
            raise Rejected(f"two fields have the name '{name}'")
        self.fields[name] = value


class Unfolding:
    """One document. `keys` are the naming keys, if the user has chosen them.

    Without `history`, an item's time is a field like any other.
    """

    def __init__(
        self, notes: Notes, node: str, keys: Sequence[str] | None = None, history: bool = True
    ) -> None:
        self._notes = notes
        self._history = history
        self._node = node
        self._keys = keys
        self.now = Entry()
        self.timed: dict[Any, Entry] = {}
        self.units: dict[str, str] = {}

    def add(self, value: Any, path: tuple[str, ...], entry: Entry, depth: int = 1) -> None:
        if not isinstance(value, dict | list):
            entry.add(".".join(path), value)
        elif depth > MAX_DEPTH:
            raise Rejected(f"nested more than {MAX_DEPTH} levels deep")
        elif isinstance(value, dict):
            for key, inner in value.items():
                self.add(inner, (*path, str(key)), entry, depth + 1)
        elif _NUMBERS.issuperset(map(type, value)):
            stem = ".".join((*path, ""))
            for place, item in zip(self._places(value, path), value, strict=True):
                entry.add(stem + place, item)
        elif all(isinstance(item, dict) for item in value):
            self._add_items(value, path, entry, depth + 1)
        else:
            for place, item in zip(self._places(value, path), value, strict=True):
                self.add(item, (*path, place), entry, depth + 1)

    def _add_items(
        self, items: list[Item], path: tuple[str, ...], entry: Entry, depth: int
    ) -> None:
        clock = _time_key(items) if self._history and not _PLAN.search(path[-1]) else None
        logged = bool(clock and _LOG.search(path[-1]))
        naming = self._naming(items, path, clock, logged)
        places = self._places(items, path) if naming is None else []
        # A log holds earlier readings of the document's own fields, so their names leave it out.
        stem = path[:-1] if logged and naming is not None else path
        for index, item in enumerate(items):
            keys = naming[index] if naming else []
            names = [str(item[key]) for key in keys] if naming else [places[index]]
            rest = {key: value for key, value in item.items() if key not in (*keys, clock)}
            if clock:
                entry = self.timed.setdefault(item[clock], Entry(item[clock], logged))
            if naming and (names or not logged):
                self._add_value(rest, (*stem, *names), entry)
            self.add(rest, (*stem, *names), entry, depth)

    def _add_value(self, item: Item, path: tuple[str, ...], entry: Entry) -> None:
        """An item's `value` takes the item's own name. It and its unit leave the item."""
        roles = {
            role_of(key): key for key, value in item.items() if type(value) not in (dict, list)
        }
        if Role.VALUE in roles:
            self.add(item.pop(roles[Role.VALUE]), path, entry)
            if Role.UNIT in roles and is_word(item[roles[Role.UNIT]]):
                self.units[".".join(path)] = item.pop(roles[Role.UNIT])

    def _naming(
        self, items: list[Item], path: tuple[str, ...], clock: str | None, logged: bool
    ) -> list[list[str]] | None:
        """Each item's naming keys, or None if only their places tell them apart."""

        def tells_apart(naming: list[list[str]]) -> bool:
            names = {
                (item[clock] if clock else None, *(str(item[key]) for key in keys))
                for item, keys in zip(items, naming, strict=True)
            }
            return len(names) == len(items)

        about = f"key\n{self._node}\n{'.'.join(path)}"
        learned = self._notes.get(about)
        naming = [self._naming_keys(item, learned, clock, logged) for item in items]
        if (logged or all(naming)) and tells_apart(naming):
            return naming
        for key in self._spare_keys(items, naming, clock):
            wider = [[*keys, key] for keys in naming]
            if tells_apart(wider):
                self._notes.note(about, key)
                return wider
        return naming if clock and tells_apart(naming) else None

    def _naming_keys(
        self, item: Item, learned: str | None, clock: str | None, logged: bool
    ) -> list[str]:
        chosen = [key for key in self._keys or () if item.get(key) is not None]
        if chosen or self._keys == ():
            return chosen
        # In a log, a number under `id` counts the records, and one under `depth` is a reading.
        keys = [
            key
            for key, value in sorted(item.items())
            if key != clock and is_label(value) and _names(key, value, by_number=not logged)
        ]
        if learned and learned not in keys and is_label(item.get(learned)):
            keys.append(learned)
        return keys if item.keys() - {*keys, clock} else []

    def _spare_keys(
        self, items: list[Item], naming: list[list[str]], clock: str | None
    ) -> list[str]:
        """Keys that may name the items, though their own names do not settle it."""
        if self._keys == () or len(items[0]) - len(naming[0]) - bool(clock) < 2:
            return []
        return [
            key
            for key in items[0]
            if key not in (*naming[0], clock)
            and all(_could_name(key, item.get(key)) for item in items)
        ]

    def _places(self, items: list[Any], path: tuple[str, ...]) -> Sequence[str]:
        """When a list's length changes, nothing says which item is which, so all are new series."""
        count = len(items)
        usual = count
        if items and self._keys != () and (count <= MAX_PROBES or isinstance(items[0], dict)):
            about = f"length\n{self._node}\n{'.'.join(path)}"
            if about not in self._notes:
                self._notes.note(about, count)
            usual = self._notes[about]
        return _place_names(count, count == usual)


@lru_cache(maxsize=64)
def _place_names(count: int, is_usual: bool) -> tuple[str, ...]:
    return tuple(str(place) if is_usual else f"{place}of{count}" for place in range(count))


def _time_key(items: list[Item]) -> str | None:
    keys = (key for key in items[0] if role_of(key) is Role.TIME)
    return next((key for key in keys if all(is_moment(item.get(key)) for item in items)), None)


def _names(key: str, value: Any, by_number: bool) -> bool:
    role = role_of(key)
    if role in (Role.SERIAL, Role.TYPE):
        return True
    return role in (Role.NAME, Role.MAYBE) and (by_number or is_word(value))


def _could_name(key: str, value: Any) -> bool:
    role = role_of(key)
    if role in (Role.NAME, Role.MAYBE):
        return is_label(value)
    return role in (None, Role.UNIT) and is_word(value)
