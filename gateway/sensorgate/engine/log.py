"""The history as log entries: whole rows for new slots, and single cells for changes to older ones."""

from typing import Any

import numpy as np
from msgspec import Struct

from sensorgate.engine.history import TEXT, History
from sensorgate.engine.notes import RECENT, Note
from sensorgate.engine.slots import Changes
from sensorgate.plugin_host import arrays


class Row(Struct, array_like=True):
    slot: int
    arrays: list[bytes]
    objects: dict[int, Any]
    notes: bytes


class Patch(Struct, array_like=True):
    """Cells and messages as columns of numbers, one for each of the history's arrays."""

    slots: Any
    indexes: Any
    arrays: list[Any]


class Entry(Struct, array_like=True):
    newest: int
    cleared: tuple[list[int], list[int]]
    rows: list[Row]
    cells: Patch
    objects: dict[int, Any]
    notes: list[Note | None]
    messages: Patch


def entry(history: History, changes: Changes, owners: list[int]) -> bytes:
    slots = sorted(slot for slot in changes.slots if slot >= history.oldest)
    cells = [
        cell for cell in changes.cells if cell[0] >= history.oldest and cell[0] not in changes.slots
    ]
    patch = _patch(history, history.by_series(), cells)
    texts = (history.form[patch.slots - history.base, patch.indexes] >= TEXT).nonzero()[0].tolist()
    return arrays.pack(
        Entry(
            history.newest,
            changes.cleared,
            [_row(history, slot) for slot in slots],
            patch,
            {at: history.known(cells[at][0] - history.base, cells[at][1]) for at in texts},
            [history.find(*cell) for cell in cells],
            _patch(
                history, history.by_node(), list({(slot, owners[column]) for slot, column in cells})
            ),
        )
    )


def _row(history: History, slot: int) -> Row:
    row = slot - history.base
    texts = () if history.objects is None else (history.form[row] >= TEXT).nonzero()[0].tolist()
    content = [array[row].tobytes() for array in (*history.by_series(), *history.by_node())]
    return Row(
        slot,
        content,
        {column: history.known(row, column) for column in texts},
        history.notes.pack(slot),
    )


def _patch(history: History, sources: list[Any], places: list[tuple[int, int]]) -> Patch:
    slots, indexes = np.array(places, np.int64).reshape(-1, 2).T
    return Patch(
        slots, indexes.astype(np.int32), [array[slots - history.base, indexes] for array in sources]
    )


def replay(history: History, packed: bytes) -> int:
    """Apply an entry to a history that already stands at its final slot. Returns the entry's newest slot."""
    stored: Entry = arrays.unpack(packed, Entry)
    if stored.cleared[0]:
        history.clear(*stored.cleared)
    for row in stored.rows:
        if row.slot >= history.oldest:
            for array, content in zip(
                (*history.by_series(), *history.by_node()), row.arrays, strict=True
            ):
                values = np.frombuffer(content, array.dtype)[: array.shape[1]]
                array[row.slot - history.base, : len(values)] = values
            for column, value in row.objects.items():
                history.keep_objects()[row.slot - history.base, column] = value
            history.notes.restore(row.slot, row.notes)
    for patch, targets in (
        (stored.cells, history.by_series()),
        (stored.messages, history.by_node()),
    ):
        kept = patch.slots >= history.oldest
        for array, values in zip(targets, patch.arrays, strict=True):
            array[patch.slots[kept] - history.base, patch.indexes[kept]] = values[kept]
    places = zip(
        stored.cells.slots.tolist(), stored.cells.indexes.tolist(), stored.notes, strict=True
    )
    for at, (slot, column, note) in enumerate(places):
        if slot < history.oldest:
            continue
        if at in stored.objects:
            history.keep_objects()[slot - history.base, column] = stored.objects[at]
        if note is None:
            history.notes[slot].pop(column, None)
        else:
            history.notes[slot][column] = note
    if len(history.notes) > 2 * RECENT:
        history.notes.tidy(history.oldest, history.newest)
    return stored.newest
