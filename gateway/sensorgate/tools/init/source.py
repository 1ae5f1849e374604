"""A trial stream: some settings, and what they make of the traffic."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

from sensorgate.api import Decoder, Message, Reading, Stream, Undecided
from sensorgate.config import StreamConfig
from sensorgate.contracts.capture import Captured
from sensorgate.contracts.topics import Pattern
from sensorgate.loading.configuration import parse_config
from sensorgate.plugin_host import registry
from sensorgate.plugin_host.waiting import Waiting
from sensorgate.tools.init.traffic import Traffic
from sensorgate.tools.init.yaml_text import flow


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
    names: dict[str, str] = field(default_factory=dict)
    """What nodes are to be called instead."""
    decoder: Decoder | None = None
    """The one that last listened."""

    @cached_property
    def config(self) -> StreamConfig:
        period = {} if "preset" in self.settings else {"period": "1m"}
        return parse_config(flow({"streams": {"trial": self.settings | period}})).streams["trial"]

    @cached_property
    def _patterns(self) -> list[Pattern]:
        return [Pattern(text) for text in self.config.topics]

    @property
    def sends_requests(self) -> bool:
        decoder: Any = registry.load(self.config.decoder.use)
        return decoder.requests is not Decoder.requests

    def pattern_for(self, topic: str) -> Pattern | None:
        return next((pattern for pattern in self._patterns if pattern.match(topic)), None)

    def listen(self, traffic: Traffic, topics: Iterable[str]) -> None:
        """Decode these topics' messages, in order of arrival."""
        stream = Stream(self.name, self.config.period)
        decoder = self.decoder = registry.create(self.config.decoder, "decoder", stream)
        matched = {
            topic: each.match(topic) for topic in topics if (each := self.pattern_for(topic))
        }
        messages = [message for topic in matched for message in traffic.topics[topic]]
        self.heard = []
        self.rejected = []
        waiting: Waiting[Captured] = Waiting()

        def decode(message: Message, captured: Captured) -> None:
            try:
                for reading in decoder.decode(message):
                    traffic.catalogue.describe(message, reading)
                    node = reading.node or message.node or message.topic
                    self.heard.append(Heard(captured, node, reading))
            except Undecided as wait:
                waiting.add(message, captured, wait)
            except Exception as error:  # every decoder is tried on traffic that may not be its own
                self.rejected.append(str(error))

        for captured in sorted(messages, key=traffic.place_of):
            for waited in waiting.take(captured.arrival):
                decode(*waited)
            topic = captured.topic
            node, name = matched[topic] or (None, None)
            arrival = captured.arrival
            decode(Message(topic, captured.payload, node, name, captured.retain, arrival), captured)
        for waited in waiting.take(inf):
            decode(*waited)


def is_literal(level: str) -> bool:
    """Whether it can stand in a pattern and mean only itself."""
    return level.isprintable() and not set(level) & set("+#{}*")
