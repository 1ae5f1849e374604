"""Which values Home Assistant is shown, and when."""

import random
from itertools import pairwise

import pytest

from engine_rig import T0
from home_rig import PERIOD, Home
from sensorgate.homeassistant.totals import Total

METER = {"meter": {"kind": "counter", "unit": "kWh"}}


def warmed(**stream):
    home = Home(**stream)
    for minute in range(30):
        home.hear(temperature=20 + minute % 3 / 10)
    return home


def test_an_ordinary_reading_goes_at_once_and_not_again_with_its_slot():
    home = warmed()
    home.send(home.now, temperature=20.3)
    states = home.states("temperature")
    assert states[-1] == {"value": 20.3, "status": "measured"}
    assert home.wait().states("temperature") == states


def test_a_closing_slot_never_covers_a_newer_reading():
    home = warmed()
    home.send(home.now + 50, temperature=20.4)
    assert home.wait().values("temperature")[-1] == 20.4


def test_an_error_code_waits_for_its_estimate_and_a_revision_is_not_sent():
    home = warmed().hear(temperature=-127).wait()
    home.send(home.now, time=T0 + 31 * PERIOD, temperature=20.44)
    home.hear(temperature=20.1)
    replaced, imputed, measured = home.states("temperature")[-3:]
    assert (replaced["status"], replaced["raw"], imputed["status"]) == ("replaced", -127, "imputed")
    assert measured == {"value": 20.1, "status": "measured"}
    assert not {-127, 20.44} & set(home.values("temperature"))


@pytest.mark.parametrize("reporting", ["periodic", "on_change"])
def test_an_impossible_reading_never_shows(reporting):
    home = Home(reporting=reporting, fields={"humidity": {"unit": "%"}})
    for value in (55, 60, 20, 90, 30, 95, 150, 150, 150, 60):
        home.hear(humidity=value)
    assert 150 not in home.wait().values("humidity")
    assert home.values("humidity")[-1] == 60


@pytest.mark.parametrize("in_a_rush", [False, True])
def test_a_held_value_ends(in_a_rush):
    home = Home(reporting="on_change", max_gap="5m").hear(times=2, power=2000)
    home.advance(home.now + 20 * PERIOD) if in_a_rush else home.wait(20)
    assert home.values("power") == [2000, None]


def test_each_event_goes_once():
    home = Home(fields={"press": {"kind": "event"}}).hear(times=2, press="first")
    home.send(home.now, press="single")
    home.hear(press="single").publish(home.now, "homeassistant/status", "online")
    assert home.values("press") == ["single", "single"]


def test_values_that_an_entity_would_refuse():
    home = Home().hear(times=2, t=1, word="x" * 256).hear(t="error")
    assert home.states("t")[-1] == {"value": None, "status": "measured", "raw": "error"}
    assert len(home.values("word")[0]) == 255
    assert home.hear(times=10, t="eco").values("t")[-1] == "eco"


def counted(states):
    """What Home Assistant adds up for a total that increases."""
    return sum(new if new < 0.9 * old else new - old for old, new in pairwise(states))


@pytest.mark.parametrize("fault", [[42949672.95], [0], [0] * 5, [110.6] * 5, [None] * 5], ids=str)
@pytest.mark.parametrize("restart", [False, True])
def test_a_fault_does_not_change_what_is_counted(fault, restart):
    home = Home(fields=METER)
    totals = [round(210 + minute / 100, 2) for minute in range(60)]
    for minute, total in enumerate(totals[:30] + fault + totals[30 + len(fault) :]):
        home.wait() if total is None else home.hear(meter=total)
        if restart and minute == 30:
            home.reload()
    shown = home.values("meter")
    assert set(shown) <= set(totals)
    assert counted(shown) == pytest.approx(totals[-1] - shown[0])
    assert shown[0] < totals[5]


def test_totals_that_always_come_late_still_show():
    home = Home(fields=METER, timestamps="device").wait(3)
    for minute in range(10):
        home.hear(time=T0 + minute * PERIOD, meter=100 + minute)
    assert home.values("meter")[-1] >= 108


def test_a_total_in_an_odd_unit_is_converted():
    home = Home(fields={"energy": {"kind": "counter", "unit": "Wmin"}})
    for total in (6000, 6030, 6060, 6090):
        home.hear(energy=total)
    assert home.values("energy")[-1] == 101.5


def shown_for(totals, resets=False):
    total = Total()
    states = []
    for each in totals:
        total.confirm(each, resets)
        states.append(total.state)
    return [state for state in states if state is not None]


@pytest.mark.parametrize(
    ("totals", "used"),
    [
        ([0, 500, 501, 502], 1),  # a zero at boot
        ([9e6, 500, 501, 502], 1),
        ([500, 501, 1, 2], 2),  # a new meter
        ([500, 501, 300, 302], 2),  # a used one
        ([500, 501, 480, 482], 2),
        ([500, 501, 1, 2, 504, 505], 4),  # a restart that was none
        ([500, 501, 300, 302, 504, 505], 4),
        ([500, 501, 500.9, 502], 1),
    ],
)
def test_home_assistant_counts_what_was_used(totals, used):
    assert counted(shown_for(totals)) == pytest.approx(used)


def test_a_daily_total_is_shown_as_it_is():
    chance = random.Random(0)
    totals = [5, 5]
    for _ in range(20):
        totals += sorted(round(chance.uniform(0, 9), 1) for _ in range(10))
    assert shown_for(totals, resets=True) == totals[1:]


THAW = {"thaw": {"field": "t", "above": -15}}


def test_an_alarm_outlasts_its_sensor_and_a_restart_but_not_its_setting():
    home = Home(alarms=THAW, max_gap="3m").hear(times=3, t=-18)
    assert home.entities["a", "thaw"]["device_class"] == "problem"
    home.send(home.now, t=-12)
    assert home.values("thaw") == [False, True]
    home.wait(8).reload()
    assert home.values("thaw")[-1] is True
    assert home.is_available("thaw")
    assert ("a", "thaw") not in home.reload(alarms={}).entities


def test_an_alarm_shows_though_its_node_was_heard_once_or_never():
    home = Home(alarms=THAW, nodes={"mute": {"alarms": {"gone": {"silent": "3m"}}}})
    home.hear(t=-12).wait(6)
    assert home.values("thaw") == [True]
    assert home.values("gone", "mute")[-1] is True


def test_turning_it_on_later_shows_the_present_state():
    home = Home(alarms=THAW)
    home.top = {}
    home.restart()
    home.hear(times=3, t=-12).reload().hear(t=-12)
    assert (home.values("thaw")[-1], home.values("Problem")[-1]) == (True, False)


def test_calibrated_and_derived_values_show_and_the_raw_reading_does_not():
    home = warmed(
        fields={"temperature": {"calibration": [{"offset": 10}]}},
        derived={"twice": {"formula": "2 * temperature"}},
    )
    assert set(home.values("temperature")) == {30, 30.1, 30.2}
    assert set(home.values("twice")) == {60, 60.2, 60.4}
