"""The two comparisons, of imputers on hidden readings and of detectors on injected faults."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Floats
from sensorgate.config import PluginRef
from sensorgate.config.streams import DEFAULT_OUTLIERS
from sensorgate.contracts.errors import UserError
from sensorgate.evaluation.faults import inject
from sensorgate.evaluation.grid import Grid
from sensorgate.evaluation.masks import Lengths, hide_mixed
from sensorgate.evaluation.metrics import (
    Accuracy,
    Detection,
    accuracy,
    detection,
    geometric_mean,
    last_value,
    relative_error,
    resampled_errors,
    straight_line,
)
from sensorgate.evaluation.running import Outcome, View, run
from sensorgate.evaluation.workers import Step
from sensorgate.tools.recordings.settings import plugin_label

WARM_UP = 0.2
"""The share of the slots that is not scored, because methods that learn have had no time to."""
# To see how much a score owes to chance, the slots are cut into parts with random weights.
PARTS = 20
RESAMPLES = 200
EXAMPLE_REACH = 70
"""Slots that an example shows on each side of its damage."""
VIEWS = ("live", "final")
Chain = tuple[PluginRef, ...]


@dataclass(frozen=True)
class Imputation:
    """One imputer's results in one view."""

    relative_error: float
    """Against the last value live, and against a straight line in the final view."""
    own: float
    coverage: float
    patterns: dict[str, float]
    fields: dict[str, Accuracy]


@dataclass(frozen=True)
class Flagging:
    """One detector's results in one view."""

    overall: Detection
    faults: dict[str, float]
    """The share of each kind that was flagged."""


@dataclass
class Entry:
    chain: Chain
    score: float = math.nan
    seconds: float = math.nan
    imputation: dict[str, Imputation] = field(default_factory=dict)
    flagging: dict[str, Flagging] = field(default_factory=dict)
    problem: str | None = None
    examples: dict[str, list[Floats]] = field(default_factory=dict)
    """For each view, what it made of the contest's examples."""
    resampled: Floats | None = None
    """An imputer's score under each of the contest's draws."""

    @property
    def is_scored(self) -> bool:
        return bool(self.imputation or self.flagging)

    @property
    def label(self) -> str:
        if self.chain == DEFAULT_OUTLIERS:
            return "default"
        return "+".join(map(plugin_label, self.chain)) or "none"


@dataclass(frozen=True)
class Example:
    """A piece of one series, around some damage."""

    title: str
    where: tuple[slice, int, int]


class Contest(ABC):
    """`truth` is the grid before the damage. `labels` says which of `kinds` struck each cell."""

    def __init__(
        self,
        truth: Grid,
        damaged: Grid,
        labels: NDArray[np.int8],
        kinds: Sequence[str],
        scored: Bools,
    ) -> None:
        self.truth = truth
        self.damaged = damaged
        self.scored = scored & (np.arange(len(scored)) >= WARM_UP * len(scored))[:, None, None]
        struck = {kind: self.scored & (labels == at) for at, kind in enumerate(kinds)}
        self.kinds = {kind: cells for kind, cells in struck.items() if cells.any()}
        self.struck: Bools = self.scored & (labels >= 0)
        if not self.kinds:
            raise UserError(
                "too few readings could be damaged to score anything; "
                "raise --share, or use more slots"
            )
        self.examples = [_example(truth, kind, cells) for kind, cells in self.kinds.items()]

    @abstractmethod
    def enter(self, chain: Chain, step: Step) -> Entry:
        """Run the plugins, and score them."""

    @abstractmethod
    def rank(self, entry: Entry) -> tuple[float, ...]:
        """The sort key; the best comes first."""

    def _entry(
        self, chain: Chain, outcome: Outcome, score: float, shown: Sequence[Sequence[Floats]]
    ) -> Entry:
        examples = {
            name: [
                np.array([array[example.where] for array in arrays]) for example in self.examples
            ]
            for name, arrays in zip(VIEWS, shown, strict=True)
        }
        return Entry(
            chain,
            score,
            outcome.seconds,
            problem="; ".join(outcome.failures) or None,
            examples=examples,
        )


class GapContest(Contest):
    def __init__(
        self,
        grid: Grid,
        patterns: Sequence[str],
        share: float,
        length: Lengths,
        seed: int,
        detectors: Chain = (),
    ) -> None:
        self._detectors = detectors
        self._draws = np.random.default_rng(seed).dirichlet(np.ones(PARTS), RESAMPLES)
        labels = hide_mixed(grid.known, patterns, share, length, seed)
        damaged = grid.without(labels >= 0)
        self.max_gap = max(grid.stream.gap_slots(), 2 * int(np.max(length)))
        rows = np.arange(len(labels), dtype=np.float64)[:, None, None]
        silence = rows - last_value(np.where(damaged.known, rows, np.nan))
        super().__init__(grid, damaged, labels, patterns, silence <= self.max_gap)

    def enter(self, chain: Chain, step: Step) -> Entry:
        outcome = run(
            self.damaged,
            chain,
            self._detectors,
            self.max_gap,
            lambda slot: step(slot / len(self.scored)),
        )
        views = outcome.live, outcome.final
        values = self.damaged.values
        compared = list(zip(views, (last_value(values), straight_line(values)), strict=True))
        results = [self._imputation(view, baseline, chain[0].use) for view, baseline in compared]
        score = geometric_mean(result.relative_error for result in results)
        entry = self._entry(
            chain, outcome, score, [(view.value, view.low, view.high) for view in views]
        )
        entry.imputation = dict(zip(VIEWS, results, strict=True))
        errors = [
            resampled_errors(self.truth.values, view.value, baseline, cells, self._draws)
            for view, baseline in compared
            for cells in self.kinds.values()
        ]
        entry.resampled = np.exp(np.log(errors).mean(axis=0))
        return entry

    def rank(self, entry: Entry) -> tuple[float, ...]:
        """A method that left everything to its fallback cannot win on the fallback's merit."""
        own = max((result.own for result in entry.imputation.values()), default=-1)
        score = math.inf if math.isnan(entry.score) else round(entry.score, 4)
        return not entry.is_scored, bool(entry.problem), own == 0, score, -own, len(entry.label)

    def _imputation(self, view: View, baseline: Floats, method: str) -> Imputation:
        truth = self.truth.values
        columns = np.arange(len(self.truth.fields))
        patterns = {
            kind: relative_error(truth, view.value, baseline, cells)
            for kind, cells in self.kinds.items()
        }
        fields = {
            name: accuracy(truth, view, cells, method)
            for at, name in enumerate(self.truth.fields)
            if (cells := self.struck & (columns == at)).any()
        }
        overall = accuracy(truth, view, self.struck, method)
        return Imputation(
            geometric_mean(patterns.values()), overall.own, overall.coverage, patterns, fields
        )


class FaultContest(Contest):
    def __init__(self, grid: Grid, faults: Sequence[str], share: float, seed: int) -> None:
        slots = len(grid.values)
        length = min(40, slots // 10), min(120, slots // 5)
        values, labels = inject(
            grid.values, faults, share, length, start=math.ceil(WARM_UP * slots), seed=seed
        )
        super().__init__(grid, grid.having(values), labels, faults, grid.known)

    def enter(self, chain: Chain, step: Step) -> Entry:
        outcome = run(self.damaged, "last", chain, None, lambda slot: step(slot / len(self.scored)))
        views = outcome.live, outcome.final
        results = [
            Flagging(
                detection(view, self.struck, self.scored & ~self.struck),
                {kind: float(view.flagged[cells].mean()) for kind, cells in self.kinds.items()},
            )
            for view in views
        ]
        entry = self._entry(
            chain,
            outcome,
            results[1].overall.f1,
            [(view.flagged.astype(np.float64),) for view in views],
        )
        entry.flagging = dict(zip(VIEWS, results, strict=True))
        return entry

    def rank(self, entry: Entry) -> tuple[float, ...]:
        return (
            not entry.is_scored,
            bool(entry.problem),
            -np.nan_to_num(entry.score),
            len(entry.label),
        )


def _example(grid: Grid, kind: str, cells: Bools) -> Example:
    """Around the middle one of the cells: a typical case, not a chosen one."""
    places = np.argwhere(cells)
    slot, node, column = map(int, places[len(places) // 2])
    rows = slice(max(slot - EXAMPLE_REACH, 0), slot + EXAMPLE_REACH)
    return Example(f"{kind}: {grid.fields[column]} of {grid.nodes[node]}", (rows, node, column))
