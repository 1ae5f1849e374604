"""A site that runs version 0.1.0 gets a bundle, with no internet, and then goes back."""

import json
import platform
import subprocess
import sys

from brokers import Listener, Mosquitto, wait_for
from daemon_rig import Relay, clean, level, send, settings, stamp
from machine import FIRST_RELEASE, SYSTEMD, Machine


def test_an_upgrade_and_a_rollback_during_an_outage_lose_nothing(tmp_path):
    for name in ("release", "root", "dist"):
        (tmp_path / name).mkdir()
    machine = Machine(tmp_path / "root")
    source = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=SYSTEMD.parent)
    subprocess.run(["tar", "x"], input=source, cwd=tmp_path / "release", check=True)
    machine.run(tmp_path / "release/systemd/install.sh", "--root", machine.root)

    machine.env |= {"DIST": str(tmp_path / "dist"), "PYTHONS": "{}.{}".format(*sys.version_info)}
    machine.run(SYSTEMD / "bundle.sh", platform.machine())
    machine.run("tar", "xf", *(tmp_path / "dist").iterdir(), "-C", tmp_path)
    (machine.installer,) = tmp_path.glob("sensorgate-*/install.sh")
    machine.env["PIP_INDEX_URL"] = "file:///nowhere"

    with (
        Mosquitto(tmp_path) as broker,
        Relay(broker, "closed") as uplink,
        Listener(broker, "sensorgate/#") as output,
    ):
        config = settings(broker, uplink, state_dir=str(machine.state), dashboard=False)
        machine.config.write_text(json.dumps(config))
        machine.boot()
        try:
            send(broker, range(20))
            machine.install("--with", "postgres")
            machine.run(machine.venv / "bin/python", "-c", "import psycopg")
            send(broker, range(20, 40))
            machine.await_status(f'"received": {3 * 20},')
            assert "store.newer.db" in machine.install("--rollback")
            send(broker, range(40, 60))
            uplink.reset("open")
            wait_for(lambda: ("c", stamp(57)) in clean(output))
        finally:
            machine.shut_down()
    assert "set aside" not in (machine.root / "journal").read_text()
    values = [clean(output)["a", stamp(slot)]["fields"]["level"] for slot in range(58)]
    assert values == [level("a", slot) for slot in range(58)]

    fresh = Machine(tmp_path / "dist")
    fresh.installer = machine.installer
    fresh.env = machine.env
    fresh.install()
    fresh.run(fresh.launcher, "check", "-c", fresh.config)
