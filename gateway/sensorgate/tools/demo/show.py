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
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from sensorgate.contracts.errors import UserError
from sensorgate.contracts.times import format_time
from sensorgate.history.annotations import changing_annotations
from sensorgate.tools.demo import sensors, stores
from sensorgate.tools.demo.broker import embedded_broker
from sensorgate.tools.demo.screen import Payload, screen

LOOPBACK = "127.0.0.1"
TICK = 0.1  # seconds
SHOWN_HISTORY = 3  # seconds of the past that the terminal shows
NODES = [sensor.name for sensor in sensors.SENSORS]


def run(port: int, seconds: float | None) -> None:
    """Until a signal comes, or for so many `seconds` after the first values are shown."""
    if find_spec("amqtt") is None:
        raise UserError("the demo needs a broker; install it with: pip install 'sensorgate[demo]'")
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sensorgate-demo-")))
        listener = stack.enter_context(socket.create_server((LOOPBACK, 0)))
        broker_port = listener.getsockname()[1]
        dashboard_port = _free_port(port)
        field = _Field(broker_port)
        prepare(folder, broker_port, dashboard_port, field.start)

        stack.enter_context(embedded_broker(listener))
        check_daemon = stack.enter_context(_daemon(folder))
        stack.enter_context(field)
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


def prepare(folder: Path, broker_port: int, dashboard_port: int, start: int) -> None:
    """Write the configuration, and the annotation that the past comes with."""
    template = Template((files(__package__) / "config.yaml").read_text(encoding="utf-8"))
    config = template.substitute(broker_port=broker_port, dashboard_port=dashboard_port)
    (folder / "config.yaml").write_text(config, encoding="utf-8")
    (folder / "state").mkdir(0o700)
    with changing_annotations(folder / "state") as annotations:
        annotations.append(stores.annotation(start))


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
    """One MQTT client that plays all the sensors, and hears what the gateway makes of them."""

    def __init__(self, port: int) -> None:
        self.start = int(time.time())
        self._origin = time.monotonic() - time.time() % 1
        self._next = -sensors.HISTORY
        self._first_shown = format_time(self.start - SHOWN_HISTORY)
        self._stores_next = (self.start - stores.PAST) // stores.PERIOD * stores.PERIOD
        self._gateway_online = False
        self._has_results = False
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
            due = list(sensors.messages(self._next, self.start))
            # The stores' days wait for the greenhouse's first results, so as not to delay those.
            while self._has_results and self._stores_next <= self.start + self._next:
                due += stores.messages(self._stores_next, self.start)
                self._stores_next += stores.PERIOD
            for topic, payload in due:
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
            elif payload["time"] >= self._first_shown and payload["node"] in NODES:
                self._results.append(payload)
                self._has_results = True
