"""What a stream keeps when its records are damaged, its settings change or it gets a new stage."""

from functools import partial

import pytest
from msgspec.structs import replace

from engine_rig import T0, Rig, values
from sensorgate.api import Ints, Memory, per_series
from sensorgate.contracts.epochs import order
from sensorgate.engine.stages.base import Stage

PLAIN = {"outliers": [], "imputer": "linear"}
OTHER = {"topics": ["other/{node}"], "period": "10s", **PLAIN}


def two_streams(**top):
    streams = {"lab": {"topics": ["sensors/{node}"], "period": "10s", **PLAIN}, "other": OTHER}
    rig = Rig({"streams": streams, **top}, durable=True)
    for at in range(0, 50, 10):
        rig.send(at, x=at)
        rig.publish(at, "other/b", f'{{"x": {at}}}')
    return rig.collect()


def epochs(rig, node):
    return [body["epoch"] for body in rig.of("clean", node)]


@pytest.mark.parametrize("part", ["head", "config", "log", "health"])
def test_a_stream_that_cannot_be_restored_costs_only_its_own_window(part):
    rig = two_streams()
    key = min(key for key in rig.store if key[:2] == ("lab", part))
    rig.store[key] = replace(rig.store[key], value=b"\xc1 damaged")
    rig.restart()
    rig.restart()
    rig.send(50, x=50)
    rig.finish()
    assert values(rig.live("a")) == list(range(0, 60, 10))
    assert len(set(epochs(rig, "b"))) == 1
    assert epochs(rig, "a")[0] != epochs(rig, "a")[-1]
    assert [each.details["stream"] for each in rig.notices if each.level == "error"] == ["lab"]


def test_records_may_come_in_any_order_of_parts():
    rig = two_streams()
    rig.order = lambda key: (key[0], [-ord(letter) for letter in key[1]], key[2])
    rig.restart()
    assert values(rig.finish().live("a")) == list(range(0, 50, 10))
    assert len(set(epochs(rig, "a"))) == 1


def test_a_stream_that_is_removed_with_home_assistant_on_takes_only_its_own_entities():
    rig = two_streams(homeassistant=True)
    del rig.top["streams"]["other"]
    rig.restart()
    rig.finish()
    discovery = {topic: body for _, topic, body in rig.messages if topic.endswith("/config")}
    assert {"other" in topic for topic, body in discovery.items() if body} == {False}
    assert values(rig.live("b")) == list(range(0, 50, 10))
    assert len(set(epochs(rig, "a"))) == 1


def test_each_new_epoch_sorts_after_the_last_even_if_the_clock_goes_back():
    rig = Rig(durable=True, **PLAIN).series([1, 2], start=1000)
    rig.engine.clock_stepped(T0 + 1011, T0)
    rig.series([3, 4]).restart(period="5s")
    made = list(dict.fromkeys(epochs(rig.series([5], start=20).finish(), "a")))
    assert len(made) == 3
    assert made == sorted(made) == sorted(made, key=order)


@pytest.mark.parametrize(
    "ignoring", [{"nodes": {"a": {"ignore": True}}}, {"fields": {"x": {"ignore": True}}}]
)
def test_ignoring_takes_effect_at_once_and_undoing_it_reuses_no_revision(ignoring):
    rig = Rig(durable=True, **PLAIN).series([1, 2, 3])
    rig.restart(**ignoring)
    rig.series([4, 5], start=30).restart()
    rig.restart(nodes={}, fields={})
    rig.send(50, ts=T0 + 50, x=6)
    rig.send(51, ts=T0 + 10, x=99)
    assert values(rig.finish().live()) == [1, 2, 6]  # the rig checks the revisions


def test_slots_that_are_sealed_are_left_to_the_history():
    rig = Rig(durable=True, history=True, **PLAIN).series([1.0, 2.0]).advance(45)
    rig.engine.seal("lab", T0 + 20)
    rig.restart()
    rig.send(46, ts=T0 + 46, x=6.0)
    rig.send(47, ts=T0 + 20, x=9.0)
    assert rig.engine.report()[0].final_through == T0 + 20
    assert {rig.time(body) for body in rig.finish().of("revised")} == {30, 40}
    assert rig.engine.take_spans()["lab"].overdue.count == 1


class Seen(Memory):
    readings: Ints = per_series(0)


class Counting(Stage):
    """A whole stage, with each sort of state."""

    name = "counting"
    saved_type = int

    def __init__(self, made, state):
        super().__init__(state)
        self.memory = Seen()
        self.slots = 0
        made.append(self)

    def run(self, closing):
        self.memory.readings[closing.columns] += 1
        self.slots += 1

    def save(self):
        return self.slots

    def restore(self, saved):
        self.slots = saved


def test_a_new_stage_needs_no_other_code_to_be_stored_and_evicted():
    made = []
    rig = Rig(durable=True, stages=[partial(Counting, made)], **PLAIN).series([1, 2, 3]).advance(31)
    rig.restart()
    assert (made[-1].slots, made[-1].memory.readings.tolist()) == (3, [3])
    rig.restart(nodes={"a": {"ignore": True}})
    assert made[-1].memory.readings.tolist() == [0]


def test_a_burst_of_strays_gives_its_room_back_and_the_stream_carries_on():
    rig = Rig(durable=True, settle=2, max_gap="30s", aggregators=["summary"])
    for step in range(140):
        rig.send(step * 10, **({"x": step % 7} if step != 130 else {}), word="on")
        for stray in range(300 * (step == 20)):
            rig.send(200, f"stray{stray}", rssi=-90, name="phone")
        if step % 10 == 5:
            rig.collect()
        if step == 125:
            rig.restart()
    assert len(rig.engine._streams["lab"].state.layout.columns) == 2
    assert rig.finish().final()[1300]["quality"]["x"]["method"] == "auto"
    assert not [notice for notice in rig.notices if notice.level != "info"]
