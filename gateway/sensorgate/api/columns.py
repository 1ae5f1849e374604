"""What each column of a window is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final, Self

import numpy as np

from sensorgate.api.arrays import Bools, Floats, Ints, read_only


class Kind:
    """The codes in `Columns.kind`."""

    GAUGE: Final = 0
    COUNTER: Final = 1
    ANGLE: Final = 2
    STATE: Final = 3
    EVENT: Final = 4
    NAMES: Final = ("gauge", "counter", "angle", "state", "event")


@dataclass(frozen=True, eq=False)
class Columns:
    """What each column of a window is. A new object comes whenever a series is added or dropped.

    A series keeps its column for life. A dropped one leaves an empty column, with the node "", for a later series.
    """

    node: Sequence[str]
    field: Sequence[str]
    node_id: Ints
    """Equal for the columns of one node."""
    field_id: Ints
    """Equal for the columns of one field name."""
    kind: Ints
    on_change: Bools
    """Where silence means "unchanged"."""
    low: Floats
    high: Floats
    """The configured range; infinite where there is none."""
    sentinels: Sequence[tuple[float, ...]]
    resets: Sequence[str]
    """For counters: "never", "daily" or "any"."""
    position: Floats
    """[column, 2]: x and y, in metres if given as latitude and longitude. NaN where unknown."""
    born: Ints
    """The slot in which the series took this column."""

    def __len__(self) -> int:
        return len(self.node)

    @classmethod
    def of(cls, series: Sequence[tuple[str, str]], **details: Any) -> Self:
        """Columns for (node, field) pairs: periodic gauges, except as `details` say."""
        count = len(series)
        nodes, names = [node for node, _ in series], [name for _, name in series]
        plain = {
            "node_id": _numbered(nodes),
            "field_id": _numbered(names),
            "kind": np.full(count, Kind.GAUGE),
            "on_change": np.zeros(count, bool),
            "low": np.full(count, -np.inf),
            "high": np.full(count, np.inf),
            "sentinels": [()] * count,
            "resets": ["never"] * count,
            "position": np.full((count, 2), np.nan),
            "born": np.zeros(count, np.int64),
        }
        given: dict[str, Any] = plain | details
        return cls(
            tuple(nodes), tuple(names), **{key: read_only(value) for key, value in given.items()}
        )


def _numbered(names: Sequence[str]) -> Ints:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int64)
