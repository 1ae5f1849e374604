"""Faults of the kinds that sensors have, put into sound readings."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sensorgate.api import Floats
from sensorgate.evaluation.masks import Lengths

FAULTS = {
    "spike": "one reading is far off",
    "stuck": "the last reading is repeated",
    "noise": "random error is added",
    "offset": "a constant is added",
    "drift": "an error grows from nothing",
}
SPIKE_WEIGHT = 0.3
"""Against 1 for each other kind, since a spike takes one reading and an episode many."""


def inject(
    values: Floats,
    faults: Sequence[str] = tuple(FAULTS),
    share: float = 0.03,
    length: Lengths = (40, 120),
    size: tuple[float, float] = (2.0, 5.0),
    start: int = 0,
    seed: int = 0,
) -> tuple[Floats, NDArray[np.int8]]:
    """Corrupt about `share` of the readings from slot `start` on, by `size` times their spread.

    Returns the new values, and for each cell its fault's index, or -1 if it is sound.
    """
    rng = np.random.default_rng(seed)
    sound = values.reshape(len(values), -1)
    faulty = sound.copy()
    labels = np.full(sound.shape, -1, np.int8)
    known = ~np.isnan(sound)
    series = [column[~np.isnan(column)] for column in sound.T]
    spreads = np.array(list(map(_spread, series)))
    decimals = list(map(_decimals, series))
    usable = known & (spreads > 0) & (np.arange(len(sound)) >= max(start, 1))[:, None]
    weights = np.array([SPIKE_WEIGHT if fault == "spike" else 1.0 for fault in faults])
    places = np.argwhere(usable)
    for label in np.argsort(weights)[::-1]:  # episodes first, while there is room for them
        wanted = share * len(places) * weights[label] / weights.sum()
        for first, column in places[rng.permutation(len(places))]:
            if wanted <= 0:
                break
            span = (
                1
                if faults[label] == "spike"
                else int(rng.integers(np.min(length), np.max(length) + 1))
            )
            rows = first + np.flatnonzero(known[first : first + span, column])
            if (
                first + span >= len(sound)
                or (labels[max(first - 2, 0) : first + span + 2, column] >= 0).any()
            ):
                continue
            amount = spreads[column] * rng.uniform(*size) * rng.choice((-1, 1))
            changed = _corrupted(faults[label], sound[rows, column], amount, rng)
            faulty[rows, column] = changed.round(decimals[column])
            labels[rows, column] = label
            wanted -= len(rows)
    labels[faulty == sound] = -1  # a stuck value that happens to be right is no fault
    return faulty.reshape(values.shape), labels.reshape(values.shape)


def _corrupted(fault: str, readings: Floats, amount: float, rng: np.random.Generator) -> Floats:
    if fault == "stuck":
        return np.full(len(readings), readings[0])
    if fault == "noise":
        return readings + rng.normal(0, abs(amount) / 3, len(readings))
    return readings + (amount * np.linspace(0, 1, len(readings)) if fault == "drift" else amount)


def _spread(readings: Floats) -> float:
    """The standard deviation, were the series normal; its own faults do not move it."""
    return float(np.ptp(np.percentile(readings, [25, 75])) / 1.349) if len(readings) >= 20 else 0.0


def _decimals(readings: Floats) -> int:
    """A fault must not give itself away by its digits."""
    return next((places for places in range(8) if (readings.round(places) == readings).all()), 8)
