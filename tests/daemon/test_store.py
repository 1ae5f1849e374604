import os
import resource
import sqlite3
import stat
from types import SimpleNamespace

import pytest

from brokers import Listener
from daemon_rig import Relay, clean, drained, expect, send, settings, stamp
from sensorgate.daemon.store import database
from sensorgate.daemon.store.database import Store
from sensorgate.daemon.store.errors import Unwritable


def test_commits_are_synced_and_all_or_nothing(tmp_path):
    store = Store(tmp_path)
    assert store.db.execute("PRAGMA synchronous").fetchone() == (2,)
    told = []
    with pytest.raises(KeyboardInterrupt), store.transaction():
        store.set_note("first", b"1")
        store.after_commit(lambda: told.append("too soon"))
        raise KeyboardInterrupt
    with store.transaction():
        store.set_note("second", b"2")
    reopened = Store(tmp_path)
    assert [reopened.note("first"), reopened.note("second")] == [None, b"2"]
    assert not told


def test_while_the_disk_is_full_nothing_is_acknowledged_and_nothing_is_lost(run, broker, output):
    gateway = run(settings(broker)).ready()
    send(broker, range(10))
    expect(gateway, output, range(8))
    # No file may grow past this, which fails writes as a full disk does and needs no privilege.
    resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    send(broker, range(10, 20))
    report = gateway.until(lambda report: report.counters["store_errors"] >= 2)
    assert not report.advancing
    assert any("the store cannot be written" in problem for problem in report.problems)
    assert ("a", stamp(12)) not in clean(output)
    assert gateway.log.count("cannot write to the store") == 1

    resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    expect(gateway, output, range(18))
    gateway.until(lambda report: report.advancing and not report.problems)

    resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    send(broker, range(20, 30))
    gateway.until(lambda report: not report.advancing and report.counters["received"] == 90)
    gateway.kill()
    expect(gateway.start(), output, range(28))


def test_a_disk_that_is_full_at_the_start_is_waited_for(run, broker, output):
    limited = (
        "import resource, runpy; resource.setrlimit(resource.RLIMIT_FSIZE, (0, -1));"
        "runpy.run_module('sensorgate')"
    )
    gateway = run(settings(broker), program=["-B", "-c", limited])
    gateway.until(lambda report: report.counters["store_errors"] >= 2)
    resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    gateway.ready()
    assert gateway.log.count("cannot use the store") == 1


def test_on_a_nearly_full_disk_the_file_stops_growing_and_reuses_what_is_freed(
    tmp_path, monkeypatch
):
    store = Store(tmp_path)

    def write(name, size=50_000):
        with store.transaction():
            store.set_note(name, bytes(size))

    write("first")
    monkeypatch.setattr(database.shutil, "disk_usage", lambda _: SimpleNamespace(free=1_000_000))
    with pytest.raises(Unwritable, match="full"):
        write("second")
    write("first", size=0)
    write("second", size=45_000)
    monkeypatch.undo()
    write("third")


def test_a_store_from_a_newer_version_is_kept_untouched(run, tmp_path, broker, output):
    (folder := tmp_path / "gateway" / "state").mkdir(parents=True)
    db = sqlite3.connect(folder / "store.db")
    db.executescript("CREATE TABLE future (x); PRAGMA user_version = 99")
    db.close()
    before = (folder / "store.db").read_bytes()
    gateway = run(settings(broker)).ready()
    assert (folder / "store.newer.db").read_bytes() == before
    assert gateway.report().counters["stores_set_aside"] == 1
    assert "from a newer version" in gateway.log


def test_the_state_is_private_and_a_second_gateway_is_turned_away(run, tmp_path, broker, output):
    # Longer than the path of a socket may be.
    (folder := tmp_path / ("long" * 30)).mkdir(0o755)
    config = settings(broker, state_dir=str(folder))
    first = run(config, "first")
    first.state_dir = folder
    first.ready()
    second = run(config, "second")
    assert second.wait() == 78
    assert "another sensorgate is running" in second.log

    send(broker, range(5))
    expect(first, output, range(3))
    counters = first.report().counters
    assert counters["second_starts"] == 1
    assert counters["disconnects"] == 0
    assert not [
        path
        for path in [folder, *folder.rglob("*")]
        if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    ]


def test_a_state_folder_that_cannot_be_made_is_explained(run, broker):
    gateway = run(settings(broker, state_dir=f"{os.devnull}/state"))
    assert gateway.wait() == 78
    assert "as state_dir: Not a directory" in gateway.log


def test_a_full_outbox_drops_estimates_first_and_then_its_oldest(run, use, broker, cloud):
    output = use(Listener(cloud, "sensorgate/clean/#"))
    relay = use(Relay(cloud, "closed"))
    gateway = run(settings(broker, relay, storage={"outbox": "40KB"})).ready()
    slot = 0
    seen = [gateway.report().counters]
    while not seen[-1]["dropped_readings"]:
        send(broker, range(slot, slot + 60), lost=lambda node, slot: node != "a" and slot % 30 > 4)
        slot += 60
        gateway.until(lambda report, sent=slot * 4 // 3: report.counters["received"] == sent)
        report = gateway.until(
            lambda report: not report.backlog.inbox and report.backlog.bytes <= 40_000
        )
        seen.append(report.counters)
    assert seen[-2]["dropped_estimates"] > 1000
    assert report.backlog.until_full == 0
    assert "the outbox is full, and messages are being dropped" in report.problems
    gateway.wait_for_log("dropping its oldest readings")
    assert gateway.log.count("dropping estimates") == 1
    assert gateway.log.count("dropping its oldest readings") == 1

    relay.reset("open")
    expect(gateway, output, range(slot - 200, slot - 2), nodes="a")
    assert ("a", stamp(0)) not in clean(output)
    gateway.until(lambda report: drained(report) and not report.problems)
