"""Square roots, for quantities such as dust, light and turbidity, which move more the higher they
stand.

A value's height is how far it lies above the series' `floor`, in units of its `knee`. The curve is
straight well below a height of one, so that it is smooth at the floor and goes on beneath it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools, Floats, Ints
from sensorgate_plugins.imputers._auto import Singles
from sensorgate_plugins.imputers._auto.unbroken import Unbroken, bounded

_KNEE = 0.07  # of the mean height above the floor
_LAG = 4  # slots
_FEWEST_CHANGES = 48
_WORTHWHILE = 0.1  # gain in log-likelihood, for each change


def root(heights: NDArray[Any]) -> NDArray[Any]:
    """The curve."""
    rooted: NDArray[Any] = np.copysign(np.sqrt(abs(heights) + 1) - 1, heights)
    return rooted


def unroot(rooted: Floats) -> Floats:
    """Its inverse."""
    return rooted * (abs(rooted) + 2)


def fit(values: Floats, measured: Bools) -> tuple[float, float]:
    """The floor and the knee; a knee of zero if changes are no more even in roots.

    This is Box and Cox's test.
    """
    pairs = (measured[_LAG:] & measured[:-_LAG]).nonzero()[0]
    if len(pairs) < _FEWEST_CHANGES:
        return 0, 0
    floor = float(values[measured].min())
    knee = _KNEE * (float(values[pairs].mean()) - floor)
    if not knee > 0:
        return 0, 0
    heights = (values - floor) / knee
    rooted = root(heights)
    plain, curved = (abs(each[pairs + _LAG] - each[pairs]).sum() for each in (heights, rooted))
    slope = np.exp(-np.log(2 * (rooted[pairs] + 1)).mean())
    return (floor, knee) if plain * slope > curved * np.exp(_WORTHWHILE) else (0, 0)


def of_levels(
    past: Unbroken, levels: Singles, columns: Ints, floor: Floats | float, knee: Floats | float
) -> Singles:
    """The roots of `levels[series, slot]`, which are these columns'."""
    factor = bounded(past.unit[columns] / knee).astype(np.float32)
    offset = bounded((past.origin[columns] - floor) / knee).astype(np.float32)
    offset[np.isnan(offset)] = 0  # the series has no readings left
    return root(levels * factor[:, None] + offset[:, None])
