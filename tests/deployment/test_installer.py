"""The installer, always under a scratch root. The tests run in order, as the life of one installation."""

import os
import pty
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

SYSTEMD = Path(__file__).parents[2] / "systemd"
PLUGIN = """
from sensorgate.api import Outlier

class Trusting(Outlier):
    "Flags nothing."

    def detect(self, window, fresh):
        return []
"""
CONFIG = "streams:\n  lab: {topics: ['lab/{node}'], period: 10s, outliers: [trusting]}\n"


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

    def run(self, *command, status=0, stdin=subprocess.DEVNULL):
        # Compiling scipy's modules would take most of the time.
        env = {**os.environ, "PYTHON": sys.executable, "PIP_COMPILE": "0"}
        result = subprocess.run(
            command, cwd=self.root, env=env, stdin=stdin, capture_output=True, text=True
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    def install(self, *options, **how):
        return self.run(SYSTEMD / "install.sh", "--root", self.root, *options, **how)

    def make_it_mine(self):
        """A third-party plugin, a configuration that uses it, and some state."""
        plugin = self.root / "trusting-1.0-py3-none-any.whl"
        if plugin.exists():
            return
        with zipfile.ZipFile(plugin, "w") as archive:
            archive.writestr("trusting.py", PLUGIN)
            for name, text in {
                "METADATA": "Metadata-Version: 2.1\nName: trusting\nVersion: 1.0\n",
                "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                "entry_points.txt": "[sensorgate]\ntrusting = trusting:Trusting\n",
                "RECORD": "",
            }.items():
                archive.writestr(f"trusting-1.0.dist-info/{name}", text)
        self.run(self.venv / "bin/pip", "install", plugin)
        self.config.write_text(CONFIG)
        self.state.mkdir(parents=True)
        (self.state / "store").write_text("undelivered")

    def assert_still_mine(self):
        assert (self.config.read_text(), (self.state / "store").read_text()) == (
            CONFIG,
            "undelivered",
        )
        self.run(self.launcher, "check", "-c", self.config)
        assert [path.name for path in self.venv.parent.iterdir()] == ["sensorgate"]


@pytest.fixture(scope="module")
def machine(tmp_path_factory, project):
    machine = Machine(tmp_path_factory.mktemp("root"))
    machine.snippet.parent.mkdir(parents=True)
    machine.said = machine.install("--from", project)
    yield machine
    shutil.rmtree(machine.root)


def edited(wheel, folder, module, addition):
    """The same wheel, version number included, with a line added to one module."""
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(folder / wheel.name, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name) + (addition.encode() if name == module else b""))
    return folder / wheel.name


def test_a_first_install_is_enabled_and_has_a_valid_private_configuration(machine):
    assert machine.unit.read_text() == (SYSTEMD / "sensorgate.service").read_text()
    assert machine.enabled.is_symlink()
    assert "sensorgate:x:" in (machine.root / "etc/passwd").read_text()
    assert (
        machine.config.stat().st_mode & 0o777,
        machine.config.parent.stat().st_mode & 0o777,
    ) == (0o640, 0o750)
    machine.run(machine.launcher, "check", "-c", machine.config)
    assert "--mosquitto" in machine.said
    assert not machine.snippet.exists(), "nobody agreed to change Mosquitto"


def test_it_runs_with_only_its_declared_dependencies(machine):
    assert "auto" in machine.run(machine.launcher, "plugins", "list")
    assert "basil" in machine.run(machine.launcher, "demo", "--port", "0", "--seconds", "0")


def test_an_upgrade_keeps_what_is_mine_and_offers_the_snippet(machine, wheel, tmp_path):
    machine.make_it_mine()
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"\n")
    said = machine.install(
        "--from", edited(wheel, tmp_path, "sensorgate/__init__.py", "NEW = 1\n"), stdin=terminal
    )
    os.close(keyboard)
    os.close(terminal)
    machine.run(machine.venv / "bin/python", "-c", "from sensorgate import NEW")
    machine.assert_still_mine()
    assert "[Y/n]" in said
    assert machine.snippet.read_text() == (SYSTEMD / "mosquitto.conf").read_text()


def test_an_upgrade_that_refuses_my_configuration_is_undone(machine, wheel, tmp_path):
    machine.make_it_mine()
    newer = edited(wheel, tmp_path, "sensorgate/registry.py", "API_VERSION = 2\n")
    said = machine.install("--from", newer, status=1)
    assert "built for plugin API 1" in said
    assert "undone" in said
    machine.assert_still_mine()


def test_plugins_survive_a_new_system_python(machine, wheel):
    machine.make_it_mine()
    packages = next((machine.venv / "lib").glob("python3.*"))
    packages.rename(packages.with_name("python3.9"))
    machine.install("--from", wheel)
    machine.assert_still_mine()


def test_uninstalling_keeps_data_and_purging_does_not(machine):
    machine.make_it_mine()
    assert "trusting" in machine.install("--uninstall")
    assert not any(
        map(os.path.lexists, (machine.venv, machine.unit, machine.enabled, machine.launcher))
    )
    assert (machine.config.read_text(), (machine.state / "store").read_text()) == (
        CONFIG,
        "undelivered",
    )
    machine.install("--purge")
    assert not any(map(os.path.lexists, (machine.config.parent, machine.state, machine.snippet)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--unistall"], "unknown option"),
        (["--from"], "--from needs"),
        (["--from", "sensorgate"], "nothing that exists"),
    ],
)
def test_a_mistake_changes_nothing(tmp_path, options, cause):
    assert cause in Machine(tmp_path).install(*options, status=1)
    assert not any(tmp_path.iterdir())
