"""One page of a stream's nodes, so that a phone is never sent thousands."""

import math
import re
from typing import Any

from msgspec import Struct

from sensorgate.contracts.exchange import NodeReport

PAGE_SIZE = 24
FIELDS_SHOWN = 4
_URGENCY = {"faulty": 0, "offline": 1}


class Card(Struct):
    name: str
    state: str
    reason: str | None
    heard: float | None
    fields: list[tuple[str, Any, str]]
    """Name, value and status."""
    more: int
    """How many fields are left out."""


class Page(Struct):
    cards: list[Card]
    matches: int
    page: int
    pages: int
    chosen: Card | None
    """The node that was asked for by name, with every field, whichever page it is on."""


def page(nodes: list[NodeReport], search: str, state: str, number: int, chosen: str | None) -> Page:
    """Nodes that need attention come first."""
    search = search.casefold()
    matches = [
        node for node in nodes if state in ("", node.state) and search in node.name.casefold()
    ]
    matches.sort(key=lambda node: (_URGENCY.get(node.state, 2), _naturally(node.name)))
    pages = max(math.ceil(len(matches) / PAGE_SIZE), 1)
    number = min(number, pages - 1)
    cards = [
        _card(node, FIELDS_SHOWN) for node in matches[number * PAGE_SIZE : (number + 1) * PAGE_SIZE]
    ]
    whole = next((_card(node, len(node.fields)) for node in nodes if node.name == chosen), None)
    return Page(cards, len(matches), number, pages, whole)


def _card(node: NodeReport, room: int) -> Card:
    fields = [(name, value, status) for name, (value, status) in node.fields.items()]
    return Card(
        node.name, node.state, node.reason, node.heard, fields[:room], max(len(fields) - room, 0)
    )


def _naturally(name: str) -> str:
    """Puts mote-9 before mote-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())
