"""Senders that share a topic are told apart with no setting, and one sender is never split."""

import math
import random
from collections import defaultdict
from itertools import accumulate, chain

import msgspec
import pytest

from device_rig import Stream
from engine_rig import T0, Rig, statuses, values
from household import iso

LEVELS = 21, 4, 60
LABELS = {
    "device_id": ("device_id", ["d1", "d2", "d3"]),
    "a place": ("location", ["loft", "cellar", "flue"]),
    "an id": ("id", ["a1f", "b2e", "c3d"]),
    "a numbered id": ("id", [1, 2, 3]),
    "a channel": ("channel", [1, 2, 3]),
    "a type": ("type", ["grid", "pv", "load"]),
    "a radio's address": ("from", [3735928559, 1234567890, 77]),
    "an unusual word": ("wo", ["kueche", "bad", "flur"]),
    "an unusual number": ("fuehler", [1, 2, 3]),
}
TIMES = {
    "together": lambda sender: range(sender, 900, 60),
    "spread": lambda sender: range(20 * sender, 900, 60),
    "fast": lambda sender: range(3 * sender, 300, 10),
    "at three rates": lambda sender: range(7 * sender, 900, (60, 300, 20)[sender]),
    "one a period": lambda sender: range(60 * sender, 1500, 180),
    "joining": lambda sender: range(383 * sender, 1200, 60),
    "with a loss": lambda sender: [time for time in range(sender, 900, 60) if time != 120],
}


def reading(time, level, chance):
    return round(level + math.sin(time / 2500) + chance.gauss(0, 0.05), 2)


def heard(sent):
    """By node, the readings of messages that are each a time and a payload."""
    stream = Stream()
    found = [stream.hear("s/a", body, time) for time, body in sorted(sent, key=lambda at: at[0])]
    nodes = defaultdict(list)
    for each in chain(*found, stream.wait()):
        if each.fields:
            nodes[each.node].append(each.fields)
    assert sum(map(len, nodes.values())) == len(sent)
    return nodes


def senders_by_node(nodes):
    return {
        node: {min(LEVELS, key=lambda level: abs(level - each["t"])) for each in readings}
        for node, readings in nodes.items()
    }


@pytest.mark.parametrize("times", TIMES)
@pytest.mark.parametrize("label", LABELS)
def test_no_reading_goes_out_as_another_senders(label, times):
    chance = random.Random(1)
    key, names = LABELS[label]
    sent = [
        (time + chance.random() / 2, {key: name, "t": reading(time, LEVELS[sender], chance)})
        for sender, name in enumerate(names)
        for time in TIMES[times](sender)
    ]
    found = senders_by_node(heard(sent))
    assert all(len(senders) == 1 for senders in found.values()), found
    if times == "together" and label != "an unusual number":
        assert found == {f"a/{name}": {level} for name, level in zip(names, LEVELS, strict=True)}
    if times == "joining":
        assert found == {"a": {21}, f"a/{names[1]}": {4}, f"a/{names[2]}": {60}}


def test_two_keys_may_be_needed_and_many_senders_are_no_counter():
    sent = [
        (60 * turn + number, {"ort": "xy"[number // 2], "art": "pq"[number % 2], "t": 9.5 * number})
        for turn in range(9)
        for number in range(4)
    ]
    levels = [{each["t"] for each in own} for own in heard(sent).values()]
    assert sorted(levels, key=min) == [{0}, {9.5}, {19}, {28.5}]
    crowd = [
        (60 * turn + number / 4, {"id": number, "t": number + turn / 50})
        for turn in range(6)
        for number in range(100)
    ]
    assert set(heard(crowd)) == {f"a/{number}" for number in range(100)}


def test_a_backlog_is_judged_by_its_own_times_and_a_list_by_itself():
    sent = [
        (
            number / 1000,
            {"time": iso(30 * number - 900), "wo": "xy"[number % 2], "t": LEVELS[number % 2]},
        )
        for number in range(12)
    ]
    assert senders_by_node(heard(sent)) == {"a": {21}, "a/x": {21}, "a/y": {4}}
    both = Stream().hear("s/a", [{"wo": "x", "t": 21}, {"wo": "y", "t": 4}])
    assert [(each.node, each.fields) for each in both] == [("a/x", {"t": 21}), ("a/y", {"t": 4})]


def test_senders_of_words_are_told_apart_but_not_senders_of_different_fields():
    doors = [(0, {"id": "front", "state": "open"}), (4000, {"id": "back", "state": "closed"})]
    assert heard(doors)["a/back"] == [{"state": "closed"}]
    parts = [
        (30 * number, {"sensor": ["dht", "bmp"][number % 2], "hp"[number % 2]: number})
        for number in range(20)
    ]
    assert set(heard(parts)) == {"a"}


ONE_SENDER = {
    "a counter": lambda step, chance: {"id": step},
    "a counter that wraps": lambda step, chance: {"id": step % 8},
    "an unusual counter": lambda step, chance: {"n": step % 4},
    "a message id": lambda step, chance: {"id": f"{chance.getrandbits(64):x}-1"},
    "a status": lambda step, chance: {"lage": chance.choice(["gut", "mies"])},
    "a status in turns": lambda step, chance: {"pump": ["on", "off"][step % 2], "w": step % 2},
    "a status with a level": lambda step, chance: {"lage": "xy"[step // 5 % 2], "w": step // 5 % 2},
    "a programme": lambda step, chance: {"phase": "xy"[step // 7 % 2], "w": step // 7 % 2},
    "firmware": lambda step, chance: {"sw": "r1" if step < 20 else "r2"},
    "a radio channel": lambda step, chance: {"channel": chance.randrange(8)},
    "an access point": lambda step, chance: {"wifi": {"mac": "pq"[step % 2]}},
    "a kind of message": lambda step, chance: {"type": chance.choice(["a", "a", "a", "b"])},
    "a raw reading": lambda step, chance: {"sensor": 512 + step % 2},
    "pictures": lambda step, chance: {"sn": step, "name": f"{step}.jpg"},
}


@pytest.mark.parametrize("label", ONE_SENDER)
def test_one_sender_keeps_its_node(label):
    chance = random.Random(label)
    for gap in (lambda: 60, lambda: 10, lambda: 300, lambda: chance.expovariate(1 / 60)):
        sent = [
            (time, {"t": reading(time, 20, chance), **ONE_SENDER[label](step, chance)})
            for step, time in enumerate(accumulate(gap() for _ in range(70)))
        ]
        assert set(heard(sent)) == {"a"}


def test_messages_that_come_late_or_twice_make_no_senders():
    numbers = [number - back for number in range(2, 40) for back in (0, 1, 0, 2)]
    for name in (lambda number: 2**62 + number, lambda number: f"6f1c-{number}"):
        sent = [(15 * at, {"id": name(each), "t": each / 2}) for at, each in enumerate(numbers)]
        assert set(heard(sent)) == {"a"}


def test_a_device_that_replaces_a_steady_one_takes_over_its_node():
    sent = [(60 * step, {"mac": "pq"[step > 9], "t": 20.5}) for step in range(20)]
    assert set(heard(sent)) == {"a"}


def test_what_may_as_well_be_a_status_is_told_with_the_option_that_settles_it():
    chance = random.Random(2)
    stream = Stream()
    notices = set()
    for time in accumulate(chance.uniform(1, 40) for _ in range(80)):
        sender = chance.randrange(2)
        body = {"fuehler": sender, "t": reading(time, LEVELS[sender], chance)}
        notices |= {each.notice for each in stream.hear("s/a", body, time)}
    (notice,) = notices - {None}
    assert "64 readings of the node 'a'" in notice
    assert "senders: ['fuehler']" in notice


def in_turns(rig, first, last):
    for number in range(first, last):
        turn, sender = divmod(number, 2)
        rig.send(10 * turn + sender, wo="xy"[sender], x=LEVELS[sender] + turn / 100)


@pytest.mark.parametrize("crash", [1, 2, 5, 9])
def test_messages_that_wait_survive_a_crash_and_reach_their_own_slots(crash):
    rig = Rig(durable=True)
    in_turns(rig, 0, crash)
    rig.restart()
    in_turns(rig, crash, 16)
    rig.finish()
    assert not rig.final("a")
    for node, level in (("a/x", 21), ("a/y", 4)):
        assert values(rig.final(node)) == [level + turn / 100 for turn in range(8)]
        assert set(statuses(rig.final(node))) == {"measured"}
    assert not [key for key in rig.store if key[1] == "undecided"]


def test_the_option_settles_what_waits_and_the_log_names_the_key():
    rig = Rig(durable=True)
    in_turns(rig, 0, 3)
    rig.restart(decoder={"use": "json", "senders": ["wo"]})
    assert values(rig.finish().final("a/x")) == [21, 21.01]
    rig = Rig()
    in_turns(rig, 0, 16)
    (notice,) = rig.collect().notices
    assert notice.event.startswith("'wo' tells apart several senders")


@pytest.mark.parametrize("end", ["advance", "finish"])
def test_a_message_that_nothing_follows_is_not_lost(end):
    rig = Rig()
    rig.send(0, id=1, x=5)
    rig.send(10, id=2, x=6)
    rig.advance(50) if end == "advance" else rig.finish()
    assert values(rig.final())[:2] == [5, 6]
    assert statuses(rig.final())[:2] == ["measured"] * 2


def test_a_status_that_changes_and_a_first_message_are_in_time_for_their_slots():
    rig = Rig()
    for step in range(12):
        rig.send(10 * step + 4, lage="gut" if step < 8 else "mies", x=step)
    assert values(rig.finish().live()) == list(range(12))
    assert not rig.of("revised")


def test_the_node_that_its_senders_have_left_holds_no_values():
    rig = Rig(reporting="on_change")
    rig.send(0, room="loft", x=21)
    for time in range(5, 100, 10):
        rig.send(time, room="cellar", x=4)
    assert [value for value in values(rig.finish().final()) if value is not None] == [21]


def test_a_list_of_many_devices_waits_once():
    many = [{"device": f"d{number}", "model": "x", "t": number} for number in range(100)]
    assert {each.node for each in Stream().hear("s/a", many)} == {f"a/d{at}" for at in range(100)}


@pytest.mark.parametrize("seed", [0, 1, 14, 43])
def test_whatever_the_labels_do_each_reading_comes_out_once(seed):
    chance = random.Random(seed)
    keys = ["id", "mac", "wo", "n", "type", "channel", "room", "other"]
    labels = [1, 2, 3, "p", "q", "a1", "on", "off", 10**400, 2.5, None, True, ""]
    stream = Stream()
    found = []
    time = 0
    for number in range(400):
        node = number // 40
        own = random.Random(node + seed)
        used = own.sample(keys, 3)
        few = own.sample(labels, 3)
        body = {key: chance.choice(few) for key in used if chance.random() < 0.9}
        body |= {"seq": number, "t": chance.choice([1.5, 80.5, 10**400])}
        time += chance.choice([0, 1, 30, 60])
        found += stream.hear(f"s/{node}", [body, {}] if number % 7 == 0 else body, time)
        msgspec.msgpack.encode(stream.decoder.save())
    numbers = [each.fields.get("seq") for each in (*found, *stream.wait())]
    assert sorted(number for number in numbers if number is not None) == list(range(400))


def test_a_replay_at_speed_loses_no_slot_to_waiting():
    rig = Rig(clock="data", window=40)
    for step in range(100):
        time = T0 - 9000 + 10 * step
        rig.send(step / 1000, "a", ts=time, id=step, x=float(step))
        note = "new" if step > 5 else ""
        rig.send(step / 1000, "b", ts=time, id="t-17", n=step, note=note, x=float(step))
    rig.finish()
    assert values(rig.final("a")) == values(rig.live("b")) == list(range(100))
