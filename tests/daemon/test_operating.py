import contextlib
import json
import os
import socket
import subprocess
import sys
import time

import pytest
import structlog
from click.testing import CliRunner

from brokers import publish
from daemon_rig import START, expect, send, settings
from sensorgate.cli import _logs as logs
from sensorgate.cli import main


@pytest.fixture
def systemd(use):
    """The environment of a service, and a function that gives all that it has said."""
    name = f"sensorgate-test-{os.getpid()}-{time.monotonic_ns()}"
    server = use(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    server.bind("\0" + name)
    said = []

    def heard():
        with contextlib.suppress(BlockingIOError):
            while True:
                said.extend(server.recv(4096, socket.MSG_DONTWAIT).decode().splitlines())
        return said

    return {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "2000000"}, heard


def test_systemd_hears_of_the_start_a_reload_and_the_stop(run, broker, systemd):
    env, heard = systemd
    broker.stop()  # being ready does not wait for a broker
    gateway = run(settings(broker), env=env)
    gateway.wait_for(lambda: {"READY=1", "WATCHDOG=1"} <= set(heard()))
    gateway.reload(settings(broker))
    gateway.wait_for(lambda: heard().count("READY=1") == 2)
    gateway.wait_for(
        lambda: any(line.startswith("STATUS=") and "connection refused" in line for line in heard())
    )
    assert gateway.stop() == 0
    states = [
        line.partition("=")[0] for line in heard() if not line.startswith(("WATCHDOG", "STATUS"))
    ]
    assert states == ["READY", "RELOADING", "MONOTONIC_USEC", "READY", "STOPPING"]


def test_the_watchdog_starves_while_work_does_not_advance(run, broker, output, systemd):
    env, heard = systemd
    gateway = run(settings(broker, worker={"timeout": "1s"}), env=env).ready()
    worker = gateway.worker()
    worker.suspend()
    send(broker, range(5))
    gateway.wait_for(
        lambda: heard() and "STATUS=input is waiting, and nothing is getting done" in heard()
    )
    fed = heard().count("WATCHDOG=1")
    time.sleep(1.5)
    assert heard().count("WATCHDOG=1") == fed or not worker.is_running()
    worker.resume()
    expect(gateway, output, range(3))
    gateway.wait_for(lambda: heard().count("WATCHDOG=1") > fed)


def test_status_shows_nodes_backlog_and_plugins_and_sensor_text_stays_text(run, broker, output):
    gateway = run(settings(broker)).ready()
    send(broker, range(3), nodes=["[bold]shed"])
    publish(broker, [("sensors/a", {"ts": START + 90, "note": "\x1b[2J"}), ("sensors/a", b"{")])
    send(broker, range(4, 8), nodes=["[bold]shed"])
    expect(gateway, output, range(4, 6), nodes=["[bold]shed"])

    shown = CliRunner().invoke(main, ["status", "-c", str(gateway.path)], env={"COLUMNS": "200"})
    assert shown.exit_code == 0
    for text in (
        f"{broker.url} connected",
        "backlog",
        "[bold]shed",
        "imputer linear",
        r"\x1b[2J",
        "not valid JSON",
    ):
        assert text in shown.output
    assert "\x1b" not in shown.output
    report = json.loads(
        CliRunner().invoke(main, ["status", "--state-dir", str(gateway.state_dir), "--json"]).output
    )
    assert {node["name"] for node in report["streams"][0]["nodes"]} == {"[bold]shed", "a"}

    gateway.kill()
    absent = CliRunner().invoke(main, ["status", "-c", str(gateway.path)])
    assert (absent.exit_code, "no gateway is running" in absent.output) == (1, True)


@pytest.mark.parametrize("journal", [False, True])
def test_a_log_line_is_one_line_in_a_terminal_and_in_the_journal(capfd, monkeypatch, journal):
    stream = os.fstat(sys.stderr.fileno())
    monkeypatch.setenv("JOURNAL_STREAM", f"{stream.st_dev}:{stream.st_ino}" if journal else "0:0")
    logs.configure()
    try:
        structlog.get_logger().debug("too small")
        structlog.get_logger().warning("odd", topic="a\n<0>b \x1b[2J", count=3, nothing=None)
    finally:
        structlog.reset_defaults()
    line = capfd.readouterr().err
    details = r'odd topic="a\n<0>b \x1b[2J" count=3' + "\n"
    assert line == f"<4>{details}" if journal else line[20:] == f"warning {details}"


def test_help_imports_no_numpy():
    imports = subprocess.run(
        [sys.executable, "-Ximporttime", "-m", "sensorgate", "--help"], capture_output=True
    )
    assert b" click" in imports.stderr
    assert b"numpy" not in imports.stderr


def test_the_worker_imports_nothing_that_only_the_gateway_needs():
    """Together these would cost it 8 MB."""
    code = (
        "import sys, sensorgate.engine, sensorgate.daemon.worker.main;"
        "import sensorgate.daemon.history.tap;"
        "print(*{'asyncio', 'paho', 'rich', 'structlog'} & sys.modules.keys())"
    )
    assert not subprocess.check_output([sys.executable, "-c", code]).strip()


def test_commands_that_import_numpy_start_no_threads_for_it():
    code = (
        "import os, sys, sensorgate.cli;"
        "sensorgate.cli.main(['clean', '--help'], standalone_mode=False);"
        "print('numpy' in sys.modules, len(os.listdir('/proc/self/task')))"
    )
    unset = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=unset).splitlines()[-1]
        == b"True 1"
    )
