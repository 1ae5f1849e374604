"""Yu, Rao and Dhillon's temporal regularised matrix factorisation."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from sensorgate.api import Floats, option
from sensorgate_plugins.imputers._autoregression import (
    Order,
    fit_weights,
    penalty_bands,
    solve_bands,
)
from sensorgate_plugins.imputers._completion import Block, Completion
from sensorgate_plugins.imputers._factors import least_squares, normal_equations


class Trmf(Completion):
    """Matrix factorisation whose factors follow an autoregression in time (TRMF).

    It also answers where nothing was read, by running the factors on.
    """

    class Options(Completion.Options, frozen=True):
        rank: Annotated[int, option("Components", ge=1, le=32)] = 4
        order: Order = 3
        lambda_f: Annotated[float, option("Penalty on the series' loadings", ge=1e-6, le=1e6)] = (
            0.75
        )
        lambda_x: Annotated[
            float, option("Penalty on the factors' autoregression errors", ge=1e-6, le=1e6)
        ] = 0.75
        lambda_w: Annotated[
            float, option("Penalty on the autoregression's weights", ge=1e-6, le=1e6)
        ] = 0.75
        eta: Annotated[
            float, option("Penalty on the factors' size, as a share of lambda_x", ge=1e-6, le=1e6)
        ] = 0.03

    options: Options
    knows_time = True

    def solve(self, block: Block) -> Iterator[Floats]:
        """Minimise ‖P(Y − XFᵀ)‖² + λf‖F‖² + λx(‖X − AR(X; W)‖² + η‖X‖²) + λw‖W‖², exactly in X, F
        and W by turns.
        """
        (y, observed) = block.matrix()
        options = self.options
        f = block.factor("loadings", (y.shape[1], options.rank))
        w = block.factor("weights", (options.rank, options.order))
        while True:
            gram, right = normal_equations(y, observed, f, options.lambda_x * options.eta)
            x = _factors(gram, right, options.lambda_x * penalty_bands(w, len(y)))
            f[...] = least_squares(*normal_equations(y.T, observed.T, x, options.lambda_f))
            w[...] = fit_weights(x, options.order, options.lambda_w / options.lambda_x)
            yield x @ f.T


def _factors(gram: Floats, right: Floats, bands: Floats) -> Floats:
    """X, slot after slot, is one banded system: the data joins a slot's components, the lags a
    component's slots.
    """
    slots, rank = right.shape
    lower = np.zeros(((len(bands) - 1) * rank + 1, slots, rank))
    lower[::rank] = bands
    for distance in range(rank):
        lower[distance, :, : rank - distance] += np.diagonal(gram, -distance, axis1=1, axis2=2)
    return solve_bands(lower.reshape(len(lower), -1), right.ravel()).reshape(slots, rank)
