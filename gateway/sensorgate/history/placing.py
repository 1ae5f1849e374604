"""Turns stored input into readings with their times, by the engine's own rules."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sensorgate.config import Config
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.exchange import Record
from sensorgate.engine import Placed, Placer
from sensorgate.history.inputs import Arrivals, Input

_TAKE_EVERY = 256  # messages


class Placing:
    """Give it one stream's input in the order of arrival. A reading comes as its slot closes."""

    def __init__(self, config: Config, stream: str, known: Sequence[Record] = ()) -> None:
        self._config = config
        self._stream = stream
        self._known = known
        self._live = Placer(config, stream, known)
        self.in_backlog = False
        """No slot closes meanwhile, so any reading of the backlog may be still to come."""

    def place(self, source: Input) -> Iterator[Placed]:
        if source.imported:
            yield from self._place_imported(source)
            return
        for arrivals in source.arrivals:
            self.in_backlog = arrivals.state != "live"
            yield from _receive(self._live, arrivals)
        self._require_decoder()

    def finish(self) -> list[Placed]:
        self._live.finish()
        return self._live.take_placed()

    def _require_decoder(self) -> None:
        """Without it the input would seem to hold no readings."""
        for label, cause in self._live.benched().items():
            if label.startswith(f"{self._stream}/decoder/"):
                raise UserError(f"the plugin {label} does not work: {cause}")

    def _place_imported(self, source: Input) -> Iterator[Placed]:
        """It has a clock of its own, which the live input around it must not see."""
        if source.imported != self._stream:
            return
        stream = self._config.streams[self._stream]
        if source.rows:
            stream = replace(stream, clock="data")
        config = replace(self._config, streams={self._stream: stream})
        placer = Placer(config, self._stream, self._known)
        for arrivals in source.arrivals:
            yield from _receive(placer, arrivals)
        for row in source.rows:
            placer.feed(self._stream, row.node, row.time, row.fields)
        placer.finish()
        yield from placer.take_placed()


def _receive(placer: Placer, arrivals: Arrivals) -> Iterator[Placed]:
    if arrivals.stepped_from is not None:
        placer.clock_stepped(arrivals.stepped_from, arrivals.opened)
    placer.source(arrivals.state, arrivals.opened)
    for index, message in enumerate(arrivals.messages):
        if not message.refusal:
            placer.receive(message.topic, message.payload, message.arrival, message.retain)
        if not index % _TAKE_EVERY:
            yield from placer.take_placed()
    yield from placer.take_placed()
