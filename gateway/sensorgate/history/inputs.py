"""Raw input, as it is stored for cleaning again."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from msgspec import Struct, field

from sensorgate.contracts.exchange import SourceState
from sensorgate.history import columns
from sensorgate.history.packing import expand, squeeze

Spans = dict[str, tuple[float, float]]
"""For each stream, the earliest and the latest time of a reading."""

_LEVEL = 5  # higher levels gain only a few percent
_MILLIS = 1000


class Received(Struct, array_like=True, gc=False):
    topic: str
    payload: bytes
    arrival: float
    retain: bool = False
    refusal: str | None = None
    """Why it must not be decoded."""


class Arrivals(Struct, array_like=True):
    """The messages that came while the source stayed in one state and the clock was not set."""

    state: SourceState
    opened: float
    stepped_from: float | None
    """The time that the clock showed before it was set to `opened`."""
    messages: list[Received]


class Imported(Struct, array_like=True, gc=False):
    """A row of a logger's table."""

    node: str
    time: float
    fields: dict[str, bool | int | float | str]


class Input(Struct):
    arrivals: list[Arrivals] = field(default_factory=list)
    rows: list[Imported] = field(default_factory=list)
    imported: str | None = None
    """If it is from a file, the stream that it is for."""

    def extend(self, more: Iterable[Arrivals]) -> None:
        for each in more:
            last = self.arrivals[-1] if self.arrivals else None
            if last and last.state == each.state and each.stepped_from is None:
                last.messages += each.messages
            else:
                self.arrivals.append(each)

    def messages(self) -> list[Received]:
        return [message for each in self.arrivals for message in each.messages]


def widen(spans: Spans, more: Spans) -> None:
    for stream, (first, last) in more.items():
        known_first, known_last = spans.get(stream, (first, last))
        spans[stream] = min(first, known_first), max(last, known_last)


class _Stored(Struct, array_like=True):
    """Payloads lie together by topic, because each is most like the one before on its own."""

    heads: list[tuple[Arrivals, int]]
    """Without their messages, and how many those were."""
    topics: list[str]
    order: bytes
    """Each message's place in `topics`."""
    arrivals: bytes
    """In milliseconds, to which the engine rounds them too."""
    retained: bytes
    refusals: bytes
    payloads: list[list[bytes]]
    rows: list[Imported]
    imported: str | None


def pack_input(source: Input) -> bytes:
    messages = source.messages()
    by_topic: defaultdict[str, list[bytes]] = defaultdict(list)
    for message in messages:
        by_topic[message.topic].append(message.payload)
    places = {topic: place for place, topic in enumerate(by_topic)}
    arrivals = [message.arrival for message in messages]
    # What was read at once shares a time, and rounding to decimals is slow.
    millis = {time: round(round(time, 3) * _MILLIS) for time in set(arrivals)}
    stored = _Stored(
        heads=[
            (Arrivals(each.state, each.opened, each.stepped_from, []), len(each.messages))
            for each in source.arrivals
        ],
        topics=list(by_topic),
        order=columns.pack([places[message.topic] for message in messages]),
        arrivals=columns.pack([millis[time] for time in arrivals]),
        retained=bytes([message.retain for message in messages]),
        refusals=columns.pack([message.refusal for message in messages]),
        payloads=list(by_topic.values()),
        rows=source.rows,
        imported=source.imported,
    )
    return squeeze(stored, _LEVEL)


def unpack_input(data: bytes) -> Input:
    """Raises Damaged."""
    stored = expand(data, _Stored)
    payloads = [iter(each) for each in stored.payloads]
    parts = zip(
        columns.unpack(stored.order),
        columns.unpack(stored.arrivals),
        stored.retained,
        columns.unpack(stored.refusals),
        strict=True,
    )
    messages = (
        Received(stored.topics[place], next(payloads[place]), time / _MILLIS, bool(retain), refusal)
        for place, time, retain, refusal in parts
    )
    for head, count in stored.heads:
        head.messages = list(islice(messages, count))
    return Input([head for head, _ in stored.heads], stored.rows, stored.imported)
