"""The way into a stream: decodes messages and decides when their readings were taken."""

from datetime import UTC
from math import isnan, nan

import msgspec

from sensorgate.api import Message, Reading, Rejected, Value
from sensorgate.contracts.exchange import StreamReport
from sensorgate.contracts.times import format_time, parse_time
from sensorgate.engine.closing import Closer
from sensorgate.engine.ingest.clocks import DataClock, NodeClock, Stamped, WallClock
from sensorgate.engine.ingest.decoding import Decoding, checked
from sensorgate.engine.ingest.names import NodeNames
from sensorgate.engine.ingest.open_slots import OpenSlots
from sensorgate.engine.ingest.rejections import Rejections
from sensorgate.engine.part import Part
from sensorgate.engine.stages.base import Stage
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.samples import Clock, Sample
from sensorgate.engine.state.shared import State

TOO_OLD = "older than the window"


class Receiver(Part):
    name = "receiving"
    saved_type = DataClock

    def __init__(
        self,
        state: State,
        intake: OpenSlots,
        slots: Closer,
        decoding: Decoding,
        stages: list[Stage],
    ) -> None:
        self._state, self._intake, self._slots, self._decoding = state, intake, slots, decoding
        self.rejections = Rejections(state)
        self.clock = DataClock()
        self._stages = stages
        self._hearing = [each for each in stages if type(each).hear is not Stage.hear]
        self._names = NodeNames(state.config, state.limits)
        self._by_data = state.config.clock == "data"
        self._zone = state.config.zone or (UTC if self._by_data else None)
        self._max_gap = max(state.info.max_gap, 2) * state.period
        self._wall = WallClock(state.config)
        self._crowded = state.limits.waiting // 3
        self._unbelieved: dict[int, tuple[object, dict[str, Value], float]] = {}

    def receive(self, message: Message, arrival: float, retain: bool) -> None:
        self._state.counts["messages"] += 1
        if self._intake.size > self._crowded:
            self._slots.relieve(self._crowded // 2)
        try:
            readings = self._decoding.decode(message)
        except Rejected as error:
            self.rejections.add(message.topic, message.payload, arrival, str(error))
            return
        refusal = None
        for reading in readings:
            try:
                self._take(reading, message, arrival, retain)
            except Rejected as error:
                refusal = refusal or str(error)
        if refusal:
            self.rejections.add(message.topic, message.payload, arrival, refusal)

    def feed(self, node: str, time: float, fields: dict[str, Value]) -> None:
        self._state.counts["messages"] += 1
        try:
            fields = checked(fields, self._state.limits.text)
            if fields and (name := self._names.resolve(node)) is not None:
                self._take_by_data(Stamped(name, "", time, fields))
        except Rejected as error:
            self._reject(Stamped(node, "", time, fields), str(error))

    def _take(self, reading: Reading, message: Message, arrival: float, retain: bool) -> None:
        name = self._names.resolve(reading.node or message.node or message.topic)
        if name is None:
            return
        if reading.declared or reading.title:
            for stage in self._stages:
                stage.described(name, reading)
        if reading.online is not None:
            self._announce(name, reading.online, arrival)
        fields = checked(reading.fields, self._state.limits.text)
        if not fields:
            return
        time = None if reading.time is None else parse_time(reading.time, self._zone)
        if self._by_data and time is not None:
            self._take_by_data(Stamped(name, message.topic, time, fields))
        elif retain and time is None:
            self._state.counts["retained"] += 1
        elif self._by_data:
            raise Rejected("no usable timestamp, which a stream with 'clock: data' needs")
        else:
            self._take_by_wall(
                Stamped(name, message.topic, nan if time is None else time, fields),
                reading,
                arrival,
                retain,
            )

    def _take_by_wall(
        self, stamped: Stamped, reading: Reading, arrival: float, retain: bool
    ) -> None:
        time, timed, live = (
            stamped.time,
            not isnan(stamped.time),
            self._slots.live and not retain,
        )
        known = self._state.roster.nodes.get(stamped.node)
        if (
            retain
        ):  # decided before the node is admitted, so that leftovers on the broker make no nodes
            believed = self._wall.believes(
                known.timing.clock if known else NodeClock(), time, arrival, live=False
            )
            if not believed or self._intake.too_old(time):
                self._state.counts["retained"] += 1
                return
        node, fields = self._admit(stamped.node, stamped.fields)
        if node is None or not fields:
            return
        clock = node.timing.clock
        fault = clock.fault
        if timed and self._wall.believes(clock, time, arrival, live):
            sample = Sample(time, Clock.DEVICE, arrival - time, fields)
        elif reading.time is not None and self._repeats(node, reading.time, fields, arrival):
            return
        elif timed and not live and clock.steady and clock.lag is not None:
            # In a backlog, a clock that is off by a known amount says more than the arrival does.
            sample = Sample(round(min(time + clock.lag, arrival), 3), Clock.ARRIVAL, nan, fields)
        else:
            sample = Sample(round(arrival - reading.age, 3), Clock.ARRIVAL, nan, fields)
        if clock.fault != fault:
            self._state.stirred.add(node.index)
        if self._intake.too_old(sample.time):
            raise Rejected(TOO_OLD)
        self._place(node, stamped.topic, sample, arrival, live)

    def _repeats(
        self, node: Node, written: object, fields: dict[str, Value], arrival: float
    ) -> bool:
        """A timestamp that cannot place a reading still shows a repeat, unless it is a clock that stands still."""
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

    def _take_by_data(self, reading: Stamped) -> None:
        clock = self.clock
        confirmed = clock.confirmed_by(reading, self._max_gap)
        for held in confirmed or ():
            self._accept_held(held)
        if confirmed is not None and (
            clock.now is None or reading.time > clock.now + self._max_gap
        ):
            clock.held.append((reading, clock.now))
        else:
            self._accept(reading)
        if clock.held:
            for held in clock.refuted(self._state.period):
                self._reject(
                    held, "its timestamp jumps ahead, and no other reading followed it there"
                )

    def _accept(self, reading: Stamped) -> None:
        clock = self.clock
        if clock.now is None or reading.time > clock.now:
            clock.now, clock.returning = reading.time, 0
            self._slots.advance(reading.time)
        elif self._intake.too_old(reading.time):
            if not clock.goes_back(reading.time, self._max_gap):
                raise Rejected(TOO_OLD)
            clock.now, clock.left, clock.returning = reading.time, None, 0
            self._slots.rewind(reading.time)
        node, fields = self._admit(reading.node, reading.fields)
        if node is not None and fields:
            self._place(
                node,
                reading.topic,
                Sample(reading.time, Clock.DEVICE, nan, fields),
                clock.now,
                live=False,
            )

    def _accept_held(self, reading: Stamped) -> None:
        try:
            self._accept(reading)
        except Rejected as error:
            self._reject(reading, str(error))

    def _place(self, node: Node, topic: str, sample: Sample, now: float, live: bool) -> None:
        slot = self._intake.place(node, topic, sample, now)
        if slot is None:
            return
        self._state.counts["readings"] += len(sample.fields)
        late = slot <= self._state.window.newest
        if late:
            self._state.counts["late"] += 1
        for stage in self._hearing:
            stage.hear(node, sample, live and not late and sample.time == node.timing.newest)

    def _admit(self, name: str, fields: dict[str, Value]) -> tuple[Node | None, dict[str, Value]]:
        return self._state.roster.admit(name, fields, self._state.window.newest + 1)

    def _announce(self, name: str, online: bool, now: float) -> None:
        node = self._state.roster.nodes.get(name)
        if node is not None and node.gone == online:
            self._state.roster.set_gone(node, not online)
            for stage in self._stages:
                stage.announced(node, now)

    def save(self) -> DataClock:
        return self.clock

    def restore(self, saved: DataClock) -> None:
        self.clock = saved

    def report(self, report: StreamReport) -> None:
        report.rejections = list(self.rejections.recent)

    def _reject(self, reading: Stamped, reason: str) -> None:
        payload = msgspec.json.encode(
            {"time": format_time(reading.time), "node": reading.node, "fields": reading.fields}
        )
        self.rejections.add(reading.topic, payload, self.clock.now or reading.time, reason)

    def finish(self) -> None:
        """Nothing more can come to refute a held reading, so it is taken at its word."""
        held, self.clock.held = self.clock.held, []
        for reading, _ in sorted(held, key=lambda entry: entry[0].time):
            self._accept_held(reading)
