"""Telling a broker that refuses everything, which is waited for, from a message that it will never take."""

import bisect
from collections import Counter
from collections.abc import Callable

from sensorgate.daemon.delivery.outbox import Entry

STRIKES = 3
SUSPECT = 2
"""After this many failures a message travels alone, so that the next one is surely its own."""
LOOK_AHEAD = 1000
MOST_TOPICS = 10_000
BARRED_AFTER = 2
"""Messages of one topic given up in a row. One alone may only have been too large."""


class Retries:
    """The queued messages that must be sent again, in their first order.

    A failure is a strike against a message only if the broker has accepted another since its last. To find that out,
    a witness from another topic is sent ahead of it, which keeps the order within each topic.
    """

    def __init__(self, fetch: Callable[[], Entry | None]) -> None:
        self._fetch = fetch
        self._entries: list[Entry] = []
        self._accepted = self._serial = 0
        self._witness: Entry | None = None
        self._wants_witness = False
        self._given_up: Counter[str] = Counter()

    def next(self) -> Entry | None:
        if self._wants_witness and (witness := self._find_witness()):
            self._entries.remove(witness)
            self._witness, self._wants_witness = witness, False
            witness.failures = max(witness.failures, SUSPECT)
            return witness
        self._wants_witness = False
        return self._entries.pop(0) if self._entries else self._numbered()

    def put_back(self, entry: Entry) -> None:
        bisect.insort(self._entries, entry, key=lambda each: each.serial)

    def accepted(self, entry: Entry) -> None:
        self._accepted += 1
        self._given_up.pop(entry.topic, None)

    def is_barred(self, topic: str) -> bool:
        return self._given_up.get(topic, 0) >= BARRED_AFTER

    def is_hopeless(self, entry: Entry, vouched: bool) -> bool:
        """Count a failure that may be the message's own fault. `vouched`: the broker is known to take others."""
        vouched = vouched or (
            entry.accepted_then is not None and self._accepted > entry.accepted_then
        )
        entry.strikes += vouched
        entry.accepted_then = self._accepted
        if entry.strikes < STRIKES and entry.topic not in self._given_up:
            return False
        if len(self._given_up) < MOST_TOPICS:
            self._given_up[entry.topic] += 1
        return True

    def call_witness(self, failed: Entry) -> bool:
        """After a lone failure: whether there is a witness to send next. If not, it is time to wait."""
        self._wants_witness = failed is not self._witness and self._find_witness() is not None
        self._witness = None
        return self._wants_witness

    def _find_witness(self) -> Entry | None:
        """The first message of a topic other than the suspect's. Topics take turns, as many may be refused."""
        while len(self._entries) < LOOK_AHEAD and (entry := self._numbered()):
            self._entries.append(entry)
        firsts = {
            entry.topic: entry
            for entry in reversed(self._entries)
            if entry.topic != self._entries[0].topic
        }
        return min(firsts.values(), key=lambda entry: (entry.failures, entry.serial), default=None)

    def _numbered(self) -> Entry | None:
        if entry := self._fetch():
            self._serial += 1
            entry.serial = self._serial
        return entry
