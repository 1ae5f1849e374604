"""Real Mosquittos on loopback, clients for them, and the gateway. All are context managers."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time

import psutil

from sensorgate.config import Broker
from sensorgate.contracts.errors import UserError
from sensorgate.daemon.admin.control import ask_report
from sensorgate.mqtt import Session

HOST = "127.0.0.1"
PATIENCE = float(os.environ.get("TEST_PATIENCE", 60))


def wait_for(condition, what="the condition", patience=PATIENCE):
    """The first true value of `condition()`. `what` describes a failure, and may be a function."""
    end = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what() if callable(what) else what}"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


class Mosquitto:
    """`settings` are further lines of mosquitto.conf, for the listener on `port`."""

    def __init__(self, folder, *settings, anonymous=True, program=None):
        self.folder = folder
        self.settings = settings
        self.anonymous = anonymous
        self.program = program
        self.port = free_port()
        self.process = None

    @property
    def url(self):
        return f"mqtt://{HOST}:{self.port}"

    def __enter__(self):
        # Another test may take the port between its choice and its use.
        while not self._launch():
            assert "Address already in use" in self.log, self.log
            self.port = free_port()
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    @property
    def log(self):
        return (self.folder / f"mosquitto-{self.port}.log").read_text()

    def start(self):
        """On the same port as before."""
        wait_for(self._launch, lambda: f"Mosquitto to start:\n{self.log}")

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(how)
            self.process.wait()

    def _launch(self):
        program = self.program or shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "these tests need Mosquitto; `make test` installs it"
        lines = [
            *(["user root"] if os.geteuid() == 0 else []),
            f"allow_anonymous {str(self.anonymous).lower()}",
            "max_queued_messages 0",
            "set_tcp_nodelay true",
            f"listener {self.port} {HOST}",
            *self.settings,
        ]
        config = self.folder / f"mosquitto-{self.port}.conf"
        config.write_text("\n".join(lines) + "\n")
        with config.with_suffix(".log").open("w") as log:
            self.process = subprocess.Popen([program, "-c", config], stdout=log, stderr=log)
        wait_for(
            lambda: " running" in self.log or self.process.poll() is not None, "Mosquitto to start"
        )
        return self.process.poll() is None


def publish(broker, messages, retain=False):
    """Publish (topic, payload) pairs, and wait for the broker. What is not bytes becomes JSON."""
    with Session(broker if isinstance(broker, Broker) else Broker(url=broker.url)) as session:
        for topic, payload in messages:
            session.publish(
                topic,
                payload if isinstance(payload, bytes) else json.dumps(payload).encode(),
                retain,
            )


class Listener:
    """Collects what a broker delivers, in a thread, until it is closed or the broker stops."""

    def __init__(self, broker, *filters):
        self.messages = []
        self._session = Session(broker if isinstance(broker, Broker) else Broker(url=broker.url))
        self._session.subscribe(filters or ["#"])
        self._open = True
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._open = False
        self._thread.join()

    def bodies(self, start):
        """The JSON payloads so far, of the topics that begin with `start`."""
        return [
            json.loads(m.payload)
            for m in list(self.messages)
            if m.topic.startswith(start) and m.payload
        ]

    def _listen(self):
        with contextlib.suppress(UserError), self._session:
            while self._open:
                self.messages += self._session.receive(0.1)


class Gateway:
    """`sensorgate run` or `collect`, with its state in `folder`. `config` is a mapping."""

    python = sys.executable

    def __init__(self, folder, config, env=None, program=("-m", "sensorgate")):
        folder.mkdir(exist_ok=True)
        self.state_dir = folder / "state"
        self.path = folder / "config.yaml"
        self.env = {**os.environ, **(env or {})}
        self.program = program
        self.lines = []
        self.process = None
        self.configure(config)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        print(self.log)

    @property
    def log(self):
        """Of every run so far."""
        return "".join(self.lines)

    def configure(self, config):
        self.config = {"state_dir": str(self.state_dir), "dashboard": False, **config}
        self.path.write_text(json.dumps(self.config, indent=1))

    def start(self):
        verb = "collect" if "gateways" in self.config else "run"
        command = [self.python, *self.program, verb, "-c", self.path]
        self.process = subprocess.Popen(command, env=self.env, stderr=subprocess.PIPE, text=True)
        self._reader = threading.Thread(
            target=self._read_log, args=[self.process.stderr], daemon=True
        )
        self._reader.start()
        return self

    def wait_for(self, condition, what="the condition"):
        """As `wait_for`, but fails at once if the gateway exits."""

        def met():
            running = self.process.poll() is None
            value = condition()
            assert value or running, f"the gateway exited while waiting for {what}"
            return value

        return wait_for(met, what)

    def wait_for_log(self, text, times=1):
        self.wait_for(lambda: self.log.count(text) >= times, f"{text!r} in the log")

    def ready(self):
        """Wait until it has subscribed and its worker runs."""
        self.until(lambda report: report.source == "live" and report.worker.state == "running")
        return self

    def report(self, nodes=False):
        """The GatewayReport, or None if it does not answer."""
        with contextlib.suppress(UserError):
            return ask_report(self.state_dir, nodes)

    def until(self, condition):
        """The first report that meets the condition."""
        return self.wait_for(
            lambda: (report := self.report()) and condition(report) and report, "its report"
        )

    def reload(self, config):
        self.configure(config)
        self.process.send_signal(signal.SIGHUP)

    def stop(self):
        """SIGTERM; returns the exit code."""
        self.process.terminate()
        return self.wait()

    def wait(self):
        code = self.process.wait(PATIENCE)
        self._reader.join(PATIENCE)
        return code

    def kill(self):
        """SIGKILL for it and its worker."""
        if self.process.poll() is None:
            for process in self.family():
                with contextlib.suppress(psutil.Error):
                    process.kill()
        self.wait()

    def worker(self):
        return psutil.Process(self.until(lambda report: report.worker.pid).worker.pid)

    def family(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def _read_log(self, pipe):
        with pipe:
            for line in pipe:
                self.lines.append(line)
