"""The window as log entries: whole rows for new slots, and single cells for changes to old ones."""

from typing import Any

from msgspec import Struct, field

from sensorgate.engine.state.notes import Note
from sensorgate.engine.state.sliding import Patch, Row
from sensorgate.engine.state.window import SlidingWindow, Unsaved
from sensorgate.plugin_host import arrays


class Entry(Struct, array_like=True):
    newest: int
    cleared: tuple[list[int], list[int]]
    """Columns and nodes."""
    rows: list[Row]
    cells: Patch
    objects: dict[int, Any]
    notes: list[Note | None]
    messages: Patch
    claims: list[Note | None] = field(default_factory=list)


def entry(window: SlidingWindow, unsaved: Unsaved, owners: list[int]) -> bytes:
    slots = sorted(slot for slot in unsaved.slots if slot >= window.oldest)
    cells = [
        (slot, column)
        for slot, column in unsaved.cells
        if slot >= window.oldest and slot not in unsaved.slots and column < len(owners)
    ]
    messages = list({(slot, owners[column]) for slot, column in cells})
    return arrays.pack(
        Entry(
            window.newest,
            (unsaved.cleared_columns, unsaved.cleared_nodes),
            [window.dump_row(slot) for slot in slots],
            *window.dump_cells(cells),
            *window.dump_messages(messages),
        )
    )


def replay(window: SlidingWindow, packed: bytes) -> int:
    """Apply an entry to a window that stands at its final slot. Gives the entry's newest slot."""
    stored: Entry = arrays.unpack(packed, Entry)
    if stored.cleared[0]:
        window.clear(*stored.cleared)
    for row in stored.rows:
        window.load_row(row)
    window.load_cells(stored.cells, stored.objects, stored.notes)
    window.load_messages(stored.messages, stored.claims)
    return stored.newest
