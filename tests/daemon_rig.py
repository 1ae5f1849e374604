"""For the daemon's tests: a small workload, what became of it, and a network that can fail."""

import contextlib
import socket
import threading
import time

from brokers import HOST, publish
from sensorgate.contracts.times import format_time

START = 1_767_225_600
PERIOD = 30
NODES = ("a", "b", "c")
LAB = {
    "topics": ["sensors/{node}"],
    "period": PERIOD,
    "clock": "data",
    "imputer": "linear",
    "outliers": [],
}
LIVE = LAB | {"period": 1, "clock": "wall"}


def settings(source, upstream=None, stream=LAB, **more):
    """A configuration that commits often, for speed. A broker is a mapping, or has a `url`."""
    brokers = {"source": source, "upstream": upstream or {}}
    sections = {
        name: each if isinstance(each, dict) else {"url": each.url}
        for name, each in brokers.items()
    }
    return {
        **sections,
        "streams": {"lab": stream},
        **more,
        "storage": {"commit": "50ms", **more.get("storage", {})},
    }


def level(node, slot):
    return round(20 + len(node) + ord(node[0]) % 7 + (slot * 37 % 101) / 100, 2)


def stamp(slot):
    return format_time(START + slot * PERIOD)


def readings(slots, nodes=NODES, lost=lambda node, slot: False):
    return [
        (f"sensors/{node}", {"ts": START + slot * PERIOD, "level": level(node, slot)})
        for slot in slots
        for node in nodes
        if not lost(node, slot)
    ]


def send(broker, slots, **options):
    publish(broker, readings(slots, **options))


def clean(listener, prefix="sensorgate"):
    """The clean messages by node and time, in the order in which each first came."""
    return {(body["node"], body["time"]): body for body in listener.bodies(f"{prefix}/clean/")}


def expect(gateway, listener, slots, nodes=NODES, prefix="sensorgate"):
    """Wait for these slots. Check that each has its reading, and that they came in order."""
    wanted = {(node, stamp(slot)): level(node, slot) for slot in slots for node in nodes}
    gateway.wait_for(lambda: wanted.keys() <= clean(listener, prefix).keys(), "the clean messages")
    came = clean(listener, prefix)
    assert {key: came[key]["fields"]["level"] for key in wanted} == wanted
    for node in nodes:
        times = [when for name, when in came if name == node and (name, when) in wanted]
        assert times == sorted(times)


def status(listener, prefix="sensorgate"):
    return (listener.bodies(f"{prefix}/status") or [{}])[-1]


def drained(report):
    return not report.backlog.messages and not report.backlog.inbox


class Relay:
    """Stands before a broker. `mode` is open, closed, silent, or deaf (to the gateway only)."""

    def __init__(self, broker, mode="open"):
        self.mode = mode
        self.delay = 0
        self.rewrite = lambda data: data
        self.forbidden = None
        """It hangs up at these bytes, as cloud brokers do at a topic that they deny."""
        self._target = broker.port
        self._server = socket.create_server((HOST, 0))
        self.url = f"mqtt://{HOST}:{self._server.getsockname()[1]}"
        self._sockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reset("closed")
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def reset(self, mode):
        """End the present connections, and treat new ones so."""
        sockets = self._sockets
        self._sockets = []
        self.mode = "closed"
        for end in sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self.mode = mode

    def _accept(self):
        with contextlib.suppress(OSError):
            while near := self._server.accept()[0]:
                if self.mode == "closed":
                    near.close()
                    continue
                far = socket.create_connection((HOST, self._target))
                self._sockets += [near, far]
                for pair, blocked in (
                    ((near, far), ("silent", "deaf")),
                    ((far, near), ("silent",)),
                ):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=[*pair, blocked], daemon=True).start()

    def _carry(self, source, sink, blocked):
        with contextlib.suppress(OSError), source:
            while data := source.recv(1 << 16):
                if self.forbidden and self.forbidden in data:
                    break
                if self.mode not in (*blocked, "closed"):
                    time.sleep(self.delay)
                    sink.sendall(self.rewrite(data))
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
