"""Several readings of one series in one slot."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Final

import msgspec
from msgspec import Struct

from sensorgate.api import Value

MAX_LISTED = 16
MAX_WORDS = 64


class Clock:
    """Where a reading's time comes from."""

    ARRIVAL: Final = 0
    DEVICE: Final = 1
    INFERRED: Final = 2  # from its place in a backlog
    NAMES: Final = ("arrival", "device", "inferred")


class Sample(Struct, array_like=True, gc=False, omit_defaults=True):
    """What a node reported at one time, waiting for its slot to close."""

    time: float
    clock: int
    delay: float
    """Seconds from a device's own time to the arrival; otherwise NaN."""
    fields: dict[str, Value]
    claimed: str | None = None
    """The time that the device gave, if it was not believed."""
    doubted: Mapping[str, str] | None = None
    """The fields that the device itself marks as bad, with the cause."""
    rush: int = 0
    """Not 0 if it came after a silence, with no time of its own: it may be from a backlog."""


class Samples(Struct, array_like=True):
    """The readings themselves while they are few, and after that a summary."""

    listed: list[tuple[float, Value]]
    chosen: tuple[float, Value]
    count: int = 0
    first: float = 0.0
    last: float = 0.0
    least: Value = 0
    most: Value = 0
    words: dict[str, int] = msgspec.field(default_factory=dict)
    """In a summary, how often each word or boolean came. Numbers show in the extremes."""
    total: float = 0.0
    """The sum of the numbers."""

    @classmethod
    def of(cls, readings: Sequence[tuple[float, Value]], median: bool) -> "Samples":
        """Reduce to the lower median, or else to the last. Text has no median."""
        listed = sorted(readings, key=lambda reading: reading[0])
        ranked = sorted(listed, key=lambda reading: _rank(reading[1]))
        numeric = all(type(value) in (int, float) for _, value in listed)
        return cls(
            listed=listed if len(listed) <= MAX_LISTED else [],
            chosen=ranked[(len(ranked) - 1) // 2] if median and numeric else listed[-1],
            count=len(listed),
            first=listed[0][0],
            last=listed[-1][0],
            least=ranked[0][1],
            most=ranked[-1][1],
            total=sum(float(value) for _, value in listed if not isinstance(value, str)),
            words={} if len(listed) <= MAX_LISTED else _tally({}, [each[1] for each in listed]),
        )

    def adding(self, readings: Sequence[tuple[float, Value]], median: bool) -> "Samples":
        """With these late readings too, less those that are here already."""
        if self.listed:
            new = [each for each in readings if each not in self.listed]
            return Samples.of([*self.listed, *new], median)
        merged = msgspec.structs.replace(self)
        for time, value in readings:
            if isinstance(value, str | bool):
                usual = _word(value) in self.words
            else:
                usual = _rank(self.least) <= _rank(value) <= _rank(self.most)
            if usual and self.first <= time <= self.last:
                continue  # a summary cannot tell this from a repeat
            merged.words = _tally(merged.words, [value])
            merged.count += 1
            merged.total += 0 if isinstance(value, str) else value
            merged.least = min(merged.least, value, key=_rank)
            merged.most = max(merged.most, value, key=_rank)
            merged.first = min(merged.first, time)
            merged.last = max(merged.last, time)
            if time == merged.last and not median:
                merged.chosen = time, value
        return merged

    @property
    def differing(self) -> int:
        """How many they are, unless they all agree."""
        return 0 if self.least == self.most else self.count

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)


unpack = msgspec.msgpack.Decoder(Samples).decode


def remark(packed: bytes | None) -> Any:
    """What `quality` says of a cell's samples: nothing if they agree."""
    if packed is None:
        return None
    samples = unpack(packed)
    if samples.least == samples.most:
        return None
    if samples.listed:
        return [value for _, value in samples.listed]
    summary = {"count": samples.count, "min": samples.least, "max": samples.most}
    return summary | {"words": samples.words} if samples.words else summary


def _tally(words: dict[str, int], values: list[Value]) -> dict[str, int]:
    """If there are too many different words, the rarest are kept: they are the news."""
    counts = Counter(words)
    counts.update(_word(value) for value in values if isinstance(value, str | bool))
    return dict(counts.most_common()[-MAX_WORDS:])


def _word(value: str | bool) -> str:
    return str(value).lower() if isinstance(value, bool) else value


def _rank(value: Value) -> tuple[bool, Any]:
    return isinstance(value, str), value
