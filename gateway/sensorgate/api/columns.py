"""What each column of a window is."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sensorgate.api.arrays import Bools, Floats, Ints, read_only
from sensorgate.quantities import Identity

Derived = TypeVar("Derived")


class Kind:
    """The codes in `Columns.kind`."""

    GAUGE: Final = 0
    COUNTER: Final = 1
    ANGLE: Final = 2
    STATE: Final = 3
    EVENT: Final = 4
    NAMES: Final = ("gauge", "counter", "angle", "state", "event")

    @classmethod
    def code(cls, name: str) -> int:
        """The code for an identity's kind. An amount is a gauge here; see `Columns.amount`."""
        return cls.NAMES.index(name) if name in cls.NAMES else cls.GAUGE


@dataclass(frozen=True, eq=False)
class Columns:
    """What each column of a window is.

    A new object comes whenever a series is added, dropped or taken for something else. A series
    keeps its column for life. A dropped one leaves an empty column, with the node "", for a later
    series.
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
    identity: Sequence[Identity] = ()
    """What each series is taken for: its quantity, unit, limits and behaviour."""

    def __post_init__(self) -> None:
        if not self.identity:
            object.__setattr__(self, "identity", (Identity(),) * len(self))

    def __len__(self) -> int:
        return len(self.node)

    def derived(self, work_out: Callable[["Columns"], Derived]) -> Derived:
        """`work_out(columns)`, which is called only once, and kept for as long as this object."""
        try:
            return self._derived[work_out]  # type: ignore[no-any-return]
        except KeyError:
            pass
        self._derived[work_out] = found = work_out(self)
        return found

    @cached_property
    def _derived(self) -> dict[object, Any]:
        return {}

    @cached_property
    def possible_low(self) -> Floats:
        """A reading below this is impossible for the series' quantity; -inf if nothing is."""
        return self.by_identity(lambda each: each.low, np.float64)

    @cached_property
    def possible_high(self) -> Floats:
        """A reading above this is impossible; inf if nothing is."""
        return self.by_identity(lambda each: each.high, np.float64)

    @cached_property
    def can_spike(self) -> Bools:
        """Where one reading far from those around it may be real, as for power or wind."""
        return self.by_identity(lambda each: each.can_spike)

    @cached_property
    def bursting(self) -> Bools:
        """Where the quantity rests and bursts, as a load or rain does."""
        return self.by_identity(lambda each: each.motion == "bursting")

    @cached_property
    def amount(self) -> Bools:
        """Where a reading is so much in its interval, as of rain, so that readings add up."""
        return self.by_identity(lambda each: each.kind == "amount")

    def by_identity(self, ask: Callable[[Identity], Any], dtype: DTypeLike = bool) -> NDArray[Any]:
        """[column]: what `ask` says of each identity. It is asked once for the many alike."""
        distinct, places = self._distinct
        found: NDArray[Any] = np.array([ask(each) for each in distinct], dtype)[places]
        found.flags.writeable = False
        return found

    @cached_property
    def _distinct(self) -> tuple[list[Identity], Ints]:
        distinct = {id(each): each for each in self.identity}
        return list(distinct.values()), _numbered(map(id, self.identity))

    @classmethod
    def of(cls, series: Sequence[tuple[str, str]], **details: Any) -> Self:
        """Columns for (node, field) pairs: periodic gauges, except as `details` say."""
        count = len(series)
        nodes = [node for node, _ in series]
        names = [name for _, name in series]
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


def _numbered(names: Iterable[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int64)
