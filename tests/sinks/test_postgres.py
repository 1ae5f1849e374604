"""The sink against a real PostgreSQL."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from databases import PASSWORD, query
from sensorgate.api import BadRecord, TryLater, UserError
from sensorgate.testing import check_plugin
from sensorgate_plugins.sinks._postgres import schema
from sink_rig import LIVE, ODD_NAMES, RECLEANED, aggregate, at, batch, event, make, series, slot

ESTIMATE = {"status": "replaced", "method": "auto", "low": 1, "high": 3, "raw": -127, "reason": "x"}


@pytest.fixture
def url(postgres):
    return postgres.empty()


@pytest.fixture
def sink(url):
    with closing(make("postgres", url=url)) as sink:
        yield sink


def test_values_keep_their_types(sink, url):
    fields = {"a.b": 0.1, "big": 2**63 - 1, "door": True, "mode": "eco", "none": None, "one": 1}
    sink.write(batch(slot(fields, {"none": {"status": "replaced", "raw": "error"}})))
    assert query(url, "SELECT field, value, text, status, raw_text FROM readings ORDER BY 1") == [
        ("a.b", 0.1, None, "measured", None),
        ("big", 2.0**63, str(2**63 - 1), "measured", None),
        ("door", 1, "true", "measured", None),
        ("mode", None, "eco", "measured", None),
        ("none", None, None, "replaced", "error"),
        ("one", 1, None, "measured", None),
    ]


def test_a_better_version_leaves_nothing_of_the_earlier(sink, url):
    read = "SELECT field, time, value, status, method, low, high, raw, reason FROM readings"
    sink.write(batch(slot({"t": 2}, {"t": ESTIMATE})))
    assert query(url, read) == [("t", at(0), 2, *ESTIMATE.values())]
    sink.write(batch(slot({"t": 5, "dropped": 1}, revision=3)))
    sink.write(batch(slot({"t": 6}, epoch=RECLEANED)))
    assert query(url, read) == [("t", at(0), 6, "measured", None, None, None, None, None)]


def test_writers_at_once_in_any_order_end_with_the_best_versions(url):
    versions = [("zzzzzzzz", 9), (LIVE, 0), (LIVE, 1), (RECLEANED, 0), (RECLEANED, 2)]
    messages = [
        slot({"t": rank, f"only{rank}": 1}, minute=minute, epoch=epoch, revision=revision)
        for minute in range(20)
        for rank, (epoch, revision) in enumerate(versions)
    ]

    def write(seed):
        mixed = random.Random(seed).sample(messages, len(messages))
        with closing(make("postgres", url=url)) as sink:
            for start in range(0, len(mixed), 10):
                sink.write(batch(*mixed[start : start + 10], gateway=f"g{seed % 2}"))

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(4)))
    read = "SELECT gateway, field, value, count(*) FROM readings GROUP BY 1, 2, 3 ORDER BY 1, 2"
    assert query(url, read) == [
        ("g0", "only4", 1, 20),
        ("g0", "t", 4, 20),
        ("g1", "only4", 1, 20),
        ("g1", "t", 4, 20),
    ]


def test_series_aggregates_and_events_can_be_written_twice(sink, url):
    records = batch(
        series(t={"unit": "°C", "quantity": "temperature", "why": "its name"}),
        slot({"t": 1, "undescribed": 2}),
        aggregate({"t": {"mean": 2}}, revision=1),
        aggregate({"t": {"mean": 1}}),
        aggregate({"t": {"mean": 7}}, node=None),
        event(value=-3),
        event("cleared", 9),
    )
    sink.write(records)
    sink.write(records)
    sink.write(batch(event(value=-3, late=True)))
    assert query(url, "SELECT field, unit, node_title FROM series ORDER BY 1") == [
        ("t", "°C", "Cellar"),
        ("undescribed", None, None),
    ]
    means = "SELECT node, details #>> '{fields,t,mean}' FROM aggregates ORDER BY 1"
    assert query(url, means) == [("", "7"), ("a", "2")]
    assert query(url, "SELECT state, details FROM events ORDER BY time") == [
        ("raised", {"value": -3}),
        ("cleared", {}),
    ]


def test_text_stays_text(sink, url):
    for name in [*ODD_NAMES, "nul\0", "\\u0000", "\\N"]:
        sink.write(batch(slot({name: "old"}, node=name)))
        sink.write(batch(slot({name: name}, node=name, revision=1), event(node=name, note=name)))
        stored = name.replace("\0", "␀")
        assert query(url, "SELECT field, text FROM readings WHERE node = %s", [stored]) == [
            (stored, stored)
        ]
        assert query(url, "SELECT details FROM events WHERE node = %s", [stored]) == [
            ({"note": stored},)
        ]


def test_a_record_that_cannot_be_stored_is_named_and_writes_nothing(sink, url):
    too_long_for_an_index = random.Random(0).randbytes(5000).hex()
    with pytest.raises(BadRecord, match="index row"):
        sink.write(batch(slot({"t": 1}), slot({too_long_for_an_index: 1}, minute=1)))
    sink.write(batch(slot({"t": 2})))
    assert query(url, "SELECT value FROM readings") == [(2,)]


def test_it_waits_out_an_outage(postgres, sink, url):
    sink.write(batch(slot({"t": 1})))
    postgres.stop()
    try:
        for _ in range(2):
            with pytest.raises(TryLater):
                sink.write(batch(slot({"t": 2}, minute=1)))
    finally:
        postgres.start()
    sink.write(batch(slot({"t": 2}, minute=1)))
    assert query(url, "SELECT sum(value) FROM readings") == [(3,)]


def test_a_user_who_may_only_write_logs_in_with_a_password_file(sink, url, tmp_path):
    sink.write(batch())
    query(url, f"CREATE USER writer PASSWORD '{PASSWORD}'")
    query(url, "GRANT USAGE ON SCHEMA public TO writer")
    query(url, "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO writer")
    file = tmp_path / "password"
    options = {"url": url.replace("sensors@", "writer@"), "password_file": str(file)}
    file.write_text("wrong\n")
    with pytest.raises(TryLater, match="password authentication failed"):
        make("postgres", **options).write(batch())
    file.write_text(PASSWORD + "\r\n")
    with closing(make("postgres", **options)) as writer:
        writer.write(batch(slot({"t": 1}), event()))
    assert query(url, "SELECT value FROM readings") == [(1,)]


def test_a_table_of_the_users_own_is_left_alone(sink, url):
    query(url, "CREATE TABLE events (mine text)")
    with pytest.raises(TryLater, match="set `schema`"):
        sink.write(batch(slot({"t": 1})))
    with closing(make("postgres", url=url, schema="My sensors")) as apart:
        apart.write(batch(event()))
    assert query(url, 'SELECT state FROM "My sensors".events') == [("raised",)]


def test_tables_are_upgraded_and_newer_ones_refused(sink, url, monkeypatch):
    sink.write(batch(slot({"t": 1})))
    sink.close()
    with monkeypatch.context() as later:
        step = "ALTER TABLE readings ADD extra integer DEFAULT 7"
        later.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, step])
        sink.write(batch())
        sink.close()
    assert query(url, "SELECT value, extra FROM readings") == [(1, 7)]
    with pytest.raises(TryLater, match="upgrade it"):
        sink.write(batch())


@pytest.mark.parametrize("url", ["http://u:hunter2@h/d", "postgresql://u:a@hunter2@h/d"])
def test_a_wrong_url_is_not_repeated(url):
    with pytest.raises(UserError) as refusal:
        make("postgres", url=url)
    assert "hunter2" not in str(refusal.value)


def test_it_conforms(url):
    check_plugin("postgres", url=url)
