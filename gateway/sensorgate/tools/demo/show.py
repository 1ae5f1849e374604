"""Starts the parts of the demo, feeds them, and takes them down again."""

import json
import math
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from sensorgate.contracts.errors import UserError
from sensorgate.contracts.times import format_time
from sensorgate.tools.demo import sensors
from sensorgate.tools.demo.broker import embedded_broker
from sensorgate.tools.demo.screen import Payload, screen

LOOPBACK = "127.0.0.1"
TICK = 0.1
SHOWN_HISTORY = 3


def run(port: int, seconds: float | None) -> None:
    """Until a signal comes, or for so many `seconds` after the first values are shown."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sensorgate-demo-")))
        listener = stack.enter_context(socket.create_server((LOOPBACK, 0)))
        broker_port, dashboard_port = listener.getsockname()[1], _free_port(port)
        template = Template((files(__package__) / "config.yaml").read_text(encoding="utf-8"))
        config = template.substitute(broker_port=broker_port, dashboard_port=dashboard_port)
        (folder / "config.yaml").write_text(config, encoding="utf-8")

        stack.enter_context(embedded_broker(listener))
        check_daemon = stack.enter_context(_daemon(folder))
        field = stack.enter_context(_Field(broker_port))
        show = stack.enter_context(
            screen(f"http://{LOOPBACK}:{dashboard_port}/", f"mqtt://{LOOPBACK}:{broker_port}")
        )
        end = math.inf
        while not stop.wait(TICK) and time.monotonic() < end:
            check_daemon()
            field.publish_due()
            show(payloads := field.results())
            if payloads and seconds is not None:
                end = min(end, time.monotonic() + seconds)


def _free_port(wanted: int) -> int:
    try:
        probe = socket.create_server((LOOPBACK, wanted))
    except OSError:
        probe = socket.create_server((LOOPBACK, 0))
    with probe:
        return int(probe.getsockname()[1])


@contextmanager
def _daemon(folder: Path) -> Iterator[Callable[[], None]]:
    """Runs `sensorgate run`, and gives a function that raises if it has ended."""
    command = [sys.executable, "-m", "sensorgate", "run", "-c", "config.yaml"]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )

    def check() -> None:
        if process.poll() is not None:
            last_words = (folder / "log").read_text(errors="replace").splitlines()[-10:]
            raise UserError(
                "\n".join([f"the gateway ended with status {process.returncode}", *last_words])
            )

    try:
        yield check
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=15)
        process.kill()
        process.wait()


class _Field:
    """One MQTT client that plays all the sensors, and listens to what the gateway makes of them."""

    def __init__(self, port: int) -> None:
        self._start = int(time.time())
        self._origin = time.monotonic() - time.time() % 1
        self._next = -sensors.HISTORY
        self._first_shown = format_time(self._start - SHOWN_HISTORY)
        self._gateway_online = False
        self._results: deque[Payload] = deque(maxlen=1000)
        self._client = Client(CallbackAPIVersion.VERSION2, "simulated-sensors")
        self._client.on_connect = self._subscribe
        self._client.on_message = self._receive
        self._client.connect_async(LOOPBACK, port)

    def __enter__(self) -> "_Field":
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def publish_due(self) -> None:
        while self._gateway_online and self._next <= time.monotonic() - self._origin:
            for topic, payload in sensors.messages(self._next, self._start):
                self._client.publish(topic, payload)
            self._next += 1

    def results(self) -> list[Payload]:
        return [self._results.popleft() for _ in range(len(self._results))]

    def _subscribe(self, client: Client, *_: Any) -> None:
        topics = ("clean/greenhouse/+", "revised/greenhouse/+", "status")
        client.subscribe([(f"sensorgate/{topic}", 0) for topic in topics])

    def _receive(self, client: Client, userdata: Any, message: MQTTMessage) -> None:
        # Anyone on this machine may publish to the demo's broker.
        with suppress(ValueError, KeyError, TypeError):
            payload = json.loads(message.payload)
            if message.topic == "sensorgate/status":
                self._gateway_online = payload["state"] == "online"
            elif payload["time"] >= self._first_shown and any(
                payload["node"] == s.name for s in sensors.SENSORS
            ):
                self._results.append(payload)
