"""Output is stored as parcels: runs of messages compressed together, so that a row costs little to write."""

import zlib
from collections.abc import Iterable, Sequence

import msgspec
from msgspec import Struct

from sensorgate.contracts.exchange import Outgoing

MAIN, YIELDING, ASIDE = range(3)
"""A destination's lanes, most urgent first. Order is kept within each."""
_YIELDING_KINDS = ("revised", "rejected")
PARCEL_BYTES = 64_000

Letter = tuple[str, bytes, bool]
"""A topic, its payload, and whether it carries no reading."""
_decode = msgspec.msgpack.Decoder(list[Letter]).decode


class Parcel(Struct, array_like=True, gc=False):
    destination: int
    lane: int
    count: int
    estimates: int
    data: bytes


class Latest(Struct, array_like=True, gc=False):
    destination: int
    topic: str
    payload: bytes


def pack(destination: int, lane: int, letters: Sequence[Letter]) -> Parcel:
    data = zlib.compress(msgspec.msgpack.encode(letters), 1)
    return Parcel(destination, lane, len(letters), sum([letter[2] for letter in letters]), data)


def unpack(data: bytes) -> list[Letter]:
    """Raises ValueError if the bytes are damaged."""
    try:
        return _decode(zlib.decompress(data))
    except (zlib.error, TypeError, msgspec.DecodeError) as error:
        raise ValueError(str(error)) from None


class Packer:
    """Sorts the engine's output by destination and lane."""

    def __init__(self, routes: dict[str, list[int]]) -> None:
        self._lanes: dict[tuple[int, int], list[Letter]] = {}
        self._sizes: dict[tuple[int, int], int] = {}
        self._keys = {
            kind: [
                (destination, YIELDING if kind in _YIELDING_KINDS else MAIN)
                for destination in destinations
            ]
            for kind, destinations in routes.items()
        }
        self._parcels: list[Parcel] = []
        self._latest: dict[tuple[int, str], bytes] = {}

    def add(self, messages: Iterable[Outgoing]) -> None:
        for message in messages:
            for key in self._keys.get(message.kind, ()):
                if message.latest:
                    self._latest[key[0], message.topic] = message.payload
                    continue
                self._lanes.setdefault(key, []).append(
                    (message.topic, message.payload, message.estimated)
                )
                self._sizes[key] = size = self._sizes.get(key, 0) + len(message.payload)
                if size >= PARCEL_BYTES:
                    self._close(key)

    def take(self) -> tuple[list[Parcel], list[Latest]]:
        for key in list(self._lanes):
            self._close(key)
        taken = self._parcels, [Latest(*key, payload) for key, payload in self._latest.items()]
        self._parcels, self._latest = [], {}
        return taken

    def _close(self, key: tuple[int, int]) -> None:
        self._parcels.append(pack(*key, self._lanes.pop(key)))
        del self._sizes[key]
