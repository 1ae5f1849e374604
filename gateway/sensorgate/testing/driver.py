"""Calls a plugin slot by slot, as the host does, and lets every failure through."""

from dataclasses import replace

import numpy as np

from sensorgate.api import (
    Aggregator,
    Cells,
    Estimates,
    Gaps,
    Imputer,
    Kind,
    Outlier,
    Plugin,
    Span,
    Status,
    Window,
)
from sensorgate.api.arrays import read_only
from sensorgate.plugin_host.answers import aggregates_of
from sensorgate.plugin_host.verdicts import verdicts_of
from sensorgate.testing.scenarios import Scenario

FIRST_SLOT = 29_500_000
_SPAN = 5


def drive(plugin: Plugin, scenario: Scenario, slots: range) -> None:
    columns = None
    for slot in slots:
        width = scenario.values.shape[1]
        if scenario.joining:
            width = min(width, 1 + slot // 4)
        if columns is None or len(columns) != width:
            columns = scenario.columns(width)
            plugin.memory.resize(width)
        values = scenario.values[max(0, slot - scenario.window + 1) : slot + 1, :width]
        window = Window.of(values, columns, slot=FIRST_SLOT + slot)
        status = window.status.copy()
        _call(plugin, replace(window, resolution=read_only(np.full(width, 0.01))))
        same_values = np.array_equal(window.values, values, equal_nan=True)
        if not (same_values and np.array_equal(window.status, status)):
            raise AssertionError("it changed the window that it was given")


def _call(plugin: Plugin, window: Window) -> None:
    if isinstance(plugin, Outlier):
        columns = np.flatnonzero(window.status[-1] == Status.MEASURED)
        rows = np.full(len(columns), len(window) - 1)
        verdicts_of(plugin, window, Cells(read_only(rows), read_only(columns)))
    elif isinstance(plugin, Imputer):
        plugin.learn(window)
        if len(gaps := _due(window)):
            _check_estimates(plugin.impute(window, gaps), len(gaps))
    elif isinstance(plugin, Aggregator):
        aggregates_of(plugin, _last_span(window))


def _last_span(window: Window) -> Span:
    values = window.values[-_SPAN:]
    end = (window.slot + 1) * window.period
    start = end - len(values) * window.period

    def published(row: int, column: int) -> float | None:
        return None if row < 0 or np.isnan(values[row, column]) else float(values[row, column])

    return Span(start, end, values, window.status[-_SPAN:], window, published=published)


def _due(window: Window) -> Gaps:
    """The gaps of the newest slot, and those that it ends."""
    estimated = (window.columns.kind == Kind.GAUGE) & ~window.columns.on_change
    gaps = window.gaps(Cells(*np.nonzero(np.isnan(window.values) & estimated)))
    gaps = gaps[(gaps.rows == len(window) - 1) | (gaps.after == len(window) - 1)]
    return Gaps(*map(read_only, (gaps.rows, gaps.columns, gaps.before, gaps.after)))


def _check_estimates(answer: object, count: int) -> None:
    parts = [
        np.asarray(part, float) for part in (answer if isinstance(answer, Estimates) else [answer])
    ]
    for part in parts:
        if part.shape != (count,):
            raise AssertionError(f"impute() gave the shape {part.shape} for {count} cells")
    if np.isinf(parts[0]).any():
        raise AssertionError("impute() gave an infinite estimate; give NaN to decline")
    if len(parts) > 1 and (parts[1] > parts[2]).any():
        raise AssertionError("impute() gave an interval whose low is above its high")
