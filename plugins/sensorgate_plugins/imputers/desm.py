"""Data estimation using a statistical model: eq. 8 and 9 of the `tsnn` paper."""

import numpy as np

from sensorgate.api import Cells, Floats, Gaps, Window
from sensorgate_plugins.imputers._masked import pearson, ratio
from sensorgate_plugins.imputers._nearby import (
    MOST_GAIN,
    Fitted,
    Nearby,
    NearbyOptions,
    first_known,
    read,
)
from sensorgate_plugins.imputers.nearest import nearest_rows


class Likeness(Fitted):
    alpha: Floats


class Desm(Nearby):
    """The reading nearest in time, moved with the nearest node as far as the two correlate.

    A neighbour is passed over when its reading has the other sign, or is under a quarter of the
    series' own.
    """

    class Options(NearbyOptions, frozen=True):
        pass

    memory: Likeness

    def start(self) -> None:
        self.remember(Likeness, alpha=np.full(self.options.neighbours, np.nan))

    def fit(self, window: Window, column: int, sample: Cells, readings: Floats) -> None:
        theirs = read(window, sample.rows, self.peers(window, sample))
        self.memory.alpha[column] = pearson(theirs.T, readings[:, None])  # eq. 9

    def estimate(self, window: Window, gaps: Gaps) -> Floats:
        then = nearest_rows(gaps)
        peers = self.peers(window, gaps)
        alpha = self.memory.alpha[gaps.columns].T
        own = np.where(then >= 0, window.values[then, gaps.columns], np.nan)
        theirs = read(window, then, peers)
        theirs_now = read(window, gaps.rows, peers)
        # Eq. 8 multiplies the neighbour's change by the ratio of the two readings, which has no
        # bound near zero.
        gain = ratio(own * np.sign(theirs), np.abs(theirs))
        gain[(gain < 0) | (gain > MOST_GAIN)] = np.nan
        return first_known((1 - alpha) * own + alpha * gain * theirs_now)  # eq. 8
