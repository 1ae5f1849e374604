"""The support degree, which the detector `support` and the aggregator `sdaf` share.

Equations are those of Wan, Xiong, Hu, Wang and Shang, EURASIP JWCN 2019:59.
"""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from sensorgate import api
from sensorgate.api import Bools, Floats, Ints, Window, option
from sensorgate_plugins.imputers._masked import FEWEST_PAIRS, deviation, mean, median, ratio
from sensorgate_plugins.imputers._turns import gauges

MAJORITY = 3
"""The fewest nodes among which one can be outvoted."""
FAR = 6
"""Two levels this many usual differences apart give each other half their support."""
SWING_SHARE = 0.1
SWING_SAMPLES = 64
MAD_TO_DEVIATION = 1.4826


class SupportOptions(api.Options, frozen=True):
    threshold: Annotated[
        float, option("The least support that is normal: the paper's ζ", ge=0, le=1)
    ] = 0.6
    slots: Annotated[
        int, option("Slots over which nodes are compared: the paper's m", ge=FEWEST_PAIRS, le=2000)
    ] = 16


def by_field(window: Window) -> Iterator[Ints]:
    """The gauges of each field."""
    columns = np.flatnonzero(gauges(window))
    fields = window.columns.field_id[columns]
    return (columns[fields == field] for field in np.unique(fields))


def tolerance(window: Window, columns: Ints, block: Floats) -> float:
    """How much these nodes may move and count as flat: by their precision, noise or swing."""
    noise = median(median(np.abs(np.diff(block, axis=0, prepend=np.nan))))
    swing = median(
        deviation(window.trusted(slice(None, None, len(window) // SWING_SAMPLES + 1), columns))
    )
    return float(
        np.nanmax(
            np.array([median(window.resolution[columns]), 2 * noise, SWING_SHARE * swing, 1e-12])
        )
    )


def support_matrix(block: Floats, flat: float) -> Floats:
    """Eq. 13 and 14, for readings [slot, node]: how far each pair agrees; NaN if never both read.

    Adding `flat` squared to the covariance and both variances defines the correlation of flat
    series: two support each other fully, and one gets none from a node that moves.
    """
    levels = mean(block)
    known = (~np.isnan(block)).astype(np.float64)
    centred = np.where(known, block - levels, 0)
    share = ratio(1, known.T @ known)
    means = centred.T @ known * share  # [i, j]: of node i, over the slots that j has too
    variances = np.maximum((centred**2).T @ known * share - means**2, 0) + flat * flat
    covariance = centred.T @ centred * share - means * means.T + flat * flat
    correlation = ratio(covariance, np.sqrt(variances * variances.T))
    return correlation * _closeness(levels[:, None] + means, flat)


def support_degree(matrix: Floats, among: Bools | bool = True) -> Floats:
    """Eq. 15: a node's mean support from `among[:, node]`, itself included; NaN if too few."""
    given = np.where(among, matrix, np.nan)
    return np.where((~np.isnan(given)).sum(axis=0) >= MAJORITY, mean(given), np.nan)


def _closeness(levels: Floats, flat: float) -> Floats:
    """What correlation is blind to: 1 for levels that differ as usual, and 0 far beyond."""
    own = np.diagonal(levels)
    usual = np.fmax(MAD_TO_DEVIATION * median(np.abs(own - median(own))), flat)
    return ratio(1, 1 + ((levels - levels.T) / (FAR * usual)) ** 4)
