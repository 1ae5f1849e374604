"""The data behind the page: the present from the probe, and the past from the archive."""

import math
import threading
from datetime import UTC, tzinfo
from http import HTTPStatus
from time import monotonic
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import json

from sensorgate.contracts.exchange import NodeReport, StreamReport
from sensorgate.contracts.reports import GatewayReport, Probe
from sensorgate.dashboard import attention, nodes, past
from sensorgate.dashboard.access import Refusal
from sensorgate.dashboard.archive import Archive
from sensorgate.dashboard.installation import Installation
from sensorgate.dashboard.past import SeriesName
from sensorgate.dashboard.query import Query
from sensorgate.history.spans import DAY
from sensorgate.history.views import Row

LONGEST_CALENDAR = 400 * DAY
REPORT_SECONDS = 0.5, 10.0
"""The least and the most for which viewers share a report with nodes."""
SECONDS_A_SERIES = 0.001
"""Within those, which is some twenty times what the worker spends on it."""


class Answers:
    """Each public method answers one address, with a response's body."""

    def __init__(self, probe: Probe, installation: Installation) -> None:
        self._probe = probe
        self._installation = installation
        self._with_nodes = _SharedReport(probe)
        self.archive = Archive(installation.config().state_dir)

    def overview(self, query: Query) -> bytes:
        config = self._installation.config()
        report = self._probe.report(False)
        streams = report.streams
        if any(each.health.get("faulty") or each.health.get("offline") for each in streams):
            streams = self._with_nodes.get().streams
        overview = {
            "report": report,
            "concerns": attention.concerns(streams, config),
            "clocks": {name: stream.clock for name, stream in config.streams.items()},
            "config": str(self._installation.path),
            "history": config.history is not None and bool(config.streams),
        }
        return json.encode(overview)

    def nodes(self, query: Query) -> bytes:
        every = self._stream(query).nodes
        number = query.number("page")
        return json.encode(nodes.page(every, query.text("search"), query.text("state"), number))

    def node(self, query: Query) -> bytes:
        return json.encode(nodes.card(self._node(query)))

    def neighbours(self, query: Query) -> bytes:
        stream = self._stream(query)
        settings = self._installation.config().streams.get(stream.name)
        places = settings.places if settings else {}
        found = nodes.neighbours(stream.nodes, query.text("node"), query.text("field"), places)
        return json.encode(found)

    def find(self, query: Query) -> bytes:
        streams = self._with_nodes.get().streams
        return json.encode(nodes.find_series(streams, query.text("search")))

    def series(self, query: Query) -> bytes:
        rows = self._recent_rows(query)
        if rows is None:
            return self.archive.ask(past.Points(_series(query), query.span()))
        return json.encode({"rows": rows})

    def csv(self, query: Query) -> bytes:
        if self._has_history:
            return self.archive.ask(past.Table(_series(query), query.span()))
        return past.as_csv(_series(query), self._recent_rows(query) or [])

    def stored(self, query: Query) -> bytes:
        return self._ask(past.Stored(query.text("stream"), query.text("node")))

    def marks(self, query: Query) -> bytes:
        return self._ask(past.Marks(query.text("stream"), query.text("node"), query.span()))

    def events(self, query: Query) -> bytes:
        stream, node, kind = (query.text(key) or None for key in ("stream", "node", "type"))
        return self._ask(past.Events(stream, node, kind, query.span()))

    def rejections(self, query: Query) -> bytes:
        return self._ask(past.Rejections())

    def calendar(self, query: Query) -> bytes:
        """Of one node, or of those on a page."""
        stream = self._stream(query)
        span = query.span()
        if span.end - span.start > LONGEST_CALENDAR:
            raise Refusal(HTTPStatus.BAD_REQUEST, "A calendar covers at most 400 days.")
        names = query.texts("node")[: nodes.PAGE_SIZE]
        zone = _zone(query.text("zone"))
        settings = self._installation.config().streams.get(stream.name)
        on_wall_clock = settings and settings.clock == "wall"
        now = self._with_nodes.get().time if on_wall_clock else stream.time or 0
        return self._ask(past.Calendar(stream.name, names, stream.period, span, zone, now))

    @property
    def _has_history(self) -> bool:
        return self._installation.config().history is not None

    def _ask(self, question: past.Question) -> bytes:
        if not self._has_history:
            raise Refusal(HTTPStatus.NOT_FOUND, "The history is turned off.")
        return self.archive.ask(question)

    def _stream(self, query: Query) -> StreamReport:
        name = query.text("stream")
        for stream in self._with_nodes.get().streams:
            if stream.name == name:
                return stream
        if name in self._installation.config().streams:
            raise _no_worker()
        raise Refusal(HTTPStatus.NOT_FOUND, "There is no such stream.")

    def _node(self, query: Query) -> NodeReport:
        for node in self._stream(query).nodes:
            if node.name == query.text("node"):
                return node
        raise Refusal(HTTPStatus.NOT_FOUND, "There is no such node.")

    def _recent_rows(self, query: Query) -> list[Row] | None:
        """From the worker's window, which is cheap and up to date. None: ask the history."""
        stream = self._stream(query)
        span = query.span()
        slots = math.ceil(((stream.time or 0) - span.start) / stream.period)
        # The report may be older than the window's newest slot.
        slots = max(slots, 0) + math.ceil(REPORT_SECONDS[1] / stream.period) + 1
        final = stream.final_through is not None and span.start <= stream.final_through
        if self._has_history and (final or slots > past.MOST_ROWS):
            return None
        most = slots if self._has_history else min(slots, past.MOST_ROWS)
        trace = self._probe.trace(*_series(query), most)
        if self._has_history and not (trace and trace.times and trace.times[0] <= span.start):
            return None
        if trace is None:
            if query.text("field") in self._node(query).fields:
                raise _no_worker()
            raise Refusal(HTTPStatus.NOT_FOUND, "There is no such field.")
        columns = trace.values, trace.status, trace.low, trace.high, trace.raw, trace.reason
        return [
            Row(time, value, status, None, low, high, None if raw == value else raw, reason)
            for time, value, status, low, high, raw, reason in zip(
                trace.times, *columns, strict=True
            )
            if span.holds(time) and status != "absent"
        ]


class _SharedReport:
    """The report with nodes is costly, so however many viewers there are, they share one."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._lock = threading.Lock()
        self._report: GatewayReport | None = None
        self._expires = 0.0

    def get(self) -> GatewayReport:
        with self._lock:
            if self._report is None or monotonic() >= self._expires:
                self._report = self._probe.report(True)
                least, most = REPORT_SECONDS
                series = sum(stream.series for stream in self._report.streams)
                self._expires = monotonic() + min(max(series * SECONDS_A_SERIES, least), most)
            return self._report


def _no_worker() -> Refusal:
    cause = "The worker that cleans the readings is starting, or does not answer."
    return Refusal(HTTPStatus.SERVICE_UNAVAILABLE, cause)


def _series(query: Query) -> SeriesName:
    return SeriesName(*map(query.text, SeriesName._fields))


def _zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        cause = "The gateway's machine does not know your time zone; install its tzdata."
        raise Refusal(HTTPStatus.BAD_REQUEST, cause) from None
