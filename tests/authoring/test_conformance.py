"""The conformance checks pass every bundled plugin, and catch the usual mistakes."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from sensorgate.api import (
    Aggregate,
    Aggregator,
    Cells,
    Decoder,
    Imputer,
    Outlier,
    Reading,
    Sink,
    Status,
    Verdict,
)
from sensorgate.cli import main
from sensorgate.plugin_host import registry
from sensorgate.testing import check_plugin
from sensorgate.tools.authoring import reference

ROOT = Path(__file__).parents[2]
BUNDLED = [
    name for name, entries in registry.installed().items() if entries[0].package == "sensorgate"
]


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_plugin_conforms_and_describes_its_options(name):
    plugin = registry.load(name)
    assert all(option.description for option in reference.options(plugin))
    if plugin.kind != "sink":  # those are checked beside their servers
        check_plugin(name)


def test_the_reference_page_is_current():
    assert (ROOT / "docs/plugin-reference.md").read_text() == reference.page(), (
        "run `make reference`"
    )


class Scribbler(Imputer):
    """Writes to its input."""

    def impute(self, window, gaps):
        window.values[gaps.rows, gaps.columns] = 0


class Forcer(Imputer):
    """Unlocks its input first."""

    def impute(self, window, gaps):
        window.values.base[-1] = 0
        return np.zeros(len(gaps))


class Misshapen(Imputer):
    """Gives one value too few."""

    def impute(self, window, gaps):
        return np.zeros(len(gaps) - 1)


class Hoarder(Outlier):
    """Keeps something from every slot."""

    def start(self):
        self.seen = []

    def detect(self, window, fresh):
        self.seen.append(window.slot)
        return []


class Stray(Outlier):
    """Judges a cell that does not exist."""

    def detect(self, window, fresh):
        return [Verdict(Cells(np.array([len(window)]), np.array([0])), Status.SUSPECT)]


class Optimist(Aggregator):
    """Expects a reading in every span."""

    def aggregate(self, span):
        return [Aggregate({"max": span.values[~np.isnan(span.values)].max()})]


class Trusting(Decoder):
    """Expects a number."""

    def decode(self, message):
        return [Reading({"value": float(message.payload)})]


class Numeric(Sink):
    """Expects numbers, and remembers every slot."""

    def start(self):
        self.rows = []

    def write(self, batch):
        self.rows += [sum(slot.fields.values()) for slot in batch.slots]


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (Scribbler, "tried to change its input"),
        (Forcer, "changed the window"),
        (Misshapen, "gave the shape"),
        (Hoarder, "bounded state: it keeps growing"),
        (Stray, "outside the window"),
        (Optimist, "empty window: ValueError"),
        (Trusting, "raise Rejected, not ValueError"),
        (Numeric, "(?s)changes type: TypeError.*it keeps growing"),
    ],
)
def test_a_mistake_is_caught(plugin, message):
    with pytest.raises(AssertionError, match=message):
        check_plugin(plugin)


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        ("show json", 0, "| `time` | text | none | Path of the timestamp"),
        ("show lineer", 1, "did you mean 'linear'?"),
        ("check last", 0, "last passed every check"),
        ("check json -o tme=at", 1, "did you mean 'time'?"),
        ("new linear --kind imputer", 1, "taken by sensorgate"),
        ("new ../up --kind imputer", 1, "cannot be a plugin's name"),
    ],
)
def test_the_commands(arguments, status, text):
    result = CliRunner().invoke(main, ["plugins", *arguments.split()])
    assert result.exit_code == status
    assert text in result.output
