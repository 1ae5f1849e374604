"""Non-negative CP decomposition by Cichocki and Phan's hierarchical alternating least squares."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from sensorgate.api import Floats, option
from sensorgate_plugins.imputers._completion import Block, Completion
from sensorgate_plugins.imputers._factors import hals, non_negative_start, normal_equations


class Cp(Completion):
    """Non-negative CP decomposition of the tensor of slots by nodes by fields.

    Each series is first shifted and scaled to be non-negative. It declines a slot in which nothing
    was read.
    """

    class Options(Completion.Options, frozen=True):
        rank: Annotated[int, option("Components", ge=1, le=32)] = 4
        ridge: Annotated[float, option("The penalty on the factors' squares", ge=1e-6, le=1e6)] = (
            0.1
        )

    options: Options
    non_negative = True

    def solve(self, block: Block) -> Iterator[Floats]:
        (x, observed) = block.matrix()
        rank = self.options.rank
        ridge = self.options.ridge
        _, node_count, field_count = block.data.shape
        nodes = block.factor("nodes", (node_count, rank))
        fields = block.factor("fields", (field_count, rank))
        slots = non_negative_start(
            *normal_equations(x, observed, _khatri_rao(nodes, fields), ridge)
        )
        while True:
            hals(slots, *normal_equations(x, observed, _khatri_rao(nodes, fields), ridge))
            # The sums over slots serve both of the other factors.
            gram, right = normal_equations(x.T, observed.T, slots, 0)
            gram = gram.reshape(node_count, field_count, rank, rank)
            right = right.reshape(node_count, -1, rank)
            _update(nodes, fields, gram, right, ridge)
            _update(fields, nodes, gram.swapaxes(0, 1), right.swapaxes(0, 1), ridge)
            yield slots @ _khatri_rao(nodes, fields).T


def _khatri_rao(first: Floats, second: Floats) -> Floats:
    return (first[:, None] * second).reshape(-1, first.shape[1])


def _update(factor: Floats, other: Floats, gram: Floats, right: Floats, ridge: float) -> None:
    """Improve `factor`, given each series' normal equations in the slots' factor as [factor's row,
    other's row].
    """
    summed = (gram * other[:, :, None] * other[:, None, :]).sum(axis=1)
    hals(factor, summed + ridge * np.eye(factor.shape[1]), (right * other).sum(axis=1))
