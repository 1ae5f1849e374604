"""The alignment paper's experiment: RMSE by gap length, and then by the number of series.

The first part is on the indoor rooms of FOLDER/appliances_rooms, hourly as in the paper. The second
runs `nmf` on more and more of the stations of FOLDER/aqi36.
"""

import numpy as np
from _common import Bench, main, print_table
from _losses import outages

from sensorgate.api import Bools
from sensorgate.evaluation import Grid, View, accuracy

DECOMPOSITIONS = ("nmf", "trmf", "svt", "latc", "cp")
BASELINES = ("linear", "ewma", "auto")
ALIGN = ("false", "true", "auto")
LENGTHS = (12, 24, 48, 96)
COUNTS = (4, 12, 36)
COUNT_LENGTHS = (6, 24)
SHARE = 0.2
WARM_UP = 200


def variants(name: str) -> list[str]:
    return [f"{name}:align={align}" for align in ALIGN]


def rmse(grid: Grid, view: View, masks: list[Bools]) -> list[float]:
    """For each field, and within it for each mask."""
    fields = np.eye(len(grid.fields), dtype=bool)
    return [accuracy(grid.values, view, mask & field).rmse for field in fields for mask in masks]


def by_length(bench: Bench, grid: Grid) -> None:
    masks = outages(grid, LENGTHS, SHARE, WARM_UP, bench.seed)
    damaged = grid.without(np.any(masks, axis=0))
    methods = [*(method for name in DECOMPOSITIONS for method in variants(name)), *BASELINES]
    outcomes = {method: bench.run(damaged, method) for method in methods}
    heads = [f"{field} {length} h" for field in grid.fields for length in LENGTHS]
    for view in ("final", "live"):
        rows = {
            method: rmse(grid, getattr(outcome, view), masks)
            for method, outcome in outcomes.items()
        }
        print_table(f"RMSE, {view}", heads, rows, digits=2)


def by_count(bench: Bench, grid: Grid) -> None:
    order = np.random.default_rng(bench.seed).permutation(grid.nodes).tolist()
    rows: dict[str, list[float]] = {method: [] for method in (*variants("nmf"), "linear", "auto")}
    for count in COUNTS:
        some = grid.select(nodes=order[:count])
        masks = outages(some, COUNT_LENGTHS, SHARE, WARM_UP, bench.seed)
        for method, row in rows.items():
            row += rmse(some, bench.run(some.without(np.any(masks, axis=0)), method).final, masks)
    heads = [f"{count} series, {length} h" for count in COUNTS for length in COUNT_LENGTHS]
    print_table("RMSE of PM2.5, final", heads, rows, digits=1)


def experiment(bench: Bench) -> None:
    by_length(bench, bench.load("appliances_rooms", 3600, "2016-01-12", "2016-03-22"))
    by_count(bench, bench.load("aqi36", 3600, "2014-10-01", "2014-11-15"))


if __name__ == "__main__":
    main(__doc__, experiment)
