"""The neighbours in space and time that `tsnn` and its baselines share.

Equations are those of Deng, Han, Guo and Sun, Sensors 21(5):1782, 2021.
"""

from abc import abstractmethod
from typing import Annotated, Any

import numpy as np

from sensorgate import api
from sensorgate.api import Cells, Columns, Floats, Gaps, Imputer, Ints, Memory, Window, option
from sensorgate_plugins.imputers._masked import FEWEST_PAIRS, Line, deviation, mean, pearson, ratio
from sensorgate_plugins.imputers._turns import NEVER, due, gauges, still_there

MOST_GAIN = 4
"""The most that a neighbour's change is multiplied by.

One that was nearly flat would blow the estimate up.
"""
MOST_CELLS = 256
"""Estimated at once, each with its neighbours' every field."""


class NearbyOptions(api.Options, frozen=True):
    neighbours: Annotated[
        int, option("The most neighbours; the best number is chosen up to it", ge=1, le=100)
    ] = 10
    history: Annotated[
        int, option("Latest readings of a series to fit on", ge=FEWEST_PAIRS, le=2000)
    ] = 120
    refit: Annotated[int, option("Slots between fits of a series", ge=1)] = 60


class TemporalOptions(NearbyOptions, frozen=True):
    reach: Annotated[
        int, option("Slots on each side of a gap in which to seek neighbours", ge=2, le=500)
    ] = 30


class Layout:
    """Which gauges share a node, and which a field. -1 stands for no column."""

    def __init__(self, window: Window) -> None:
        self.columns: Columns = window.columns
        node = self.columns.node_id
        field = self.columns.field_id
        gauge = np.flatnonzero(gauges(window))
        self.column_of = np.full((node.max(initial=0) + 1, field.max(initial=0) + 1), -1)
        self.column_of[node[gauge], field[gauge]] = gauge
        most = (self.column_of >= 0).sum(axis=1).max()
        own = np.sort(self.column_of, axis=1)[:, ::-1][node, :most]
        self.siblings = np.sort(np.where(own == np.arange(len(node))[:, None], -1, own), axis=1)[
            :, 1:
        ]
        """[column, n]: the node's other gauges."""

    def counterparts(self, columns: Ints, on: Ints) -> Ints:
        """The columns with the fields of `columns` on the nodes of `on`."""
        found = self.column_of[self.columns.node_id[on], self.columns.field_id[columns]]
        return np.where((columns >= 0) & (on >= 0), found, -1)


class Fitted(Memory):
    """What every one of these methods keeps for each series. Their options size the arrays."""

    fitted: Ints
    """The slot of the last fit."""
    scale: Floats
    peers: Ints


class WithK(Fitted):
    k: Ints
    """How many neighbours have served best."""


class Nearby(Imputer):
    """Fits each series in its turn, on its latest readings, and keeps its spatial neighbours G in
    order.
    """

    options: NearbyOptions
    memory: Fitted
    _layout: Layout | None = None

    def remember(self, kind: type[Fitted], **model: Any) -> None:
        """Declare what `fit` keeps for each series."""
        self.memory = kind(
            fitted=NEVER, scale=np.nan, peers=np.full(self.options.neighbours, -1), **model
        )

    @abstractmethod
    def fit(self, window: Window, column: int, sample: Cells, readings: Floats) -> None:
        """Fit one series on some of its readings: the paper's U_sample."""

    @abstractmethod
    def estimate(self, window: Window, gaps: Gaps) -> Floats:
        """As `impute`, for a bounded number of cells."""

    def learn(self, window: Window) -> None:
        columns = due(window, self.memory.fitted, self.options.refit)
        if len(columns):
            self.memory.scale[:] = np.fmax(
                deviation(window.trusted(slice(-self.options.history, None))), window.resolution
            )
        for column in columns:
            series = window.trusted(columns=column)
            rows = np.flatnonzero(~np.isnan(series))[-self.options.history :]
            self.memory.fitted[column] = window.slot
            if len(rows) >= FEWEST_PAIRS:
                self.memory.peers[column] = self._rank_peers(window, column, rows)
                self.fit(window, column, Cells(rows, np.full(len(rows), column)), series[rows])

    def impute(self, window: Window, gaps: Gaps) -> Floats:
        estimates = np.empty(len(gaps))
        for first in range(0, len(gaps), MOST_CELLS):
            some = slice(first, first + MOST_CELLS)
            estimates[some] = self.estimate(window, gaps[some])
        return estimates

    def layout(self, window: Window) -> Layout:
        if self._layout is None or self._layout.columns is not window.columns:
            self._layout = Layout(window)
        return self._layout

    def peers(self, window: Window, cells: Cells) -> Ints:
        """[neighbour, cell]: the same field on other nodes, nearest first."""
        return still_there(
            window, self.memory.peers[cells.columns].T, self.memory.fitted[cells.columns]
        )

    def sgnn(self, window: Window, cells: Cells) -> Floats:
        """Eq. 10 and 12: the reading of the nearest neighbour that has one."""
        return first_known(read(window, cells.rows, self.peers(window, cells)))

    def sdnn(self, window: Window, cells: Cells) -> Floats:
        """Eq. 14, as [k - 1, cell]: the k neighbours that are most alike in the node's other
        fields.
        """
        layout = self.layout(window)
        peers = self.peers(window, cells)
        siblings = layout.siblings[cells.columns].T[:, None]
        theirs = read(window, cells.rows, layout.counterparts(siblings, peers))
        return self._by_data_distance(window, cells, theirs, read(window, cells.rows, peers))

    def tdnn(self, window: Window, gaps: Gaps, reach: int) -> Floats:
        """Eq. 21, as [k - 1, cell]: the k slots around the gap that are most alike in the node's
        other fields.
        """
        rows = around(gaps, reach)
        then = read(window, rows, self.layout(window).siblings[gaps.columns].T[:, None])
        return self._by_data_distance(window, gaps, then, read(window, rows, gaps.columns))

    def _by_data_distance(
        self, window: Window, cells: Cells, others: Floats, values: Floats
    ) -> Floats:
        """Eq. 16 and 23, from the neighbours' other fields [field, neighbour, cell] and values
        [neighbour, cell].
        """
        siblings = self.layout(window).siblings[cells.columns].T[:, None]
        differences = (others - read(window, cells.rows, siblings)) * ratio(
            1, self.memory.scale[siblings]
        )
        distance = np.where(np.isnan(values), np.nan, np.sqrt(mean(differences**2)))
        nearest = (
            np.argsort(distance, axis=0, kind="stable")[: self.options.neighbours],
            np.arange(len(cells)),
        )
        distance = distance[nearest]
        # The paper gives the Gaussian no width. The neighbours' mean distance makes it free of
        # units.
        kernel = np.where(
            np.isnan(distance), np.nan, np.exp(-0.5 * ratio(distance, mean(distance), 0) ** 2)
        )
        return running_means(values[nearest], kernel)

    def _rank_peers(self, window: Window, column: int, rows: Ints) -> Ints:
        """By distance, and by correlation where positions are unknown. Padded with -1."""
        columns = window.columns
        others = self.layout(window).column_of[:, columns.field_id[column]]
        others = others[(others >= 0) & (others != column)]
        correlation = pearson(
            window.trusted(rows[:, None], others), window.values[rows, column, None]
        )
        distance = np.hypot(*(columns.position[others] - columns.position[column]).T)
        order = np.lexsort((-correlation, distance))
        best = others[order[~np.isnan(correlation[order])]][: self.options.neighbours]
        return np.append(best, np.full(self.options.neighbours - len(best), -1))


class BestK(Nearby):
    """A baseline with one estimate for each number of neighbours.

    It uses the number with the least error.
    """

    @abstractmethod
    def by_k(self, window: Window, gaps: Gaps) -> Floats:
        """[k - 1, cell]: the estimates from k neighbours."""

    memory: WithK

    def start(self) -> None:
        self.remember(WithK, k=self.options.neighbours)

    def fit(self, window: Window, column: int, sample: Cells, readings: Floats) -> None:
        errors = mean((self.by_k(window, window.gaps(sample)) - readings).T ** 2)
        self.memory.k[column] = best_k(-errors)

    def estimate(self, window: Window, gaps: Gaps) -> Floats:
        return with_k(self.by_k(window, gaps), self.memory.k[gaps.columns])


def read(window: Window, rows: Ints, columns: Ints) -> Floats:
    """Trusted readings; NaN for column -1 and for rows outside the window."""
    inside = (rows >= 0) & (rows < len(window))
    return np.where(inside & (columns >= 0), window.trusted(rows * inside, columns), np.nan)


def around(gaps: Gaps, reach: int) -> Ints:
    """[n, cell]: `reach` rows outwards from each end of the gap, nearest first.

    Those of an open end are negative.
    """
    outwards = np.arange(reach)[:, None]
    rows = np.vstack([gaps.before - outwards, np.where(gaps.after >= 0, gaps.after + outwards, -1)])
    return np.take_along_axis(
        rows, np.argsort(np.abs(rows - gaps.rows), axis=0, kind="stable"), axis=0
    )


def predict(lines: Line, values: Floats) -> Floats:
    """Eq. 5 and 25; NaN for a line that is too steep to trust."""
    return np.where(np.abs(lines.beta) <= MOST_GAIN, lines.alpha + lines.beta * values, np.nan)


def first_known(values: Floats) -> Floats:
    """The first number in each column."""
    first: Floats = values[np.isnan(values).argmin(axis=0), np.arange(values.shape[1])]
    return first


def running_means(values: Floats, weights: Floats) -> Floats:
    """[k - 1, cell]: the weighted mean of the first k values.

    Those that are NaN, or weigh NaN, add nothing.
    """
    weighted = values * weights
    known = ~np.isnan(weighted)
    return ratio(
        np.where(known, weighted, 0).cumsum(axis=0), np.where(known, weights, 0).cumsum(axis=0)
    )


def best_k(merit: Floats) -> int:
    """The smallest k with the highest merit, or the largest if none could be judged."""
    return len(merit) if np.isnan(merit).all() else int(np.nanargmax(merit)) + 1


def with_k(by_k: Floats, k: Ints | int) -> Floats:
    chosen: Floats = by_k[np.minimum(k, len(by_k)) - 1, np.arange(by_k.shape[1])]
    return chosen
