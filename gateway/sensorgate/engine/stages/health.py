"""Whether each node is online, offline or faulty, and why.

`faulty` sends someone to the site, so it needs lasting evidence. Each series has a running share
of readings that a detector blamed on the sensor. A flag that blames nobody, such as a jump, counts
neither way.
"""

from collections import Counter
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sensorgate.api import Bools, Memory, Status, per_series
from sensorgate.contracts.exchange import Outgoing, StreamReport
from sensorgate.contracts.times import format_time
from sensorgate.contracts.units import Duration
from sensorgate.engine.part import Evicted, Shelf
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.state.heard import NEVER
from sensorgate.engine.state.layout import Layout
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.window import READ

_RATE = 0.08  # the weight of a reading: nine bad ones in a row make a series faulty
FAULTY = 0.5
RECOVERED = 0.15
_FORGOTTEN = 0.01
_REASON_STANDS = 16  # slots for which a reason outlasts its last flag, so that two do not alternate


class Doubts(Memory):
    doubt: NDArray[np.float32] = per_series(np.float32(0))
    """The share of recent readings that were blamed on the sensor."""


class Condition(Struct, array_like=True):
    """What was last published of a node."""

    state: str
    reason: str | None
    faults: dict[str, str]
    since: float | None = None
    """When it came into this state."""


class Health(Stage):
    name = "health"
    memory: Doubts

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._shelf = Shelf("health")
        self.shelves = (self._shelf,)
        self.memory = Doubts()
        self.conditions: dict[int, Condition] = {}
        """By the node's index."""
        self._reasons: dict[int, tuple[str, int]] = {}
        """By series: why it is blamed, and the slot in which that was last said."""
        self._offline: Bools = np.zeros(0, bool)
        """By node."""
        self._faulty: set[int] = set()
        """Series."""
        self._layout: Layout | None = None
        self._online_until: int = NEVER
        """While that layout stands, no node can be offline up to this slot."""

    def run(self, closing: Closing) -> None:
        """Look again at the nodes for which something has changed."""
        state = self.state
        layout = state.layout
        slot = state.window.newest
        if slot > self._online_until or layout is not self._layout:
            self._find_offline(layout, slot)
        due = state.stirred
        if closing.blamed or self._reasons:
            changed = self._take_reasons(closing.blamed) + self._weigh(closing)
            due.update(map(layout.owners.__getitem__, changed))
        if not due:
            return
        indexes = sorted(due)
        due.clear()
        for index in indexes:
            if (node := state.roster.by_index[index]) and state.heard.nodes.latest[index] != NEVER:
                self._assess(node, slot * state.period)

    def _find_offline(self, layout: Layout, slot: int) -> None:
        state = self.state
        self._layout = layout
        heard = state.heard.nodes.latest[: len(state.roster.by_index)]
        if len(self._offline) != len(heard):
            self._recall()
        ends = heard + layout.node_gap
        self._online_until = ends.item(ends.argmin()) if len(ends) else NEVER
        offline = ends < slot
        if offline.tobytes() != self._offline.tobytes():
            # Silence that was the gateway's doing counts against no node.
            offline &= self._offline | (slot - state.blameless > layout.node_gap)
            state.stirred.update((offline != self._offline).nonzero()[0].tolist())
            self._offline = offline

    def _take_reasons(self, blamed: dict[int, str]) -> list[int]:
        """Returns the series whose reason has changed."""
        slot = self.state.window.newest
        changed = []
        for column, reason in blamed.items():
            old, said = self._reasons.get(column, (reason, NEVER))
            if reason == old or abs(slot - said) > _REASON_STANDS:
                self._reasons[column] = reason, slot
                if reason != old:
                    changed.append(column)
        return changed

    def _weigh(self, closing: Closing) -> list[int]:
        """Count the new readings of doubted series. Returns those that fell faulty or recovered."""
        window = self.state.window
        doubts = self.memory.doubt
        # By column: the status of its new reading.
        statuses = bytearray(len(doubts))
        if closing.slot is not None:
            statuses[:] = window.status_row(closing.slot).tobytes()
        for slot, column in closing.late_cells() if closing.late else ():
            if statuses[column] != Status.MEASURED:
                statuses[column] = window.status_at(slot, column)
        changed = []
        for column in list(self._reasons):
            doubt = doubts.item(column)
            blamed = column in closing.blamed
            if statuses[column] == Status.MEASURED or (blamed and statuses[column] in READ):
                doubt += _RATE * (blamed - doubt)
                doubts[column] = doubt
            was_faulty = column in self._faulty
            if was_faulty != (doubt > (RECOVERED if was_faulty else FAULTY)):
                self._faulty ^= {column}
                changed.append(column)
            if doubt < _FORGOTTEN:
                doubts[column] = 0
                del self._reasons[column]
        return changed

    def announced(self, node: Node, now: float) -> None:
        if node.index in self.conditions and node.index < len(self._offline):
            self._assess(node, now)

    def is_busy(self) -> bool:
        """A node that went quiet through no fault of its own is yet to be called offline."""
        return any(each.state != "offline" for each in self.conditions.values())

    def restored(self) -> None:
        doubted = (self.memory.doubt >= _FORGOTTEN).nonzero()[0].tolist()
        self._reasons = dict.fromkeys(doubted, ("flagged", NEVER))
        for index in self._shelf:
            condition = msgspec.msgpack.decode(self._shelf.get(index) or b"", type=Condition)
            self.conditions[index] = condition
            columns = self.state.roster.node(index).columns
            for name in condition.faults.keys() & columns.keys():
                self._reasons[columns[name]] = condition.faults[name], self.state.window.newest
                if not self.memory.doubt[columns[name]]:  # the store is from before it was kept
                    self.memory.doubt[columns[name]] = FAULTY

    def forget(self, evicted: Evicted) -> None:
        self._faulty.difference_update(evicted.columns)
        for column in evicted.columns:
            self._reasons.pop(column, None)
        still_here = filter(None, map(self.state.roster.nodes.get, evicted.fields))
        self.state.stirred.update(node.index for node in still_here)
        for node in evicted.nodes:
            self._offline = self._offline[:0]
            self._shelf.discard(node.index)
            if self.conditions.pop(node.index, None):
                self._publish(node, b"")

    def rewind(self, slot: int, shift: int) -> None:
        self._online_until = NEVER

    def report(self, report: StreamReport) -> None:
        tally = Counter(each.state for each in self.conditions.values())
        tally["online"] += len(self.state.roster.nodes) - len(self.conditions)
        report.health = {each: tally[each] for each in ("online", "offline", "faulty")}
        for node in report.nodes:
            if condition := self.conditions.get(self.state.roster.nodes[node.name].index):
                node.state = condition.state
                node.reason = condition.reason
                node.faults = condition.faults
                node.since = condition.since

    def _recall(self) -> None:
        """Rebuild who is offline or faulty from what each node last published."""
        roster = self.state.roster
        self._offline = np.zeros(len(roster.by_index), bool)
        self._faulty.clear()
        for index, condition in self.conditions.items():
            node = roster.node(index)
            self._offline[index] = condition.state == "offline" and not node.gone
            for name in condition.faults.keys() & node.columns.keys():
                self._faulty.add(node.columns[name])

    def _assess(self, node: Node, time: float) -> None:
        condition = self._condition(node)
        before = self.conditions.get(node.index)
        condition.since = before.since if before and before.state == condition.state else time
        if condition == before:
            return
        self.conditions[node.index] = condition
        self._shelf.put(node.index, msgspec.msgpack.encode(condition))
        body: dict[str, Any] = {
            "time": format_time(round(time, 3)),
            "stream": self.state.name,
            "node": node.name,
            "state": condition.state,
            "reason": condition.reason,
        }
        if condition.faults:
            body["fields"] = condition.faults
        if node.timing.clock.fault:
            body["clock"] = "arrival"
        self._publish(node, msgspec.json.encode(body))

    def _condition(self, node: Node) -> Condition:
        state = self.state
        faults = {
            name: self._reasons[column][0]
            for name, column in node.columns.items()
            if column in self._faulty and column in self._reasons
        }
        if node.gone:
            return Condition("offline", "it reported itself offline", faults)
        if self._offline[node.index]:
            silence = Duration(state.layout.node_gap[node.index] * state.period)
            return Condition("offline", f"silent for more than {silence}", faults)
        reasons = [f"{name}: {why}" for name, why in faults.items()]
        if fault := node.timing.clock.fault:
            reasons.append(f"{fault}, so arrival time is used")
        return Condition("faulty" if faults else "online", "; ".join(reasons) or None, faults)

    def _publish(self, node: Node, payload: bytes) -> None:
        state = self.state
        topic = state.output.topic("health", state.name, node.name)
        state.output.emit(Outgoing("health", topic, payload, latest=True, stream=state.name))
