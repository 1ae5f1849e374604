"""Chooses each reading's slot, by its topic's phase or by its place in a backlog."""

from collections.abc import Callable
from math import floor
from zlib import crc32

from sensorgate.engine.ingest import backlog
from sensorgate.engine.ingest.backlog import Rush
from sensorgate.engine.ingest.open_slots import OpenSlots
from sensorgate.engine.ingest.phase import Phase
from sensorgate.engine.ingest.rhythm import Rhythm
from sensorgate.engine.part import Part
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.samples import Clock, Sample
from sensorgate.engine.state.shared import State

_SEARCHED = 64  # of a slot's newest readings, for a repeat


class Slotting(Part):
    """`moved` is told of each reading that gets another time, and says whether to keep it."""

    name = "slotting"

    def __init__(
        self, state: State, open_slots: OpenSlots, moved: Callable[[Node, int, Sample], bool]
    ) -> None:
        self._state = state
        self._open = open_slots
        self._moved = moved
        self._periodic = state.config.reporting == "periodic"
        self.rhythm = Rhythm(state)
        self._rushing: set[tuple[int, str]] = set()
        """The nodes and topics with more than one reading in a rush."""

    def slot_for(self, node: Node, topic: str, sample: Sample) -> int:
        time = sample.time / self._state.period
        if not self._periodic:
            return floor(time + 0.5)
        phase = node.timing.phases.get(topic) or _new_phase(node, topic)
        if sample.claimed and node.timing.clock.strikes == 1:
            return phase.nearest(time)  # one bad stamp says nothing of when the device reports
        if sample.clock == Clock.ARRIVAL and time >= phase.latest:
            self._follow_rush(node, topic, phase, sample)
        if time > phase.latest:
            if phase.count and not sample.rush:
                self.rhythm.add(time - phase.latest)
            return phase.place(time)
        if time == phase.latest:
            return phase.slot
        # The phase has moved since, so a repeat is looked for on both sides.
        for slot in (floor(time), floor(time) + 1):
            if self._holds(slot, node, sample.time):
                return slot
        return phase.nearest(time)

    def _holds(self, slot: int, node: Node, time: float) -> bool:
        if self._state.window.observed(slot, node.index) == time:
            return True
        samples = self._open.waiting.get(slot, {}).get(node.index, [])
        return any(sample.time == time for sample in samples[-_SEARCHED:])

    def _follow_rush(self, node: Node, topic: str, phase: Phase, sample: Sample) -> None:
        time = sample.time / self._state.period
        rush = phase.rush
        if rush and (self._state.queued or time - rush.last < backlog.AT_ONCE * rush.beat):
            rush.last = time
            rush.count += 1
            self._rushing.add((node.index, topic))
        else:
            if rush:
                self._settle(node, topic, phase)
            interval = time - phase.latest
            if self._state.queued or (phase.count and interval >= backlog.SILENCE * phase.beat):
                phase.rush = Rush(
                    phase.latest, phase.offset, phase.beat, time, time, 1, self._state.queued
                )
            if phase.count and not self._state.queued:
                phase.follow_beat(interval)
        if phase.rush:
            sample.rush = _mark(topic)

    def before_closing(self) -> None:
        """Move the readings of each rush to their own slots, where they fit."""
        if self._state.queued:
            return
        for index, topic in sorted(self._rushing):
            node = self._state.roster.by_index[index]
            if node and (phase := node.timing.phases.get(topic)):
                self._settle(node, topic, phase)
        self._rushing.clear()

    def after_closing(self) -> None:
        self.rhythm.slot_closed()

    def finish(self) -> None:
        self.rhythm.check()

    def restored(self) -> None:
        self._rushing = {
            (node.index, topic)
            for node in self._state.roster.nodes.values()
            for topic, phase in node.timing.phases.items()
            if phase.rush and phase.rush.count > 1
        }

    def _settle(self, node: Node, topic: str, phase: Phase) -> None:
        rush = phase.rush
        phase.rush = None
        if rush is None or rush.count == 1:
            return
        period = self._state.period
        mark = _mark(topic)
        pulled = self._open.pull(
            node, lambda each: each.rush == mark and each.time / period >= rush.first
        )
        times = rush.times(len(pulled)) if _could_be_backlog(rush, pulled) else None
        if times is None:
            for slot, sample in pulled:
                self._open.keep(slot, node.index, sample)
            phase.resume(rush, rush.last)
            return
        phase.resume(rush, times[-1])
        for time, (_, sample) in zip(times, pulled, strict=True):
            sample.time = round(time * period, 3)
            sample.clock = Clock.INFERRED
            sample.rush = 0
            slot = phase.nearest(time)
            if self._moved(node, slot, sample):
                self._open.keep(slot, node.index, sample)


def _could_be_backlog(rush: Rush, pulled: list[tuple[int, Sample]]) -> bool:
    """A live burst may also be copies of one reading, or the parts of one report."""
    if len(pulled) != rush.count:
        return False
    fields = [sample.fields for _, sample in pulled]
    alike = all(each.keys() == fields[0].keys() for each in fields)
    return rush.queued or (alike and any(each != fields[0] for each in fields))


def _mark(topic: str) -> int:
    """Stands for the topic in a waiting reading, in fewer bytes. It is never 0."""
    return crc32(topic.encode(errors="replace")) | 1


def _new_phase(node: Node, topic: str) -> Phase:
    phases = node.timing.phases
    if len(phases) > len(node.columns):  # topics that change for ever must not fill memory
        del phases[min(phases, key=lambda each: phases[each].latest)]
    phases[topic] = Phase()
    return phases[topic]
