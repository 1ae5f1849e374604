"""How far a series may stray from what its neighbours say."""

from math import copysign

import numpy as np

from sensorgate.api import Floats, Ints, Window
from sensorgate_plugins.outliers._peers import livelier, peers_in
from sensorgate_plugins.outliers._readings import DAY, age, known, some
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
    factor: Floats = 1.0 + (age(window, columns) < max(DAY, YOUNG * window.period))
    return factor


def is_beyond_leeway(
    window: Window, memory: Relations, column: int, opinions: Floats, height: float
) -> bool:
    """Whether a departure passes the tolerance, as widened by each sign of a real event."""
    said: list[float] = sorted(known(opinions).tolist())
    if not said:
        return False
    size = abs(height)
    low, middle, high = (said[round(share * (len(said) - 1))] for share in (0.15, 0.5, 0.85))
    if not size > 2 * (high - low):  # the neighbours differ
        return False
    peers = peers_in(window.columns)
    if 3 * livelier(memory.away[peers.of(column)] * copysign(1, height)) >= size:
        return False  # the peers stray too
    usual = float(tolerance(memory, column) * youth(window, column))
    siblings = peers.siblings(column)
    if some(np.abs(memory.away[siblings]) > tolerance(memory, siblings) / 2):
        usual *= 2  # the node's other fields feel it too
    unusual_times = (abs(middle - memory.centre.item(column)) + usual) / 2
    return size > max(usual, unusual_times)
