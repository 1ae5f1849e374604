"""The questions that the page has for the history. Each is answered with a response's body."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import tzinfo
from itertools import islice
from typing import Any, NamedTuple, Protocol

from msgspec import json, structs

from sensorgate.contracts.csv_text import line
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.times import format_time
from sensorgate.dashboard import marks
from sensorgate.history import views
from sensorgate.history.reader import History, extent
from sensorgate.history.spans import Span
from sensorgate.history.views import Row

MOST_ROWS = 2000
"""A span with more slots is plotted as buckets."""
BUCKETS = 800  # about one for each pixel of a laptop's plot
MOST_CSV_ROWS = 100_000
"""In one response. The page asks for a long span in pieces."""
LAG = 60.0  # seconds that a closed slot may take to show in the history
EVENTS_SHOWN = 50
EVENTS_SEARCHED = 2000
REJECTIONS_SHOWN = 20
PAYLOAD_SHOWN = 200  # characters


class Question(Protocol):
    def answer(self, history: History) -> bytes: ...


class SeriesName(NamedTuple):
    stream: str
    node: str
    field: str


@dataclass
class Points:
    series: SeriesName
    span: Span

    def answer(self, history: History) -> bytes:
        rows = list(islice(views.rows(history, *self.series, self.span), MOST_ROWS + 1))
        if len(rows) <= MOST_ROWS:
            return json.encode({"rows": rows})
        return json.encode({"buckets": views.buckets(history, *self.series, self.span, BUCKETS)})


@dataclass
class Table:
    series: SeriesName
    span: Span

    def answer(self, history: History) -> bytes:
        rows = list(islice(views.rows(history, *self.series, self.span), MOST_CSV_ROWS + 1))
        if len(rows) > MOST_CSV_ROWS:
            raise UserError("That span has too many values; use `sensorgate history export`.")
        return as_csv(self.series, rows)


def as_csv(series: SeriesName, rows: Iterable[Row]) -> bytes:
    header = line(["time", *SeriesName._fields, *Row.__struct_fields__[1:]])
    lines = (line([format_time(row.time), *series, *structs.astuple(row)[1:]]) for row in rows)
    return "".join([header, *lines]).encode()


@dataclass
class Marks:
    stream: str
    node: str
    span: Span

    def answer(self, history: History) -> bytes:
        return json.encode(marks.find(history, self.stream, self.node, self.span))


@dataclass
class Stored:
    """The first and last time of each field of a node, also one that has been evicted."""

    stream: str
    node: str

    def answer(self, history: History) -> bytes:
        series = (each for each in history.series(self.stream) if each.node == self.node)
        return json.encode([each._asdict() for each in series])


@dataclass
class Calendar:
    stream: str
    nodes: list[str]
    period: float
    span: Span
    zone: tzinfo
    now: float
    """In the stream's own time."""

    def answer(self, history: History) -> bytes:
        series = history.series(self.stream)
        # Days before a node's first slot do not count against it. Those after its last do.
        end = extent(series).end
        if self.now - end > 2 * self.period + LAG:
            end = self.now  # the whole stream is silent
        end = min(end, self.span.end)
        found = []
        for node in self.nodes:
            start = max(self.span.start, extent([s for s in series if s.node == node]).start)
            days = []
            if start <= end:
                span = Span(start, end)
                days = views.days(history, self.stream, node, self.period, span, self.zone)
            found.append({"node": node, "days": days})
        return json.encode(found)


@dataclass
class Events:
    """The newest of a span, newest first. `older` is where the next page ends."""

    stream: str | None
    node: str | None
    type: str | None
    span: Span

    def answer(self, history: History) -> bytes:
        events = history.events(self.span, self.stream, self.node, EVENTS_SEARCHED)[::-1]
        shown: list[dict[str, Any]] = []
        for event in events:
            # Events of one moment stay on one page, since a page is named by a time.
            if len(shown) >= EVENTS_SHOWN and event["time"] != shown[-1]["time"]:
                return json.encode({"events": shown, "older": event["time"]})
            if self.type in (None, event["type"]):
                shown.append(event)
        older = events[-1]["time"] if len(events) == EVENTS_SEARCHED else None
        return json.encode({"events": shown, "older": older})


@dataclass
class Rejections:
    def answer(self, history: History) -> bytes:
        return json.encode(list(map(_shortened, history.rejections(newest=REJECTIONS_SHOWN))))


def _shortened(rejection: dict[str, Any]) -> dict[str, Any]:
    payload = rejection.pop("payload_base64", None)
    payload = f"(not text; in base64) {payload}" if payload else rejection.get("payload", "")
    cut = len(payload) > PAYLOAD_SHOWN or "size" in rejection
    return rejection | {"payload": payload[:PAYLOAD_SHOWN] + ("…" if cut else "")}
