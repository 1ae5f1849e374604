"""Temporal and spatial nearest neighbour values: Deng, Han, Guo and Sun, Sensors
21(5):1782, 2021.
"""

import numpy as np

from sensorgate.api import Cells, Floats, Gaps, Ints, Window
from sensorgate_plugins.imputers._masked import Line, mean, pearson, ratio, regress
from sensorgate_plugins.imputers._nearby import (
    Fitted,
    Nearby,
    TemporalOptions,
    around,
    best_k,
    predict,
    with_k,
)
from sensorgate_plugins.imputers.nearest import nearest_rows

OPEN_GAPS = (1, 4, 16)
"""The paper fits on lone lost readings.

We also fit as if this many slots had passed since the last one.
"""
SHAPES = 1 + len(OPEN_GAPS)
ASSISTANT_WINDOWS = 10
HIDE_EVERY = 3


class Blend(Fitted):
    k_s: Ints
    k_t: Ints
    lines: Floats
    spatial_share: Floats


class Tsnn(Nearby):
    """Regressions on neighbour values in space and time, blended by how well each has done.

    The values come from the nearest node, the nodes most alike in their other fields, the line
    through the two nearest readings, and the nearby slots most alike in the node's other fields. It
    uses whichever are available.
    """

    class Options(TemporalOptions, frozen=True):
        pass

    options: Options

    memory: Blend

    def start(self) -> None:
        most = self.options.neighbours
        lines = np.full((SHAPES, 4, 3), np.nan)
        self.remember(
            Blend, k_s=most, k_t=np.full(SHAPES, most), lines=lines, spatial_share=np.zeros(SHAPES)
        )

    def fit(self, window: Window, column: int, sample: Cells, readings: Floats) -> None:
        """Algorithm 1, lines 1 to 19 and its regressions, for each shape of gap."""
        memory = self.memory
        target = readings[:, None]
        sdnn = self.sdnn(window, sample)
        memory.k_s[column] = best_k(pearson(sdnn.T, target))  # eq. 38
        spatial = self.sgnn(window, sample), with_k(sdnn, memory.k_s[column])
        gaps = _as_if_lost(window, sample)
        tdnn = self.tdnn(window, gaps, self.options.reach).reshape(-1, SHAPES, len(sample))
        memory.k_t[column] = k_t = [
            best_k(each) for each in pearson(tdnn.T, target[:, None])
        ]  # eq. 39
        temporal = (
            ttnn(window, gaps, self.options.reach).reshape(SHAPES, -1),
            with_k(tdnn, np.array(k_t)),
        )
        values = np.array(np.broadcast_arrays(*spatial, *temporal))  # [4, shape, reading]
        memory.lines[column] = np.stack(
            regress(values.T, target[:, None]), axis=-1
        )  # eq. 27, 28, 30 and 31
        memory.spatial_share[column] = [
            spatial_share(values[:, shape], readings) for shape in range(SHAPES)
        ]

    def estimate(self, window: Window, gaps: Gaps) -> Floats:
        """Algorithm 1, lines 20 to 40."""
        memory = self.memory
        reach = self.options.reach
        model = (gaps.columns, _shapes(gaps))
        values = [
            self.sgnn(window, gaps),
            with_k(self.sdnn(window, gaps), memory.k_s[gaps.columns]),
            ttnn(window, gaps, reach),
            with_k(self.tdnn(window, gaps, reach), memory.k_t[model]),
        ]
        pair = in_space_and_time(np.array(values), Line(*memory.lines[model].T))
        share = memory.spatial_share[model]
        return _blend(pair, np.array([share, 1 - share]))  # eq. 34


def ttnn(window: Window, gaps: Gaps, reach: int) -> Floats:
    """Eq. 17 to 19: the line through the two nearest readings, which may lie on one side."""
    rows = around(gaps, reach)
    cells = np.arange(len(gaps))
    inside = (rows >= 0) & (rows < len(window))
    readings = np.where(inside, window.values[rows * inside, gaps.columns], np.nan)
    two = np.argsort(np.isnan(readings), axis=0, kind="stable")[:2], cells
    (near, far) = rows[two]
    (first, second) = readings[two]
    line = first + (second - first) * (gaps.rows - near) / np.where(far == near, 1, far - near)
    # Followed through a long gap the line runs away, so it stops one range beyond the readings
    # around it.
    low = np.fmin.reduce(readings)
    high = np.fmax.reduce(readings)
    limited: Floats = np.clip(line, 2 * low - high, 2 * high - low)
    return np.where(np.isnan(second), first, limited)


def in_space_and_time(values: Floats, lines: Line) -> Floats:
    """Eq. 25, 32 and 33: the spatial and the temporal estimate, from SGNN, SDNN, TTNN and TDNN as
    [4, cell].
    """
    estimates = predict(lines, values)
    return np.array([_blend(estimates[:2], lines.r2[:2]), _blend(estimates[2:], lines.r2[2:])])


def spatial_share(values: Floats, readings: Floats) -> float:
    """λ of eq. 35 to 37: the share of assistant windows in which space beats time on hidden
    readings.
    """
    hidden = np.arange(len(readings)) % HIDE_EVERY == 0
    lines = regress(values.T[~hidden], readings[~hidden, None])
    errors = (
        in_space_and_time(values[:, hidden], Line(*np.array(lines)[..., None])) - readings[hidden]
    ) ** 2
    errors = errors[:, ~np.isnan(errors).any(axis=0)]
    assistant = np.linspace(0, ASSISTANT_WINDOWS, errors.shape[1], endpoint=False).astype(int)
    space, time = (np.bincount(assistant, each)[np.unique(assistant)] for each in errors)
    return float(ratio((space <= time).sum(), (space <= time).sum() + (time <= space).sum(), 0))


def _blend(estimates: Floats, weights: Floats) -> Floats:
    """The weighted mean of what is available, even if that has no weight."""
    return mean(estimates, weights + 1e-12)


def _as_if_lost(window: Window, sample: Cells) -> Gaps:
    """The sample as gaps of each shape in turn.

    No reading is its own neighbour, or R² would always be 1.
    """
    rows = np.tile(sample.rows, SHAPES)
    columns = np.tile(sample.columns, SHAPES)
    first_lost = np.maximum(rows + 1 - np.repeat((1, *OPEN_GAPS), len(sample)), 0)
    gaps = window.gaps(Cells(first_lost, columns))
    return Gaps(
        rows, columns, gaps.before, np.where(np.arange(len(rows)) < len(sample), gaps.after, -1)
    )


def _shapes(gaps: Gaps) -> Ints:
    """The fitted shape that is most like each gap.

    Deep in a closed one, eq. 19 draws on one side as in an open one.
    """
    since = np.abs(gaps.rows - nearest_rows(gaps))
    open_shape = 1 + np.searchsorted(2 * np.array(OPEN_GAPS[:-1]), since)
    return np.where((gaps.before >= 0) & (gaps.after >= 0) & (open_shape == 1), 0, open_shape)
