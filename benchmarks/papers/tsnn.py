"""The TSNN paper's experiment, on FOLDER/intel_lab: random loss, by its rate and by period.

A fifth of the motes lose temperatures and another fifth humidities, with the other field there
always, half the time or never. Each of them goes through every loss rate in turn. RMSE is over the
cells that all the methods estimated.
"""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
from _common import Bench, main, print_table

from sensorgate.api import Bools, Cells, Columns, Floats, Stream, Window
from sensorgate.config import PluginRef
from sensorgate.contracts.units import Duration
from sensorgate.evaluation import Grid, Outcome, accuracy
from sensorgate.plugin_host import registry

METHODS = ("linear", "tknn", "sknn", "ake", "desm", "tsnn", "auto")
OTHER_FIELD = {"always": 1.0, "half": 0.5, "never": 0.0}
LOSSES = (0.05, 0.2, 0.35, 0.5)
MINUTES = (5, 15, 30)
BOUNDS = {"temperature": (5, 50), "humidity": (0, 100)}
WARM_UP = 130
TURN = 25
"""Slots under one loss rate."""
SLOTS = 430
"""The nine days hold no more at the longest period."""


@dataclass
class Trial:
    truth: Grid
    damaged: Grid
    loss: Floats
    """The loss rate under which each scored cell was hidden; 0 for the others."""
    outcomes: dict[str, Outcome]

    def estimated(self, method: str) -> float:
        """Eq. 41: the paper's PCE."""
        return 100 * self.outcomes[method].final.by(method)[self.loss > 0].mean()

    def rmse(
        self, method: str, field: int, view: str = "final", loss: float | None = None
    ) -> float:
        if not self.estimated(method):
            return np.nan
        cells = self._scored(field) & (self.loss == loss if loss else True)
        return accuracy(self.truth.values, getattr(self.outcomes[method], view), cells).rmse

    def finished_rmse(self, field: int) -> float:
        errors = on_finished_matrix(self.damaged) - self.truth.values
        return float(np.sqrt(np.mean(errors[self._scored(field)] ** 2)))

    def _scored(self, field: int) -> Bools:
        return self._common() & (np.arange(2) == field) & (self.loss > 0)

    def _common(self) -> Bools:
        return np.all(
            [each.final.by(name) for name, each in self.outcomes.items() if self.estimated(name)],
            axis=0,
        )


def on_finished_matrix(grid: Grid) -> Floats:
    """What `tsnn` makes of the gaps when it sees the whole recording at once, as in the paper."""
    series = [(node, field) for node in grid.nodes for field in grid.fields]
    position = np.array([grid.stream.places[node] for node, _ in series])
    values = grid.values.reshape(len(grid.values), -1).copy()
    window = Window.of(values, Columns.of(series, position=position), grid.period)
    fitted_on_all = PluginRef("tsnn", {"history": len(values)})
    imputer = registry.create(fitted_on_all, "imputer", Stream(period=grid.period))
    imputer.memory.resize(len(series))
    for _ in series:  # one call fits only some of them
        imputer.learn(window)
    gaps = window.gaps(Cells(*np.nonzero(np.isnan(values))))
    values[gaps.rows, gaps.columns] = imputer.impute(window, gaps)
    return values.reshape(grid.values.shape)


def trial(bench: Bench, lab: Grid, minutes: int, other_field: float) -> Trial:
    grid = window_of(lab, minutes, bench.seed)
    random = np.random.default_rng(bench.seed)
    reporting = np.flatnonzero(grid.known.mean(axis=(0, 2)) > 0.5)
    tested = random.choice(reporting, 2 * round(len(grid.nodes) / 5), replace=False)
    loss = np.zeros(grid.values.shape)
    for place, node in enumerate(tested):
        loss[:, node, place % 2] = np.take(
            LOSSES, np.arange(SLOTS) // TURN + place // 2, mode="wrap"
        )
    lost = grid.known & (random.random(loss.shape) < loss)
    damaged = grid.without(lost | (lost[..., ::-1] & (random.random(loss.shape) >= other_field)))
    lost[:WARM_UP] = lost[-TURN:] = False
    outcomes = {method: bench.run(damaged, method, max_gap=TURN) for method in METHODS}
    return Trial(grid, damaged, loss * lost, outcomes)


def window_of(grid: Grid, minutes: int, seed: int) -> Grid:
    """A stretch that starts at random, with one slot in every `minutes`."""
    first = int(np.random.default_rng(seed).integers(len(grid.values) - SLOTS * minutes))
    stream = msgspec.structs.replace(grid.stream, period=Duration(60 * minutes))
    values = grid.values[first::minutes][:SLOTS]
    return replace(
        grid, values=values, first_slot=(grid.first_slot + first) // minutes, stream=stream
    )


def experiment(bench: Bench) -> None:
    lab = bench.load("intel_lab", 60, "2004-02-29", "2004-03-09", fields=list(BOUNDS)).within(
        BOUNDS
    )
    by_case = {case: trial(bench, lab, 1, share) for case, share in OTHER_FIELD.items()}
    rows = {method: [each.estimated(method) for each in by_case.values()] for method in METHODS}
    print_table("Estimated, %; other field there", list(by_case), rows, digits=0)
    half = by_case["half"]
    by_period = {"1 min": half} | {f"{each} min": trial(bench, lab, each, 0.5) for each in MINUTES}
    for field, name in enumerate(lab.fields):
        rows = {
            method: [each.rmse(method, field) for each in by_case.values()] for method in METHODS
        }
        print_table(f"RMSE of {name}; other field there", list(by_case), rows)
        rows = {
            method: [half.rmse(method, field, loss=loss) for loss in LOSSES] for method in METHODS
        }
        print_table(f"RMSE of {name}; loss", [f"{loss:.0%}" for loss in LOSSES], rows)
        for view in ("final", "live"):
            rows = {
                method: [each.rmse(method, field, view) for each in by_period.values()]
                for method in METHODS
            }
            if view == "final":
                rows["tsnn, finished matrix"] = [
                    each.finished_rmse(field) for each in by_period.values()
                ]
            print_table(f"RMSE of {name}, {view}; period", list(by_period), rows)


if __name__ == "__main__":
    main(__doc__, experiment)
