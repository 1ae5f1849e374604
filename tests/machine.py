"""A scratch root for the installer, with a stand-in for systemd that really runs the gateway."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from brokers import wait_for

SYSTEMD = Path(__file__).parents[1] / "systemd"
FIRST_RELEASE = "fcc088e"
SYSTEMCTL = """#!/bin/bash
cd "$(dirname "$0")"
echo "$*" >>systemctl.log
[[ $2 == sensorgate ]] || exit 0
if [[ -e pid ]] && kill "$(cat pid)" 2>/dev/null; then
    flock var/lib/sensorgate true
fi
rm -f pid
if [[ $1 == restart ]]; then
    opt/sensorgate/bin/sensorgate run -c etc/sensorgate/config.yaml &>>journal </dev/null &
    echo $! >pid
    until [[ -S var/lib/sensorgate/control.sock ]]; do
        kill -0 $! || exit 1
        sleep 0.1
    done
fi
"""


class Machine:
    def __init__(self, root):
        self.root = root
        self.venv = root / "opt/sensorgate"
        self.config = root / "etc/sensorgate/config.yaml"
        self.state = root / "var/lib/sensorgate"
        self.snippet = root / "etc/mosquitto/conf.d/sensorgate.conf"
        self.unit = root / "etc/systemd/system/sensorgate.service"
        self.enabled = self.unit.parent / "multi-user.target.wants/sensorgate.service"
        self.launcher = root / "usr/local/bin/sensorgate"
        self.installer = SYSTEMD / "install.sh"
        # Compiling all of scipy's modules would take most of the time.
        self.env = {**os.environ, "PYTHON": sys.executable, "PIP_COMPILE": "0"}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)

    def run(self, *command, status=0):
        result = subprocess.run(
            command,
            cwd=self.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        said = result.stdout + result.stderr
        assert status is None or result.returncode == status, said
        return said

    def install(self, *options, status=0):
        return self.run(self.installer, "--root", self.root, *options, status=status)

    def boot(self):
        """From now on the installer starts and stops the gateway."""
        systemctl = self.root / "systemctl"
        systemctl.write_text(SYSTEMCTL)
        systemctl.chmod(0o755)
        self.env |= {"SYSTEMCTL": str(systemctl), "SENSORGATE_TRIAL": "2"}
        self.run(systemctl, "restart", "sensorgate")
        self.await_status('"source": "live"')

    def shut_down(self):
        self.run(self.env.pop("SYSTEMCTL"), "stop", "sensorgate")

    def await_status(self, text):
        command = [self.launcher, "status", "--json", "--state-dir", self.state]
        wait_for(lambda: text in self.run(*command, status=None), f"{text} in the status")


def edited(wheel, folder, module, addition):
    """The same wheel, version number included, with lines added to one module."""
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(folder / wheel.name, "w") as new:
        assert module in old.namelist()
        for name in old.namelist():
            new.writestr(name, old.read(name) + (addition.encode() if name == module else b""))
    return folder / wheel.name
