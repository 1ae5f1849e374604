"""Follows one series through its excursions, given its readings in the order of their times.

    calm     --a reading meets the condition-->   pending
    pending  --a reading does not-->              calm
    pending  --it has lasted `for`-->             raised
    raised   --a reading reaches `clear`-->       calm

Only readings move it, so neither an estimate nor a dead sensor can raise or clear an alarm.
"""

from msgspec import Struct

from sensorgate.api import Value
from sensorgate.config.alarms import AlarmConfig


class Excursion(Struct, array_like=True):
    since: float
    """The time of its first reading."""
    value: Value | None
    """The latest reading until it is raised, and then the one that raised it."""
    peak: Value | None = None
    raised: float | None = None
    cleared: float | None = None
    final: Value | None = None
    """The reading that cleared it."""

    def covers(self, time: float) -> bool:
        return self.since <= time and (self.cleared is None or time <= self.cleared)


def follow(
    alarm: AlarmConfig, excursion: Excursion | None, time: float, value: Value
) -> Excursion | None:
    """The excursion after this reading. One that has cleared is given once more, as such."""
    if excursion is None or excursion.raised is None:
        if not alarm.is_beyond(value):
            return None
        excursion = excursion or Excursion(time, value)
        excursion.value = value
        if time - excursion.since >= (alarm.lasting or 0):
            excursion.raised = time
    elif alarm.is_clear(value):
        excursion.cleared = max(time, excursion.raised)
        excursion.final = value
    if not alarm.equals and (
        excursion.peak is None or alarm.excess(value) > alarm.excess(excursion.peak)
    ):
        excursion.peak = value
    return excursion
