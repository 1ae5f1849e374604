"""What a failing card does to the store."""

import contextlib
import os
import random
import shutil
import sqlite3
from collections import Counter

import pytest

from brokers import Listener, publish
from daemon_rig import LAB, Relay, clean, drained, expect, readings, send, settings
from sensorgate.contracts.epochs import order
from sensorgate.contracts.exchange import Checkpoint, Drop, Record
from sensorgate.daemon.incidents import Incidents
from sensorgate.daemon.store import inbox, mark, records, salvage
from sensorgate.daemon.store.database import PAGE, RENEW, Store
from sensorgate.daemon.store.errors import Corrupt, RolledBack, is_corruption

CHANCE = random.Random(1)
RECORDS = [
    Record(stream, part, number, CHANCE.randbytes(CHANCE.choice([0, 30, 700, 3000])))
    for stream in ("barn", "lab")
    for part in ("open", "window")
    for number in range(6)
]
ROWS = [inbox.Row(number, 1, False, CHANCE.randbytes(40 * number)) for number in range(1, 56)]


def fill(folder):
    """Returns the store, still open, after a commit for each row."""
    store = Store(folder)
    with store.transaction():
        records.apply(
            store.db, Checkpoint(records=[*RECORDS, Record("lab", "old", 1, bytes(9000))])
        )
        inbox.add(store.db, [inbox.Row(99, 1, False, bytes(9000))])
    with store.transaction():
        records.apply(store.db, Checkpoint([Drop("lab", "old", 0, 5)], RECORDS[:3]))
        inbox.remove(store.db, 99)
    for row in ROWS:
        with store.transaction():
            inbox.add(store.db, [row])
    return store


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A store that was closed, and the same as a kill would have left it."""
    closed = tmp_path_factory.mktemp("closed")
    store = fill(closed)
    killed = shutil.copytree(closed, tmp_path_factory.mktemp("killed"), dirs_exist_ok=True)
    store.close()
    return {"closed": closed, "killed": killed}


@pytest.fixture
def copy(samples, tmp_path):
    def make(name):
        shutil.rmtree(tmp_path / "state", ignore_errors=True)
        return shutil.copytree(samples[name], tmp_path / "state")

    return make


def overwrite(path, at, data):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(data)


def read_records(folder):
    with contextlib.closing(records.Reader(folder / "store.db")) as reader:
        return reader.damaged_streams(), list(reader.intact())


def read_inbox(folder):
    with contextlib.closing(Store(folder)) as store:
        return list(inbox.read(store.db))


def test_every_table_can_be_told_from_the_others(tmp_path):
    tables = salvage.describe_tables(Store(tmp_path).db)
    for table in tables:
        sample = [types[0]() for types in table.types]
        assert [each.name for each in tables if each.fits(sample)] == [table.name]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE records SET value = x'2a' WHERE {}",
        "UPDATE records SET value = 7 WHERE {}",
        "UPDATE records SET number = 77 WHERE {}",
        "UPDATE records SET stream = 'lbb' WHERE {}",
        "DELETE FROM records WHERE {}",
    ],
)
def test_a_damaged_record_is_never_read_and_costs_only_its_stream(copy, damage):
    folder = copy("closed")
    assert read_records(folder) == (set(), RECORDS)
    with contextlib.closing(sqlite3.connect(folder / "store.db")) as db, db:
        db.execute(damage.format("stream = 'lab' AND part = 'window' AND number = 5"))
    damaged, intact = read_records(folder)
    assert damaged - {"lbb"} == {"lab"}
    assert intact == RECORDS[:-1]


def test_no_flipped_bit_changes_a_record_or_hides_its_loss(copy):
    chance = random.Random(2)
    for _ in range(60):
        path = copy("closed") / "store.db"
        data = path.read_bytes()
        at = chance.randrange(100, 40 * PAGE)
        overwrite(path, at, bytes([data[at] ^ 1 << chance.randrange(8)]))
        try:
            Store(path.parent).close()
            damaged, intact = read_records(path.parent)
        except (Corrupt, sqlite3.DatabaseError) as error:
            assert is_corruption(error), error
            salvage.rescue(path.parent)
            damaged, intact = read_records(path.parent)
        assert all(record in RECORDS for record in intact)
        assert {record.stream for record in RECORDS if record not in intact} <= damaged


def test_a_changed_name_in_the_schema_is_damage(copy):
    path = copy("closed") / "store.db"
    path.write_bytes(path.read_bytes().replace(b"is_job", b"is_jab"))
    with pytest.raises(Corrupt):
        Store(path.parent)
    salvage.rescue(path.parent)
    assert read_inbox(path.parent) == ROWS


def test_a_file_that_has_lost_its_end_loses_only_what_was_there(copy):
    path = copy("closed") / "store.db"
    os.truncate(path, path.stat().st_size - 1024)
    with pytest.raises(Corrupt):
        Store(path.parent)
    salvage.rescue(path.parent)
    assert sum(row in ROWS for row in read_inbox(path.parent)) >= len(ROWS) - 3


def test_any_one_page_costs_only_its_own_rows(copy):
    pages = (copy("closed") / "store.db").stat().st_size // PAGE
    for page in [*range(14), *range(14, pages, 9)]:
        folder = copy("closed")
        overwrite(folder / "store.db", page * PAGE, b"\xff" * PAGE)
        salvage.rescue(folder)
        rescued = read_inbox(folder)
        lost = [row for row in ROWS if row not in rescued]
        assert len(lost) <= 6 or sum(len(row.batch) for row in lost) < PAGE


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
def test_a_log_that_was_cut_is_noticed(copy, kept):
    log = copy("killed") / "store.db-wal"
    os.truncate(log, int(log.stat().st_size * kept))
    with pytest.raises(RolledBack):
        Store(log.parent)
    salvage.rescue(log.parent)
    assert Store(log.parent).note(RENEW)


@pytest.mark.parametrize("place", [0.0, 0.3, 0.6])
def test_what_follows_the_damage_in_a_log_is_rescued(copy, place):
    log = copy("killed") / "store.db-wal"
    overwrite(log, int(log.stat().st_size * place), b"\xa5" * 4)
    with pytest.raises(RolledBack):
        Store(log.parent)
    salvage.rescue(log.parent)
    assert sum(row in ROWS for row in read_inbox(log.parent)) >= len(ROWS) - 1


def test_a_kill_keeps_the_epochs_and_a_power_cut_renews_them(copy, monkeypatch):
    assert not Store(copy("killed")).note(RENEW)
    monkeypatch.setattr(mark, "_boot", lambda: b"another boot".ljust(36))
    assert not Store(copy("closed")).note(RENEW)
    assert Store(copy("killed")).note(RENEW)


def test_a_store_that_was_deleted_is_no_fault_but_one_that_was_emptied_is(copy):
    folder = copy("closed")
    (folder / "store.db").unlink()
    assert read_inbox(folder) == []
    folder = copy("closed")
    (folder / "store.db").write_bytes(b"")
    with pytest.raises(RolledBack):
        Store(folder)


def test_a_loss_is_a_problem_for_a_day():
    counters = Counter(dropped_by_source=7)
    incidents = Incidents(counters)
    assert "dropped 7 of our messages" in incidents.problems(now=0)[0]
    counters["dropped_by_source"] += 2
    assert "dropped 9 of" in incidents.problems(now=1000)[0]
    assert not incidents.problems(now=1000 + 86_400)
    counters["dropped_by_source"] += 1
    assert "dropped 1 of" in incidents.problems(now=100_000)[0]


def epochs(output, stream="lab"):
    return list(
        dict.fromkeys(body["epoch"] for body in output.bodies(f"sensorgate/clean/{stream}"))
    )


def test_a_store_that_is_not_a_database_is_set_aside(run, broker, output):
    gateway = run(settings(broker)).ready()
    gateway.stop()
    (gateway.state_dir / "store.db").write_bytes(b"not a database" * 1000)
    send(broker, range(10))  # the session outlives the store
    expect(gateway.start(), output, range(8))
    assert gateway.report().counters["stores_set_aside"] == 1
    assert (gateway.state_dir / "store.corrupt.db").read_bytes().startswith(b"not a database")


def test_after_a_cut_log_output_is_delivered_and_no_revision_is_reused(run, use, broker, cloud):
    output = use(Listener(cloud))
    relay = use(Relay(cloud, "closed"))
    gateway = run(settings(broker, relay)).ready()
    send(broker, range(10))
    gateway.until(lambda report: report.backlog.messages >= 24 and not report.backlog.inbox)
    log = gateway.state_dir / "store.db-wal"
    size = log.stat().st_size
    send(broker, range(10, 20))
    gateway.until(lambda report: report.backlog.messages >= 54)
    gateway.kill()
    os.truncate(log, size)

    relay.reset("open")
    gateway.start().ready()
    send(broker, range(20, 30))
    expect(gateway, output, [*range(10), *range(20, 28)])
    first, second = epochs(output)
    assert order(first) < order(second)
    report = gateway.report()
    assert report.counters["stores_rolled_back"] == 1
    assert any("the disk lost data" in problem for problem in report.problems)


def test_a_flipped_bit_costs_one_streams_window_and_none_of_its_readings(run, broker, output):
    streams = {"lab": LAB, "yard": LAB | {"topics": ["yard/{node}"]}}
    gateway = run(settings(broker) | {"streams": streams}).ready()

    def send_to_both(slots):
        send(broker, slots)
        publish(broker, [("yard/well", body) for _, body in readings(slots, "a")])

    send_to_both(range(10))
    gateway.until(lambda report: report.counters["received"] == 40 and drained(report))
    gateway.stop()
    with contextlib.closing(sqlite3.connect(gateway.state_dir / "store.db")) as db, db:
        largest = "SELECT rowid FROM records WHERE stream = 'lab' ORDER BY length(value) DESC"
        db.execute(f"UPDATE records SET checksum = checksum + 1 WHERE rowid = ({largest} LIMIT 1)")

    send_to_both(range(10, 20))
    expect(gateway.start(), output, range(18))
    gateway.wait_for(lambda: len(clean(output)) >= 4 * 18)
    assert len(epochs(output)) == 2
    assert len(epochs(output, "yard")) == 1
    assert gateway.report().counters["engine_resets"] == 1
