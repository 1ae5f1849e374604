"""Tells a broker that refuses everything, which is waited for, from a message it will never take.

A failure is a strike against a message only if the broker has accepted another since its last. To
find that out, a witness from another topic is sent ahead of it, which keeps each topic's order.
"""

import bisect
from collections import Counter
from collections.abc import Callable

from sensorgate.daemon.delivery.outbox import Entry

STRIKES = 3
SUSPECT = 2
"""After this many failures a message travels alone, so that the next one is surely its own."""
BARRED_AFTER = 2
"""Messages of one topic given up in a row. One alone may only have been too large."""
LOOK_AHEAD = 1000  # messages searched for a witness
MOST_TOPICS = 10_000  # bounds what is remembered of those given up


class Retries:
    """The queued messages that must be sent again, in their first order."""

    def __init__(self, fetch: Callable[[], Entry | None]) -> None:
        self._fetch = fetch
        self._entries: list[Entry] = []
        self._accepted = 0
        self._witness: Entry | None = None
        self._wants_witness = False
        self._given_up: Counter[str] = Counter()

    @property
    def waiting(self) -> bool:
        return bool(self._entries)

    def next(self) -> Entry | None:
        wanted = self._wants_witness
        self._wants_witness = False
        if wanted and (witness := self._find_witness()):
            self._entries.remove(witness)
            self._witness = witness
            witness.failures = max(witness.failures, SUSPECT)
            return witness
        return self._entries.pop(0) if self._entries else self._fetch()

    def put_back(self, entry: Entry) -> None:
        bisect.insort(self._entries, entry, key=lambda each: each.serial)

    def accepted(self, entry: Entry) -> None:
        self._accepted += 1
        if self._given_up:
            self._given_up.pop(entry.topic, None)

    def is_barred(self, entry: Entry) -> bool:
        return self._given_up.get(entry.topic, 0) >= BARRED_AFTER

    def is_hopeless(self, entry: Entry, vouched: bool) -> bool:
        """Count a failure that may be the message's own. `vouched`: the broker takes others."""
        if vouched or (entry.accepted_then is not None and self._accepted > entry.accepted_then):
            entry.strikes += 1
        entry.accepted_then = self._accepted
        if entry.strikes < STRIKES and entry.topic not in self._given_up:
            return False
        if len(self._given_up) < MOST_TOPICS:
            self._given_up[entry.topic] += 1
        return True

    def call_witness(self, failed: Entry) -> bool:
        """After a lone failure: whether there is a witness to send next. If not, wait."""
        self._wants_witness = failed is not self._witness and self._find_witness() is not None
        self._witness = None
        return self._wants_witness

    def _find_witness(self) -> Entry | None:
        """The first message of another topic. Topics take turns, as many may be refused."""
        while len(self._entries) < LOOK_AHEAD and (entry := self._fetch()):
            self._entries.append(entry)
        firsts = {
            entry.topic: entry
            for entry in reversed(self._entries)
            if entry.topic != self._entries[0].topic
        }
        return min(firsts.values(), key=lambda entry: (entry.failures, entry.serial), default=None)
