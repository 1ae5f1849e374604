"""Runs the detectors, and turns their verdicts into statuses."""

from functools import lru_cache

import numpy as np

from sensorgate.api import Cells, Status, Verdict, Window
from sensorgate.api.arrays import read_only
from sensorgate.config import PluginRef, StreamConfig
from sensorgate.engine.history import READ
from sensorgate.engine.hosting import Host
from sensorgate.engine.writing import Written
from sensorgate.plugin_host.answers import verdicts_of

Verdicts = tuple[tuple[str, int, str], ...]


class Detection:
    def __init__(self, host: Host) -> None:
        self._state = host.state
        self._detectors = [host.add(ref, "outlier") for ref in _with_declared(host.state.config)]

    def run(self, window: Window, written: Written) -> list[tuple[int, int]]:
        """Returns the (slot, column) of earlier readings that were replaced or restored."""
        rows = written.slots - window.first_slot
        fresh, flipped = Cells(rows, written.columns), list[tuple[int, int]]()
        if written.late:
            fresh = fresh[rows >= 0]
        fresh = _numeric(window, fresh)
        for detector in self._detectors:
            verdicts = detector.call(verdicts_of, detector.plugin, window, fresh)
            for verdict in verdicts or ():
                self._apply(
                    detector.label.partition("/outlier/")[2], verdict, window.first_slot, flipped
                )
            if verdicts and any(verdict.status == Status.REPLACED for verdict in verdicts):
                fresh = _numeric(window, fresh)
        return flipped

    def _apply(
        self, detector: str, verdict: Verdict, first_slot: int, flipped: list[tuple[int, int]]
    ) -> None:
        history, (cells, said, why) = self._state.history, verdict
        for slot, column in zip(
            (cells.rows + first_slot).tolist(), cells.columns.tolist(), strict=True
        ):
            old, note = history.status.item(slot - history.base, column), history.find(slot, column)
            if old not in READ or (note is None and said == Status.MEASURED):
                continue
            note = note or history.note(slot, column)
            note.verdicts, status, reason = _weigh(note.verdicts, detector, said, why)
            if status == old and reason == note.reason:
                continue
            note.reason = reason
            if (status == Status.REPLACED) == (old == Status.REPLACED):
                history.status[slot - history.base, column] = status
            elif status == Status.REPLACED:
                note.raw = history.raw(slot, column)
                history.put(slot, column, None, status)
            else:
                history.put(slot, column, note.raw, status)
                note.value = note.method = note.low = note.high = note.raw = None
            if history.versions.item(slot - history.base, self._state.roster.layout.owners[column]):
                note.listed = note.listed or old != Status.MEASURED
                history.changed.add((slot, column))
                if Status.REPLACED in (status, old) and status != old:
                    flipped.append((slot, column))


@lru_cache(maxsize=1024)
def _weigh(
    verdicts: Verdicts, detector: str, status: int, reason: str
) -> tuple[Verdicts, int, str | None]:
    """The verdicts with this one in place of the detector's last, and the gravest. Among equals the first stands."""
    standing = {name: (name, each, why) for name, each, why in verdicts} | {
        detector: (detector, status, reason)
    }
    kept = tuple(verdict for verdict in standing.values() if verdict[1] != Status.MEASURED)
    gravest = max(kept, key=lambda verdict: verdict[1], default=None)
    return (kept, gravest[1], gravest[2] or gravest[0]) if gravest else ((), Status.MEASURED, None)


def _numeric(window: Window, cells: Cells) -> Cells:
    cells = cells[~np.isnan(window.values[cells.rows, cells.columns])]
    return Cells(read_only(cells.rows), read_only(cells.columns))


def _with_declared(config: StreamConfig) -> list[PluginRef]:
    """What the fields declare holds whichever detectors are listed, so the detectors for it go in front."""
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
    return [
        *(PluginRef(name) for name, needed in declared.items() if needed and name not in listed),
        *config.outliers,
    ]
