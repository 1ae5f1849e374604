"""Writes the stored input as a capture."""

from collections.abc import Iterator
from typing import IO

from sensorgate.config import Config
from sensorgate.contracts.capture import capture_line
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.topics import Pattern
from sensorgate.engine import Placer
from sensorgate.history.inputs import Input, Received
from sensorgate.history.reader import History
from sensorgate.history.spans import ALWAYS, Span
from sensorgate.tables.readings import Progress
from sensorgate.tools.history.selection import Selection


def write_raw(
    file: IO[bytes], history: History, config: Config, selection: Selection, progress: Progress
) -> int:
    """In the order of arrival, without imported files. Returns how many messages there were."""
    if selection.fields:
        raise UserError("--raw writes whole messages, so it takes no --field")
    streams = [name for name in config.streams if selection.stream in (None, name)]
    sieves = [_Sieve(config, name, selection) for name in streams]
    everything = selection == Selection(zone=selection.zone)
    count = 0
    for source in _sources(history, streams, selection.span, progress):
        for message in [] if source.imported else source.messages():
            # Each sieve sees every message, since a decoder may remember earlier ones.
            passed = [] if everything else [sieve.passes(message) for sieve in sieves]
            if not message.refusal and (everything or any(passed)):
                line = capture_line(message.arrival, message.topic, message.payload, message.retain)
                file.write(line)
                count += 1
    if not count:
        raise UserError("the history has no such input")
    return count


def _sources(
    history: History, streams: list[str], span: Span, progress: Progress
) -> Iterator[Input]:
    parts = {
        part.id: part
        for stream in streams
        for part in history.input_parts(stream)
        if span.meets(part.arrived.joined(part.readings or part.arrived))
    }
    for done, number in enumerate(sorted(parts)):
        progress("Writing", done, len(parts))
        yield history.input(parts[number])
    yield history.recent_input()


class _Sieve:
    """Passes a stream's messages that came in the span, or hold a reading from it."""

    def __init__(self, config: Config, stream: str, selection: Selection) -> None:
        settings = config.streams[stream]
        self._stream = stream
        self._selection = selection
        self._patterns = list(map(Pattern, settings.topics))
        self._placer = Placer(config, stream)

    def passes(self, message: Received) -> bool:
        matches = (pattern.match(message.topic) for pattern in self._patterns)
        found = next(filter(None, matches), None)
        if found is None or message.refusal:
            return False
        nodes = self._selection.nodes
        if nodes and found[0] not in nodes:
            return False
        span = self._selection.span
        if span == ALWAYS:
            return True
        self._placer.receive(message.topic, message.payload, message.arrival, message.retain)
        self._placer.take_placed()
        read = self._placer.take_spans().get(self._stream)
        return span.holds(message.arrival) or bool(read and span.meets(Span(read.first, read.last)))
