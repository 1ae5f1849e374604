"""Chooses the series that give up their columns."""

import numpy as np

from sensorgate.engine.roster import ESTABLISHED, NEVER
from sensorgate.engine.state import State

REMEMBERED = 30 * 86400  # an established sensor that dies stays on view, as offline, for this long
CROWDED = 0.9


def idle_columns(state: State, waiting: set[int]) -> list[int]:
    """Series long silent and, when the stream is nearly full, strays that have fallen silent.

    `waiting` holds the nodes with readings in open slots, which keep all their columns.
    """
    roster, history, layout = state.roster, state.history, state.roster.layout
    owner = layout.columns.node_id
    heard = state.traits.heard
    age = history.newest - np.where(heard == NEVER, layout.columns.born, heard)
    stray = roster.activity.slots[owner] < ESTABLISHED
    forgotten = age > layout.gap + 2 * history.length
    if len(roster) > CROWDED * state.limits.series or roster.refused:
        idle = forgotten | (
            stray & (history.newest - np.maximum(roster.activity.heard[owner], 0) >= 2)
        )
    else:
        idle = forgotten & (stray | (age * state.period > REMEMBERED))
    if (idle & ~forgotten & layout.used).any():
        roster.floor = history.newest
    columns: list[int] = (idle & layout.used & ~np.isin(owner, list(waiting))).nonzero()[0].tolist()
    return columns
