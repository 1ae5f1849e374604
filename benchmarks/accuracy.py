"""How accurate the default plugins are on public recordings, which docs/evaluation.md names.

gaps    hidden readings: error against the last value (live) and a straight line (final)
aqi     the published AQI-36 test mask
faults  injected faults: what is flagged, rightly and wrongly
real    faults that really happened
quiet   lone sensors with no known fault: false alarms and false flags
"""

import argparse
import csv
import gzip
import json
import math
import os
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from sensorgate import evaluation
from sensorgate.api import Status
from sensorgate.config.streams import DEFAULT_OUTLIERS
from sensorgate.contracts.errors import UserError
from sensorgate.evaluation.contests import VIEWS, FaultContest, GapContest
from sensorgate.evaluation.loading import moment
from sensorgate.evaluation.metrics import geometric_mean
from sensorgate.tools.recordings.settings import parse_plugins

PATTERNS = ("random", "disjoint", "overlapping", "outage", "blackout")
ANYTHING = -math.inf, math.inf


@dataclass(frozen=True)
class Case:
    """A stretch of a recording. A reading outside its field's bounds is no answer to score."""

    folder: str
    period: int
    start: str | None = None
    end: str | None = None
    bounds: dict[str, tuple[float, float]] = field(default_factory=dict)

    def load(self, data):
        folder = data / self.folder
        positions = folder / "nodes.csv" if (folder / "nodes.csv").exists() else None
        path = folder / "readings.csv.gz"
        fields = list(self.bounds)
        grid = evaluation.load_grid(path, self.period, self.start, self.end, fields, (), positions)
        return grid.within(self.bounds)


PERCENT = 0, 100
CASES = {
    "lab": Case(
        "intel_lab", 60, "2004-02-29", "2004-03-03", {"temperature": (0, 45), "humidity": PERCENT}
    ),
    "house": Case(
        "appliances_rooms",
        600,
        "2016-03-20",
        "2016-04-19",
        {"temperature": (-30, 45), "humidity": PERCENT},
    ),
    "mountain": Case(
        "sensorscope_stbernard",
        120,
        "2007-09-28",
        "2007-10-03",
        {"surface_temperature": (-35, 45), "relative_humidity": PERCENT},
    ),
    "river": Case(
        "logan_river",
        900,
        "2019-05-20",
        "2019-07-01",
        {
            "temperature": (0, 30),
            "conductance": (50, 2000),
            "ph": (4, 12),
            "dissolved_oxygen": (2, 20),
        },
    ),
    "city": Case("aqi36", 3600, "2015-01-01", "2015-05-01", {"pm25": (0, 1000)}),
}


def gaps(options):
    columns = {}
    for name, grid in chosen_cases(options):
        contest = GapContest(grid, PATTERNS, 0.2, (4, 100), options.seed, options.outliers)
        entry = sound(contest.enter(options.imputer, lambda done: None))
        column = columns[name] = {}
        for view, result in entry.imputation.items():
            column |= {
                f"{view} error, {pattern}": ratio for pattern, ratio in result.patterns.items()
            }
            column |= {f"{view} error": result.relative_error, f"{view} coverage": result.coverage}
        column["CPU ms a slot"] = 1000 * entry.seconds / len(grid.values)
    show("Hidden readings", columns, "geo. mean", geometric_mean)


def faults(options):
    columns = {}
    for name, grid in chosen_cases(options):
        contest = FaultContest(grid, list(evaluation.FAULTS), 0.05, options.seed)
        entry = sound(contest.enter(options.outliers, lambda done: None))
        live, final = entry.flagging.values()
        columns[name] = {
            "spike flagged live": live.faults.get("spike", math.nan),
            **{
                f"{fault} flagged": final.faults.get(fault, math.nan) for fault in evaluation.FAULTS
            },
            "F1": final.overall.f1,
            "false flags, %": 100 * final.overall.false_alarms,
            "false replacements, %": 100 * final.overall.false_replacements,
        }
    show("Injected faults", columns, "mean", np.nanmean)


def aqi(options):
    """The mask is hidden all year and scored in every third month, as its authors did."""
    grid = Case("aqi36", 3600).load(options.data)
    hidden = named_cells(grid, options.data / "aqi36/eval_mask.csv.gz")
    in_test_month = np.array(
        [datetime.fromtimestamp(time, UTC).month % 3 == 0 for time in grid.times]
    )
    scored = hidden & in_test_month[:, None, None]
    damaged = grid.without(hidden)
    outcome = engine(damaged, options, options.imputer)
    baselines = evaluation.last_value(damaged.values), evaluation.straight_line(damaged.values)
    columns = {}
    for name, view, baseline in zip(VIEWS, (outcome.live, outcome.final), baselines, strict=True):
        figures = evaluation.accuracy(grid.values, view, scored)
        columns[name] = {"MAE": figures.mae, "RMSE": figures.rmse, "answered": figures.answered}
        columns[name] |= {
            "coverage": figures.coverage,
            "baseline MAE": np.nanmean(abs(baseline - grid.values)[scored]),
        }
    show(f"AQI-36, {scored.sum():,} cells, µg/m³", columns)


def real(options):
    lab = Case(
        "intel_lab",
        60,
        "2004-03-18",
        "2004-03-24",
        dict.fromkeys(["temperature", "humidity"], ANYTHING),
    )
    motes = lab.load(options.data)
    indoors = motes.values[..., 0]
    river = Case("logan_river", 900).load(options.data)
    qualified = named_cells(river, options.data / "logan_river/labels.csv.gz")
    reviewed = river.known & ~named_cells(river, options.data / "logan_river/unreviewed.csv.gz")
    codes = np.isin(river.values, (-9999, 7999))
    dying = engine(motes, options, "last")
    sondes = engine(river, options, "last")
    ordinary = (indoors >= 15) & (indoors <= 30)
    columns = {}
    for name in VIEWS:
        flagged = getattr(dying, name).flagged[..., 0]
        view = getattr(sondes, name)
        replaced = view.status == Status.REPLACED
        agreement = evaluation.detection(view, reviewed & qualified, reviewed & ~qualified)
        columns[name] = {
            "lab: dying motes above 50 °C, flagged": flagged[indoors > 50].mean(),
            "lab: readings of 15 to 30 °C, flagged": flagged[ordinary].mean(),
            "river: the loggers' error codes, replaced": replaced[codes].mean(),
            "river: cells that technicians qualified, flagged": agreement.detected,
            "river: cells that they passed, flagged": agreement.false_alarms,
            "river: F1 against the technicians": agreement.f1,
        }
    show("Real faults", columns)


def quiet(options):
    """Through `sensorgate clean` with its defaults, since health is no part of a grid."""
    columns = {}
    for path in sorted((options.data / "healthy").glob("*.csv*")):
        final = {}
        health = []
        for kind, body in cleaned(path):
            if kind in ("clean", "revised"):
                final[body["node"], body["time"]] = body
            elif kind == "health":
                health.append(body["state"])
        statuses = Counter(
            body["quality"].get(name, {}).get("status")
            for body in final.values()
            for name in body["fields"]
        )
        flagged = statuses["suspect"] + statuses["replaced"]
        columns[path.name.partition(".")[0]] = {
            "times called faulty": sum(state == "faulty" for state, _ in groupby(health)),
            "flagged, %": 100 * flagged / statuses.total(),
            "readings replaced": statuses["replaced"],
        }
    show("Healthy sensors", columns)


def cleaned(path):
    """The kind and payload of each message that a recording gives."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.jsonl")
        command = [sys.executable, "-m", "sensorgate", "clean", path, "-o", output]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise UserError(done.stderr.strip())
        with output.open() as lines:
            for message in map(json.loads, lines):
                yield message["topic"].split("/")[1], message["payload"]


def chosen_cases(options):
    for name in options.only or CASES:
        print(f"{name}...", file=sys.stderr)
        yield name, CASES[name].load(options.data)


def engine(grid, options, imputer):
    outcome = evaluation.run(grid, imputer, options.outliers)
    if outcome.failures:
        raise UserError("; ".join(outcome.failures))
    return outcome


def sound(entry):
    """Figures from a run in which a plugin failed would be its fallback's."""
    if entry.problem:
        raise UserError(entry.problem)
    return entry


def named_cells(grid, path):
    """The readings that a file of time,node or time,node,field lists."""
    cells = np.zeros(grid.values.shape, bool)
    with gzip.open(path, "rt", newline="") as file:
        for row in csv.DictReader(file):
            slot = round(moment(row["time"]) / grid.period) - grid.first_slot
            column = grid.fields.index(row["field"]) if "field" in row else slice(None)
            cells[slot, grid.nodes.index(row["node"]), column] = True
    return cells & grid.known


def show(title, columns, summary=None, summarise=None):
    """As a Markdown table."""
    names = list(dict.fromkeys(name for column in columns.values() for name in column))
    if summary and len(columns) > 1:
        overall = {
            name: summarise([column.get(name, math.nan) for column in columns.values()])
            for name in names
        }
        columns = columns | {summary: overall}
    width = max(map(len, [title, *names]))
    print(f"| {title:{width}} |", *(f"{heading:>9} |" for heading in columns))
    print(f"|{'-' * (width + 2)}|" + "----------:|" * len(columns))
    for name in names:
        print(
            f"| {name:{width}} |",
            *(f"{column.get(name, math.nan):9.3f} |" for column in columns.values()),
        )
    print(flush=True)


PARTS = {part.__name__: part for part in (gaps, aqi, faults, real, quiet)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of recordings")
    parser.add_argument("part", nargs="?", choices=PARTS, help="default: all")
    parser.add_argument(
        "--only", action="append", choices=CASES, help="for gaps and faults; may be repeated"
    )
    parser.add_argument("--imputer", default="auto", help="as for `sensorgate clean`")
    parser.add_argument("--outliers", help="as for `sensorgate clean`")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        options.imputer = parse_plugins(options.imputer, "imputer")
        options.outliers = (
            parse_plugins(options.outliers, "outlier") if options.outliers else DEFAULT_OUTLIERS
        )
        for part in [options.part] if options.part else PARTS:
            PARTS[part](options)
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
