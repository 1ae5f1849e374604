"""What each address answers."""

import threading
from collections.abc import Callable
from email.message import Message
from http import HTTPStatus
from importlib.resources import files
from time import monotonic
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import msgspec

from sensorgate.config import Dashboard
from sensorgate.contracts.reports import GatewayReport, Probe
from sensorgate.dashboard import nodes
from sensorgate.dashboard.access import Access, Refusal

TEXT = "text/plain; charset=utf-8"
STATIC_TYPES = {
    "html": "text/html; charset=utf-8",
    "css": "text/css; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
    "svg": "image/svg+xml",
}
MAX_SLOTS = 2000

Query = dict[str, str]


class Response(NamedTuple):
    body: bytes
    type: str = TEXT
    status: HTTPStatus = HTTPStatus.OK


class Site:
    def __init__(self, settings: Dashboard, probe: Probe) -> None:
        self._access = Access(settings)
        self._probe = probe
        self._with_nodes = _Thrifty(lambda: probe.report(True))
        self._static = {f"/{file.name}": file for file in (files(__package__) / "static").iterdir()}
        self._static["/"] = self._static["/index.html"]
        self._data: dict[str, Callable[[Query], Response]] = {
            "/api/overview": lambda query: _json(probe.report(False)),
            "/api/nodes": self._nodes,
            "/api/trace": self._trace,
            "/metrics": self._metrics,
        }

    def respond(self, target: str, headers: Message) -> Response:
        path, _, query = target.partition("?")
        try:
            self._access.check_host(headers)
            if path == "/healthz":
                return self._health()
            if file := self._static.get(path):
                return Response(
                    file.read_bytes(), STATIC_TYPES.get(file.name.rpartition(".")[2], TEXT)
                )
            if path not in self._data:
                raise Refusal(HTTPStatus.NOT_FOUND, "There is no such page.")
            self._access.check_reader(headers)
            return self._data[path](dict(parse_qsl(query, keep_blank_values=True)))
        except Refusal as refusal:
            return Response(f"{refusal}\n".encode(), status=refusal.status)

    def _health(self) -> Response:
        """It needs no token, so it says only yes or no."""
        if self._probe.report(False).advancing:
            return Response(b"ok\n")
        return Response(b"stalled\n", status=HTTPStatus.SERVICE_UNAVAILABLE)

    def _nodes(self, query: Query) -> Response:
        name = query.get("stream")
        stream = next(
            (stream for stream in self._with_nodes.get().streams if stream.name == name), None
        )
        if stream is None:
            raise Refusal(HTTPStatus.NOT_FOUND, "There is no such stream.")
        search, state = query.get("search", ""), query.get("state", "")
        return _json(
            nodes.page(stream.nodes, search, state, _number(query, "page", 0), query.get("node"))
        )

    def _trace(self, query: Query) -> Response:
        stream, node, field = (query.get(key, "") for key in ("stream", "node", "field"))
        trace = self._probe.trace(
            stream, node, field, min(max(_number(query, "slots", 120), 1), MAX_SLOTS)
        )
        if trace is None:
            raise Refusal(HTTPStatus.NOT_FOUND, "There is no such series, or the worker is busy.")
        return _json(trace)

    def _metrics(self, query: Query) -> Response:
        from sensorgate.dashboard import (
            metrics,  # a gateway that nobody scrapes is spared the client's memory
        )

        return Response(metrics.exposition(self._probe.report(False)), metrics.CONTENT_TYPE)


class _Thrifty:
    """Shares one costly report between viewers, so that however many there are, they take little of the worker."""

    def __init__(self, fetch: Callable[[], GatewayReport]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        self._report: GatewayReport | None = None
        self._expires = 0.0

    def get(self) -> GatewayReport:
        with self._lock:
            started = monotonic()
            if self._report is None or started >= self._expires:
                self._report = self._fetch()
                self._expires = started + min(max(20 * (monotonic() - started), 0.5), 10)
            return self._report


def _json(content: Any) -> Response:
    return Response(msgspec.json.encode(content), "application/json")


def _number(query: Query, key: str, default: int) -> int:
    text = query.get(key, str(default))
    if not (text.isascii() and text.isdigit() and len(text) <= 9):
        raise Refusal(HTTPStatus.BAD_REQUEST, f"'{key}' must be a whole number.")
    return int(text)
