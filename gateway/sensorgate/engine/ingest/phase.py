"""Puts a sensor's readings on the grid. All times here are in periods.

Rounding to the nearest slot would split the readings of a sensor that reports near the half period
between two slots, and make false gaps. So the grid is shifted by the sensor's own phase, which is
learned as it reports.
"""

from math import copysign, floor

from msgspec import Struct

from sensorgate.engine.ingest.backlog import Rush

BURST = 0.15  # messages this close together are one report
SETTLED = 20  # reports
LONG_AGO = -1e300
_EXACT = 0.001  # as a logger's own timestamps are
_CROWDED = 0.3
_CROWDING_RATE = 0.2
_CROWDING_FADE = 0.85
_NEXT_SLOT = 0.7  # how far from its expected time a report may be, and still take the next slot
_STEADY_JITTER = 0.05
_STEADY_RATE = 0.4  # how closely the phase of a steady sensor is followed, since it may drift
_JITTERY_RATE = 0.06
_FURTHEST_OFFSET = 0.85
_SAME_BEAT = 0.25  # the share by which two intervals may differ
_BEAT_RATE = 0.05
_NEW_BEAT = 3  # equal intervals in a row


class Phase(Struct, array_like=True, gc=False, omit_defaults=True):
    """When, within the period, one topic of one node reports."""

    offset: float = 0.0
    jitter: float = 0.1
    """The mean distance of its intervals from a whole number of periods."""
    crowding: float = 0.0
    """High for a sensor that reports several times a period, and so has no phase."""
    count: int = 0
    latest: float = LONG_AGO
    slot: int = 0
    opened: float = LONG_AGO
    """The time of the first reading in `slot`."""
    beat: float = 1.0
    """Its usual interval."""
    rival: float = 0.0
    """Another interval, which it has kept `rivalry` times in a row."""
    rivalry: int = 0
    rush: Rush | None = None

    def nearest(self, time: float) -> int:
        """The slot for a reading, without learning from it."""
        return _within_reach(time, floor(time - self.offset + 0.5))

    def place(self, time: float) -> int:
        """The slot for the sensor's newest reading."""
        is_exact = self.jitter + self.crowding < _EXACT
        if is_exact and abs(time - self.slot - 1 - self.offset) < _EXACT:
            # It keeps its beat so well that there is nothing to learn.
            self.latest = self.opened = time
            self.slot += 1
            return self.slot
        interval = time - self.opened
        crowded = self.crowding > _CROWDED
        slot = floor(time - self.offset + 0.5)
        if not crowded and interval <= 1.5:
            if interval < BURST:
                slot = self.slot
            elif interval >= 0.5 and abs(time - self.slot - 1 - self.offset) < _NEXT_SLOT:
                slot = self.slot + 1  # about a period after the last, wherever rounding puts it
        slot = _within_reach(time, slot)
        self.latest = time
        if slot == self.slot and self.count:
            self.crowding += _CROWDING_RATE * (1 - self.crowding) * (interval >= BURST)
            return slot
        self.slot = slot
        self.opened = time
        self.crowding *= _CROWDING_FADE
        if crowded:
            self.offset *= 0.5
        else:
            self._learn(time - slot, interval)
        return slot

    def follow_beat(self, interval: float) -> None:
        """Learn the usual interval. A loss or a repeat now and then does not change it."""
        if abs(interval - self.beat) <= _SAME_BEAT * self.beat:
            self.beat += _BEAT_RATE * (interval - self.beat)
            self.rivalry = 0
        elif abs(interval - self.rival) <= _SAME_BEAT * self.rival:
            self.rivalry += 1
            if self.rivalry >= _NEW_BEAT:
                self.beat = interval
        else:
            self.rival = interval
            self.rivalry = 1

    def resume(self, rush: Rush, time: float) -> None:
        """Forget what a rush's arrivals taught. Its last reading was taken at `time`."""
        self.offset = rush.offset
        self.beat = rush.beat
        self.latest = self.opened = time
        self.slot = self.nearest(time)

    def _learn(self, offset: float, interval: float) -> None:
        count = self.count = self.count + 1
        if count == 1:
            self.offset = offset
            return
        if interval < 10:
            astray = abs(interval - floor(interval + 0.5))
            self.jitter += (astray - self.jitter) / (count if count < SETTLED else SETTLED)
        error = offset - self.offset
        # One delayed message must not move the phase.
        bound = _STEADY_JITTER + 3 * self.jitter
        if count > 4 and not -bound <= error <= bound:
            error = copysign(bound, error)
        rate = _STEADY_RATE if self.jitter < _STEADY_JITTER else _JITTERY_RATE
        self.offset += error * (rate if count * rate > 1 else 1 / count)
        if -0.5 <= self.offset <= 0.5:
            return
        # The first reading may have been off by its jitter, so the phase may settle that far past
        # the half period.
        furthest = _FURTHEST_OFFSET
        if self.count >= SETTLED:
            furthest = min(furthest, 0.56 + 2 * self.jitter)
        if abs(self.offset) > furthest:
            self.offset -= 1 if self.offset > 0 else -1
            self.opened = LONG_AGO


def _within_reach(time: float, slot: int) -> int:
    """The nearest slot to `slot` that is less than a period from `time`.

    A reading exactly on a slot belongs to it.
    """
    exact = floor(time + 0.5)
    if abs(time - exact) <= abs(time) * 4e-16:
        return exact
    below = floor(time)
    return below if slot <= below else below + 1
