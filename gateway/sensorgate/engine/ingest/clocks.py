"""Which of a device's timestamps to believe.

A stamp that is about now is right. One that is behind may be a late reading or a wrong clock, and
a single stamp cannot tell which. So each node's clock has a little history:

- A clock that has been on time, and whose stamps carry on its own sequence, is right however late
  they come.
- A clock is wrong if its stamps are in the future, or so old that it was never set.
- It is also wrong if it stays behind by the same amount, and either repeats times that it has used
  or has been off from its first reading. Such a reading is in doubt until the next one shows which.

Only live messages teach anything: one from the broker's queue is old for good reason. It takes two
bad stamps in a row to fault a clock, so a single one costs only its own reading's time.
"""

from collections.abc import Callable
from enum import Enum, auto
from math import inf

from msgspec import Struct

from sensorgate.config import StreamConfig

AHEAD = "its clock is ahead"
BEHIND = "its clock is behind"
UNSET = "its clock is not set"

_UNSET_LAG = 180 * 86400  # seconds; a stamp older than this needs some evidence
_FIRST_PLAUSIBLE = 1_483_228_800  # 2017; unset clocks start in 1970, 2000, 2010 and the like
_STRIKES = 2
_SURELY_STEADY = 0.5  # periods for which a lag must hold exactly,
_STEADY = 4.5  # or roughly
_ZONE_STEP = 900  # seconds; every zone is a whole number of quarter hours from UTC
_WIDEST_ZONE = 14 * 3600
_ZONE_TOLERANCE = 120  # seconds
_SUMMER_TIME = 3600


class Trust(Enum):
    RIGHT = auto()
    IN_DOUBT = auto()
    WRONG = auto()


class NodeClock(Struct, array_like=True, gc=False):
    """What is known of one device's clock."""

    fault: str | None = None
    proven: bool = False
    """It has been on time."""
    lag: float | None = None
    """Arrival less stamp, as it has been `since` some time."""
    since: float = 0.0
    offset: float | None = None
    """The lag of a clock that is wrong by a steady amount."""
    sequence: float = -inf
    """The latest stamp that was believed."""
    strikes: int = 0
    """Impossible stamps in a row."""
    draining: bool = False
    """Its lag has been shrinking, as that of a queue does."""
    zone: float | None = None
    """For stamps with no zone: how many seconds they are ahead of UTC."""
    zone_guess: float | None = None
    zone_since: float = 0.0


class ClockJudge:
    """Compares a device's own time with the time of arrival."""

    def __init__(self, config: StreamConfig) -> None:
        period = float(config.period)
        self._period = period
        self._ahead = min(max(period / 2, 2), 60)
        self._behind = config.closing_delay - period / 2
        # How far two lags may differ, and still be the same exactly, or roughly.
        self._exactly = min(max(period / 20, 0.25), 3)
        self._roughly = min(max(period / 2, 1.5), 60)
        self._unset = max(_UNSET_LAG, config.window * period)

    def judge(
        self,
        clock: NodeClock,
        time: float,
        arrival: float,
        live: bool,
        is_used: Callable[[float], bool],
    ) -> Trust:
        """`is_used` says whether the node has a reading at about some time already."""
        lag = arrival - time
        if clock.fault and not live:
            return Trust.WRONG
        if -self._ahead <= lag <= self._behind / (2 if clock.fault else 1):
            if live:
                _vindicate(clock)
            return _believe(clock, time)
        carries_on = clock.proven and not clock.fault and time > clock.sequence
        if lag < 0 or (lag > self._unset and not carries_on):
            if live:
                self._strike(clock, AHEAD if lag < 0 else UNSET, lag, arrival)
            return Trust.WRONG
        if not live:
            return _believe(clock, time)
        return self._judge_behind(clock, time, arrival, carries_on, is_used)

    def is_on_time(self, time: float, arrival: float) -> bool:
        return -self._ahead <= arrival - time <= self._behind

    def is_plausible(self, time: float, arrival: float) -> bool:
        """For a reading that its device has stored, and whose age so says nothing."""
        lag = arrival - time
        return lag >= -self._ahead and (lag <= self._unset or time >= _FIRST_PLAUSIBLE)

    def learn_zone(self, clock: NodeClock, local: float, arrival: float) -> None:
        """From a live stamp with no zone. Two that are on time in the same zone settle it."""
        zone = round((local - arrival) / _ZONE_STEP) * _ZONE_STEP
        lag = arrival - (local - zone)
        on_time = -self._ahead <= lag <= min(self._behind, _ZONE_TOLERANCE)
        # Once it is known, only summer time moves it. Any other lag is that of a late reading.
        possible = abs(zone) <= _WIDEST_ZONE and (
            clock.zone is None or bool(clock.fault) or abs(zone - clock.zone) <= _SUMMER_TIME
        )
        if not (on_time and possible):
            clock.zone_guess = None
        elif zone != clock.zone_guess:
            clock.zone_guess = zone
            clock.zone_since = arrival
        elif arrival - clock.zone_since >= _SURELY_STEADY * self._period:
            clock.zone = zone

    def _judge_behind(
        self,
        clock: NodeClock,
        time: float,
        arrival: float,
        carries_on: bool,
        is_used: Callable[[float], bool],
    ) -> Trust:
        lag = arrival - time
        steady = self._watch(clock, lag, arrival)
        if clock.fault == BEHIND and clock.offset and lag > clock.offset - self._roughly:
            clock.offset = lag if steady else clock.offset
            return Trust.WRONG
        if clock.fault:  # it has been set, or has caught up, so these may be late readings
            clock.proven = False
            clock.fault = clock.offset = None
        if carries_on or (clock.proven and not is_used(time)):
            return _believe(clock, time)
        if steady:
            clock.fault = BEHIND
            clock.offset = lag
            return Trust.WRONG
        return _believe(clock, time) if clock.draining else Trust.IN_DOUBT

    def _strike(self, clock: NodeClock, fault: str, lag: float, arrival: float) -> None:
        steady = self._watch(clock, lag, arrival)
        clock.strikes += 1
        if clock.strikes >= _STRIKES:
            clock.fault = fault
            clock.offset = lag if steady else None

    def _watch(self, clock: NodeClock, lag: float, arrival: float) -> bool:
        """Whether the lag is steady. Late readings lag by varying amounts, a wrong clock not."""
        if clock.lag is None or abs(lag - clock.lag) > self._roughly:
            shrunk = clock.lag is not None and lag < clock.lag < self._unset
            clock.draining = clock.draining or shrunk
            clock.lag = lag
            clock.since = arrival
            return False
        exact = abs(lag - clock.lag) <= self._exactly and not clock.draining
        return arrival - clock.since >= (_SURELY_STEADY if exact else _STEADY) * self._period


def _vindicate(clock: NodeClock) -> None:
    clock.proven = True
    clock.draining = False
    clock.fault = clock.lag = clock.offset = None


def _believe(clock: NodeClock, time: float) -> Trust:
    clock.strikes = 0
    clock.sequence = max(clock.sequence, time)
    return Trust.RIGHT
