import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest
from playwright.sync_api import expect

from brokers import HOST, PATIENCE, wait_for
from sensorgate.contracts.errors import UserError
from sensorgate.engine import Engine
from sensorgate.loading.configuration import load_config
from sensorgate.tools.demo import sensors
from sensorgate.tools.demo.show import prepare, run

NUMBER = r"\d+\.\d\d"


@contextmanager
def demo(tmp_path, output, *options):
    """Checks afterwards that it ended well, and left no process and no file."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    env = {
        "TMPDIR": str(scratch),
        "HOME": str(scratch),
        "TERM": "xterm",
        "COLUMNS": "100",
        "LANG": "C.UTF-8",
    }
    command = [sys.executable, "-m", "sensorgate", "demo", *options]
    process = subprocess.Popen(
        command,
        cwd=scratch,
        env=env,
        stdout=output,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        wait_for(
            lambda: len(psutil.Process(process.pid).children(recursive=True)) >= 2,
            "the daemon and its worker",
        )
        family = psutil.Process(process.pid).children(recursive=True)
        yield process
        assert (process.communicate(timeout=PATIENCE)[1], process.returncode) == ("", 0)
        assert not psutil.wait_procs(family, timeout=PATIENCE)[1]
        assert not list(scratch.iterdir())
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def test_faults_are_mended_in_the_output_and_the_browser_despite_a_busy_port(tmp_path, page):
    log = tmp_path / "output"
    with (
        socket.create_server((HOST, 0)) as rival,
        log.open("w") as output,
        demo(tmp_path, output, "--port", str(rival.getsockname()[1])) as process,
    ):
        for line in (
            rf"basil +temperature +- -> +{NUMBER}  imputed, [\d.]+ to [\d.]+",
            rf"cucumbers +humidity +655.35 -> +{NUMBER}  replaced, sentinel",
            rf"melons +temperature +{NUMBER} -> +2\d\.\d\d  (revised: )?replaced, spike",
        ):
            wait_for(
                lambda line=line: re.search(line, log.read_text()),
                lambda line=line: line + log.read_text(),
            )

        page.goto(re.search(r"http://\S+", log.read_text())[0])
        expect(page.locator("#attention")).to_contain_text("stores / apples too_warm raised")
        page.locator("#attention").get_by_text("stores / seeds").click()
        expect(page.locator("#readout")).to_contain_text("the sensor sent -127")
        expect(page.locator("#calendar a.day").nth(3)).to_be_visible()
        page.locator("#tabs").get_by_text("greenhouse").click()
        expect(page.locator(".node", has_text="dew_point")).to_have_count(8)
        page.locator("#tabs").get_by_text("Gateway").click()
        expect(page.locator("#rejections")).to_contain_text("greenhouse/lettuce")
        process.terminate()


def test_the_dying_battery_stays_flagged_each_time(tmp_path):
    start = 1_800_000_000
    prepare(tmp_path, 1883, 0, start)
    engine = Engine(load_config(tmp_path / "config.yaml"), now=start - sensors.HISTORY)
    for second in range(-sensors.HISTORY, sensors.BATTERY_LIFE + sensors.BATTERY_CHANGED + 30):
        for topic, payload in sensors.messages(second, start):
            engine.receive(topic, payload.encode(), start + second)
        engine.advance(start + second)
    sent = [each for each in engine.drain() if each.kind in ("clean", "revised")]
    bodies = [json.loads(each.payload) for each in sent if each.topic.endswith("/roof")]
    final = {body["time"]: body for body in bodies}.values()
    hot = [body for body in final if body["observed"] and (body["fields"]["temperature"] or 0) > 29]
    statuses = [body["quality"].get("temperature", {}).get("status") for body in hot]
    assert len(statuses) > 30
    assert set(statuses) <= {"suspect", "replaced"}


def test_a_missing_broker_names_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "amqtt", None)
    with pytest.raises(UserError, match=r"pip install 'sensorgate\[demo\]'"):
        run(0, 0)


def test_a_terminal_gets_a_table_and_ctrl_c_stops_everything(tmp_path):
    display, terminal = pty.openpty()
    with demo(tmp_path, terminal, "--port", "0", "--seconds", str(PATIENCE)) as process:
        os.close(terminal)
        shown = b""
        while not re.search(rf"tomatoes .*({NUMBER}).*\1".encode(), shown):
            shown += os.read(display, 65536)
        os.killpg(process.pid, signal.SIGINT)
        with suppress(OSError):
            while more := os.read(display, 65536):
                shown += more
    os.close(display)
    assert b"cleaned" in shown
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l"), "the cursor is still hidden"
