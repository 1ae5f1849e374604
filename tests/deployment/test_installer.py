"""The installer, under a scratch root. The tests run in order, as the life of one installation."""

import os
import shutil
import zipfile

import pytest

from machine import SYSTEMD, Machine, edited

PLUGIN = """
from sensorgate.api import Outlier

class Trusting(Outlier):
    "Flags nothing."

    def detect(self, window, fresh):
        return []
"""
CONFIG = "streams:\n  lab: {topics: ['lab/{node}'], period: 10s, outliers: [trusting]}\n"


def make_it_mine(machine):
    """A third-party plugin, a configuration that uses it, and some state."""
    plugin = machine.root / "trusting-1.0-py3-none-any.whl"
    if not plugin.exists():
        with zipfile.ZipFile(plugin, "w") as archive:
            archive.writestr("trusting.py", PLUGIN)
            for name, text in {
                "METADATA": "Metadata-Version: 2.1\nName: trusting\nVersion: 1.0\n",
                "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                "entry_points.txt": "[sensorgate]\ntrusting = trusting:Trusting\n",
                "RECORD": "",
            }.items():
                archive.writestr(f"trusting-1.0.dist-info/{name}", text)
        machine.run(machine.venv / "bin/pip", "install", plugin)
        machine.state.mkdir(parents=True)
        (machine.state / "mine").write_text("undelivered")
    machine.config.write_text(CONFIG)


def assert_still_mine(machine):
    assert machine.config.read_text() == CONFIG
    assert (machine.state / "mine").read_text() == "undelivered"
    machine.run(machine.launcher, "check", "-c", machine.config)
    left = {path.name for path in machine.venv.parent.iterdir()}
    assert left <= {"sensorgate", "sensorgate.previous"}


def is_the_upgrade(machine):
    code = "import sensorgate; print(hasattr(sensorgate, 'NEW'))"
    return machine.run(machine.venv / "bin/python", "-c", code) == "True\n"


@pytest.fixture(scope="module")
def machine(tmp_path_factory, project):
    machine = Machine(tmp_path_factory.mktemp("root"))
    machine.snippet.parent.mkdir(parents=True)
    machine.said = machine.install("--from", project)
    yield machine
    shutil.rmtree(machine.root)


def test_a_first_install_is_enabled_private_and_gives_mosquitto_its_queue(machine):
    assert machine.unit.read_text() == (SYSTEMD / "sensorgate.service").read_text()
    assert machine.enabled.is_symlink()
    assert "sensorgate:x:" in (machine.root / "etc/passwd").read_text()
    assert machine.config.stat().st_mode & 0o777 == 0o640
    assert machine.config.parent.stat().st_mode & 0o777 == 0o750
    machine.run(machine.launcher, "check", "-c", machine.config)
    assert machine.snippet.read_text() == (SYSTEMD / "mosquitto.conf").read_text()
    assert str(machine.snippet) in machine.said
    assert "no earlier version" in machine.install("--rollback", status=1)


def test_it_has_only_the_tested_versions_of_what_it_needs(machine):
    assert "auto" in machine.run(machine.launcher, "plugins", "list")
    frozen = machine.run(machine.venv / "bin/pip", "freeze", "--exclude", "sensorgate")
    tested = (SYSTEMD / "constraints.txt").read_text().split()
    assert set(frozen.lower().replace("_", "-").split()) <= set(tested)


def test_an_upgrade_keeps_what_is_mine_and_can_be_taken_back(machine, wheel, tmp_path):
    make_it_mine(machine)
    machine.install("--from", edited(wheel, tmp_path, "sensorgate/__init__.py", "NEW = 1\n"))
    assert is_the_upgrade(machine)
    assert_still_mine(machine)
    machine.install("--rollback")
    assert not is_the_upgrade(machine)
    assert_still_mine(machine)


@pytest.mark.parametrize(
    ("module", "fault", "said"),
    [
        ("sensorgate/loading/configuration.py", "del load_config\n", "refuses"),
        ("sensorgate/daemon/gateway.py", "del Gateway.__init__\n", "does not run"),
    ],
)
def test_a_version_that_cannot_start_is_never_put_in_place(
    machine, wheel, tmp_path, module, fault, said
):
    make_it_mine(machine)
    assert said in machine.install("--from", edited(wheel, tmp_path, module, fault), status=1)
    assert fault not in next(machine.venv.glob(f"lib/*/site-packages/{module}")).read_text()
    assert_still_mine(machine)


def test_plugins_survive_a_new_system_python(machine, wheel):
    make_it_mine(machine)
    packages = next((machine.venv / "lib").glob("python3.*"))
    packages.rename(packages.with_name("python3.9"))
    machine.install("--from", wheel)
    assert_still_mine(machine)


def test_uninstalling_keeps_data_and_purging_does_not(machine):
    make_it_mine(machine)
    assert "trusting" in machine.install("--uninstall")
    assert not any(map(os.path.lexists, (machine.unit, machine.enabled, machine.launcher)))
    assert not any(machine.venv.parent.iterdir())
    assert machine.config.read_text() == CONFIG
    assert (machine.state / "mine").exists()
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


@pytest.mark.parametrize(("command", "answer"), [("getconf", "32"), ("uname", "armv7l")])
def test_a_32_bit_system_is_told_at_once_what_it_needs(tmp_path, command, answer):
    stub = tmp_path / command
    stub.write_text(f"#!/bin/sh\necho {answer}\n")
    stub.chmod(0o755)
    machine = Machine(tmp_path)
    machine.env["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    assert "Raspberry Pi OS (64-bit)" in machine.install(status=1)
    assert list(tmp_path.iterdir()) == [stub]


def settle_mosquitto(machine, choices, control=":"):
    """Only that part of the installer, with a shell command in place of systemctl."""
    script = f"""
        set -euo pipefail
        root={machine.root} settings={machine.root} here={SYSTEMD} snippet={machine.snippet}
        say() {{ :; }}; live() {{ :; }}; control() {{ {control}; }}
        source $here/installer/mosquitto.sh
        for mosquitto in {" ".join(choices)}; do settle_mosquitto; done
    """
    return machine.run("bash", "-c", script)


def test_a_mosquitto_that_will_not_start_with_the_settings_is_started_without(tmp_path):
    machine = Machine(tmp_path)
    machine.snippet.parent.mkdir(parents=True)
    said = settle_mosquitto(machine, ["default"], '[[ ! -e $snippet ]] && echo "$*"')
    assert said == "restart mosquitto\n"


@pytest.mark.parametrize(
    ("own", "choices", "written"),
    [
        ("# max_queued_messages 1000", ["default"], {"max_queued_messages", "persistence"}),
        ("max_queued_messages 5000", ["default"], set()),
        ("max_queued_messages 5000", ["yes"], {"max_queued_messages", "persistence"}),
        ("persistence false", ["default"], {"max_queued_messages"}),
        ("", ["no", "default"], set()),
    ],
)
def test_mosquitto_gets_only_the_settings_that_its_owner_has_not_chosen(
    tmp_path, own, choices, written
):
    machine = Machine(tmp_path)
    machine.snippet.parent.mkdir(parents=True)
    machine.snippet.with_name("mine.conf").write_text(own + "\n")
    settle_mosquitto(machine, choices)
    lines = machine.snippet.read_text().splitlines() if machine.snippet.exists() else []
    names = {line.partition(" ")[0] for line in lines}
    assert names & {"max_queued_messages", "persistence"} == written
