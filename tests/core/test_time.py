"""Which clock a reading is placed by, and what happens when clocks go wrong."""

import pytest

from engine_rig import T0, Rig, statuses, values
from sensorgate.contracts.times import format_time, parse_time

PLAIN = {"outliers": [], "imputer": "linear"}
YEAR = 365 * 86400


def clocks(view):
    return [body["observed"]["clock"] for body in view.values() if body["observed"]]


@pytest.mark.parametrize(
    "written",
    [T0 + 1.5, (T0 * 1000) + 1500, T0 * 10**6 + 1_500_000, T0 * 10**9 + 1_500_000_000,
     f"{T0 + 1.5}",
     "2026-03-04T00:00:01.5Z", "2026-03-04 01:00:01.500000000+01:00", "2026-03-04t00:00:01,5z"],
)  # fmt: skip
def test_every_spelling_of_a_timestamp_is_read(written):
    assert format_time(parse_time(written)) == "2026-03-04T00:00:01.500Z"


@pytest.mark.parametrize(
    "written", ["2026-03-04T00:00:01", "soon", "", -5, True, 1e400, float("nan"), [1], "9" * 500]
)
def test_an_ambiguous_or_broken_timestamp_is_none(written):
    assert parse_time(written) is None


def test_a_zoneless_time_is_used_only_with_a_timezone():
    for zone, clock in ((None, "arrival"), ("Europe/Paris", "device")):
        rig = Rig(timezone=zone, **PLAIN)
        rig.send(1, time="2026-03-04T01:00:00", x=1)
        assert clocks(rig.finish().live()) == [clock]


@pytest.mark.parametrize("error", [3600, 10 * YEAR, -T0 + 60, -3600, -25, -3 * 86400])
def test_a_wrong_clock_falls_back_to_arrival_and_affects_no_other_node(error):
    rig = Rig(**PLAIN)
    for count in range(20):
        rig.send(count * 10, "good", ts=T0 + count * 10, x=count)
        rig.send(count * 10, "wrong", ts=T0 + count * 10 + error, x=count)
    rig.finish()
    assert (values(rig.final("good")), set(clocks(rig.final("good")))) == (
        list(range(20)),
        {"device"},
    )
    wrong = {time: body for time, body in rig.live("wrong").items() if time >= 10}
    assert (values(wrong), set(clocks(wrong))) == (list(range(1, 20)), {"arrival"})
    assert "arrival time" in rig.of("health", "wrong")[-1]["reason"]


def test_a_clock_that_is_put_right_is_believed_again():
    rig = Rig(**PLAIN)
    for count in range(10):
        rig.send(count * 10, ts=count * 10 + (T0 if count >= 5 else 0), x=count)
    assert clocks(rig.finish().live()) == ["arrival"] * 5 + ["device"] * 5
    assert rig.of("health")[-1]["reason"] is None


def test_a_repeat_counts_once_even_after_its_slot_has_closed():
    rig = Rig(**PLAIN)
    for at, taken in ((0, 0), (0.1, 0), (10, 10), (11, 0), (20, 20), (35, 10)):
        rig.send(at, ts=T0 + taken, x=taken)
    assert [body["quality"] for body in rig.finish().final().values()] == [{}] * 3
    assert not rig.of("revised")


def test_a_retained_message_is_a_reading_only_with_a_believable_time():
    rig = Rig(**PLAIN)
    rig.send(100, "stale", retain=True, x=1)
    rig.send(100, "unset", retain=True, ts=5, x=1)
    rig.send(100, "dated", retain=True, ts=T0 + 40, x=1)
    assert {node for node, _, _ in rig.finish().versions} == {"dated"}
    assert values(rig.final("dated"))[0] == 1


def test_a_reading_older_than_the_window_is_rejected():
    rig = Rig(window=10, max_gap="30s", **PLAIN)
    for at in range(0, 300, 10):
        rig.send(at, ts=T0 + at, x=1)
    rig.send(295, ts=T0 + 100, x=2)
    assert [body["reason"] for body in rig.finish().of("rejected")] == ["older than the window"]


@pytest.mark.parametrize("step", [600, 20 * YEAR])
def test_a_step_forward_makes_no_estimates_and_blames_no_node(step):
    rig = Rig(**PLAIN).series([1.0, 2.0, 3.0])
    rig.engine.clock_stepped(T0 + 21, T0 + 21 + step)
    rig.series([4.0, 5.0], start=30 + step).finish()
    assert [value for value in values(rig.live()) if value] in ([1, 2, 3, 4, 5], [1, 2, 3, 3, 4, 5])
    assert [body["state"] for body in rig.of("health")] == ["online"]


def test_a_capture_that_leaps_by_years_makes_no_flood():
    rig = Rig(**PLAIN).series([1.0, 2.0]).series([4.0, 5.0], start=5 * YEAR).finish()
    assert len(rig.live()) <= 5


@pytest.mark.parametrize("step", [100, 20 * YEAR])
def test_a_step_back_starts_a_new_epoch_and_does_not_stall(step):
    rig = Rig(durable=True, **PLAIN).series(range(30))
    rig.engine.clock_stepped(T0 + 291, T0 + 291 - step)
    rig.series([100, 101], start=300 - step)
    rig.restart()
    rig.series([None, 103], start=320 - step).finish()
    live = rig.of("clean")
    assert [body["fields"]["x"] for body in live[:30]] == list(range(30))
    assert [body["fields"]["x"] for body in live[-4:]] == [100, 101, 101, 103]
    assert live[0]["epoch"] != live[-4]["epoch"] == live[-1]["epoch"]


def test_while_the_source_is_down_estimates_say_so_and_no_node_is_blamed():
    rig = Rig(max_gap="50s", **PLAIN).series([1.0, 2.0])
    rig.advance(21).engine.source("down", T0 + 21)
    live = rig.advance(300).live()
    assert live[30]["quality"]["x"]["reason"] == "source unreachable"
    assert [body["state"] for body in rig.of("health")] == ["online"]
    rig.engine.source("live", T0 + 300)
    assert [body["state"] for body in rig.advance(400).of("health")] == ["online", "offline"]


def test_an_hour_of_backlog_is_read_before_its_slots_close():
    rig = Rig(durable=True, **PLAIN)
    for at in (0, 10):
        rig.send(at, ts=T0 + at, x=at)
    rig.now = 3600
    rig.restart(source="backlog")
    for taken in range(20, 3600, 10):
        rig.send(3600 + taken / 1000, ts=T0 + taken, x=taken)
    rig.engine.source("live", T0 + 3604)
    live = rig.advance(3604).live()
    assert (values(live), set(clocks(live))) == (list(range(0, 3600, 10)), {"device"})
    assert not rig.of("revised")


def by_data(*stamps, **stream):
    rig = Rig(clock="data", max_gap="50s", **PLAIN, **stream)
    for stamp in stamps:
        node, time = stamp if isinstance(stamp, tuple) else ("a", stamp)
        rig.send(999_999, node, ts=T0 + time, x=time)
    return rig


def test_under_the_data_clock_only_readings_move_time():
    rig = by_data(0, 10, 20).advance(10**7)
    assert list(rig.live()) == [0, 10]


@pytest.mark.parametrize("stamps", [(0, 10, YEAR, 20, 30, 40, 50), (YEAR, 0, 10, 20, 30, 40, 50)])
def test_a_lone_jump_is_rejected(stamps):
    rig = by_data(*stamps).finish()
    assert values(rig.final()) == [0, 10, 20, 30, 40, 50]
    assert "jumps ahead" in rig.of("rejected")[0]["reason"]


def test_a_second_reading_confirms_a_jump():
    rig = by_data(0, 10, YEAR, YEAR + 10, 2 * YEAR, 3 * YEAR).finish()
    read = {time: body for time, body in rig.final().items() if body["observed"]}
    assert values(read) == [0, 10, YEAR, YEAR + 10, 2 * YEAR, 3 * YEAR]


def test_one_node_cannot_confirm_its_own_jump_while_others_carry_on():
    stamps = [each for time in range(0, 100, 10) for each in (("a", time), ("b", YEAR + time))]
    assert statuses(by_data(("a", -10), *stamps[:-1]).advance(0).live()) == ["measured"] * 10


def test_the_data_clock_comes_back_from_a_false_jump():
    rig = by_data(0, 10, YEAR, YEAR + 10, 20, 30, 40, 50, 60).finish()
    assert [body["fields"]["x"] for body in rig.of("clean")][-3:] == [40, 50, 60]
    assert len(rig.of("rejected")) == 2


@pytest.mark.parametrize("away", ["stopped", "cut off"])
def test_a_backlog_larger_than_memory_allows_is_cleaned_as_it_is_read(away):
    rig = Rig(durable=True, top={"limits": {"waiting": 300}}, outliers=[], imputer="linear")
    for slot in range(5):
        rig.send(slot * 10, ts=T0 + slot * 10, x=slot)
    if away == "cut off":
        rig.engine.source("down", T0 + 45)
        rig.advance(3000)
    rig.now = 3000
    rig.restart(source="backlog")
    for slot in range(5, 300):
        rig.send(3000, ts=T0 + slot * 10, x=slot)
    rig.engine.source("live", T0 + 3000)
    assert values(rig.finish().final())[:300] == list(range(300))
    assert not rig.of("rejected")
    assert bool(rig.of("revised")) == (away == "cut off")
