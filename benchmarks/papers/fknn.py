"""The FKNN paper's experiment, on FOLDER/appliances_rooms and FOLDER/aqi36: ever longer blocks.

Overlapping blocks take one field from a quarter of the nodes at once, and disjoint blocks one
series at a time. As in the paper, each series is scaled to 0..1 and the errors are pooled.
"""

import numpy as np
from _common import Bench, main, print_table

from sensorgate.api import Bools, Floats
from sensorgate.evaluation import Grid, hide

METHODS = ("mean", "median", "linear", "knn", "fknn", "auto")
RECORDINGS = {
    "appliances_rooms": (600, "2016-02-01", "2016-03-01"),
    "aqi36": (3600, "2014-09-01", "2015-02-01"),
}
SHARES = {"overlapping": 0.15, "disjoint": 1.0}
"""Of the readings, to hide. Disjoint blocks run out of room first."""
LENGTHS = (6, 24, 96)
WARM_UP = 600
STRETCH = 700
"""In slots. Each length has a stretch to itself."""


def blocks(grid: Grid, pattern: str, seed: int) -> list[Bools]:
    masks = [np.zeros(grid.values.shape, bool) for _ in LENGTHS]
    for place, (mask, length) in enumerate(zip(masks, LENGTHS, strict=True)):
        rows = slice(WARM_UP + place * STRETCH, WARM_UP + (place + 1) * STRETCH)
        mask[rows] = hide(grid.known[rows], pattern, SHARES[pattern], length, seed)
    return masks


def r2_and_mse(truth: Floats, estimates: Floats, cells: Bools) -> tuple[float, float]:
    low = np.nanmin(truth, axis=0)
    high = np.nanmax(truth, axis=0)
    true, estimated = (((each - low) / (high - low))[cells] for each in (truth, estimates))
    mse = np.mean((estimated - true) ** 2)
    return 1 - mse / true.var(), mse


def compare(bench: Bench, name: str, grid: Grid) -> None:
    scores: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for pattern in SHARES:
        masks = blocks(grid, pattern, bench.seed)
        for method in METHODS:
            outcome = bench.run(grid.without(np.any(masks, axis=0)), method)
            for view in ("final", "live"):
                values = getattr(outcome, view).value
                scores.setdefault((view, method), []).extend(
                    r2_and_mse(grid.values, values, mask) for mask in masks
                )
    heads = [f"{pattern} {length}" for pattern in SHARES for length in LENGTHS]
    print_table(
        f"{name}: R², final",
        heads,
        {each: [r2 for r2, _ in scores["final", each]] for each in METHODS},
    )
    for view in ("final", "live"):
        rows = {method: [1000 * mse for _, mse in scores[view, method]] for method in METHODS}
        print_table(f"{name}: MSE × 1000, {view}", heads, rows, digits=2)


def experiment(bench: Bench) -> None:
    for name, stretch in RECORDINGS.items():
        compare(
            bench, name, bench.load(name, *stretch).select(slice(WARM_UP + len(LENGTHS) * STRETCH))
        )


if __name__ == "__main__":
    main(__doc__, experiment)
