"""The messages about which a decoder is `Undecided`, until it is to be given them again."""

from collections.abc import Iterator
from math import inf
from typing import Generic, TypeVar

from msgspec.structs import replace

from sensorgate.api import Message, Rejected, Undecided

LONGEST_WAIT = 86400.0
"""Seconds."""
MOST_WAITS = 16
"""Of one message in a row."""

Extra = TypeVar("Extra")


class Waiting(Generic[Extra]):
    """Each message is kept with something of the caller's."""

    def __init__(self) -> None:
        self._queues: dict[str, list[tuple[Message, Extra, int]]] = {}
        self._until: dict[str, float] = {}
        self._waits = 0
        """How often the message that was last handed out has waited."""
        self.due = inf
        """No wait ends before this time."""

    def add(self, message: Message, extra: Extra, wait: Undecided) -> None:
        waits = 1 if message.waited is None else self._waits + 1
        if waits > MOST_WAITS:
            raise Rejected("the decoder could not decide how to read it")
        about = str(wait.about)
        self._queues.setdefault(about, []).append((message, extra, waits))
        latest = (message.arrival or 0.0) + LONGEST_WAIT
        usable = isinstance(wait.until, int | float) and wait.until < latest
        self._until[about] = wait.until if usable else latest
        self.due = min(self.due, self._until[about])

    def take(self, now: float) -> Iterator[tuple[Message, Extra]]:
        """Those whose wait is over, with any that are added meanwhile and are due too."""
        while self.due <= now and self._until:
            for about in [about for about, until in self._until.items() if until <= now]:
                del self._until[about]
                for message, extra, waits in self._queues.pop(about):
                    self._waits = waits
                    yield replace(message, waited=about), extra
            self.due = min(self._until.values(), default=inf)
