"""Each reading of a backlog gets its own slot, whether or not it has a timestamp."""

import json
from datetime import UTC, datetime

import pytest

from engine_rig import T0, Rig, statuses, values

PLAIN = {"outliers": [], "imputer": "linear"}


def read(view):
    """By time: the value and the clock of each slot that has a reading."""
    return {
        time: (body["fields"]["x"], body["observed"]["clock"])
        for time, body in view.items()
        if body["observed"]
    }


def by_device(times):
    return {time: (time, "device") for time in times}


def stamped(rig, pairs, node="a"):
    for arrival, taken in pairs:
        rig.send(arrival, node, ts=T0 + taken, x=taken)
    return rig


def on_time(times):
    return [(time, time) for time in times]


@pytest.mark.parametrize("proven", [False, True])
@pytest.mark.parametrize("pause_after", [0, 1, 2, 10])
@pytest.mark.parametrize("pause", [10, 25])
def test_a_pause_does_not_make_a_backlog_a_wrong_clock(proven, pause_after, pause):
    if not proven and (pause_after, pause) == (0, 10):
        pause += 1  # two readings a period apart, with the same lag, are what a wrong clock sends
    rig = stamped(Rig(**PLAIN), on_time([0, 10]) if proven else [])
    taken = range(20, 500, 10)
    stamped(rig, [(900 + at / 100 + pause * (at > pause_after), t) for at, t in enumerate(taken)])
    assert read(rig.finish().final()).items() >= by_device(taken).items()


@pytest.mark.parametrize("a_period", [1, 1.25, 2])
def test_a_queue_that_drains_slowly_keeps_its_times(a_period):
    rig = stamped(Rig(**PLAIN), on_time(range(0, 50, 10)))
    taken = range(50, 500, 10)
    stamped(rig, [(max(t, 150 + 10 * at / a_period), t) for at, t in enumerate(taken)])
    assert read(rig.finish().final()) == by_device(range(0, 500, 10))
    assert {body["reason"] for body in rig.of("health")} == {None}


@pytest.mark.parametrize("bad", [12, T0 + 10**6, "soon"])
def test_one_bad_stamp_costs_one_reading_its_time_and_nothing_else(bad):
    rig = stamped(Rig(**PLAIN), on_time([0, 10]))
    rig.send(403, ts=bad, x=-1)
    stamped(rig, [(404 + t / 1000, t) for t in range(20, 400, 10)])
    assert read(rig.finish().final()) == by_device(range(0, 400, 10)) | {400: (-1, "arrival")}
    assert rig.final()[400]["observed"]["device"]
    assert {body["reason"] for body in rig.of("health")} == {None}


@pytest.mark.parametrize("step", [-3600, -100, 3600])
def test_a_clock_that_steps_misplaces_no_reading(step):
    rig = Rig(durable=True, **PLAIN)
    for at in range(0, 400, 10):
        rig.send(at, ts=T0 + at + step * (at >= 200), x=at)
        if at in (200, 210):
            rig.restart()
    assert values(rig.finish().final()) == list(range(0, 400, 10))
    assert rig.of("health")[-1]["clock"] == "arrival"


def test_a_clock_that_is_wrong_from_its_first_reading_misplaces_none():
    rig = Rig(**PLAIN)
    for at in range(0, 100, 10):
        rig.send(at, ts=T0 + at - 3600, x=at)
    assert read(rig.finish().final()) == {at: (at, "arrival") for at in range(0, 100, 10)}
    assert rig.final()[0]["observed"]["device"] == "2026-03-03T23:00:00Z"


def test_a_logger_that_uploads_at_the_same_time_each_round_keeps_its_stamps():
    rig = Rig(**PLAIN)
    for start in range(0, 500, 100):
        rows = [{"ts": T0 + t, "x": t} for t in range(start, start + 100, 10)]
        rig.publish(start + 130, "sensors/a", json.dumps(rows))
    assert read(rig.finish().final()) == by_device(range(0, 500, 10))


def test_a_stored_stretch_from_an_unset_clock_ends_at_its_arrival():
    rig = Rig(**PLAIN)
    rig.publish(100, "sensors/a", json.dumps([{"ts": 500 + t, "x": t} for t in (0, 10, 20)]))
    assert read(rig.finish().final()) == {80 + t: (t, "inferred") for t in (0, 10, 20)}


@pytest.mark.parametrize(("policy", "lag"), [("device", 0), ("arrival", 300)])
def test_the_configuration_can_settle_which_clock_is_used(policy, lag):
    rig = stamped(Rig(timestamps=policy, **PLAIN), [(t + 300, t) for t in range(0, 100, 10)])
    assert read(rig.finish().final()) == {t + lag: (t, policy) for t in range(0, 100, 10)}


def local(time, hours):
    return datetime.fromtimestamp(T0 + time + 3600 * hours, UTC).replace(tzinfo=None).isoformat()


def test_the_offset_of_a_clock_with_no_zone_is_learned_and_places_its_backlog():
    rig = Rig(durable=True, **PLAIN)
    for at in (0, 10, 20):
        rig.send(at, time=local(at, 5.5), x=at)
    rig.now = 300
    rig.restart(source="backlog")
    for at in (30, 40, 200):
        rig.send(300, time=local(at, 5.5), x=at)
    rig.engine.source("live", T0 + 301)
    assert read(rig.finish().final()) == by_device([10, 20, 30, 40, 200]) | {0: (0, "arrival")}


@pytest.mark.parametrize("change", [1, -1])
def test_a_clock_with_no_zone_follows_summer_time(change):
    rig = Rig(**PLAIN)
    for at in range(0, 200, 10):
        rig.send(at, time=local(at, 1 + change * (at >= 100)), x=at)
    assert values(rig.finish().final()) == list(range(0, 200, 10))
    assert rig.final()[190]["observed"]["clock"] == "device"


def away(missed, beat=10, crash=False, topics=("sensors/a",)):
    """Eight live readings with no time, a stop, the broker's queue, and three more live ones."""
    rig = Rig(durable=True, topics=["sensors/{node}", "more/{node}"], **PLAIN)

    def send(at, number):
        for topic, field in zip(topics, "xy", strict=False):
            rig.publish(at, topic, json.dumps({field: number}))

    for number in range(8):
        send(number * beat + 1, number)
    back = rig.now = 30 * beat + 0.6 * beat
    rig.restart(source="backlog")
    for order, number in enumerate(missed):
        send(back + order / 100, number)
        if crash and order == 5:
            rig.restart(source="backlog")
    rig.engine.source("live", T0 + back + 0.5)
    rig.advance(back + 0.5)
    for number in range(31, 34):
        send(number * beat + 1, number)
    return rig.finish()


@pytest.mark.parametrize("crash", [False, True])
def test_a_backlog_with_no_times_is_spread_over_the_silence_that_it_fits(crash):
    rig = away(range(8, 31), crash=crash, topics=("sensors/a", "more/a"))
    assert values(rig.live()) == values(rig.live(), "y") == list(range(34))
    clocks = [clock for _, clock in read(rig.live()).values()]
    assert clocks == ["arrival"] * 8 + ["inferred"] * 23 + ["arrival"] * 3


def test_a_node_that_reports_at_its_own_rate_is_spread_at_that_rate():
    placed = read(away(range(8, 31), beat=30).final())
    assert {time: value for time, (value, _) in placed.items()} == {30 * n: n for n in range(34)}


def test_of_a_backlog_that_does_not_fit_the_newest_is_the_current_reading():
    rig = away(range(8, 15))
    [body] = [each for each in rig.final().values() if "samples" in each["quality"].get("x", {})]
    assert body["quality"]["x"]["samples"] == [*range(8, 15), 31]
    assert body["fields"]["x"] == 31


@pytest.mark.parametrize(("burst", "spread"), [([5, 6, 7], True), ([7, 7, 7], False)])
def test_a_devices_own_queue_is_spread_but_copies_of_one_reading_are_not(burst, spread):
    rig = Rig(**PLAIN).series(range(5))
    for order, value in enumerate(burst):
        rig.send(70 + order / 100, x=value)
    expected = "measured" if spread else "imputed"
    assert statuses(rig.finish().final())[5:] == [expected, expected, "measured"]


@pytest.mark.parametrize("drops_at", [None, 1000])
def test_a_source_that_is_away_for_longer_than_the_window_loses_nothing(drops_at):
    rig = stamped(Rig(window=16, max_gap="50s", **PLAIN), on_time(range(0, 60, 10)))
    rig.engine.source("down", T0 + 55)
    rig.advance(2000).engine.source("backlog", T0 + 2000)
    for taken in range(60, 2000, 10):
        stamped(rig, [(rig.now + 0.01, taken)])
        if taken == drops_at:
            rig.engine.source("down", T0 + rig.now)
            rig.advance(rig.now + 20).engine.source("backlog", T0 + rig.now)
    rig.engine.source("live", T0 + rig.now)
    assert read(rig.finish().final()) == by_device(range(0, 2000, 10))
    assert not rig.of("rejected")


@pytest.mark.parametrize("history", [False, True])
def test_every_reading_near_the_windows_edge_is_published_or_accounted_for(history):
    rig = Rig(window=10, max_gap="30s", history=history, **PLAIN)
    stamped(rig, on_time(range(0, 300, 10)), "clock")
    taken = range(100, 260, 10)
    rig.publish(291, "sensors/a", json.dumps([{"ts": T0 + t, "x": t} for t in taken]))
    published = list(read(rig.advance(400).final()))
    rejected = [json.loads(body["payload"])["fields"]["x"] for body in rig.of("rejected")]
    overdue = rig.engine.take_spans()["lab"].overdue
    if history:
        assert (rejected, overdue.nodes) == ([], {"a"})
        rejected = list(range(round(overdue.first - T0), round(overdue.last - T0) + 1, 10))
    assert published
    assert rejected + published == list(taken)


def test_readings_that_are_too_old_are_not_subject_to_the_cap_on_rejections():
    rig = Rig(top={"limits": {"rejections": 3}}, window=10, max_gap="30s", **PLAIN)
    rig.publish(9000, "sensors/a", json.dumps([{"ts": T0 + t, "x": t} for t in range(0, 900, 10)]))
    assert len(rig.of("rejected")) == 90


def test_a_late_reading_equal_to_the_slots_value_still_counts():
    rig = stamped(Rig(reporting="on_change", **PLAIN), on_time([0]), "clock")
    for arrival, taken, door in ((10, 10, "closed"), (50, 12, "open"), (51, 14, "closed")):
        rig.send(arrival, ts=T0 + taken, x=door)
    assert set(values(rig.advance(100).final())) == {"closed"}


def test_a_rare_word_shows_in_a_busy_slot():
    rig = Rig(**PLAIN)
    for count in range(40):
        rig.send(count / 10, x="jam" if count == 7 else ("idle", "run")[count % 2])
    words = rig.finish().final()[0]["quality"]["x"]["samples"]["words"]
    assert words == {"idle": 20, "run": 19, "jam": 1}
