"""Gives each reading its time, in a stream that runs by the gateway's own clock."""

from datetime import UTC
from functools import partial
from math import nan

from msgspec import Struct

from sensorgate.api import Message, Reading, Rejected, Value
from sensorgate.contracts.times import format_time, parse_time
from sensorgate.engine.ingest.clocks import ClockJudge, NodeClock, Trust
from sensorgate.engine.ingest.open_slots import OpenSlots
from sensorgate.engine.ingest.placing import Placing, Stamped
from sensorgate.engine.part import Part
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.samples import Clock, Sample
from sensorgate.engine.state.shared import State

_DOUBT_LASTS = 2.5  # periods; with no next reading by then, one in doubt is taken for a late one
_LONGEST_CLAIM = 40  # characters of a stamp that cannot be read


class Envelope(Struct, gc=False):
    """What the readings of one message share."""

    message: Message
    arrival: float
    live: bool
    bundle: tuple[float, float] | None
    """The earliest and latest stamp, if the message holds a stretch of stored readings."""


class InDoubt(Struct, array_like=True):
    reading: Stamped
    arrival: float
    claimed: str


class ByWall(Part):
    name = "wall_clock"
    saved_type = dict[str, list[InDoubt]]
    lasting = True

    def __init__(self, state: State, open_slots: OpenSlots, placing: Placing) -> None:
        self._state = state
        self._open = open_slots
        self._placing = placing
        self._policy = state.config.timestamps
        self._zone = state.config.zone
        self._judge = ClockJudge(state.config)
        self._in_doubt: dict[str, list[InDoubt]] = {}
        """By node: readings that are either late, or from a clock that is behind."""
        self._unbelieved: dict[int, tuple[object, dict[str, Value], float]] = {}
        """By node: the last stamp that was not believed, with its fields and its arrival."""

    def bundle(self, readings: list[Reading]) -> tuple[float, float] | None:
        stamps = (parse_time(reading.time, self._zone or UTC) for reading in readings)
        times = [time for time in stamps if time is not None]
        if times and max(times) - min(times) > self._state.period / 2:
            return min(times), max(times)
        return None

    def take(self, name: str, fields: dict[str, Value], reading: Reading, came: Envelope) -> None:
        if came.message.retain and not self._is_fresh(name, reading, came.arrival):
            self._state.counts["retained"] += 1
            return
        if name not in self._state.roster.nodes:
            first = self._plainly_timed(fields, reading, came)
            if first and self._placing.takes_as_visitor(name, came.message.topic, first):
                return
        node, fields = self._placing.admit(name, fields)
        if node is None or not fields:
            return
        if reading.time is None:
            time = round(came.arrival - reading.age, 3)
            sample: Sample | None = Sample(time, Clock.ARRIVAL, nan, fields)
        else:
            fault = node.timing.clock.fault
            sample = self._timed(node, fields, reading, came)
            if node.timing.clock.fault != fault:
                self._state.stirred.add(node.index)
        if sample:
            sample.doubted = reading.doubted
            live = came.live and not reading.stored
            self._placing.place(node, came.message.topic, sample, came.arrival, live)

    def _plainly_timed(
        self, fields: dict[str, Value], reading: Reading, came: Envelope
    ) -> Sample | None:
        """The reading, if its time is clear without knowing anything of its node's clock."""
        if reading.time is None:
            time = round(came.arrival - reading.age, 3)
            return Sample(time, Clock.ARRIVAL, nan, fields, None, reading.doubted)
        stamp = parse_time(reading.time, self._zone)
        if stamp is None or self._policy == "arrival":
            return None
        if not self._judge.is_on_time(stamp, came.arrival):
            return None
        return Sample(stamp, Clock.DEVICE, came.arrival - stamp, fields, None, reading.doubted)

    def _is_fresh(self, name: str, reading: Reading, arrival: float) -> bool:
        """A retained message counts only with a time that places it in the window.

        This is decided before the node is admitted, so that leftovers on the broker make no nodes.
        """
        node = self._state.roster.nodes.get(name)
        clock = node.timing.clock if node else NodeClock()
        time = self._time_of(reading, clock, arrival, live=False)
        if time is None or clock.fault or self._policy == "arrival":
            return False
        return self._judge.is_plausible(time, arrival) and not self._open.too_old(time)

    def _time_of(
        self, reading: Reading, clock: NodeClock, arrival: float, live: bool
    ) -> float | None:
        time = parse_time(reading.time, self._zone)
        if time is not None or (local := parse_time(reading.time, UTC)) is None:
            return time
        if live:
            self._judge.learn_zone(clock, local, arrival)
        return None if clock.zone is None else local - clock.zone

    def _timed(
        self, node: Node, fields: dict[str, Value], reading: Reading, came: Envelope
    ) -> Sample | None:
        """None for a repeat, and for a reading that has to wait."""
        arrival = came.arrival
        clock = node.timing.clock
        stored = reading.stored or came.bundle is not None
        zone = clock.zone
        time = self._time_of(reading, clock, arrival, came.live and not stored)
        if time is None or self._policy == "arrival":
            trust = Trust.WRONG
        elif self._policy == "device":
            trust = self._check_reach(time, arrival)
        elif stored:
            right = not clock.fault and self._judge.is_plausible(time, arrival)
            trust = Trust.RIGHT if right else Trust.WRONG
        else:
            trust = self._judge.judge(clock, time, arrival, came.live, partial(self._is_used, node))
        # Those in doubt share the fate of the lag that they came with.
        if node.name in self._in_doubt and (trust != Trust.IN_DOUBT or clock.since == arrival):
            self._resolve(node.name, late=clock.fault is None and clock.zone == zone)
        if time is not None and trust == Trust.RIGHT:
            return Sample(time, Clock.DEVICE, arrival - time, fields)
        claimed = _as_claimed(reading.time)
        if time is not None and trust == Trust.IN_DOUBT:
            stamped = Stamped(node.name, came.message.topic, time, fields, reading.doubted)
            self._in_doubt.setdefault(node.name, []).append(InDoubt(stamped, arrival, claimed))
            return None
        if self._repeats(node, reading.time, fields, arrival):
            return None
        if time is not None and (offset := self._offset(clock, came, stored)) is not None:
            return Sample(
                round(min(time + offset, arrival), 3), Clock.INFERRED, nan, fields, claimed
            )
        return Sample(round(arrival - reading.age, 3), Clock.ARRIVAL, nan, fields, claimed)

    def _check_reach(self, time: float, arrival: float) -> Trust:
        if time - arrival > self._state.config.window * self._state.period:
            raise Rejected("its timestamp is further ahead than the window is long")
        return Trust.RIGHT

    def _offset(self, clock: NodeClock, came: Envelope, stored: bool) -> float | None:
        """For an old reading, a clock that is off by a known amount says more than its arrival."""
        if self._policy == "arrival":
            return None
        if clock.offset is not None and (stored or not came.live):
            return clock.offset
        if came.bundle and not any(
            self._judge.is_plausible(end, came.arrival) for end in came.bundle
        ):
            return came.arrival - came.bundle[1]
        return None

    def _is_used(self, node: Node, time: float) -> bool:
        """Times from before the window, or before the node, count as used: no gap lies there."""
        window = self._state.window
        slot = round(time / self._state.period)
        if slot < max(window.oldest, min(node.born.values()) - 1):
            return True
        return self._open.has_reading_near(node, time)

    def _repeats(
        self, node: Node, written: object, fields: dict[str, Value], arrival: float
    ) -> bool:
        """A stamp that places no reading still shows a repeat, unless its clock stands still."""
        before = self._unbelieved.get(node.index)
        if (
            before
            and before[:2] == (written, fields)
            and arrival - before[2] < self._state.period / 2
        ):
            self._state.counts["repeats"] += 1
            return True
        self._unbelieved[node.index] = written, fields, arrival
        return False

    def _resolve(self, name: str, late: bool) -> None:
        """Place a node's readings that were in doubt: by their own time if `late`."""
        for waiting in self._in_doubt.pop(name):
            reading = waiting.reading
            try:
                node, fields = self._placing.admit(name, reading.fields)
                if node is None or not fields:
                    continue
                if late:
                    sample = Sample(
                        reading.time, Clock.DEVICE, waiting.arrival - reading.time, fields
                    )
                else:
                    sample = Sample(
                        round(waiting.arrival, 3), Clock.ARRIVAL, nan, fields, waiting.claimed
                    )
                sample.doubted = reading.doubted
                self._placing.place(node, reading.topic, sample, waiting.arrival)
            except Rejected as error:
                self._placing.reject(reading, waiting.arrival, str(error))

    def advance(self, now: float) -> None:
        for name, waiting in list(self._in_doubt.items()):
            if abs(now - waiting[-1].arrival) >= _DOUBT_LASTS * self._state.period:
                self._resolve(name, late=True)

    def due(self) -> float | None:
        latest = [waiting[-1].arrival for waiting in self._in_doubt.values()]
        return min(latest) + _DOUBT_LASTS * self._state.period if latest else None

    def finish(self) -> None:
        for name in list(self._in_doubt):
            self._resolve(name, late=True)

    def save(self) -> dict[str, list[InDoubt]] | None:
        return self._in_doubt or None

    def restore(self, saved: dict[str, list[InDoubt]]) -> None:
        self._in_doubt = saved


def _as_claimed(written: str | float | None) -> str:
    """A device's time for `observed`: in ISO 8601 if it is an epoch, and otherwise as written."""
    if not isinstance(written, str) and (time := parse_time(written)) is not None:
        return format_time(time)
    return str(written)[:_LONGEST_CLAIM].encode(errors="replace").decode()
