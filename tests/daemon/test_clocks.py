import time

import pytest

from brokers import publish
from daemon_rig import LIVE, clean, drained, settings
from sensorgate.contracts.times import format_time, parse_time

YEAR = 365 * 86400
# The gateway reads the wall clock through `time.time`. This one is off by what a file says.
LAUNCHER = """
import os, pathlib, runpy, time
real, offset = time.time, pathlib.Path(os.environ["OFFSET"])
time.time = lambda: real() + float(offset.read_text())
runpy.run_module("sensorgate")
"""


@pytest.fixture
def clock(tmp_path):
    def set_offset(seconds):
        (tmp_path / "offset.new").write_text(str(seconds))
        (tmp_path / "offset.new").replace(tmp_path / "offset")
        return {"env": {"OFFSET": str(tmp_path / "offset")}, "program": ["-c", LAUNCHER]}

    return set_offset


def measured(gateway, broker, output, value):
    publish(broker, [("sensors/a", {"level": value})])
    return gateway.wait_for(
        lambda: [b for b in output.bodies("sensorgate/clean") if b["fields"]["level"] == value]
    )[0]


def test_steps_of_years_make_no_flood_and_no_stall(run, broker, output, clock):
    gateway = run(settings(broker, stream=LIVE), **clock(0)).ready()
    began = time.time()
    epochs = []
    for step, offset in enumerate([0, 5 * YEAR, -9 * YEAR]):
        clock(offset)
        gateway.until(lambda report, step=step: report.counters["clock_steps"] == step)
        body = measured(gateway, broker, output, step + 0.5)
        assert began - 2 <= parse_time(body["time"]) - offset <= time.time()
        assert "level" not in body["quality"]
        epochs.append(body["epoch"])
    assert epochs[0] == epochs[1] != epochs[2]
    assert len(clean(output)) < time.time() - began + 6
    assert gateway.log.count("the system clock stepped") == 2


def test_booting_in_the_past_and_then_being_set_right(run, broker, output, clock):
    gateway = run(settings(broker, stream=LIVE), **clock(0)).ready()
    measured(gateway, broker, output, 1.5)
    gateway.kill()
    clock(-20 * YEAR)
    assert (
        parse_time(measured(gateway.start().ready(), broker, output, 2.5)["time"])
        < time.time() - 19 * YEAR
    )
    clock(0)
    gateway.wait_for_log("the system clock stepped")
    assert parse_time(measured(gateway, broker, output, 3.5)["time"]) > time.time() - 100


def test_a_device_with_a_wrong_clock_falls_back_to_arrival_and_harms_no_other(run, broker, output):
    gateway = run(settings(broker, stream=LIVE)).ready()
    now = time.time()
    clocks = {"ahead": now + YEAR, "unset": 86, "right": now}
    publish(broker, [(f"sensors/{node}", {"ts": ts, "level": 1.5}) for node, ts in clocks.items()])

    def observed():
        bodies = output.bodies("sensorgate/clean") + output.bodies("sensorgate/revised")
        return {body["node"]: body["observed"]["clock"] for body in bodies if body["observed"]}

    gateway.wait_for(lambda: len(observed()) == 3)
    assert observed() == {"ahead": "arrival", "unset": "arrival", "right": "device"}


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_an_hours_backlog_is_read_before_its_slots_close(run, broker, output, clock, protocol):
    config = settings(
        {"url": broker.url, "protocol": protocol}, stream=LIVE | {"period": 10, "lateness": "200s"}
    )
    gateway = run(config, **clock(-3600)).ready()
    first = int(time.time() - 3600) // 10 * 10
    publish(broker, [("sensors/a", {"ts": first, "level": 0.5})])
    gateway.until(lambda report: report.counters["received"] and drained(report))
    gateway.stop()

    publish(
        broker,
        [("sensors/a", {"ts": first + 10 * slot, "level": slot + 0.5}) for slot in range(1, 360)],
    )
    clock(0)
    gateway.start().wait_for(lambda: ("a", format_time(first + 3300)) in clean(output))
    bodies = list(clean(output).values())[:331]
    assert [(body["fields"]["level"], body["quality"]) for body in bodies] == [
        (n + 0.5, {}) for n in range(331)
    ]
    assert not output.bodies("sensorgate/revised")
