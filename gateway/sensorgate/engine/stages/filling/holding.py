"""Carries forward what is not estimated: states, counters and on-change series."""

from math import isnan
from typing import TypeGuard

from msgspec.structs import replace

from sensorgate.api import Bools, Kind, Status, Value
from sensorgate.engine.stages.base import SOURCE_DOWN
from sensorgate.engine.state.notes import Note
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.window import SlidingWindow, Snapshot

_USABLE = (Status.MEASURED, Status.SUSPECT)
_CARRIED = (Status.HELD, Status.IMPUTED)


def hold_newest(
    window: SlidingWindow, previous: Snapshot, wanted: Bools, reason: str | None
) -> None:
    """Hold these series in the newest slot. Those with nothing to hold stay missing."""
    slot = window.newest
    wanted = wanted[: len(previous.status)]
    status = previous.status[: len(wanted)]
    columns = (wanted & (status >= Status.MEASURED) & (status <= Status.HELD)).nonzero()[0]
    window.put_held(columns, previous)
    if reason:
        for column in columns.tolist():
            window.annotate(slot, column, Note(reason=reason))
    for column, note in previous.notes.items():
        if column >= len(wanted) or not wanted[column]:
            continue
        if status[column] == Status.REPLACED and note.value is not None:
            window.put(slot, column, Status.HELD, note.value, Note())
        elif doubt := _doubt(int(status[column]), note):
            window.annotate(slot, column, Note(reason=doubt))


def _doubt(status: int, note: Note) -> str | None:
    """A doubt about a reading goes with it for as long as it is held."""
    if status in (Status.SUSPECT, Status.HELD) and note.reason != SOURCE_DOWN:
        return note.reason
    return None


def rehold(state: State, slot: int, column: int) -> None:
    """Put right the cells that depend on this one, which has got, lost or regained its reading."""
    window = state.window
    counting = state.layout.counting[column]
    start = slot
    while counting and window.status_at(start - 1, column) in _CARRIED:
        start -= 1
    run: list[int] = []
    for each in range(start, window.newest + 2):
        status = window.status_at(each, column)
        if status in _CARRIED:
            run.append(each)
            continue
        if run:
            # A slow counter has lost nothing between two of its turns.
            lost = counting and len(run) >= state.strides()[column] + state.rates.slack[column]
            following = window.published(each, column) if lost and status in _USABLE else None
            _fill(state, run, column, following)
            run = []
        if status == Status.REPLACED:
            _stand_in(state, each, column)
        elif each > slot:
            return


def _fill(state: State, run: list[int], column: int, following: Value | None) -> None:
    """Hold the value before a run of slots through it. For a counter that rose, draw a line."""
    window = state.window
    before = run[0] - 1
    if before < window.oldest:
        return
    last = window.published(before, column)
    doubt = _doubt(window.status_at(before, column), window.note_at(before, column))
    for step, slot in enumerate(run, 1):
        source_was_down = window.note_at(slot, column).reason == SOURCE_DOWN
        reason = doubt or (SOURCE_DOWN if source_was_down else None)
        if _is_number(last) and _is_number(following) and following > last:
            rise = (following - last) * step / (len(run) + 1)
            value = _risen(last, following, rise, int(state.traits.decimals[column]))
            line = Note(value, "linear", last, following, reason)
            window.put(slot, column, Status.IMPUTED, None, line)
        else:
            status = Status.MISSING if last is None else Status.HELD
            window.put(slot, column, status, last, Note(reason=reason))


def _risen(start: float, end: float, rise: float, decimals: int) -> float:
    whole = isinstance(start, int) and isinstance(end, int)
    value = start + round(rise) if whole else round(start + rise, decimals)
    return min(max(value, start), end)


def _is_number(value: Value | None) -> TypeGuard[int | float]:
    return type(value) in (int, float)


def _stand_in(state: State, slot: int, column: int) -> None:
    """A replaced reading shows the value before it: a counter's for ever, others' for `max_gap`."""
    window = state.window
    kind = state.layout.columns.kind[column]
    since_known = slot - state.heard.series.known[column]
    stale = kind != Kind.COUNTER and since_known > state.layout.gap[column]
    value = None if kind == Kind.EVENT or stale else window.published(slot - 1, column)
    if value is None and kind == Kind.COUNTER and since_known > 0:
        state.traits.catch_up()
        last = state.traits.last.item(column)
        if not isnan(last):
            value = last if state.traits.fractional[column] else int(last)
    note = window.note_at(slot, column)
    if value != note.value:
        method = None if value is None else "last"
        window.annotate(slot, column, replace(note, value=value, method=method))
