"""A recording as one array."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sensorgate.api import Bools, Floats
from sensorgate.config import StreamConfig
from sensorgate.contracts.units import Duration


@dataclass(frozen=True, eq=False)
class Grid:
    values: Floats
    """[slot, node, field]; NaN where there is no reading."""
    nodes: Sequence[str]
    fields: Sequence[str]
    first_slot: int
    """The time of row 0, over the period."""
    stream: StreamConfig
    """The period, the positions (`places`), and the other settings under which it is run."""

    @classmethod
    def of(
        cls, values: ArrayLike, period: float = 60, places: Sequence[tuple[float, float]] = ()
    ) -> Self:
        """Made-up data, [slot, node] or [slot, node, field]. The names are n0, n1... and f0..."""
        cube = np.atleast_3d(np.array(values, np.float64))
        nodes = [f"n{at}" for at in range(cube.shape[1])]
        fields = [f"f{at}" for at in range(cube.shape[2])]
        stream = StreamConfig(
            ("#",), Duration(period), places=dict(zip(nodes, places, strict=False))
        )
        return cls(cube, nodes, fields, round(1_767_225_600 / period), stream)

    @property
    def period(self) -> float:
        return float(self.stream.period)

    @property
    def times(self) -> Floats:
        """[slot]: epoch seconds."""
        return (
            np.arange(self.first_slot, self.first_slot + len(self.values), dtype=np.float64)
            * self.period
        )

    @property
    def known(self) -> Bools:
        return ~np.isnan(self.values)

    def having(self, values: Floats) -> Self:
        return replace(self, values=values)

    def without(self, cells: Bools) -> Self:
        return self.having(np.where(cells, np.nan, self.values))

    def within(self, bounds: Mapping[str, tuple[float, float]]) -> Self:
        """Without the readings outside each field's (low, high)."""
        low, high = np.array([bounds.get(name, (-np.inf, np.inf)) for name in self.fields]).T
        return self.without((self.values < low) | (self.values > high))

    def select(
        self,
        slots: slice = slice(None),
        nodes: Sequence[str] | None = None,
        fields: Sequence[str] | None = None,
    ) -> Self:
        """Some consecutive slots, nodes and fields."""
        nodes = list(self.nodes if nodes is None else nodes)
        fields = list(self.fields if fields is None else fields)
        values = self.values[slots][:, list(map(self.nodes.index, nodes))]
        values = values[:, :, list(map(self.fields.index, fields))]
        first = self.first_slot + slots.indices(len(self.values))[0]
        return replace(
            self, values=np.ascontiguousarray(values), nodes=nodes, fields=fields, first_slot=first
        )
