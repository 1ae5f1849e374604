"""Applying k-nearest neighbour estimation: eq. 4 to 7 of the `tsnn` paper."""

from typing import Annotated

import numpy as np

from sensorgate.api import Cells, Floats, Gaps, Window, option
from sensorgate_plugins.imputers._masked import Line, regress
from sensorgate_plugins.imputers._nearby import (
    BestK,
    NearbyOptions,
    WithK,
    predict,
    read,
    running_means,
)


class Lines(WithK):
    lines: Floats


class Ake(BestK):
    """A regression on each of the nearest nodes that are reporting, averaged by R²."""

    class Options(NearbyOptions, frozen=True):
        # A line between two nodes' levels soon goes out of date, and is cheap to fit.
        refit: Annotated[int, option("Slots between fits of a series", ge=1)] = 10

    memory: Lines

    def start(self) -> None:
        self.remember(
            Lines, k=self.options.neighbours, lines=np.full((self.options.neighbours, 3), np.nan)
        )

    def fit(self, window: Window, column: int, sample: Cells, readings: Floats) -> None:
        theirs = read(window, sample.rows, self.peers(window, sample))
        self.memory.lines[column] = np.transpose(regress(theirs.T, readings[:, None]))  # eq. 7
        super().fit(window, column, sample, readings)

    def by_k(self, window: Window, gaps: Gaps) -> Floats:
        lines = Line(*self.memory.lines[gaps.columns].T)
        estimates = predict(lines, read(window, gaps.rows, self.peers(window, gaps)))
        reporting_first = (
            np.argsort(np.isnan(estimates) | (lines.r2 == 0), axis=0, kind="stable"),
            np.arange(len(gaps)),
        )
        return running_means(estimates[reporting_first], lines.r2[reporting_first])  # eq. 4 and 6
