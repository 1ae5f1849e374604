"""Topics, payloads and limits."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine_rig import Rig, values
from sensorgate.contracts.topics import Pattern, level

PLAIN = {"outliers": [], "imputer": "linear"}
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.mark.parametrize(
    ("pattern", "topic", "expected"),
    [
        ("s/{node}", "s/a", ("a", None)),
        ("s/{node}", "s/a/b", None),
        ("s/+/{node}/{field}", "s/x/a/t", ("a", "t")),
        ("s/+/#", "s/a/b/c", ("a/b/c", None)),
        ("s/#", "s", (None, None)),
        ("s/plug-{node}", "s/plug-7", ("7", None)),
        ("home/kitchen/{field}", "home/kitchen/t", ("home/kitchen", "t")),
        ("+/x", "$SYS/x", None),
        ("a.b/+", "aXb/c", None),
    ],
)
def test_patterns(pattern, topic, expected):
    assert Pattern(pattern).match(topic) == expected


@seeded
@given(st.text(min_size=1), st.text(min_size=1))
def test_names_become_single_distinct_levels(first, second):
    assert level(first).isprintable()
    assert not set(level(first)) & set("/+#")
    assert (level(first) == level(second)) == (first == second)


def decoded(payload, topic="sensors/a", **stream):
    rig = Rig(**PLAIN, **stream)
    rig.publish(0, topic, payload)
    return {body["node"]: body["fields"] for body in rig.finish().of("clean")} or [
        b["reason"] for b in rig.of("rejected")
    ]


@pytest.mark.parametrize(
    ("payload", "fields"),
    [
        ('{"a": {"b": 1, "c": [2, 3]}}', {"a.b": 1, "a.c.0": 2, "a.c.1": 3}),
        (
            '{"a": "21.5", "b": null, "c": nan, "d": "", "e": "NaN", "f": "nan \\" nan"}',
            {"a": 21.5, "f": 'nan " nan'},
        ),
        ("21.50\n", {"value": 21.5}),
        ("ON", {"value": "ON"}),
        ("true", {"value": True}),
        ('{"iccid": 89445001234567890123}', {"iccid": "89445001234567890123"}),
    ],
)
def test_json_payloads(payload, fields):
    assert decoded(payload) == {"a": fields}


def test_json_options_give_the_paths():
    decoder = {"use": "json", "node": "meta.id", "time": "meta.at", "fields": "data"}
    payload = [{"meta": {"id": name, "at": 1}, "data": {"x": 1}} for name in (7, "b")]
    assert decoded(json.dumps(payload), decoder=decoder) == {"7": {"x": 1}, "b": {"x": 1}}


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        ('{"a": 1', "not valid JSON"),
        (b"\xff\xfe", "not UTF-8"),
        ("[" * 100_000, "nested more than 16"),
        ('{"a":' * 20 + "1" + "}" * 20, "nested more than 16"),
        (" " * 300_000, "limits.payload"),
        (json.dumps({f"f{n}": 1 for n in range(1001)}), "limits.fields"),
        (json.dumps({"n" * 300: 1}), "limits.name"),
        (json.dumps({"a": "x" * 2000}), "limits.text"),
        ('{"a.b": 1, "a": {"b": 2}}', "two fields"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_bad_payload_is_rejected_with_its_cause(payload, cause):
    (reason,) = decoded(payload)
    assert cause in reason


documents = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["x", "y", "ts", ""]), inner)
    ),
    max_leaves=6,
)


@settings(seeded, max_examples=60)
@given(
    st.lists(st.binary(max_size=30) | documents.map(json.dumps), max_size=12),
    st.sampled_from(["wall", "data"]),
)
def test_no_payload_disturbs_another_node(payloads, clock):
    rig = Rig(clock=clock, aggregators=[{"use": "summary", "every": "20s"}])
    for count, payload in enumerate(payloads):
        rig.send(count * 10, "good", ts=1_772_582_400 + count * 10, x=1.5)
        rig.publish(count * 10, "sensors/bad", payload)
    read = {time: body for time, body in rig.finish().final("good").items() if body["observed"]}
    assert values(read) == [1.5] * len(payloads)
    assert not [notice for notice in rig.notices if notice.event == "plugin failed"]


def test_a_node_is_one_topic_level_and_keeps_its_real_name():
    rig = Rig(topics=["sensors/#"], **PLAIN)
    rig.publish(0, "sensors/barn/north wall\t%", "1")
    assert rig.finish().messages[0][1] == "sensorgate/clean/lab/barn%2Fnorth wall%09%25"
    assert rig.of("clean")[0]["node"] == "barn/north wall\t%"


def test_our_own_output_is_never_input_and_overlapping_patterns_count_once():
    rig = Rig(topics=["#", "+/a"], **PLAIN)
    for topic in ("sensorgate/clean/lab/a", "sensorgate/status", "sensorgates/a"):
        rig.publish(0, topic, "1")
    assert [(body["node"], body["quality"]) for body in rig.finish().of("clean")] == [
        ("sensorgates/a", {})
    ]


def test_aliases_ignored_nodes_and_field_patterns():
    nodes = {
        "a": {"aliases": ["old"], "fields": {"rssi": {"ignore": False}}},
        "test-*": {"ignore": True},
    }
    rig = Rig(nodes=nodes, fields={"r*": {"ignore": True}}, **PLAIN)
    for at, node in ((0, "old"), (10, "a"), (10, "b"), (10, "test-1")):
        rig.send(at, node, x=1, rssi=-70)
    assert [(body["node"], list(body["fields"])) for body in rig.finish().of("clean")] == [
        ("a", ["x", "rssi"]), ("a", ["x", "rssi"]), ("b", ["x"]),
    ]  # fmt: skip


def test_rejections_past_the_rate_are_counted():
    rig = Rig(top={"limits": {"rejections": 5}}, **PLAIN)
    for count in range(51):
        rig.publish(60 * (count == 50), "sensors/a", "{")
    assert [body.get("skipped") for body in rig.of("rejected")] == [None] * 5 + [45]
    assert rig.engine.report()[0].counts["rejected"] == 51


@pytest.mark.parametrize(
    ("limit", "settings"),
    [
        ("limits.series", {"top": {"limits": {"series": 20}}}),
        ("limits.strays", {"top": {"limits": {"strays": 19}}}),
        ("worker.memory", {"memory": 61_800_000}),
    ],
)
def test_strays_never_crowd_out_established_nodes_or_keep_new_ones_out(limit, settings):
    rig = Rig(durable=True, **settings, **PLAIN)
    for slot in range(60):
        rig.send(slot * 10, x=slot, **({"y": 1} if slot > 30 else {}))
        for stray in range(15 * (5 < slot < 40)):
            rig.send(slot * 10 + 1, f"stray{slot}-{stray}", x=1)
        if slot >= 45:
            rig.send(slot * 10 + 2, "newcomer", x=slot)
        assert rig.collect().engine.report()[0].series <= 22
        if slot % 7 == 0:
            rig.restart()
    assert values(rig.finish().final()) == list(range(60))
    assert values(rig.final(), "y")[31:] == [1] * 29
    assert values(rig.final("newcomer")) == list(range(45, 60))
    assert limit in rig.of("rejected")[0]["reason"]


def test_a_flood_in_one_stream_leaves_memory_for_the_others():
    streams = {
        name: {"topics": [f"{name}/{{node}}"], "period": "10s", **PLAIN}
        for name in ("radio", "yard")
    }
    rig = Rig(top={"streams": streams}, memory=70_000_000)
    for topic in [
        *(f"radio/car{count}" for count in range(500)),
        *(f"yard/pond{count}" for count in range(10)),
    ]:
        rig.publish(0, topic, "1")
    radio, yard = rig.engine.report()
    assert (radio.series < 150, yard.series) == (True, 10)


def test_topics_that_match_nothing_are_reported_once():
    rig = Rig(**PLAIN)
    for now in (0, 100, 200):
        rig.publish(now, "sensor/a", "1")
        rig.advance(now)
    assert [notice.details for notice in rig.notices] == [
        {"stream": "lab", "topics": "sensors/{node}"}
    ]
