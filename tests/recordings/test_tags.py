"""Several sensors under one name are kept apart, and states and flags are left alone."""

import random
from itertools import accumulate

import pytest

from sensorgate.contracts.errors import UserError

T0 = 1773742500


def lines(header, rows):
    return "\n".join([header, *rows, ""])


def levels(rows):
    """The values of each series, to the nearest whole number."""
    found = {}
    for _, node, fields in rows:
        for name, value in fields.items():
            found.setdefault((node, name), set()).add(round(value))
    return found


@pytest.mark.parametrize(("lag", "count"), [(0, 8), (7, 8), (7, 2100)])
@pytest.mark.parametrize("value", ["_value,_field", "value,field"])
def test_series_that_differ_in_a_tag(read, lag, count, value):
    rows = (
        f"{at},{T0 + 600 * step + lag * at},{level + step % 3 / 10},t,esp1,{shelf}"
        for at, (shelf, level) in enumerate((("freezer", -18), ("kitchen", 21), ("boiler", 60)))
        for step in range(count)
    )
    assert levels(read(lines(f"table,_time,{value},device_id,shelf", rows))) == {
        ("esp1:freezer", "t"): {-18},
        ("esp1:kitchen", "t"): {21},
        ("esp1:boiler", "t"): {60},
    }


@pytest.mark.parametrize(("name", "lag"), [("depth", 0), ("depth", 20), ("z", 0)])
@pytest.mark.parametrize("options", [{}, {"node_column": "site,{}"}])
def test_series_that_differ_in_depth(read, name, lag, options):
    rows = (
        f"{T0 + 600 * step + lag * at},lake,{depth},{18 - 6 * at + step / 100}"
        for step in range(20)
        for at, depth in enumerate((0.5, 2, 10))
    )
    given = {key: value.format(name) for key, value in options.items()}
    assert levels(read(lines(f"time,site,{name},t", rows), **given)) == {
        (f"lake:{name}=0.5", "t"): {18},
        (f"lake:{name}=2", "t"): {12},
        (f"lake:{name}=10", "t"): {6},
    }


@pytest.mark.parametrize("header", ["time,node,shelf,t", "time,node,unit,value"])
def test_sensors_that_take_turns_under_one_name(read, header):
    rows = (
        f"{T0 + 600 * step + level},a,{tag},{level + step / 100}"
        for step in range(9)
        for tag, level in (("C", 20), ("F", 50))
    )
    found = levels(read(lines(header, rows)))
    assert {node: each for (node, _), each in found.items()} == {"a:C": {20}, "a:F": {50}}


def test_rooms_that_report_on_change(read):
    rng = random.Random(0)
    rooms = rng.choices(["hall,20", "shed,5"], k=40)
    rows = (f"{T0 + rng.randrange(9999)},a,t,{room}" for room in rooms)
    found = levels(read(lines("time,node,field,room,value", rows)))
    assert found == {("a:hall", "t"): {20}, ("a:shed", "t"): {5}}


def test_a_weekday_or_a_switch_is_no_tag(read):
    days = (f"{T0 + 86400 * day},a,{'mtwhfsu'[day % 7]},{day / 10}" for day in range(70))
    timer = (f"{T0 + 600 * step},a,{('off,0', 'on,900')[step % 2]}" for step in range(70))
    for rows in (days, timer):
        assert {node for _, node, _ in read(lines("time,node,x,y", rows))} == {"a"}


def test_series_that_need_two_tags(read):
    rows = (
        f"{T0 + 600 * step},farm,{plot},{depth},{depth + (plot == 'east') + step / 100}"
        for step in range(20)
        for plot in ("east", "west")
        for depth in (10, 30)
    )
    found = levels(read(lines("time,site,plot,depth,moisture", rows)))
    assert sorted(map(sorted, found.values())) == [[10], [11], [30], [31]]


def test_a_depth_that_never_repeats_stops_the_reading(read):
    rng = random.Random(0)
    rows = (
        f"{T0 + 600 * step},lake,{depth + rng.random():.3f},{20 - depth}.{step}"
        for step in range(20)
        for depth in (1, 5)
    )
    with pytest.raises(UserError, match=r"differ in 'depth'.*--node-column 'site,depth'"):
        read(lines("time,site,depth,t", rows))


@pytest.mark.parametrize("seed", range(10))
def test_flags_and_readings_are_not_taken_for_tags(read, seed):
    rng = random.Random(seed)
    share = rng.choice((0.03, 0.2, 0.5))
    flagged = (
        f"{T0 + 60 * step},a,t,{rng.random():.2f},{'bad' if rng.random() < share else 'good'}"
        for step in range(300)
    )
    assert set(levels(read(lines("time,node,field,value,flag", flagged)))) == {("a", "t")}
    # Four readings in each minute of a clock that shows no seconds.
    coarse = (
        f"{T0 + 60 * (step // 4)},a,{rng.gauss(20, 1):.1f},{rng.randrange(40, 43)}"
        for step in range(300)
    )
    assert {node for _, node, _ in read(lines("time,node,t,rh", coarse))} == {"a"}


def unsteady(seed, tags, bursts=1):
    """Time, tag and reading of sensors that report when they like, one sensor after another."""
    rng = random.Random(seed)
    for tag, level in tags.items():
        for time in accumulate(rng.expovariate(1 / 600) for _ in range(40)):
            for late in range(bursts):
                yield f"{T0 + time + late:.3f}", tag, f"{level + rng.uniform(-0.2, 0.2):.2f}"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("header", "row", "tags"),
    [
        ("time,node,shelf,t", "{},a,{},{}", {"top": 20, "low": 5}),
        ("time,node,room,t", "{},a,{},{}", {"hall": 20, "den": 20}),
        ("time,node,depth,t", "{},a,{},{}", {1: 20, 5: 12, 10: 6}),
        ("time,shelf,t", "{},{},{}", {"top": 20, "low": 5}),
        ("time,node,field,shelf,value", "{},a,t,{},{}", {"top": 20, "low": 5}),
    ],
)
def test_sensors_that_report_at_unsteady_times(read, seed, header, row, tags):
    rows = (row.format(*each) for each in unsteady(seed, tags))
    assert sorted(map(sorted, levels(read(lines(header, rows))).values())) == sorted(
        [level] for level in tags.values()
    )


@pytest.mark.parametrize(
    ("header", "row", "tags"),
    [
        ("time,node,x,t", "{},a,{},{}", {3: 20, 4: 5}),
        ("time,node,field,x,value", "{},a,t,{},{}", {"top": 20, "low": 20}),
    ],
)
def test_what_could_be_sensors_or_a_state_is_asked_about(read, header, row, tags):
    content = lines(header, (row.format(*each) for each in unsteady(0, tags)))
    with pytest.raises(UserError, match=r"--node-column 'node,x' .* or --node-column 'node' if"):
        read(content)
    assert len({node for _, node, _ in read(content, node_column="node,x")}) == 2
    assert {node for _, node, _ in read(content, node_column="node")} == {"a"}


@pytest.mark.parametrize("seed", range(3))
def test_sensors_that_report_in_bursts(read, seed):
    rows = ("{},a,{},{}".format(*each) for each in unsteady(seed, {1: 20, 5: 12}, bursts=3))
    found = levels(read(lines("time,node,depth,t", rows)))
    assert found == {("a:depth=1", "t"): {20}, ("a:depth=5", "t"): {12}}


def test_a_second_sensor_is_found_on_one_node_for_a_short_while(read):
    rows = [f"{T0 + 60 * step},{node},top,20.{step % 3}" for step in range(3000) for node in "abc"]
    rows += [f"{T0 + 60 * step + 9},b,low,5.{step % 3}" for step in range(1400, 1412)]
    found = levels(
        (time, node, {"t": fields["t"]})
        for time, node, fields in read(lines("time,node,shelf,t", rows))
    )
    assert found["b:low", "t"] == {5}
    assert found["b:top", "t"] == {20}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("steady", [True, False])
def test_states_are_not_taken_for_tags(read, seed, steady):
    rng = random.Random(seed)
    rows = []
    time = T0
    heating = False
    for step in range(600):
        time += 60 * rng.choice((1, 1, 1, 2)) if steady else rng.randint(5, 600)
        heating ^= rng.random() < 0.08
        mode = "heating,900" if heating else "idle,2"
        wind = rng.choice(("N", "NNW", "NW"))
        rows.append(f"{time},a,{mode},{wind},{rng.randint(1, 3)},{20 + step / 100}")
    found = read(lines("time,node,mode,power,wind,bars,t", rows))
    assert {node for _, node, _ in found} == {"a"}
