"""The evidence of each series' readings, gathered from the window and kept beyond it."""

from itertools import compress

import msgspec
import numpy as np
from msgspec import Struct

from sensorgate.api import Status
from sensorgate.engine.part import Shelf
from sensorgate.engine.state.heard import NEVER
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.sliding import INT
from sensorgate.engine.state.window import READ
from sensorgate.quantities import Evidence

_STRETCH = 700  # slots that are read in one go, if half the window is not fewer


class Dossier(Struct, array_like=True):
    whole: Evidence = Evidence()
    past: Evidence = Evidence()
    """Of the readings up to `since`. Later ones are read again, to see glitches in context."""
    since: int = NEVER


class Dossiers:
    def __init__(self, state: State) -> None:
        self._state = state
        self.shelf = Shelf("evidence")

    def evidence(self, column: int) -> Evidence:
        return self._get(column).whole

    def update(self, column: int, afresh: bool) -> Evidence:
        """Add what the window now shows."""
        state = self._state
        window = state.window
        dossier = Dossier() if afresh else self._get(column)
        series = state.roster.series[column]
        assert series
        born = series.node.born[series.field]
        first = max(window.first, window.oldest, dossier.since)
        whole = dossier.past.then(self._read(column, first, series.settings.is_calibrated))
        dossier.whole = whole._replace(counted=dossier.whole.counted)
        if window.newest - max(dossier.since, born) >= min(_STRETCH, window.length // 2):
            dossier.past = dossier.whole
            dossier.since = int(state.heard.series.latest[column])
        self._put(column, dossier)
        return dossier.whole

    def mark_counted(self, column: int) -> None:
        dossier = self._get(column)
        dossier.whole = dossier.whole._replace(counted=True)
        self._put(column, dossier)

    def forget(self, columns: list[int]) -> None:
        for column in columns:
            self.shelf.discard(column)

    def rewind(self, slot: int) -> None:
        for column in list(self.shelf):
            dossier = self._get(column)
            dossier.since = min(dossier.since, slot)
            self._put(column, dossier)

    def _read(self, column: int, first: int, calibrated: bool) -> Evidence:
        """The readings as they came, so that what was replaced can still overturn a guess."""
        window = self._state.window
        if first > window.newest:
            return Evidence()
        status = window.status_span(first, window.newest)[:, column]
        read = np.zeros(len(status), bool)
        for each in READ:
            read |= status == each
        slots = read.nonzero()[0] + first
        columns = np.full(len(slots), column)
        values: list[object] = window.numbers(slots, columns).tolist()
        replaced = status[read] == Status.REPLACED
        kept = np.ones(len(slots), bool)
        for at in (replaced | (window.forms(slots, columns) > INT)).nonzero()[0].tolist():
            slot = int(slots[at])
            values[at] = window.raw(slot, column)
            if replaced[at]:
                # A calibrated series keeps such a reading on another scale.
                annotated = window.note_at(slot, column).reason == "annotation"
                kept[at] = not (values[at] is None or annotated or calibrated)
        times = slots[kept] * self._state.period
        return Evidence.of(list(compress(values, kept.tolist())), times.tolist())

    def _get(self, column: int) -> Dossier:
        record = self.shelf.get(column)
        return _decode(record) if record else Dossier()

    def _put(self, column: int, dossier: Dossier) -> None:
        self.shelf.put(column, msgspec.msgpack.encode(dossier))


_decode = msgspec.msgpack.Decoder(Dossier).decode
