"""Reads one node's slots over a span once, and counts what a report needs."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

import msgspec

from sensorgate.config import Config, StreamConfig
from sensorgate.config.alarms import AlarmConfig, Value
from sensorgate.config.calibration import Calibration
from sensorgate.history.blocks import FLAGS, MADE, MICROS, Block
from sensorgate.history.reader import History, Series, extent
from sensorgate.history.spans import HOUR, Span
from sensorgate.history.views import Columns, Row, is_number

_OUTAGE_SLOTS = 10
_KEPT = ("measured", "suspect", "held")
UNTRUE = ("sentinel", "impossible", "annotation")
"""Alarms judge a reading that was replaced, unless it was for one of these reasons."""


class Rules:
    """A stream's settings as they were when each value was made, by the key stored with it."""

    def __init__(self, history: History, config: Config, stream: str) -> None:
        self.settings = history.settings()
        self._streams: dict[int, StreamConfig] = {}
        for key, settings in self.settings.items():
            try:
                written = msgspec.json.encode(settings.streams[stream])
                self._streams[key] = StreamConfig.from_bytes(written)
            except (KeyError, ValueError):
                continue  # it did not have the stream, or is from a version with other settings
        known = [config.streams.get(stream), *self._streams.values()]
        self.period = float(next((each.period for each in known if each), 60))

    def period_of(self, key: int) -> float:
        return float(self._streams[key].period) if key in self._streams else self.period

    def alarms(self, key: int, node: str) -> dict[str, AlarmConfig]:
        return dict(self._streams[key].alarms_of(node)) if key in self._streams else {}

    def is_calibrated(self, key: int, node: str, name: str) -> bool:
        return key in self._streams and self._streams[key].field(node, name).is_calibrated

    def calibrations(self, key: int, node: str, name: str) -> tuple[Calibration, ...]:
        stream = self._streams.get(key)
        return (stream.field(node, name).calibration if stream else None) or ()


@dataclass
class FieldSurvey:
    statuses: Counter[str] = field(default_factory=Counter)
    """With the slots that had no message as `missing`."""
    flags: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    beyond: dict[tuple[str, str], float] = field(default_factory=dict)
    """Seconds, by an alarm's name and condition."""
    lowest: float | None = None
    highest: float | None = None
    _sum: float = 0.0
    _count: int = 0

    @property
    def mean(self) -> float | None:
        return self._sum / self._count if self._count else None

    def add(self, rows: list[Row]) -> None:
        self.statuses.update(row.status for row in rows)
        self.flags.update((row.status, row.reason) for row in rows if row.status in FLAGS)
        if numbers := [row.value for row in rows if row.status in _KEPT and is_number(row.value)]:
            self._sum += sum(numbers)
            self._count += len(numbers)
            self.lowest = min(numbers if self.lowest is None else [self.lowest, *numbers])
            self.highest = max(numbers if self.highest is None else [self.highest, *numbers])

    def judge(self, readings: list[Value], alarms: dict[str, AlarmConfig], period: float) -> None:
        for name, alarm in alarms.items():
            count = sum(map(alarm.is_beyond, readings))
            key = name, alarm.condition
            self.beyond[key] = self.beyond.get(key, 0.0) + count * period


class NodeSurvey:
    def __init__(self, history: History, series: list[Series], span: Span, rules: Rules) -> None:
        self.stream = series[0].stream
        self.node = series[0].node
        self.fields = {each.field: FieldSurvey() for each in series}
        self.outages: list[Span] = []
        """From the first slot with no reading to the next that has one."""
        self.made: dict[int, Span] = {}
        """The slots that were made under each of the settings."""
        self._rules = rules
        self._period = rules.period
        self._silent_from = self._first_slot(max(span.start, extent(series).start))
        self._due = {each.field: self._first_slot(max(span.start, each.first)) for each in series}
        """The slot that each series should have next."""
        for block in history.blocks(self.stream, self.node, span):
            for key, run in _runs(block):
                self._add(key, run)
        end = (math.floor(span.end / self._period + 1e-9) + 1) * self._period
        self._heard(end)
        for name, survey in self.fields.items():
            survey.statuses["missing"] += self._slots(self._due[name], end)

    def _add(self, key: int, block: Block) -> None:
        self._period = self._rules.period_of(key)
        span = Span(block.times[0] / MICROS, block.times[-1] / MICROS)
        self.made[key] = self.made.get(key, span).joined(span)
        for time, complete in zip(block.times, block.complete(), strict=True):
            if complete:
                self._heard(time / MICROS)
        alarms = self._rules.alarms(key, self.node)
        for name, survey in self.fields.items():
            if rows := Columns(block, name).rows():
                own = {label: alarm for label, alarm in alarms.items() if _limits(alarm, name)}
                survey.add(rows)
                if own:
                    calibrated = self._rules.is_calibrated(key, self.node, name)
                    survey.judge(list(_judged(rows, calibrated)), own, self._period)
                following = rows[-1].time + self._period
                expected = self._slots(self._due[name], following)
                survey.statuses["missing"] += max(0, expected - len(rows))
                self._due[name] = following

    def _heard(self, time: float) -> None:
        shortest = min(_OUTAGE_SLOTS * self._period, max(HOUR, self._period))
        if time - self._silent_from > shortest - self._period / 2:
            self.outages.append(Span(self._silent_from, time))
        self._silent_from = time + self._period

    def _first_slot(self, time: float) -> float:
        return math.ceil(time / self._period - 1e-9) * self._period

    def _slots(self, start: float, end: float) -> int:
        return max(0, round((end - start) / self._period))


def _runs(block: Block) -> Iterator[tuple[int, Block]]:
    """The block, cut wherever the settings changed."""
    first = 0
    for key, run in groupby(block.column(MADE)):
        stop = first + len(list(run))
        yield key, block.part(first, stop)
        first = stop


def _limits(alarm: AlarmConfig, name: str) -> bool:
    return alarm.field == name and alarm.silent is None


def _judged(rows: list[Row], calibrated: bool) -> Iterator[Value]:
    """`raw` is on the sensor's own scale, so in a calibrated series its replacement must do."""
    for row in rows:
        if row.status in _KEPT or (row.status == "replaced" and row.reason not in UNTRUE):
            reading = row.value if calibrated or row.status in _KEPT else row.raw
            if reading is not None:
                yield reading
