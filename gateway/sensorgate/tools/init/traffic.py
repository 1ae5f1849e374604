"""A bounded sample of a broker's messages, with what devices announced in it."""

from collections import defaultdict
from collections.abc import Iterable
from math import inf

from sensorgate.config import Limits
from sensorgate.contracts.capture import Captured
from sensorgate.contracts.topics import is_under
from sensorgate.discovery import Catalogue

MAX_BYTES = 64 * 2**20
MAX_PER_TOPIC = 5000
MAX_TOPICS = 20_000
OWN_PREFIX = "sensorgate"
DISCOVERY_PREFIX = "homeassistant"

_OVERHEAD = 200
"""Bytes that a message takes in memory, besides its topic and payload."""


class Traffic:
    def __init__(self, discovery: str = DISCOVERY_PREFIX) -> None:
        self.discovery = discovery
        self.catalogue = Catalogue(OWN_PREFIX, discovery)
        self.topics: dict[str, list[Captured]] = defaultdict(list)
        self.count = 0
        self._first = inf
        self._last = -inf
        self._bytes = 0
        self._places: dict[int, int] = {}

    @property
    def full(self) -> bool:
        return self._bytes >= MAX_BYTES or len(self.topics) >= MAX_TOPICS

    @property
    def seconds(self) -> float:
        return max(self._last - self._first, 0)

    def take(self, messages: Iterable[Captured]) -> None:
        """Keep the first messages of each topic, until there is no more room."""
        largest = Limits().payload
        for message in messages:
            self.cover(message.arrival)
            topic = message.topic
            if is_under(topic, OWN_PREFIX) or topic.startswith("$"):
                continue
            self.count += 1
            if self.catalogue.learn(topic, message.payload) or len(message.payload) > largest:
                continue
            if len(self.topics[topic]) < MAX_PER_TOPIC:
                self.topics[topic].append(message)
                self._places[id(message)] = self.count
                self._bytes += len(message.payload) + len(topic) + _OVERHEAD
            if self.full:
                return

    def place_of(self, message: Captured) -> int:
        """Its place in the order of arrival. Several messages may have the same time."""
        return self._places[id(message)]

    def cover(self, time: float) -> None:
        """Note that somebody was listening at this time."""
        self._first = min(self._first, time)
        self._last = max(self._last, time)
