"""What each address answers."""

from collections.abc import Callable
from email.message import Message
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from sensorgate.config import Dashboard
from sensorgate.contracts.reports import Probe
from sensorgate.dashboard.access import Access, Refusal
from sensorgate.dashboard.answers import Answers
from sensorgate.dashboard.installation import Installation
from sensorgate.dashboard.query import Query

TEXT = "text/plain; charset=utf-8"
JSON = "application/json"
CSV = "text/csv; charset=utf-8"
METRICS = "text/plain; version=0.0.4; charset=utf-8"
STATIC = Path(__file__).parent / "static"
STATIC_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


class Response(NamedTuple):
    body: bytes
    type: str = TEXT
    status: HTTPStatus = HTTPStatus.OK


class Site:
    def __init__(self, settings: Dashboard, probe: Probe, installation: Installation) -> None:
        self._access = Access(settings)
        self._probe = probe
        self._installation = installation
        self._answers = Answers(probe, installation)
        files = filter(Path.is_file, STATIC.rglob("*"))
        self._static = {f"/{file.relative_to(STATIC)}": file for file in files}
        self._static["/"] = self._static["/index.html"]
        self._data: dict[str, tuple[Callable[[Query], bytes], str]] = {
            "/api/overview": (self._answers.overview, JSON),
            "/api/nodes": (self._answers.nodes, JSON),
            "/api/node": (self._answers.node, JSON),
            "/api/neighbours": (self._answers.neighbours, JSON),
            "/api/find": (self._answers.find, JSON),
            "/api/series": (self._answers.series, JSON),
            "/api/csv": (self._answers.csv, CSV),
            "/api/stored": (self._answers.stored, JSON),
            "/api/marks": (self._answers.marks, JSON),
            "/api/events": (self._answers.events, JSON),
            "/api/rejections": (self._answers.rejections, JSON),
            "/api/calendar": (self._answers.calendar, JSON),
            "/metrics": (self._metrics, METRICS),
        }

    def respond(self, target: str, headers: Message) -> Response:
        path, _, query = target.partition("?")
        try:
            self._access.check_host(headers)
            if path == "/healthz":
                return self._health()
            if file := self._static.get(path):
                return Response(file.read_bytes(), STATIC_TYPES.get(file.suffix, TEXT))
            if path not in self._data:
                raise Refusal(HTTPStatus.NOT_FOUND, "There is no such page.")
            self._access.check_reader(headers)
            answer, content_type = self._data[path]
            return Response(answer(Query(query)), content_type)
        except Refusal as refusal:
            return Response(f"{refusal}\n".encode(), status=refusal.status)

    def close(self) -> None:
        self._answers.archive.close()

    def _health(self) -> Response:
        """It needs no token, so it says only yes or no."""
        if self._probe.report(False).advancing:
            return Response(b"ok\n")
        return Response(b"stalled\n", status=HTTPStatus.SERVICE_UNAVAILABLE)

    def _metrics(self, query: Query) -> bytes:
        # A gateway that nobody scrapes is spared the memory of Prometheus's client.
        from sensorgate.dashboard.metrics import exposition

        return exposition(self._probe.report(False), self._installation.config())
