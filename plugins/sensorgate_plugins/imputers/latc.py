"""Chen and Sun's low-rank autoregressive tensor completion."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from sensorgate.api import Bools, Duration, Floats, option
from sensorgate_plugins.imputers._autoregression import (
    Order,
    fit_weights,
    penalty_bands,
    solve_bands,
)
from sensorgate_plugins.imputers._completion import Block, Completion
from sensorgate_plugins.imputers._spectral import soft, unfoldings_admm

# Α/ρ over the square root of the slots; with a longer step the truncated norm never settles.
STEP = 0.1


class Latc(Completion):
    """Tensor completion of days by time of day by series, with autoregression (LATC).

    It also answers where nothing was read. Where `history` holds fewer than two seasons, it is
    folded into eighths.
    """

    class Options(Completion.Options, frozen=True):
        season: Annotated[Duration, option("The length of the cycle on which time is folded")] = (
            Duration(86400)
        )
        order: Order = 1
        truncation: Annotated[
            int, option("θ, the largest singular values that go unpenalised", ge=0)
        ] = 1
        smoothness: Annotated[
            float, option("λ/ρ, the weight of the autoregression", gt=0, le=1e6)
        ] = 5.0

    options: Options
    knows_time = True

    def start(self) -> None:
        super().start()
        season = round(self.options.season / self.stream.period)
        history = min(self.options.history, self.stream.window)
        self.fold = season if 2 <= season <= history // 2 else max(history // 8, 1)

    def solve(self, block: Block) -> Iterator[Floats]:
        """Minimise the unfoldings' truncated nuclear norms plus (λ/2)‖Z − AR(Z; A)‖², fitting A as
        Z improves.
        """
        options = self.options
        threshold = STEP * np.sqrt(len(block.data))
        data, known = block.matrix()
        z = block.carried("tensor", block.guess()).reshape(data.shape)
        duals = block.carried("duals", np.zeros((3, *block.data.shape)))

        def truncated(values: Floats) -> Floats:
            return soft(values, threshold * (np.arange(len(values)) >= options.truncation))

        def restore(mean: Floats) -> Floats:
            bands = options.smoothness * penalty_bands(fit_weights(z, options.order, 1e-6), len(z))
            return smoothed(mean.reshape(z.shape), data, known, bands).reshape(mean.shape)

        folded = (-1, self.fold, data.shape[1])
        return unfoldings_admm(z.reshape(folded), duals.reshape(3, *folded), truncated, restore)


def smoothed(target: Floats, data: Floats, known: Bools, bands: Floats) -> Floats:
    """The Z that agrees with the readings and minimises ‖Z − target‖² plus the banded penalty."""
    right = target.copy()
    lower = bands.copy()
    lower[0] += 1
    for distance in range(1, min(len(bands), len(data))):
        band = bands[distance, :-distance]
        right[distance:] -= band * data[:-distance]
        right[:-distance] -= band * data[distance:]
        lower[distance, :-distance] *= ~(known[distance:] | known[:-distance])
    # The unknown cells, series after series, are one banded system.
    unknown = ~known.T
    z = data.copy()
    z.T[unknown] = solve_bands(lower.mT[:, unknown], right.T[unknown])
    return z
