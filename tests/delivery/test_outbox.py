"""The stored queues: what survives, what the cap drops, and the two formats."""

import zlib

import msgspec
import pytest

from delivery_rig import Queues
from sensorgate.daemon.delivery.capacity import Capacity
from sensorgate.daemon.delivery.parcels import ASIDE, EVENTS, MAIN, YIELDING, Latest, Letter
from sensorgate.daemon.delivery.routes import Route, routes_from_format_1
from sensorgate.daemon.store.errors import Unwritable
from sensorgate.daemon.store.outbox import OutboxTables, to_format_1, to_format_2

FORMAT_1 = """
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY, created REAL NOT NULL,
    count INTEGER NOT NULL, estimates INTEGER NOT NULL, data BLOB NOT NULL
);
CREATE TABLE latest (
    destination INTEGER, topic TEXT, payload BLOB NOT NULL, UNIQUE (destination, topic)
);
"""


def trimmed(outbox, cap):
    capacity = Capacity(outbox, outbox.counters)
    capacity.cap = cap
    while capacity.exceeded:
        outbox.commit(capacity.trim)
    return capacity


def test_each_destination_finds_its_own_messages_after_a_restart(outbox, tmp_path):
    outbox.put(MAIN, "a0", to="db")
    outbox.put(MAIN, "b0", to="other")
    outbox.put(EVENTS, "e0")
    assert outbox.drain(MAIN, "other") == ["b0"]
    outbox.commit()
    again = Queues(tmp_path)
    again.put(MAIN, "n0", to="new")
    assert [again.drain(MAIN, name) for name in ("db", "other", "new")] == [["a0"], [], ["n0"]]
    assert again.drain(EVENTS) == ["e0"]


def test_a_lane_first_used_in_a_failed_transaction_is_named_by_the_next(outbox, tmp_path):
    outbox.put(MAIN, "a0", to="db")
    outbox.set_aside(outbox.next(outbox.lane("db", MAIN)))
    assert (outbox.waiting(), outbox.aside()) == (0, 1)
    with pytest.raises(Unwritable):
        outbox.commit(lambda: outbox.store.db.execute("DELETE FROM nowhere"))
    outbox.commit()
    assert outbox.aside() == 1
    again = Queues(tmp_path)
    assert (again.drain(MAIN, "db"), again.drain(ASIDE, "db")) == ([], ["a0"])


def test_a_damaged_latest_value_is_counted_and_not_sent(outbox):
    outbox.commit(lambda: outbox.set_latest(Latest("upstream", "h", b"20.24")))
    outbox.store.db.execute(
        "UPDATE latest SET payload = CAST(replace(payload, '20', '21') AS BLOB)"
    )
    assert outbox.latest("upstream") == {}
    assert outbox.counters["damaged"] == 1


def test_at_the_cap_the_fullest_loses_estimates_then_old_readings_and_events_last(outbox):
    outbox.put(EVENTS, "e0", to="dead")
    outbox.put(MAIN, "b0")
    for number in range(20):
        outbox.put(MAIN, f"a{number}", Letter("a", b"guess", estimated=True), to="dead")
    assert trimmed(outbox, 600).dropping
    left = outbox.drain(MAIN, "dead")
    assert left == [f"a{number}" for number in range(20 - len(left), 20)]
    assert outbox.counters["dropped_estimates"] == 20
    assert 0 < outbox.counters["dropped_readings"] == 20 - len(left) < 20
    assert (outbox.drain(EVENTS, "dead"), outbox.drain(MAIN)) == (["e0"], ["b0"])
    assert outbox.size == 0


def test_a_removed_sinks_queue_is_discarded_and_counted(outbox):
    outbox.put(MAIN, "a0", "a1", to="gone")
    outbox.put(MAIN, "a2", to="gone")
    outbox.next(outbox.lane("gone", MAIN))
    outbox.lane("gone", MAIN).rewind()
    capacity = trimmed(outbox, 10_000)
    outbox.commit(lambda: capacity.discard("gone"))
    assert (outbox.size, outbox.counters["dropped_readings"], capacity.dropping) == (0, 3, False)


def format_1_rows(db):
    decode = msgspec.msgpack.Decoder(list[tuple[str, bytes, bool]]).decode
    rows = db.execute("SELECT id, data FROM outbox ORDER BY id")
    return [(number >> 56, decode(zlib.decompress(data))) for number, data in rows]


def test_format_1s_output_keeps_its_broker_and_lane(outbox, tmp_path):
    db = outbox.store.db
    db.executescript(f"DROP TABLE outbox; DROP TABLE latest; DROP TABLE lanes; {FORMAT_1}")
    for lane, text in ((0, b"a0"), (1, b"r0"), (2, b"x0"), (4, b"l0")):
        data = zlib.compress(msgspec.msgpack.encode([("t", text, False)]))
        db.execute("INSERT INTO outbox VALUES (?, 0, 1, 0, ?)", [(lane << 56) + 7, data])
    db.execute("INSERT INTO latest VALUES (1, 'h', ?)", [b"h0"])
    to_format_2(db)
    upgraded = Queues(tmp_path)
    upgraded.put(MAIN, "a1")
    assert [upgraded.drain(lane) for lane in (MAIN, YIELDING, ASIDE)] == [
        ["a0", "a1"],
        ["r0"],
        ["x0"],
    ]
    assert (upgraded.drain(MAIN, "local"), upgraded.latest("local")) == (["l0"], {"h": b"h0"})


def test_going_back_to_format_1_keeps_what_waits_for_the_brokers(outbox):
    outbox.put(EVENTS, "e0")
    outbox.put(MAIN, "a0")
    outbox.put(MAIN, "s0", to="db")
    outbox.put(YIELDING, "l0", to="local")
    db = outbox.store.db
    OutboxTables(db).set_latest("upstream", "h", b"h0")
    to_format_1(db)
    assert format_1_rows(db) == [
        (0, [("a", b"a0", False)]),
        (0, [("e", b"e0", False)]),
        (5, [("l", b"l0", False)]),
    ]
    assert db.execute("SELECT * FROM latest").fetchall() == [(0, "h", b"h0")]


def test_a_job_of_format_1_keeps_its_routes_and_its_batches():
    config = b'{"prefix": "barn", "upstream": {"batch": true, "max_packet": 5000}}'
    routes = routes_from_format_1({"batch": [0], "health": [0, 1]}, config)
    assert routes.kinds["clean"] == [Route("upstream", "batch")]
    assert routes.kinds["health"] == [Route("upstream"), Route("local")]
    assert (routes.prefix, routes.max_packet) == ("barn", 5000)
