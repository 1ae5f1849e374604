"""Asks the chain of imputers for estimates, and keeps them within what each series allows."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from sensorgate.api import Bools, Cells, Floats, Gaps, Imputer, Ints, Kind, Status, Window
from sensorgate.api.arrays import read_only
from sensorgate.config import PluginRef
from sensorgate.engine.stages.filling.angles import estimate_angles
from sensorgate.engine.stages.filling.levels import Levels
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
        self._imputers: dict[bytes, Hosted] = {}
        self._usual = self._chain(state.config.imputer)
        entries = [state.config.fields, *(node.fields for node in state.config.nodes.values())]
        chosen = [each.imputer for fields in entries for each in fields.values()]
        self._chosen = [(refs, self._chain(refs)) for refs in chosen if refs is not None]
        """The chains that single fields have."""
        self._declined = dict.fromkeys(self._imputers.values(), 0)
        self._levels = Levels()

    def _chain(self, refs: Sequence[PluginRef]) -> list[Hosted]:
        """With the fallbacks behind them. An imputer that two chains name is made once."""
        listed = {ref.use for ref in refs}
        chain = []
        for ref in [*refs, *(PluginRef(name) for name in FALLBACKS if refs and name not in listed)]:
            if (key := ref.to_bytes()) not in self._imputers:
                self._imputers[key] = self._state.host.add(ref, "imputer", partial(_wrapped, ref))
            chain.append(self._imputers[key])
        return chain

    def learn(self, view: Window) -> None:
        for imputer in self._imputers.values():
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
        angular = np.zeros(len(gaps), bool)
        for chain, cells in self._by_chain(gaps):
            if chain:
                angular[cells] = view.columns.kind[gaps.columns[cells]] == Kind.ANGLE
            left = cells[~angular[cells]]
            for imputer in chain:
                if len(left) and (answer := self._ask(imputer, view, gaps[left])) is not None:
                    found[:, left] = answer
                    methods[left] = imputer.name
                    left = left[np.isnan(answer[0])]
        if (unchanged := self._is_unchanged(view, gaps) & ~np.isnan(found[0] + before)).any():
            found[0, unchanged] = before[unchanged]
            methods[unchanged] = "last"
        found = self._restrained(view, gaps, found, before, after)
        if angular.any():
            turning = gaps[angular]
            found[:, angular] = estimate_angles(view, turning, before[angular], after[angular])
            methods[angular] = np.where(turning.after < 0, "last", "linear").tolist()
        answered = ~np.isnan(found[0])
        if not answered.all():
            gaps = gaps[answered]
            found = found[:, answered]
            methods = methods[answered]
        self._store(view, gaps, found, methods.tolist(), reason)

    def _by_chain(self, gaps: Gaps) -> Iterator[tuple[list[Hosted], Ints]]:
        """Each chain, with the places in `gaps` that are its to answer."""
        left = np.ones(len(gaps), bool)
        if self._chosen:
            series = [self._state.roster.series[column] for column in gaps.columns.tolist()]
            for refs, chain in self._chosen:
                own = left & [bool(each and each.settings.imputer == refs) for each in series]
                left &= ~own
                yield chain, own.nonzero()[0]
        yield self._usual, left.nonzero()[0]

    def _is_unchanged(self, view: Window, gaps: Gaps) -> Bools:
        """A load that is silent in most slots reports on change, though nobody said so."""
        unchanged: Bools = view.columns.bursting[gaps.columns]
        if np.count_nonzero(unchanged):
            latest = self._state.heard.series.latest[gaps.columns]
            unchanged &= self._state.rates.is_sparse(gaps.columns, latest)
        return unchanged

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
        """Round to the series' precision, and keep to its range, its sign and its levels."""
        traits = self._state.traits
        scale = traits.scale[gaps.columns]
        found = np.where(np.abs(found) * scale < _ROUNDABLE, np.rint(found * scale) / scale, found)
        low, high = traits.bounds(view.columns, gaps.columns, before, after)
        found = np.minimum(np.maximum(found, low), high)
        self._levels.snap(view, gaps, found, before, after)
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
    """A series that may be a total must not pass its next reading, so live it stays still."""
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
