"""The SDAF paper's experiments, on FOLDER/intel_lab. An outlier is a temperature moved 3 to 15 °C.

The first is on the paper's motes 36 to 43, from 18 to 20 March. Mote 38's battery really fails on
the second day. Its readings from then on count neither as sound nor as added outliers, and the true
aggregate leaves them out.

The second varies δ, which sets the number of clusters. Eight motes make two clusters at most, so it
uses the whole lab, on days before the batteries failed.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from _common import Bench, main, print_table

from sensorgate.api import Bools, Floats
from sensorgate.config import PluginRef
from sensorgate.contracts.times import format_time
from sensorgate.contracts.units import Duration
from sensorgate.evaluation import Grid, Outcome, detection

PERIOD = 120
"""Seconds in a slot, which gives about the paper's 2,000 rows."""
SPAN = 5
"""Slots in an aggregate of the first experiment."""
ROUND = 16
"""Slots in an aggregate of the second: all over which support is taken, as in the paper."""
SHARES = (0.05, 0.10, 0.15)
ZETAS = (0.2, 0.4, 0.6, 0.8, 0.9)
DELTAS = (0.1, 0.5, 0.7, 0.9)
AREA = {"side": 40, "radio_range": 10}
"""In metres. The lab is 40 m long."""
DETECTORS: dict[str, Any] = {
    **{f"support, ζ = {zeta}": {"use": "support", "threshold": zeta} for zeta in ZETAS},
    "default detectors": None,
}
DYING = "38"
FAILED_BY = 8.0
"""°C above the others' median at which that mote has failed."""

Clusters = list[dict[str, Any]]


def failed_readings(grid: Grid) -> Bools:
    mote = grid.nodes.index(DYING)
    above = grid.values[:, mote, 0] - np.nanmedian(grid.values[..., 0], axis=1)
    failed = np.zeros(grid.values.shape, bool)
    failed[np.argmax(above > FAILED_BY) :, mote] = True
    return grid.known & (failed | (grid.values > 100))


def with_outliers(grid: Grid, cells: Bools, random: np.random.Generator) -> Grid:
    moves = random.uniform(3, 15, cells.shape) * random.choice((-1, 1), cells.shape)
    return grid.having((grid.values + cells * moves).round(4))


def whole_spans(grid: Grid, slots: int) -> Grid:
    first = -grid.first_slot % slots
    return grid.select(slice(first, first + (len(grid.values) - first) // slots * slots))


def by_span(values: Floats, centre: Callable[..., Floats] = np.nanmean) -> Floats:
    """The centre, over the nodes, of each node's own centre in the span."""
    return centre(centre(values.reshape(-1, SPAN, values.shape[1]), axis=1), axis=1)


def sdaf(name: str, slots: int, **options: Any) -> PluginRef:
    return PluginRef("sdaf", options, name=name, every=Duration(slots * PERIOD))


def published(grid: Grid, outcome: Outcome, name: str, slots: int) -> list[Clusters]:
    """The last revision of each span's clusters."""
    latest = {
        each["start"]: each["fields"]["temperature"]
        for each in outcome.aggregates
        if each["name"] == name
    }
    return [latest.get(format_time(start), []) for start in grid.times[::slots]]


def overall(clusters: Clusters) -> float:
    """The clusters' mean by size. Where `value` is null, `with_suspect` stands in."""
    values = [each["with_suspect"] if each["value"] is None else each["value"] for each in clusters]
    sizes = [len(each["members"]) for each in clusters]
    return float(np.average(values, weights=sizes)) if clusters else np.nan


def trial(
    bench: Bench, grid: Grid, share: float
) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
    """In percent: each detector's rates; each aggregate's error, and its spans with a null."""
    random = np.random.default_rng(bench.seed)
    failed = failed_readings(grid)
    healthy = grid.known & ~failed
    added = healthy & (random.random(healthy.shape) < share)
    damaged = with_outliers(grid, added, random)
    truth = by_span(np.where(healthy, grid.values, np.nan))

    def error(values: Any) -> float:
        return 100 * np.abs(values / truth - 1)[~np.isnan(truth)].mean()

    errors = {
        "mean": [error(by_span(damaged.values)), 0],
        "median": [error(by_span(damaged.values, np.nanmedian)), 0],
    }
    rates = {}
    for name, detectors in {"no detector": (), **DETECTORS}.items():
        zeta = {"threshold": detectors["threshold"]} if detectors else {}
        variants = {"sdaf": sdaf("sdaf", SPAN, **zeta)}
        if zeta == {"threshold": 0.6}:
            variants["sdaf as one cluster"] = sdaf("one", SPAN, clusters=1, **zeta)
        outcome = bench.run(damaged, (), detectors, aggregators=tuple(variants.values()))
        found = detection(outcome.final, added, healthy & ~added)
        shares = found.detected, found.false_alarms, outcome.final.flagged[failed].mean()
        rates[name] = [100 * each for each in shares]
        for label, ref in variants.items():
            spans = published(grid, outcome, ref.name, SPAN)
            nulls = [any(each["value"] is None for each in span) for span in spans if span]
            values = np.array([overall(span) for span in spans])
            errors[f"{label} after {name}"] = [error(values), 100 * np.mean(nulls)]
    return rates, errors


def by_share(bench: Bench, grid: Grid) -> None:
    rates, errors = zip(*(trial(bench, grid, share) for share in SHARES), strict=True)
    for title, kinds, trials, names, digits in (
        ("Flagged, %", ("detected", "false alarms", "mote 38"), rates, DETECTORS, 1),
        ("10-minute aggregate, %", ("error", "null"), errors, errors[0], 2),
    ):
        heads = [f"{kind}, {share:.0%}" for kind in kinds for share in SHARES]
        rows = {name: np.transpose([each[name] for each in trials]).ravel() for name in names}
        print_table(title, heads, rows, digits)


def rejections(grid: Grid, spans: list[Clusters]) -> Bools:
    """[span, node]: the members that got no weight."""
    rejected = np.zeros((len(spans), len(grid.nodes)), bool)
    for row, clusters in enumerate(spans):
        for cluster in clusters:
            for node, member in cluster["members"].items():
                rejected[row, grid.nodes.index(node)] = not member["weight"]
    return rejected


def by_coverage(bench: Bench, grid: Grid) -> None:
    """As in the paper, the aggregator itself drops a node's round. About a tenth has an outlier."""
    random = np.random.default_rng(bench.seed)
    added = grid.known & (random.random(grid.values.shape) < 0.1 / ROUND)
    rounds = -1, ROUND, len(grid.nodes)
    spoiled = added.reshape(rounds).any(axis=1)
    sound = grid.known.reshape(rounds).any(axis=1) & ~spoiled
    choices = {f"δ = {delta}": {**AREA, "coverage": delta} for delta in DELTAS} | {"default": {}}
    zetas = ZETAS[1:4]
    refs = {
        (label, zeta): sdaf(f"sdaf{at}_{round(10 * zeta)}", ROUND, threshold=zeta, **options)
        for at, (label, options) in enumerate(choices.items())
        for zeta in zetas
    }
    damaged = with_outliers(grid, added, random)
    outcome = bench.run(damaged, (), (), aggregators=tuple(refs.values()))
    rows = {}
    for label in choices:
        runs = [published(grid, outcome, refs[label, zeta].name, ROUND) for zeta in zetas]
        rejected = [rejections(grid, spans) for spans in runs]
        rows[label] = [
            np.mean([len(clusters) for spans in runs for clusters in spans if clusters]),
            *(100 * each[cells].mean() for cells in (spoiled, sound) for each in rejected),
        ]
    heads = [f"{kind}, ζ = {zeta}" for kind in ("detected", "false alarms") for zeta in zetas]
    print_table("Rounds dropped, %", ["clusters", *heads], rows, digits=1)


def experiment(bench: Bench) -> None:
    # The lab has hours with no reading.
    warnings.filterwarnings("ignore", "Mean of empty slice|All-NaN slice")
    motes = [str(mote) for mote in range(36, 44)]
    choice = {"fields": ["temperature"]}
    corner = bench.load("intel_lab", PERIOD, "2004-03-18", "2004-03-21", nodes=motes, **choice)
    by_share(bench, whole_spans(corner, SPAN))
    lab = bench.load("intel_lab", PERIOD, "2004-03-01", "2004-03-03", **choice)
    by_coverage(bench, whole_spans(lab, ROUND))


if __name__ == "__main__":
    main(__doc__, experiment)
