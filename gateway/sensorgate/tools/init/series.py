"""The series in what a source heard, and the rhythm of each."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sensorgate.api import Declared, Duration, Floats, Value
from sensorgate.config import Limits
from sensorgate.contracts.times import parse_time
from sensorgate.tables.period import find_rhythm
from sensorgate.tools.init.source import Heard, Source
from sensorgate.tools.init.yaml_text import flow

ON_TIME = 0.35
"""Periods by which a step may miss the period. About a quarter of random steps are this near."""
SAME_REPORT = 0.02
"""Periods. A shorter step is a repeat, or one report in several messages."""
BELIEVABLE = 7 * 86400
"""Seconds by which a device's time may differ from the arrival."""

_LONGEST_KEY = 300
"""YAML allows 1024 characters in a key, and escaping a pattern can make three of one."""
_LARGEST = 1e300
"""Differences of larger numbers overflow."""


class Pace(NamedTuple):
    period: Duration | None
    """None if it was not heard twice."""
    regular: bool = False
    sure: bool = False


@dataclass
class Series:
    times: list[float] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    declared: Declared | None = None

    @cached_property
    def pace(self) -> Pace:
        rhythm = find_rhythm((time, "", "") for time in self.times)
        if not rhythm:
            return Pace(None)
        steps = self.steps(rhythm.period)
        if len(steps) < 3:
            return Pace(rhythm.period, regular=bool(np.all(np.abs(steps - 1) < 0.2)))
        on_time = float(np.mean(np.abs(steps - 1) < ON_TIME))
        if on_time >= 0.7 or (on_time >= 0.55 and len(steps) >= 20):
            return Pace(rhythm.period, regular=True, sure=True)
        if on_grid(steps) >= min(0.35 + 1.2 / len(steps) ** 0.5, 0.9) and on_time >= 0.25:
            # Either messages are lost, or it samples on a timer and sends only changes.
            # Only the first sends the same value twice in a row.
            return Pace(rhythm.period, regular=self.repeats or on_time >= 0.45, sure=self.repeats)
        return Pace(Duration(np.median(steps) * rhythm.period), sure=len(steps) >= 6)

    def steps(self, period: float) -> Floats:
        """From each report to the next, in periods."""
        steps: Floats = np.diff(self.times) / period
        return steps[steps > SAME_REPORT]

    def sharing(self, period: float) -> int:
        """How many readings come well within a period of one that differs."""
        pairs = pairwise(zip(self.times, self.values, strict=True))
        return sum(
            later - earlier < ON_TIME * period and after != before
            for (earlier, before), (later, after) in pairs
        )

    @property
    def repeats(self) -> bool:
        return any(before == after for before, after in pairwise(self.values))

    @property
    def numbers(self) -> Floats:
        numbers = (value for value in self.values if type(value) in (int, float))
        return np.array([number for number in map(float, numbers) if abs(number) < _LARGEST])


Nodes = dict[str, dict[str, Series]]


def on_grid(steps: Floats) -> float:
    """1 if every step is a whole number of periods, and about 0 for steps at random."""
    return float(np.mean(np.cos(2 * np.pi * steps) * (steps > 0.5)))


def series_of(source: Source) -> Nodes:
    """By node and field. A node that only said it was online has no fields."""
    nodes: Nodes = defaultdict(lambda: defaultdict(Series))
    declared: dict[str, dict[str, Declared]] = defaultdict(dict)
    for heard in sorted(source.heard, key=_time_of):
        node = source.names.get(heard.node, heard.node)
        fields = nodes[node]
        declared[node].update(heard.reading.declared or {})
        for name, value in heard.reading.fields.items():
            series = fields[name]
            series.declared = declared[node].get(name)
            fresh = not (heard.message.retain or heard.reading.cached)
            if fresh and not (type(value) is int and value.bit_length() > 64):
                series.times.append(_time_of(heard))
                series.values.append(value)
    return {
        node: {
            name: series
            for name, series in fields.items()
            if can_be_written(name) and not source.config.field(node, name).ignore
        }
        for node, fields in sorted(nodes.items())
        if can_be_written(node)
    }


def _time_of(heard: Heard) -> float:
    own = parse_time(heard.reading.time)
    if own is not None and abs(own - heard.message.arrival) < BELIEVABLE:
        return own
    return heard.message.arrival - heard.reading.age


def can_be_written(name: str) -> bool:
    return len(name) <= Limits().name and len(flow(name)) <= _LONGEST_KEY
