"""Collects what the engine has to publish and to log."""

from typing import Any, Literal

from sensorgate.config import Config
from sensorgate.contracts.exchange import Notice, Outgoing
from sensorgate.contracts.topics import level

_PACKET_OVERHEAD = 32
MAX_NOTICES = 1000


class Output:
    def __init__(self, config: Config) -> None:
        self.messages: list[Outgoing] = []
        self.notices: list[Notice] = []
        self._prefix = config.prefix
        self._upstream = config.upstream

    def topic(self, kind: str, *names: str) -> str:
        return "/".join((self._prefix, kind, *map(level, names)))

    def emit(self, message: Outgoing) -> None:
        self.messages.append(message)

    def emit_slots(self, stream: str, messages: list[Outgoing]) -> None:
        """Clean and revised messages, singly or in batches that fit a packet."""
        if not self._upstream.batch:
            self.messages += messages
            return
        topic = self.topic("batch", stream)
        room = self._upstream.max_packet - len(topic.encode()) - _PACKET_OVERHEAD
        start = size = 0
        for index, message in enumerate(messages):
            size += len(message.payload) + 1
            if size > room and index > start:
                self._emit_batch(topic, messages[start:index])
                start, size = index, len(message.payload) + 1
        if messages:
            self._emit_batch(topic, messages[start:])

    def _emit_batch(self, topic: str, messages: list[Outgoing]) -> None:
        payload = b"[%b]" % b",".join([message.payload for message in messages])
        self.emit(
            Outgoing(
                "batch", topic, payload, estimated=all(message.estimated for message in messages)
            )
        )

    def notice(
        self, level: Literal["info", "warning", "error"], event: str, **details: Any
    ) -> None:
        if len(self.notices) < MAX_NOTICES:
            self.notices.append(Notice(level, event, details))
