"""Gives each of the senders that share a topic a node of its own, `<node>/<value>`.

One that has had the node to itself keeps it, so that its series goes on.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any
from zlib import crc32

from sensorgate.api.decoding import Message, Notes, Reading, Undecided, Value
from sensorgate.api.documents.hints import Hint, hint_of
from sensorgate.api.documents.rows import Fields, readings_in
from sensorgate.api.documents.turns import Turns
from sensorgate.api.documents.watch import Watch

MOST_WATCHED = 10_000
"""Nodes."""
MOST_NOTICES = 100
_PAGES = 64
"""The watches' notes are stored in so many records, so that a new node rewrites few of them."""


class Senders:
    def __init__(self, period: float) -> None:
        self._period = period
        self._splits = Notes()
        """By node: each key that tells its senders apart, with the value that keeps the node."""
        self._watches: dict[str, Watch] = {}
        self._pages: dict[str, Notes] = defaultdict(lambda: Notes(MOST_WATCHED // _PAGES))
        self._notices = Notes(MOST_NOTICES)
        """By node, for those that were split lately."""
        self._left: list[Reading] = []
        """For each node that all its senders have left, a reading that ends its held values."""

    def save(self) -> dict[str, Notes]:
        return {"senders": self._splits, **self._pages}

    def load(self, state: Mapping[str, Any]) -> None:
        self._splits.update(state.get("senders", {}))
        for name, page in state.items():
            if name.startswith("labels "):
                self._pages[name].update(page)

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for keys in self._splits.values() for key in keys))

    def place_several(
        self, usual: str, groups: list[list[Reading]], message: Message
    ) -> list[Reading]:
        """As `place`, for the documents of one message. It waits once, for all of them."""
        owns = [group[-1] for group in groups]
        if len({own.node for own in owns}) == 1:
            simultaneous = len({own.time for own in owns}) == 1
            self._compare(owns[0].node or usual, [own.fields for own in owns], simultaneous)
        readings = []
        undecided = None
        for group in groups:
            try:
                readings += self.place(group[-1].node or usual, group, message, waits_once=True)
            except Undecided as wait:  # the rest of the message must still be heard
                undecided = wait
        if undecided:
            self._left += [each for each in readings if each.online is not None]
            raise undecided
        return readings

    def _compare(self, node: str, batch: list[Fields], simultaneous: bool) -> None:
        """Learn from readings that came in one message, before any is given its node."""
        weakest = Hint.WORD if simultaneous else Hint.DEVICE
        hints = {key: hint_of(key, value) for key, value in batch[0].items()}
        labels = sorted((hint, key) for key, hint in hints.items() if hint is not None)
        for hint, key in labels:
            named = [fields for fields in batch if key in fields]
            # Samples of one sensor would repeat a status.
            is_unique = len({fields[key] for fields in named}) == len(batch)
            if hint <= weakest and (hint < Hint.WORD or is_unique) and _clash(key, named):
                if key not in self._splits.get(node, ()):
                    self._split(node, key, None)
                return

    def place(
        self, node: str, readings: list[Reading], message: Message, waits_once: bool = False
    ) -> list[Reading]:
        """Give a document's readings their node, or raise `Undecided`. Its own is the last."""
        if node in self._splits:
            node = self._narrow(node, readings)
        arrival = message.arrival
        if arrival is None or message.retain:
            return readings
        watch = self._watches.get(node) or self._watch(node)
        own = readings[-1]
        has_waited = message.waited is not None and (waits_once or message.waited == node)
        if has_waited:
            watch.stop_waiting()
        else:
            watch.hear(own.fields if len(readings) == 1 else _together(readings), own.time, arrival)
        if not (watch.has_news or self._left):
            return readings
        if watch.found:
            self._split(node, *watch.found)
            if not has_waited:
                raise Undecided(node, arrival)  # so that it follows those that waited
            return self.place(node, readings, message, waits_once)
        if watch.until is not None:
            raise Undecided(node, watch.until)
        self._note(node, watch.notes)
        watch.has_news = False
        if watch.unsure:
            own.notice = _doubt(node, watch.unsure)
            watch.unsure = None
        readings = [*self._left, *readings]
        self._left = []
        return readings

    def _narrow(self, node: str, readings: list[Reading]) -> str:
        fields = readings[-1].fields
        for key, owner in self._splits.get(node, {}).items():
            if fields.get(key, owner) != owner:
                readings[-1].notice = self._notices.get(node)
                return self._narrow(name_after([key], node, readings), readings)
        return node

    def _split(self, node: str, key: str, owner: Value | None) -> None:
        self._splits.note(node, self._splits.get(node, {}) | {key: owner})
        if self._watches.pop(node, None) and owner is None:
            self._left.append(Reading({}, node, online=False))
        self._note(node, None)
        self._notices.note(
            node,
            f"{key!r} tells apart several senders as the node {node!r}, so each is now a node of "
            "its own; if they are one sensor, give the decoder keys: []",
        )

    def _watch(self, node: str) -> Watch:
        if len(self._watches) >= MOST_WATCHED:
            del self._watches[next(iter(self._watches))]
        page = self._pages.get(_page_of(node))
        self._watches[node] = Watch(self._period, page and page.get(node))
        return self._watches[node]

    def _note(self, node: str, notes: Any) -> None:
        if notes:
            self._pages[_page_of(node)].note(node, notes)
        elif (name := _page_of(node)) in self._pages:
            self._pages[name].forget(node)


def _together(readings: list[Reading]) -> Fields:
    return {name: value for reading in readings for name, value in reading.fields.items()}


def _doubt(node: str, turns: Turns) -> str:
    return (
        f"{turns.count} readings of the node {node!r} are at levels that go with {turns.key!r}; "
        f"if that tells sensors apart, give the decoder senders: [{turns.key!r}]"
    )


def name_after(keys: Iterable[str], node: str, readings: list[Reading]) -> str:
    """Move these fields of a document's own reading into the name of its node."""
    fields = readings[-1].fields
    node = "/".join([node, *(str(fields.pop(key)) for key in keys if key in fields)])
    for reading in readings:
        reading.node = node
    return node


def _page_of(node: str) -> str:
    return f"labels {crc32(node.encode(errors='replace')) % _PAGES}"


def _clash(key: str, batch: list[Fields]) -> bool:
    return any(
        first[key] != second[key] and readings_in(first, [key]) & second.keys()
        for first, second in pairwise(batch)
    )
