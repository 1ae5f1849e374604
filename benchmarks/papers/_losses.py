"""Several degrees of loss in one run, mixed so that each meets the same weather."""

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
    """A mask of whole nodes' outages for each length. They hide equal parts of `share`."""
    random = np.random.default_rng(seed)
    slots, nodes, _ = grid.values.shape
    masks = np.zeros((len(lengths), *grid.values.shape), bool)
    wanted = share * (slots - warm_up) * nodes / len(lengths)
    # The long ones first, while there is room.
    for at, length in sorted(enumerate(lengths), key=lambda each: -each[1]):
        while masks[at, :, :, 0].sum() < wanted:
            first = random.integers(warm_up, slots - length)
            node = random.integers(nodes)
            if not masks[:, first - 1 : first + length + 1, node].any():
                masks[at, first : first + length, node] = True
    return list(masks & grid.known)
