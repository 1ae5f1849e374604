"""A store that version 0.1.0 wrote, carried forward and handed back."""

import contextlib
import json
import sqlite3
import zlib
from collections import Counter

import msgspec
import pytest

from brokers import publish
from daemon_rig import clean, drained, stamp
from released_site import CLEANED, GAP, NODES, WAITING, messages, site, temperature, unpack_state
from sensorgate.daemon.downgrade import downgrade
from sensorgate.daemon.source.inbox import Inbox
from sensorgate.daemon.store import formats, salvage
from sensorgate.daemon.store.database import Store
from sensorgate.daemon.worker.protocol import Incoming


@pytest.fixture
def state(tmp_path):
    return unpack_state(tmp_path / "gateway/state")


def query(state, sql, name="store.db"):
    with contextlib.closing(sqlite3.connect(state / name)) as db:
        return db.execute(sql).fetchall()


def queued(state):
    """The topics and bodies in an outbox of format 1, read as version 0.1.0 reads them."""
    parcels = query(state, "SELECT data FROM outbox ORDER BY id")
    letters = [
        each for (data,) in parcels for each in msgspec.msgpack.decode(zlib.decompress(data))
    ]
    return [(topic, json.loads(payload)) for topic, payload, _ in letters]


def slots_with_readings(bodies):
    return {(body["node"], body["time"]) for body in bodies if body.get("observed")}


def sent(slots):
    return {(node, stamp(slot)) for slot in slots for node in NODES} - {
        ("c", stamp(slot)) for slot in GAP
    }


def test_everything_in_a_released_store_carries_on(state, run, broker, output):
    undelivered = queued(state)
    gateway = run(site(broker, broker)).ready()
    publish(broker, messages(range(WAITING.stop, 170)))
    gateway.wait_for(lambda: slots_with_readings(clean(output).values()) >= sent(range(168)))
    report = gateway.until(lambda report: drained(report) and report.worker.state == "running")
    assert not report.problems
    assert report.counters["worker_restarts"] == 0

    everything = output.bodies("sensorgate/")
    assert all(body in everything for _, body in undelivered)
    assert len({body["epoch"] for body in everything if "epoch" in body}) == 1
    for slot in WAITING:
        assert clean(output)["a", stamp(slot)]["fields"] == {"temperature": temperature("a", slot)}

    # The gap is followed from its neighbours, and revised from its start when it ends.
    for slot in GAP:
        body = clean(output)["c", stamp(slot)]
        assert body["quality"]["temperature"]["method"] == "auto"
        assert body["fields"]["temperature"] == pytest.approx(temperature("c", slot), abs=0.15)
    revised = {body["time"] for body in output.bodies("sensorgate/revised/lab/c")}
    assert min(revised) < stamp(CLEANED.stop - 2)

    summaries = output.bodies("sensorgate/aggregate/lab/")
    straddling = [body for body in summaries if body["start"] == stamp(120)]
    lowest = min(temperature("a", slot) for slot in range(120, 160))
    highest = max(temperature("a", slot) for slot in range(120, 160))
    (summary,) = [body["fields"]["temperature"] for body in straddling if body["node"] == "a"]
    assert [summary["min"], summary["max"]] == [lowest, highest]


def test_a_migration_that_fails_leaves_the_store_as_it_was(state, monkeypatch):
    before = query(state, "SELECT * FROM records")

    def fail(db):
        raise KeyboardInterrupt

    monkeypatch.setitem(formats.MIGRATIONS, 2, (*formats.MIGRATIONS[2], fail))
    with pytest.raises(KeyboardInterrupt):
        Store(state)
    assert query(state, "PRAGMA user_version") == [(1,)]
    assert query(state, "SELECT * FROM records") == before


def test_a_store_that_was_only_migrated_goes_back_whole(state):
    questions = [
        "SELECT * FROM records ORDER BY stream, part, number",
        "SELECT * FROM inbox WHERE NOT is_job",
        "SELECT * FROM latest ORDER BY destination, topic",
        "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name",
        "PRAGMA user_version",
    ]
    before = [queued(state), *(query(state, each) for each in questions)]
    Store(state).close()
    assert downgrade(state, to=1) == state / "store.newer.db"
    assert [queued(state), *(query(state, each) for each in questions)] == before
    assert query(state, "PRAGMA user_version", "store.newer.db") == [(formats.CURRENT,)]
    assert downgrade(state, to=1) is None


def test_a_store_that_was_worked_on_goes_back_with_every_reading(state, run, broker, cloud):
    cloud.stop()
    gateway = run(site(broker, cloud)).ready()
    publish(broker, more := messages(range(WAITING.stop, 150)))
    gateway.until(lambda report: report.counters["received"] == len(more))
    gateway.until(lambda report: not report.backlog.inbox)
    gateway.stop()
    downgrade(state, to=1)
    assert slots_with_readings(body for _, body in queued(state)) == sent(range(150))
    assert not query(state, "SELECT * FROM records")


def test_input_that_this_version_stored_goes_back_as_the_release_reads_it(tmp_path):
    with contextlib.closing(Store(tmp_path)) as store, store.transaction():
        inbox = Inbox(store, Counter())
        inbox.add(Incoming("sensors/a", b"21.5", 1.0, False), 1)
        inbox.save()
    downgrade(tmp_path, to=1)
    [(data,)] = query(tmp_path, "SELECT batch FROM inbox")
    *_, stored, _ = msgspec.msgpack.decode(zlib.decompress(data))
    assert msgspec.msgpack.decode(stored)[0][:2] == ["sensors/a", b"21.5"]


def test_a_released_store_that_is_damaged_still_gives_its_messages(state):
    before = queued(state)
    with (state / "store.db").open("r+b") as file:
        file.seek(100)
        file.write(bytes(900))  # the schema
    _, rescued = salvage.rescue(state)
    assert queued(state) == before
    assert rescued == len(before) + len(messages(WAITING))
    Store(state).close()
