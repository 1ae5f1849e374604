"""Runs the detectors, and turns their verdicts into statuses."""

from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from sensorgate.api import Bools, Caution, Cells, Status, Verdict, Window
from sensorgate.api.arrays import read_only
from sensorgate.config import PluginRef, StreamConfig
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.state.notes import Verdicts
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.window import READ
from sensorgate.plugin_host.answers import verdicts_of


class Detection(Stage):
    name = "detection"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._detectors = [state.host.add(ref, "outlier") for ref in _all_detectors(state.config)]
        self._names = [each.label.partition("/outlier/")[2] for each in self._detectors]
        self._edition = -1
        self._scopes: list[Bools | None] = []
        """For each detector: the columns that it judges; None for all."""

    def run(self, closing: Closing) -> None:
        if self._edition != self.state.roster.edition:
            self._find_scopes()
        view = closing.as_read or self.state.view()
        fresh = Cells(closing.slots - view.first_slot, closing.columns)
        if closing.late:
            fresh = fresh[fresh.rows >= 0]
        fresh = _numeric(view, fresh)
        for detector, name, scope in zip(self._detectors, self._names, self._scopes, strict=True):
            verdicts = detector.call(verdicts_of, detector.plugin, view, _within(fresh, scope))
            if not verdicts:
                continue
            for verdict in verdicts:
                verdict = verdict._replace(cells=_within(verdict.cells, scope))
                apply_verdict(self.state, closing, name, verdict, view.first_slot)
                if verdict.status != Status.MEASURED and not isinstance(verdict, Caution):
                    for column in verdict.cells.columns.tolist():
                        closing.blamed.setdefault(column, verdict.reason or name)
            if any(verdict.status == Status.REPLACED for verdict in verdicts):
                fresh = fresh[view.status[fresh.rows, fresh.columns] != Status.REPLACED]

    def _find_scopes(self) -> None:
        state = self.state
        self._edition = state.roster.edition
        wanted = [
            state.config.detectors(series.settings) if series else None
            for series in state.roster.series
        ]
        self._scopes = []
        for detector in self._detectors:
            scope = np.array([refs is None or detector.ref in refs for refs in wanted], bool)
            self._scopes.append(None if scope.all() else scope)


def apply_verdict(
    state: State, closing: Closing, detector: str, verdict: Verdict, first_slot: int
) -> None:
    """Record one detector's opinion of some cells, whose rows count from `first_slot`."""
    window = state.window
    slots = (verdict.cells.rows + first_slot).tolist()
    for slot, column in zip(slots, verdict.cells.columns.tolist(), strict=True):
        old = window.status_at(slot, column)
        if old not in READ:
            continue
        note = window.note_at(slot, column)
        verdicts, status, reason = _weigh(note.verdicts, detector, verdict.status, verdict.reason)
        if verdicts == note.verdicts:
            continue
        note = replace(note, verdicts=verdicts, reason=reason)
        known = window.known(slot, column)
        if (status == Status.REPLACED) != (old == Status.REPLACED):
            if status == Status.REPLACED:
                note = replace(note, raw=window.raw(slot, column))
                known = None
            else:
                known = note.raw
                note = replace(note, value=None, method=None, low=None, high=None, raw=None)
            if window.is_published(slot, state.layout.owners[column]):
                closing.flipped.append((slot, column))
        window.put(slot, column, status, known, note)


@lru_cache(maxsize=1024)
def _weigh(
    verdicts: Verdicts, detector: str, status: int, reason: str
) -> tuple[Verdicts, int, str | None]:
    """The verdicts with this one in place of the detector's last, and the gravest of them.

    Among equals, the first stands.
    """
    standing = {each[0]: each for each in verdicts} | {detector: (detector, status, reason)}
    kept = tuple(each for each in standing.values() if each[1] != Status.MEASURED)
    if not kept:
        return (), Status.MEASURED, None
    name, gravest, why = max(kept, key=lambda each: each[1])
    return kept, gravest, why or name


def _numeric(view: Window, cells: Cells) -> Cells:
    text = np.isnan(view.values[cells.rows, cells.columns])
    if np.count_nonzero(text):
        cells = cells[~text]
    return Cells(read_only(cells.rows), read_only(cells.columns))


def _within(cells: Cells, scope: Bools | None) -> Cells:
    return cells if scope is None else cells[scope[cells.columns]]


def _all_detectors(config: StreamConfig) -> list[PluginRef]:
    """The stream's and those of single fields, each after the one that it follows in its list."""
    entries = [
        *config.fields.values(),
        *(each for node in config.nodes.values() for each in node.fields.values()),
    ]
    merged = list(config.outliers)
    for entry in entries:
        place = 0
        for ref in config.detectors(entry):
            if ref not in merged:
                merged.insert(place, ref)
            place = merged.index(ref) + 1
    return merged
