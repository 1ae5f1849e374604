"""Which timestamps to believe."""

from msgspec import Struct, field

from sensorgate.api import Value
from sensorgate.config import StreamConfig

AHEAD, BEHIND, UNSET = "its clock is ahead", "its clock is behind", "its clock is not set"
_UNSET_LAG = 180 * 86400
MAX_HELD = 16


class NodeClock(Struct, array_like=True, gc=False):
    """What is known of one device's clock."""

    fault: str | None = None
    proven: bool = False
    """It has been on time."""
    lag: float | None = None
    since: float = 0.0
    """When `lag` was first seen."""
    steady: bool = False


class WallClock:
    """Compares a device's own time with the time of arrival."""

    def __init__(self, config: StreamConfig) -> None:
        self._period = period = float(config.period)
        self._ahead = min(max(period / 2, 2), 60)
        self._behind = config.closing_delay - period / 2
        self._slack = min(max(period / 2, 1.5), 60)
        self._unset = max(_UNSET_LAG, config.window * period)

    def believes(self, clock: NodeClock, time: float, arrival: float, live: bool) -> bool:
        """Only a `live` message teaches anything: one from a backlog, or a retained one, is old for good reason."""
        lag = arrival - time
        if -self._ahead <= lag <= self._behind / (2 if clock.fault else 1):
            if live:
                clock.fault, clock.proven, clock.lag, clock.steady = None, True, None, False
            return True
        fault = AHEAD if lag < 0 else UNSET if lag > self._unset else None
        if live:
            self._watch(clock, lag, arrival)
            clock.fault = fault or (BEHIND if clock.steady else clock.fault)
        return not (fault or clock.fault)

    def _watch(self, clock: NodeClock, lag: float, arrival: float) -> None:
        """Late readings lag by varying amounts; a wrong clock lags by the same, period after period."""
        if clock.lag is None or abs(lag - clock.lag) > self._slack:
            clock.lag, clock.since, clock.steady = lag, arrival, False
            return
        periods = 0.5 if not clock.proven else 1.5 if lag > 10 * self._period else 4.5
        if arrival - clock.since >= periods * self._period:
            clock.lag, clock.steady = lag, True


class Stamped(Struct, array_like=True):
    """A reading under the data clock."""

    node: str
    topic: str
    time: float
    fields: dict[str, Value]


class DataClock(Struct, array_like=True):
    """Time that only readings move. A jump waits for a second reading, since one bad timestamp could end the stream."""

    now: float | None = None
    held: list[tuple[Stamped, float | None]] = field(default_factory=list)
    """Readings that would be a jump, each with the time at which it came."""
    left: float | None = None
    """The time before the last jump, to go back to if the readings carry on from there."""
    returning: int = 0

    def confirmed_by(self, reading: Stamped, max_gap: float) -> list[Stamped] | None:
        """For a reading that jumps: the held ones that it confirms, oldest first. None for any other reading."""
        if self.now is not None and reading.time <= self.now + max_gap:
            return None
        confirmed = [
            held
            for held, came in self.held
            if held.time - max_gap <= reading.time
            # A node can bear itself out, but not while the others carry on in the old time.
            and (held.node != reading.node or (came == self.now and held.time != reading.time))
        ]
        self.held = [
            entry for entry in self.held if entry[0] not in confirmed and entry[0] != reading
        ]
        if confirmed and self.now is not None:
            self.left = self.now
        return sorted(confirmed, key=lambda held: held.time)

    def refuted(self, period: float) -> list[Stamped]:
        """Give up the held readings that the others have carried on without."""
        if self.now is None:
            keep = self.held[-MAX_HELD:]
        else:
            waiting = [
                (held, self.now if came is None else came) for held, came in self.held[-MAX_HELD:]
            ]
            keep = [(held, came) for held, came in waiting if self.now - came <= 2 * period]
        kept = [held for held, _ in keep]
        dropped = [held for held, _ in self.held if held not in kept]
        self.held = keep
        return dropped

    def goes_back(self, time: float, max_gap: float) -> bool:
        """For a reading older than the window: whether it shows that the last jump was false."""
        near = self.left is not None and self.left - max_gap <= time <= self.left + max_gap
        self.returning = self.returning + 1 if near else 0
        return self.returning >= 3
