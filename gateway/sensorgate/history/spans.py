"""Stretches of time, in epoch seconds."""

import math
from collections.abc import Iterator
from typing import NamedTuple

HOUR = 3600
DAY = 24 * HOUR
INSTANT = 1e-6
"""No two times are closer."""


class Span(NamedTuple):
    """Both ends are included."""

    start: float = -math.inf
    end: float = math.inf

    def holds(self, time: float) -> bool:
        return self.start <= time <= self.end

    def meets(self, other: "Span") -> bool:
        return self.start <= other.end and other.start <= self.end

    def within(self, other: "Span") -> "Span":
        return Span(max(self.start, other.start), min(self.end, other.end))

    def joined(self, other: "Span") -> "Span":
        return Span(min(self.start, other.start), max(self.end, other.end))

    def wider(self, margin: float) -> "Span":
        return Span(self.start - margin, self.end + margin)

    def pieces(self, length: float) -> Iterator["Span"]:
        """A finite span, cut at the multiples of `length`."""
        if self.start <= self.end:
            for number in range(int(self.start // length), int(self.end // length) + 1):
                yield Span(number * length, (number + 1) * length - INSTANT).within(self)


ALWAYS = Span()
NEVER = Span(math.inf, -math.inf)
