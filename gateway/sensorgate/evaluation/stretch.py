"""Chooses the part of a long recording that methods are compared on."""

import math
from collections.abc import Sequence

import numpy as np

from sensorgate.config import StreamConfig
from sensorgate.contracts.errors import UserError
from sensorgate.evaluation.grid import Grid
from sensorgate.evaluation.loading import to_grid
from sensorgate.tables.readings import Readings

MIN_SLOTS = 20


def choose_stretch(
    readings: Readings,
    stream: StreamConfig,
    span: tuple[float, float] = (-math.inf, math.inf),
    slots: int | None = None,
    series: int | None = None,
    fields: Sequence[str] = (),
    nodes: Sequence[str] = (),
) -> Grid:
    """The `slots` within `span` that hold the most rows, on as many nodes as have `series`."""
    start = max(span[0], readings.first)
    end = min(span[1], math.nextafter(readings.last, math.inf))
    if slots and end - start > slots * stream.period:
        start = _busiest(readings, start, end, slots * stream.period)
        end = min(end, start + slots * stream.period)
    if next(readings.rows(start, end), None) is None:
        raise UserError("the recording holds no readings in the chosen span")
    grid = to_grid(readings.rows(start, end), stream, fields, nodes).select(slice(slots))
    if len(grid.values) < MIN_SLOTS:
        raise UserError(
            f"at least {MIN_SLOTS} slots of {stream.period} are needed, "
            f"and there are {len(grid.values)}"
        )
    return _fewer_nodes(grid, series) if series and not nodes else grid


def _busiest(readings: Readings, start: float, end: float, length: float, parts: int = 20) -> float:
    step = length / parts
    numbers, counts = np.array(readings.counts(step)).T
    times = readings.first + numbers * step
    totals = np.concatenate([[0], np.cumsum(counts)])
    rows = totals[np.searchsorted(numbers, numbers + parts)] - totals[:-1]
    rows[(times + step <= start) | (times >= end)] = -1
    return max(start, min(float(times[rows.argmax()]), end - length))


def _fewer_nodes(grid: Grid, series: int) -> Grid:
    """Those that reported most. With positions, those around the first, as neighbours help."""
    known = grid.known
    order = np.argsort(-known.sum(axis=(0, 2)), kind="stable")
    places = np.array([grid.stream.places.get(node, (np.nan, np.nan)) for node in grid.nodes])
    order = order[np.argsort(np.hypot(*(places[order] - places[order[0]]).T), kind="stable")]
    count = max(
        1, int(np.searchsorted(np.cumsum(known.any(axis=0).sum(axis=1)[order]), series, "right"))
    )
    return grid.select(nodes=[grid.nodes[at] for at in sorted(order[:count])])
