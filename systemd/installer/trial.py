"""Finds out whether a version of sensorgate works. Exits 1, with the cause, if it does not.

    trial.py rehearse PYTHON SCRATCH            run it on a scratch store, with no broker
    trial.py watch PYTHON STATE_DIR BEFORE      watch the service at its real work

PYTHON is that of the version's environment, and BEFORE holds the old version's last report.
"""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

Report = dict[str, Any]

START_PATIENCE = 300.0  # seconds; a large store restores slowly from an SD card
SHORTEST_WATCH = float(os.environ.get("SENSORGATE_TRIAL", 20))  # seconds
LONGEST_WATCH = 6 * SHORTEST_WATCH
SILENCES = 3  # questions in a row that get no answer


class Failed(Exception):
    pass


def ask(python: str, state_dir: str) -> Report | None:
    command = [python, "-P", "-m", "sensorgate", "status", "--json", "--state-dir", state_dir]
    output = subprocess.run(command, capture_output=True).stdout
    return json.loads(output) if output else None


def is_up(report: Report) -> bool:
    """Raises Failed if it has already gone wrong."""
    counters = report["counters"]
    worker = report["worker"]
    # A plugin that stops the worker is benched, as it would be under any version.
    if counters["worker_restarts"] and not (worker["benched"] or counters["poisonous"]):
        raise Failed(f"its worker stopped: {worker['error']}")
    return bool(report["advancing"] and worker["state"] == "running")


def rehearse(python: str, scratch: str) -> None:
    folder = Path(scratch)
    state_dir = str(folder / "state")
    with socket.create_server(("127.0.0.1", 0)) as mute, (folder / "log").open("w") as log:
        config = {
            "source": {"url": f"mqtt://127.0.0.1:{mute.getsockname()[1]}"},
            "state_dir": state_dir,
            "dashboard": False,
            "streams": {"rehearsal": {"topics": ["rehearsal/{node}"], "period": "1s"}},
        }
        (folder / "config.yaml").write_text(json.dumps(config))
        command = [python, "-P", "-m", "sensorgate", "run", "-c", str(folder / "config.yaml")]
        gateway = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + START_PATIENCE
            while not ((report := ask(python, state_dir)) and is_up(report)):
                if gateway.poll() is not None or time.monotonic() > deadline:
                    raise Failed(f"it did not start:\n{(folder / 'log').read_text()[-2000:]}")
                time.sleep(1)
        finally:
            gateway.kill()
            gateway.wait()


def watch(python: str, state_dir: str, before_file: str) -> None:
    """It passes once it has run for a while, has the old version's brokers and closes slots."""
    before = json.loads(Path(before_file).read_text() or "{}")
    first = next_report(python, state_dir)
    deadline = time.monotonic() + START_PATIENCE
    while not is_up(first):
        if time.monotonic() > deadline:
            raise Failed(f"it did not start: {'; '.join(first['problems'])}")
        first = next_report(python, state_dir, first)
    latest = first
    while True:
        latest = next_report(python, state_dir, latest)
        watched = latest["uptime"] - first["uptime"]
        fault = fault_in(latest, first, before)
        if watched >= LONGEST_WATCH and fault:
            raise Failed(fault)
        seen_enough = has_closed_a_slot(latest, first) or watched >= LONGEST_WATCH
        if watched >= SHORTEST_WATCH and seen_enough and not fault:
            return


def next_report(python: str, state_dir: str, last: Report | None = None) -> Report:
    for _ in range(SILENCES):
        time.sleep(1)
        if report := ask(python, state_dir):
            if last and report["uptime"] < last["uptime"]:
                raise Failed("it stopped, and was started again")
            return report
    raise Failed("it is not running")


def fault_in(report: Report, first: Report, before: Report) -> str | None:
    """What is wrong now, and may yet come right."""
    if not is_up(report):
        return f"its work does not advance: {'; '.join(report['problems'])}"
    if report["backlog"]["inbox"] and cleaned(report) == cleaned(first):
        return "input is waiting, and none is being cleaned"
    had = {link["name"] for link in before.get("connections", []) if link["connected"]}
    for link in report["connections"]:
        if link["name"] in had and not link["connected"]:
            return f"it cannot reach the {link['name']} broker, as the old one did: {link['error']}"
    return None


def cleaned(report: Report) -> int:
    return int(report["counters"]["received"] - report["backlog"]["inbox"])


def has_closed_a_slot(report: Report, first: Report) -> bool:
    """Also true where none can be expected."""
    times = {stream["name"]: stream["time"] for stream in first["streams"]}
    quick = [
        each for each in report["streams"] if each["series"] and each["period"] < LONGEST_WATCH
    ]
    return not quick or any(stream["time"] != times.get(stream["name"]) for stream in quick)


if __name__ == "__main__":
    step, *arguments = sys.argv[1:]
    try:
        (rehearse if step == "rehearse" else watch)(*arguments)
    except Failed as error:
        sys.exit(f"The new version failed its trial: {error}")
