"""A release that starts, and fails only once it has a real broker."""

import json
import subprocess
import sys

from brokers import Listener, Mosquitto, wait_for
from daemon_rig import clean, send, settings, stamp
from machine import SYSTEMD, Machine, edited


def test_the_old_version_is_put_back_and_nothing_is_lost(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir"]
    subprocess.run([*build, tmp_path / "dist", SYSTEMD.parent], check=True)
    (wheel,) = (tmp_path / "dist").iterdir()
    faulty = edited(wheel, tmp_path, "sensorgate/daemon/source/subscriber.py", "del Source.read\n")
    (tmp_path / "root").mkdir()
    machine = Machine(tmp_path / "root")
    machine.install("--from", wheel)
    machine.install("--from", wheel)  # so that there is a version to go back to

    with Mosquitto(tmp_path) as broker, Listener(broker, "sensorgate/#") as output:
        config = settings(broker, state_dir=str(machine.state), dashboard=False)
        machine.config.write_text(json.dumps(config))
        machine.boot()
        try:
            send(broker, range(10))
            assert "undone" in machine.install("--from", faulty, status=1)
            send(broker, range(10, 15))
            assert "Went back" in machine.install("--rollback")
            send(broker, range(15, 20))
            wait_for(lambda: ("c", stamp(17)) in clean(output))
        finally:
            machine.shut_down()
    assert all(("a", stamp(slot)) in clean(output) for slot in range(18))
    assert len({body["epoch"] for body in clean(output).values()}) == 1
