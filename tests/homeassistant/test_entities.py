"""Which entities Home Assistant is told of, and when they go."""

import re
from pathlib import Path

import pytest

from home_rig import Home
from sensorgate.contracts.errors import UserError
from sensorgate.loading.configuration import parse_config

CLASSES = ("device_class", "state_class", "unit_of_measurement")
DAILY = [{"use": "summary", "name": "daily", "every": "5m"}]


def names(home):
    return {name for _, name in home.entities} - {"Problem"}


@pytest.mark.parametrize(
    ("field", "settings", "value", "expected"),
    [
        ("t", {"unit": "°C"}, 20, ("temperature", "measurement", "°C")),
        ("humidity", {"unit": "%"}, 40, ("humidity", "measurement", "%")),
        ("meter", {"kind": "counter", "unit": "kwh"}, 1, ("energy", "total_increasing", "kWh")),
        ("gas", {"kind": "counter", "unit": "m3"}, 1, ("gas", "total_increasing", "m³")),
        ("energy", {"kind": "counter", "unit": "Wmin"}, 1, ("energy", "total_increasing", "Wh")),
        ("slice", {"kind": "amount", "unit": "kWh"}, 1, (None, "measurement", "kWh")),
        ("vane", {"kind": "angle"}, 1, (None, "measurement_angle", "°")),
        ("mode", {"kind": "state"}, 1, (None, None, None)),
        ("word", {}, "x", (None, None, None)),
        ("smoke", {}, False, ("smoke", None, None)),
    ],
)
def test_classes_and_units(field, settings, value, expected):
    home = Home(fields={field: settings}).hear(times=3, **{field: value})
    assert tuple(map(home.entities["a", field].get, CLASSES)) == expected


def test_the_ids_are_those_of_version_0_1_0():
    entity = Home().hear(times=2, t=1).entities["a", "t"]
    assert entity["unique_id"] == "sensorgate_lab_a_t_331968c8d548235a"
    assert entity["device"]["identifiers"] == ["sensorgate_lab_a_fc7d7e0c14d66b1a"]


def test_no_two_names_share_an_id_or_a_topic():
    odd = ["a b", "a_b", "A_B", "a/b", "a%2Fb", "é", "è", "+", "#", "@node", "x" * 99, "x" * 100]
    home = Home().hear(times=2, **dict.fromkeys(odd, 1))
    for key in ("unique_id", "state_topic"):
        assert len({entity[key] for entity in home.entities.values()}) == len(odd) + 1
    for topic in home.retained:
        assert re.fullmatch(
            r"homeassistant/\w+/sensorgate/[a-z0-9_]+/config|sensorgate/[^+#]+", topic
        )


def test_a_node_that_is_heard_once_leaves_no_trace():
    home = Home(nodes={"named": {}}).hear("phone", rssi=-70).hear("named", t=1).wait(5)
    assert {node for node, _ in home.entities} == {"named"}
    assert not any("phone" in topic for topic, _ in home.sent)


def test_the_user_chooses_series_names_and_classes():
    settings = {
        "exclude": ["*/debug*", "*/@node/health"],
        "devices": {"lab/a": "Cellar"},
        "entities": {
            "lab/*/x": {"name": "Level", "device_class": "distance", "diagnostic": True},
            "lab/a/x": {"state_class": "none"},
        },
    }
    home = Home(settings, fields={"x": {"unit": "cm"}}).hear(times=2, x=1, debug1=2, rssi=-70)
    assert set(home.entities) == {("a", "Level"), ("a", "rssi")}
    level = home.entities["a", "Level"]
    assert tuple(map(level.get, CLASSES)) == ("distance", None, "cm")
    assert level["device"]["name"] == "Cellar"
    assert {entity["entity_category"] for entity in home.entities.values()} == {"diagnostic"}


def test_a_path_that_names_nothing_is_refused():
    with pytest.raises(UserError, match="write stream/node/field"):
        Home({"exclude": ["battery"]})


def test_entities_follow_the_settings_though_their_node_is_silent():
    home = Home({"aggregates": ["*/mean"]}, aggregators=DAILY).hear(times=6, t=1, u=2, v=3)
    assert len(names(home)) == 6
    settings = {"aggregates": ["*/mean"], "exclude": ["lab/a/u"]}
    home.reload(settings, aggregators=[], fields={"v": {"ignore": True}})
    assert names(home) == {"t"}
    home.reload({"prefix": "ha"})
    assert names(home) == {"t"}
    assert {topic.split("/")[0] for topic in home.hear(t=1).retained} == {"ha", "sensorgate"}


def test_an_aggregate_shows_its_latest_span_with_the_unit():
    fields = {"meter": {"kind": "counter", "unit": "kWh"}}
    home = Home({"aggregates": ["lab/*/meter/daily/increase"]}, fields=fields, aggregators=DAILY)
    for minute in range(16):
        home.wait() if minute == 4 else home.hear(meter=100 + minute)
    home.send(home.now, time="2026-03-04T00:04:00Z", meter=104.5)
    home.hear(meter=116).hear(meter=117)
    entity = home.entities["a", "meter daily increase"]
    assert tuple(map(entity.get, CLASSES)) == ("energy", None, "kWh")
    assert any(body["revision"] for body in home.of("aggregate"))
    last = home.states("meter daily increase")[-1]
    assert (last["value"], last["end"]) == (5, "2026-03-04T00:15:00Z")


def rename(home, to, **settings):
    home.top["streams"] = {to: home.stream}
    return home.reload(settings)


def test_a_removed_stream_leaves_nothing():
    home = Home(fields={"press": {"kind": "event"}}).hear(times=2, t=1, smoke=True, press="x")
    assert len(home.entities) == 4
    assert rename(home, "other").retained == {}


def test_a_renamed_stream_keeps_its_entities():
    home = Home().hear(times=2, t=1)
    before = home.entities["a", "t"]
    rename(home, "cellar", renamed={"cellar": "lab"})
    assert not home.is_available("t")
    home.hear(times=2, t=2)
    after = home.entities["a", "t"]
    assert after["unique_id"] == before["unique_id"]
    assert (after["device"]["model"], after["device"]["model_id"]) == ("cellar", "lab")
    assert all(body for _, body in home.sent)
    assert home.is_available("t")
    assert home.values("t")[-1] == 2


def test_a_new_period_forgets_no_entity():
    home = Home().hear(times=2, t=1).reload(period="30s")
    assert names(home) == {"t"}
    assert rename(home, "other").retained == {}


def test_what_was_announced_with_no_record_is_cleared_if_unwanted():
    home = Home().hear(times=2, t=1, u=1).hear("phone", t=1)
    home.store = {key: record for key, record in home.store.items() if "homeass" not in key[1]}
    home.reload({"exclude": ["*/u"]})
    cleared = [topic for topic, body in home.sent if not body]
    assert any("sensor/sensorgate/lab_phone_t_" in topic for topic in cleared)
    assert names(home) == {"t"}


def test_everything_is_sent_again_when_home_assistant_starts():
    home = Home().hear(times=2, t=1, u="x")
    before = home.retained
    home.messages.clear()
    home.publish(home.now, "homeassistant/status", "offline")
    assert home.sent == []
    for _ in range(50):
        home.publish(home.now, "homeassistant/status", "online")
    assert sorted(home.sent) == sorted(before.items())


def test_our_own_messages_are_no_input():
    home = Home(topics=["sensors/{node}", "homeassistant/#"]).hear(times=2, t=1)
    for topic, body in home.sent:
        home.publish(home.now, topic, body)
    assert {body["node"] for body in home.wait().of("clean")} == {"a"}


def test_a_silent_node_is_unavailable_and_its_problem_shows():
    home = Home(max_gap="3m").hear(times=3, t=1)
    assert home.is_available("t")
    home.wait(6)
    assert not home.is_available("t")
    assert home.is_available("Problem")
    assert "silent" in home.states("Problem")[-1]["reason"]
    home.hear(t=1)
    assert home.is_available("t")
    assert home.values("Problem") == [False, True, False]


def test_the_examples_on_the_page_load():
    page = (Path(__file__).parents[2] / "docs/homeassistant.md").read_text()
    for text in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL):
        assert parse_config(text).homeassistant
