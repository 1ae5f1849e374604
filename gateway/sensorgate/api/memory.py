"""Arrays with one entry for each series, which the host sizes, clears and stores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class _PerSeries:
    initial: ArrayLike


def per_series(initial: ArrayLike) -> Any:
    """Declare an array in a subclass of `Memory`, by the value that a new series starts with."""
    return _PerSeries(initial)


class Memory:
    """What a plugin remembers about each series. An array's first axis is the window's column.

    Declare the arrays in a subclass, where a type checker sees them:

    >>> class Levels(Memory):
    ...     level: NDArray[np.float64] = per_series(np.nan)
    ...     weights: NDArray[np.float32] = per_series(np.zeros(3, np.float32))
    >>> memory = Levels()
    >>> memory.resize(2)
    >>> memory.level.shape, memory.weights.shape
    ((2,), (2, 3))

    Keywords declare them too, as in `Memory(level=np.nan)`, or override a subclass's.

    The host stores it now and then, a few series at a time. So after a crash, a series' entries
    may be some hundred slots older than the window.
    """

    def __init__(self, **initial: ArrayLike) -> None:
        declared = {
            name: value.initial
            for ancestor in reversed(type(self).__mro__)
            for name, value in vars(ancestor).items()
            if isinstance(value, _PerSeries)
        }
        self._initial = {name: np.asarray(value) for name, value in (declared | initial).items()}
        self._width = 0
        for name, value in self._initial.items():
            setattr(self, name, np.empty((0, *value.shape), value.dtype))

    def resize(self, width: int) -> None:
        """Make room for `width` series."""
        if width > self._width:
            for name, value in self._initial.items():
                added = np.broadcast_to(value, (width - self._width, *value.shape))
                setattr(self, name, np.concatenate([getattr(self, name), added]))
            self._width = width

    def truncate(self, width: int) -> None:
        """Let go of the series from this column on."""
        if width < self._width:
            for name in self._initial:
                setattr(self, name, getattr(self, name)[:width].copy())
            self._width = width

    def forget(self, columns: ArrayLike) -> None:
        """Put these series back to their starting values."""
        for name, value in self._initial.items():
            getattr(self, name)[np.asarray(columns, np.int64)] = value

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Every array, by name."""
        return {name: getattr(self, name) for name in self._initial}

    @property
    def bytes_per_series(self) -> int:
        """The size of one series' entries."""
        return sum(value.nbytes for value in self._initial.values())

    def restore(self, arrays: Mapping[str, NDArray[Any]], first: int = 0) -> bool:
        """Take back stored entries from the column `first` on, and say whether it did.

        It takes none unless all were declared as they are now, since a model's arrays belong
        together.
        """
        declared = {name: value.shape for name, value in self._initial.items()}
        if declared != {name: array.shape[1:] for name, array in arrays.items()}:
            return False
        self.restore_matching(arrays, first)
        return True

    def restore_matching(self, arrays: Mapping[str, NDArray[Any]], first: int = 0) -> None:
        """Take back those stored arrays that are still declared. The others start afresh."""
        for name, array in arrays.items():
            if name in self._initial and self._initial[name].shape == array.shape[1:]:
                self.resize(first + len(array))
                getattr(self, name)[first : first + len(array)] = array
