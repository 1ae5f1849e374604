"""Several readings of one series in one slot."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from sensorgate.api import Value

MAX_LISTED = 16


class Sample(Struct, array_like=True, gc=False):
    """What a node reported at one time, waiting for its slot to close."""

    time: float
    own: bool
    """Whether `time` is by the device's clock."""
    delay: float
    fields: dict[str, Value]


class Samples(Struct, array_like=True):
    """The readings themselves while they are few, and after that a summary."""

    listed: list[tuple[float, Value]]
    chosen: tuple[float, Value]
    count: int = 0
    first: float = 0.0
    last: float = 0.0
    least: Value = 0
    most: Value = 0

    @classmethod
    def of(cls, readings: Sequence[tuple[float, Value]], median: bool) -> "Samples":
        """Reduce to the lower median, or else to the last. Text has no median."""
        listed = sorted(readings, key=lambda reading: reading[0])
        ranked = sorted(listed, key=lambda reading: _rank(reading[1]))
        numeric = all(type(value) in (int, float) for _, value in listed)
        chosen = ranked[(len(ranked) - 1) // 2] if median and numeric else listed[-1]
        kept = listed if len(listed) <= MAX_LISTED else []
        return cls(
            kept, chosen, len(listed), listed[0][0], listed[-1][0], ranked[0][1], ranked[-1][1]
        )

    def adding(self, readings: Sequence[tuple[float, Value]], median: bool) -> "Samples":
        """With these late readings too, less those that are here already."""
        if self.listed:
            return Samples.of(
                [*self.listed, *(each for each in readings if each not in self.listed)], median
            )
        merged = msgspec.structs.replace(self)
        for time, value in readings:
            least, most = min(self.least, value, key=_rank), max(self.most, value, key=_rank)
            if self.first <= time <= self.last and (least, most) == (self.least, self.most):
                continue  # a summary cannot tell this from a repeat
            merged.count += 1
            merged.least, merged.most = (
                min(merged.least, value, key=_rank),
                max(merged.most, value, key=_rank),
            )
            merged.first, merged.last = min(merged.first, time), max(merged.last, time)
            if time == merged.last and not median:
                merged.chosen = time, value
        return merged

    def remark(self) -> Any:
        """What `quality` says of them: nothing if they agree."""
        if self.least == self.most:
            return None
        return [value for _, value in self.listed] or {
            "count": self.count,
            "min": self.least,
            "max": self.most,
        }

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)


unpack = msgspec.msgpack.Decoder(Samples).decode


def _rank(value: Value) -> tuple[bool, Any]:
    return isinstance(value, str), value
