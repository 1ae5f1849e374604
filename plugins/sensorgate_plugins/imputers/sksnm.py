"""DR-SKSNM: data reconstruction by spectral k-support norm minimisation."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from sensorgate.api import Floats, Ints, Window, option
from sensorgate_plugins.imputers._completion import Block, Completion, scaled
from sensorgate_plugins.imputers._density import cluster
from sensorgate_plugins.imputers._spectral import RELAXATION, shrunk, soft

STEP = 1.5  # ρ over the series for each of the k; it sets the speed and not the answer
MOST_NODES = 512  # clustered at once, since that takes the distance of every pair


class Sksnm(Completion):
    """Clusters nodes by density, and completes each cluster by the spectral k-support norm.

    Nodes are clustered on their positions, or on their readings unless all have one. It declines a
    slot in which nothing in the cluster was read. A `k` above the number of patterns in the data
    pulls estimates to the mean.
    """

    class Options(Completion.Options, frozen=True):
        k: Annotated[
            int,
            option(
                "The norm's k: 1 gives the nuclear norm, and more comes nearer Frobenius'", ge=1
            ),
        ] = 1
        sparsity: Annotated[
            float, option("The cost of calling a reading an error", gt=0, le=1e6)
        ] = 1.5
        neighbours: Annotated[int, option("Neighbours that define a node's density", ge=1)] = 4
        smallest: Annotated[int, option("The fewest nodes in a cluster", ge=1)] = 4

    options: Options

    def clusters(self, window: Window, series: Ints) -> list[Ints]:
        """Section 3.1."""
        _, node = np.unique(window.columns.node_id[series], return_inverse=True)
        found = []
        for batch in range(node.max() // MOST_NODES + 1):
            ours = node // MOST_NODES == batch
            member = node[ours] % MOST_NODES
            distance = _distances(window, series[ours], member, self.options.history)
            labels = cluster(distance, self.options.neighbours, self.options.smallest)
            found += [series[ours][labels[member] == label] for label in np.unique(labels)]
        return found

    def solve(self, block: Block) -> Iterator[Floats]:
        """Algorithm 1: minimise ½‖L‖² in the k-support norm plus λ‖E‖₁ on the readings, where L + E
        equals them.
        """
        data = block.data
        k = self.options.k
        size = max(
            data[0].size / k, 1
        )  # how the norm's slope grows with the tensor; λ and ρ keep step with it
        weight = self.options.sparsity * size
        rho = STEP * size
        threshold = np.where(block.known, weight / rho, 0)  # E is free where nothing was read
        agreed = block.carried("agreed", block.guess())  # M − E
        dual = block.carried("dual", np.zeros(data.shape))
        while True:
            low_rank = tensor_prox(agreed - dual, k, 1 / rho)
            dual += RELAXATION * low_rank + (1 - RELAXATION) * agreed
            agreed[...] = data - soft(data - dual, threshold)
            dual -= agreed
            yield low_rank


def tensor_prox(tensor: Floats, k: int, strength: float) -> Floats:
    """The prox of (strength/2)‖·‖², on the singular values of all frontal slices after an FFT along
    the fields.
    """
    fields = tensor.shape[2]
    slices = np.moveaxis(np.fft.rfft(tensor, norm="ortho"), 2, 0)
    frequency = np.arange(len(slices))[:, None]
    counts = np.where(
        (frequency == 0) | (2 * frequency == fields), 1.0, 2.0
    )  # the others stand for conjugate pairs
    slices = np.ascontiguousarray(slices.real if fields <= 2 else slices)
    slices = shrunk(
        slices, lambda values: prox(values, np.broadcast_to(counts, values.shape), k, strength)
    )
    return np.fft.irfft(np.moveaxis(slices, 0, 2), fields, norm="ortho")


def prox(values: Floats, counts: Floats, k: int, strength: float) -> Floats:
    """The prox of (strength/2)‖·‖² in the k-support norm, for values ≥ 0 that each occur `counts`
    times.
    """
    present = values > 1e-12
    if counts[present].sum() <= k:
        return values / (1 + strength)
    # Σθ is piecewise linear in α, with a corner wherever a θ leaves 0 or reaches 1.
    sigma = values[present]
    corners = np.sort(np.concatenate([strength / sigma, (1 + strength) / sigma]))
    sums = np.clip(corners[:, None] * sigma - strength, 0, 1) @ counts[present]
    theta = np.clip(np.interp(k, sums, corners) * values - strength, 0, 1)
    result: Floats = values * theta / (theta + strength)
    return result


def _distances(window: Window, series: Ints, node: Ints, history: int) -> Floats:
    """Between nodes: in space, or else the root mean square difference of the scaled readings that
    both have.
    """
    count = node.max() + 1
    places = np.empty((count, 2))
    places[node] = window.columns.position[series]
    if np.isfinite(places).all():
        apart: Floats = np.linalg.norm(places[:, None] - places, axis=2)
        return apart
    data, known, _, _ = scaled(window.trusted(slice(-history, None), series))
    # Each pair starts with one reading's worth of the difference between unrelated series.
    squares = np.full((count, count), 2.0)
    shared = np.ones((count, count))
    for field in np.unique(window.columns.field_id[series]):
        ours = window.columns.field_id[series] == field
        x = data[:, ours]
        seen = known[:, ours].astype(np.float64)
        pairs = np.ix_(node[ours], node[ours])
        own = (x**2).T @ seen
        squares[pairs] += own + own.T - 2 * x.T @ x
        shared[pairs] += seen.T @ seen
    return np.sqrt(squares / shared) * (1 - np.eye(count))
