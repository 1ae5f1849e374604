"""The SDAF paper's experiment, on FOLDER/intel_lab: motes 36 to 43 from 18 to 20 March, with outliers added.

An outlier is a temperature moved by 3 to 15 °C either way. Mote 38's battery also really fails on the second day:
its readings from then on count neither as sound nor as added outliers, and the true aggregate leaves them out.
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

PERIOD, SPAN = 120, 5
"""Seconds in a slot, which gives about the paper's 2,000 rows; and slots in an aggregate."""
SHARES = (0.05, 0.10, 0.15)
DETECTORS: dict[str, Any] = {
    **{
        f"support, ζ = {zeta}": {"use": "support", "threshold": zeta}
        for zeta in (0.2, 0.4, 0.6, 0.8, 0.9)
    },
    "default detectors": None,
}
DYING, FAILED_BY = "38", 8.0
"""The mote, and the °C above the others' median at which it has failed."""


def failed_readings(grid: Grid) -> Bools:
    mote, failed = grid.nodes.index(DYING), np.zeros(grid.values.shape, bool)
    above = grid.values[:, mote, 0] - np.nanmedian(grid.values[..., 0], axis=1)
    failed[np.argmax(above > FAILED_BY) :, mote] = True
    return grid.known & (failed | (grid.values > 100))


def by_span(values: Floats, centre: Callable[..., Floats] = np.nanmean) -> Floats:
    """The centre, over the nodes, of each node's own centre in the span."""
    return centre(centre(values.reshape(-1, SPAN, values.shape[1]), axis=1), axis=1)


def published(grid: Grid, outcome: Outcome) -> Floats:
    """The last revision of each span's value."""
    values = {
        each["start"]: each["fields"]["temperature"][0]["value"] for each in outcome.aggregates
    }
    return np.array([values.get(format_time(start)) for start in grid.times[::SPAN]], np.float64)


def with_sdaf(bench: Bench, grid: Grid, detectors: Any) -> Outcome:
    zeta = {"threshold": detectors["threshold"]} if detectors else {}
    sdaf = PluginRef("sdaf", {"clusters": 1, **zeta}, name="sdaf", every=Duration(SPAN * PERIOD))
    return bench.run(grid, (), detectors, aggregators=(sdaf,))


def trial(
    bench: Bench, grid: Grid, share: float
) -> tuple[dict[str, list[float]], dict[str, float]]:
    """In percent: each detector's rates, and each aggregate's mean relative error."""
    random, failed = np.random.default_rng(bench.seed), failed_readings(grid)
    shape, healthy = grid.values.shape, grid.known & ~failed
    added = healthy & (random.random(shape) < share)
    damaged = grid.having(
        (grid.values + added * random.uniform(3, 15, shape) * random.choice((-1, 1), shape)).round(
            4
        )
    )
    aggregates = {
        "mean": by_span(damaged.values),
        "median": by_span(damaged.values, np.nanmedian),
        "sdaf alone": published(grid, with_sdaf(bench, damaged, ())),
    }
    rates = {}
    for name, detectors in DETECTORS.items():
        outcome = with_sdaf(bench, damaged, detectors)
        found = detection(outcome.final, added, healthy & ~added)
        rates[name] = [
            100 * found.detected,
            100 * found.false_alarms,
            100 * outcome.final.flagged[failed].mean(),
        ]
        aggregates[f"sdaf after {name}"] = published(grid, outcome)
    truth = by_span(np.where(healthy, grid.values, np.nan))
    compared = ~np.isnan([truth, *aggregates.values()]).any(axis=0)
    return rates, {
        name: 100 * np.abs(values / truth - 1)[compared].mean()
        for name, values in aggregates.items()
    }


def experiment(bench: Bench) -> None:
    warnings.filterwarnings(
        "ignore", "Mean of empty slice|All-NaN slice"
    )  # the lab has hours with no reading
    motes = [str(mote) for mote in range(36, 44)]
    grid = bench.load(
        "intel_lab", PERIOD, "2004-03-18", "2004-03-21", fields=["temperature"], nodes=motes
    )
    first = -grid.first_slot % SPAN
    grid = grid.select(slice(first, first + (len(grid.values) - first) // SPAN * SPAN))
    rates, errors = zip(*(trial(bench, grid, share) for share in SHARES), strict=True)
    heads = [f"{share:.0%}" for share in SHARES]
    kinds = ("detected", "false alarms", "mote 38")
    rows = {
        name: [each[name][kind] for kind in range(len(kinds)) for each in rates]
        for name in DETECTORS
    }
    print_table(
        "Flagged, %", [f"{kind}, {head}" for kind in kinds for head in heads], rows, digits=1
    )
    print_table(
        "Relative error, %",
        heads,
        {name: [each[name] for each in errors] for name in errors[0]},
        digits=2,
    )


if __name__ == "__main__":
    main(__doc__, experiment)
