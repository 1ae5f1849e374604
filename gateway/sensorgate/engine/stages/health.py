"""Whether each node is online, offline or faulty, and why."""

from collections import Counter
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from sensorgate.api import Bools, Status
from sensorgate.contracts.exchange import Outgoing, StreamReport
from sensorgate.contracts.times import format_time
from sensorgate.contracts.units import Duration
from sensorgate.engine.part import Evicted, Shelf
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.state.heard import NEVER
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.shared import State

# Shares of a series' recent readings that were flagged.
FAULTY = 0.5
RECOVERED = 0.15
_REVIEW = 16  # slots between looks at why a series is faulty
_LOOK_BACK = 500  # slots searched for a reason


class Condition(Struct, array_like=True):
    """What was last published of a node."""

    state: str
    reason: str | None
    faults: dict[str, str]


class Health(Stage):
    name = "health"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._shelf = Shelf("health")
        self.shelves = (self._shelf,)
        self._conditions: dict[int, Condition] = {}
        self._offline: Bools = np.zeros(0, bool)
        """By node."""
        self._faulty: Bools = np.zeros(0, bool)
        """By series."""

    def run(self, closing: Closing) -> None:
        """Look again at the nodes for which something has changed."""
        state = self.state
        layout = state.layout
        slot = state.window.newest
        heard = state.heard.nodes.latest[: len(state.roster.by_index)]
        if len(self._offline) != len(heard) or len(self._faulty) != len(layout.columns):
            self._recall()
        offline = slot - np.maximum(heard, state.blameless) > layout.node_gap
        offline |= self._offline & (slot - heard > layout.node_gap)
        faulty = state.traits.doubt > np.where(self._faulty, RECOVERED, FAULTY)
        due = {*(offline != self._offline).nonzero()[0].tolist(), *state.stirred}
        due.update(layout.columns.node_id[faulty != self._faulty].tolist())
        if not slot % _REVIEW:
            due.update(layout.columns.node_id[faulty].tolist())
        self._offline = offline
        self._faulty = faulty
        state.stirred.clear()
        for index in sorted(due):
            if (node := state.roster.by_index[index]) and heard[index] != NEVER:
                self._assess(node, slot * state.period)

    def announced(self, node: Node, now: float) -> None:
        if node.index in self._conditions and node.index < len(self._offline):
            self._assess(node, now)

    def is_busy(self) -> bool:
        """A node that went quiet through no fault of its own is yet to be called offline."""
        return any(each.state != "offline" for each in self._conditions.values())

    def restored(self) -> None:
        self._conditions = {
            index: msgspec.msgpack.decode(self._shelf.get(index) or b"", type=Condition)
            for index in self._shelf
        }

    def forget(self, evicted: Evicted) -> None:
        for node in evicted.nodes:
            self._offline = self._offline[:0]
            self._shelf.discard(node.index)
            if self._conditions.pop(node.index, None):
                self._publish(node, b"")

    def report(self, report: StreamReport) -> None:
        tally = Counter(each.state for each in self._conditions.values())
        tally["online"] += len(self.state.roster.nodes) - len(self._conditions)
        report.health = {each: tally[each] for each in ("online", "offline", "faulty")}
        for node in report.nodes:
            if condition := self._conditions.get(self.state.roster.nodes[node.name].index):
                node.state = condition.state
                node.reason = condition.reason

    def _recall(self) -> None:
        """Rebuild the arrays from what each node last published."""
        roster = self.state.roster
        self._offline = np.zeros(len(roster.by_index), bool)
        self._faulty = np.zeros(len(roster.series), bool)
        for index, condition in self._conditions.items():
            node = roster.node(index)
            self._offline[index] = condition.state == "offline" and not node.gone
            for name in condition.faults.keys() & node.columns.keys():
                self._faulty[node.columns[name]] = True

    def _assess(self, node: Node, time: float) -> None:
        condition = self._condition(node)
        if condition == self._conditions.get(node.index):
            return
        self._conditions[node.index] = condition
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
        before = self._conditions[node.index].faults if node.index in self._conditions else {}
        faults = {
            name: self._reason(column, before.get(name))
            for name, column in node.columns.items()
            if column < len(self._faulty) and self._faulty[column]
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

    def _reason(self, column: int, before: str | None) -> str:
        """The latest flag's reason. One that was published stands while a recent flag gives it."""
        window = self.state.window
        first = max(window.oldest, window.newest - _LOOK_BACK)
        status = window.status_span(first, window.newest)[:, column]
        flagged = ((status == Status.SUSPECT) | (status == Status.REPLACED)).nonzero()[0]
        recent = (first + flagged[::-1][:_REVIEW]).tolist()
        reasons = [window.note_at(slot, column).reason for slot in recent]
        return (before if before in reasons or not reasons else reasons[0]) or "flagged"

    def _publish(self, node: Node, payload: bytes) -> None:
        state = self.state
        topic = state.output.topic("health", state.name, node.name)
        state.output.emit(Outgoing("health", topic, payload, latest=True, stream=state.name))
