"""Sorts a source's nodes by how often they report."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from sensorgate.api import Duration
from sensorgate.tables.period import find_rhythm
from sensorgate.tools.init.kinds import identity_of
from sensorgate.tools.init.series import ON_TIME, Nodes, Series, on_grid
from sensorgate.tools.init.source import Source

SAME_RATE = 1.12
"""Periods within this factor are one rate, as cheap clocks differ."""
_CHANGE_PERIODS = (1, 2, 5, 10, 30, 60)
_SLOW_PERIODS = (60, 300, 600, 900, 1800, 3600)


@dataclass
class Rate:
    period: Duration
    on_change: bool
    nodes: list[str]
    guessed: bool = False


def find_rates(source: Source, nodes: Nodes, listened: float) -> list[Rate]:
    """The nodes by rate. The first group also takes every node that turns up later."""
    usual = source.config
    if source.sends_requests:  # one decoder must do all the asking
        return [Rate(usual.period, usual.reporting == "on_change", list(nodes))]
    pacers = {node: _pacers(source, node, fields) for node, fields in nodes.items()}
    periods = _periods(pacers, listened) | _lossy(nodes)
    unheard = [node for node in nodes if node not in periods and not pacers[node]]
    irregular = [node for node in nodes if node not in periods and pacers[node]]
    if usual.reporting == "on_change":
        return _of_changes(usual.period, nodes, periods)
    rates = _alike(periods, False)
    if irregular:
        step = median_low(
            listened / max(len(series.times) for series in pacers[node]) for node in irregular
        )
        fitting = [each for each in _CHANGE_PERIODS if each <= step / 2]
        rates.append(Rate(Duration(max(fitting, default=1)), True, irregular))
    as_sold = usual.period if "preset" in source.settings else None
    rates.sort(
        key=lambda rate: (rate.on_change, rate.period != as_sold, -len(rate.nodes), -rate.period)
    )
    return _with_unheard(source, rates, unheard, listened)


def _of_changes(usual: Duration, nodes: Nodes, periods: dict[str, Duration]) -> list[Rate]:
    """A family that reports on change keeps its period, but for nodes that are surely faster."""
    fast = {
        node: period
        for node, period in periods.items()
        if period * SAME_RATE < usual and any(series.pace.sure for series in nodes[node].values())
    }
    others = [node for node in nodes if node not in fast]
    rates = _alike(fast, True)
    return rates if len(rates) == 1 and not others else [Rate(usual, True, others), *rates]


def _periods(pacers: dict[str, list[Series]], listened: float) -> dict[str, Duration]:
    """Each regular node's shortest period."""
    regular = [
        (node, series.pace.period, series)
        for node, everything in pacers.items()
        for series in everything
        if series.pace.regular and series.pace.period
    ]
    proven = {period for _, period, series in regular if series.pace.sure}
    periods: dict[str, Duration] = {}
    for node, period, series in sorted(regular, key=lambda each: (not each[2].pace.sure, each[1])):
        # Two messages in a long time are a door that opened and shut, unless others keep that
        # very period.
        kept_up = len(series.times) >= 4 or listened < (len(series.times) + 2) * period
        if kept_up or any(1 / SAME_RATE < period / other < SAME_RATE for other in proven):
            periods.setdefault(node, period)
    return periods


def _pacers(source: Source, node: str, fields: dict[str, Series]) -> list[Series]:
    """The series that may show a node's period."""
    return [
        series
        for name, series in fields.items()
        if series.pace.period
        and source.config.field(node, name).reporting != "on_change"
        and identity_of(source, node, name, series).kind != "event"
    ]


def _alike(periods: dict[str, Duration], on_change: bool) -> list[Rate]:
    groups: list[list[str]] = []
    for node in sorted(periods, key=periods.__getitem__):
        if not groups or periods[node] > periods[groups[-1][0]] * SAME_RATE:
            groups.append([])
        groups[-1].append(node)
    return [
        Rate(median_low(periods[node] for node in group), on_change, sorted(group))
        for group in groups
    ]


def _with_unheard(
    source: Source, rates: list[Rate], unheard: list[str], listened: float
) -> list[Rate]:
    """Nodes that were not heard twice are slow, unless the listening was long enough."""
    slow = next((each for each in _SLOW_PERIODS if each > listened / 2), _SLOW_PERIODS[-1])
    period = source.config.period if "preset" in source.settings else Duration(slow)
    ample = listened > 3 * period
    if not rates or (unheard and not ample and rates[0].period * 2.5 < min(listened, period * 2.5)):
        slower = Rate(period, False, unheard, guessed=True)
        return [slower, *rates] if "preset" in source.settings else [*rates, slower]
    rates[0].nodes += unheard
    return rates


def _lossy(nodes: Nodes) -> dict[str, Duration]:
    """Where many messages are lost, one node's few steps mislead, so like nodes are pooled."""
    alike: dict[frozenset[str], dict[str, Series]] = defaultdict(dict)
    for node, fields in nodes.items():
        if fields:
            alike[frozenset(fields)][node] = max(
                fields.values(), key=lambda series: len(series.times)
            )
    periods = {}
    for group in alike.values():
        rhythm = find_rhythm(
            (time, node, "") for node, series in group.items() for time in series.times
        )
        members = [nodes[node] for node in group]
        if not rhythm or not _loses_messages(members, list(group.values()), rhythm.period):
            continue
        for node, series in group.items():
            steps = series.steps(rhythm.period)
            has_its_own = len(steps) >= 10 and series.pace.regular and series.pace.sure
            if not has_its_own and (len(steps) < 3 or on_grid(steps) >= 0.3):
                periods[node] = rhythm.period
    return periods


def _loses_messages(nodes: list[dict[str, Series]], busiest: list[Series], period: float) -> bool:
    """Whether the steps are whole periods, and a fair share of them more than one."""
    everyones = (series.steps(period) for series in busiest)
    keeping = [steps for steps in everyones if np.any(np.abs(steps - 1) < ON_TIME)]
    if len(keeping) < 2 or len(steps := np.concatenate(keeping)) < 15:
        return False
    repeats = any(series.repeats for fields in nodes for series in fields.values())
    lost = float(np.mean(steps > 1.5))
    return on_grid(steps) >= 0.55 and 0.15 <= lost <= (0.75 if repeats else 0.55)
