"""A small HTTP server with fixed bounds on threads, request size and time."""

import io
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

import structlog

from sensorgate.config import Dashboard
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.reports import Probe
from sensorgate.dashboard.access import SAFETY_HEADERS
from sensorgate.dashboard.installation import Installation
from sensorgate.dashboard.site import Response, Site

MAX_THREADS = 16
MAX_REQUEST_BYTES = 32 * 1024
REQUEST_SECONDS = 5.0
RESPONSE_SECONDS = 20.0
RETRY_SECONDS = 5.0
_TOO_MANY = b"HTTP/1.0 503 Too many connections\r\nRetry-After: 5\r\nContent-Length: 0\r\n\r\n"

log = structlog.get_logger()


def serve(settings: Dashboard, probe: Probe, installation: Installation) -> "Listener":
    """Start serving in the background. A port that cannot be had is logged and tried again."""
    return Listener(settings, partial(Site, settings, probe, installation))


class Listener:
    url: str | None
    """None until it is listening."""

    def __init__(self, settings: Dashboard, make_site: Callable[[], Site]) -> None:
        self.url = None
        self._settings = settings
        self._make_site = make_site
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._server: _Server | None = None
        threading.Thread(target=self._run, name="dashboard", daemon=True).start()

    def close(self) -> None:
        """The port is free when this returns."""
        with self._lock:
            self._closed.set()
            server = self._server
            self._server = None
        if server:
            # On Linux this wakes the accepting thread, which would otherwise finish its poll.
            with suppress(OSError):
                server.socket.shutdown(socket.SHUT_RDWR)
            server.shutdown()
            server.server_close()
            server.site.close()

    def _run(self) -> None:
        if server := self._bind_patiently():
            host, port = server.socket.getsockname()[:2]
            self.url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
            log.info("dashboard listening", url=self.url)
            server.serve_forever(poll_interval=1)

    def _bind_patiently(self) -> "_Server | None":
        logged = None
        while True:
            try:
                with self._lock:
                    if not self._closed.is_set():
                        self._server = _Server(self._settings.address, self._make_site())
                    return self._server
            except (OSError, UserError) as error:
                if (cause := getattr(error, "strerror", None) or str(error)) != logged:
                    log.warning(
                        "dashboard cannot listen, and will keep trying",
                        on=self._settings.listen,
                        cause=cause,
                    )
                logged = cause
            self._closed.wait(RETRY_SECONDS)


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 32

    def __init__(self, address: tuple[str, int], site: Site) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.site = site
        self._threads_left = threading.Semaphore(MAX_THREADS)
        super().__init__(address, _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        if not self._threads_left.acquire(timeout=0.1):
            with suppress(OSError):
                request.sendall(_TOO_MANY)
            self.shutdown_request(request)
            return
        try:
            super().process_request(request, client_address)
        except RuntimeError:  # the system would not start a thread
            self._threads_left.release()
            raise

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self._threads_left.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(error := sys.exception(), OSError):  # a client that goes away is no news
            log.error("dashboard request failed", cause=repr(error))


class _Handler(BaseHTTPRequestHandler):
    """One request for each connection, so that an idle browser holds no thread."""

    server: _Server
    error_content_type = "text/plain; charset=utf-8"
    error_message_format = "%(code)d %(explain)s\n"

    def handle(self) -> None:
        head = self._read_head()
        self.connection.settimeout(RESPONSE_SECONDS)
        if len(head) > MAX_REQUEST_BYTES:
            self.requestline = ""
            self.command = "GET"
            self.request_version = "HTTP/1.0"
            self.send_error(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
            return
        self.rfile.close()
        self.rfile = io.BytesIO(head)
        self.handle_one_request()

    def _read_head(self) -> bytes:
        """http.server alone would take 6 MB of headers, and wait for ever for a slow client."""
        head = b""
        deadline = time.monotonic() + REQUEST_SECONDS
        while b"\n\r\n" not in head and b"\n\n" not in head and len(head) <= MAX_REQUEST_BYTES:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            self.connection.settimeout(left)
            if not (more := self.connection.recv(2 * MAX_REQUEST_BYTES)):
                raise ConnectionResetError
            head += more
        return head

    def do_GET(self) -> None:
        self._send(self.server.site.respond(self.path, self.headers))

    do_HEAD = do_GET

    def _send(self, response: Response) -> None:
        self.send_response(response.status)
        self.send_header("Content-Type", response.type)
        self.send_header("Content-Length", str(len(response.body)))
        if response.status == HTTPStatus.UNAUTHORIZED:
            self.send_header("WWW-Authenticate", 'Bearer realm="sensorgate"')
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(response.body)

    def end_headers(self) -> None:
        for name, value in SAFETY_HEADERS.items():
            self.send_header(name, value)
        super().end_headers()

    def version_string(self) -> str:
        return "sensorgate"

    def log_message(self, format: str, *args: Any) -> None:
        """A page that polls would fill the journal."""
