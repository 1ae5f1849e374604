"""Decides when a stream's slots close, and runs the stages for each.

Slot `n` closes at `n * period + closing_delay`, whether or not anything came. Four things bend
that rule:

- While the source's backlog is being read, no slot closes, unless memory runs short.
- While the source is down, slots close only as long as there are gaps to fill. The rest wait for
  the backlog, which would otherwise be too old when it comes.
- A run of slots in which no stage has anything to do is passed over in one step.
- When our own clock is set forward, the slots in between never happened. When it is set back,
  slot times come again, under a new epoch.
"""

from collections.abc import Callable
from math import ceil, floor, inf

import numpy as np

from sensorgate.contracts.exchange import SourceState
from sensorgate.engine.ingest.open_slots import OpenSlots
from sensorgate.engine.part import Evicted, Part
from sensorgate.engine.stages.base import SOURCE_DOWN, Closing, Stage
from sensorgate.engine.state.heard import NEVER
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.window import Snapshot

LEAP = 30 * 86400  # time that passes in one go by more than this was set, not waited
_LEAST_STEP_BACK = 5.0  # seconds, and two periods; less is not worth a new epoch


class Closer:
    def __init__(
        self,
        state: State,
        open_slots: OpenSlots,
        stages: list[Stage],
        parts: list[Part],
        renew_epoch: Callable[[], None],
    ) -> None:
        self._state = state
        self._open = open_slots
        self._stages = stages
        self._running = [stage for stage in stages if type(stage).run is not Stage.run]
        self._parts = parts
        self._having: dict[str, list[Part]] = {}
        self._renew_epoch = renew_epoch
        self._delay = state.config.closing_delay
        self._by_wall = state.config.clock == "wall"
        self.live = True
        """The source is connected, and its backlog has been read."""
        self.paused = False
        self.now = -inf
        self.closes_at = -inf
        """When the next slot closes."""
        self._outage_from = NEVER
        """The newest slot when the source was last lost."""
        self._outage_until = -inf
        self._carried: Snapshot | None = None

    def source(self, source: SourceState, now: float) -> None:
        if self.live and source != "live" and now > self.now:
            self.advance(now)
        if source == "live" and not self.live:
            self._outage_until = now
        if self.live and source != "live":
            self._outage_from = self._state.window.newest
        self.live = source == "live"
        self._state.queued = not self.live
        self.paused = source == "backlog"

    def advance(self, now: float) -> None:
        """Close the slots that are due."""
        window = self._state.window
        if self._by_wall and window.started and not -inf < self.now <= now < self.closes_at:
            self._notice_step(now)
        self.now = now
        if now >= self.closes_at and not (self.paused and window.started):
            self._close_until(self._due(now))
        if now >= self._state.wake_at and not self.paused:
            self._state.wake_at = inf
            for stage in self._stages:
                stage.wake(now)

    def _close_until(self, due: int) -> None:
        window = self._state.window
        if not window.started:
            self.move_to(due)
        self._prepare()
        while window.newest < due and not self.paused:
            if not self.live and self._awaits_backlog():
                self.paused = True
            else:
                self._close_or_skip(due)

    def _prepare(self) -> None:
        for part in self._overriding(Part.before_closing):
            part.before_closing()

    def _awaits_backlog(self) -> bool:
        """With the source down: whether closing more slots would only push out the window."""
        state = self._state
        outlasted = state.final_slot + 2 > self._outage_from > NEVER
        return outlasted or bool(state.heard.nodes.quiet.all())

    @property
    def next_work(self) -> float:
        """When `advance` next has something to do, unless it is paused."""
        return min(self.closes_at, self._state.wake_at)

    def _notice_step(self, now: float) -> None:
        period = self._state.period
        if now < self._state.window.newest * period - max(2 * period, _LEAST_STEP_BACK):
            self.rewind(now)
        elif now > max(self.closes_at, self.now) + LEAP:
            self.leap(now)

    def relieve(self, size: int) -> None:
        """A backlog must not fill memory. It comes in order, so its oldest slots can close."""
        window = self._state.window
        if self.paused and window.started:
            due = self._due(self.now)
            while self._open.size > size and window.newest < due:
                self._close_or_skip(due)
        if self._open.size_through(window.newest) > size // 2:
            self._close(None)

    def finish(self, through: float = inf) -> None:
        """Close the slots that hold readings, and none after them."""
        window = self._state.window
        self._prepare()
        last = max((slot for slot in self._open.waiting if slot <= through), default=NEVER)
        while window.newest < last:
            self._close_or_skip(last)
        self.take_in_late()

    def take_in_late(self) -> None:
        """Send the revisions that would otherwise wait for the next slot."""
        held_back = any(stage.is_holding_back() for stage in self._stages)
        if held_back or self._open.earliest <= self._state.window.newest:
            self._close(None)

    def leap(self, now: float) -> None:
        """The clock was set forward, so nothing is made up for the slots in between."""
        state = self._state
        due = self._due(now)
        if state.window.started and due > state.window.newest + 2:
            self.finish(through=due)
            if due > state.window.newest:
                state.fit()
                self._carried = self._carried or state.window.snapshot(state.window.newest)
                state.blameless = due
                self._skip(due)
            state.roster.restart_timing()

    def rewind(self, now: float) -> None:
        """The clock was set back. What lies before the new time is kept."""
        state = self._state
        self.finish()
        slot = self._due(now)
        shift = state.window.newest - slot
        self._carried = state.window.snapshot(state.window.newest)
        self._outage_until = -inf
        self.move_to(slot)
        state.heard.rewind(slot, shift, state.info.max_gap)
        state.roster.rewind(slot)
        state.roster.restart_timing()
        state.blameless = slot
        state.sealed = min(state.sealed, slot)
        state.host.restart()
        for part in self._parts:
            part.rewind(slot, shift)
        self._renew_epoch()
        state.output.notice(
            "warning", "time went back; starting a new epoch", stream=state.name, epoch=state.epoch
        )

    def move_to(self, slot: int) -> None:
        self._state.window.move_to(slot)
        self._schedule()

    def evict(self, columns: list[int], waiting_too: bool = False) -> None:
        """Free these columns. A node with readings in open slots usually keeps its own."""
        state = self._state
        waiting = set() if waiting_too else self._open.nodes_waiting()
        columns = [column for column in columns if state.layout.owners[column] not in waiting]
        if not columns:
            return
        fields: dict[str, list[str]] = {}
        for series in filter(None, map(state.roster.series.__getitem__, columns)):
            fields.setdefault(series.node.name, []).append(series.field)
        nodes = state.roster.drop(columns)
        indexes = [node.index for node in nodes]
        state.window.clear(columns, indexes)
        state.heard.nodes.forget(indexes)
        state.stirred.difference_update(indexes)
        for memory in state.memories.values():
            memory.forget(columns)
        state.host.forget(columns)
        for part in self._parts:
            part.forget(Evicted(columns, nodes, fields))
        state.counts["evicted"] += len(columns)
        state.trim()

    def _overriding(self, method: Callable[..., None]) -> list[Part]:
        """The few parts that have such a method of their own, which spares calling the rest."""
        name = method.__name__
        if name not in self._having:
            self._having[name] = [p for p in self._parts if getattr(type(p), name) is not method]
        return self._having[name]

    def _due(self, now: float) -> int:
        return floor((now - self._delay) / self._state.period + 1e-9)

    def _schedule(self) -> None:
        self.closes_at = (self._state.window.newest + 1) * self._state.period + self._delay

    def _close_or_skip(self, due: int) -> None:
        """Close the next slot or, if it has nothing to say, pass on towards the first that has."""
        state = self._state
        slot = state.window.newest + 1
        last_empty = int(min(due, self._open.earliest - 1))
        if last_empty < slot:
            self._close(slot)
        elif self._is_outage(slot) and self._is_idle():
            # No stage can hold a silence against a node here, so even a long one takes one step.
            if self.live:
                last_empty = min(last_empty, ceil(self._outage_until / state.period) - 1)
            state.blameless = max(slot, last_empty)
            self._skip(state.blameless)
        elif any(stage.is_busy() for stage in self._stages):
            self._close(slot)
        else:
            self._skip(last_empty)

    def _is_outage(self, slot: int) -> bool:
        return not self.live or slot * self._state.period < self._outage_until

    def _is_idle(self) -> bool:
        holding_back = any(stage.is_holding_back() for stage in self._stages)
        return bool(self._state.heard.nodes.quiet.all()) and not holding_back

    def _skip(self, through: int) -> None:
        self._state.fit()
        with np.errstate(all="ignore"):
            for stage in self._stages:
                stage.skip(through)
        self.move_to(through)
        self._tell_closed()

    def _close(self, slot: int | None) -> None:
        """Close a slot, and send what has changed in earlier ones. With None, only the latter."""
        state = self._state
        if slot is not None and self._open.earliest <= slot - state.config.window:
            self._close(None)  # or a late reading would leave the window before it is written
        state.fit()
        previous = state.window.newest
        reason = None
        if slot is not None:
            state.window.begin(slot)
            self._schedule()
            if self._is_outage(slot):
                reason = SOURCE_DOWN
                state.blameless = slot
        closing = Closing(
            slot=slot,
            previous=previous,
            readings=self._open.take(state.window.newest),
            reason=reason,
            carried=self._carried,
            next_closes_at=self.closes_at,
            catching_up=self.now >= self.closes_at,
        )
        self._carried = None
        state.host.begin_slot(len(state.roster.series))
        with np.errstate(all="ignore"):
            for stage in self._running:
                stage.run(closing)
        if closing.evict:
            self.evict(closing.evict)
        self._tell_closed()

    def _tell_closed(self) -> None:
        for part in self._overriding(Part.after_closing):
            part.after_closing()
