"""Non-negative matrix factorisation with missing values: equation 1 of the alignment paper."""

from collections.abc import Iterator
from typing import Annotated

from sensorgate.api import Floats, option
from sensorgate_plugins.imputers._completion import Block, Completion
from sensorgate_plugins.imputers._factors import hals, non_negative_start, normal_equations


class Nmf(Completion):
    """Non-negative matrix factorisation (NMF) of slots by series.

    Each series is first shifted and scaled to be non-negative. It declines a slot in which nothing
    was read.
    """

    class Options(Completion.Options, frozen=True):
        rank: Annotated[int, option("Components", ge=1, le=32)] = 4
        ridge: Annotated[
            float, option("α, the penalty on both factors' squares", ge=1e-6, le=1e6)
        ] = 0.1

    options: Options
    non_negative = True

    def solve(self, block: Block) -> Iterator[Floats]:
        """Minimise ‖O ⊙ (X − UVᵀ)‖² + α‖U‖² + α‖V‖² over U, V ≥ 0, by turns."""
        (x, observed) = block.matrix()
        ridge = self.options.ridge
        v = block.factor("series", (x.shape[1], self.options.rank))
        u = non_negative_start(*normal_equations(x, observed, v, ridge))
        while True:
            hals(u, *normal_equations(x, observed, v, ridge))
            hals(v, *normal_equations(x.T, observed.T, u, ridge))
            yield u @ v.T
