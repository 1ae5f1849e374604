"""Works out what each series measures, and says so in reports and in `series` messages.

A new series is identified at once, and again as its readings grow in number, at ever longer
pauses. One that may be a total is looked at more often and for good. Any other keeps its quantity
once it has a few hundred readings, so that a sensor which fails for weeks is still known for what
it is. Only the evidence is stored: after a restart, today's settings decide anew.
"""

from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Identity, Ints, Memory, per_series
from sensorgate.contracts.exchange import StreamReport
from sensorgate.engine.part import Evicted
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.stages.derived.plan import Plan
from sensorgate.engine.stages.describing import Describing, describing
from sensorgate.engine.stages.identifying.announcing import Announcer
from sensorgate.engine.stages.identifying.dossiers import Dossiers
from sensorgate.engine.state.shared import State
from sensorgate.plugin_host.quantities import identify
from sensorgate.quantities import Evidence

_SETTLED = 200  # readings
_GROWTH = 4  # the readings are multiplied by this between two reviews...
_LONGEST_PAUSE = 3000
_YOUNG = _SETTLED // _GROWTH  # readings, with which a review is quick
_GROWTH_OF_A_TOTAL = 1.3  # ...and by this for a series that may be a total
_LONGEST_PAUSE_OF_A_TOTAL = 100
_RISES_FOR_A_FALL = 10  # a series that falls less often may be a total
_REVIEWS = 50  # of series with a long history, in one slot
_UNSEEN = Identity()
_NO_REVIEW = np.iinfo(np.int32).max


class Schedule(Memory):
    readings: NDArray[np.int32] = per_series(np.int32(0))
    wait: NDArray[np.int32] = per_series(np.int32(0))
    """Readings until the next review."""
    wordy: Bools = per_series(False)
    """It has sent only text or booleans so far."""


class Identifying(Stage):
    name = "identifying"
    memory: Schedule

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.memory = Schedule()
        self._dossiers = Dossiers(state)
        self._announcer = Announcer(state)
        self.shelves = (self._dossiers.shelf, self._announcer.shelf)
        self._edition = -1
        self._changed = False
        self._all_settled = False
        """No series is waiting for a review."""

    @cached_property
    def _descriptions(self) -> Describing:
        return describing(self.state)

    def run(self, closing: Closing) -> None:
        state = self.state
        if self._edition != state.roster.edition or self._descriptions.changed:
            self._follow_roster()
        # A series of words is reviewed once it sends a number.
        if not self._all_settled or self.memory.wordy.tobytes() != state.traits.wordy.tobytes():
            self._review_due(closing.columns)
        self._publish_changes()
        self._announcer.announce(closing)

    def restored(self) -> None:
        self._follow_roster()
        self._publish_changes()

    def forget(self, evicted: Evicted) -> None:
        self._dossiers.forget(evicted.columns)
        self._announcer.forget(evicted)

    def rewind(self, slot: int, shift: int) -> None:
        self._dossiers.rewind(slot)

    def report(self, report: StreamReport) -> None:
        for node in report.nodes:
            node.title = self._descriptions.title(node.name)
            node.series = self._announcer.fields(self.state.roster.nodes[node.name])

    def _follow_roster(self) -> None:
        """Identify the series that are new, restored or described anew."""
        roster = self.state.roster
        self._edition = roster.edition
        self._all_settled = False
        for column, series in enumerate(roster.series):
            if series and (
                series.identity == _UNSEEN or series.node.name in self._descriptions.changed
            ):
                if self.memory.readings[column]:
                    self._decide(column, self._dossiers.evidence(column))
                else:
                    self._review(column)
                self._announcer.stale.add(series.node.name)
        self._descriptions.changed.clear()

    def _review_due(self, heard: Ints) -> None:
        if derived := self.state.shared(Plan).derived:
            heard = np.concatenate([heard, list(derived)])
        for column in self._due(heard):
            self._review(column)

    def _due(self, heard: Ints) -> list[int]:
        memory = self.memory
        wordy = self.state.traits.wordy
        due = heard[memory.wait[heard] != _NO_REVIEW]
        if len(due):
            wait = memory.wait[due] - 1
            memory.wait[due] = wait
            due = due[wait <= 0]
        else:
            self._all_settled = not np.count_nonzero(memory.wait != _NO_REVIEW)
        if memory.wordy.tobytes() != wordy.tobytes():
            due = np.concatenate([due, heard[memory.wordy[heard] > wordy[heard]]])
        if not len(due):
            return []
        columns = sorted(set(due.tolist()))
        young = [each for each in columns if memory.readings.item(each) < _YOUNG]
        old = [each for each in columns if memory.readings.item(each) >= _YOUNG]
        return young + sorted(old, key=memory.wait.item)[:_REVIEWS]

    def _review(self, column: int) -> None:
        memory = self.memory
        seen = self._dossiers.update(column, afresh=not memory.readings[column])
        identity = self._decide(column, seen)
        memory.readings[column] = min(seen.readings, _NO_REVIEW)
        memory.wordy[column] = wordy = seen.form in ("text", "flag")
        only_rises = identity.quantity is None and seen.falls <= seen.rises / _RISES_FOR_A_FALL
        if wordy:
            wait = _NO_REVIEW
        elif identity.kind_guessed and (identity.kind in ("counter", "amount") or only_rises):
            wait = min(int(seen.readings * (_GROWTH_OF_A_TOTAL - 1)), _LONGEST_PAUSE_OF_A_TOTAL)
        elif identity.quantity and seen.readings >= _SETTLED:
            wait = _NO_REVIEW
        else:
            wait = min(seen.readings * (_GROWTH - 1) - 1, _LONGEST_PAUSE)
        memory.wait[column] = wait
        self._all_settled = False

    def _decide(self, column: int, seen: Evidence) -> Identity:
        series = self.state.roster.series[column]
        assert series
        declared = self._descriptions.declared(series.node.name, series.field)
        identity = _shared(identify(series.field, series.settings, declared, seen))
        if identity.kind == "counter" and identity.kind_guessed and not seen.counted:
            self._dossiers.mark_counted(column)
        if identity != series.identity:
            series.identity = identity
            self._changed = True
            self._announcer.stale.add(series.node.name)
        return identity

    def _publish_changes(self) -> None:
        layout = self.state.layout
        if self._changed:
            self._changed = False
            layout.reidentify()
        layout.follow(self.state.traits.wordy)


@lru_cache(maxsize=1024)
def _shared(identity: Identity) -> Identity:
    """One object for the many series that are alike."""
    return identity
