"""Stores the arrays by series as their difference from an earlier copy.

The head is written with every slot, and most entries of these arrays are the same as in the slot
before. So the arrays are written whole only now and then, as the record `memories`, and the head
holds their exclusive-or with that. It is mostly zeros, which compress to almost nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, dict[str, NDArray[Any]]]
"""By memory and name."""


def copied(arrays: Arrays) -> Arrays:
    return {
        owner: {name: each.copy() for name, each in own.items()} for owner, own in arrays.items()
    }


def fits(arrays: Arrays, base: Arrays) -> bool:
    """Whether the two are laid out alike."""
    return _layout(arrays) == _layout(base)


def toggled(arrays: Arrays, base: Arrays) -> Arrays:
    """The difference from `base`; or, given that, the arrays again."""
    return {
        owner: {name: _exclusive_or(each, base[owner][name]) for name, each in own.items()}
        for owner, own in arrays.items()
    }


def _layout(arrays: Arrays) -> list[Any]:
    return [
        (owner, name, each.dtype, each.shape)
        for owner, own in arrays.items()
        for name, each in own.items()
    ]


def _exclusive_or(array: NDArray[Any], base: NDArray[Any]) -> NDArray[Any]:
    different: NDArray[Any] = np.ascontiguousarray(array).view(np.uint8) ^ base.view(np.uint8)
    return different.view(array.dtype)
