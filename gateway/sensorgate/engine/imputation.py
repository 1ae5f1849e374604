"""Asks the chain of imputers for estimates, and keeps them within what each series allows."""

from functools import partial

import numpy as np

from sensorgate.api import Cells, Floats, Gaps, Imputer, Ints, Kind, Status, Window
from sensorgate.api.arrays import read_only
from sensorgate.config import PluginRef
from sensorgate.engine.angles import estimate_angles
from sensorgate.engine.hosting import Host, Hosted
from sensorgate.engine.notes import Note
from sensorgate.plugin_host.alignment import Aligned
from sensorgate.plugin_host.answers import estimates_of
from sensorgate.plugin_host.intervals import Calibrated

FALLBACKS = ("linear", "last")
_PATIENCE = 100  # slots in a row with gaps and no answer, before that is reported


class Imputation:
    def __init__(self, host: Host) -> None:
        self._state = host.state
        refs = list(host.state.config.imputer)
        refs += [
            PluginRef(name) for name in FALLBACKS if refs and name not in {ref.use for ref in refs}
        ]
        self._chain = [host.add(ref, "imputer", partial(_wrapped, ref)) for ref in refs]
        self._declined = dict.fromkeys(self._chain, 0)

    def learn(self, window: Window) -> None:
        for imputer in self._chain:
            imputer.call(_learn, imputer.plugin, window)

    def around(self, window: Window, seeds: Cells) -> Gaps:
        """Every cell that has or may have an estimate, in the gaps that these cells lie in."""
        gaps = window.gaps(seeds[np.isnan(window.values[seeds.rows, seeds.columns])])
        gaps = gaps[
            np.unique(gaps.columns * (len(window) + 1) + gaps.before + 1, return_index=True)[1]
        ]
        ends = np.where(gaps.after < 0, len(window), gaps.after)
        reach = self._state.roster.layout.gap[gaps.columns]
        # With no reading before it, a gap is within reach only of the one after it.
        starts = np.where(gaps.before < 0, np.maximum(0, ends - reach), gaps.before + 1)
        lengths = np.minimum(ends - starts, reach)
        which = np.repeat(np.arange(len(gaps)), lengths)
        rows = np.arange(len(which)) + (starts - lengths.cumsum() + lengths)[which]
        cells = Gaps(rows, gaps.columns[which], gaps.before[which], gaps.after[which])
        status = window.status[cells.rows, cells.columns]
        return cells[
            (status >= Status.REPLACED) & ((status != Status.MISSING) | (cells.before >= 0))
        ]

    def estimate(self, window: Window, gaps: Gaps, reason: str | None) -> None:
        """Estimate these cells. `reason` goes on the new estimates of the newest slot."""
        if not len(gaps):
            return
        found, methods = np.full((3, len(gaps)), np.nan), np.zeros(len(gaps), np.int64)
        names = [*FALLBACKS, *(imputer.name for imputer in self._chain)]
        before = np.where(gaps.before >= 0, window.values[gaps.before, gaps.columns], np.nan)
        after = np.where(gaps.after >= 0, window.values[gaps.after, gaps.columns], np.nan)
        angular = window.columns.kind[gaps.columns] == Kind.ANGLE
        left = (~angular).nonzero()[0]
        for number, imputer in enumerate(self._chain, len(FALLBACKS)):
            if len(left) and (answer := self._ask(imputer, window, gaps[left])) is not None:
                found[:, left], methods[left] = answer, number
                left = left[np.isnan(answer[0])]
        found = self._restrained(window, gaps, found, before, after)
        if self._chain and angular.any():
            found[:, angular] = estimate_angles(
                window, gaps[angular], before[angular], after[angular]
            )
            methods[angular] = gaps.after[angular] < 0
        answered = ~np.isnan(found[0])
        if not answered.all():
            gaps, found, methods = gaps[answered], found[:, answered], methods[answered]
        self._store(window, gaps, found, [names[at] for at in methods.tolist()], reason)

    def _ask(self, imputer: Hosted, window: Window, gaps: Gaps) -> Floats | None:
        locked = Gaps(*map(read_only, (gaps.rows, gaps.columns, gaps.before, gaps.after)))
        answer = imputer.call(estimates_of, imputer.plugin, window, locked)
        if answer is not None and imputer.name not in FALLBACKS:
            # A gap that has ended is the easy case, so declining that weighs more.
            weight = (
                10
                if ((gaps.after >= 0) & (gaps.before >= 0)).any()
                else int((gaps.before >= 0).any())
            )
            before = self._declined[imputer]
            self._declined[imputer] = count = before + weight if np.isnan(answer[0]).all() else 0
            if before < _PATIENCE <= count:
                imputer.report.error = cause = (
                    "it has been returning only NaN, so the next imputer answers"
                )
                self._state.output.notice(
                    "warning", "plugin gives no estimates", plugin=imputer.label, cause=cause
                )
        return answer

    def _restrained(
        self, window: Window, gaps: Gaps, found: Floats, before: Floats, after: Floats
    ) -> Floats:
        """Round to the series' precision, and keep within its range, its sign and its way of counting."""
        traits = self._state.traits
        scale = traits.scale[gaps.columns]
        found = np.where(np.abs(found) * scale < 1e15, np.rint(found * scale) / scale, found)
        found = np.clip(found, *traits.bounds(window.columns, gaps, before, after))
        counting = traits.counts_up(gaps.columns) & (gaps.before >= 0) & ~(after < before)
        if counting.any():
            found[:, counting] = _counting_up(
                gaps[counting], found[:, counting], before[counting], after[counting]
            )
        found[1], found[2] = np.minimum(found[1], found[0]), np.maximum(found[2], found[0])
        return found + 0.0  # no negative zero

    def _store(
        self, window: Window, cells: Gaps, found: Floats, methods: list[str], reason: str | None
    ) -> None:
        history, first, newest = self._state.history, window.first_slot, window.slot
        slots = cells.rows + first
        status = history.status[slots - history.base, cells.columns]
        history.status[slots - history.base, cells.columns] = np.minimum(status, Status.IMPUTED)
        whole = (
            ~self._state.traits.fractional[cells.columns]
            & (np.abs(found[0]) < 1e18)
            & (found[0] % 1 == 0)
        )
        values, lows, highs = found.tolist()
        for at in whole.nonzero()[0].tolist():
            values[at] = int(values[at])
        for at in np.isnan(found[1] + found[2]).nonzero()[0].tolist():
            lows[at] = highs[at] = None
        every, changed = history.notes, history.changed
        for slot, column, value, method, low, high in zip(
            slots.tolist(), cells.columns.tolist(), values, methods, lows, highs, strict=True
        ):
            notes = every[slot]
            note = notes.get(column)
            if note is None:
                notes[column] = Note(value, method, low, high, reason if slot == newest else None)
            elif (
                note.value != value or note.low != low or note.high != high or note.method != method
            ):
                note.value, note.method, note.low, note.high = value, method, low, high
            else:
                continue
            changed.add((slot, column))


def _counting_up(gaps: Gaps, found: Floats, before: Floats, after: Floats) -> Floats:
    """A total that nobody configured: estimates may not pass the next reading, so live they stay at the last."""
    found = np.clip(found, before, np.where(np.isnan(after), np.inf, after))
    found[0] = np.where(np.isnan(after) & ~np.isnan(found[0]), before, found[0])
    order = np.lexsort((gaps.rows, gaps.columns))
    starts: Ints = (np.diff(gaps.columns[order]) != 0).nonzero()[0] + 1
    for series in np.split(order, starts):
        for gap in np.split(series, np.diff(gaps.before[series]).nonzero()[0] + 1):
            found[0, gap] = np.where(
                np.isnan(found[0, gap]), np.nan, np.fmax.accumulate(found[0, gap])
            )
    return found


def _wrapped(ref: PluginRef, imputer: Imputer) -> Imputer:
    return Calibrated(
        imputer if ref.align == "false" else Aligned(imputer, automatic=ref.align == "auto")
    )


def _learn(imputer: Imputer, window: Window) -> None:
    imputer.learn(window)
