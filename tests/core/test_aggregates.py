"""The schedule of aggregates, their revisions, and `summary`."""

import statistics
from zoneinfo import ZoneInfo

import pytest

from engine_rig import T0, Rig
from sensorgate.contracts.times import format_time, parse_time
from sensorgate.engine.stages.aggregation.schedule import Schedule


def summing(every="40s", stream=None, **schedule):
    aggregators = [{"use": "summary", "every": every, **schedule}]
    return Rig(
        **{"outliers": [], "imputer": "linear", "aggregators": aggregators, **(stream or {})}
    )


def fields(rig, name="x"):
    return [body["fields"][name] for body in rig.of("aggregate")]


def test_a_tumbling_summary():
    rig = summing().series([1.0, 2.0, 4.0, 9.0, 5.0]).finish()
    assert [topic for kind, topic, _ in rig.messages if kind == "aggregate"] == [
        "sensorgate/aggregate/lab/summary/a"
    ]
    (body,) = rig.of("aggregate")
    assert (body["start"], body["end"], body["revision"]) == (
        "2026-03-04T00:00:00Z",
        "2026-03-04T00:00:40Z",
        0,
    )
    deviation = pytest.approx(statistics.pstdev([1, 2, 4, 9]))
    assert body["fields"]["x"] == {
        "count": 4,
        "mean": 4,
        "min": 1,
        "max": 9,
        "deviation": deviation,
        "estimated": 0,
        "statuses": {"measured": 4},
    }


def test_a_sliding_summary():
    rig = summing("20s", over="40s").series([1, 1, 3, 3, 5, 5]).finish()
    assert [each["mean"] for each in fields(rig)] == [1, 2, 4]


def test_an_aggregate_is_revised_with_its_slots_and_only_if_it_changes():
    rig = summing()
    for slot, x in enumerate([2, 2, 2, None, 10, 10, 10, 10]):
        rig.send(slot * 10, "steady", x=1)
        if x:
            rig.send(slot * 10, x=x)
    rig.finish()
    assert [
        (each["revision"], each["fields"]["x"]["mean"]) for each in rig.of("aggregate", "a")
    ] == [
        (0, 2),
        (1, 3),
        (0, 10),
    ]
    assert [each["revision"] for each in rig.of("aggregate", "steady")] == [0, 0]
    assert rig.of("aggregate", "a")[1]["fields"]["x"]["estimated"] == 0.25


def test_a_replaced_reading_stays_out():
    rig = (
        summing(stream={"fields": {"x": {"sentinels": [-99]}}})
        .series([2.0, -99, 2.0, 2.0])
        .finish()
    )
    assert (fields(rig)[0]["min"], fields(rig)[0]["statuses"]) == (
        2,
        {"measured": 3, "replaced": 1},
    )


def test_suspect_readings_are_given_both_ways():
    readings = [20 + 0.1 * (count % 3) for count in range(79)]
    rig = summing(stream={"outliers": ["hampel"]}).series([*readings, 60.0]).finish()
    assert fields(rig)[-1]["max"] == 60
    assert fields(rig)[-1]["without_suspect"]["max"] == pytest.approx(20.2)
    assert "without_suspect" not in fields(rig)[-2]


def test_each_kind_is_summed_up_in_its_own_way():
    kinds = {
        "wind": {"kind": "angle"},
        "total": {"kind": "counter", "resets": "any"},
        "press": {"kind": "event"},
    }
    rig = summing(stream={"reporting": "on_change", "fields": kinds})
    rig.send(0, x=10, wind=350, total=100, door="shut", press="once")
    rig.send(30, x=50, wind=30, total=104, door="open")
    rig.send(40, total=106)
    rig.send(60, total=3)
    rig.advance(80)
    assert fields(rig)[0]["mean"] == 20
    assert fields(rig, "wind")[0]["mean"] == pytest.approx(359.7, abs=0.1)
    assert [each["increase"] for each in fields(rig, "total")] == [4, 2]  # 3 is unconfirmed
    assert fields(rig, "door")[0]["share"] == {"shut": 0.75, "open": 0.25}
    assert rig.of("aggregate")[0]["fields"]["press"]["events"] == {"once": 1}


def test_a_span_longer_than_the_window_is_whole_and_is_sent_though_all_fell_silent():
    rig = summing("1h", stream={"window": 5, "max_gap": "30s"}).series([1] * 200).advance(90_000)
    assert [each["statuses"] for each in fields(rig)] == [
        {"measured": 200, "imputed": 3, "missing": 1}
    ]


def test_days_follow_the_time_zone():
    rig = (
        summing("1d", timezone="Asia/Kolkata", stream={"period": "30m"}).series([1] * 100).finish()
    )
    assert [(each["end"], each["fields"]["x"]["count"]) for each in rig.of("aggregate")] == [
        ("2026-03-04T18:30:00Z", 37), ("2026-03-05T18:30:00Z", 48),
    ]  # fmt: skip


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/Santiago", "Australia/Lord_Howe", "UTC"])
@pytest.mark.parametrize("every", [1800, 3600, 6 * 3600, 86400, 7 * 86400])
def test_tumbling_spans_adjoin_through_clock_changes(zone, every):
    schedule = Schedule(every, every, ZoneInfo(zone))
    end = schedule.end_after(T0)
    while end < T0 + 45 * 86400:
        following = schedule.end_after(end)
        assert schedule.start_of(following) == end, format_time(end)
        end = following


def test_a_day_on_which_the_clocks_change_has_23_hours():
    schedule = Schedule(86400, 86400, ZoneInfo("Europe/Paris"))
    end = schedule.end_after(parse_time("2026-03-29T12:00:00Z"))
    assert end - schedule.start_of(end) == 23 * 3600
