"""A real Home Assistant, in an environment of its own that is installed on first use.

It needs a newer Python than sensorgate does. Have `python3.14` or `micromamba` on the path, or
name a Python that has the `REQUIREMENTS` in HOME_ASSISTANT_PYTHON.
"""

import os
import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from brokers import HOST, Mosquitto, free_port
from sensorgate_plugins.sinks._homeassistant.recorder import Recorder
from sensorgate_plugins.sinks._web import Endpoint

PYTHON = "3.14"
REQUIREMENTS = [
    "homeassistant==2026.12.4",
    "aiohasupervisor==0.11.0",
    "paho-mqtt==2.1.0",
    "time-machine",
]
HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def python():
    if named := os.environ.get("HOME_ASSISTANT_PYTHON"):
        return named
    folder = HERE.parents[1] / "build/home-assistant"
    if not (folder / "installed").exists():
        if shutil.which(f"python{PYTHON}"):
            create = [f"python{PYTHON}", "-m", "venv", folder]
        else:
            assert shutil.which("micromamba"), __doc__
            packages = ["-c", "conda-forge", f"python={PYTHON}", "pip"]
            create = ["micromamba", "create", "-qy", "-p", folder, *packages]
        subprocess.run(create, check=True)
        install = [folder / "bin/python", "-m", "pip", "install", "-q", *REQUIREMENTS]
        subprocess.run(install, check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


class HomeAssistant:
    """Its clock starts at `start`, the top of an hour earlier today."""

    def __init__(self, broker, port, token, start, log):
        self.broker = broker
        self.url = f"http://{HOST}:{port}"
        self.token = token
        self.start = start
        self.log = log
        self._api = Recorder(Endpoint.parse(self.url, None), token)
        self.call = self._api.call

    def travel(self, seconds):
        self.call("rig/travel", to=float(self.start + seconds))

    def states(self):
        return {state["entity_id"]: state for state in self.call("get_states")}

    def close(self):
        self._api.close()


@pytest.fixture
def assistant(python, tmp_path):
    start = (int(time.time()) // 3600 - 12) * 3600
    port = free_port()
    log = tmp_path / "home-assistant.log"
    with Mosquitto(tmp_path) as broker, log.open("w") as errors:
        arguments = map(str, (tmp_path, port, broker.port, start))
        command = [python, "-P", HERE / "run_home_assistant.py", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            try:
                token = process.stdout.readline().strip()
                assert token, log.read_text()
                with closing(HomeAssistant(broker, port, token, start, log)) as running:
                    yield running
            finally:
                process.kill()
                print(log.read_text())
