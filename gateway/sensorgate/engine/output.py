"""Collects what the engine has to publish and to log."""

from collections.abc import Callable
from typing import Any, Literal

from sensorgate.contracts.exchange import Notice, Outgoing
from sensorgate.contracts.topics import level

MAX_NOTICES = 1000


class Output:
    def __init__(self, prefix: str, has_history: bool = False) -> None:
        self.prefix = prefix
        self.has_history = has_history
        """The input is kept, so what the engine cannot use now is not lost."""
        self.own_topics: tuple[str, ...] = (f"{prefix}/",)
        """How the topics that we publish begin. They are never taken as input."""
        self._messages: list[Outgoing] = []
        self._notices: list[Notice] = []
        self._listeners: dict[tuple[str, str], list[Callable[[Outgoing], None]]] = {}
        self._closes = 0
        self.subscribers: dict[str, dict[str, Callable[[bytes, bool], None]]] = {}
        """By source topic and stream: who is given its payload and `retain`, beside the streams."""

    def topic(self, kind: str, *names: str) -> str:
        return "/".join((self.prefix, kind, *map(level, names)))

    def claim(self, *beginnings: str) -> None:
        """Say that we also publish on the topics that begin so."""
        self.own_topics = tuple(dict.fromkeys((*self.own_topics, *beginnings)))

    def listen(self, stream: str, kind: str, listener: Callable[[Outgoing], None]) -> None:
        """Be told of a stream's messages of one kind, other than clean and revised."""
        self._listeners.setdefault((stream, kind), []).append(listener)

    def subscribe(self, stream: str, topic: str, subscriber: Callable[[bytes, bool], None]) -> None:
        """Be told of the source's messages on one topic. The daemon must subscribe to it."""
        self.subscribers.setdefault(topic, {})[stream] = subscriber

    def silence(self, stream: str) -> None:
        """Drop the listeners of a stream that has ended."""
        self._listeners = {key: each for key, each in self._listeners.items() if key[0] != stream}
        for subscribers in self.subscribers.values():
            subscribers.pop(stream, None)

    def emit(self, message: Outgoing) -> None:
        self._messages.append(message)
        for listener in self._listeners.get((message.stream, message.kind), ()):
            listener(message)

    def next_close(self) -> int:
        """A number for the clean and revised messages that leave together."""
        self._closes += 1
        return self._closes

    def emit_slots(self, messages: list[Outgoing]) -> None:
        self._messages += messages

    def notice(
        self, level: Literal["info", "warning", "error"], event: str, **details: Any
    ) -> None:
        if len(self._notices) < MAX_NOTICES:
            self._notices.append(Notice(level, event, details))

    def take_messages(self) -> list[Outgoing]:
        messages = self._messages
        self._messages = []
        return messages

    def take_notices(self) -> list[Notice]:
        notices = self._notices
        self._notices = []
        return notices
