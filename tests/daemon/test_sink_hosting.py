"""Sinks that misbehave, under the running daemon."""

import json
import os

import pytest

from daemon_rig import drained, expect, send, settings, stamp

SECRET = "hunter2hunter2"
PLUGIN = """
import ctypes, json, time
from pathlib import Path
from sensorgate.api import BadRecord, Options, Sink, TryLater

class Plugin(Sink):
    '''Appends to a file, and misbehaves as another file tells it to.'''

    class Options(Options):
        orders: str = ""
        url: str = ""

    def write(self, batch):
        order, _, victim = Path(self.options.orders).read_text().partition(" ")
        rows = [f"{slot.node}@{slot.time:%Y-%m-%dT%H:%M:%SZ}" for slot in batch.slots]
        if victim in rows or not victim:
            if order == "away":
                raise TryLater(f"cannot reach {self.options.url}")
            if order == "refuse":
                raise BadRecord("too spicy")
            if order == "crash":
                ctypes.string_at(0)
            if order == "hang":
                time.sleep(3600)
        rows += [f"series of {each.gateway}/{each.node}" for each in batch.series]
        with (self.folder / "rows").open("a") as file:
            file.writelines(json.dumps(row) + "\\n" for row in rows)

    def close(self):
        (self.folder / "closed").touch()
"""


@pytest.fixture
def site(run, broker, tmp_path):
    """Starts a gateway with a sink for each order that is given."""
    folder = tmp_path / "plugins"
    (folder / "unruly-1.dist-info").mkdir(parents=True)
    (folder / "unruly.py").write_text(PLUGIN)
    (folder / "unruly-1.dist-info/METADATA").write_text("Name: unruly\nVersion: 1\n")
    (folder / "unruly-1.dist-info/entry_points.txt").write_text(
        "[sensorgate]\nunruly = unruly:Plugin\n"
    )

    class Site:
        def start(self, **orders):
            path = os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])
            self.gateway = run(self.config(**orders), env={"PYTHONPATH": path}).ready()
            return self.gateway

        def config(self, **orders):
            for name, order in orders.items():
                self.order(name, order)
            url = f"https://me:{SECRET}@db.example.com/"
            sinks = {
                name: {"use": "unruly", "orders": str(tmp_path / f"{name}.orders"), "url": url}
                for name in orders
            }
            return settings(broker, sinks=sinks, worker={"timeout": "2s"})

        def order(self, name, order):
            (tmp_path / f"{name}.orders").write_text(order)

        def rows(self, name):
            path = self.gateway.state_dir / "sinks" / name / "rows"
            lines = path.read_text().split("\n")[:-1] if path.exists() else []
            return set(map(json.loads, lines))

        def receives(self, name, wanted):
            self.gateway.wait_for(lambda: wanted <= self.rows(name), f"the rows of {name}")

        def until(self, name, condition):
            def found(report):
                return next((s for s in report.sinks if s.name == name and condition(s)), None)

            return found(self.gateway.until(found))

    return Site()


def rows(slots):
    return {f"{node}@{stamp(slot)}" for slot in slots for node in "abc"}


def test_sinks_that_fail_delay_nothing_lose_nothing_and_leak_nothing(site, broker, output):
    gateway = site.start(well="", away="away", hung="hang")
    send(broker, range(30))
    expect(gateway, output, range(28))
    site.receives("well", rows(range(28)))
    away = site.until("away", lambda sink: sink.error and sink.waiting >= 84)
    assert (away.state, away.error) == ("failing", "cannot reach https://db.example.com")
    assert "did not return" in site.until("hung", lambda sink: sink.error).error
    assert f"the sink away: {away.error}" in gateway.report().problems
    gateway.kill()
    stored = [path.read_bytes() for path in gateway.state_dir.rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in each for each in [*stored, gateway.log.encode()])

    gateway.configure(site.config(well="", away="", hung=""))
    gateway.start()
    for name in ("away", "hung"):
        site.receives(name, rows(range(28)))
    assert not gateway.until(lambda report: drained(report) and report.advancing).problems
    assert gateway.stop() == 0
    assert (gateway.state_dir / "sinks/well/closed").exists()


def test_one_bad_row_is_set_aside_and_written_when_it_can_be(site, broker):
    bad = f"b@{stamp(1)}"
    gateway = site.start(fussy=f"refuse {bad}", frail=f"crash {bad}")
    send(broker, range(30))
    for name in ("fussy", "frail"):
        site.receives(name, rows(range(28)) - {bad})
        site.until(name, lambda sink: sink.set_aside == 1)
        site.order(name, "")
    for name in ("fussy", "frail"):
        site.receives(name, {bad})
    assert gateway.report().counters["set_aside"] == 2


def test_sinks_come_and_go_on_reload(site, broker, output):
    gateway = site.start()
    assert len(gateway.family()) == 2  # the gateway and its worker
    send(broker, range(10))
    expect(gateway, output, range(8))
    gateway.wait_for(lambda: output.bodies("sensorgate/series/lab/a"))

    gateway.reload(site.config(late="away"))
    site.until("late", lambda sink: sink.error)
    send(broker, range(10, 20))
    expect(gateway, output, range(18))
    gateway.reload(site.config())
    assert site.until("late", lambda sink: sink.state == "removed").waiting >= 24

    gateway.reload(site.config(late=""))
    site.receives("late", {"series of sensorgate/a", *rows(range(10, 18))})
