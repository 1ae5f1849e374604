"""Puts a sensor's readings on the grid. All times here are in periods."""

from math import floor

from msgspec import Struct

BURST = 0.15  # messages this close together are one report
SETTLED = 20


class Phase(Struct, array_like=True, gc=False):
    """When, within the period, one topic of one node reports.

    Rounding to the nearest slot would split the readings of a sensor that reports near the half period between two
    slots, and make false gaps. So the grid is shifted by the sensor's own phase.
    """

    offset: float = 0.0
    jitter: float = 0.1
    """The mean distance of its intervals from a whole number of periods."""
    crowding: float = 0.0
    """High for a sensor that reports several times a period, and so has no phase."""
    count: int = 0
    latest: float = -1e300
    slot: int = 0
    opened: float = -1e300
    """The time of the first reading in `slot`."""

    def nearest(self, time: float) -> int:
        """The slot for a reading, without learning from it."""
        return _within_reach(time, floor(time - self.offset + 0.5))

    def place(self, time: float) -> int:
        """The slot for the sensor's newest reading."""
        interval, crowded = time - self.opened, self.crowding > 0.3
        slot = floor(time - self.offset + 0.5)
        if not crowded and interval <= 1.5:
            if interval < BURST:
                slot = self.slot
            elif interval >= 0.5 and abs(time - self.slot - 1 - self.offset) < 0.7:
                slot = (
                    self.slot + 1
                )  # about a period after the last is the next slot, wherever rounding puts it
        slot = _within_reach(time, slot)
        self.latest = time
        if slot == self.slot and self.count:
            self.crowding += 0.2 * (1 - self.crowding) * (interval >= BURST)
            return slot
        self.slot, self.opened = slot, time
        self.crowding *= 0.85
        if crowded:
            self.offset *= 0.5
        else:
            self._learn(time - slot, interval)
        return slot

    def _learn(self, offset: float, interval: float) -> None:
        self.count += 1
        if self.count == 1:
            self.offset = offset
            return
        if interval < 10:
            self.jitter += (abs(interval - floor(interval + 0.5)) - self.jitter) / min(
                self.count, SETTLED
            )
        error = offset - self.offset
        if self.count > 4:  # one delayed message must not move the phase
            bound = 0.05 + 3 * self.jitter
            error = bound if error > bound else -bound if error < -bound else error
        # A steady sensor is followed closely, since its phase may drift; a jittery one is averaged.
        self.offset += error * max(1 / self.count, 0.4 if self.jitter < 0.05 else 0.06)
        # The first reading may have been off by its jitter, so the phase may settle that far past the half period.
        if abs(self.offset) > (0.85 if self.count < SETTLED else min(0.85, 0.56 + 2 * self.jitter)):
            self.offset -= 1 if self.offset > 0 else -1
            self.opened = -1e300


def _within_reach(time: float, slot: int) -> int:
    """The nearest slot to `slot` that is less than a period from `time`. A reading exactly on a slot belongs to it."""
    exact = floor(time + 0.5)
    if abs(time - exact) <= abs(time) * 4e-16:
        return exact
    below = floor(time)
    return below if slot <= below else below + 1
