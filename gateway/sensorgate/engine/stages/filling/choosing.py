"""Lists the cells to estimate in a pass."""

import numpy as np

from sensorgate.api import Cells, Gaps, Ints, Status, Window
from sensorgate.engine.state.shared import State


def to_estimate(state: State, view: Window, seeds: Cells | None, closing: bool) -> Gaps | None:
    """The cells of the gaps that the seeds lie in.

    If a slot is closing, also its own gaps and those that it has ended.
    """
    cells = _at_newest(state, view) if closing else None
    if not seeds:
        return cells
    gaps = _around(view, seeds)
    if closing:
        gaps = gaps[gaps.after != len(view) - 1]
    ends = np.where(gaps.after < 0, len(view) - closing, gaps.after)
    earlier = _cells_of(state, view, gaps, gaps.before + 1, ends)
    if cells is None:
        return earlier
    pairs = zip(vars(earlier).values(), vars(cells).values(), strict=True)
    return Gaps(*map(np.concatenate, pairs))


def _at_newest(state: State, view: Window) -> Gaps | None:
    """The gaps that the newest slot has ended, and its cells within `max_gap` of a reading."""
    layout = state.layout
    lacking = np.isnan(view.values[-2:]) & layout.estimated
    if not np.count_nonzero(lacking):
        return None
    newest = len(view) - 1
    reachable = view.slot - state.heard.series.known <= layout.gap
    listed = reachable & (view.status[-1] >= Status.REPLACED)
    columns = np.where(lacking[-1], listed, lacking[0]).nonzero()[0]
    if not len(columns):
        return None
    gaps = view.gaps(Cells(np.full(len(columns), newest), columns))
    live = lacking[-1][columns]
    gaps.after[~live] = newest
    starts = np.where(live, newest, gaps.before + 1)
    return _cells_of(state, view, gaps, starts, newest + (live & (gaps.before >= 0)))


def _around(view: Window, seeds: Cells) -> Gaps:
    """One cell of each gap that these cells lie in."""
    gaps = view.gaps(seeds[np.isnan(view.values[seeds.rows, seeds.columns])])
    keys = (gaps.columns * (len(view) + 1) + gaps.before + 1).tolist()
    once = {key: at for at, key in enumerate(keys)}
    return gaps[np.array([once[key] for key in sorted(once)], np.int64)]


def _cells_of(state: State, view: Window, gaps: Gaps, starts: Ints, ends: Ints) -> Gaps:
    """Those cells of the gaps, from `starts` to before `ends`, that may have an estimate."""
    reach = state.layout.gap[gaps.columns]
    last = gaps.before + reach
    if any_adrift := np.count_nonzero(adrift := gaps.before < 0):
        # With no reading before it, a gap is within reach only of the one after it.
        far_side = np.where(gaps.after < 0, len(view), gaps.after)
        starts = np.where(adrift, np.maximum(starts, far_side - reach), starts)
        last[adrift] = len(view)
    lengths = np.maximum(np.minimum(ends, last + 1) - starts, 0)
    which = np.arange(len(gaps)).repeat(lengths)
    rows = np.arange(len(which)) + (starts - lengths.cumsum() + lengths)[which]
    status = view.status[rows, gaps.columns[which]]
    wanted = status >= Status.REPLACED
    if any_adrift:
        wanted &= (status != Status.MISSING) | ~adrift[which]
    which = which[wanted]
    return Gaps(rows[wanted], gaps.columns[which], gaps.before[which], gaps.after[which])
