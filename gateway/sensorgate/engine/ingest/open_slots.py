"""Gives each reading its slot, and keeps it until the slot closes."""

from collections import defaultdict
from math import floor, inf

from sensorgate.api import Rejected
from sensorgate.engine.ingest.phase import Phase
from sensorgate.engine.ingest.rhythm import Rhythm
from sensorgate.engine.stages.base import Waiting
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.samples import Clock, Sample
from sensorgate.engine.state.shared import State

OVERHEAD = 4  # a reading takes about the memory of this many more values
_SEARCHED = 64  # of a slot's newest readings, for a repeat


class OpenSlots:
    def __init__(self, state: State) -> None:
        self._state = state
        self._periodic = state.config.reporting == "periodic"
        self.rhythm = Rhythm(state)
        self.waiting: Waiting = {}
        self.size = 0
        """The values that wait, each reading counting `OVERHEAD` more."""
        self._sizes: defaultdict[int, int] = defaultdict(int)
        self.unsaved: list[tuple[int, int, Sample]] | None = None
        """Slot, node and reading, for what came since the last checkpoint; None offline."""

    @property
    def earliest(self) -> float:
        """The oldest slot with a reading; infinite if there is none."""
        return min(self.waiting, default=inf)

    def too_old(self, time: float) -> bool:
        state = self._state
        return time / state.period < state.window.newest - state.config.window + 1.5

    def place(self, node: Node, topic: str, sample: Sample, now: float) -> int | None:
        """Keep a reading for its slot, and say which that is. None for a repeat."""
        state = self._state
        slot = self._slot(node, topic, sample)
        late = slot <= state.window.newest
        if late and slot <= node.floor:
            raise Rejected("older than what is known of the node")
        if self.size >= state.limits.waiting:
            limit = state.limits.waiting
            raise Rejected(f"{limit} values are waiting for their slots already (limits.waiting)")
        samples = self.waiting.setdefault(slot, {}).setdefault(node.index, [])
        if samples and self._is_repeat(samples, sample):
            state.counts["repeats"] += 1
            return None
        self._keep(slot, samples, sample)
        if self.unsaved is not None:
            self.unsaved.append((slot, node.index, sample))
        if late:
            node.timing.late_at = now
        elif node.gone:
            state.roster.set_gone(node, False)
        if node.timing.newest is None or sample.time > node.timing.newest:
            node.timing.newest = sample.time
        return slot

    def _is_repeat(self, samples: list[Sample], sample: Sample) -> bool:
        last = samples[-1]
        if sample.clock == Clock.DEVICE and (last.time, last.fields) == (
            sample.time,
            sample.fields,
        ):
            return True
        if len(samples) >= (limit := self._state.limits.samples):
            raise Rejected(f"more than {limit} readings from the node in one slot (limits.samples)")
        return False

    def restore(self, slot: int, index: int, sample: Sample) -> None:
        self._keep(slot, self.waiting.setdefault(slot, {}).setdefault(index, []), sample)

    def _keep(self, slot: int, samples: list[Sample], sample: Sample) -> None:
        samples.append(sample)
        size = len(sample.fields) + OVERHEAD
        self.size += size
        self._sizes[slot] += size

    def _slot(self, node: Node, topic: str, sample: Sample) -> int:
        time = sample.time / self._state.period
        if not self._periodic:
            return floor(time + 0.5)
        phase = node.timing.phases.get(topic) or _new_phase(node, topic)
        if time > phase.latest:
            if phase.count:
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
        samples = self.waiting.get(slot, {}).get(node.index, [])
        return any(sample.time == time for sample in samples[-_SEARCHED:])

    def take(self, through: int) -> Waiting:
        """Remove the readings of all slots up to this one, oldest slot first."""
        slots = sorted(slot for slot in self.waiting if slot <= through)
        self.size -= sum(map(self._sizes.pop, slots))
        if self.unsaved:
            self.unsaved = [entry for entry in self.unsaved if entry[0] > through]
        return {slot: self.waiting.pop(slot) for slot in slots}

    def size_through(self, last: int) -> int:
        return sum(size for slot, size in self._sizes.items() if slot <= last)

    def nodes_waiting(self) -> set[int]:
        return {index for nodes in self.waiting.values() for index in nodes}


def _new_phase(node: Node, topic: str) -> Phase:
    phases = node.timing.phases
    if len(phases) > len(node.columns):  # topics that change for ever must not fill memory
        del phases[min(phases, key=lambda each: phases[each].latest)]
    phases[topic] = Phase()
    return phases[topic]
