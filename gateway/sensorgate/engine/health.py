"""Whether each node is online, offline or faulty, and why."""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from sensorgate.api import Bools, Status
from sensorgate.contracts.exchange import Outgoing
from sensorgate.contracts.times import format_time
from sensorgate.contracts.units import Duration
from sensorgate.engine.roster import NEVER, Node
from sensorgate.engine.state import State

FAULTY, RECOVERED = 0.5, 0.15  # shares of a series' recent readings that were flagged
_REVIEW = 16  # slots between looks at why a series is faulty


class Health:
    def __init__(self, state: State) -> None:
        self._state = state
        self.reconsider: set[int] = set()
        self.blameless = NEVER
        """Silence up to this slot was the gateway's doing, and counts against no node."""
        self.on_change: Callable[[Node, str], None] | None = None
        self._offline: Bools = np.zeros(0, bool)
        self._faulty: Bools = np.zeros(0, bool)

    def announce(self, name: str, online: bool, now: float) -> None:
        """Take a node's own word, or its last will's."""
        node = self._state.roster.nodes.get(name)
        if node is not None and node.gone == online:
            node.gone = not online
            self._state.roster.changed.add(node.index)
            if node.health and node.index < len(self._offline):
                self._assess(node, now)

    def update(self) -> None:
        """Look again, after a slot has closed, at the nodes for which something has changed."""
        state = self._state
        roster, layout, slot = state.roster, state.roster.layout, state.history.newest
        heard = roster.activity.heard[: len(roster.by_index)]
        offline = slot - np.maximum(heard, self.blameless) > layout.node_gap
        if len(self._offline) != len(offline) or len(self._faulty) != len(layout.columns):
            self._recall()
        offline |= self._offline & (slot - heard > layout.node_gap)
        faulty = state.traits.doubt > np.where(self._faulty, RECOVERED, FAULTY)
        due = {*(offline != self._offline).nonzero()[0].tolist(), *self.reconsider}
        due.update(layout.columns.node_id[faulty != self._faulty].tolist())
        if not slot % _REVIEW:
            due.update(layout.columns.node_id[faulty].tolist())
        self._offline, self._faulty, self.reconsider = offline, faulty, set()
        for index in sorted(due):
            if (node := roster.by_index[index]) and heard[index] != NEVER:
                self._assess(node, slot * state.period)

    def pending(self) -> bool:
        """Whether a node that has gone quiet is yet to be called offline, because the silence was not its fault."""
        return any(
            node.health and node.health[0] != "offline"
            for node in self._state.roster.nodes.values()
        )

    def _recall(self) -> None:
        """Rebuild the arrays from what each node last published."""
        roster = self._state.roster
        self._offline, self._faulty = (
            np.zeros(len(roster.by_index), bool),
            np.zeros(len(roster.series), bool),
        )
        for node in roster.nodes.values():
            if node.health:
                self._offline[node.index] = node.health[0] == "offline" and not node.gone
                self._faulty[
                    [node.columns[name] for name in node.health[2] if name in node.columns]
                ] = True

    def _assess(self, node: Node, time: float) -> None:
        state, fault = self._state, node.timing.clock.fault
        before = node.health[2] if node.health else {}
        doubted = (
            name
            for name, column in node.columns.items()
            if column < len(self._faulty) and self._faulty[column]
        )
        faults = {name: self._reason(node.columns[name], before.get(name)) for name in doubted}
        if node.gone:
            verdict, reasons = "offline", ["it reported itself offline"]
        elif self._offline[node.index]:
            silence = Duration(state.roster.layout.node_gap[node.index] * state.period)
            verdict, reasons = "offline", [f"silent for more than {silence}"]
        else:
            verdict, reasons = (
                "faulty" if faults else "online",
                [f"{name}: {why}" for name, why in faults.items()],
            )
            reasons += [f"{fault}, so arrival time is used"] if fault else []
        health = verdict, "; ".join(reasons) or None, faults
        if health == node.health:
            return
        node.health = health
        state.roster.changed.add(node.index)
        body: dict[str, Any] = {
            "time": format_time(round(time, 3)),
            "stream": state.name,
            "node": node.name,
        }
        body |= {"state": verdict, "reason": health[1]}
        body |= {"fields": faults} if faults else {}
        body |= {"clock": "arrival"} if fault else {}
        self._publish(node, msgspec.json.encode(body))
        if self.on_change:
            self.on_change(node, verdict)

    def _reason(self, column: int, before: str | None) -> str:
        """The latest flag's reason; but one that was published stands while any recent flag still gives it."""
        history = self._state.history
        first = max(history.oldest, history.newest - 500)
        status = history.status[first - history.base : history.newest + 1 - history.base, column]
        flagged = (
            first + ((status == Status.SUSPECT) | (status == Status.REPLACED)).nonzero()[0][::-1]
        )
        reasons = [history.notes[slot][column].reason for slot in flagged[:_REVIEW].tolist()]
        return (before if before in reasons or not reasons else reasons[0]) or "flagged"

    def forget(self, node: Node) -> None:
        """Clear the retained message of a node that is evicted."""
        self.reconsider.discard(node.index)
        self._offline = self._offline[:0]
        if node.health:
            self._publish(node, b"")

    def _publish(self, node: Node, payload: bytes) -> None:
        output = self._state.output
        output.emit(
            Outgoing(
                "health", output.topic("health", self._state.name, node.name), payload, latest=True
            )
        )
