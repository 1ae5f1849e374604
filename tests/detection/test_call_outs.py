"""`faulty` needs lasting evidence against the sensor, and a real fault is not forgotten."""

import numpy as np
import pytest

from detection_rig import PERIOD, Site, room, weather

SLOTS = 600


def states(site):
    return [state for state, _ in site.health()]


def sunlight(rng):
    sun = np.sin(np.arange(SLOTS) * 2 * np.pi / 144 - 2).clip(0)
    clouds = np.where(np.arange(SLOTS) > 400, rng.uniform(0.2, 1, SLOTS), 1)
    return 900 * sun * clouds + rng.normal(-2, 0.2, SLOTS)


def oven(rng):
    cycling = (np.arange(SLOTS) % 200 > 160) & (np.arange(SLOTS) % 2 == 0)
    kettle = rng.random(SLOTS) < 0.03
    return rng.normal(300, 10, SLOTS) + 2500 * cycling + 2000 * kettle


def gale(rng):
    return rng.rayleigh(1, SLOTS) * np.where(np.arange(SLOTS) > 450, 5, 1)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("field", "make"), [("irradiance", sunlight), ("power", oven), ("wind_speed", gale)]
)
def test_an_eventful_day_at_a_lone_sensor_is_no_fault(field, make, named):
    site = Site(field if named else "x").feed(make(np.random.default_rng(0)).round(1))
    assert states(site) == ["online"]
    assert not site.replaced(live=True)
    assert len(site.flags()) <= 3


def test_a_front_does_not_set_one_field_of_a_node_against_another():
    site = Site()
    for slot, degrees in enumerate(room(500)):
        humidity = 130 - 3 * degrees - 40 * (slot > 430)
        site.send(slot * PERIOD, "n0", temperature=degrees, humidity=round(humidity, 1))
    site.finish().field = "humidity"
    assert not site.flags()
    assert states(site) == ["online"]


def test_a_few_error_codes_are_no_call_out_and_many_are():
    site = Site().feed(room(20) + [-127] * 5 + room(40))
    assert states(site) == ["online"]
    assert site.feed([-127] * 12).health()[-1] == ("faulty", "temperature: sentinel")


def test_a_lone_sensor_is_blamed_for_noise_only_after_a_day():
    readings = np.array(room(460))
    readings[300:] += np.random.default_rng(1).normal(0, 1.5, 160)
    site = Site().feed(readings[:420].round(2))
    assert site.suspect("noise", live=True)
    assert states(site) == ["online"]
    assert site.feed(readings[420:].round(2)).health()[-1] == ("faulty", "temperature: noise")


def test_a_fault_is_still_known_after_a_restart():
    site = Site(durable=True).feed(room(20) + [-127] * 20)
    site.restart()
    [node] = site.engine.report(True)[0].nodes
    assert (node.faults, node.since) == ({"temperature": "sentinel"}, site.clock(28))
    assert states(site.feed([-127] * 5)) == ["online", "faulty"]


def test_each_dying_battery_stays_flagged_after_it_was_changed():
    table = weather(900, 4).astype(object)
    ragged = np.linspace(0, 1, 50) * np.random.default_rng(0).normal(12, 1, 50)
    for start in (450, 750):
        table[start : start + 50, 0] += ragged.round(2)
        table[start + 50 : start + 95, 0] = None
    site = Site().feed(table)
    assert site.flags().keys() >= {*range(470, 500), *range(770, 800)}
    assert states(site).count("faulty") >= 2


@pytest.mark.parametrize("slots", [4, 7, 12])
def test_a_thaw_and_a_failed_cooler_are_no_call_outs(slots):
    table = weather(600, 4)
    table[:, 0] += 11 * np.exp(-(((np.arange(600) - 480) / slots) ** 2))
    table[540:, 1] += 8 * (1 - np.exp(-np.arange(60) / 15))
    site = Site().feed(table.round(2))
    assert site.flags(node=1)
    assert [len(site.health(node)) for node in range(4)] == [1] * 4


def test_a_fault_that_came_too_early_to_be_seen_does_not_hide_the_next():
    table = weather(600, 4)
    ragged = np.linspace(0.3, 1, 50) * np.random.default_rng(0).normal(14, 1, 50)
    table[:50, 0] += ragged
    table[500:550, 0] += ragged
    assert Site().feed(table.round(2)).flags(live=True).keys() >= set(range(525, 550))
