"""The way into a stream: decodes each message, and hands its readings to the stream's clock."""

from collections.abc import Callable
from datetime import UTC
from math import inf

from sensorgate.api import Message, Reading, Rejected, Value
from sensorgate.api.decoding import is_blank
from sensorgate.contracts.times import parse_time
from sensorgate.engine.closing import Closer
from sensorgate.engine.ingest.by_data import ByData
from sensorgate.engine.ingest.by_wall import ByWall, Envelope
from sensorgate.engine.ingest.decoding import Decoding
from sensorgate.engine.ingest.lobby import Lobby
from sensorgate.engine.ingest.names import NodeNames
from sensorgate.engine.ingest.open_slots import OpenSlots
from sensorgate.engine.ingest.placing import Placing, Stamped
from sensorgate.engine.ingest.rejections import Rejections
from sensorgate.engine.ingest.values import checked
from sensorgate.engine.part import Part
from sensorgate.engine.stages.base import Stage
from sensorgate.engine.state.shared import State

_RETRY_EVERY = 1.0, 60.0  # seconds between looks at a benched decoder: a period, within these


class Receiver(Part):
    name = "receiving"

    def __init__(
        self,
        state: State,
        open_slots: OpenSlots,
        lobby: Lobby,
        closer: Closer,
        decoding: Decoding,
        stages: list[Stage],
    ) -> None:
        self._state = state
        self._open = open_slots
        self._closer = closer
        self.decoding = decoding
        decoding.reread = self._reread
        self.rejections = Rejections(state)
        self.placing = Placing(state, open_slots, lobby, stages, self.rejections)
        self.describe: Callable[[Message, Reading], None] | None = None
        """Adds to a reading what its device has announced elsewhere."""
        self._names = NodeNames(state.config, state.limits)
        self._clock: ByWall | ByData
        if state.config.clock == "data":
            self._clock = ByData(state, open_slots, self.placing, closer)
        else:
            self._clock = ByWall(state, open_slots, self.placing)
        self.parts = [self, decoding, self.rejections, self._clock, self.placing.slotting, lobby]
        self._zone = state.config.zone or UTC
        self._crowded = state.limits.waiting // 3
        self._retry_at = -inf

    def receive(self, message: Message, arrival: float) -> None:
        state = self._state
        state.counts["messages"] += 1
        live = self._closer.live and not message.retain
        try:
            if len(message.payload) > state.limits.payload:
                raise Rejected(f"larger than {int(state.limits.payload)} bytes (limits.payload)")
            if self.decoding.is_holding:
                self.decoding.hold(message, live)
                state.counts["undecoded"] += 1
                state.blameless = state.window.newest + 1
            else:
                self._read(message, arrival, live)
        except Rejected as error:
            self.rejections.add(message.topic, message.payload, arrival, str(error))

    def feed(self, node: str, time: float, fields: dict[str, Value]) -> None:
        """Take a row of a table."""
        assert isinstance(self._clock, ByData)
        self._state.counts["messages"] += 1
        try:
            fields = checked(fields, self._state.limits.text)
            if fields and (name := self._names.resolve(node)) is not None:
                self._clock.take(Stamped(name, "", time, fields))
        except Rejected as error:
            reading = Stamped(node, "", time, fields)
            self.placing.reject(reading, self._clock.now or time, str(error))

    def due(self) -> float | None:
        return max(self._retry_at, 0) if self.decoding.is_holding else None

    def advance(self, now: float) -> None:
        """Read what was held for a benched decoder, once it is back."""
        self._retry_at = now + min(max(self._state.period, _RETRY_EVERY[0]), _RETRY_EVERY[1])
        if self.decoding.try_again():
            self._release(None)

    def finish(self) -> None:
        usable = not self.decoding.is_holding or self.decoding.try_again()
        self._release(None if usable else "its decoder was benched when the stream ended")

    def _release(self, refusal: str | None) -> None:
        for message, live in self.decoding.take_held():
            if refusal:
                self.rejections.add(message.topic, message.payload, message.arrival or 0.0, refusal)
            else:
                self._reread(message, live)

    def _reread(self, message: Message, live: bool) -> None:
        """Take a message that has waited."""
        arrival = message.arrival or 0.0
        try:
            self._read(message, arrival, live)
        except Rejected as error:
            self.rejections.add(message.topic, message.payload, arrival, str(error))

    def _read(self, message: Message, arrival: float, live: bool) -> None:
        """Raises the first `Rejected` among its readings, after it has taken the others."""
        readings = self.decoding.decode(message, live)
        bundle = None
        if len(readings) > 1 and isinstance(self._clock, ByWall):
            bundle = self._clock.bundle(readings)
        came = Envelope(message, arrival, live, bundle)
        refusal = None
        for reading in readings:
            if self._open.size > self._crowded:
                self._closer.relieve(self._crowded // 2)
            try:
                self._take(reading, came)
            except Rejected as error:
                refusal = refusal or error
        if refusal:
            raise refusal

    def _take(self, reading: Reading, came: Envelope) -> None:
        message = came.message
        name = self._names.resolve(reading.node or message.node or message.topic)
        if name is None:
            return
        if self.describe:
            self.describe(message, reading)
        says_more = reading.declared or reading.title or reading.failed or reading.cached
        if says_more or reading.online is not None:
            self.placing.tell(name, reading, came.arrival)
        fields = checked(reading.fields, self._state.limits.text)
        if fields is not reading.fields:
            fields = self._less_blanks(name, fields)
        if not fields or reading.cached:
            return
        if isinstance(self._clock, ByWall):
            self._clock.take(name, fields, reading, came)
        elif (time := parse_time(reading.time, self._zone)) is not None:
            self._clock.take(Stamped(name, message.topic, time, fields, reading.doubted))
        elif message.retain:
            self._state.counts["retained"] += 1
        else:
            raise Rejected("no usable timestamp, which a stream with 'clock: data' needs")

    def _less_blanks(self, name: str, fields: dict[str, Value]) -> dict[str, Value]:
        """A word such as "none" is no reading among numbers, and a word among words."""
        return {
            field: value
            for field, value in fields.items()
            if not (isinstance(value, str) and self._is_blank(name, field, value))
        }

    def _is_blank(self, name: str, field: str, text: str) -> bool:
        if not is_blank(text, among_words=False):
            return False
        state = self._state
        node = state.roster.nodes.get(name)
        if node is None or field not in node.columns:
            return is_blank(text, None)
        latest = self._open.latest_value(node, field)
        if latest is not None:
            return is_blank(text, isinstance(latest, str))
        state.fit()
        return is_blank(text, bool(state.traits.wordy[node.columns[field]]))
