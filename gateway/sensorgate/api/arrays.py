"""Names for the arrays that plugins are given."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

Ints = NDArray[np.int64]

Bools = NDArray[np.bool_]


def read_only(data: Any) -> Any:
    """A view of an array that refuses writes, or a tuple for a list."""
    if not isinstance(data, np.ndarray):
        return tuple(data)
    view = data.view()
    view.setflags(write=False)
    return view
