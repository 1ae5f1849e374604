"""Ways of hiding readings. Masks are [slot, node, field], like a grid's values."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Bools

PATTERNS = {
    "random": "single messages, with all their fields",
    "cells": "single values; the node's other fields are lost independently",
    "disjoint": "blocks in one series at a time",
    "overlapping": "blocks in several series of one field, shifted so that they overlap",
    "outage": "blocks in all the fields of one node",
    "blackout": "blocks in every series at once",
}
Block = tuple[slice, int | slice, int | slice]
Lengths = int | tuple[int, int]
"""Slots in a block: a number, or the shortest and the longest."""


def hide(
    known: Bools, pattern: str, share: float = 0.1, length: Lengths = (4, 40), seed: int = 0
) -> Bools:
    """Choose about `share` of the `known` cells, though never in the first slot or the last.

    Disjoint blocks never share a slot, so with many series they cover less than `share`.
    """
    rng = np.random.default_rng([seed, list(PATTERNS).index(pattern)])
    slots, nodes, fields = known.shape
    hidden = np.zeros(known.shape, bool)
    if pattern in ("random", "cells"):
        hidden[1:-1] = rng.random((slots, nodes, fields if pattern == "cells" else 1))[1:-1] < share
        return hidden & known
    wanted = share * known.sum()
    count = 0
    blocks_abreast = {"disjoint": 1, "blackout": 1, "outage": nodes}.get(pattern, nodes * fields)
    for _ in range(4 * slots * blocks_abreast):  # enough tries to fill what room there is
        if count >= wanted or slots < 3:
            break
        blocks = _blocks(pattern, known, _length(length, slots, rng), rng)
        if not any(_touches(hidden, block, pattern == "disjoint") for block in blocks):
            for block in blocks:
                hidden[block] = True
                count += int(known[block].sum())
    return hidden & known


def hide_mixed(
    known: Bools,
    patterns: Sequence[str],
    share: float = 0.2,
    length: Lengths = (4, 40),
    seed: int = 0,
) -> NDArray[np.int8]:
    """Several patterns in equal parts: for each cell its pattern's index, or -1 if it stays."""
    labels = np.full(known.shape, -1, np.int8)
    for pattern in PATTERNS:  # a cell counts for the widest pattern that hides it
        if pattern in patterns:
            labels[hide(known, pattern, share / len(patterns), length, seed)] = patterns.index(
                pattern
            )
    return labels


def _length(length: Lengths, slots: int, rng: np.random.Generator) -> int:
    """Short gaps are commoner than long ones."""
    shortest, longest = (length, length) if isinstance(length, int) else length
    return min(round(shortest * (longest / shortest) ** rng.random()), slots - 2)


def _blocks(pattern: str, known: Bools, length: int, rng: np.random.Generator) -> list[Block]:
    slots, nodes, fields = known.shape
    first = int(rng.integers(1, slots - length))
    node = int(rng.integers(nodes))
    field = int(rng.integers(fields))
    rows = slice(first, first + length)
    every = slice(None)
    if pattern != "overlapping":
        shapes: dict[str, Block] = {"disjoint": (rows, node, field), "outage": (rows, node, every)}
        return [shapes.get(pattern, (rows, every, every))]
    if nodes > 1:
        series = [
            (int(each), field)
            for each in rng.choice(nodes, min(max(2, nodes // 4), 8), replace=False)
        ]
    else:
        series = [(0, int(each)) for each in rng.choice(fields, min(2, fields), replace=False)]
    starts = np.minimum(
        first + np.arange(len(series)) * (length // 2) // max(len(series) - 1, 1),
        slots - length - 1,
    )
    return [
        (slice(start, start + length), *where)
        for start, where in zip(starts.tolist(), series, strict=True)
    ]


def _touches(hidden: Bools, block: Block, any_series: bool) -> bool:
    """Blocks that touched would be one longer gap."""
    rows = slice(block[0].start - 1, block[0].stop + 1)
    return bool((hidden[rows] if any_series else hidden[rows, block[1], block[2]]).any())
