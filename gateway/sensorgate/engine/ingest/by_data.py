"""Time that only readings move, for recordings and for streams with `clock: data`.

One bad timestamp could end such a stream, by making all that follows too old. So a reading that
jumps ahead by more than `max_gap` is held until a second one follows it there. If the others carry
on without it, it is rejected. If a jump was confirmed and still false, a few readings from the time
before it take the stream back.
"""

from math import nan

from msgspec import Struct, field

from sensorgate.api import Rejected
from sensorgate.engine.closing import Closer
from sensorgate.engine.ingest.open_slots import OpenSlots
from sensorgate.engine.ingest.placing import Placing, Stamped
from sensorgate.engine.part import Part
from sensorgate.engine.state.samples import Clock, Sample
from sensorgate.engine.state.shared import State

MAX_HELD = 16
_REFUTED_AFTER = 2  # periods for which the others have carried on
_RETURNING = 3  # readings in a row


class DataClock(Struct, array_like=True):
    now: float | None = None
    held: list[tuple[Stamped, float | None]] = field(default_factory=list)
    """Readings that would be a jump, each with the time at which it came."""
    left: float | None = None
    """The time before the last jump, to go back to if the readings carry on from there."""
    returning: int = 0


class ByData(Part):
    name = "data_clock"
    saved_type = DataClock
    lasting = True

    def __init__(
        self, state: State, open_slots: OpenSlots, placing: Placing, closer: Closer
    ) -> None:
        self._period = state.period
        self._open = open_slots
        self._placing = placing
        self._closer = closer
        self._max_gap = max(state.info.max_gap, 2) * state.period
        self._clock = DataClock()

    @property
    def now(self) -> float | None:
        return self._clock.now

    def take(self, reading: Stamped) -> None:
        clock = self._clock
        jumps = self._jumps(reading)
        if jumps:
            for held in self._confirmed_by(reading):
                self._accept_held(held)
        if jumps and self._jumps(reading):
            clock.held.append((reading, clock.now))
        else:
            self._accept(reading)
        if clock.held:
            for held in self._refuted():
                cause = "its timestamp jumps ahead, and no other reading followed it there"
                self._placing.reject(held, clock.now or held.time, cause)

    def finish(self) -> None:
        """Nothing more can come to refute a held reading, so it is taken at its word."""
        readings = [reading for reading, _ in self._clock.held]
        self._clock.held = []
        for reading in sorted(readings, key=lambda each: each.time):
            self._accept_held(reading)

    def save(self) -> DataClock | None:
        return None if self._clock == DataClock() else self._clock

    def restore(self, saved: DataClock) -> None:
        self._clock = saved

    def _jumps(self, reading: Stamped) -> bool:
        return self._clock.now is None or reading.time > self._clock.now + self._max_gap

    def _confirmed_by(self, reading: Stamped) -> list[Stamped]:
        """Take the held readings that this one bears out, oldest first."""
        clock = self._clock
        confirmed = [
            held
            for held, came in clock.held
            if held.time - self._max_gap <= reading.time
            # A node can bear itself out, but not while the others carry on in the old time.
            and (held.node != reading.node or (came == clock.now and held.time != reading.time))
        ]
        clock.held = [entry for entry in clock.held if entry[0] not in (*confirmed, reading)]
        if confirmed and clock.now is not None:
            clock.left = clock.now
        return sorted(confirmed, key=lambda held: held.time)

    def _refuted(self) -> list[Stamped]:
        """Give up the held readings that the others have carried on without."""
        clock = self._clock
        keep = clock.held[-MAX_HELD:]
        if (now := clock.now) is not None:
            dated = [(held, now if came is None else came) for held, came in keep]
            keep = [each for each in dated if now - each[1] <= _REFUTED_AFTER * self._period]
        kept = [held for held, _ in keep]
        dropped = [held for held, _ in clock.held if held not in kept]
        clock.held = keep
        return dropped

    def _accept(self, reading: Stamped) -> None:
        clock = self._clock
        if clock.now is None or reading.time > clock.now:
            clock.now = reading.time
            clock.returning = 0
            self._closer.advance(reading.time)
        elif clock.left is not None and self._goes_back(reading.time, clock.left):
            clock.now = reading.time
            clock.left = None
            clock.returning = 0
            self._closer.rewind(reading.time)
        sample = Sample(reading.time, Clock.DEVICE, nan, reading.fields, None, reading.doubted)
        self._placing.take(reading.node, reading.topic, sample, clock.now)

    def _accept_held(self, reading: Stamped) -> None:
        try:
            self._accept(reading)
        except Rejected as error:
            self._placing.reject(reading, self._clock.now or reading.time, str(error))

    def _goes_back(self, time: float, left: float) -> bool:
        """Whether a reading older than the window shows that the jump from `left` was false."""
        if not self._open.too_old(time):
            return False
        clock = self._clock
        near = abs(time - left) <= self._max_gap
        clock.returning = clock.returning + 1 if near else 0
        return clock.returning >= _RETURNING
