"""Annotations: what the operator knows about some readings, and the gateway cannot."""

from typing import Literal

from msgspec import Struct

AnnotationKind = Literal["bad", "good", "replaced", "note"]
"""
bad       The readings are wrong, as during maintenance. Replace them, learn nothing from them, and
          raise no alarm.
good      The flags were wrong. Restore the readings, and stop flagging the like.
replaced  The sensor was replaced or moved at `start`. Begin its models afresh from there.
note      A remark that changes no value.
"""


class Vouched(Struct, frozen=True):
    """Readings of one series that were wrongly flagged for one reason."""

    node: str
    field: str
    reason: str
    low: float
    high: float
    """Their extremes as they came, together with the reading before each."""


class Annotation(Struct, frozen=True, omit_defaults=True):
    """Once made it never changes, except that it may be withdrawn. Times are epoch seconds."""

    id: int
    """Counts from 1 in each state folder."""
    kind: AnnotationKind
    stream: str
    start: float
    end: float | None = None
    """The first moment that is no longer covered. None: until further notice.

    A `replaced`, and a `note` with no end, mark only the moment `start`.
    """
    node: str | None = None
    """None: every node of the stream."""
    field: str | None = None
    """None: every field."""
    note: str = ""
    author: str = ""
    made: float = 0.0
    withdrawn: float | None = None
    """When it was taken back. From then on it counts as never made, also for the past."""
    withdrawn_by: str = ""
    vouched: tuple[Vouched, ...] = ()
    """For `good`: what the history had flagged in its span when it was made."""

    def concerns(self, node: str, field: str) -> bool:
        return self.node in (None, node) and self.field in (None, field)

    def overlaps(self, start: float, end: float) -> bool:
        """Whether it covers any moment from `start` to `end`, both included."""
        if self.end is None and self.kind in ("replaced", "note"):
            return start <= self.start <= end
        return self.start <= end and (self.end is None or start < self.end)
