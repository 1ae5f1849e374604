"""What the readings of one series show: its rhythm, and its kind."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from sensorgate.api import Duration, Floats, Value
from sensorgate.config import Limits
from sensorgate.contracts.times import parse_time
from sensorgate.tables.period import find_rhythm
from sensorgate.tools.init.traffic import Source
from sensorgate.tools.init.yaml_text import flow

_LONGEST_KEY = 300
"""YAML allows 1024 characters in a key, and escaping a pattern can make three of one."""
_SURELY_TOTAL = {
    "total",
    "energy",
    "kwh",
    "wh",
    "uptime",
    "odometer",
    "cumulative",
    "counter",
    "pulses",
    "pulsecount",
}
_MAYBE_TOTAL = {
    "count",
    "cnt",
    "rain",
    "meter",
    "consumption",
    "seq",
    "today",
    "daily",
    "runtime",
    "water",
    "gas",
}
_NO_TOTAL = re.compile(
    r"(?:temp.*|hum.*|press.*|volt.*|batt.*|level|depth|height|co2|rate|power|current|speed|price|avg|mean|lux|rssi|per"
    r"|factor|freq.*|period|t?voc|solids|mem.*|heap)[0-9]*"
)
_ANGLES = {"direction", "dir", "winddir", "bearing", "heading", "azimuth"}
_EVENTS = {"action", "event", "click"}


class Pace(NamedTuple):
    period: Duration | None
    """None if it was not heard twice."""
    regular: bool = False
    sure: bool = False


@dataclass
class Series:
    times: list[float] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)

    @cached_property
    def pace(self) -> Pace:
        rhythm = find_rhythm((time, "", "") for time in self.times)
        if not rhythm:
            return Pace(None)
        steps = self.steps(rhythm.period)
        if len(steps) < 3:
            return Pace(rhythm.period, regular=bool(np.all(np.abs(steps - 1) < 0.2)))
        # Changes at random put about a quarter of the steps this near to any one length.
        on_time = float(np.mean(np.abs(steps - 1) < 0.35))
        if on_time >= 0.7 or (on_time >= 0.55 and len(steps) >= 20):
            return Pace(rhythm.period, regular=True, sure=True)
        if on_grid(steps) >= min(0.35 + 1.2 / len(steps) ** 0.5, 0.9) and on_time >= 0.25:
            # Either messages are lost, or it samples on a timer and sends only changes. Only the first repeats itself.
            return Pace(rhythm.period, regular=self.repeats or on_time >= 0.45, sure=self.repeats)
        return Pace(Duration(np.median(steps) * rhythm.period), sure=len(steps) >= 6)

    def steps(self, period: float) -> Floats:
        """From each report to the next, in periods."""
        steps: Floats = np.diff(self.times) / period
        return steps[steps > 0.02]

    @property
    def repeats(self) -> bool:
        return any(before == after for before, after in pairwise(self.values))

    @property
    def numbers(self) -> Floats:
        return np.array(
            [
                value
                for value in self.values
                if type(value) in (int, float) and abs(float(value)) < 1e300
            ]
        )


Nodes = dict[str, dict[str, Series]]


def on_grid(steps: Floats) -> float:
    """1 if every step is a whole number of periods, and about 0 for steps at random."""
    return float(np.mean(np.cos(2 * np.pi * steps) * (steps > 0.5)))


def series_of(source: Source) -> Nodes:
    """By node and field. A node that only said it was online has no fields."""
    points: dict[str, dict[str, list[tuple[float, Value]]]] = defaultdict(lambda: defaultdict(list))
    for message, node, reading in source.heard:
        own = parse_time(reading.time)
        time = (
            own
            if own is not None and abs(own - message.arrival) < 7 * 86400
            else message.arrival - reading.age
        )
        fields = points[node]
        for name, value in reading.fields.items():
            history = fields[name]
            if not message.retain and not (type(value) is int and value.bit_length() > 64):
                history.append((time, value))
    return {
        node: {
            name: _in_order(history)
            for name, history in fields.items()
            if _can_be_written(name) and not source.config.field(node, name).ignore
        }
        for node, fields in sorted(points.items())
        if _can_be_written(node)
    }


def _in_order(history: list[tuple[float, Value]]) -> Series:
    history.sort(key=lambda point: point[0])
    return Series([time for time, _ in history], [value for _, value in history])


def _can_be_written(name: str) -> bool:
    return len(name) <= Limits().name and len(flow(name)) <= _LONGEST_KEY


class Guess(NamedTuple):
    settings: dict[str, Any]
    doubt: str | None = None


def guess_kind(name: str, everyone: list[Series]) -> Guess:
    """From a field's name and its readings on every node."""
    words = _words(name)
    numbers = np.concatenate([series.numbers for series in everyone])
    if not len(numbers):
        return Guess({"kind": "event"} if words and words <= _EVENTS else {})
    if words & _ANGLES and np.mean((numbers >= 0) & (numbers <= 360)) > 0.9 and np.any(numbers > 7):
        return Guess({"kind": "angle"})
    if np.mean(numbers < 0) > 0.02 or any(map(_NO_TOTAL.fullmatch, _words(name.replace(".", " ")))):
        return Guess({})
    return _guess_counter(words, everyone)


def _words(name: str) -> set[str]:
    """Those of the last part that says anything: not all that is under `ENERGY.` is energy."""
    parts = [part for part in name.split(".") if not part.isdigit() and part.lower() != "value"]
    return set(
        re.findall(
            r"[a-z]+[0-9]*", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", "".join(parts[-1:])).lower()
        )
    )


def _guess_counter(words: set[str], everyone: list[Series]) -> Guess:
    """A gauge taken for a counter would have its real falls replaced, so this errs towards gauges."""
    rises = resets = falls = 0
    for numbers in (series.numbers for series in everyone):
        change = np.diff(numbers)
        reset = (change < 0) & (numbers[1:] < numbers[:-1] / 2)
        rises += int(np.sum(change > 0))
        resets += int(reset.sum())
        falls += int(np.sum((change < 0) & ~reset))
    if falls > 0.02 * rises or resets > 0.15 * rises:
        return Guess({})
    counter = {"kind": "counter"}
    if words & {"today", "daily", "uptime"}:
        counter["resets"] = "any" if "uptime" in words else "daily"
    if (words & _SURELY_TOTAL and rises) or (words & _MAYBE_TOTAL and rises >= 8):
        return Guess(counter)
    longest = max(series.times[-1] - series.times[0] for series in everyone if series.times)
    if rises >= 20 and longest >= 1800 and resets <= 0.04 * rises:
        return Guess(
            counter, "only ever rose, so it is taken for a counter; remove its kind if it can fall"
        )
    if words & _SURELY_TOTAL or rises >= 5:
        return Guess({}, "never fell; if it is a running total, give it {kind: counter}")
    return Guess({})
