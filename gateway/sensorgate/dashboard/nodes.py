"""A stream's nodes, a page at a time, so that a phone is never sent thousands."""

import math
import re
from typing import Any

from msgspec import Struct

from sensorgate.contracts.exchange import NodeReport, StreamReport

PAGE_SIZE = 24
FIELDS_SHOWN = 4
NEIGHBOURS = 4
SERIES_FOUND = 12
_STATES = ("faulty", "offline", "online")
_TROUBLED = ("replaced", "suspect", "missing")

Places = dict[str, tuple[float, float]]


class Value(Struct):
    field: str
    value: Any
    status: str
    about: dict[str, str | None]
    """Its quantity, unit, kind, title and why."""


class Card(Struct):
    name: str
    title: str | None
    state: str
    reason: str | None
    faults: dict[str, str]
    heard: float | None
    values: list[Value]
    more: int
    """How many fields are left out."""


class Page(Struct):
    cards: list[Card]
    matches: int
    page: int
    pages: int


def page(nodes: list[NodeReport], search: str, state: str, number: int) -> Page:
    """Nodes that need attention come first."""
    matches = [
        node
        for node in nodes
        if state in ("", node.state) and _matches(search, f"{node.name} {node.title or ''}")
    ]
    matches.sort(key=lambda node: (_STATES.index(node.state), naturally(node.name)))
    pages = max(math.ceil(len(matches) / PAGE_SIZE), 1)
    number = min(number, pages - 1)
    shown = matches[number * PAGE_SIZE : (number + 1) * PAGE_SIZE]
    return Page([card(node, FIELDS_SHOWN) for node in shown], len(matches), number, pages)


def card(node: NodeReport, room: int | None = None) -> Card:
    """If there is no room for every field, those in trouble stay."""
    ranked = sorted(
        node.fields,
        key=lambda name: (name not in node.faults, node.fields[name][1] not in _TROUBLED),
    )
    kept = set(ranked[:room])
    values = [
        Value(name, value, status, node.series.get(name, {}))
        for name, (value, status) in node.fields.items()
        if name in kept
    ]
    more = len(node.fields) - len(values)
    return Card(
        node.name, node.title, node.state, node.reason, node.faults, node.heard, values, more
    )


def neighbours(nodes: list[NodeReport], name: str, field: str, places: Places) -> list[str]:
    """Other nodes with the field: the nearest by position, or else in the order of names."""
    names = sorted({name, *(node.name for node in nodes if field in node.fields)}, key=naturally)
    ranks = {each: rank for rank, each in enumerate(names)}

    def distance(other: str) -> tuple[float, int]:
        placed = name in places and other in places
        apart = math.dist(places[name], places[other]) if placed else math.inf
        return apart, abs(ranks[other] - ranks[name])

    names.remove(name)
    return sorted(names, key=distance)[:NEIGHBOURS]


def find_series(streams: list[StreamReport], search: str) -> list[tuple[str, str, str]]:
    found = []
    for stream in streams:
        for node in stream.nodes:
            for field in node.fields:
                if _matches(search, f"{stream.name} {node.name} {field}"):
                    found.append((stream.name, node.name, field))
                if len(found) == SERIES_FOUND:
                    return found
    return found


def naturally(name: str) -> str:
    """Puts mote-9 before mote-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())


def _matches(search: str, text: str) -> bool:
    return all(word in text.casefold() for word in search.casefold().split())
