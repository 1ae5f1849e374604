"""A bounded sample of a broker's messages, and the streams that might read them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from sensorgate.api import Message, Reading, Stream
from sensorgate.config import Limits, StreamConfig
from sensorgate.contracts.capture import Captured
from sensorgate.contracts.topics import Pattern, is_under
from sensorgate.loading.configuration import parse_config
from sensorgate.plugin_host import registry
from sensorgate.tools.init.yaml_text import flow

MAX_BYTES = 64 * 2**20
MAX_PER_TOPIC = 5000
MAX_TOPICS = 20_000
_OVERHEAD = 200
OWN_PREFIX = "sensorgate"


class Traffic:
    def __init__(self) -> None:
        self.topics: dict[str, list[Captured]] = defaultdict(list)
        self.count = 0
        self.first, self.last = float("inf"), float("-inf")
        self._bytes = 0

    @property
    def full(self) -> bool:
        return self._bytes >= MAX_BYTES or len(self.topics) >= MAX_TOPICS

    @property
    def seconds(self) -> float:
        return max(self.last - self.first, 0)

    def take(self, messages: Iterable[Captured]) -> None:
        """Keep the first messages of each topic, until there is no more room."""
        largest = Limits().payload
        for message in messages:
            self.cover(message.arrival)
            if (
                is_under(message.topic, OWN_PREFIX)
                or message.topic.startswith("$")
                or len(message.payload) > largest
            ):
                continue
            self.count += 1
            if len(kept := self.topics[message.topic]) < MAX_PER_TOPIC:
                kept.append(message)
                self._bytes += len(message.payload) + len(message.topic) + _OVERHEAD
            if self.full:
                return

    def cover(self, time: float) -> None:
        """Note that somebody was listening at this time."""
        self.first, self.last = min(self.first, time), max(self.last, time)


class Heard(NamedTuple):
    message: Captured
    node: str
    reading: Reading


@dataclass
class Source:
    """Topics that one decoder reads. It becomes one stream, or one for each rate."""

    name: str
    settings: dict[str, Any]
    """As they will be written."""
    heard: list[Heard] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)

    @cached_property
    def config(self) -> StreamConfig:
        period = {} if "preset" in self.settings else {"period": "1m"}
        return parse_config(flow({"streams": {"trial": self.settings | period}})).streams["trial"]

    @cached_property
    def _patterns(self) -> list[Pattern]:
        return [Pattern(text) for text in self.config.topics]

    def pattern_for(self, topic: str) -> Pattern | None:
        return next((pattern for pattern in self._patterns if pattern.match(topic)), None)

    def listen(self, traffic: Traffic, topics: Iterable[str]) -> None:
        """Decode these topics' messages, in order of arrival."""
        self.heard, self.rejected = [], []
        self.heard += self._decoded(traffic, topics)

    def _decoded(self, traffic: Traffic, topics: Iterable[str]) -> Iterator[Heard]:
        decoder = registry.create(
            self.config.decoder, "decoder", Stream(self.name, self.config.period)
        )
        names = {
            topic: pattern.match(topic) for topic in topics if (pattern := self.pattern_for(topic))
        }
        for message in sorted(
            (each for topic in names for each in traffic.topics[topic]), key=lambda each: each[0]
        ):
            node, name = names[message.topic] or (None, None)
            try:
                for reading in decoder.decode(Message(message.topic, message.payload, node, name)):
                    yield Heard(message, reading.node or node or message.topic, reading)
            except (
                Exception
            ) as error:  # any installed decoder is tried here, on traffic that may not be its own
                self.rejected.append(str(error))
