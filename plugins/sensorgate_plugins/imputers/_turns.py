"""Refitting a few series in each slot, so that no slot waits for them all."""

import numpy as np

from sensorgate.api import Bools, Ints, Kind, Window

NEVER = -(2**62)
"""The slot in which a new series was last fitted."""
LEAST_BATCH = 8


def gauges(window: Window) -> Bools:
    """[column]: whether it holds a gauge."""
    named = np.fromiter(map(bool, window.columns.node), bool, len(window.columns))
    in_use: Bools = named & (window.columns.kind == Kind.GAUGE)
    return in_use


def due(window: Window, fitted: Ints, every: int) -> Ints:
    """The periodic gauges to fit in this slot, given when each last was.

    Young series are fitted more often.
    """
    age = np.minimum(len(window), window.slot - window.columns.born)
    waited = np.abs(window.slot - fitted)  # the clock may have stepped back
    ready = np.flatnonzero(
        gauges(window) & ~window.columns.on_change & (waited >= np.clip(age // 4, 1, every))
    )
    longest_first = ready[np.argsort(-waited[ready], kind="stable")]
    return longest_first[: max(LEAST_BATCH, 2 * len(fitted) // every)]


def still_there(window: Window, columns: Ints, fitted: Ints) -> Ints:
    """Columns that were chosen in slot `fitted`, with -1 where another series has since taken one
    over.
    """
    return np.where(window.columns.born[columns] <= fitted, columns, -1)
