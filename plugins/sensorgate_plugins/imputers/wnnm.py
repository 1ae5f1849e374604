"""Weighted nuclear norm minimisation, with the reweighting of Gu, Xie, Meng, Zuo, Feng
and Zhang.
"""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from sensorgate.api import Floats, option
from sensorgate_plugins.imputers._completion import Block, Completion
from sensorgate_plugins.imputers._spectral import unfoldings_admm

STEP = 0.5  # C/ε²; below 1 the prox is continuous, and ADMM settles


class Wnnm(Completion):
    """Tensor completion by a weighted nuclear norm, which spares the large singular values.

    Each singular value σ of each unfolding has the weight 1/(σ + ε). It declines a slot in which
    nothing was read.
    """

    class Options(Completion.Options, frozen=True):
        epsilon: Annotated[
            float, option("ε, where 1 is the norm of one scaled series", gt=0, le=1000)
        ] = 0.5

    options: Options

    def solve(self, block: Block) -> Iterator[Floats]:
        epsilon = self.options.epsilon * np.sqrt(len(block.data))
        return unfoldings_admm(
            block.carried("tensor", block.guess()),
            block.carried("duals", np.zeros((3, *block.data.shape))),
            lambda values: reweighted(values, STEP * epsilon**2, epsilon),
            lambda mean: np.where(block.known, block.data, mean),
        )


def reweighted(values: Floats, strength: float, epsilon: float) -> Floats:
    """The fixed point of s = max(σ − C/(s + ε), 0), in closed form, for a strength C below ε²."""
    root = np.sqrt(np.maximum((values + epsilon) ** 2 - 4 * strength, 0))
    return np.maximum((values - epsilon + root) / 2, 0)
