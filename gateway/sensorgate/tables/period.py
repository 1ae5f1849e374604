"""Works out how often the nodes of a recording report."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sensorgate.api import Floats
from sensorgate.contracts.units import Duration

SAMPLE = 100_000
_ROUND = np.array(
    [
        *[0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 45, 90],
        *(60 * minutes for minutes in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)),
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
    brief = steps < steps[len(steps) * 9 // 10] / 50  # repeats, or one report in several messages
    steps = steps[~brief] if brief.mean() < 0.85 else steps
    near = np.searchsorted(steps, steps * 1.25, "right") - np.searchsorted(steps, steps / 1.25)
    period = float(steps[near.argmax()])
    shorter = np.flatnonzero((steps < 0.58 * period) & (near >= 0.5 * near.max()))
    if len(shorter):
        period = float(steps[shorter[near[shorter].argmax()]])
    for _ in range(4):  # jitter cancels in a sum of steps
        multiples = np.rint(steps / period)
        period = float(steps[multiples <= 4].sum() / max(multiples[multiples <= 4].sum(), 1))
    return period


def _rounded(period: float) -> Duration:
    nearest = float(_ROUND[np.abs(np.log(_ROUND / period)).argmin()])
    chosen = (
        nearest
        if abs(nearest / period - 1) < 0.025
        else round(period)
        if period > 20
        else float(f"{period:.2g}")
    )
    return Duration(min(max(chosen, 0.01), 31 * 86400))
