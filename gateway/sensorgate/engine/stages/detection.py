"""Runs the detectors, and turns their verdicts into statuses."""

from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from sensorgate.api import Cells, Status, Verdict, Window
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
        self._detectors = [state.host.add(ref, "outlier") for ref in _with_declared(state.config)]

    def run(self, closing: Closing) -> None:
        view = self.state.view()
        fresh = Cells(closing.slots - view.first_slot, closing.columns)
        if closing.late:
            fresh = fresh[fresh.rows >= 0]
        fresh = _numeric(view, fresh)
        for detector in self._detectors:
            verdicts = detector.call(verdicts_of, detector.plugin, view, fresh) or []
            for verdict in verdicts:
                name = detector.label.partition("/outlier/")[2]
                apply_verdict(self.state, closing, name, verdict, view.first_slot)
            if any(verdict.status == Status.REPLACED for verdict in verdicts):
                fresh = _numeric(view, fresh)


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
    cells = cells[~np.isnan(view.values[cells.rows, cells.columns])]
    return Cells(read_only(cells.rows), read_only(cells.columns))


def _with_declared(config: StreamConfig) -> list[PluginRef]:
    """What the fields declare holds whichever detectors are listed, so theirs go in front."""
    fields = [
        *config.fields.values(),
        *(each for node in config.nodes.values() for each in node.fields.values()),
    ]
    declared = {
        "sentinel": any(each.sentinels for each in fields),
        "range": any(each.range for each in fields),
        "counter": any(each.kind == "counter" for each in fields),
    }
    listed = {ref.use for ref in config.outliers}
    implied = [name for name, needed in declared.items() if needed and name not in listed]
    return [*map(PluginRef, implied), *config.outliers]
