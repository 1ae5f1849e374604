"""How far a series may stray from what its neighbours say."""

import numpy as np

from sensorgate.api import Floats, Ints, Memory, Window
from sensorgate_plugins.outliers._habits import DAY
from sensorgate_plugins.outliers._neighbours import opinions
from sensorgate_plugins.outliers._peers import livelier, peers_in
from sensorgate_plugins.outliers._readings import quantile

SCATTERS = 3.5
GRAINS = 5
YOUNG = 400  # slots
SPREADS = 1.5  # a smaller departure does not matter...
TIGHT = 15  # ...unless it is this many scatters, and half a spread


def tolerance(memory: Memory, columns: Ints | int) -> Floats:
    """In ordinary times."""
    scatter, spread = memory.scatter[columns], memory.spread[columns]
    matters = np.minimum(SPREADS * spread, np.maximum(TIGHT * scatter, spread / 2))
    found: Floats = np.maximum(
        np.maximum(SCATTERS * scatter, GRAINS * memory.grain[columns]), matters
    )
    return found


def youth(window: Window, columns: Ints | int) -> Floats:
    """Twice the tolerance, until a series has seen the sun go round."""
    factor: Floats = np.where(
        window.slot - window.columns.born[columns] < max(DAY / window.period, YOUNG), 2.0, 1.0
    )
    return factor


def leeway(window: Window, memory: Memory, rows: Ints, column: int, height: float) -> float:
    """In these rows, towards `height`: the tolerance, widened by each sign that something real is going on."""
    said, peers = opinions(window, memory, rows, column), peers_in(window.columns)
    if not len(said := said[said == said]):
        return np.inf
    usual, siblings = (
        float(tolerance(memory, column) * youth(window, column)),
        peers.siblings(column),
    )
    if (
        np.abs(memory.away[siblings]) > tolerance(memory, siblings) / 2
    ).any():  # the node's other fields feel it too
        usual *= 2
    neighbours_differ = 2 * (quantile(said, 0.85) - quantile(said, 0.15))
    unusual_times = (abs(quantile(said, 0.5) - memory.centre[column]) + usual) / 2
    peers_stray_too = 3 * livelier(memory.away[peers.of(column)] * np.sign(height))
    return float(max(usual, neighbours_differ, unusual_times, peers_stray_too))
