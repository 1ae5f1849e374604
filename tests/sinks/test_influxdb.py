"""The sink against a real InfluxDB 1, and its requests for versions 2 and 3 against a stand-in."""

import json
from contextlib import closing
from functools import partial
from urllib.parse import unquote

import pytest

from sensorgate.api import BadRecord, TryLater
from sensorgate.testing import check_plugin
from sink_rig import (
    LIVE,
    ODD_NAMES,
    RECLEANED,
    WebService,
    aggregate,
    batch,
    event,
    make,
    series,
    slot,
)

ESTIMATE = {"status": "replaced", "method": "auto", "low": 1, "high": 3, "raw": -127, "reason": "x"}
WITHDRAWN = {"t": {"status": "missing"}}


@pytest.fixture
def options(influxdb):
    return influxdb.options()


@pytest.fixture
def sink(options):
    with closing(make("influxdb", **options)) as sink:
        yield sink


@pytest.fixture
def read(influxdb, options):
    return partial(influxdb.query, options["database"])


def test_types_never_conflict(sink, read):
    for node, value in zip("abcd", (1, 1.5, "on", True), strict=True):
        sink.write(batch(slot({"t": value}, node=node)))
    rows = read("SELECT node, value, text FROM readings")
    assert {row["node"]: (row.get("value"), row.get("text")) for row in rows} == {
        "a": (1, None),
        "b": (1.5, None),
        "c": (None, "on"),
        "d": (1, "true"),
    }


def test_a_restored_reading_keeps_nothing_of_its_estimate(sink, read):
    sink.write(batch(slot({"t": 2}, {"t": ESTIMATE})))
    sink.write(batch(slot({"t": 9}, revision=2), slot({"t": 8}, revision=1)))
    (row,) = read("SELECT value, low, high, status, method, raw, reason FROM readings")
    assert list(row.values())[1:] == [9, 9, 9, "measured", "", "", ""]


@pytest.mark.parametrize("version", [{"revision": 1}, {"epoch": RECLEANED}])
@pytest.mark.parametrize("value", [None, "error"])
def test_a_withdrawn_number_is_gone_and_its_neighbours_stay(sink, read, version, value):
    sink.write(batch(*(slot({"t": 2, "u": 3}, {"t": ESTIMATE}, minute) for minute in range(3))))
    sink.write(batch(slot({"t": 2}, minute=1), gateway="south"))
    sink.write(batch(slot({"t": value, "u": 3}, WITHDRAWN, minute=1, **version)))
    (counts,) = read("SELECT count(value), count(raw), count(status) FROM readings")
    assert (counts["count"], counts["count_2"]) == (6, 7)
    (row,) = read("SELECT value, low, status FROM readings WHERE status = 'missing'")
    assert row == {"time": "2026-05-12T06:01:00Z", "status": "missing"}


def test_odd_names_stay_apart_and_can_be_revised(sink, read):
    sink.write(batch(*(slot({name: name, "t": 1}, node=name) for name in ODD_NAMES)))
    withdrawals = (slot({"t": None}, WITHDRAWN, node=name, revision=1) for name in ODD_NAMES)
    sink.write(batch(*withdrawals))
    assert read("SELECT value FROM readings") == []
    rows = read("SELECT node, text FROM readings WHERE text != ''")
    assert {unquote(row["node"]): row["text"] for row in rows} == {
        name: name.replace("\n", "␊") for name in ODD_NAMES
    }


def test_aggregates_events_and_units(sink, read):
    sink.write(batch(aggregate({"t": {"mean": 1, "statuses": {"imputed": 5}}})))
    records = batch(
        aggregate({"t": {"mean": 2, "statuses": {"measured": 5}}}, revision=1),
        event(note="one"),
        event(note="two"),
        series(t={"unit": "°C"}),
    )
    sink.write(records)
    sink.write(records)
    figures = read("SELECT figure, value FROM aggregates")
    assert {row["figure"]: row["value"] for row in figures} == {"mean": 2, "statuses.measured": 5}
    notes = [json.loads(row["details"])["note"] for row in read("SELECT details FROM events")]
    assert sorted(notes) == ["one", "two"]
    assert read("SELECT last(unit) FROM units")[0]["last"] == "°C"


def test_points_older_than_the_retention_do_not_wedge_it(sink, read, options):
    read(f"CREATE DATABASE {options['database']} WITH DURATION 1h")
    sink.write(batch(slot({"t": 1}, minute=-(10**7)), series(t={"unit": "V"})))
    assert len(read("SELECT unit FROM units")) == 1


def test_a_record_that_cannot_be_stored_is_named(sink):
    with pytest.raises(BadRecord, match="max key length"):
        sink.write(batch(slot({"t" * 70_000: 1})))


def test_it_waits_out_an_outage_and_a_wrong_password(influxdb, sink, read, options):
    with pytest.raises(TryLater, match="401"):
        make("influxdb", **options | {"username": "nobody"}).write(batch(slot({"t": 1})))
    sink.write(batch(slot({"t": 1})))
    influxdb.stop()
    try:
        with pytest.raises(TryLater, match="cannot reach"):
            sink.write(batch(slot({"t": 2}, minute=1)))
    finally:
        influxdb.start()
    sink.write(batch(slot({"t": 2}, minute=1)))
    assert read("SELECT sum(value) FROM readings")[0]["sum"] == 3


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setenv("INFLUX_TOKEN", "abc")
    with WebService(204) as service:
        yield service


def newer(service, version):
    url = f"http://{service.address}/influx/"
    return make(
        "influxdb", url=url, version=version, database="b", org="o", token_env="INFLUX_TOKEN"
    )


def test_version_2_deletes_only_what_a_revision_withdraws(service):
    sink = newer(service, 2)
    sink.write(batch(slot({"t": None, "mode": "eco"}, WITHDRAWN)))
    sink.write(batch(slot({"t": None, "mode": "eco"}, WITHDRAWN, revision=1)))
    first, delete, _ = service.requests
    assert first.target == "/influx/api/v2/write?bucket=b&org=o&precision=ns"
    assert first.headers["Authorization"] == "Token abc"
    assert delete.target == "/influx/api/v2/delete?bucket=b&org=o"
    assert json.loads(delete.text) == {
        "start": "2026-05-12T06:00:00+00:00",
        "stop": "2026-05-12T06:00:00+00:00",
        "predicate": '"_measurement"="readings" AND "gateway"="north" AND "stream"="s" '
        'AND "node"="a" AND "field"="t"',
    }


def test_version_3_marks_a_withdrawn_number(service):
    newer(service, 3).write(batch(slot({"t": None}, WITHDRAWN, revision=1)))
    (request,) = service.requests
    assert request.headers["Authorization"] == "Bearer abc"
    assert request.text == (
        'readings,gateway=north,stream=s,node=a,field=t text="",has_value=false,status="missing",'
        f'method="",raw="",reason="",epoch="{LIVE}",revision=1i 1778565600000000000'
    )


@pytest.mark.parametrize("status", [200, 302, 400, 404, 429, 503])
def test_no_other_answer_counts_as_written_or_blames_a_record(service, status):
    service.answer = (status, {"Retry-After": "7"}, "<html>a proxy's page</html>")
    with pytest.raises(TryLater, match=str(status)) as delay:
        newer(service, 2).write(batch(slot({"t": 1})))
    assert delay.value.after == 7


def test_it_conforms(options):
    check_plugin("influxdb", **options)
