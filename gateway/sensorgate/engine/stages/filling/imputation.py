"""Asks the chain of imputers for estimates, and keeps them within what each series allows."""

from functools import partial

import numpy as np

from sensorgate.api import Cells, Floats, Gaps, Imputer, Ints, Kind, Status, Window
from sensorgate.api.arrays import read_only
from sensorgate.config import PluginRef
from sensorgate.engine.stages.filling.angles import estimate_angles
from sensorgate.engine.state.notes import Note
from sensorgate.engine.state.shared import State
from sensorgate.plugin_host.alignment import Aligned
from sensorgate.plugin_host.answers import estimates_of
from sensorgate.plugin_host.hosting import Hosted
from sensorgate.plugin_host.intervals import Calibrated

FALLBACKS = ("linear", "last")
_PATIENCE = 100  # slots in a row with gaps and no answer, before that is reported
_CLOSED_GAP_WEIGHT = 10  # a gap that has ended is the easy case, so declining it counts more
_ROUNDABLE = 1e15  # a float has no further digits to round
_LARGEST_INTEGER = 1e18


class Imputation:
    def __init__(self, state: State) -> None:
        self._state = state
        refs = list(state.config.imputer)
        listed = {ref.use for ref in refs}
        refs += [PluginRef(name) for name in FALLBACKS if listed and name not in listed]
        self._chain = [state.host.add(ref, "imputer", partial(_wrapped, ref)) for ref in refs]
        self._declined = dict.fromkeys(self._chain, 0)

    def learn(self, view: Window) -> None:
        for imputer in self._chain:
            imputer.call(_learn, imputer.plugin, view)

    def around(self, view: Window, seeds: Cells) -> Gaps:
        """Every cell that has or may have an estimate, in the gaps that these cells lie in."""
        gaps = view.gaps(seeds[np.isnan(view.values[seeds.rows, seeds.columns])])
        if not len(gaps):
            return gaps
        _, once = np.unique(gaps.columns * (len(view) + 1) + gaps.before + 1, return_index=True)
        gaps = gaps[once]
        ends = np.where(gaps.after < 0, len(view), gaps.after)
        reach = self._state.layout.gap[gaps.columns]
        # With no reading before it, a gap is within reach only of the one after it.
        starts = np.where(gaps.before < 0, np.maximum(0, ends - reach), gaps.before + 1)
        lengths = np.minimum(ends - starts, reach)
        which = np.repeat(np.arange(len(gaps)), lengths)
        rows = np.arange(len(which)) + (starts - lengths.cumsum() + lengths)[which]
        cells = Gaps(rows, gaps.columns[which], gaps.before[which], gaps.after[which])
        status = view.status[cells.rows, cells.columns]
        anchored = (status != Status.MISSING) | (cells.before >= 0)
        return cells[(status >= Status.REPLACED) & anchored]

    def estimate(self, view: Window, gaps: Gaps, reason: str | None) -> None:
        """Estimate these cells. `reason` goes on the new estimates of the newest slot."""
        gaps = self._open_to_estimates(view, gaps)
        if not len(gaps):
            return
        before = np.where(gaps.before >= 0, view.values[gaps.before, gaps.columns], np.nan)
        after = np.where(gaps.after >= 0, view.values[gaps.after, gaps.columns], np.nan)
        found = np.full((3, len(gaps)), np.nan)
        methods = np.empty(len(gaps), object)
        angular = view.columns.kind[gaps.columns] == Kind.ANGLE
        left = (~angular).nonzero()[0]
        for imputer in self._chain:
            if len(left) and (answer := self._ask(imputer, view, gaps[left])) is not None:
                found[:, left] = answer
                methods[left] = imputer.name
                left = left[np.isnan(answer[0])]
        found = self._restrained(view, gaps, found, before, after)
        if self._chain and angular.any():
            turning = gaps[angular]
            found[:, angular] = estimate_angles(view, turning, before[angular], after[angular])
            methods[angular] = np.where(turning.after < 0, "last", "linear").tolist()
        answered = ~np.isnan(found[0])
        if not answered.all():
            gaps = gaps[answered]
            found = found[:, answered]
            methods = methods[answered]
        self._store(view, gaps, found, methods.tolist(), reason)

    def _open_to_estimates(self, view: Window, gaps: Gaps) -> Gaps:
        """A cell that is missing for a stated reason, such as a failed probe, stays so."""
        window = self._state.window
        wanted = np.ones(len(gaps), bool)
        missing = (view.status[gaps.rows, gaps.columns] == Status.MISSING).nonzero()[0]
        slots = (gaps.rows[missing] + view.first_slot).tolist()
        for at, slot, column in zip(missing, slots, gaps.columns[missing].tolist(), strict=True):
            wanted[at] = column not in window.notes_in(slot)
        return gaps if wanted.all() else gaps[wanted]

    def _ask(self, imputer: Hosted, view: Window, gaps: Gaps) -> Floats | None:
        locked = Gaps(*map(read_only, (gaps.rows, gaps.columns, gaps.before, gaps.after)))
        answer = imputer.call(estimates_of, imputer.plugin, view, locked)
        if answer is not None and imputer.name not in FALLBACKS:
            if np.isnan(answer[0]).all():
                self._count_declined(imputer, gaps)
            else:
                self._declined[imputer] = 0
        return answer

    def _count_declined(self, imputer: Hosted, gaps: Gaps) -> None:
        anchored = gaps.before >= 0
        closed = (anchored & (gaps.after >= 0)).any()
        before = self._declined[imputer]
        self._declined[imputer] += _CLOSED_GAP_WEIGHT if closed else int(anchored.any())
        if before < _PATIENCE <= self._declined[imputer]:
            cause = "it has been returning only NaN, so the next imputer answers"
            imputer.report.error = cause
            self._state.output.notice(
                "warning", "plugin gives no estimates", plugin=imputer.label, cause=cause
            )

    def _restrained(
        self, view: Window, gaps: Gaps, found: Floats, before: Floats, after: Floats
    ) -> Floats:
        """Round to the series' precision, and keep to its range, sign and way of counting."""
        traits = self._state.traits
        scale = traits.scale[gaps.columns]
        found = np.where(np.abs(found) * scale < _ROUNDABLE, np.rint(found * scale) / scale, found)
        found = np.clip(found, *traits.bounds(view.columns, gaps.columns, before, after))
        counting = traits.counts_up(gaps.columns) & (gaps.before >= 0) & ~(after < before)
        if counting.any():
            found[:, counting] = _counting_up(
                gaps[counting], found[:, counting], before[counting], after[counting]
            )
        found[1] = np.minimum(found[1], found[0])
        found[2] = np.maximum(found[2], found[0])
        return found + 0.0  # no negative zero

    def _store(
        self, view: Window, cells: Gaps, found: Floats, methods: list[str], reason: str | None
    ) -> None:
        integral = (np.abs(found[0]) < _LARGEST_INTEGER) & (found[0] % 1 == 0)
        whole = integral & ~self._state.traits.fractional[cells.columns]
        values, lows, highs = found.tolist()
        for at in whole.nonzero()[0].tolist():
            values[at] = int(values[at])
        for at in np.isnan(found[1] + found[2]).nonzero()[0].tolist():
            lows[at] = highs[at] = None
        columns = [values, methods, lows, highs]
        if reason:
            columns.append(
                [reason if row == len(view) - 1 else None for row in cells.rows.tolist()]
            )
        slots = cells.rows + view.first_slot
        self._state.window.put_estimates(slots, cells.columns, map(Note, *columns))


def _counting_up(gaps: Gaps, found: Floats, before: Floats, after: Floats) -> Floats:
    """A total that nobody configured may not pass its next reading, so live it stays still."""
    found = np.clip(found, before, np.where(np.isnan(after), np.inf, after))
    found[0] = np.where(np.isnan(after) & ~np.isnan(found[0]), before, found[0])
    order = np.lexsort((gaps.rows, gaps.columns))
    starts: Ints = (np.diff(gaps.columns[order]) != 0).nonzero()[0] + 1
    for series in np.split(order, starts):
        for gap in np.split(series, np.diff(gaps.before[series]).nonzero()[0] + 1):
            rising = np.fmax.accumulate(found[0, gap])
            found[0, gap] = np.where(np.isnan(found[0, gap]), np.nan, rising)
    return found


def _wrapped(ref: PluginRef, imputer: Imputer) -> Imputer:
    if ref.align != "false":
        imputer = Aligned(imputer, automatic=ref.align == "auto")
    return Calibrated(imputer)


def _learn(imputer: Imputer, view: Window) -> None:
    imputer.learn(view)
