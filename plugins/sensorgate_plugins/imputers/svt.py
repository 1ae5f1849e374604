"""Cai, Candès and Shen's singular value thresholding."""

from collections.abc import Iterator
from itertools import count
from typing import Annotated

import numpy as np

from sensorgate.api import Floats, option
from sensorgate_plugins.imputers._completion import Block, Completion
from sensorgate_plugins.imputers._spectral import shrunk, soft


class Svt(Completion):
    """Matrix completion by singular value thresholding (SVT).

    It minimises τ‖X‖* + ½‖X‖² among the matrices, slots by series, that agree with the readings.
    It declines a slot in which nothing was read.
    """

    class Options(Completion.Options, frozen=True):
        threshold: Annotated[
            float, option("τ, over the square root of the matrix's size", gt=0, le=1000)
        ] = 5.0

    options: Options

    def solve(self, block: Block) -> Iterator[Floats]:
        data, known = block.matrix()
        tau = self.options.threshold * np.sqrt(data.size)
        # Y starts where thresholding gives back the first guess, which skips the long climb from
        # zero.
        start = (
            shrunk(block.guess().reshape(data.shape), lambda values: values + tau * (values > 1e-6))
            * known
        )
        y = block.carried("y", start.reshape(block.data.shape)).reshape(data.shape)
        ahead = y.copy()
        for step in count():
            x = shrunk(ahead, lambda values: soft(values, tau))
            moved = ahead + known * (data - x)
            ahead = moved + step / (step + 3) * (
                moved - y
            )  # Nesterov's momentum: the same limit, much sooner
            y[...] = moved
            yield x
