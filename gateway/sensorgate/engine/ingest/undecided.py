"""Stores the messages that wait until their decoder knows how to read them."""

from collections.abc import Iterator
from itertools import count
from math import inf

import msgspec
from msgspec.structs import replace

from sensorgate.api import Message, Rejected, Undecided
from sensorgate.engine.part import Shelf
from sensorgate.plugin_host.waiting import Waiting

MAX_BYTES = 16_000_000


class Undecideds:
    def __init__(self) -> None:
        self.shelf = Shelf("undecided")
        self.clear()

    def clear(self) -> None:
        self.shelf.clear()
        self._waiting: Waiting[int] = Waiting()
        """With each message's number on the shelf."""
        self._restored: list[int] = []
        self._numbers = count()
        self._bytes = 0

    def due(self) -> float | None:
        time = 0.0 if self._restored else self._waiting.due
        return time if time < inf else None

    def add(self, message: Message, live: bool, wait: Undecided) -> None:
        if self._bytes >= MAX_BYTES:
            raise Rejected("too many messages wait until the decoder knows how to read them")
        number = next(self._numbers)
        self._waiting.add(message, number, wait)
        packed = msgspec.msgpack.encode((replace(message, waited=None), live))
        self.shelf.put(number, packed)
        self._bytes += len(packed)

    def take(self, now: float) -> Iterator[tuple[Message, bool]]:
        """Each message whose wait is over, and whether it came live.

        After a restart all come as new, so the decoder need not have stored what it made of them.
        """
        restored = self._restored
        self._restored = []
        yield from map(self._unshelve, restored)
        for message, number in self._waiting.take(now):
            yield message, self._unshelve(number)[1]

    def restored(self) -> None:
        self._restored = sorted(self.shelf)
        self._numbers = count(max(self.shelf, default=-1) + 1)
        self._bytes = sum(len(self.shelf.get(number) or b"") for number in self.shelf)

    def _unshelve(self, number: int) -> tuple[Message, bool]:
        packed = self.shelf.get(number) or b""
        self.shelf.discard(number)
        self._bytes -= len(packed)
        return msgspec.msgpack.decode(packed, type=tuple[Message, bool])
