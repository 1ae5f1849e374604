"""Runs the detectors, and turns their verdicts into statuses."""

from functools import lru_cache
from math import isnan
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from sensorgate.api import Bools, Caution, Columns, Fresh, Status, Verdict, Window
from sensorgate.config import PluginRef, StreamConfig
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.stages.lull import WIDEST, Lull, Rest
from sensorgate.engine.state.notes import Verdicts
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.window import READ
from sensorgate.plugin_host.hosting import Hosted
from sensorgate.plugin_host.verdicts import verdicts_of


class _Duty(NamedTuple):
    detector: Hosted
    scope: Bools | None
    """The columns that it judges; None for all."""
    rest: Rest


class Detection(Stage):
    name = "detection"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._detectors = [state.host.add(ref, "outlier") for ref in _all_detectors(state.config)]
        self._columns: Columns | None = None
        self._duties: list[_Duty] = []
        """Of the detectors that apply to those columns."""
        self._lull: Lull | None = None

    def run(self, closing: Closing) -> None:
        columns = closing.as_read.columns if closing.as_read else self.state.layout.columns
        if columns is not self._columns:
            self._begin_with(columns, closing)
        elif not self._lull or self._is_anyone_awake(self._lull, closing):
            self._call(closing)

    def rouse(self) -> None:
        """The detectors' memory has been changed, and with it what is ordinary."""
        self._columns = None

    def rewind(self, slot: int, shift: int) -> None:
        self.rouse()

    def _begin_with(self, columns: Columns, closing: Closing) -> None:
        """Every detector sees the first slot with new columns."""
        self._columns = columns
        self._duties = self._all_duties()
        self._lull = None
        self._call(closing)
        self._duties = [each for each in self._duties if _applies(each.detector, columns)]
        if len(columns) <= WIDEST:
            self._lull = Lull(len(columns))

    def _is_anyone_awake(self, lull: Lull, closing: Closing) -> bool:
        window = self.state.window
        slot = window.newest
        values = window.numbers(slot, closing.columns)
        lull.hear(slot, closing.columns.tolist(), values.tolist())
        if closing.late or closing.slot is None:
            lull.wake_all(slot)
            lull.doubt(closing.columns[: closing.late])
        return any(each.rest.until <= slot for each in self._duties)

    def _call(self, closing: Closing) -> None:
        view = closing.as_read or self.state.view()
        fresh = _fresh(view, closing)
        lull = self._lull
        for detector, scope, rest in self._duties:
            if rest.until > view.slot:
                continue
            cells = fresh if scope is None else fresh[scope[fresh.columns]]
            verdicts = detector.call(verdicts_of, detector.plugin, view, cells)
            if verdicts and self._apply(closing, detector, scope, verdicts, view.first_slot):
                replaced = view.status[fresh.rows, fresh.columns] == Status.REPLACED
                if lull:
                    lull.doubt(fresh.columns[replaced])
                fresh = fresh[~replaced]
            if lull and verdicts:
                lull.wake_all(view.slot)  # a doubted reading may be replaced before they catch up
            elif lull:
                lull.offer(detector, scope, rest, view)

    def _apply(
        self,
        closing: Closing,
        detector: Hosted,
        scope: Bools | None,
        verdicts: list[Verdict],
        first_slot: int,
    ) -> bool:
        """Returns whether any of the verdicts replaces readings."""
        name = detector.label.partition("/outlier/")[2]
        replaces = False
        for verdict in verdicts:
            if scope is not None:
                verdict = verdict._replace(cells=verdict.cells[scope[verdict.cells.columns]])
            apply_verdict(self.state, closing, name, verdict, first_slot)
            if verdict.status != Status.MEASURED and not isinstance(verdict, Caution):
                for column in verdict.cells.columns.tolist():
                    closing.blamed.setdefault(column, verdict.reason or name)
            replaces |= verdict.status == Status.REPLACED
        return replaces

    def _all_duties(self) -> list[_Duty]:
        config = self.state.config
        every = self.state.roster.series
        distinct = {id(series.settings): series.settings for series in every if series}
        wanted = {key: config.detectors(settings) for key, settings in distinct.items()}
        duties = []
        for detector in self._detectors:
            spared = {key for key, refs in wanted.items() if detector.ref not in refs}
            scope = None
            if spared:
                scope = np.array([not each or id(each.settings) not in spared for each in every])
            duties.append(_Duty(detector, scope, Rest()))
        return duties


def apply_verdict(
    state: State, closing: Closing, detector: str, verdict: Verdict, first_slot: int
) -> None:
    """Record one detector's opinion of some cells, whose rows count from `first_slot`."""
    window = state.window
    slots = (verdict.cells.rows + first_slot).tolist()
    for slot, column in zip(slots, verdict.cells.columns.tolist(), strict=True):
        old = window.status_at(slot, column)
        if old not in READ or old == verdict.status == Status.MEASURED:
            continue
        note = window.note_at(slot, column)
        verdicts, status, reason = _weigh(note.verdicts, detector, verdict.status, verdict.reason)
        if verdicts == note.verdicts:
            continue
        note = replace(note, verdicts=verdicts, reason=reason)
        if (status == Status.REPLACED) == (old == Status.REPLACED):
            window.restate(slot, column, status, note)
            continue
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


def _fresh(view: Window, closing: Closing) -> Fresh:
    """The new readings that are numbers, and in view."""
    rows = closing.slots - view.first_slot
    columns = closing.columns.view()
    if closing.late:
        columns = columns[rows >= 0]
        rows = rows[rows >= 0]
        values = view.values[rows, columns]
    else:
        values = view.values[-1][columns]
    fresh = Fresh(rows, columns, values, bool(closing.late))
    if isnan(values.dot(values)):  # some are text
        fresh = fresh[~np.isnan(values)]
    # The detectors share them.
    fresh.rows.setflags(write=False)
    fresh.columns.setflags(write=False)
    fresh.values.setflags(write=False)
    return fresh


def _applies(detector: Hosted, columns: Columns) -> bool:
    """One that is benched cannot say, and may."""
    return detector.call(lambda: bool(detector.plugin.applies_to(columns))) is not False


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
