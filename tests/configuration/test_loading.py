"""A configuration is read as people write it, or refused with file, line, cause and the nearest
name.
"""

from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from sensorgate.cli import main
from sensorgate.config import Config
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.units import Duration
from sensorgate.loading.configuration import load_config, parse_config

EXAMPLES = sorted((Path(__file__).parents[2] / "config").glob("*.yaml"))
BASE = 'streams:\n  lab:\n    topics: ["sensors/{node}"]\n    period: 30s\n'


def stream(extra=""):
    return parse_config(BASE + extra).streams["lab"]


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_an_example_is_valid_and_survives_the_trip_to_the_worker(path):
    assert CliRunner().invoke(main, ["check", "-c", path]).exit_code == 0
    assert Config.from_bytes(load_config(path).to_bytes()) == load_config(path)


@pytest.mark.parametrize(
    ("extra", "line", "message"),
    [
        ("    max_gapp: 5m", 5, "streams.lab.max_gapp: unknown setting; did you mean 'max_gap'?"),
        ("    period: 1m", 5, "given twice"),
        ("    max_gap: soon", 5, "'soon' is not a duration"),
        ("    max_gap: 5s", 5, "at least the period"),
        ("    window: 2", 5, "must be at least 4"),
        ("    clock: wal", 5, "did you mean 'wall'?"),
        ("    timezone: Europe/Pariss", 5, "did you mean 'Europe/Paris'?"),
        ("    imputer: lineer", 5, "did you mean 'linear'?"),
        ("    imputer: spike", 5, "of the kind outlier, not imputer"),
        ("    preset: tasmotta", 5, "did you mean 'tasmota'?"),
        ("    decoder:\n      use: json\n      tme: at", 7, "did you mean 'time'?"),
        ("    fields:\n      t:\n        range: [50, 10]", 7, "low below high"),
        ("    fields:\n      t: {kind: countr}", 6, "did you mean 'counter'?"),
        ("    fields:\n      t: {range: 5}", 6, "a list of 2"),
        ("    aggregators:\n    - summary\n    - summary", 7, "give one a 'name'"),
        ("    aggregators: [{use: summary, every: 1s}]", 5, "at least the period"),
        ("    positions: nowhere.csv", 5, "nowhere.csv"),
        ("  other: {topics: [a/#/b], period: 1s}", 5, "# must be the whole of the last level"),
        ("  other: {topics: ['a/{name}'], period: 1s}", 5, "{node} and {field}"),
        ("  other:\n    topics: a", 6, "'period' is missing"),
        ("\tprefix: x", 5, "indent with spaces"),
        ("  b: {topics: [b/{node}], period: 1s}", 5, "quotation marks around a topic"),
        (
            "    fields:\n      *.Total: {kind: counter}",
            6,
            "quotation marks around a topic, a pattern",
        ),
        ("  b: {topics: [“b/+/x”], period: 1s}", 5, "straight quotation marks"),
        ("  b: {topics: [b/*], period: 1s}", 5, "write + for one level"),
        ("  b:\n    period: 1s\n    topics: #", 7, '"#", in quotation marks'),
        ("    max_gap:5m\n    window: 9", 5, "a space after the colon"),
        ('prefix: "home\n\n', 5, "quotation mark on line 5 closed?"),
        ("    only: [a, b\nprefix: x", 6, "bracket or quotation mark on line 5 closed?"),
        ("      window: 9", 5, "check the indentation"),
        ("```", 5, "remove the ```"),
        ("---\nprefix: x", 5, "one configuration"),
        ("source: {url: !secret broker}", 5, "!secret are not supported"),
        ('source: {url: "${BROKER}"}', 5, "not expanded"),
        ("source: mqtt://pi", 5, "as in {url: ...}"),
        ("source: {host: pi}", 5, "did you mean 'url'?"),
        ("    fields: {t: {min: 0}}", 5, "did you mean 'range'?"),
        ("    dashboard: false", 5, "belongs at the top level"),
        ("  homeassistant: true", 5, "belongs at the top level"),
        ("window: 9", 5, "belongs under a stream"),
        ("    range: [0, 1]", 5, "streams.NAME.fields.FIELD.range"),
        ("state_dir: ~no-such-user/state", 5, "a user who does not exist"),
        ('    positions: "a\\0"', 5, "not a path"),
        ("prefix: a/#", 5, "no wildcard"),
        ("sorce: {}", 5, "did you mean 'source'?"),
        ("x: " + "[" * 5000, 5, "nested more than"),
        ("x: &a [*a]", 5, "refers to itself"),
        (
            "x: [&a0 [1,1]" + "".join(f", &a{n + 1} [*a{n},*a{n}]" for n in range(40)) + "]",
            5,
            "more than 200000 values",
        ),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_mistake_is_named_with_its_line(tmp_path, extra, line, message):
    path = tmp_path / "c.yaml"
    path.write_text(BASE + extra + "\n")
    result = CliRunner().invoke(main, ["check", "-c", path])
    assert result.exit_code == 1
    assert f"{path}:{line}: " in result.output
    assert message in result.output


@pytest.mark.parametrize(
    "saved",
    [
        BASE.replace("\n", "\r\n").encode("utf-8-sig"),
        BASE.encode("utf-16"),
        BASE.replace(" ", "\xa0").encode(),
        b"---\n" + BASE.replace("30s", "30 Seconds").encode(),
        BASE.replace("30s", "30").replace('["sensors/{node}"]', "sensors/{node}").encode(),
        (BASE + "    fields:\n    clock: Wall\ndashboard: yes\n").encode(),
        b'{"streams": {"lab": {"topics": ["sensors/{node}"], "period": "0.5m"}}}',
    ],
)
def test_the_ways_people_save_it_read_the_same(saved):
    assert parse_config(saved) == parse_config(BASE)


def test_shorthands():
    assert [ref.use for ref in stream("    outliers: spike, stuck\n").outliers] == [
        "spike",
        "stuck",
    ]
    rain = stream("    fields: {rain: {resets: daily, range: [−1, 90]}}\n").field("a", "rain")
    assert (rain.kind, rain.range) == ("counter", (-1, 90))


def test_check_warns_of_a_secret_that_is_not_there(tmp_path):
    (tmp_path / "c.yaml").write_text(BASE + "source: {username: me, password_file: absent}\n")
    result = CliRunner().invoke(main, ["check", "-c", tmp_path / "c.yaml"])
    assert result.exit_code == 0
    assert f"{tmp_path / 'absent'}: No such file" in result.stderr


def test_a_mistyped_command_gets_the_nearest():
    assert "did you mean 'clean'?" in CliRunner().invoke(main, ["clena"]).output


def test_names_stay_text():
    assert list(stream("    nodes: {001001: {aliases: [no, 1.10]}, on: {}}\n").nodes) == [
        "001001",
        "on",
    ]
    assert stream("    nodes: {a: {aliases: [no, 1.10]}}\n").nodes["a"].aliases == ("no", "1.10")


def test_streams_can_share_settings_by_anchor():
    config = parse_config(BASE.replace("lab:", "lab: &lab") + "  slow: {<<: *lab, period: 5m}\n")
    assert (config.streams["slow"].topics, config.streams["slow"].period) == (
        ("sensors/{node}",),
        300,
    )


@pytest.mark.parametrize(("period", "slots"), [("30s", 60), ("10m", 18), ("1d", 3)])
def test_the_default_max_gap(period, slots):
    lab = parse_config(BASE.replace("30s", period)).streams["lab"]
    assert lab.gap_slots() == slots
    assert lab.gap_slots("on_change") == max(3, 25 * 3600 // lab.period)


def test_own_keys_override_a_preset_and_fields_merge():
    text = "streams: {z: {preset: zigbee2mqtt, period: 7s, fields: {action: {unit: x}}}}"
    zigbee = parse_config(text).streams["z"]
    assert (zigbee.period, zigbee.decoder.use) == (7, "zigbee2mqtt")
    assert (zigbee.field("a", "action").kind, zigbee.field("a", "action").unit) == ("event", "x")


def test_positions_are_read_from_beside_the_file(tmp_path):
    (tmp_path / "nodes.csv").write_text("node,x,y\n007,1.5,2\n")
    (tmp_path / "c.yaml").write_text(BASE + "    positions: nodes.csv\n")
    assert load_config(tmp_path / "c.yaml").streams["lab"].places == {"007": (1.5, 2)}


@pytest.mark.parametrize(
    ("text", "seconds"), [("1h30m", 5400), ("500ms", 0.5), ("2 days", 172800), ("90", 90)]
)
def test_durations(text, seconds):
    assert Duration.parse(text) == seconds == Duration.parse(str(Duration(seconds)))


WORDS = """streams lab topics period fields range use imputer
aggregators summary every preset tasmota source url
dashboard positions nodes timezone 30s 0 -1 ~ no 'a/#' .nan ''"""
words = st.sampled_from(WORDS.split())
flow = st.recursive(
    words,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(words, inner, max_size=3).map(
            lambda d: "{" + ", ".join(f"{k}: {v}" for k, v in d.items()) + "}"
        )
    ),
    max_leaves=6,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.sampled_from(["", "  ", "    "]), words, flow | st.text(max_size=10))
def test_no_file_ends_in_a_traceback(indent, key, value):
    try:
        assert parse_config(f"{BASE}{indent}{key}: {value}\n").streams
    except UserError as error:
        assert str(error).startswith("config.yaml:")
