"""Messages for sinks, and a web server that stands in for a service."""

import gzip
import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import msgspec

from brokers import HOST
from sensorgate.api import Batch
from sensorgate.contracts.epochs import new_epoch
from sensorgate.contracts.units import decode_unit
from sensorgate.plugin_host import registry

START = datetime(2026, 5, 12, 6, tzinfo=UTC)
LIVE = new_epoch(START.timestamp() - 3600)
RECLEANED = new_epoch(START.timestamp() + 30 * 86400)
ODD_NAMES = [
    "x'); DROP TABLE readings; --",
    'a "b", c=d',
    "back\\",
    "back%5C",
    "new\nline",
    "é %s 雪",
]


def make(name, folder=None, **options):
    plugin = registry.load(name, "sink")
    return plugin(msgspec.convert(options, plugin.Options, dec_hook=decode_unit), None, folder)


def at(minute):
    return START + timedelta(minutes=minute)


def slot(fields, quality=None, minute=0, node="a", revision=0, epoch=LIVE):
    head = {"time": at(minute).isoformat(), "stream": "s", "node": node}
    body = {"epoch": epoch, "revision": revision, "fields": fields, "quality": quality or {}}
    return "revised" if revision else "clean", head | body


def aggregate(fields, node="a", revision=0):
    span = {"start": at(0).isoformat(), "end": at(5).isoformat()}
    head = {"stream": "s", "name": "summary", "epoch": LIVE, "revision": revision}
    return "aggregate", head | span | ({"node": node} if node else {}) | {"fields": fields}


def event(state="raised", minute=0, node="a", **more):
    head = {"time": at(minute).isoformat(), "stream": "s", "node": node}
    return "event", head | {"type": "alarm", "name": "thaw", "state": state} | more


def series(node="a", **fields):
    return "series", {"stream": "s", "node": node, "title": "Cellar", "fields": fields}


def batch(*messages, gateway="north"):
    records = Batch()
    for kind, body in messages:
        records.add(kind, json.dumps(body).encode(), gateway)
    return records


class Request(NamedTuple):
    target: str
    headers: dict
    text: str


class WebService(ThreadingHTTPServer):
    """Keeps the POST requests that it gets, and gives each the same `answer`."""

    def __init__(self, status):
        super().__init__((HOST, 0), _Handler)
        self.address = f"{HOST}:{self.server_port}"
        self.answer = (status, {}, "")
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        self.server.requests.append(Request(self.path, dict(self.headers), body.decode()))
        status, headers, text = self.server.answer
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
