"""The DR-SKSNM paper's experiment, on FOLDER/logan_river: random loss, and outages of 1 to 9 hours.

Each figure is the geometric mean over the four fields. Five sites are too few to cluster, so
FOLDER/aqi36 shows what clustering does.
"""

from collections.abc import Sequence

import numpy as np
from _common import Bench, main, print_table
from _losses import at_random, outages

from sensorgate.api import Bools
from sensorgate.evaluation import Grid, View, accuracy
from sensorgate.evaluation.metrics import geometric_mean

RIVER_METHODS = ("sksnm:k=1", "sksnm:k=2", "sksnm:k=8", "halrtc", "wnnm", "linear", "auto")
AIR_METHODS = ("sksnm", "sksnm:neighbours=2", "halrtc", "wnnm", "linear", "auto")
"""By default these stations form one cluster, and with two neighbours five."""
SOUND = {
    "temperature": (0.1, 40),
    "conductance": (100, 1000),
    "ph": (5, 11),
    "dissolved_oxygen": (1, 20),
}
"""Readings outside these are the sensors' own faults."""
SHARES = (0.1, 0.2, 0.4, 0.6)
HOURS = (1, 3, 6, 9)
OUT = 0.05
"""The share of the readings that outages hide."""
WARM_UP = 300
TABLES = (("rmse", "final"), ("mape", "final"), ("rmse", "live"))

Case = tuple[Grid, dict[str, Bools]]
"""One run's grid, and its masks by name."""


def random_case(grid: Grid, shares: Sequence[float], seed: int) -> Case:
    masks = at_random(grid, shares, WARM_UP, seed)
    return grid, {f"{share:.0%}": mask for share, mask in zip(shares, masks, strict=True)}


def outage_case(grid: Grid, hours: Sequence[int], seed: int) -> Case:
    masks = outages(grid, [round(each * 3600 / grid.period) for each in hours], OUT, WARM_UP, seed)
    return grid, {f"{each} h": mask for each, mask in zip(hours, masks, strict=True)}


def error(grid: Grid, view: View, cells: Bools, metric: str) -> float:
    by_field = (cells & field for field in np.eye(len(grid.fields), dtype=bool))
    return geometric_mean(getattr(accuracy(grid.values, view, each), metric) for each in by_field)


def compare(
    bench: Bench, name: str, cases: list[Case], methods: Sequence[str], digits: int
) -> None:
    tables: dict[tuple[str, str], dict[str, list[float]]] = {
        key: {method: [] for method in methods} for key in TABLES
    }
    for grid, masks in cases:
        for method in methods:
            outcome = bench.run(grid.without(np.any(list(masks.values()), axis=0)), method)
            for (metric, view), rows in tables.items():
                rows[method] += [
                    error(grid, getattr(outcome, view), mask, metric) for mask in masks.values()
                ]
    for (metric, view), rows in tables.items():
        print_table(
            f"{name}: {metric.upper()}, {view}",
            [head for _, masks in cases for head in masks],
            rows,
            digits,
        )


def experiment(bench: Bench) -> None:
    river = bench.load("logan_river", 900, "2019-07-01", "2019-08-01", fields=list(SOUND)).within(
        SOUND
    )
    cases = [
        random_case(river.select(slice(900)), SHARES, bench.seed),
        outage_case(river, HOURS, bench.seed),
    ]
    compare(bench, "logan_river", cases, RIVER_METHODS, digits=3)
    air = bench.load("aqi36", 3600, "2014-10-01", "2014-10-29")
    cases = [random_case(air, [0.2], bench.seed), outage_case(air, [9], bench.seed)]
    compare(bench, "aqi36", cases, AIR_METHODS, digits=1)


if __name__ == "__main__":
    main(__doc__, experiment)
