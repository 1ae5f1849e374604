"""How far a series may stray from what its neighbours say."""

import numpy as np

from sensorgate.api import Floats, Ints, Window
from sensorgate_plugins.outliers._peers import livelier, peers_in
from sensorgate_plugins.outliers._readings import DAY, age, known, median, quantile, some
from sensorgate_plugins.outliers.drift.neighbours import Relations

SCATTERS = 3.5
GRAINS = 5
SPREADS = 1.5  # a smaller departure does not matter...
TIGHT = 15  # ...unless it is this many scatters, and half a spread
YOUNG = 400  # slots


def tolerance(memory: Relations, columns: Ints | int) -> Floats:
    """In ordinary times."""
    scatter = memory.scatter[columns]
    spread = memory.spread[columns]
    matters = np.minimum(SPREADS * spread, np.maximum(TIGHT * scatter, spread / 2))
    unusual = np.maximum(SCATTERS * scatter, GRAINS * memory.grain[columns])
    found: Floats = np.maximum(unusual, matters)
    return found


def youth(window: Window, columns: Ints | int) -> Floats:
    """Twice the tolerance, until a series has seen the sun go round."""
    return np.where(age(window, columns) < max(DAY, YOUNG * window.period), 2.0, 1.0)


def leeway(window: Window, memory: Relations, rows: Ints, column: int, height: float) -> float:
    """In these rows, towards `height`: the tolerance, widened by each sign of a real event."""
    said = known(memory.opinions(window, rows, column))
    if not len(said):
        return np.inf
    peers = peers_in(window.columns)
    usual = float(tolerance(memory, column) * youth(window, column))
    siblings = peers.siblings(column)
    if some(np.abs(memory.away[siblings]) > tolerance(memory, siblings) / 2):
        usual *= 2  # the node's other fields feel it too
    neighbours_differ = 2 * (quantile(said, 0.85) - quantile(said, 0.15))
    unusual_times = (abs(median(said) - memory.centre[column]) + usual) / 2
    peers_stray_too = 3 * livelier(memory.away[peers.of(column)] * np.sign(height))
    return float(max(usual, neighbours_differ, unusual_times, peers_stray_too))
