"""Decides which nodes get a message in the closing slot, and lists their silent series."""

import numpy as np

from sensorgate.api import Bools, Ints, Reading, Status
from sensorgate.engine.part import Evicted
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.stages.filling.holding import hold_newest
from sensorgate.engine.state.notes import NO_NOTE, Note
from sensorgate.engine.state.rates import is_due
from sensorgate.engine.state.shared import State

OFFLINE = "its device is offline"
_LONGEST_CAUSE = 200
_TURNS_MISSED = 3
_STRETCH_EVERY = 16  # slots


class Silence(Stage):
    """A node that has been silent for `max_gap` gets one last message, and is then quiet."""

    name = "silence"
    saved_type = dict[int, tuple[float, str]]

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._failed: dict[int, tuple[float, str]] = {}
        """By column: when its device said that its probe had failed, and why."""
        self._stretched: object = None
        self._complete: tuple[int, int] | None = None
        """The last slot in which all reported, and the roster's edition then."""
        self._recalled: set[str] = set()
        """Nodes whose bridge has come back, so that their held values may resume."""

    def told(self, name: str, reading: Reading, now: float) -> None:
        node = self.state.roster.nodes.get(name)
        if node is None:
            return
        for field, cause in (reading.failed or {}).items():
            if field in node.columns:
                self._failed.setdefault(node.columns[field], (now, str(cause)[:_LONGEST_CAUSE]))
        if reading.cached:
            self._recalled.add(name)

    def save(self) -> dict[int, tuple[float, str]] | None:
        return self._failed or None

    def restore(self, saved: dict[int, tuple[float, str]]) -> None:
        self._failed = saved

    def forget(self, evicted: Evicted) -> None:
        for column in evicted.columns:
            self._failed.pop(column, None)

    def rewind(self, slot: int, shift: int) -> None:
        for column, (time, cause) in self._failed.items():
            self._failed[column] = time - shift * self.state.period, cause

    def run(self, closing: Closing) -> None:
        if self._failed:
            self._notice_repairs(closing)
        if closing.slot is not None and not self._all_reported(closing, closing.slot):
            resumed = self._resume() if self._recalled else []
            self._mark_silent(closing, self._speaking(closing, closing.slot))
            for column in resumed:
                self._hold_again(column)

    def is_busy(self) -> bool:
        quiet = self.state.heard.nodes.quiet
        return bool(self._recalled or np.count_nonzero(quiet) < len(quiet))

    def _all_reported(self, closing: Closing, slot: int) -> bool:
        """The usual case, which needs little: a reading in every column, from known nodes."""
        state = self.state
        heard = state.heard.nodes
        count = len(state.roster.by_index)
        complete = len(closing.columns) == len(state.roster.series) > 0 and not closing.late
        if not complete or self._recalled:
            return False
        as_before = self._complete == (slot - 1, state.roster.edition)
        if not as_before and ((heard.latest[:count] != slot - 1) | heard.quiet[:count]).any():
            return False
        self._complete = slot, state.roster.edition
        heard.latest[:count] = slot
        heard.count[:count] += 1
        return True

    def _notice_repairs(self, closing: Closing) -> None:
        """A reading after the failure ends it."""
        state = self.state
        for slot, column in zip(closing.slots.tolist(), closing.columns.tolist(), strict=True):
            if column in self._failed:
                taken = state.window.observed(slot, state.layout.owners[column])
                if taken > self._failed[column][0]:
                    del self._failed[column]

    def _resume(self) -> list[int]:
        """The held series of recalled nodes whose last reading is still within `max_gap`."""
        state = self.state
        age = state.window.newest - state.heard.series.latest
        recent = state.layout.held & (age <= state.layout.gap)
        columns = []
        for name in self._recalled:
            node = state.roster.nodes.get(name)
            if node and not node.gone and (own := [c for c in node.columns.values() if recent[c]]):
                state.heard.nodes.quiet[node.index] = False
                columns += own
        self._recalled.clear()
        return columns

    def _hold_again(self, column: int) -> None:
        """From our own last value, since the bridge's copy has not been judged."""
        window = self.state.window
        last = window.published(int(self.state.heard.series.latest[column]), column)
        missing = window.status_at(window.newest, column) == Status.MISSING
        if missing and last is not None and column not in self._failed:
            window.put(window.newest, column, Status.HELD, last, NO_NOTE)

    def _speaking(self, closing: Closing, slot: int) -> Bools:
        state = self.state
        layout = state.layout
        heard = state.heard.nodes
        self._allow_for_strides()
        if closing.late:
            late = layout.columns.node_id[closing.columns[: closing.late]]
            np.maximum.at(heard.latest, late, closing.slots[: closing.late])
            heard.quiet[late] &= slot - heard.latest[late] > layout.node_gap[late]
            state.stirred.update(late.tolist())
            messages = set(zip(late.tolist(), closing.slots.tolist(), strict=False))
            np.add.at(heard.count, [index for index, _ in messages], 1)
        reporting = np.array(list(closing.readings.get(slot, ())), np.int64)
        state.stirred.update(reporting[heard.quiet[reporting]].tolist())
        counts = heard.count[reporting] + 1
        for index in reporting[counts == state.config.settle].tolist():
            self._list_first_gap(index, int(heard.latest[index]))
        heard.latest[reporting] = slot
        heard.quiet[reporting] = False
        heard.count[reporting] = counts
        count = len(state.roster.by_index)
        speaking: Bools = ~heard.quiet[:count]
        heard.quiet[:count] |= slot - heard.latest[:count] > layout.node_gap
        for index in state.roster.gone():
            if not layout.estimated[list(state.roster.node(index).columns.values())].any():
                heard.quiet[index] = True
        return speaking

    def _allow_for_strides(self) -> None:
        """A slow field may miss a few of its own turns before it is silent for too long."""
        state = self.state
        layout = state.layout
        if layout is not self._stretched or not state.window.newest % _STRETCH_EVERY:
            self._stretched = layout
            least = np.minimum(_TURNS_MISSED * state.strides(), state.info.window - 2)
            slow = (state.strides() > 1) & (layout.gap < least)
            layout.gap[slow] = least[slow]
            np.maximum.at(layout.node_gap, layout.columns.node_id[slow], least[slow])

    def _mark_silent(self, closing: Closing, speaking: Bools) -> None:
        state = self.state
        window = state.window
        layout = state.layout
        absent = window.status_row(window.newest)[: len(layout.columns)] == Status.ABSENT
        if not np.count_nonzero(absent):
            return
        age = window.newest - state.heard.series.latest
        # A field that its node no longer sends is `missing` for a window's length, then left out.
        remembered = age <= layout.gap + window.length
        silent = absent & speaking[layout.columns.node_id] & layout.lasting & remembered
        silent &= ~layout.estimated | self._is_expected(age)
        window.put_missing(silent.nonzero()[0])
        held = silent & layout.held & (age <= layout.gap)
        for column, cause in self._ended(silent).items():
            held[column] = False
            window.annotate(window.newest, column, Note(reason=cause))
        if np.count_nonzero(held):
            if gone := state.roster.gone():
                held &= ~np.isin(layout.columns.node_id, gone)
            previous = closing.carried or window.snapshot(window.newest - 1)
            hold_newest(window, previous, held, closing.reason)

    def _is_expected(self, age: Ints) -> Bools:
        """Which series should have reported: no passer-by's, and no slow one before its turn."""
        state = self.state
        stride = state.strides()
        if np.count_nonzero(stride != 1):
            expected = is_due(age, stride, state.rates.slack)
        else:
            expected = age > 0
        if new := [index for index in self._newcomers() if not state.is_settled(index)]:
            expected &= ~np.isin(state.layout.columns.node_id, new)
        return expected

    def _newcomers(self) -> list[int]:
        heard = self.state.heard.nodes
        young = ~heard.quiet & (heard.count < self.state.config.settle)
        indexes: list[int] = young.nonzero()[0].tolist()
        return indexes

    def _list_first_gap(self, index: int, since: int) -> None:
        """A node has just proved to be no passer-by, so its silence until now was a gap."""
        state = self.state
        window = state.window
        for column in state.roster.node(index).columns.values():
            if state.layout.estimated[column] and window.known(since, column) is not None:
                last = min(window.newest - 1, since + int(state.layout.gap[column]))
                stride = int(state.strides()[column])
                for slot in range(since + stride, last + 1, stride):
                    if window.status_at(slot, column) == Status.ABSENT:
                        window.put(slot, column, Status.MISSING, None, NO_NOTE)

    def _ended(self, silent: Bools) -> dict[int, str]:
        """The silent series that get no value at all, with the cause.

        A room is as warm when its sensor is offline, but an unplugged heater draws no power.
        """
        state = self.state
        columns = state.layout.columns
        now = (state.window.newest + 0.5) * state.period
        ended = {
            column: cause
            for column, (time, cause) in self._failed.items()
            if silent[column] and time <= now
        }
        if gone := state.roster.gone():
            powered = silent & state.layout.estimated & columns.bursting
            powered &= np.isin(columns.node_id, gone)
            ended |= dict.fromkeys(powered.nonzero()[0].tolist(), OFFLINE)
        return ended
