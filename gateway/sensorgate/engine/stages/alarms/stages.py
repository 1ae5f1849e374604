"""Gives readings to the alarms.

A reading is judged as soon as it is heard. Four kinds have to wait until their slot closes:

- one that may be an error code, for the detectors' verdict;
- one in a backlog with no timestamps, for its time;
- a derived value, which is not worked out before;
- one that comes after a newer one, for `hindsight`.
"""

from collections import Counter

from sensorgate.api import Value
from sensorgate.config.alarms import AlarmConfig
from sensorgate.engine.ingest.backlog import AT_ONCE
from sensorgate.engine.stages.alarms.board import AlarmBoard, Watch
from sensorgate.engine.stages.alarms.hindsight import look_back
from sensorgate.engine.stages.alarms.readings import (
    is_beyond_doubt,
    real_sample,
    real_samples,
)
from sensorgate.engine.stages.alarms.timers import Timers
from sensorgate.engine.stages.alarms.tracking import follow
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.stages.derived.plan import Plan
from sensorgate.engine.state.heard import NEVER
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.samples import Sample
from sensorgate.engine.state.shared import State


class Alarming(Stage):
    name = "alarming"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._board = state.shared(AlarmBoard)
        self._plan = state.shared(Plan)
        self._timers = Timers(state)
        self._judged: Counter[tuple[int, float]] = Counter()
        """By a watch's number and a time: how many readings were judged as they were heard.

        Messages that are read from the broker together share a time.
        """

    @classmethod
    def is_needed(cls, state: State) -> bool:
        return any(scope.alarms for scope in state.config.scopes)

    def hear(self, node: Node, sample: Sample, live: bool) -> None:
        for alarm, watch in self._board.of(node.name):
            if sample.time < watch.latest or self._may_be_moved(sample, watch):
                continue
            for name in _watched(alarm, sample):
                value = sample.fields[name]
                if is_beyond_doubt(self.state, node.columns[name], value):
                    self._judge(alarm, watch, sample.time, value)
                    self._judged[watch.number, sample.time] += 1
                    break

    def run(self, closing: Closing) -> None:
        # By column: slots that may hold an excursion of which the alarms do not know.
        doubted: dict[int, set[int]] = {}
        for slot, nodes in closing.readings.items():
            for index, samples in nodes.items():
                self._judge_waiting(slot, self.state.roster.node(index), samples, doubted)
        closed = self.state.window.newest * self.state.period
        for key in [key for key in self._judged if key[1] <= closed]:
            del self._judged[key]
        if closing.slot is not None:
            self._judge_derived(closing.slot)
        for slot, column in closing.revised:
            doubted.setdefault(column, set()).add(slot)
        for column, slots in doubted.items():
            series = self.state.roster.series[column]
            assert series is not None
            for alarm, watch in self._board.of(series.node.name):
                if alarm.field == series.field and not watch.silence:
                    look_back(self.state, alarm, watch, column, slots)
                    self._timers.schedule(alarm, watch)

    def wake(self, now: float) -> None:
        self._timers.wake(now)

    def annotated(self, annotations: object, announce: bool) -> None:
        self._timers.wake_at_once()

    def restored(self) -> None:
        self._timers.restored()

    def skip(self, through: int) -> None:
        if self.state.blameless == through:  # the clock was set forward
            self._timers.restart()

    def rewind(self, slot: int, shift: int) -> None:
        self._timers.rewind(shift * self.state.period)

    def _may_be_moved(self, sample: Sample, watch: Watch) -> bool:
        """A backlog with no timestamps is given its times only when its slot closes."""
        at_once = sample.time - watch.latest < AT_ONCE * self.state.period
        return bool(sample.rush) and (self.state.queued or at_once) and not watch.silence

    def _judge(self, alarm: AlarmConfig, watch: Watch, time: float, value: Value) -> None:
        if watch.silence:
            self._timers.heard(alarm, watch, time)
            return
        self._timers.raise_if_held(alarm, watch, time)
        watch.latest = time
        if not alarm.is_beyond(value):
            watch.calm = time
        before = watch.current
        peak = before and before.peak
        was_raised = watch.is_raised
        after = follow(alarm, before, time, value)
        if after is None or after.cleared is not None:
            if before is not None:
                self._board.end(watch, time)
            return
        watch.current = after
        if watch.is_raised and not was_raised:
            self._board.tell_raised(watch)
        elif before is None or after.peak != peak:
            self._board.store(watch)
        self._timers.schedule(alarm, watch)

    def _judge_waiting(
        self, slot: int, node: Node, samples: list[Sample], doubted: dict[int, set[int]]
    ) -> None:
        for alarm, watch in self._board.of(node.name):
            for sample in sorted(samples, key=lambda each: each.time):
                key = watch.number, sample.time
                names = _watched(alarm, sample)
                if names and self._judged[key]:
                    self._judged[key] -= 1
                    continue
                # One that shares the latest time is news only if that time is being worked through.
                is_news = sample.time > watch.latest or (
                    sample.time == watch.latest and key in self._judged
                )
                for name in names:
                    column = node.columns[name]
                    if not is_news:
                        doubted.setdefault(column, set()).add(slot)
                        continue
                    value = real_sample(self.state, slot, column, sample.time, sample.fields[name])
                    if value is not None:
                        self._judge(alarm, watch, sample.time, value)
                        self._judged[key] = 0

    def _judge_derived(self, slot: int) -> None:
        state = self.state
        for column, derived in self._plan.derived.items():
            never_reports = state.heard.nodes.latest[derived.node.index] == NEVER
            for alarm, watch in self._board.of(derived.node.name):
                if alarm.field == derived.field or (alarm.field is None and never_reports):
                    for time, value in real_samples(state, slot, column):
                        self._judge(alarm, watch, time, value)


def _watched(alarm: AlarmConfig, sample: Sample) -> list[str]:
    if alarm.field is None:
        return list(sample.fields)
    return [alarm.field] if alarm.field in sample.fields else []
