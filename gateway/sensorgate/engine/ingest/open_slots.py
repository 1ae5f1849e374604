"""Keeps each reading until its slot closes."""

from collections import defaultdict
from collections.abc import Callable
from math import floor, inf

from sensorgate.api import Rejected, Value
from sensorgate.engine.stages.base import Waiting
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.samples import Clock, Sample
from sensorgate.engine.state.shared import State

OVERHEAD = 4  # a reading takes about the memory of this many more values


class OpenSlots:
    def __init__(self, state: State) -> None:
        self._state = state
        self.waiting: Waiting = {}
        self.size = 0
        """The values that wait, each reading counting `OVERHEAD` more."""
        self._sizes: defaultdict[int, int] = defaultdict(int)
        self.unsaved: list[tuple[int, int, Sample]] | None = None
        """Slot, node and reading, for what came since the last checkpoint; None offline."""
        self.rearranged = False
        """Readings that were stored have moved or gone since the last checkpoint."""
        self.bottomless = False
        """No reading is too old: they are only being placed in time."""

    @property
    def earliest(self) -> float:
        """The oldest slot with a reading; infinite if there is none."""
        return min(self.waiting) if self.waiting else inf

    def too_old(self, time: float) -> bool:
        return floor(time / self._state.period + 0.5) <= self._state.final_slot

    def add(self, slot: int, node: Node, sample: Sample, now: float) -> bool:
        """Keep a reading for its slot. False for a repeat."""
        state = self._state
        if self.size >= (limit := state.limits.waiting):
            raise Rejected(f"{limit} values are waiting for their slots already (limits.waiting)")
        index = node.index
        nodes = self.waiting.get(slot)
        if nodes and index in nodes and not self._has_room(nodes[index], sample):
            state.counts["repeats"] += 1
            return False
        self.keep(slot, index, sample)
        if self.unsaved is not None:
            self.unsaved.append((slot, index, sample))
        timing = node.timing
        if slot <= state.window.newest:
            timing.late_at = now
        elif node.gone:
            state.roster.set_gone(node, False)
        if timing.newest is None or sample.time > timing.newest:
            timing.newest = sample.time
        return True

    def keep(self, slot: int, index: int, sample: Sample) -> None:
        nodes = self.waiting.get(slot) or self.waiting.setdefault(slot, {})
        if index in nodes:
            nodes[index].append(sample)
        else:
            nodes[index] = [sample]
        size = len(sample.fields) + OVERHEAD
        self.size += size
        self._sizes[slot] += size

    def take(self, through: int) -> Waiting:
        """Remove the readings of all slots up to this one, oldest slot first."""
        taken = {}
        for slot in sorted(self.waiting):
            if slot > through:
                break
            taken[slot] = self.waiting.pop(slot)
            self.size -= self._sizes.pop(slot)
        if self.unsaved:
            self.unsaved = [entry for entry in self.unsaved if entry[0] > through]
        return taken

    def size_through(self, last: int) -> int:
        return sum(size for slot, size in self._sizes.items() if slot <= last)

    def nodes_waiting(self) -> set[int]:
        return {index for nodes in self.waiting.values() for index in nodes}

    def latest_value(self, node: Node, name: str) -> Value | None:
        """Of a field's readings that are waiting."""
        for slot in sorted(self.waiting, reverse=True):
            for sample in reversed(self.waiting[slot].get(node.index, [])):
                if name in sample.fields:
                    return sample.fields[name]
        return None

    def has_reading_near(self, node: Node, time: float) -> bool:
        period = self._state.period
        for slot in (floor(time / period), floor(time / period) + 1):
            times = [sample.time for sample in self.waiting.get(slot, {}).get(node.index, [])]
            times.append(self._state.window.observed(slot, node.index))
            if any(abs(each - time) <= period / 2 for each in times):
                return True
        return False

    def discard_field(self, node: Node, name: str) -> None:
        """It is ignored from now on."""
        for slot, sample in self.pull(node, lambda sample: name in sample.fields):
            del sample.fields[name]
            if sample.fields:
                self.keep(slot, node.index, sample)

    def is_final(self, node: Node, slot: int) -> bool:
        """Whether the slot can no longer be revised."""
        return slot <= max(self._state.final_slot, node.floor) and not self.bottomless

    def _has_room(self, samples: list[Sample], sample: Sample) -> bool:
        """False for a repeat."""
        last = samples[-1]
        if (
            sample.clock == Clock.DEVICE
            and last.time == sample.time
            and last.fields == sample.fields
        ):
            return False
        if len(samples) >= (limit := self._state.limits.samples):
            raise Rejected(f"more than {limit} readings from the node in one slot (limits.samples)")
        return True

    def pull(self, node: Node, wanted: Callable[[Sample], bool]) -> list[tuple[int, Sample]]:
        """Take some of a node's readings out of their slots, oldest first."""
        pulled = []
        for slot in sorted(slot for slot, nodes in self.waiting.items() if node.index in nodes):
            for sample in self.waiting[slot].pop(node.index):
                self.size -= len(sample.fields) + OVERHEAD
                self._sizes[slot] -= len(sample.fields) + OVERHEAD
                if wanted(sample):
                    pulled.append((slot, sample))
                else:
                    self.keep(slot, node.index, sample)
            if not self.waiting[slot]:
                del self.waiting[slot], self._sizes[slot]
        self.rearranged = True
        return pulled
