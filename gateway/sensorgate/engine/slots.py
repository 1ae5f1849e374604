"""Closes a stream's slots as time passes: write, detect, fill, publish, aggregate."""

from collections import Counter
from collections.abc import Callable
from math import floor, inf
from statistics import median

import numpy as np

from sensorgate.api import Bools, Status
from sensorgate.contracts.exchange import SourceState
from sensorgate.contracts.units import Duration
from sensorgate.engine.aggregation import Aggregation
from sensorgate.engine.detection import Detection
from sensorgate.engine.eviction import idle_columns
from sensorgate.engine.filling import Filling
from sensorgate.engine.health import Health
from sensorgate.engine.holding import SOURCE_DOWN, Row
from sensorgate.engine.hosting import Host
from sensorgate.engine.intake import Intake
from sensorgate.engine.publishing import Publisher
from sensorgate.engine.roster import NEVER, Node, Timing
from sensorgate.engine.writing import Written, write

LEAP = 30 * 86400  # time that passes in one go by more than this was set, not waited
_SETTLING, _HOUSEKEEPING = 5, 64  # slots
_MOST_CREDIT = 32  # checks of the period that went well, each of which excuses one that does not


class Changes:
    """What the journal has yet to store."""

    def __init__(self) -> None:
        self.slots: set[int] = set()
        self.cells: set[tuple[int, int]] = set()
        self.cleared: tuple[list[int], list[int]] = [], []
        self.rewound = False


class Slots:
    def __init__(self, host: Host, intake: Intake, new_epoch: Callable[[], str]) -> None:
        self._state = state = host.state
        self._host, self._intake, self._new_epoch = host, intake, new_epoch
        self._detection = Detection(host)
        self.filling = Filling(host)
        self.aggregations = [Aggregation(host, ref) for ref in state.config.aggregators]
        self.publisher = Publisher(state)
        self.health = Health(state)
        self.changes: Changes | None = None
        self.on_evicted: Callable[[Node, list[str]], None] | None = None
        self.live = True
        self.now = -inf
        self.closes_at = -inf
        """When the next slot closes."""
        self._delay = state.config.closing_delay
        self._by_wall = state.config.clock == "wall"
        self.paused = False
        self._outage_until = -inf
        self._previous: Row | None = None
        self._closed = 0
        self._period_credit = 0

    @property
    def catching_up(self) -> bool:
        return self.now >= self.closes_at

    def source(self, state: SourceState, now: float) -> None:
        if self._by_wall:
            if self.live and state != "live" and now > self.now:
                self.advance(now)
            if state == "live" and not self.live:
                self._outage_until = now
            self.live, self.paused = state == "live", state == "backlog"

    def advance(self, now: float) -> None:
        """Close the slots that are due."""
        history = self._state.history
        if self._by_wall and history.started:
            if now < self.closes_at - self._delay - self._state.period - max(
                2 * self._state.period, 5
            ):
                self.rewind(now)
            elif now > self.closes_at + LEAP and now > self.now + LEAP:
                self.leap(now)
        self.now = now
        if now < self.closes_at or (self.paused and history.started):
            return
        due = self._due(now)
        if not history.started:
            self.move_to(due)
        while history.newest < due:
            self._close_or_skip(due)
        self.closes_at = (history.newest + 1) * self._state.period + self._delay

    def relieve(self, size: int) -> None:
        """A backlog must not fill memory. It comes in order, so its oldest slots can close before it has ended."""
        history, intake = self._state.history, self._intake
        if self.paused and history.started:
            while intake.size > size and history.newest < self._due(self.now):
                self._close_or_skip(self._due(self.now))
        if intake.size_through(history.newest) > size // 2:
            self._close(None)

    def _close_or_skip(self, due: int) -> None:
        """Close the next slot or, if it has nothing to say, pass on towards the first that has."""
        if self._busy():
            self._close(self._state.history.newest + 1)
        else:
            self._skip(min(due, min(self._intake.waiting, default=due + 1) - 1), blameless=False)

    def _due(self, now: float) -> int:
        return floor((now - self._delay) / self._state.period + 1e-9)

    def _busy(self) -> bool:
        """Whether the next slot has anything to say."""
        state = self._state
        if not state.roster.activity.quiet.all() or self.filling.deferred or state.roster.refused:
            return True
        return (
            self.health.pending()
            or min(self._intake.waiting, default=inf) <= state.history.newest + 1
        )

    def leap(self, now: float) -> None:
        """The clock was set forward. The slots in between never happened, so nothing is made up for them."""
        if self._state.history.started and (due := self._due(now)) > self._state.history.newest + 2:
            self.finish(through=due)
            self._skip(due, blameless=True)
            self._restart_timing()

    def rewind(self, now: float) -> None:
        """The clock was set back, so slot times will be used again, under a new epoch. What lies before is kept."""
        state = self._state
        self.finish()
        slot = self._due(now)
        self._previous = Row.of(state.history, state.history.newest)
        shift = state.history.newest - slot
        self.move_to(slot)
        for marks in (state.traits.heard, state.traits.known, state.roster.activity.heard):
            marks[marks > slot] = np.maximum(
                marks[marks > slot] - shift, slot - state.info.max_gap - 1
            )
        state.roster.rewind(slot)
        state.epoch, self.health.blameless, self._outage_until = self._new_epoch(), slot, -inf
        self._restart_timing()
        for aggregation in self.aggregations:
            aggregation.sent.clear()
        self._host.restart()
        if self.changes:
            self.changes.rewound = True
        state.output.notice(
            "warning", "time went back; starting a new epoch", stream=state.name, epoch=state.epoch
        )

    def _restart_timing(self) -> None:
        for node in self._state.roster.nodes.values():
            node.timing = Timing()

    def finish(self, through: float = inf) -> None:
        """Close the slots that hold readings, and none after them."""
        history = self._state.history
        last = max((slot for slot in self._intake.waiting if slot <= through), default=NEVER)
        while history.newest < last:
            self._close_or_skip(last)
        if self.filling.deferred or min(self._intake.waiting, default=inf) <= history.newest:
            self._close(None)

    def move_to(self, slot: int) -> None:
        self._state.history.move_to(slot)
        self.closes_at = (slot + 1) * self._state.period + self._delay

    def _skip(self, through: int, blameless: bool) -> None:
        history = self._state.history
        if through <= history.newest:
            return
        self._state.fit()
        with np.errstate(all="ignore"):
            for aggregation in self.aggregations:
                aggregation.skip(through)
        if blameless:
            self._previous, self.health.blameless = (
                self._previous or Row.of(history, history.newest),
                through,
            )
        self.move_to(through)

    def _close(self, slot: int | None) -> None:
        """Close a slot, and send what has changed in earlier ones. With None, only the latter."""
        state, history = self._state, self._state.history
        state.fit()
        before, reason = history.newest, None
        carried, self._previous = self._previous, None
        if slot is not None:
            self.move_to(slot)
            if self._by_wall and (not self.live or slot * state.period < self._outage_until):
                reason, self.health.blameless = SOURCE_DOWN, slot
        written = write(state, self._intake.take(history.newest), slot)
        state.traits.hear(history, written.slots, written.columns)
        state.roster.layout.follow(state.traits.wordy)
        self._host.begin_slot()
        if slot is not None:
            self.filling.mark_silent(carried, self._speaking(slot, written), reason)
        window = state.window()
        with np.errstate(all="ignore"):
            moved = self._detection.run(window, written)
            if restored := [cell for cell in moved if history.status_at(*cell) != Status.REPLACED]:
                state.traits.learn(history, *np.array(restored).T)
            state.traits.learn(history, written.slots, written.columns)
            moved += zip(
                written.slots[: written.late].tolist(),
                written.columns[: written.late].tolist(),
                strict=True,
            )
            backfilling = set() if slot is None else self._backfilling(written)
            self.filling.fill(state.window(), moved, backfilling, reason, closing=slot is not None)
            self._publish(slot, before, written)
        self._closed += 1
        if self._closed % _HOUSEKEEPING == 0 or state.roster.refused:
            self._keep_house()
        elif self._closed == _SETTLING:
            self.check_period()

    def _speaking(self, slot: int, written: Written) -> Bools:
        """The nodes that get a message. One that has been silent for `max_gap` gets a last one, and is then quiet."""
        roster = self._state.roster
        activity, count = roster.activity, len(roster.by_index)
        if written.late:
            late = roster.layout.columns.node_id[written.columns[: written.late]]
            np.maximum.at(activity.heard, late, written.slots[: written.late])
            activity.quiet[late] &= slot - activity.heard[late] > roster.layout.node_gap[late]
            self.health.reconsider.update(late.tolist())
        heard = np.array(written.nodes, np.int64)
        self.health.reconsider.update(heard[activity.quiet[heard]].tolist())
        activity.heard[heard], activity.quiet[heard] = slot, False
        activity.slots[heard] += 1
        speaking: Bools = ~activity.quiet[:count]
        activity.quiet[:count] |= slot - activity.heard[:count] > roster.layout.node_gap
        for index in roster.gone():
            if not roster.layout.estimated[list(roster.node(index).columns.values())].any():
                activity.quiet[index] = True
        return speaking

    def _backfilling(self, written: Written) -> set[int]:
        """The nodes that were still sending a run of late readings when the slot closed."""
        if not written.late:
            return set()
        nodes = self._state.roster.layout.columns.node_id[written.columns[: written.late]]
        slots = Counter(
            index for index, _ in set(zip(nodes.tolist(), written.slots.tolist(), strict=False))
        )
        recent, node = self.closes_at - 1.5 * self._state.period, self._state.roster.node
        return {
            index
            for index, count in slots.items()
            if count > 1 and (node(index).timing.late_at or -inf) > recent
        }

    def _publish(self, slot: int | None, before: int, written: Written) -> None:
        state, history = self._state, self._state.history
        changed, history.changed = {cell for cell in history.changed if cell[0] != slot}, set()
        messages = []
        if slot is not None:
            state.counts["slots"] += 1
            messages = self.publisher.clean(written.plain)
        state.output.emit_slots(state.name, messages + self.publisher.revised(changed))
        for aggregation in self.aggregations:
            aggregation.run(before, {cell[0] for cell in changed})
            aggregation.expire()
        self.health.update()
        if self.changes:
            self.changes.cells |= changed
            self.changes.slots.add(history.newest)

    def _keep_house(self) -> None:
        state = self._state
        self.evict(idle_columns(state, self._intake.nodes_waiting()))
        state.roster.refused = False
        self.check_period()

    def check_period(self) -> None:
        """Warn, once, if the sensors plainly report at another rate. A spell of losses is no sign of that."""
        state = self._state
        if len(self._intake.intervals) < 8 or self._period_credit < 0:
            return
        usual, self._intake.intervals = median(self._intake.intervals), []
        self._period_credit = min(
            self._period_credit + (1 if 0.45 < usual < 2.2 else -1), _MOST_CREDIT
        )
        if self._period_credit < 0:
            measured = str(Duration(float(f"{usual * state.period:.2g}")))
            details = {
                "stream": state.name,
                "period": str(state.config.period),
                "sensors_report_every": measured,
            }
            state.output.notice("warning", "the period does not fit the sensors", **details)

    def evict(self, columns: list[int]) -> None:
        if not columns:
            return
        state = self._state
        fields: dict[int, list[str]] = {}
        for series in filter(None, map(state.roster.series.__getitem__, columns)):
            fields.setdefault(series.node.index, []).append(series.field)
        nodes = state.roster.drop(columns)
        indexes = [node.index for node in nodes]
        state.history.clear(columns, indexes)
        state.traits.forget(columns)
        self._host.forget(columns)
        for node in nodes:
            self.health.forget(node)
            self.publisher.forget(node)
            self.filling.deferred.pop(node.index, None)
            if self.on_evicted:
                self.on_evicted(node, fields[node.index])
        state.counts["evicted"] += len(columns)
        if self.changes:
            self.changes.cleared[0].extend(columns)
            self.changes.cleared[1].extend(indexes)
