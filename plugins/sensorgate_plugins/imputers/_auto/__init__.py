"""The parts of the imputer `auto`.

1. In each slot, `unbroken` follows the window with a copy that has no holes, and `schedule` says
   which `models` to fit.
2. In a fit, `neighbours` chooses a series' inputs, and `bands` measures how they move together at
   each time scale.
3. For a cell, `evidence` gathers its inputs. `estimator` then joins `regression` across series
   with `kriging` across time.

Earlier estimates stand in for lost readings in that copy, with less weight the further they are
from a reading. So `auto` does see its own output.
"""

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Memory, per_series

Singles = NDArray[np.float32]

NEIGHBOURS = 14
INPUTS = 1 + NEIGHBOURS + 1
"""What a model relates: the series itself, its neighbours, and the series on earlier days."""
PAST = 32
"""How many slots before a gap an estimate looks at."""
TINY = 1e-30
"""Stands in for a variance of zero."""


CLASSES = 2
"""Cells near a reading and cells far from one get their intervals apart."""


class Stored(Memory):
    """Only what the window cannot give back. The models are fitted again as they are needed."""

    neighbours: NDArray[np.int32] = per_series(np.full(NEIGHBOURS, -1, np.int32))
    modelled: Bools = per_series(False)
    stretch: Singles = per_series(np.zeros(CLASSES, np.float32))
    """The logarithm of the factor on its intervals."""


def recency(half_life: float) -> Singles:
    """Weights for the steps before a gap, which sum to one."""
    weights = np.exp2(np.arange(PAST - 1, dtype=np.float32) / half_life)
    shares: Singles = weights / weights.sum()
    return shares
