import json
import math
import random

import numpy as np
import pytest
from click.testing import CliRunner

from sensorgate.cli import main
from sensorgate.config import PluginRef
from sensorgate.config.streams import DEFAULT_OUTLIERS
from sensorgate.contracts.capture import capture_line
from sensorgate.evaluation import workers
from sensorgate.evaluation.comparison import installed_chains
from sensorgate.evaluation.plots import Series
from sensorgate.loading.configuration import parse_config
from sensorgate.plugin_host import registry

T0 = 1773742500
HOSTILE = "<script>[red]\x1b[2J"
THIRD_PARTY = """
import os
import numpy as np
from sensorgate import api

class Twin(api.Imputer):
    class Options(api.Options, frozen=True):
        shift: float = 0.0

    def impute(self, window, gaps):
        print("chatter")
        return np.fmax.reduce(window.values[gaps.rows], axis=1) + self.options.shift

class Raises(api.Imputer):
    def impute(self, window, gaps):
        raise KeyError("oops")

class Dies(api.Imputer):
    def impute(self, window, gaps):
        os._exit(7)
"""


def readings():
    rng = random.Random(0)
    for at in range(200):
        value = round(20 + 3 * math.sin(at / 9) + rng.gauss(0, 0.05), 2)
        yield from ((T0 + 60 * at, node, value) for node in "abcd")


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(
        f"time,node,{HOSTILE}\n" + "".join(f"{t},{node},{value}\n" for t, node, value in readings())
    )
    return path


@pytest.fixture
def third_party(tmp_path, monkeypatch):
    (tmp_path / "rivals.py").write_text(THIRD_PARTY)
    (info := tmp_path / "rivals-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: rivals\nVersion: 1\n")
    entries = "".join(
        f"{name.lower()} = rivals:{name}\n" for name in ("Twin", "Raises", "Dies", "Absent")
    )
    (info / "entry_points.txt").write_text("[sensorgate]\n" + entries)
    monkeypatch.syspath_prepend(tmp_path)
    registry.refresh()
    yield
    registry.refresh()


def evaluate(*arguments):
    return CliRunner().invoke(main, ["evaluate", *map(str, arguments)], catch_exceptions=False)


def winning_stream(result):
    assert result.exit_code == 0, result.output
    [stream] = parse_config(result.stdout[result.stdout.index("# The best") :]).streams.values()
    return stream


@pytest.mark.usefixtures("third_party")
def test_imputers_are_ranked_with_their_options_and_bad_ones_spoil_nothing(table, tmp_path):
    figures = tmp_path / "figures.json"
    page = tmp_path / "report.html"
    rivals = "dies,raises,twin:shift=9,linear,twin:shift=0.01"
    result = evaluate(
        table, "--imputer", rivals, "--hide", "random,outage", "--json", figures, "--html", page
    )
    assert winning_stream(result).imputer == (PluginRef("twin", {"shift": 0.01}),)
    ranking = json.loads(figures.read_text())["imputers"]["ranking"]
    assert [entry["method"] for entry in ranking] == [
        "twin:shift=0.01",
        "linear",
        "twin:shift=9.0",
        "raises",
        "dies",
    ]
    twin, linear, shifted, raises, dies = ranking
    assert twin["live"]["own"] > 0.95
    assert twin["live"]["fields"][HOSTILE]["r2"] > 0.99
    assert shifted["final"]["fields"][HOSTILE]["mae"] > 2
    assert (linear["live"]["own"], linear["final"]["own"], round(linear["score"], 1)) == (0, 1, 1)
    assert "KeyError" in raises["problem"]
    assert "exit code 7" in dies["problem"]
    assert "Warning: dies: its process died" in result.stderr
    assert "Imputers: 100%" in result.stderr
    assert "<script>[red]\\x1b[2J" in result.stdout
    html = page.read_text()
    assert html.count("<svg") == 2
    margin = round(100 * (1 - twin["score"] / linear["score"]))
    assert f"twin:shift=0.01. Its error is {margin}% below that of linear" in html
    assert "shorter is better" in html
    assert not any(text in html for text in ("<script", "src=", "href=", "url(", "nan"))
    assert not any(doubt in result.stderr for doubt in ("may be chance", "as well as `linear`"))


def test_an_axis_far_from_zero_has_distinct_labels():
    plot = Series("pressure", np.arange(2.0), np.array([101325.01, 101325.09]))
    assert ">101325.02<" in plot.figure()
    assert ">101325.04<" in plot.figure()


def test_a_winner_that_is_poor_or_barely_ahead_is_doubted(table):
    result = evaluate(table, "--imputer", "mean,median", "--hide", "random", "--share", "3%")
    assert "Note: no method did as well as `linear`" in result.stderr
    assert "may be chance" in result.stderr


def test_detectors_are_ranked_on_a_capture(tmp_path):
    capture = tmp_path / "in.jsonl"
    config = tmp_path / "c.yaml"
    figures = tmp_path / "figures.json"
    capture.write_bytes(
        b"".join(capture_line(t, f"s/{node}", b"%r" % value) for t, node, value in readings())
    )
    config.write_text("streams: {'1': {topics: ['s/+'], period: 1m, imputer: last}}")
    options = (
        "--outliers",
        "stuck,spike+stuck",
        "--inject",
        "spike",
        "--share",
        "2%",
        "--json",
        figures,
    )
    stream = winning_stream(
        evaluate(capture, "-c", config, *options, "--html", tmp_path / "report.html")
    )
    assert [ref.use for ref in stream.outliers] == [
        "sentinel",
        "range",
        "counter",
        "spike",
        "stuck",
    ]
    assert stream.topics == ("s/+",)
    best, worst = (
        entry["final"]["overall"]
        for entry in json.loads(figures.read_text())["detectors"]["ranking"]
    )
    assert best["detected"] > 0.7
    assert best["false_alarms"] < 0.02
    assert worst["detected"] == 0


@pytest.mark.usefixtures("third_party")
def test_by_default_everything_installed_takes_part():
    warnings = []
    imputers = [
        chain[0].use for chain in installed_chains("imputer", (PluginRef("last"),), warnings.append)
    ]
    assert {"last", "linear", "tsnn", "twin"} <= set(imputers)
    assert len(imputers) == len(set(imputers))
    assert any(warning.startswith("absent is left out") for warning in warnings)
    assert installed_chains("outlier", DEFAULT_OUTLIERS, warnings.append)[0] == DEFAULT_OUTLIERS


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--hide", "blakout"], "did you mean 'blackout'"),
        (["--share", "20"], "write one like 0.1 or 10%"),
        (["--share", "some"], "write one like 0.1 or 10%"),
        (["--length", "4-100"], "--length can be at most 66"),
        (["--length", "long"], "not a number of slots"),
        (["--imputer", "spike"], "is of the kind outlier"),
        (["--nodes", "z"], "no node called 'z'"),
        (["--from", "2030-01-01"], "no readings in the chosen span"),
        (["--until", "2026-03-17T10:20"], "at least 20 slots of 1m are needed"),
    ],
)
def test_mistakes_are_named(table, options, cause):
    result = evaluate(table, *options)
    assert result.exit_code != 0
    assert cause in result.output


def test_the_recording_is_never_overwritten(table):
    assert "is an input" in evaluate(table, "--json", table).output


def test_a_method_that_crawls_or_hangs_is_given_up(tmp_path, monkeypatch):
    (tmp_path / "crawler.py").write_text("def crawl(step):\n    while True:\n        step(0.01)\n")
    monkeypatch.syspath_prepend(tmp_path)
    [(_, slow)] = workers.run_all([__import__("crawler").crawl], 1, 0.1, lambda done: None)
    assert str(slow).startswith("too slow: 1% done")
    (tmp_path / "sleeper.py").write_text("import time\ndef hang(step):\n    time.sleep(1000)\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(workers, "SILENCE", 0.5)
    [(_, hung)] = workers.run_all([__import__("sleeper").hang], 1, None, lambda done: None)
    assert str(hung) == "it hung for 0.5 s"
