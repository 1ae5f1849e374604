"""The retry policy, against a broker made of a few rules and a clock that the test moves."""

import itertools
import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from delivery_rig import Queues
from sensorgate.daemon.delivery.dispatch import Dispatch
from sensorgate.daemon.delivery.parcels import EVENTS, GATHERED, MAIN, YIELDING, Latest, Letter

RECONNECTION = 1.0  # seconds


class Broker:
    """`judge` says what becomes of a payload: take, refuse, quota, hang up or too large."""

    def __init__(self, outbox, judge=lambda text: "take", window=10):
        self.now = 0.0
        self.judge = judge
        self.taken = []
        self.tries = []
        self.hang_ups = 0
        self.dispatch = Dispatch("upstream", "status", outbox, outbox.counters, lambda: self.now)
        self.dispatch.set_status(b"status")
        self.dispatch.connected(session_kept=True)
        self._outbox = outbox
        self._window = window
        self._tickets = itertools.count()
        self._flying = []

    def run(self, seconds):
        end = self.now + seconds
        while self.now <= end:
            wake_at = self.dispatch.fill(self._window, self._receive)
            if self._flying:
                self._answer()
            else:
                self._outbox.commit()
                self.now = wake_at
        self.now = end
        return self

    def of(self, topics):
        return [text for text in self.taken if text != "status" and text[0] in topics]

    def _receive(self, letter, retain):
        text = letter.payload.decode()
        if (verdict := self.judge(text)) == "too large":
            raise ValueError(verdict)
        self.tries.append((self.now, text))
        self._flying.append((next(self._tickets), text, verdict))
        return self._flying[-1][0]

    def _answer(self):
        flying = self._flying
        self._flying = []
        for ticket, text, verdict in flying:
            if verdict == "hang up":
                self.hang_ups += 1
                self.dispatch.disconnected(hung_up=True)
                self.now += RECONNECTION
                self.dispatch.connected(session_kept=True)
                return
            if verdict == "take":
                self.taken.append(text)
                self.dispatch.accepted(ticket)
            else:
                self.dispatch.refused(ticket, verdict, over_quota=verdict == "quota")


def numbered(topics, count):
    return [f"{topic}{number}" for number in range(count) for topic in topics]


def denying(start, verdict="refuse"):
    return lambda text: verdict if text.startswith(start) else "take"


def test_latest_values_go_first_then_events_readings_and_revisions(outbox):
    outbox.put(YIELDING, "r0")
    outbox.put(MAIN, "a0", "a1")
    outbox.put(GATHERED, "g0")
    outbox.put(EVENTS, "e0")
    outbox.commit(lambda: outbox.set_latest(Latest("upstream", "h", b"h0")))
    assert Broker(outbox).run(1).taken == ["status", "h0", "e0", "g0", "a0", "a1", "r0"]
    assert outbox.size == 0


def test_the_rate_is_kept(outbox):
    outbox.put(MAIN, *numbered("a", 100))
    broker = Broker(outbox)
    broker.dispatch.rate = 10
    assert len(broker.run(5).taken) == pytest.approx(50, abs=2)


@pytest.mark.parametrize("verdict", ["refuse", "quota"])
def test_a_broker_that_refuses_everything_for_hours_loses_nothing_and_is_asked_seldom(
    outbox, verdict
):
    outbox.put(MAIN, *numbered("ab", 20))
    outbox.put(EVENTS, *numbered("e", 3))
    broker = Broker(outbox, lambda text: verdict).run(6 * 3600)
    assert len([when for when, _ in broker.tries if when > 5 * 3600]) < 3 * 3600 / 15
    assert verdict in broker.dispatch.refusal
    broker.judge = lambda text: "take"
    broker.run(20)
    assert [broker.of(topic) for topic in "abe"] == [
        *(numbered(topic, 20) for topic in "ab"),
        numbered("e", 3),
    ]
    assert "status" in broker.taken
    assert (outbox.counters["set_aside"], broker.dispatch.refusal) == (0, None)


@pytest.mark.parametrize("verdict", ["refuse", "hang up", "too large"])
def test_one_bad_message_is_set_aside_and_offered_ever_more_seldom(outbox, verdict):
    outbox.put(MAIN, *numbered("ab", 9))
    broker = Broker(outbox, denying("a3", verdict)).run(60)
    assert set(broker.of("ab")) == set(numbered("ab", 9)) - {"a3"}
    assert (outbox.waiting(), outbox.aside(), outbox.counters["set_aside"]) == (0, 1, 1)
    broker.run(10 * 3600)
    assert len([when for when, text in broker.tries if text == "a3" and when > 5 * 3600]) <= 6
    broker.judge = lambda text: "take"
    assert "a3" in broker.run(3601).taken
    assert outbox.size == 0


def test_a_topic_that_the_broker_hangs_up_on_costs_few_reconnections(outbox):
    outbox.put(MAIN, *numbered("ab", 200))
    broker = Broker(outbox, denying("a", "hang up")).run(60)
    assert broker.of("b") == numbered("b", 200)
    assert outbox.aside() == 200
    assert broker.hang_ups < 15


def test_latest_values_that_old_rules_forbid_cost_few_reconnections(outbox):
    outbox.put(MAIN, *numbered("a", 5))
    broker = Broker(outbox, denying("x", "hang up"))
    for number in range(200):
        broker.dispatch.retained.add(f"series/lab/{number}", b"x%d" % number)
    assert broker.run(120).of("a") == numbered("a", 5)
    assert broker.run(86400).hang_ups < 100
    broker.judge = lambda text: "take"
    assert len(set(broker.run(3601).of("x"))) == 200


def test_a_node_whose_name_the_broker_hangs_up_on_soon_lets_the_others_through(outbox):
    outbox.put(MAIN, *numbered("xa", 50))
    broker = Broker(outbox, denying("x", "hang up"))
    for kind in ("health", "series"):
        broker.dispatch.retained.add(f"{kind}/lab/x", b"x")
    assert broker.run(12 * RECONNECTION).of("a") == numbered("a", 50)


def test_an_older_latest_value_never_replaces_a_newer(outbox):
    broker = Broker(outbox)
    sent = []
    for payload in (b"h0", b"h1"):
        broker.dispatch.retained.add("h", payload)
        broker.dispatch.fill(10, lambda letter, retain: sent.append(letter) or -len(sent))
    broker.dispatch.disconnected(hung_up=False)
    broker.dispatch.connected(session_kept=True)
    assert broker.run(1).of("h") == ["h1"]


@pytest.mark.parametrize("verdict", ["refuse", "hang up"])
def test_refused_events_wait_in_order_and_hold_up_nothing_else(outbox, verdict):
    outbox.put(EVENTS, *numbered("ef", 5))
    outbox.put(MAIN, *numbered("a", 5))
    broker = Broker(outbox, denying("e", verdict)).run(3600)
    assert (broker.of("f"), broker.of("a")) == (numbered("f", 5), numbered("a", 5))
    assert len([text for _, text in broker.tries if text[0] == "e"]) < 30
    assert broker.dispatch.refusal
    broker.judge = lambda text: "take"
    outbox.put(EVENTS, "e5")
    assert broker.run(301).of("e") == numbered("e", 6)
    assert outbox.counters["set_aside"] == 0


def test_events_of_different_nodes_keep_their_order_too(outbox):
    events = ["e0", "e1", "f0", "e2", "g0", "f1"]
    outbox.put(EVENTS, *events)
    assert Broker(outbox).run(1).of("efg") == events


def test_after_the_farewell_nothing_else_is_sent(outbox):
    outbox.put(MAIN, "a0")
    broker = Broker(outbox)
    broker.dispatch.leave(b"gone")
    assert broker.run(10).taken == ["gone"]
    assert broker.dispatch.fill(10, None) == math.inf


def test_a_pack_counts_as_the_messages_in_it(outbox):
    outbox.put(MAIN, Letter("p", b"p0", messages=500))
    assert outbox.waiting() == 500
    Broker(outbox).run(1)
    assert outbox.waiting() == 0


@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(["take", "take", "refuse", "quota", "hang up"]), max_size=60))
def test_whatever_a_broker_does_all_arrives_and_events_in_order(tmp_path_factory, verdicts):
    outbox = Queues(tmp_path_factory.mktemp("store"))
    outbox.put(MAIN, *numbered("ab", 8))
    outbox.put(EVENTS, *numbered("ef", 8))
    script = iter(verdicts)
    broker = Broker(outbox, lambda text: next(script, "take"), window=4).run(30 * 86400)
    assert sorted(broker.of("ab")) == sorted(numbered("ab", 8))
    assert [broker.of(topic) for topic in "ef"] == [numbered(topic, 8) for topic in "ef"]
    assert outbox.size == 0
    outbox.store.close()
