"""A crowd of one-off topics stays out of the window, and loses nothing by it."""

import pytest

from engine_rig import T0, Rig, statuses, values
from sensorgate.contracts.annotations import Annotation
from sensorgate.engine.ingest.lobby import CROWD

CLOCKS = ["wall", "data"]


class Crowded(Rig):
    """A stream with one sensor, `a`, and just enough strays to make the next ones visitors."""

    def __init__(self, **settings):
        super().__init__(durable=True, **{"settle": 2, "imputer": "linear", **settings})
        for at in (0, 10):
            self.report(at, "a", temperature=20.0)
        for number in range(CROWD):
            self.report(20, f"stray{number}", rssi=-90)

    def report(self, at, node, **fields):
        self.send(at, node, ts=T0 + at, **fields)

    def carry_on(self, first, last):
        for at in range(first, last + 1, 10):
            self.report(at, "a", temperature=20.0)
        return self.collect()

    @property
    def series_count(self):
        return self.engine.report()[0].series


@pytest.mark.parametrize("clock", CLOCKS)
def test_visitors_are_published_once_and_take_no_columns(clock):
    rig = Crowded(clock=clock)
    for number in range(250):
        rig.report(20, f"visitor{number}", temperature=number / 10, name="phone")
    rig.restart()
    rig.carry_on(30, 50).restart()
    rig.carry_on(60, 70).finish()
    assert rig.series_count == 1 + CROWD
    for number in range(250):
        [body] = rig.of("clean", f"visitor{number}")
        assert body["fields"] == {"temperature": number / 10, "name": "phone"}
        assert (rig.time(body), body["revision"], body["quality"]) == (20, 0, {})
        assert body["epoch"] == rig.of("clean", "a")[0]["epoch"]
    assert not rig.of("rejected")


def test_a_visitors_message_is_that_of_any_new_node():
    settings = {
        "fields": {"humidity": {"calibration": {"offset": 2}}, "secret": {"ignore": True}},
        "derived": {"double": {"formula": "2 * humidity"}},
    }
    bodies = []
    for settle in (1, 2):
        rig = Crowded(settle=settle, **settings)
        rig.report(20, "v", temperature=-127, humidity=40.0, secret=1)
        rig.report(21, "v", co2=500)
        bodies.append(rig.carry_on(30, 40).live("v")[20])
    assert bodies[0] == bodies[1]
    assert bodies[1]["fields"] == {"temperature": None, "humidity": 42, "co2": 500, "double": 84}
    assert bodies[1]["quality"]["temperature"]["raw"] == -127


def test_readings_marked_as_bad_are_replaced_for_visitors_too():
    rig = Crowded()
    rig.engine.annotate([Annotation(1, "bad", "lab", start=T0, end=T0 + 99, made=T0)])
    rig.report(20, "v", temperature=21.5)
    assert statuses(rig.carry_on(30, 40).live("v"), "temperature") == ["replaced"]


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("restart", [False, True])
def test_a_visitor_that_is_heard_again_joins_with_its_first_reading(clock, restart):
    rig = Crowded(clock=clock, aggregators=[{"use": "summary", "every": "100s"}])
    rig.report(20, "v", x=1.0)
    rig.carry_on(30, 40)
    if restart:
        rig.restart()
    for at in range(50, 120, 10):
        rig.report(at, "v", x=at / 10 - 1)
    final = rig.finish().final("v")
    assert values(final) == list(range(1, 11))
    assert statuses(final)[:4] == ["measured", "imputed", "imputed", "measured"]
    assert final[20]["revision"] == 0
    assert rig.of("aggregate", "v")[0]["fields"]["x"]["min"] == 1


def test_a_late_field_revises_a_visitors_whole_message():
    rig = Crowded()
    rig.report(20, "v", x=1.0)
    rig.carry_on(30, 40)
    rig.engine.source("backlog", T0 + 41)
    rig.send(41, "v", ts=T0 + 20, y=2.0)
    rig.engine.source("live", T0 + 41)
    body = rig.carry_on(50, 60).final("v")[20]
    assert (body["fields"], body["revision"]) == ({"x": 1, "y": 2}, 1)


def test_a_large_fleet_that_starts_at_once_gets_no_needless_revision():
    rig = Rig(settle=2, imputer="linear")
    for at in range(0, 40, 10):
        for number in range(CROWD + 20):
            rig.send(at, f"n{number}", x=at)
    assert values(rig.finish().live(f"n{CROWD + 19}")) == [0, 10, 20, 30]
    assert not rig.of("revised")
    assert rig.engine.report()[0].health["online"] == CROWD + 20


HOT = {"alarms": {"hot": {"field": "temperature", "above": 50}}}


@pytest.mark.parametrize("settings", [HOT, {"nodes": {"v*": HOT}}])
def test_an_alarm_hears_a_new_node_in_a_crowd(settings):
    rig = Crowded(**settings)
    rig.report(20, "v", temperature=70.0)
    events = rig.carry_on(30, 40).of("event", "v")
    assert [event["state"] for event in events if event["type"] == "alarm"] == ["raised"]


def test_a_node_that_reports_on_change_is_held_in_a_crowd():
    rig = Crowded(fields={"door": {"reporting": "on_change"}})
    rig.report(20, "v", door="open")
    assert statuses(rig.carry_on(30, 50).live("v"), "door") == ["measured", "held", "held"]


def test_past_the_limit_visitors_are_refused_until_the_others_are_published():
    rig = Crowded(top={"limits": {"strays": CROWD + 1}})
    for number in range(CROWD + 2):
        rig.report(20, f"early{number}", x=1)
    [rejection] = rig.of("rejected")
    assert "limits.strays" in rejection["reason"]
    rig.carry_on(30, 40).report(40, "later", x=2)
    assert values(rig.finish().live("later")) == [2]
    assert len([key for key in rig.store if key[1] == "visitor"]) == CROWD + 1


def test_visitors_are_forgotten_like_other_strays():
    rig = Crowded(window=20, max_gap="30s")
    rig.report(20, "v", x=1)
    assert [key for key in rig.carry_on(30, 100).store if key[1] == "visitor"]
    assert not [key for key in rig.carry_on(110, 500).store if key[1] == "visitor"]


def test_a_change_of_period_publishes_the_visitors_that_wait():
    rig = Crowded()
    rig.report(20, "v", x=1)
    rig.restart(period="5s")
    assert values(rig.carry_on(30, 40).finish().live("v")) == [1]


def test_readings_that_share_a_slot_are_counted():
    rig = Rig(imputer="linear")
    for at, x in ((0, 1), (1, 2), (2, 3), (10, 4), (11, 4)):
        rig.send(at, x=x)
    assert rig.finish().engine.report()[0].counts["shared"] == 3
