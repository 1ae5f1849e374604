"""Ranks plugins on one grid."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from sensorgate.config import PluginRef
from sensorgate.contracts.errors import UserError
from sensorgate.evaluation.contests import Chain, Contest, Entry, FaultContest, GapContest
from sensorgate.evaluation.grid import Grid
from sensorgate.evaluation.running import run
from sensorgate.evaluation.workers import Abandoned, run_all
from sensorgate.loading.configuration import plugin_ref
from sensorgate.plugin_host import registry
from sensorgate.tables.readings import Progress, quiet

GUARDS = ("sentinel", "range", "counter")
"""Detectors that follow the configuration and not statistics, and so stay whichever wins."""
UPSETS = 0.05
"""A lead is in doubt if the runner-up wins more than this share of the resamples."""


@dataclass(frozen=True)
class Plan:
    imputers: Sequence[Chain] = ()
    detectors: Sequence[Chain] = ()
    patterns: Sequence[str] = ()
    faults: Sequence[str] = ()
    share: float | None = None
    length: tuple[int, int] | None = None
    seed: int = 0
    jobs: int | None = None
    time_limit: float | None = None


@dataclass
class Ranking:
    contest: Contest
    entries: list[Entry]
    """Best first."""

    @property
    def scored(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.is_scored]

    @property
    def winner(self) -> Entry | None:
        return None if self.entries[0].problem else self.entries[0]

    @property
    def runner_up(self) -> Entry | None:
        return next((entry for entry in self.scored[1:2] if not entry.problem), None)


@dataclass
class Comparison:
    grid: Grid
    plan: Plan
    imputers: Ranking | None = None
    detectors: Ranking | None = None
    notes: list[str] = field(default_factory=list)


def installed_chains(kind: str, configured: Chain, warn: Callable[[str], None]) -> list[Chain]:
    """What the stream uses now, and each other plugin of the kind with its default options."""
    chains = [configured] if configured else []
    for name in registry.installed():
        try:
            if registry.load(name).kind == kind and name not in GUARDS:
                chain = (plugin_ref(name, kind),)
                chains += [] if chain in chains else [chain]
        except UserError as error:
            warn(f"{name} is left out: {error}")
    return chains


def compare(grid: Grid, plan: Plan, progress: Progress = quiet) -> Comparison:
    comparison = Comparison(grid, plan)
    if plan.length and plan.length[1] > (room := len(grid.values) // 3):
        raise UserError(
            f"--length can be at most {room} here, a third of the slots; "
            "lower it, or use more slots"
        )
    if plan.imputers:
        sound = _screened(grid, grid.stream.outliers, comparison.notes, "imputers", progress)
        longest = max(1, min(40, len(grid.values) // 15))
        length = plan.length or (min(4, longest), longest)
        gaps = GapContest(sound, plan.patterns, plan.share or 0.2, length, plan.seed)
        if gaps.max_gap > grid.stream.gap_slots():
            comparison.notes.append(
                f"max_gap is raised to {gaps.max_gap} slots, so that the hidden blocks are filled"
            )
        comparison.imputers = _ranking(gaps, plan.imputers, plan, partial(progress, "Imputers"))
        comparison.notes += _doubts(comparison.imputers)
    if plan.detectors:
        sound = _screened(grid, guards_of(grid), comparison.notes, "detectors", progress)
        faults = FaultContest(sound, plan.faults, plan.share or 0.05, plan.seed)
        comparison.detectors = _ranking(
            faults, plan.detectors, plan, partial(progress, "Detectors")
        )
    return comparison


def guards_of(grid: Grid) -> Chain:
    return tuple(ref for ref in grid.stream.outliers if ref.use in GUARDS)


def _doubts(imputers: Ranking) -> Iterator[str]:
    """Reasons not to act on the winner."""
    if not (winner := imputers.winner) or winner.resampled is None:
        return
    if round(winner.score, 2) > 1 and all(entry.label != "linear" for entry in imputers.scored):
        baseline = "the last value live and a straight line in the end"
        yield f"no method did as well as `linear`, which is {baseline}"
    rival = imputers.runner_up
    if rival is None or rival.resampled is None:
        return
    if (upsets := (rival.resampled < winner.resampled).mean()) > UPSETS:
        yield (
            f"the lead of {winner.label} may be chance: {rival.label} wins {upsets:.0%} of the "
            "resamples; raise --slots, or try another --seed"
        )


def _screened(
    grid: Grid, detectors: Sequence[PluginRef], notes: list[str], purpose: str, progress: Progress
) -> Grid:
    """A faulty reading is no answer to score against."""
    if not detectors:
        return grid
    outcome = run(
        grid, "last", detectors, None, lambda slot: progress("Screening", slot, len(grid.values))
    )
    notes += outcome.failures
    if count := int(outcome.final.flagged.sum()):
        notes.append(
            f"readings that look faulty as they are, left out when scoring {purpose}: {count:,}"
        )
    return grid.without(outcome.final.flagged)


def _ranking(
    contest: Contest, chains: Sequence[Chain], plan: Plan, progress: Callable[[float, float], None]
) -> Ranking:
    tasks = [partial(contest.enter, chain) for chain in chains]
    jobs = plan.jobs or min(os.cpu_count() or 1, 4)
    results = dict(run_all(tasks, jobs, plan.time_limit, lambda done: progress(done, len(tasks))))
    entries = [
        Entry(chain, problem=str(results[at]))
        if isinstance(results[at], Abandoned)
        else results[at]
        for at, chain in enumerate(chains)
    ]
    return Ranking(contest, sorted(entries, key=contest.rank))
