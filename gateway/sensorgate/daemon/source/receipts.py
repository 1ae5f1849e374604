"""Which messages have been taken from the broker, so that one it sends again is counted once.

A receipt is a message's packet id with a checksum of its topic and payload. It is stored with the
message, and kept until the broker is known to have read the acknowledgement: a ping that follows
has been answered. Only messages that still have a receipt can come again, so a second press of a
button is not mistaken for the first.

After a reconnection those receipts are awaited, and each stands for one repeat. Most brokers
send a message again under its old id, with or without the DUP flag. RabbitMQ numbers packets from
1 on each connection, so there the flag and the checksum decide.
"""

from array import array
from typing import NamedTuple

import msgspec
from msgspec import Struct

from sensorgate.daemon.store.database import Store
from sensorgate.daemon.store.notes import RECEIPTS

_CHECKSUM = 0xFFFF_FFFF
_STORED = -1


class _Saved(Struct, array_like=True):
    first: int = 0
    """The number of the first of `open`."""
    open: bytes = b""
    awaited: list[int] = []


class _Awaited(NamedTuple):
    receipt: int
    number: int
    """Under which the message was first taken. It is stored once that many are."""


class Receipts:
    """Messages that need an acknowledgement are numbered as they come, from 0."""

    def __init__(self, store: Store) -> None:
        note = store.note(RECEIPTS)
        saved = msgspec.msgpack.decode(note, type=_Saved) if note else _Saved()
        self._store = store
        self._first = saved.first
        self._open = array("Q", saved.open)
        self.count = self._first + len(self._open)
        self.saved = self.count
        self._awaited: dict[int, list[_Awaited]] = {}
        """By checksum."""
        self._repeats: dict[int, int] = {}
        """For each open receipt that is a repeat's, the number of the original."""
        self._renumbered: bool | None = None
        self._forget_before(min(store.mark.confirmed, self.count))
        for receipt in saved.awaited:
            self._await(receipt, _STORED)
        self.reconnected(session_present=True)

    def reconnected(self, session_present: bool) -> None:
        for number, receipt in enumerate(self._open, self._first):
            self._await(receipt, self._repeats.get(number, number))
        self._forget_before(self.count)
        self._renumbered = None
        self._ids_seen = bytearray(2**16)  # spares a search for each of many redeliveries
        if not session_present:
            self.expect_no_more()

    def expect_no_more(self) -> None:
        """The broker has had time to send again whatever it will."""
        self._awaited.clear()

    def take(self, mid: int, checksum: int, duplicate: bool) -> bool:
        """Whether the message is new."""
        receipt = mid << 32 | checksum
        if self._renumbered is None:
            self._renumbered = mid == 1
        if checksum in self._awaited and (original := self._claim(receipt, duplicate)):
            self._repeats[self.count] = original.number
            new = False
        else:
            # NATS also sends again on the same connection, when an acknowledgement is slow.
            new = not (duplicate and self._ids_seen[mid] and receipt in self._open)
        self._ids_seen[mid] = True
        self._open.append(receipt)
        self.count += 1
        return new

    def confirmed(self, count: int) -> None:
        """The broker has read the acknowledgements of the first `count` messages."""
        self._forget_before(count)
        self._store.mark.confirm(count)

    def save(self, count: int) -> None:
        """Within the transaction that stores the first `count` messages."""
        if count <= self.saved:
            return
        awaited = [each for alike in self._awaited.values() for each in alike]
        awaited += [
            _Awaited(self._open[number - self._first], original)
            for number, original in self._repeats.items()
            if number >= count
        ]
        first = min(self._first, count)
        saved = _Saved(
            first=first,
            open=self._open[: count - first].tobytes(),
            awaited=[each.receipt for each in awaited if each.number < count],
        )
        self._store.set_note(RECEIPTS, msgspec.msgpack.encode(saved))
        self._store.after_commit(lambda: setattr(self, "saved", count))

    def _await(self, receipt: int, number: int) -> None:
        self._awaited.setdefault(receipt & _CHECKSUM, []).append(_Awaited(receipt, number))

    def _claim(self, receipt: int, duplicate: bool) -> _Awaited | None:
        alike = self._awaited[receipt & _CHECKSUM]
        if self._renumbered:
            found = alike[0] if duplicate and alike else None
        else:
            found = next((each for each in alike if each.receipt == receipt), None)
        if found:
            alike.remove(found)
        return found

    def _forget_before(self, count: int) -> None:
        if count > self._first:
            del self._open[: count - self._first]
            self._first = count
            self._repeats = {key: value for key, value in self._repeats.items() if key >= count}
