"""An engine that is rebuilt from its records carries on as if nothing had happened."""

import json
import random

import pytest

from engine_rig import T0, Rig, values

PLAIN = {"outliers": [], "imputer": "linear"}
KINDS = {
    "total": {"kind": "counter"},
    "wind": {"kind": "angle"},
    "press": {"kind": "event"},
    "x": {"range": [0, 90]},
}


def traffic(seed, slots=100):
    """Three nodes with every kind of field, and losses, outages, repeats, bursts, late and wrong
    readings.
    """
    rng = random.Random(seed)
    events = []
    for node in "abc":
        phase = rng.uniform(0, 10)
        total = 0
        silent = 0
        for slot in range(rng.randrange(10), slots):
            total += rng.randrange(3)
            silent = rng.randrange(20) if rng.random() < 0.03 else max(0, silent - 1)
            for _ in range(
                0 if silent else rng.choice([0, 1, 1, 1, 1, 2, 20 * (rng.random() < 0.1)])
            ):
                taken = round(slot * 10 + phase + rng.uniform(-2, 2), 3)
                fields = {
                    "x": round(rng.uniform(0, 100), 1),
                    "total": total,
                    "wind": rng.randrange(360),
                }
                fields |= {
                    "mode": rng.choice(["a", "b", 3, True]),
                    "press": "once",
                    "huge": 2**62 + slot,
                }
                fields = {key: value for key, value in fields.items() if rng.random() < 0.85}
                for _ in range(rng.choice([1, 1, 1, 2])):
                    delay = rng.choice([0, 0, 0, 0, rng.uniform(0, 400)])
                    events.append((taken + delay, node, json.dumps({"ts": T0 + taken, **fields})))
    return sorted(events)


def run(seed, crashes, **stream):
    rig = Rig(durable=True, fields=KINDS, max_gap="80s", window=30, **stream)
    rng = random.Random(seed)
    for arrival, node, payload in traffic(seed):
        rig.publish(arrival, f"sensors/{node}", payload)
        if rng.random() < 0.3:
            rig.collect()
        if rng.random() < 0.03 and crashes:
            rig.restart()
    return rig.finish()


def essence(rig):
    """Less the intervals, which are learned by plugins whose state is stored only now and then."""
    for _, _, body in rig.messages:
        for quality in (body or {}).get("quality", {}).values():
            for key in ("low", "high", "reason"):
                quality.pop(key, None)
    final = {key: {**versions[-1], "revision": 0} for key, versions in rig.versions.items()}
    health = [
        (body["node"], body["reason"]) for body in rig.of("health") if body["state"] == "faulty"
    ]
    return final, health, [(body["node"], body["time"]) for body in rig.of("clean")]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("stream", [{}, {"clock": "data"}, {"reporting": "on_change"}], ids=str)
def test_crashes_change_nothing(seed, stream):
    settings = PLAIN | stream | {"aggregators": [{"use": "summary", "every": "1m", "over": "2m"}]}
    calm = run(seed, False, **settings)
    crashed = run(seed, True, **settings)
    assert not [
        notice for notice in calm.notices + crashed.notices if notice.event.startswith("plugin")
    ]
    assert calm.of("aggregate") == crashed.of("aggregate")
    assert essence(calm) == essence(crashed)


@pytest.mark.parametrize("seed", range(3))
def test_the_defaults_keep_the_contract_through_crashes(seed):
    rig = run(seed, True)  # the rig checks every revision as it comes
    assert not [notice for notice in rig.notices if notice.event.startswith("plugin")]
    for versions in rig.versions.values():
        for body in versions:
            for field, quality in body["quality"].items():
                value = body["fields"][field]
                assert ("raw" in quality) == (quality["status"] == "replaced")
                assert (value is None) == (quality["status"] == "missing") or quality[
                    "status"
                ] == "replaced"
                assert "low" not in quality or quality["low"] <= value <= quality["high"]


def test_the_store_does_not_grow_beyond_the_window():
    rig = Rig(durable=True, window=20, max_gap="50s", aggregators=["summary"], **PLAIN)
    sizes = []
    for count in range(600):
        rig.send(count * 10, x=count % 7)
        sizes.append(len(rig.collect().store))
    assert max(sizes[300:]) == max(sizes[100:300])


def test_a_new_period_delivers_what_was_waiting_and_starts_a_new_epoch():
    rig = Rig(durable=True, **PLAIN).series([1, 2])
    rig.restart(period="5s")
    rig.series([3], start=15)
    rig.restart()
    first, second, third = rig.finish().of("clean")
    assert [body["fields"]["x"] for body in (first, second, third)] == [1, 2, 3]
    assert first["epoch"] == second["epoch"] != third["epoch"]


def test_a_removed_stream_delivers_what_was_waiting_and_leaves_no_records():
    rig = Rig(durable=True, **PLAIN).series([1, 2])
    rig.top = {"streams": {"other": {"topics": ["other"], "period": "1s"}}}
    rig.restart()
    assert values(rig.live()) == [1, 2]
    assert {stream for stream, _, _ in rig.store} == {"other"}


@pytest.mark.parametrize(
    "change",
    [{"window": 8}, {"window": 300}, {"imputer": "last"}, {"aggregators": ["summary"]}],
    ids=str,
)
def test_other_changes_keep_the_window_and_the_epoch(change):
    rig = (
        Rig(durable=True, **PLAIN | {"window": 20, "max_gap": "50s"})
        .series([*range(50), None])
        .advance(511)
    )
    rig.restart(**change)
    rig.send(512, ts=T0 + 500, x=77)
    assert values(rig.finish().final())[-1] == 77
    assert len({body["epoch"] for body in rig.of("clean") + rig.of("revised")}) == 1


ODD_VALUES = {
    "steady": lambda rng, slot: round(rng.gauss(20, 0.1), 2),
    "extreme": lambda rng, slot: rng.choice([1e308, -1e308, 5e-324, 0, 2**63, -(2**63), 1e39]),
    "flag": lambda rng, slot: rng.choice([0, 0, 0, 1]),
    "huge total": lambda rng, slot: 2**60 + slot * 1_000_003,
    "any type": lambda rng, slot: rng.choice(["on", 1.5, True, False, None, 3, -127, 65535]),
    "tiny": lambda rng, slot: 1e-12 * (1 + rng.random()),
    "glitching": lambda rng, slot: (
        round(rng.gauss(20, 0.1), 2) if rng.random() > 0.05 else rng.choice([1e300, -1e38])
    ),
}


@pytest.mark.parametrize("kind", ["gauge", "counter", "angle", "state"])
def test_no_value_or_jump_in_time_breaks_the_defaults_or_the_store(kind):
    rng = random.Random(kind)
    now = 0
    rig = Rig(
        durable=True,
        window=80,
        fields={"x": {"kind": kind}},
        aggregators=["summary", "deadband", "sdaf"],
    )
    for slot in range(200):
        now += {70: 5000, 140: -3000}.get(slot, 10)
        for node, value in ODD_VALUES.items():
            if rng.random() < 0.75:
                rig.send(now, node, ts=T0 + now - rng.choice([0] * 19 + [300]), x=value(rng, slot))
        if slot % 40 == 39:
            rig.restart()
    assert len(rig.finish().of("clean")) > 1000
    assert not [notice for notice in rig.notices if notice.event.startswith("plugin")]
