"""Output is stored as parcels: messages compressed together, so that a row costs little."""

from collections.abc import Sequence
from typing import Self

import msgspec
from msgspec import Struct, field

from sensorgate.daemon.store.blobs import read_blob
from sensorgate.history.packing import Damaged, squeeze

# A destination's lanes. Order is kept within each.
EVENTS = "events"
MAIN = "main"
YIELDING = "yielding"
"""Revisions, rejections and whatever is sent again. They wait until MAIN is empty."""
GATHERED = "gathered"
"""Waiting to be packed."""
ASIDE = "aside"
"""Refused by the destination, and offered again now and then."""


class Letter(Struct, array_like=True, omit_defaults=True, gc=False):
    topic: str
    payload: bytes
    estimated: bool = False
    """It carries no reading."""
    kind: str = ""
    gateway: str = ""
    """The prefix of the gateway that made it. Only letters for sinks and packs have these two."""
    messages: int = 1
    """More for a pack."""


class Parcel(Struct, array_like=True, gc=False):
    destination: str
    lane: str
    messages: int
    estimates: int
    data: bytes
    kind: str = ""
    """Of all its letters, in a parcel for the sinks."""

    @classmethod
    def of(cls, destination: str, lane: str, letters: Sequence[Letter], kind: str = "") -> Self:
        messages = sum([letter.messages for letter in letters])
        estimates = sum([letter.estimated for letter in letters])
        return cls(destination, lane, messages, estimates, squeeze(letters), kind)


class Latest(Struct, array_like=True, gc=False):
    """A message that replaces the one before it on its topic. An empty payload clears the topic."""

    destination: str
    topic: str
    payload: bytes


class Share(Struct, array_like=True):
    """Output that is ready for the outbox."""

    parcels: list[Parcel] = field(default_factory=list)
    latest: list[Latest] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    """To add to the gateway's counters."""


decode_share = msgspec.msgpack.Decoder(Share).decode


def open_parcel(data: bytes) -> list[Letter]:
    """Raises ValueError if the bytes are damaged."""
    try:
        return read_blob(data, list[Letter])
    except Damaged as error:
        raise ValueError(str(error)) from None
