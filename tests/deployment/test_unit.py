import json
import shutil
import subprocess
from pathlib import Path

import pytest

UNIT = Path(__file__).parents[2] / "systemd/sensorgate.service"


def analyze(*arguments):
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


def verify(text, folder):
    """`verify` insists that the program exists, so any program stands in for it."""
    unit = folder / UNIT.name
    unit.write_text(text.replace("/opt/sensorgate/bin/sensorgate", shutil.which("true")))
    return analyze("verify", "--recursive-errors=no", unit)


def test_systemd_accepts_the_unit(tmp_path):
    result = verify(UNIT.read_text(), tmp_path)
    assert result.returncode == 0, result.stderr
    assert UNIT.name not in result.stderr


def test_a_mistyped_key_would_be_caught(tmp_path):
    assert verify(UNIT.read_text().replace("WatchdogSec", "WatchDogSec"), tmp_path).returncode != 0


def test_exposure_is_at_most_two():
    result = analyze("security", "--offline=true", "--threshold=20", "--json=short", UNIT)
    assert result.returncode == 0, result.stdout
    passed = {check["name"] for check in json.loads(result.stdout) if check["set"]}
    assert {"User=/DynamicUser=", "ProtectSystem=", "NoNewPrivileges="} <= passed


@pytest.mark.parametrize(
    ("synchronized", "uptime", "waits"),
    [(True, 5, False), (False, 60, False), (False, 86400, False), (False, 5, True)],
)
def test_the_clock_is_awaited_only_just_after_boot(tmp_path, synchronized, uptime, waits):
    line = next(line for line in UNIT.read_text().splitlines() if line.startswith("ExecStartPre="))
    script = line.split("'")[1].replace("$$", "$").replace("sleep 1", "exit 9")
    script = script.replace("/run/systemd/timesync/", "").replace("/proc/", "")
    (tmp_path / "uptime").write_text(f"{uptime}.25 3.10\n")
    if synchronized:
        (tmp_path / "synchronized").touch()
    assert subprocess.run(["sh", "-c", script], cwd=tmp_path).returncode == (9 if waits else 0)
