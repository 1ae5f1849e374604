"""Only what was lost is estimated, and only as something that the series can be."""

import json
import math
import random

import pytest

from engine_rig import T0, Rig, statuses, values


def wave(step, level=20):
    return round(level + math.sin(step / 25) + random.Random(step).gauss(0, 0.02), 2)


def estimated(view, field):
    return [time for time, body in view.items() if "method" in body["quality"].get(field, {})]


@pytest.mark.parametrize("fields", [{}, {"slow": {"period": "150s"}}])
def test_a_slow_field_is_estimated_only_where_it_missed_its_turn(fields):
    rig = Rig(outliers=[], imputer="linear", fields=fields)
    for step in range(200):
        slow = {"slow": wave(step)} if step % 15 == 0 and step != 150 else {}
        rig.send(step * 10, x=wave(step), **slow)
    learning = 0 if fields else 600
    assert [time for time in estimated(rig.finish().final(), "slow") if time > learning] == [1500]


def test_a_field_that_speeds_up_again_gets_its_gaps_filled():
    steps = [*range(0, 100, 10), *range(100, 110), 111]
    rig = Rig(outliers=[], imputer="linear")
    for step in steps:
        rig.send(step * 10, x=wave(step))
    assert [time for time in estimated(rig.finish().final(), "x") if time > 700] == [1100]


def test_a_slow_counter_is_held_and_not_revised_between_its_turns():
    rig = Rig(outliers=[], fields={"total": {"kind": "counter", "period": "50s"}})
    for step in range(0, 60, 5):
        rig.send(step * 10, total=step)
    assert set(statuses(rig.finish().final(), "total")) == {"measured", "held"}


def test_a_series_of_few_levels_is_estimated_only_at_those():
    rng = random.Random(2)
    levels = [level for _ in range(25) for level in [rng.choice((5, 55, 75))] * rng.randint(5, 25)]
    rig = Rig(outliers=[])
    for step, level in enumerate(levels):
        if step % 50 < 45:
            rig.send(step * 10, x=level, y=level * 0.9 + rng.random())
    rig.finish()
    for view in (rig.live(), rig.final()):
        assert set(values(view)[100:]) == {5, 55, 75}


def test_a_load_that_reports_on_change_keeps_its_last_value():
    rng = random.Random(1)
    rig = Rig(outliers=[])
    power = 0
    expected = []
    for step in range(400):
        changed = {"power": (power := rng.randrange(-900, 900))} if rng.random() < 0.2 else {}
        rig.send(step * 10, soc=wave(step, 60), **changed)
        expected.append(power)
    assert values(rig.finish().live(), "power")[200:] == expected[200:]


def test_an_unplugged_load_gets_no_estimates_while_its_room_does():
    rig = Rig(preset="tasmota", topics=["tele/{node}/+"])
    reading = json.dumps({"ENERGY": {"Power": 2000}, "SI7021": {"Temperature": 21.5}})
    for at in (0, 10, 20):
        rig.publish(at, "tele/a/SENSOR", reading)
    rig.publish(31, "tele/a/LWT", "Offline")
    rig.publish(70, "tele/a/SENSOR", reading)
    final = rig.finish().final()
    assert values(final, "ENERGY.Power")[4:] == [None, None, None, 2000]
    assert None not in values(final, "SI7021.Temperature")


def test_a_node_that_is_heard_once_gets_no_estimates_until_it_is_heard_again():
    rig = Rig(outliers=[], imputer="linear", settle=2)
    rig.send(0, "phone", x=1)
    rig.series([1, None, None, 4]).advance(45)
    assert list(rig.final("phone")) == [0]
    assert values(rig.final())[:4] == [1, 2, 3, 4]


def test_a_field_can_have_its_own_imputer():
    rig = Rig(
        outliers=[], imputer="linear", fields={"y": {"imputer": "last"}, "z": {"imputer": []}}
    )
    for at in (0, 10, 30):
        rig.send(at, x=at, y=at, z=at)
    assert rig.finish().final()[20]["fields"] == {"x": 20, "y": 10, "z": None}


def summaries(rig, field="x"):
    latest = {body["start"]: body for body in rig.finish().of("aggregate")}
    return [body["fields"][field] for body in latest.values()]


def test_a_summary_sees_every_sample_but_no_error_code():
    rig = Rig(aggregators=[{"use": "summary", "every": "1m"}])
    for step in range(12):
        for order, value in enumerate([20, 20, 2050 if step == 2 else 20, 20, -127]):
            rig.send(step * 10 + order / 100, x=value)
    assert [(each["min"], each["max"]) for each in summaries(rig)] == [(20, 2050), (20, 20)]


def test_a_summary_gives_the_extreme_that_was_replaced_as_a_spike():
    rig = Rig(aggregators=[{"use": "summary", "every": "1h"}])
    rig.series(
        [-5.0 if step == 300 else wave(step, -20) for step in range(360)], field="temperature"
    )
    [summary] = summaries(rig, "temperature")
    assert summary["max"] < -18
    assert summary["replaced_max"] == -5


def test_a_summary_counts_only_a_counters_true_increase_and_sums_an_amount():
    fields = {"x": {"kind": "counter"}, "rain": {"kind": "amount"}}
    rig = Rig(fields=fields, aggregators=[{"use": "summary", "every": "10m"}])
    for step in range(120):
        total = 42949672.95 if step in (59, 80) else round(210 + step / 100, 2)
        rig.send(step * 10, ts=T0 + step * 10, x=total, rain=0.2 * (step % 30 == 0))
    assert round(sum(each["increase"] for each in summaries(rig)), 6) == 1.19
    assert [each["sum"] for each in summaries(rig, "rain")] == [0.4, 0.4]
