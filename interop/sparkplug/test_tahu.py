"""`sensorgate run` beside an edge node that is built on Eclipse Tahu's JavaScript client."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from brokers import Gateway, Listener, Mosquitto, wait_for

CLIENT = "sparkplug-client@3.2.4"
REBIRTH = [["Node Control/Rebirth", True]]


@pytest.fixture
def modules(tmp_path):
    if not shutil.which("npm"):
        pytest.skip("needs Node.js and npm")
    subprocess.run(["npm", "install", "--silent", "--prefix", tmp_path, CLIENT], check=True)
    return tmp_path / "node_modules"


def test_joining_late_a_crash_a_gap_and_a_death(tmp_path, modules):
    log = tmp_path / "commands"

    def commands():
        return [json.loads(line) for line in log.read_text().splitlines()]

    def measured():
        return {body["fields"].get("Draught") for body in output.bodies("sensorgate/clean/")}

    def report(value):
        edge.stdin.write(f"{value}\n".encode())

    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(tmp_path))
        output = stack.enter_context(Listener(broker, "sensorgate/#"))
        edge = stack.enter_context(
            subprocess.Popen(
                ["node", Path(__file__).with_name("edge.js"), broker.url],
                env=os.environ | {"NODE_PATH": str(modules)},
                stdin=subprocess.PIPE,
                stdout=stack.enter_context(log.open("w")),
                bufsize=0,
            )
        )
        stack.callback(edge.kill)
        wait_for(lambda: "line1" in broker.log, "the edge node")
        streams = {"plant": {"preset": "sparkplug", "period": "1s"}}
        config = {"source": {"url": broker.url}, "streams": streams}
        gateway = stack.enter_context(Gateway(tmp_path / "gateway", config)).ready()

        report(-41)
        gateway.wait_for(lambda: -41 in measured(), "the value in the rebirth")
        assert commands() == [REBIRTH]

        gateway.kill()
        gateway.start().ready()
        report(-42)
        gateway.wait_for(lambda: -42 in measured(), "a value by its alias")
        assert commands() == [REBIRTH]

        report("skip")
        report(-43)
        gateway.wait_for(lambda: commands() == [REBIRTH] * 2, "the request after a gap")
        gateway.wait_for(lambda: -43 in measured(), "the value in that rebirth")

        edge.kill()
        health = "sensorgate/health/plant/works%2Fline1%2Foven"
        gateway.wait_for(lambda: output.bodies(health)[-1]["state"] == "offline", "the death")
