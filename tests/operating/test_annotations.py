import pytest

from operating_rig import Site, at_minute, wave
from sensorgate.contracts.annotations import Vouched

THAW = {"thaw": {"field": "temperature", "above": -15}}


def visit():
    """A freezer whose probe lies in the room from minute 60 to 80."""
    return wave(60, -20) + wave(20, 18) + wave(30, -20, start=80)


def flagged(site, minutes, node="a"):
    return [each for each in minutes if site.cell(each, node=node)["status"] != "measured"]


def test_planned_maintenance_is_replaced_and_raises_nothing():
    alarms = THAW | {"dead": {"silent": "5m"}}
    site = Site(alarms=alarms, durable=True, derived={"double": {"formula": "2 * temperature"}})
    site.annotate("bad", 60, 80, node="a", note="defrosting", author="kim")
    site.play(visit()[:70]).restart().play(visit()[70:], 70).finish()
    assert flagged(site, range(110)) == list(range(60, 80))
    for minute in range(60, 80):
        cell = site.cell(minute)
        assert (cell["reason"], cell["raw"]) == ("annotation", visit()[minute])
        assert -22 < cell["value"] < -18
        assert site.cell(minute, "double")["value"] == pytest.approx(2 * cell["value"])
    assert site.of("event") == [
        {
            "time": at_minute(0),
            "stream": "lab",
            "node": "a",
            "type": "annotation",
            "name": "bad",
            "state": "added",
            "id": 1,
            "start": at_minute(60),
            "end": at_minute(80),
            "note": "defrosting",
            "author": "kim",
            "message": "a: readings marked as bad: defrosting",
        }
    ]


def test_it_covers_only_its_node_and_field():
    site = Site().annotate("bad", 1, 2, node="a", field="x")
    for minute in range(3):
        site.play([{"x": 1, "y": "on"}], minute).play([{"x": 1}], minute, "b")
    site.finish()
    assert site.column("status", range(3), "x") == ["measured", "replaced", "measured"]
    assert site.cell(1, "y")["status"] == site.cell(1, "x", "b")["status"] == "measured"


def test_said_afterwards_it_revises_and_clears_the_alarm():
    site = Site(alarms=THAW, durable=True).play(visit()[:70])
    site.annotate("bad", 60, 80).restart().play(visit()[70:], 70).finish()
    assert site.column("reason", range(60, 80)) == ["annotation"] * 20
    assert max(site.column("value", range(110))) < -18
    assert [each.get("reason") for each in site.events("alarm")] == [None, "annotation"]


def test_withdrawn_it_gives_back_the_readings_and_the_alarm_but_no_error_code():
    readings = visit()
    readings[70] = -127
    fields = {"temperature": {"calibration": {"offset": 1}}}
    site = Site(alarms=THAW, fields=fields).annotate("bad", 60, 80)
    site.play(readings[:100]).withdraw(1).play(readings[100:], 100).finish()
    assert site.cell(70)["reason"] == "sentinel"
    assert site.column("value", range(60, 70)) == pytest.approx([1 + x for x in readings[60:70]])
    assert site.alarms() == [("raised", 60), ("cleared", 80)]
    assert [each["state"] for each in site.events("annotation")] == ["added", "withdrawn"]


def test_a_derived_field_can_be_marked_and_unmarked_by_itself():
    site = Site(derived={"double": {"formula": "2 * temperature"}}).play([1, 2, 3, 4])
    site.annotate("bad", 1, 2, field="double").until(5)
    assert site.column("value", range(3), "double") == [2, None, 6]
    assert site.withdraw(1).until(7).column("value", range(3), "double") == [2, 4, 6]


def spiky():
    readings = wave(400)
    readings[100] = 31.0
    readings[105] = -127
    readings[200] = 32.0
    readings[300] = 60.0
    return readings


@pytest.mark.parametrize("calibration", [[], {"offset": 1}])
def test_good_restores_readings_and_spares_the_like_but_no_more(calibration):
    fields = {"temperature": {"calibration": calibration}}
    site = Site(fields=fields, durable=True, window=70).play(spiky()[:120])
    assert flagged(site, range(110)) == [100, 105]
    site.annotate("good", 95, 110).play(spiky()[120:190], 120).stop()
    site.restart().play(spiky()[190:], 190).finish()
    assert flagged(site, range(400)) == [105, 300]
    assert site.column("value", [100, 200]) == ([32, 33] if calibration else [31, 32])


def test_good_withdrawn_spares_nothing():
    site = Site().play(spiky()[:120]).annotate("good", 95, 110).play(spiky()[120:130], 120)
    site.withdraw(1).play(spiky()[130:210], 130).finish()
    assert 200 in flagged(site, range(210))


@pytest.mark.parametrize("told_at", [0, 130])
def test_a_replaced_meter_is_believed_at_once(told_at):
    totals = [{"water": 5000 + step} for step in range(120)]
    totals += [{"water": 900 + step} for step in range(30)]
    fields = {"water": {"kind": "counter"}}
    untold = Site(fields=fields).play(totals).finish()
    assert untold.cell(140, "water")["status"] != "measured"
    site = Site(fields=fields).play(totals[:told_at]).annotate("replaced", 119.5)
    site.play(totals[told_at:], told_at).finish()
    assert set(site.column("status", range(150), "water")) == {"measured"}


def test_a_moved_sensor_is_estimated_from_its_new_place():
    readings = wave(100, 5) + wave(30, 25)
    readings[100] = None
    readings[103] = None
    site = Site().annotate("replaced", 100.5).play(readings).finish()
    assert flagged(site, range(130)) == [100, 103]
    assert site.live()[103 * 60]["fields"]["temperature"] == pytest.approx(readings[102], abs=1)


def test_a_reclean_announces_nothing():
    site = Site().annotate("note", 5, note="new gasket")
    again = Site()
    again.engine.annotate(site.annotations, announce=False)
    assert [topic for _, topic, _ in site.collect().messages] == ["sensorgate/event/lab"]
    assert not again.of("event")


def test_good_teaches_from_readings_that_have_left_the_window():
    vouched = (Vouched("a", "temperature", "spike", 20, 31),)
    site = Site(window=70).play(spiky()[:190]).annotate("good", 95, 110, vouched=vouched)
    site.play(spiky()[190:], 190).finish()
    assert flagged(site, range(120, 400)) == [300]


@pytest.mark.parametrize(("level", "status"), [(20, "replaced"), (55, "measured")])
def test_good_gives_back_an_85_only_where_it_can_be_real(level, status):
    site = Site().play([*wave(60, level), 85, *wave(9, level, start=61)])
    assert site.cell(60)["status"] == "replaced"
    assert site.annotate("good", 50, 65).until(72).cell(60)["status"] == status


@pytest.mark.parametrize("kind", ["bad", "good"])
def test_a_sensor_is_no_longer_faulty_for_what_has_been_explained(kind):
    site = Site(fields={"temperature": {"range": [10, 30]}}).play(wave(30) + wave(20, 40))
    site.annotate(kind, 30, 50).play(wave(3), 50).finish()
    assert [each["state"] for each in site.events("health")] == ["faulty", "online"]
