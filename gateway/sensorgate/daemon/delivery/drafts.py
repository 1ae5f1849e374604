"""A pack that is being filled: what fits in it, and which versions it can leave out."""

import math
from collections.abc import Hashable
from datetime import datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sensorgate.contracts import packs
from sensorgate.daemon.delivery.parcels import Letter

LARGEST_PACK = 128_000  # bytes; well within the `limits.payload` of a centre
_PACKET_OVERHEAD = 32  # bytes
_MOST_LETTERS = 20_000


class _Label(Struct, gc=False):
    """What a slot or an aggregate is a version of."""

    stream: str
    epoch: str
    revision: int
    node: str | None = None
    time: datetime | None = None
    name: str | None = None
    start: str | None = None
    end: str | None = None


_decode_label = msgspec.json.Decoder(_Label).decode


class Draft:
    def __init__(self, span: float = math.inf) -> None:
        """`span` is the most seconds of a stream's own time that its clean messages may cover."""
        self._span = span
        self._letters: list[Letter] = []
        self._size = 0
        self._versions: dict[Hashable, tuple[int, int]] = {}
        """For each slot or aggregate, its position in the letters and its revision."""
        self._first_times: dict[str, datetime] = {}

    def add(self, letter: Letter) -> bool:
        """False if it belongs in the next pack. An empty draft takes anything."""
        size = len(letter.topic) + len(letter.payload)
        if self._letters and (
            letter.gateway != self._letters[0].gateway
            or self._size + size > packs.MAX_INPUT
            or len(self._letters) >= _MOST_LETTERS
        ):
            return False
        label = _label_of(letter)
        if label and label.time and letter.kind == "clean":
            first = self._first_times.setdefault(label.stream, label.time)
            if abs((label.time - first).total_seconds()) >= self._span:
                return False
        self._size += size
        if not (label and self._supersede(letter, label)):
            self._letters.append(letter)
        return True

    def seal(self, max_packet: int) -> list[Letter]:
        """One pack, or as many as it takes to fit."""
        return _packs(self._letters, min(max_packet, LARGEST_PACK)) if self._letters else []

    def _supersede(self, letter: Letter, label: _Label) -> bool:
        """Put a revision in the place of the version before it, if that is here.

        It takes over that version's topic too, so that `clean/` still has a message for each slot.
        """
        key = label.stream, label.epoch, label.node, label.time, label.name, label.start, label.end
        position, revision = self._versions.get(key, (None, 0))
        if position is None or label.revision <= revision:
            self._versions[key] = len(self._letters), label.revision
            return False
        self._versions[key] = position, label.revision
        self._letters[position] = replace(letter, topic=self._letters[position].topic)
        return True


def _label_of(letter: Letter) -> _Label | None:
    try:
        return _decode_label(letter.payload)
    except msgspec.DecodeError:  # a rejection has no versions
        return None


def _packs(letters: list[Letter], max_packet: int) -> list[Letter]:
    gateway = letters[0].gateway
    topic = f"{gateway}/pack"
    data = packs.pack((each.topic.removeprefix(f"{gateway}/"), each.payload) for each in letters)
    if len(data) + len(topic.encode()) + _PACKET_OVERHEAD <= max_packet or len(letters) == 1:
        return [Letter(topic, data, messages=len(letters))]
    half = len(letters) // 2
    return _packs(letters[:half], max_packet) + _packs(letters[half:], max_packet)
