import csv
from urllib.parse import urlencode

import psutil
import pytest

from brokers import wait_for
from dashboard_rig import (
    ERROR_CODE,
    FIRST,
    FORMULA,
    HOUR,
    NOW,
    OUTAGE,
    PEAK,
    ask,
    get,
    node,
)
from sensorgate.contracts.times import parse_time
from sensorgate.dashboard import nodes

ROOF = {"node": "roof", "field": "temperature"}


def names(page):
    return [card["name"] for card in page["cards"]]


def archivists():
    children = psutil.Process().children()
    living = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in living if "sensorgate.dashboard.archivist" in child.cmdline()]


def test_nodes_come_in_pages_with_the_troubled_first(live, probe):
    probe.nodes += [node(f"mote-{number}") for number in range(12, 5000)]
    first = ask(live, "nodes")
    assert names(first) == ["roof", "cellar", *(f"mote-{number}" for number in range(1, 23))]
    assert (first["matches"], first["pages"]) == (5001, 209)
    assert names(ask(live, "nodes", page=999))[-1] == "mote-4999"
    assert ask(live, "nodes", search=" MOTE-499 ")["matches"] == 11
    assert names(ask(live, "nodes", state="offline")) == ["cellar"]


def test_a_card_keeps_the_fields_in_trouble():
    fields = {f"f{number}": (1, "measured") for number in range(13)} | {"f9": (1, "suspect")}
    card = nodes.card(node("a", "faulty", fields=fields, faults={"f12": "stuck"}), 4)
    assert [value.field for value in card.values] == ["f0", "f1", "f9", "f12"]


def test_neighbours_are_the_nearest_that_have_the_field():
    every = [node(name) for name in "abcdefg"] + [node("d2", fields={"door": ("open", "held")})]
    assert nodes.neighbours(every, "d", "humidity", {}) == ["c", "e", "b", "f"]
    places = {"d": (0, 0), "g": (1, 0), "a": (0, 2)}
    assert nodes.neighbours(every, "d", "humidity", places) == ["g", "a", "c", "e"]


def test_many_silent_nodes_are_counted_and_bury_no_alarm(live, probe):
    probe.nodes += [node(f"far-{number}", "offline") for number in range(500)]
    concerns = ask(live, "overview")["concerns"]
    assert [(each["kind"], each["subject"]) for each in concerns[:2]] == [
        ("alarm", "temperature"),
        ("faulty", "humidity"),
    ]
    assert (len(concerns), concerns[-1]["more"]) == (10, 493)


def test_viewers_share_the_costly_report(live, probe, monkeypatch):
    monkeypatch.setattr("sensorgate.dashboard.answers.monotonic", lambda: 1.0)
    for _ in range(5):
        ask(live, "nodes")
    assert probe.node_reports == 1


def test_the_present_comes_from_the_worker_and_else_from_the_history(dashboard, probe):
    url = dashboard()
    recent = {"start": NOW - HOUR, "end": NOW} | ROOF
    assert {row["value"] for row in ask(url, "series", **recent)["rows"]} == {21.5}
    assert not archivists()
    probe.series = None
    assert len({row["value"] for row in ask(url, "series", **recent)["rows"]}) > 1


def test_with_no_history_a_trace_has_a_limit(live, probe):
    assert len(ask(live, "series", start=0, end=NOW, **ROOF)["rows"]) == 400
    assert probe.slots_asked == 2000


def test_a_long_span_keeps_its_extremes_flags_and_marks(dashboard):
    url = dashboard()
    buckets = ask(url, "series", start=NOW - 365 * 24 * HOUR, end=NOW, **ROOF)["buckets"]
    assert max(bucket["max"] for bucket in buckets) == 35.5
    assert [each["flagged"]["time"] for each in buckets if each["flagged"]] == [ERROR_CODE]
    marks = ask(url, "marks", node="roof", start=OUTAGE[0] + HOUR, end=PEAK + 60)
    assert [(mark["kind"], mark["start"], mark["end"]) for mark in marks] == [
        ("offline", *OUTAGE),
        ("alarm", PEAK, None),
        ("annotation", PEAK, PEAK + HOUR),
    ]


def test_the_calendar_counts_days_on_which_the_whole_stream_was_silent(dashboard, probe):
    probe.now = NOW + 48 * HOUR
    [found] = ask(dashboard(), "calendar", node="roof", start=NOW - 12 * HOUR, end=NOW + 99 * HOUR)
    counts = [(day["complete"], day["expected"]) for day in found["days"]]
    assert counts == [(721, 1440), (0, 1440), (0, 721)]


def test_the_timeline_is_paged_without_losing_or_repeating(dashboard):
    url = dashboard()
    first = ask(url, "events")
    second = ask(url, "events", end=parse_time(first["older"]))
    times = [event["time"] for event in first["events"] + second["events"]]
    assert (len(times), second["older"]) == (64, None)
    assert times == sorted(set(times), reverse=True)
    assert len(ask(url, "events", type="alarm")["events"]) == 2


def test_a_sensors_text_is_no_formula_in_a_download(dashboard):
    query = urlencode({"stream": "lab", "node": "evicted", "field": "door"})
    [row] = csv.DictReader(get(dashboard(), f"/api/csv?{query}").body.decode().splitlines())
    assert (parse_time(row["time"]), row["value"]) == (FIRST, f"'{FORMULA}")


def test_the_reader_of_the_history_is_replaced_when_it_has_ended(dashboard):
    url = dashboard()
    before = ask(url, "rejections")
    [archivist] = archivists()
    archivist.kill()
    wait_for(lambda: not archivist.is_running())
    assert ask(url, "rejections") == before


def test_an_unreadable_history_is_named(dashboard, tmp_path):
    (tmp_path / "history").mkdir()
    (tmp_path / "history/history.db").write_bytes(b"rubbish" * 1000)
    response = get(dashboard({"state_dir": tmp_path}), "/api/events")
    assert response.status == 503
    assert b"cannot read the history" in response.body


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/../site.py", 404),
        ("/api/nodes?stream=other", 404),
        ("/api/nodes?stream=lab&page=-1", 400),
        ("/api/nodes?stream=lab&page=" + "9" * 5000, 400),
        ("/api/series?stream=lab&node=%ff&field=humidity", 404),
        ("/api/series?stream=lab&from=nan", 400),
        ("/api/series?stream=lab&from=2&to=1", 400),
        ("/api/calendar?stream=lab&node=roof", 400),
        ("/api/calendar?stream=lab&node=roof&to=1&zone=../x", 400),
        ("/api/events", 404),
    ],
    ids=lambda value: str(value)[:50],
)
def test_bad_addresses_are_refused(live, path, status):
    assert get(live, path).status == status
