import random
import re
import textwrap
from pathlib import Path

import pytest

from sensorgate.config import Config
from sensorgate.config.formulas import read_formula
from sensorgate.contracts.errors import UserError
from sensorgate.loading.configuration import parse_config

HEAD = "streams:\n  lab:\n    topics: [a/+]\n    period: 1m\n"


def stream(text):
    return parse_config(HEAD + textwrap.indent(text, "    ")).streams["lab"]


def refusal(text):
    with pytest.raises(UserError) as error:
        stream(text)
    return str(error.value)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("a +", "cannot be read"),
        ("a ^ 2", "write a power as **"),
        ("a * 1,5", "decimals with a point"),
        ("1 + 2", "uses no field"),
        ("dewpoint(a, b)", "did you mean 'dew_point'?"),
        ("dew_point(a)", "write dew_point(temperature, humidity)"),
        ("sqrt(a, b)", "wrong number of arguments"),
        ("spike(a)", "not transform"),
        ('rate(a, pre="1h")', "did you mean 'per'?"),
        ('rate(a, per="often")', "not a duration"),
        ("2 * total(a)", "must be the whole formula"),
        ("rate(rate(a))", "a derived field of its own"),
        ("curve(a, points=[[1, 2]])", "two or more"),
        ("a[0]", "not allowed"),
        ("[each for each in a]", "not allowed"),
        ("a.upper()", "not allowed"),
        ("open(a)", "no function is called 'open'"),
        ('node("b")', "is no field"),
        ('node("b").power', "put it under one"),
        ("result + 1", "circular: result -> result"),
        ("-" * 500 + "a", "nested more than"),
        ("a + " * 300 + "a", "longer than 1000"),
    ],
)
def test_a_wrong_formula_is_refused_with_its_line(formula, cause):
    message = refusal(f"derived:\n  fine: {{formula: a}}\n  result: {{formula: '{formula}'}}")
    assert message.startswith("config.yaml:7: streams.lab.derived.result")
    assert cause in message


def test_a_circle_through_nodes_is_refused():
    message = refusal(
        "nodes:\n"
        "  a: {derived: {x: {formula: 'node(\"b\").y'}}}\n"
        "  b: {derived: {y: {formula: 'node(\"a\").x'}}}\n"
    )
    assert message.startswith("config.yaml:6: streams.lab.nodes.a.derived.x")
    assert "x -> y -> x" in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fields: {t: {calibration: [{gain: 2}, {offset: 1}]}}", "go in one entry"),
        ("fields: {t: {calibration: {gain: 2, formula: x}}}", "only one of"),
        ("fields: {t: {calibration: {gain: 0}}}", "must not be 0"),
        ("fields: {t: {calibration: {scale: 2}}}", "did you mean 'gain'?"),
        ("fields: {t: {calibration: {points: [[1, 2], [1, 3]]}}}", "no reading twice"),
        ("fields: {t: {calibration: {formula: t + 1}}}", "call the reading x"),
        ("fields: {t: {calibration: {formula: rate(x)}}}", "belongs under `derived`"),
        ("fields: {t: {calibration: {from: 2026-05-01 09:00}}}", "has no time zone"),
        ("fields: {t: {calibration: {from: 1/5/2026}}}", "is not a time"),
        ("fields: {t: {calibration: {from: 2026}}}", "is not a time"),
        ("fields: {t: {convert_from: °F}}", "needs the 'unit'"),
        ("fields: {t: {convert_from: °F, unit: kPa}}", "°F cannot be converted to kPa"),
        ("derived: {d: {formula: 'vpd(t, h)', unit: °C}}", "kPa cannot be converted to °C"),
        ("alarms: {x: {field: t}}", "give one of"),
        ("alarms: {x: {above: 1}}", "'field' is missing"),
        ("alarms: {x: {field: t, above: -15, clear: 2}}", "safe side of 'above -15'"),
        ("alarms: {x: {field: t, above: 2, below: 8}}", "must be less than 'above'"),
        ("alarms: {x: {field: t, above: 8, below: 2, clear: 7}}", "[low, high]"),
        ("alarms: {x: {field: t, equals: on, clear: true}}", "both raise"),
        ("alarms: {x: {silent: 5m, for: 5m}}", "write only how long"),
    ],
)
def test_other_mistakes(text, cause):
    message = refusal(text)
    assert message.startswith("config.yaml:5: ")
    assert cause in message


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2026-05-01", "2026-04-30T22:00:00Z"),
        ("2026-05-01 09:00", "2026-05-01T07:00:00Z"),
        ("2026-05-01T09:00:00Z", "2026-05-01T09:00:00Z"),
    ],
)
def test_a_date_is_in_the_streams_zone(written, meant):
    found = stream(f"fields: {{t: {{calibration: {{from: {written}}}}}}}\ntimezone: Europe/Paris")
    assert found.field("a", "t").calibration[0].since == meant


def test_the_settings_survive_being_stored():
    config = parse_config(
        HEAD + "    fields: {t: {calibration: [{gain: 2}, {from: 2026-05-01, offset: 1}]}}\n"
        "    derived: {e: {formula: 'total(p, resets=\"daily\")'}}\n"
        "    alarms: {x: {field: t, equals: [on, 3], for: 5m}}\n"
        "    nodes: {b: {alarms: {x: false}}}\n"
    )
    assert Config.from_bytes(config.to_bytes()) == config
    assert config.streams["lab"].field("a", "e").resets == "daily"
    assert config.streams["lab"].alarms_of("b") == {}


def test_any_text_is_either_read_or_refused():
    pieces = [*"ab1(),.+-*/[]<=\"' \0é", "node(", "field(", '"x"', "if ", "else ", "**", "lambda:"]
    chance = random.Random(5)
    read = 0
    for _ in range(3000):
        try:
            read += bool(
                read_formula("".join(chance.choices(pieces, k=chance.randint(1, 7)))).inputs
            )
        except ValueError:
            continue
    assert read > 50


@pytest.mark.parametrize("page", ["calibration.md", "alarms.md"])
def test_the_manuals_examples_load(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    examples = re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)
    assert examples
    assert all(parse_config(example).streams for example in examples)
