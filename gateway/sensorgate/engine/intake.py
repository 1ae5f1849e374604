"""Gives each reading a node, a time and a slot, and keeps it until the slot closes."""

from collections import defaultdict
from math import floor, nan

from sensorgate.api import Rejected, Value
from sensorgate.engine.phase import Phase
from sensorgate.engine.roster import Node
from sensorgate.engine.samples import Sample
from sensorgate.engine.state import State

Waiting = dict[int, dict[int, list[Sample]]]
"""By slot and node. Slots that have closed hold late readings."""
_MAX_NAMES = 50_000
_INTERVALS = 400
OVERHEAD = 4


class Intake:
    def __init__(self, state: State) -> None:
        self._state = state
        self._periodic = state.config.reporting == "periodic"
        self._aliases = {
            alias: name for name, node in state.config.nodes.items() for alias in node.aliases
        }
        self._names: dict[str, str | None] = {}
        self.waiting: Waiting = {}
        self.size = 0
        """The values that wait, each reading counting `OVERHEAD` more: a measure of their memory."""
        self._sizes: defaultdict[int, int] = defaultdict(int)
        self.added: list[tuple[int, int, Sample]] | None = None
        """What came since the last checkpoint; None when nothing is stored."""
        self.intervals: list[float] = []
        """Some recent times between reports, in periods."""

    def resolve(self, name: str) -> str | None:
        """The name that a node goes by, or None if it is not for this stream."""
        try:
            return self._names[name]
        except KeyError:
            if len(name) > self._state.limits.name:
                return name
            if len(self._names) >= _MAX_NAMES:
                self._names.clear()
            known = self._aliases.get(name, name)
            self._names[name] = resolved = None if self._state.config.ignores(known) else known
            return resolved

    def admit(self, name: str, fields: dict[str, Value]) -> tuple[Node | None, dict[str, Value]]:
        roster = self._state.roster
        node = roster.nodes.get(name)
        if node is not None and fields.keys() <= node.columns.keys():
            return node, fields
        return roster.admit(name, fields, self._state.history.newest + 1)

    def too_old(self, time: float) -> bool:
        state = self._state
        return time / state.period < state.history.newest - state.config.window + 1.5

    def place(self, node: Node, topic: str, sample: Sample, now: float) -> int | None:
        """Keep a reading for its slot, and say which that is. None for a repeat."""
        state = self._state
        slot = self._slot(node, topic, sample)
        late = slot <= state.history.newest
        if late and slot <= node.floor:
            raise Rejected("older than what is known of the node")
        if self.size >= state.limits.waiting:
            raise Rejected(
                f"{state.limits.waiting} values are waiting for their slots already (limits.waiting)"
            )
        samples = self.waiting.setdefault(slot, {}).setdefault(node.index, [])
        if samples:
            if (
                sample.own
                and samples[-1].time == sample.time
                and samples[-1].fields == sample.fields
            ):
                state.counts["repeats"] += 1
                return None
            if len(samples) >= state.limits.samples:
                raise Rejected(
                    f"more than {state.limits.samples} readings from the node in one slot (limits.samples)"
                )
        self._keep(slot, samples, sample)
        if self.added is not None:
            self.added.append((slot, node.index, sample))
        if late:
            node.timing.late_at = now
        elif node.gone:
            node.gone = False
            state.roster.changed.add(node.index)
        if node.timing.heard is None or sample.time > node.timing.heard:
            node.timing.heard = sample.time
        return slot

    def restore(self, slot: int, index: int, sample: Sample) -> None:
        self._keep(slot, self.waiting.setdefault(slot, {}).setdefault(index, []), sample)

    def _keep(self, slot: int, samples: list[Sample], sample: Sample) -> None:
        samples.append(sample)
        size = len(sample.fields) + OVERHEAD
        self.size += size
        self._sizes[slot] += size

    def _slot(self, node: Node, topic: str, sample: Sample) -> int:
        time, phases = sample.time / self._state.period, node.timing.phases
        if not self._periodic:
            return floor(time + 0.5)
        phase = phases.get(topic)
        if phase is None:
            if len(phases) > len(node.columns):
                del phases[min(phases, key=lambda each: phases[each].latest)]
            phase = phases[topic] = Phase()
        if time > phase.latest:
            if phase.count and len(self.intervals) < _INTERVALS and time - phase.latest > 0.02:
                self.intervals.append(time - phase.latest)
            return phase.place(time)
        if time == phase.latest:
            return phase.slot
        # The phase has moved since, so a repeat is looked for on both sides.
        for slot in (floor(time), floor(time) + 1):
            if self._holds(slot, node, sample.time):
                return slot
        return phase.nearest(time)

    def _holds(self, slot: int, node: Node, time: float) -> bool:
        history = self._state.history
        closed = history.oldest <= slot <= history.newest and node.index < history.observed.shape[1]
        if (history.observed.item(slot - history.base, node.index) if closed else nan) == time:
            return True
        return any(
            sample.time == time for sample in self.waiting.get(slot, {}).get(node.index, ())[-64:]
        )

    def take(self, through: int) -> Waiting:
        """Remove the readings of all slots up to this one, oldest slot first."""
        taken = {
            slot: self.waiting.pop(slot)
            for slot in sorted(slot for slot in self.waiting if slot <= through)
        }
        self.size -= sum(map(self._sizes.pop, taken))
        if self.added:
            self.added = [entry for entry in self.added if entry[0] > through]
        return taken

    def size_through(self, last: int) -> int:
        return sum(size for slot, size in self._sizes.items() if slot <= last)

    def nodes_waiting(self) -> set[int]:
        return {index for nodes in self.waiting.values() for index in nodes}
