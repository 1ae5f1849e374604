"""Count, mean, extremes and deviation."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np

from sensorgate.api import Aggregate, Aggregator, Floats, Kind, Span, Status

MAX_STATES = 32
_NEW_METER = 0.1  # of the old total; a fall to below this is a start from zero
_DIGITS = 12  # that survive the adding of floats
Figures = dict[str, Any]


class Summary(Aggregator):
    """Count, mean, minimum, maximum, deviation and share estimated, for each node and field.

    Every slot weighs the same, so the mean of an on-change series is weighted by time. `min` and
    `max` take in every reading, also where several share a slot. A replaced reading counts as its
    estimate, but if it was replaced as a spike and lies beyond the extremes, it is given as
    `replaced_min` or `replaced_max`. `statuses` counts the slots by status, and `without_suspect`
    repeats the figures where suspect readings change them.

    An angle gets a circular mean and deviation. A counter gets `first`, `last` and `increase`, from
    confirmed totals alone. An amount, such as the rain in each interval, gets its `sum`. A state
    gets the `share` of time in each value, and an event how many slots had each value.
    """

    def aggregate(self, span: Span) -> Iterator[Aggregate]:
        columns = span.window.columns
        tallies = [(span.status == status).sum(axis=0) for status in range(len(Status.NAMES))]
        suspect = span.status == Status.SUSPECT
        figures = _figures(span, span.values)
        trusted = figures
        if suspect.any():
            trusted = _figures(span, np.where(suspect, np.nan, span.values))
        guessed = (span.status == Status.IMPUTED) | (span.status == Status.REPLACED)
        estimated = (guessed & ~np.isnan(span.values)).sum(axis=0).tolist()
        spikes = _spikes(span, figures)
        nodes: dict[str, Figures] = {}
        for column in np.flatnonzero(span.status.any(axis=0)).tolist():
            summary = (figures[column] or _states(span, column)) | spikes.get(column, {})
            summary["estimated"] = round(estimated[column] / max(summary["count"], 1), 4)
            summary["statuses"] = {
                name: int(tally[column])
                for name, tally in zip(Status.NAMES[1:], tallies[1:], strict=True)
                if tally[column]
            }
            if trusted[column] != figures[column]:
                summary["without_suspect"] = trusted[column]
            nodes.setdefault(columns.node[column], {})[columns.field[column]] = summary
        for node, fields in nodes.items():
            yield Aggregate({"fields": fields}, node)


def _figures(span: Span, values: Floats) -> list[Figures | None]:
    """By column; None for states and events."""
    columns = span.window.columns
    known = ~np.isnan(values)
    count = known.sum(axis=0)
    share = known / np.maximum(count, 1)
    mean = (np.where(known, values, 0) * share).sum(axis=0)
    deviation = np.sqrt((np.where(known, values - mean, 0) ** 2 * share).sum(axis=0))
    least = np.fmin.reduce(values, axis=0)
    most = np.fmax.reduce(values, axis=0)
    deviation[least == most] = 0
    # A held amount did not fall again.
    total = np.where(known & (span.status != Status.HELD), values, 0).sum(axis=0)
    for cell in span.several:
        if known[cell.row, cell.column] and columns.kind[cell.column] == Kind.GAUGE:
            least[cell.column] = min(least[cell.column], cell.least)
            most[cell.column] = max(most[cell.column], cell.most)
            total[cell.column] += cell.total - values[cell.row, cell.column]
    figures: list[Figures | None] = []
    for column, kind in enumerate(columns.kind.tolist()):
        found: Figures = {"count": int(count[column])}
        if kind in (Kind.STATE, Kind.EVENT):
            figures.append(None)
            continue
        if not found["count"]:
            found |= dict.fromkeys(("mean", "min", "max", "deviation"))
        elif kind == Kind.ANGLE:
            found |= _circular(values[known[:, column], column])
        else:
            found["mean"] = _tidy(mean[column])
            found["min"] = float(least[column])
            found["max"] = float(most[column])
            found["deviation"] = _tidy(deviation[column])
            if kind == Kind.COUNTER:
                found |= _totals(span, column)
            elif columns.amount[column]:
                found["sum"] = _tidy(total[column])
        figures.append(found)
    return figures


def _spikes(span: Span, figures: list[Figures | None]) -> dict[int, Figures]:
    """A freezer's one warm reading may have been real."""
    spikes: dict[int, Figures] = {}
    for cell in span.replaced:
        own = figures[cell.column]
        if cell.reason != "spike" or not own or own.get("min") is None:
            continue
        found = spikes.setdefault(cell.column, {})
        if cell.raw < min(own["min"], found.get("replaced_min", inf)):
            found["replaced_min"] = cell.raw
        if cell.raw > max(own["max"], found.get("replaced_max", -inf)):
            found["replaced_max"] = cell.raw
    return spikes


def _circular(degrees: Floats) -> Figures:
    resultant = np.exp(1j * np.radians(degrees)).mean()
    deviation = np.degrees(np.sqrt(-2 * np.log(np.clip(abs(resultant), 1e-9, 1))))
    return {
        "mean": round(float(np.degrees(np.angle(resultant))), 4) % 360,
        "deviation": round(abs(float(deviation)), 4),
    }


def _totals(span: Span, column: int) -> Figures:
    """The increase is counted from the last total before the span, so that adjoining ones
    add up.
    """
    status = span.status[:, column]
    confirmed = span.values[(status == Status.MEASURED) | (status == Status.IMPUTED), column]
    confirmed = confirmed[~np.isnan(confirmed)].tolist()
    earlier = _total_before(span, column)
    totals = confirmed if earlier is None else [earlier, *confirmed]
    if not totals:
        return {"first": None, "last": None, "increase": 0.0}
    restarts = span.window.columns.resets[column] != "never"
    increase = 0.0
    for before, after in pairwise(totals):
        if after >= before:
            increase += after - before
        elif restarts or after < _NEW_METER * before:
            increase += after  # it has counted up from zero; any other fall is another meter
    places = _DIGITS - int(np.log10(max(*map(abs, totals), 1e-9)))
    first = confirmed[0] if confirmed else totals[0]
    return {"first": float(first), "last": float(totals[-1]), "increase": round(increase, places)}


def _total_before(span: Span, column: int) -> float | None:
    window = span.window
    start = max(len(window) - len(span.values), 0)
    status = window.status[:start, column]
    if start and status[-1] == Status.IMPUTED:
        estimate = span.published(-1, column)
        if isinstance(estimate, int | float):
            return estimate
    measured = window.values[:start, column][status == Status.MEASURED]
    measured = measured[~np.isnan(measured)]
    if len(measured):
        return float(measured[-1])
    outside = None if start else span.published(-1, column)
    return outside if isinstance(outside, int | float) else None


def _states(span: Span, column: int) -> Figures:
    published = (span.published(row, column) for row in range(len(span.values)))
    values = [value for value in published if value is not None]
    names = Counter(str(each).lower() if isinstance(each, bool) else str(each) for each in values)
    commonest = names.most_common(MAX_STATES)
    if span.window.columns.kind[column] == Kind.EVENT:
        return {"count": len(values), "events": dict(commonest)}
    share = {name: round(count / len(values), 4) for name, count in commonest}
    return {"count": len(values), "last": values[-1] if values else None, "share": share}


def _tidy(number: float) -> float:
    """Without the noise that adding floats leaves in the last digits."""
    return float(f"{number:.{_DIGITS}g}")
