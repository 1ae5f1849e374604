"""Readings land one to a slot, whatever the sensor's phase."""

import random

import pytest

from engine_rig import T0, Rig, statuses, values
from sensorgate.contracts.batches import Batcher

PLAIN = {"outliers": [], "imputer": "linear"}


@pytest.mark.parametrize("clock", ["wall", "data"])
@pytest.mark.parametrize("seed", range(3))
def test_any_phase_with_jitter_and_late_readings_leaves_no_false_gap(seed, clock):
    rng = random.Random(seed)
    events = []
    phases = [step / 4 for step in range(40)]
    for node, phase in enumerate(phases):
        for count in range(120):
            taken = 100 + count * 10 + phase + rng.uniform(-2.5, 2.5)
            delay = rng.uniform(10, 40) if count > 5 and rng.random() < 0.05 else 0.05
            events.append((taken + delay, node, taken, count))
    rig = Rig(clock=clock, **PLAIN)
    for arrival, node, taken, count in sorted(events):
        rig.send(arrival, f"n{node}", ts=T0 + taken, x=count)
    rig.finish()
    for node in range(len(phases)):
        final = {time: body for time, body in rig.final(f"n{node}").items() if body["observed"]}
        assert values(final) == list(range(120)), f"phase {phases[node]}"
        assert max(final) - min(final) == 1190


@pytest.mark.parametrize("seed", range(3))
def test_untimestamped_sensors_at_any_phase_are_measured_live_in_every_slot(seed):
    rng = random.Random(seed)
    events = [
        (50 + n * 10 + node / 4 + rng.uniform(-2.5, 2.5), node, n)
        for node in range(40)
        for n in range(150)
    ]
    rig = Rig(**PLAIN)
    for arrival, node, count in sorted(events):
        rig.send(arrival, f"n{node}", x=count)
    rig.finish()
    for node in range(40):
        live = rig.live(f"n{node}")
        assert values(live)[:150] == list(range(150))
        assert set(statuses(live)[:150]) == {"measured"}


def test_fields_on_their_own_topics_keep_their_own_phase():
    rig = Rig(topics=["sensors/{node}/{field}"], **PLAIN)
    for count in range(50):
        rig.publish(count * 10 + 1, "sensors/a/x", str(count))
        rig.publish(count * 10 + 5 + (0.4 if count % 2 else -0.4), "sensors/a/y", str(count))
    assert values(rig.finish().final(), "y")[:50] == list(range(50))


def test_a_drifting_sensor_stays_near_its_slots_and_skips_one_per_lap():
    rig = Rig(**PLAIN)
    for count in range(200):
        rig.send(count * 10.2, x=count)
    read = {time: body for time, body in rig.finish().final().items() if body["observed"]}
    assert values(read) == list(range(200))
    assert all(abs(Rig.time(body["observed"]) - time) < 8 for time, body in read.items())
    assert len(rig.final()) - 200 in (3, 4)


def test_a_reading_exactly_on_a_slot_belongs_to_it():
    rig = Rig(**PLAIN)
    for at in (4.9, 14.9, 24.9, 34.9, 50):
        rig.send(at, x=at)
    assert rig.finish().final()[50]["fields"] == {"x": 50}


@pytest.mark.parametrize(("lateness", "closing"), [(None, 10), ("0s", 7.5), ("20s", 27.5)])
def test_a_slot_closes_on_time_whether_or_not_anything_came(lateness, closing):
    rig = Rig(lateness=lateness, **PLAIN).series([1])
    assert not rig.advance(closing - 0.01).live()
    assert rig.engine.due() == T0 + closing
    assert list(rig.advance(closing).live()) == [0]
    assert list(rig.advance(closing + 10).live()) == [0, 10]


def test_several_readings_reduce_to_the_lower_median_or_the_last():
    rig = Rig(**PLAIN)
    for at, x, door in ((0, 4.5, "shut"), (0.3, 1, "open"), (0.6, 9, "open"), (0.9, 2, "shut")):
        rig.send(at, x=x, door=door, same=1)
    body = rig.finish().live()[0]
    assert body["fields"] == {"x": 2, "door": "shut", "same": 1}
    assert body["quality"] == {
        "x": {"status": "measured", "samples": [4.5, 1, 9, 2]},
        "door": {"status": "measured", "samples": ["shut", "open", "open", "shut"]},
    }


def test_a_fast_sensor_fills_every_slot_and_many_samples_are_summed_up():
    rig = Rig(**PLAIN)
    for count in range(600):
        rig.send(count / 3, x=count)
    samples = [body["quality"]["x"]["samples"] for body in rig.finish().live().values()]
    assert [each["count"] for each in samples[2:-1]] == [30] * (len(samples) - 3)
    assert all(each["max"] - each["min"] == 29 for each in samples[2:-1])
    assert [notice.event for notice in rig.notices] == ["the period does not fit the sensors"]


@pytest.mark.parametrize(("sparse_until", "warnings"), [(900, 0), (4000, 1)])
def test_a_spell_of_losses_does_not_blame_the_period_unless_it_lasts(sparse_until, warnings):
    rig = Rig(**PLAIN)
    for slot in [*range(640), *range(640, sparse_until, 4)]:
        rig.send(10 * slot, x=slot % 7)
    assert [notice.event for notice in rig.finish().notices] == [
        "the period does not fit the sensors"
    ] * warnings


def test_readings_keep_their_digits_and_types():
    sent = {
        "f": 0.1 + 0.2,
        "whole": 3.0,
        "i": 7,
        "big": 2**60 + 1,
        "yes": True,
        "word": "007",
        "tiny": 1e-300,
    }
    rig = Rig(**PLAIN)
    rig.send(0, **sent, other=1)
    rig.send(10, **sent)  # `other` is estimated, so this message is built from the window
    for body in rig.finish().live().values():
        assert [(body["fields"][key], type(body["fields"][key])) for key in sent] == [
            (v, type(v)) for v in sent.values()
        ]


def test_after_max_gap_a_node_gets_one_missing_message_and_is_quiet_until_it_reports():
    rig = Rig(max_gap="30s", **PLAIN).series([1.0, 2.0]).series([3.0], start=500).finish()
    assert dict(zip(rig.live(), statuses(rig.live()), strict=True)) == {
        0: "measured",
        10: "measured",
        20: "imputed",
        30: "imputed",
        40: "imputed",
        50: "missing",
        500: "measured",
    }
    assert [body["state"] for body in rig.of("health")] == ["online", "offline", "online"]


def test_batches_take_the_place_of_single_messages_and_fit_a_packet():
    rig = Rig(top={"upstream": {"batch": True, "max_packet": 2000}}, **PLAIN)
    for at in (0, 20):
        for node in range(30):
            rig.send(at, f"n{node}", x=at)
    rig.engine.finish()
    batched = Batcher("sensorgate", 2000).batch(rig.engine.drain())
    messages = [each for each in batched if each.kind not in ("health", "series", "event")]
    assert {each.topic for each in messages} == {"sensorgate/batch/lab"}
    assert all(len(each.payload) + len(each.topic) < 2000 for each in messages)
    assert sum(each.payload.count(b'"revision"') for each in messages) == 120
