"""Focalised k-nearest neighbours: Almeida et al., Pattern Analysis and Applications, 2024.

Sections are the paper's.
"""

from typing import Annotated

import numpy as np

from sensorgate.api import Bools, Duration, Floats, Gaps, Imputer, Ints, Memory, Window, option
from sensorgate_plugins.imputers._masked import spearman
from sensorgate_plugins.imputers._similar import (
    SearchOptions,
    average_nearest,
    batches,
    distances,
    scaled,
)
from sensorgate_plugins.imputers._turns import NEVER, due, gauges, still_there

HOUR = 3600
RANKED_SLOTS = 300
"""Enough to know a correlation to about 0.05."""


class Related(Memory):
    fitted: Ints
    related: Ints
    filled: Floats


class Fknn(Imputer):
    """The series' mean over the k slots most alike in related series and in its own past.

    Related series are those whose Spearman correlation with it passes a threshold. Series with the
    fewest gaps are filled first, and then serve the others.
    """

    class Options(SearchOptions, frozen=True):
        threshold: Annotated[float, option("Absolute Spearman correlation to pass", ge=0, le=1)] = (
            0.5
        )
        related: Annotated[int, option("The most related series to use", ge=1, le=1000)] = 40
        lags: Annotated[
            tuple[Duration, ...], option("How far back the series' own readings are compared")
        ] = (
            Duration(HOUR),
            Duration(24 * HOUR),
            Duration(168 * HOUR),
        )
        refit: Annotated[int, option("Slots between choices of the related series", ge=1)] = 120

    options: Options

    memory: Related

    def start(self) -> None:
        self._lags = sorted({max(round(lag / self.stream.period), 1) for lag in self.options.lags})
        # `filled` is a ring, by slot, of what the last fit put in the gaps.
        self.memory = Related(
            fitted=NEVER,
            related=np.full(self.options.related, -1),
            filled=np.full(self.stream.window, np.nan),
        )

    def learn(self, window: Window) -> None:
        """Algorithm 1 over the whole window, for the series whose turn it is."""
        columns = due(window, self.memory.fitted, self.options.refit)
        if not len(columns):
            return
        table = window.trusted()
        for column in columns:
            self.memory.related[column] = self._choose_related(window, table, column)
            self.memory.fitted[column] = window.slot
        kept = np.arange(window.first_slot, window.slot + 1)[-self.stream.window :]
        for column, series in self._complete(
            window, columns, np.arange(len(window)), others_too=False
        ).items():
            estimates = np.where(np.isnan(table[:, column]), series, np.nan)
            self.memory.filled[column, kept % self.stream.window] = estimates[-len(kept) :]

    def impute(self, window: Window, gaps: Gaps) -> Floats:
        estimates = np.full(len(gaps), np.nan)
        columns = np.unique(gaps.columns)
        for column, series in self._complete(
            window, columns, np.unique(gaps.rows), others_too=True
        ).items():
            asked = gaps.columns == column
            estimates[asked] = series[gaps.rows[asked]]
        return estimates

    def _choose_related(self, window: Window, table: Floats, column: int) -> Ints:
        """Section 3.3: the series whose correlation passes the threshold, strongest first, padded
        with -1.
        """
        known = np.flatnonzero(~np.isnan(table[:, column]))
        sample = table[known[:: len(known) // RANKED_SLOTS + 1]]
        strength = np.where(gauges(window), np.abs(spearman(sample, sample[:, [column]])), 0)
        strength[column] = 0
        best = np.argsort(-strength, kind="stable")[: self.options.related]
        best = best[strength[best] > self.options.threshold]
        return np.pad(best, (0, self.options.related - len(best)), constant_values=-1)

    def _complete(
        self, window: Window, columns: Ints, rows: Ints, others_too: bool
    ) -> dict[int, Floats]:
        """Algorithm 1: `columns` with their gaps in `rows` filled.

        The series related to them take their turns in between, with their gaps as their last fit
        filled them, or with `others_too` filled afresh in `rows`.
        """
        related = still_there(window, self.memory.related, self.memory.fitted[:, None])
        used = np.setdiff1d(np.append(related[columns], columns), [-1])
        table = window.trusted(columns=used)
        features = scaled(table)
        missing = np.isnan(table)
        low = np.fmin.reduce(table, axis=0)
        high = np.fmax.reduce(table, axis=0)
        earlier = self._filled_earlier(window, used)
        completed: dict[int, Floats] = {}
        for at in np.argsort(missing.sum(axis=0), kind="stable"):
            column = int(used[at])
            series = np.where(missing[:, at], earlier[at], table[:, at])
            wanted = rows[missing[rows, at]]
            if len(wanted) and (others_too or column in columns):
                focus = self._focus(features, np.isin(used, related[column]), at)
                for batch in batches(wanted, len(window)):
                    series[batch] = average_nearest(
                        distances(focus[batch], focus), table[:, at], self.options
                    )
            if high[at] > low[at]:
                features[:, at] = (series - low[at]) / (high[at] - low[at])
            if column in columns:
                completed[column] = series
                if len(completed) == len(columns):
                    break
        return completed

    def _focus(self, features: Floats, related: Bools, at: int) -> Floats:
        """Section 3.1: the related series, and the series itself at each lag that the window
        reaches.
        """
        lags = [lag for lag in self._lags if lag < len(features)]
        past = np.full((len(features), len(lags)), np.nan)
        for place, lag in enumerate(lags):
            past[lag:, place] = features[:-lag, at]
        return np.hstack([features[:, related], past])

    def _filled_earlier(self, window: Window, columns: Ints) -> Floats:
        """[column, row]: what each series' last fit put in its gaps; NaN elsewhere."""
        slots = np.arange(window.first_slot, window.slot + 1)
        fitted = self.memory.fitted[columns, None]
        kept = (slots <= fitted) & (slots > fitted - self.stream.window)
        return np.where(kept, self.memory.filled[columns][:, slots % self.stream.window], np.nan)
