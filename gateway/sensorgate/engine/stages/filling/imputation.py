"""Asks the chain of imputers for estimates, and keeps them within what each series allows."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Columns, Floats, Gaps, Imputer, Ints, Kind, Status, Window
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
        self.resting = range(0)
        """The slots in which no imputer needs `learn`, if nothing happens."""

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
        rest = self._state.info.window // 2 - 1
        for imputer in self._imputers.values():
            plugin = imputer.plugin
            rest = min(rest, plugin.may_rest if plugin else 0)
            if plugin and plugin.learns:
                imputer.call(plugin.inner.learn, view)
        self.resting = range(view.slot + 1, view.slot + 1 + rest)

    def estimate(self, view: Window, gaps: Gaps, reason: str | None) -> None:
        """Estimate these cells. `reason` goes on the new estimates of the newest slot."""
        gaps = self._open_to_estimates(view, gaps)
        if not len(gaps):
            return
        sides = np.array([gaps.before, gaps.after])
        beside = view.values[sides, gaps.columns]
        beside[sides < 0] = np.nan
        before, after = beside
        found = np.empty((3, len(gaps)))
        found.fill(np.nan)
        methods = np.empty(len(gaps), object)
        angles = []
        for chain, cells in self._by_chain(gaps):
            if view.columns.derived(_has_angles) and chain:
                angular = view.columns.kind[gaps.columns[cells]] == Kind.ANGLE
                angles += cells[angular].tolist()
                cells = cells[~angular]
            self._ask_in_turn(chain, view, gaps, cells, found, methods)
        if np.count_nonzero(unchanged := self._is_unchanged(view, gaps)):
            unchanged &= ~np.isnan(found[0] + before)
            found[0, unchanged] = before[unchanged]
            methods[unchanged] = "last"
        found = self._restrained(view, gaps, found, before, after)
        if angles:
            turning = gaps[angles]
            found[:, angles] = estimate_angles(view, turning, before[angles], after[angles])
            methods[angles] = np.where(turning.after < 0, "last", "linear").tolist()
        if np.count_nonzero(unanswered := np.isnan(found[0])):
            gaps = gaps[~unanswered]
            found = found[:, ~unanswered]
            methods = methods[~unanswered]
        self._store(view, gaps, found, methods.tolist(), reason)

    def _by_chain(self, gaps: Gaps) -> list[tuple[list[Hosted], Ints]]:
        """Each chain, with the places in `gaps` that are its to answer."""
        left = np.arange(len(gaps))
        shares = []
        for refs, chain in self._chosen:
            series = [self._state.roster.series[column] for column in gaps.columns[left].tolist()]
            own = np.array([bool(each and each.settings.imputer == refs) for each in series], bool)
            shares.append((chain, left[own]))
            left = left[~own]
        return [*shares, (self._usual, left)]

    def _ask_in_turn(
        self,
        chain: list[Hosted],
        view: Window,
        gaps: Gaps,
        left: Ints,
        found: Floats,
        methods: NDArray[np.object_],
    ) -> None:
        """Write the first answers to the places `left` into `found` and `methods`."""
        for imputer in chain:
            if not len(left):
                return
            places = slice(None) if len(left) == len(gaps) else left
            if (answer := self._ask(imputer, view, gaps, places)) is not None:
                found[:, places] = answer
                methods[places] = imputer.name
                left = left[np.isnan(answer[0])]

    def _is_unchanged(self, view: Window, gaps: Gaps) -> Bools:
        """A load that is silent in most slots reports on change, though nobody said so."""
        unchanged: Bools = view.columns.bursting[gaps.columns]
        if np.count_nonzero(unchanged):
            latest = self._state.heard.series.latest[gaps.columns]
            unchanged &= self._state.rates.is_sparse(gaps.columns, latest)
        return unchanged

    def _open_to_estimates(self, view: Window, gaps: Gaps) -> Gaps:
        """A cell that is missing for a stated reason, such as a failed probe, stays so."""
        missing = (view.status[gaps.rows, gaps.columns] == Status.MISSING).nonzero()[0]
        rows = gaps.rows[missing].tolist()
        notes = {row: self._state.window.notes_in(view.first_slot + row) for row in set(rows)}
        if not any(notes.values()):
            return gaps
        cells = zip(missing.tolist(), rows, gaps.columns[missing].tolist(), strict=True)
        stated = [at for at, row, column in cells if column in notes[row]]
        return gaps[np.delete(np.arange(len(gaps)), stated)] if stated else gaps

    def _ask(
        self, imputer: Hosted, view: Window, gaps: Gaps, places: Ints | slice
    ) -> Floats | None:
        asked = gaps[places]
        for array in vars(asked).values():
            array.setflags(write=False)
        answer = imputer.call(estimates_of, imputer.plugin, view, asked)
        if answer is not None and imputer.name not in FALLBACKS:
            if np.count_nonzero(np.isnan(answer[0])) == len(asked):
                self._count_declined(imputer, asked)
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
        scale = traits.scale(gaps.columns)
        scaled = found * scale
        np.copyto(found, np.rint(scaled) / scale, where=abs(scaled) < _ROUNDABLE)
        traits.restrain(view.columns, gaps.columns, found, before, after)
        self._levels.snap(view, gaps, found, before, after)
        if np.count_nonzero(counting := traits.counts_up(gaps.columns)):
            counting &= (gaps.before >= 0) & ~(after < before)
            found[:, counting] = _counting_up(
                gaps[counting], found[:, counting], before[counting], after[counting]
            )
        found[1] = np.minimum(found[1], found[0])
        found[2] = np.maximum(found[2], found[0])
        return found + 0.0  # no negative zero

    def _store(
        self, view: Window, cells: Gaps, found: Floats, methods: list[str], reason: str | None
    ) -> None:
        values, lows, highs = found.tolist()
        fractional = self._state.traits.fractional[cells.columns]
        if np.count_nonzero(fractional) < len(cells):
            integral = (abs(found[0]) < _LARGEST_INTEGER) & (found[0] % 1 == 0)
            for at in (integral & ~fractional).nonzero()[0].tolist():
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


def _has_angles(columns: Columns) -> bool:
    return Kind.ANGLE in columns.kind
