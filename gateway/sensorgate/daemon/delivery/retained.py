"""Latest values on their way to a broker. They skip the queue, and a newer replaces an older."""

from collections import Counter, OrderedDict
from collections.abc import Mapping

from sensorgate.daemon.delivery.outbox import Entry
from sensorgate.daemon.delivery.parcels import Letter
from sensorgate.daemon.delivery.retries import BARRED_AFTER


class Retained:
    def __init__(self) -> None:
        self.waiting: OrderedDict[str, Entry] = OrderedDict()
        self._parked: dict[str, Entry] = {}
        """Refused, and waiting for a second chance."""
        self._refusals: Counter[str] = Counter()
        """In a row, for each family of topics."""

    def next(self) -> Entry | None:
        return self.waiting.popitem(last=False)[1] if self.waiting else None

    def add(self, topic: str, payload: bytes) -> None:
        self._parked.pop(topic, None)
        self.waiting[topic] = Entry(Letter(topic, payload))

    def add_first(self, topic: str, payload: bytes, keep_failures: bool = False) -> None:
        if keep_failures and topic in self._parked:
            return
        if not (keep_failures and topic in self.waiting):
            self.add(topic, payload)
        self.waiting.move_to_end(topic, last=False)

    def restore(self, stored: Mapping[str, bytes]) -> None:
        """Send again what the broker may have lost."""
        for topic, payload in stored.items():
            if topic not in self.waiting and topic not in self._parked:
                self.add(topic, payload)

    def put_back(self, entry: Entry) -> None:
        self.waiting.setdefault(entry.topic, entry)
        self.waiting.move_to_end(entry.topic, last=False)

    def accepted(self, entry: Entry) -> None:
        if self._refusals.pop(_family(entry), 0) >= BARRED_AFTER:
            self.unpark()

    def park(self, entry: Entry) -> None:
        self._refusals[_family(entry)] += 1
        if entry.topic not in self.waiting:
            self._parked[entry.topic] = entry

    def is_barred(self, entry: Entry) -> bool:
        """Its family is being refused, as when a broker's rules were written before it existed."""
        return self._refusals.get(_family(entry), 0) > BARRED_AFTER

    def unpark(self) -> None:
        """Each barred family gets one more try. Those tried last go to the back."""
        if self._parked:
            first = next(iter(self._parked))
            self._parked[first] = self._parked.pop(first)
        self.waiting = OrderedDict(self._parked | self.waiting)
        self._parked = {}
        for family, count in self._refusals.items():
            self._refusals[family] = min(count, BARRED_AFTER)


def _family(entry: Entry) -> str:
    return entry.topic.rpartition("/")[0]
