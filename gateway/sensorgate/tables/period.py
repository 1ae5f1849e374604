"""Works out how often the nodes of a recording report."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sensorgate.api import Bools, Floats
from sensorgate.contracts.units import Duration

SAMPLE = 100_000
"""Rows that are looked at."""
_NEAR = 1.25
"""Steps within this factor of each other count as alike."""
_ON_TIME = 0.1
"""Of a period: how far from a multiple a step may be and still count as one."""
_MOST_MULTIPLES = 12
"""Beyond this many periods, a small error in the period hides whether a step is on time."""
_ROUNDING = 0.025
"""A period this near to a round one is taken for it, since cheap clocks are that far off."""
_WHOLE = 0.005
"""And this near to any whole number of days, hours or minutes."""
_ROUND = np.array(
    [
        *[0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 45, 90],
        *(60 * minutes for minutes in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 40, 45, 90)),
        *(3600 * hours for hours in (1, 2, 3, 4, 6, 8, 12, 24, 168)),
    ]
)


class Rhythm(NamedTuple):
    period: Duration
    others: dict[str, Duration]
    """The nodes that plainly keep another."""


def find_rhythm(reports: Iterable[tuple[float, str, str]]) -> Rhythm | None:
    """From (time, node, series) in time order, despite losses, jitter and bursts."""
    times = defaultdict(list)
    for time, node, series in reports:
        times[node, series].append(time)
    gaps = {key: steps[steps > 0] for key, each in times.items() if (steps := np.diff(each)).any()}
    if not gaps:
        return None
    enough = min(10, max(map(len, gaps.values())))
    periods = {key: _period(steps) for key, steps in gaps.items() if len(steps) >= enough}
    typical = sorted(periods.values())[(len(periods) - 1) // 2]
    alike = {key for key, period in periods.items() if 0.7 < period / typical < 1.4}
    period = _period(np.concatenate([gaps[key] for key in sorted(alike)]))
    return Rhythm(
        _rounded(period),
        {key[0]: _rounded(each) for key, each in periods.items() if key not in alike},
    )


def _period(steps: Floats) -> float:
    """Losses only make multiples of the period, so it is the shortest step that is common."""
    steps = np.sort(steps)
    steps = _without_bursts(steps)
    starts = np.searchsorted(steps, steps / _NEAR)
    ends = np.searchsorted(steps, steps * _NEAR, "right")
    typical = steps[(starts + ends) // 2]  # the median of the steps that are like each
    common = ends - starts
    period = float(typical[common.argmax()])
    shorter = np.flatnonzero((steps < 0.58 * period) & (common >= 0.5 * common.max()))
    if len(shorter):
        period = float(typical[shorter[common[shorter].argmax()]])
    # A logger that skips most wakes seldom shows its period, but all its steps are multiples.
    for rare in np.quantile(typical, (0.25, 0.1, 0.03), method="lower"):
        if rare < 0.58 * period and _punctual(steps, rare) > max(
            _punctual(steps, period) + 0.15, 0.8
        ):
            period = float(rare)
    if _punctual(steps, period) > 0.7:  # the steps that are no multiple have another cause
        steps = steps[_on_time(steps, period)]
    for _ in range(4):  # jitter cancels in a sum of steps
        multiples = np.rint(steps / period)
        short = multiples <= 4
        period = float(steps[short].sum() / max(multiples[short].sum(), 1))
    return period


def _without_bursts(steps: Floats) -> Floats:
    """Repeats, and the messages of one report, are far closer than any other sorted `steps`."""
    long = steps[steps >= steps[len(steps) * 9 // 10] / 50]
    brief = steps < long[len(long) // 10] / 10
    return steps if brief.mean() >= 0.85 else steps[~brief]


def _on_time(steps: Floats, period: float) -> Bools:
    multiples = np.maximum(np.rint(steps / period), 1)
    return np.asarray(np.abs(steps / period - multiples) < _ON_TIME)


def _punctual(steps: Floats, period: float) -> float:
    """The share of the shorter steps that are multiples of the period."""
    return float(_on_time(steps[steps <= _MOST_MULTIPLES * period], period).mean())


def _rounded(period: float) -> Duration:
    chosen = float(_ROUND[np.abs(np.log(_ROUND / period)).argmin()])
    if abs(chosen / period - 1) >= _ROUNDING:
        whole = [round(period / unit) * unit for unit in (86400, 3600, 60)]
        near = [each for each in whole if abs(each / period - 1) < _WHOLE]
        chosen = near[0] if near else round(period) if period > 20 else float(f"{period:.2g}")
    return Duration(min(max(chosen, 0.01), 31 * 86400))
