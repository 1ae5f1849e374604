"""The crash policy alone. Time is whatever each test says it is."""

from collections import Counter

import pytest

from sensorgate.daemon.supervisor.crash_policy import CrashPolicy, Death
from sensorgate.daemon.worker.beacon import Scene

IMPUTER = "lab/imputer/mine"
DECODER = "lab/decoder/mine"
HOUR = 3600


@pytest.fixture
def policy():
    return CrashPolicy(first_ban=60, counters=Counter())


def death(label=None, message=None, topic=None, kind="crash", **more):
    return Death(kind, "crashed", Scene(label=label, message=message), topic=topic, **more)


def ban_length(policy, now):
    """Crashes the imputer, and finds when it is let back."""
    assert policy.died(death(IMPUTER), now)
    minute = next(each for each in range(999) if policy.plugins.lift_expired(now + 60 * each))
    return 60 * minute


def test_a_plugin_is_benched_twice_as_long_each_time_until_it_has_long_behaved(policy):
    now = 0
    lengths = []
    for _ in range(11):
        lengths.append(ban_length(policy, now))
        now += lengths[-1]
    assert lengths == [*(60 * 2**step for step in range(9)), 6 * HOUR, 6 * HOUR]
    assert ban_length(policy, now + 7 * HOUR) == 60
    assert policy.start_at == policy.failures == 0


def test_a_decoder_costs_the_message_then_the_topic_and_last_itself(policy):
    for index in range(3):
        assert not policy.topics.active()
        policy.died(death(DECODER, (1, index), "evil"), now=index)
    assert list(policy.poison) == [(1, 0), (1, 1), (1, 2)]
    assert list(policy.topics.active()) == ["evil"]

    policy.died(death(DECODER, (2, 0), "second"), now=10)
    assert not policy.plugins.active()
    policy.died(death(DECODER, (2, 1), "third"), now=11)
    assert list(policy.plugins.active()) == [DECODER]

    policy.progressed(last_batch=1)
    assert list(policy.poison) == [(2, 0), (2, 1)]


def test_a_decoders_rare_crashes_never_add_up(policy):
    for number in range(20):
        policy.died(death(DECODER, (number, 0), f"topic{number % 3}"), now=number * HOUR)
    assert not policy.plugins.active()
    assert not policy.topics.active()


def test_a_kill_from_outside_is_blamed_only_the_third_time_in_one_plugin(policy):
    assert [policy.died(death(IMPUTER, kind="killed"), 0) for _ in range(3)] == [False, False, True]
    assert not any(policy.died(death(kind="killed"), 0) for _ in range(50))
    assert policy.records == "trusted"


def test_restarts_come_ever_later_until_work_is_done(policy):
    waits = []
    for _ in range(11):
        policy.died(death(busy=False), now=1000)
        waits.append(round(policy.start_at - 1000, 1))
    assert waits == [0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 30, 30]
    assert policy.records == "trusted"
    policy.progressed(0)
    policy.died(death(), now=2000)
    assert policy.start_at == pytest.approx(2000.1)
    assert policy.failures == 1


def test_the_engine_gets_a_second_try_at_a_message(policy):
    assert not policy.died(death(message=(1, 5), topic="odd"), 0)
    assert not policy.poison
    assert policy.died(death(message=(1, 5), topic="odd"), 0)
    assert list(policy.poison) == [(1, 5)]


def test_an_engine_that_always_dies_gives_up_its_records_by_steps_and_no_message(policy):
    states = []
    for number in range(12):
        policy.died(death(message=(1, number // 2), topic="any"), 0)
        states.append(policy.records)
    assert states == ["trusted"] * 5 + ["doubted"] * 6 + ["to be wiped"]
    assert not policy.poison


def test_memory_is_laid_on_the_plugin_that_took_it_and_never_costs_the_records(policy):
    leak = Scene(label="lab/outlier/innocent", peak_at_entry=990, hog=IMPUTER, hog_bytes=600)
    assert policy.died(Death("memory", "used too much", leak, 1010, 1000), 0)
    assert list(policy.plugins.active()) == [IMPUTER]

    crowded = leak._replace(hog_bytes=10)
    for _ in range(20):
        assert not policy.died(Death("memory", "used too much", crowded, 1010, 1000), 0)
    assert policy.records == "trusted"
