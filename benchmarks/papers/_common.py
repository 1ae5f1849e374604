"""What the papers' experiments share."""

import argparse
import hashlib
import math
import pickle
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sensorgate import evaluation
from sensorgate.contracts.errors import UserError
from sensorgate.evaluation import Grid, Outcome

OUTDOORS = "outside_north"
"""The one sensor of `appliances_rooms` that is in no room. Its errors would outweigh theirs."""


@dataclass(frozen=True)
class Bench:
    """The command line's choices."""

    folder: Path
    seed: int
    keep: Path | None
    redo: Sequence[str]

    def load(self, recording: str, period: float, start: str, end: str, **choice: Any) -> Grid:
        """A stretch of the recording's `readings.csv.gz`, with any positions in `nodes.csv`."""
        table = self.folder / recording / "readings.csv.gz"
        positions = table.with_name("nodes.csv")
        grid = evaluation.load_grid(
            table, period, start, end, positions=positions if positions.exists() else None, **choice
        )
        return grid.select(nodes=[node for node in grid.nodes if node != OUTDOORS])

    def run(self, grid: Grid, *plugins: Any, **settings: Any) -> Outcome:
        """As `evaluation.run`, but kept runs are used again, and a plugin's failure is an error."""
        task = repr((grid.values.shape, grid.first_slot, grid.period, plugins, settings)).encode()
        digest = hashlib.sha256(task + grid.values.tobytes()).hexdigest()[:24]
        file = self.keep / f"{digest}.pickle" if self.keep else None
        if file and file.exists():
            kept: Outcome = pickle.loads(file.read_bytes())
            if not any(plugin.name in self.redo for plugin in kept.plugins):
                return kept
        outcome = evaluation.run(grid, *plugins, **settings)
        for plugin in outcome.plugins:
            if plugin.failures:
                raise UserError(f"{plugin.name} failed {plugin.failures} times: {plugin.error}")
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(pickle.dumps(outcome))
        return outcome


def main(description: str | None, experiment: Callable[[Bench], None]) -> None:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="holds a folder for each recording")
    parser.add_argument("--seed", type=int, default=1, help="changes the damage")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="store each run here, and use those already here"
    )
    parser.add_argument(
        "--redo", default="", metavar="A,B", help="but repeat the kept runs that used these plugins"
    )
    given = parser.parse_args()
    try:
        experiment(Bench(given.folder, given.seed, given.keep, given.redo.split(",")))
    except UserError as error:
        sys.exit(str(error))
    print(f"{time.process_time():.0f} s of CPU")


def print_table(
    title: str, heads: Sequence[str], rows: Mapping[str, Sequence[float]], digits: int = 3
) -> None:
    """In Markdown, with a dash for NaN."""
    print(f"| {title} | {' | '.join(heads)} |\n|---|{'--:|' * len(heads)}")
    for name, figures in rows.items():
        cells = ["-" if math.isnan(figure) else f"{figure:.{digits}f}" for figure in figures]
        print(f"| {name} | {' | '.join(cells)} |")
    print(flush=True)
