"""The evidence of each series' readings, gathered from the window and kept beyond it."""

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

_IS_READ = np.isin(np.arange(len(Status.NAMES)), READ)  # by status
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
        counted = dossier.whole.counted
        dossier.whole = whole if whole.counted == counted else whole._replace(counted=counted)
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
        slots = _IS_READ.take(status).nonzero()[0] + first
        columns = np.array(column)
        numbers = window.numbers(slots, columns)
        values: list[object] = numbers.tolist()
        times = (slots * self._state.period).tolist()
        unusual = np.isnan(numbers) | (window.forms(slots, columns) > INT)
        for at in reversed(unusual.nonzero()[0].tolist()):
            slot = slots.item(at)
            values[at] = window.raw(slot, column)
            if window.status_at(slot, column) != Status.REPLACED:
                continue
            # A calibrated series keeps such a reading on another scale.
            annotated = window.note_at(slot, column).reason == "annotation"
            if values[at] is None or annotated or calibrated:
                del values[at]
                del times[at]
        return Evidence.of(values, times)

    def _get(self, column: int) -> Dossier:
        record = self.shelf.get(column)
        return _decode(record) if record else Dossier()

    def _put(self, column: int, dossier: Dossier) -> None:
        self.shelf.put(column, msgspec.msgpack.encode(dossier))


_decode = msgspec.msgpack.Decoder(Dossier).decode
