"""RabbitMQ, NATS and a current Mosquitto, with their stock settings, on loopback.

They are fetched once into INTEROP_BROKERS: NATS from Debian, and the others from conda-forge.
"""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import psutil

from brokers import HOST, Mosquitto, free_port, publish, wait_for
from sensorgate.contracts.errors import UserError

PREFIX = Path(os.environ.get("INTEROP_BROKERS", Path.home() / ".cache/sensorgate/brokers"))


def install():
    if not (PREFIX / "bin/rabbitmq-server").exists():
        assert shutil.which("micromamba"), "these checks need micromamba, to fetch the brokers"
        create = ["micromamba", "create", "-y", "-p", PREFIX, "-c", "conda-forge"]
        subprocess.run([*create, "rabbitmq-server", "mosquitto"], check=True)
    if not (PREFIX / "usr/sbin/nats-server").exists():
        subprocess.run(["apt-get", "download", "nats-server"], cwd=PREFIX, check=True)
        (package,) = PREFIX.glob("nats-server*.deb")
        subprocess.run(["dpkg-deb", "--extract", package, PREFIX], check=True)


def mosquitto(folder):
    return Mosquitto(folder, program=PREFIX / "sbin/mosquitto")


@contextlib.contextmanager
def nats(folder):
    server = Server(folder)
    (folder / "nats.conf").write_text(f"""
        server_name: interop
        listen: "{HOST}:{free_port()}"
        jetstream {{ store_dir: "{folder}" }}
        mqtt {{ listen: "{HOST}:{server.port}" }}
    """)
    with server.running([PREFIX / "usr/sbin/nats-server", "-c", folder / "nats.conf"]):
        yield server


@contextlib.contextmanager
def rabbitmq(folder):
    server = Server(folder)
    (folder / "plugins").write_text("[rabbitmq_mqtt].")
    (folder / "rabbitmq.conf").write_text(
        "listeners.tcp = none\n"
        f"mqtt.listeners.tcp.default = {HOST}:{server.port}\n"
        f"distribution.listener.interface = {HOST}\n"
    )
    names = Server(folder)  # Erlang's name server, which would otherwise outlive the test
    env = {
        "PATH": f"{PREFIX}/bin:{os.environ['PATH']}",
        "HOME": str(folder),
        "ERL_EPMD_PORT": str(names.port),
        "ERL_EPMD_ADDRESS": HOST,
        "RABBITMQ_NODENAME": "interop@localhost",
        "RABBITMQ_DIST_PORT": str(free_port()),
        "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
        "RABBITMQ_MNESIA_BASE": str(folder / "data"),
        "RABBITMQ_LOG_BASE": str(folder),
    }
    with names.started([PREFIX / "bin/epmd"], env), server.running(["rabbitmq-server"], env):
        yield server


class Server:
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"mqtt://{HOST}:{self.port}"
        self._log = folder / f"{self.port}.log"

    @contextlib.contextmanager
    def started(self, command, env=None):
        with self._log.open("w") as log:
            process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        try:
            yield
        finally:
            for each in psutil.Process(process.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    each.send_signal(signal.SIGKILL)
            process.kill()
            process.wait()

    @contextlib.contextmanager
    def running(self, command, env=None):
        with self.started(command, env):
            wait_for(self._answers, self._log.read_text, patience=240)
            yield

    def _answers(self):
        with contextlib.suppress(UserError):
            publish(self, [("ready", b"")])
            return True
