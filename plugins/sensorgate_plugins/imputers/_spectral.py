"""Shrinking singular values, and the ADMM that does so on every unfolding of a tensor."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Floats

Shrink = Callable[[Floats], Floats]
# on a convex problem ADMM may overstep by this much: the same limit, in fewer iterations
RELAXATION = 1.6


def shrunk(matrices: NDArray[Any], shrink: Shrink) -> NDArray[Any]:
    """U shrink(σ) Vᴴ for a matrix or a stack of them, with σ falling along its last axis.

    It goes through the smaller Gram matrix, which for these long, thin matrices is several times
    faster than an SVD.
    """
    tall = matrices.shape[-2] > matrices.shape[-1]
    adjoint = matrices.mT.conj()
    squares, vectors = np.linalg.eigh(adjoint @ matrices if tall else matrices @ adjoint)
    values = np.sqrt(np.maximum(squares, 0))
    ratio = shrink(values[..., ::-1])[..., ::-1] / np.maximum(values, 1e-12)
    shrinking = (vectors * ratio[..., None, :]) @ vectors.mT.conj()
    result: NDArray[Any] = matrices @ shrinking if tall else shrinking @ matrices
    return result


def soft(values: Floats, threshold: float | Floats) -> Floats:
    """The prox of threshold·|x|."""
    return values - np.minimum(np.maximum(values, -threshold), threshold)


def unfoldings_admm(
    tensor: Floats,
    duals: Floats,
    shrink: Shrink,
    restore: Callable[[Floats], Floats],
    relaxation: float = 1,
) -> Iterator[Floats]:
    """Minimise a spectral penalty summed over the unfoldings, updating `tensor` and the scaled
    `duals` in place.

    `shrink` is the penalty's prox. `restore` turns the mean of the unfoldings' copies into the next
    tensor, which agrees with the readings. A mode of length 1 has no rank to lower, and is left
    out.
    """
    modes = [mode for mode, length in enumerate(tensor.shape) if length > 1] or [0]
    copies = np.empty((len(modes), *tensor.shape))
    duals = duals[: len(modes)]
    while True:
        for copy, dual, mode in zip(copies, duals, modes, strict=True):
            turned = (tensor + dual).swapaxes(0, mode)
            copy[...] = (
                shrunk(turned.reshape(len(turned), -1), shrink)
                .reshape(turned.shape)
                .swapaxes(0, mode)
            )
        duals -= copies if relaxation == 1 else relaxation * copies + (1 - relaxation) * tensor
        tensor[...] = restored = restore(duals.sum(axis=0) / -len(modes))
        duals += restored
        yield restored
