"""Several degrees of loss in one run of the engine, mixed so that each meets the same weather."""

from collections.abc import Sequence

import numpy as np

from sensorgate.api import Bools
from sensorgate.evaluation import Grid

TURN = 48
"""Slots under one loss rate."""


def at_random(grid: Grid, shares: Sequence[float], warm_up: int, seed: int) -> list[Bools]:
    """A mask of single values for each share. The shares take turns."""
    rows = np.arange(len(grid.values))[:, None, None]
    chance = np.random.default_rng(seed).random(grid.values.shape)
    open_to_loss = grid.known & (rows >= warm_up) & (rows < rows.max())
    return [
        open_to_loss & (rows // TURN % len(shares) == at) & (chance < share)
        for at, share in enumerate(shares)
    ]


def outages(
    grid: Grid, lengths: Sequence[int], share: float, warm_up: int, seed: int
) -> list[Bools]:
    """A mask of whole nodes' outages for each length. Together they hide about `share`, in equal parts."""
    random, (slots, nodes, _) = np.random.default_rng(seed), grid.values.shape
    masks = np.zeros((len(lengths), *grid.values.shape), bool)
    wanted = share * (slots - warm_up) * nodes / len(lengths)
    for at, length in sorted(
        enumerate(lengths), key=lambda each: -each[1]
    ):  # the long ones first, while there is room
        while masks[at, :, :, 0].sum() < wanted:
            first, node = random.integers(warm_up, slots - length), random.integers(nodes)
            if not masks[:, first - 1 : first + length + 1, node].any():
                masks[at, first : first + length, node] = True
    return list(masks & grid.known)
