"""Times for a backlog whose readings have none.

MQTT does not say when a queued message was published. But if a node has been silent for 28 of its
usual intervals and then 28 messages come at once, their order says which is which. Such a run is a
rush. Its readings first wait in the slot of their arrival, like any others, and are moved to their
own slots if the count fits the silence. If it does not, they stay, and the newest is the slot's
value.
"""

from math import floor

from msgspec import Struct

SILENCE = 1.5  # usual intervals with no message, after which a rush may begin
AT_ONCE = 0.15  # usual intervals between the messages of a rush that does not come from the broker
_JITTER = 0.3  # usual intervals
_DRIFT = 0.02  # of the count: a device's interval is not exactly what it seems


class Rush(Struct, array_like=True, gc=False):
    """A topic's messages since a silence. All times are in periods."""

    before: float
    """The time of the last reading before the silence."""
    offset: float
    """The topic's phase then."""
    beat: float
    """Its usual interval then."""
    first: float
    last: float
    """The arrivals."""
    count: int = 1
    queued: bool = False
    """It came from the broker's queue, and so is surely a backlog."""

    def times(self, count: int) -> list[float] | None:
        """When each of so many readings was taken; None if they do not fit the silence."""
        intervals = (self.last - self.before) / self.beat
        if floor(intervals - _JITTER) <= count <= floor(intervals + _JITTER):
            step = self.beat
        elif abs(count - intervals) <= _DRIFT * intervals:
            step = (self.last - self.before) / (count + 0.5)
        else:
            return None
        return [min(self.before + step * number, self.last) for number in range(1, count + 1)]
