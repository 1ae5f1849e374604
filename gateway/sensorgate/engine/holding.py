"""Carries forward what is not estimated: states, counters and on-change series."""

from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Floats, Kind, Status, Value
from sensorgate.engine.history import TEXT, History
from sensorgate.engine.notes import Note
from sensorgate.engine.state import State

SOURCE_DOWN = "source unreachable"
_USABLE = (Status.MEASURED, Status.SUSPECT)


@dataclass
class Row:
    """A copy of a slot, from which the next is held even if the clock skips in between."""

    values: Floats
    status: NDArray[np.uint8]
    form: NDArray[np.uint8]
    objects: NDArray[np.object_] | None
    notes: dict[int, Note]

    @classmethod
    def of(cls, history: History, slot: int) -> "Row":
        row = slot - history.base
        objects = None if history.objects is None else history.objects[row].copy()
        notes = history.notes[slot]
        return cls(
            history.values[row].copy(),
            history.status[row].copy(),
            history.form[row].copy(),
            objects,
            notes,
        )


def hold_newest(state: State, previous: Row, wanted: Bools, reason: str | None) -> None:
    """Hold these series in the newest slot. Those with nothing to hold stay missing."""
    history = state.history
    wanted = wanted[: len(previous.status)]
    slot, row, status = (
        history.newest,
        history.newest - history.base,
        previous.status[: len(wanted)],
    )
    columns = (wanted & (status >= Status.MEASURED) & (status <= Status.HELD)).nonzero()[0]
    history.values[row, columns], history.form[row, columns] = (
        previous.values[columns],
        previous.form[columns],
    )
    history.status[row, columns] = Status.HELD
    if previous.objects is not None:
        worded = columns[previous.form[columns] >= TEXT]
        history.keep_objects()[row, worded] = previous.objects[worded]
    if reason:
        for column in columns.tolist():
            history.note(slot, column).reason = reason
    for column, note in previous.notes.items():
        if column < len(wanted) and wanted[column]:
            if status[column] == Status.REPLACED and note.value is not None:
                history.put(slot, column, note.value, Status.HELD)
            elif doubt := _doubt(int(status[column]), note):
                history.note(slot, column).reason = doubt


def _doubt(status: int, note: Note | None) -> str | None:
    """A doubt about a reading goes with it for as long as it is held."""
    return (
        note.reason
        if note and status in (Status.SUSPECT, Status.HELD) and note.reason != SOURCE_DOWN
        else None
    )


def rehold(state: State, slot: int, column: int) -> None:
    """Put right the cells that depend on this one, which has got, lost or regained its reading."""
    history, counting = state.history, state.roster.layout.counting[column]
    start = slot
    while counting and history.status_at(start - 1, column) in (Status.HELD, Status.IMPUTED):
        start -= 1
    run: list[int] = []
    for each in range(start, history.newest + 2):
        status = history.status_at(each, column)
        if status in (Status.HELD, Status.IMPUTED):
            run.append(each)
            continue
        if run:
            _fill(
                state,
                run,
                column,
                history.published(each, column) if counting and status in _USABLE else None,
            )
            run = []
        if status == Status.REPLACED:
            _stand_in(state, each, column)
        elif each > slot:
            return


def _fill(state: State, run: list[int], column: int, following: Value | None) -> None:
    """Hold the value before a run of slots through it or, for a counter that has counted on, draw a line."""
    history = state.history
    if run[0] <= history.oldest:
        return
    last, status = history.published(run[0] - 1, column), history.status_at(run[0] - 1, column)
    doubt = _doubt(status, history.find(run[0] - 1, column))
    for step, slot in enumerate(run, 1):
        note = history.find(slot, column)
        reason = doubt or (SOURCE_DOWN if note and note.reason == SOURCE_DOWN else None)
        if _is_number(last) and _is_number(following) and following > last:
            rise = (following - last) * step / (len(run) + 1)
            whole = isinstance(last, int) and isinstance(following, int)
            value = (
                last + round(rise)
                if whole
                else round(last + rise, int(state.traits.decimals[column]))
            )
            line = Note(min(max(value, last), following), "linear", last, following, reason)
            _replace(history, slot, column, Status.IMPUTED, None, line)
        else:
            _replace(
                history,
                slot,
                column,
                Status.MISSING if last is None else Status.HELD,
                last,
                Note(reason=reason),
            )


def _is_number(value: Value | None) -> TypeGuard[int | float]:
    return type(value) in (int, float)


def _stand_in(state: State, slot: int, column: int) -> None:
    """A replaced reading shows the value before it: a counter's for as long as it takes, others' for `max_gap`."""
    history, layout = state.history, state.roster.layout
    kind, note = layout.columns.kind[column], history.note(slot, column)
    stale = kind != Kind.COUNTER and slot - state.traits.known[column] > layout.gap[column]
    value = None if kind == Kind.EVENT or stale else history.published(slot - 1, column)
    if value is None and kind == Kind.COUNTER and slot > state.traits.known[column]:
        last = state.traits.last.item(column)
        value = None if last != last else last if state.traits.fractional[column] else int(last)
    if value != note.value:
        note.value, note.method = value, None if value is None else "last"
        history.changed.add((slot, column))


def _replace(
    history: History, slot: int, column: int, status: int, known: Value | None, note: Note
) -> None:
    def content() -> Any:
        found = history.find(slot, column) or Note()
        return (
            history.status_at(slot, column),
            history.published(slot, column),
            found.low,
            found.high,
            found.reason,
        )

    before = content()
    history.put(slot, column, known, status)
    if note == Note():
        history.notes[slot].pop(column, None)
    else:
        history.notes[slot][column] = note
    if content() != before:
        history.changed.add((slot, column))
