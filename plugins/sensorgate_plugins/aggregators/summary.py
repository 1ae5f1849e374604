"""Count, mean, extremes and deviation."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from sensorgate.api import Aggregate, Aggregator, Bools, Floats, Kind, Span, Status

MAX_STATES = 32


class Summary(Aggregator):
    """Count, mean, minimum, maximum, deviation and share estimated, for each node and field.

    Every slot weighs the same, so the mean of an on-change series is weighted by time. A replaced reading counts as its
    estimate. `statuses` counts the slots by status, and `without_suspect` repeats the figures where suspect readings
    change them. An angle gets a circular mean and deviation; a counter its `first`, `last` and `increase`; a state the
    `share` of time in each value; an event how many slots had each value.
    """

    def aggregate(self, span: Span) -> Iterator[Aggregate]:
        columns = span.window.columns
        tallies = np.array(
            [(span.status == status).sum(axis=0) for status in range(len(Status.NAMES))]
        ).T.tolist()
        suspect = span.status == Status.SUSPECT
        figures = _figures(span, span.values)
        trusted = (
            _figures(span, np.where(suspect, np.nan, span.values)) if suspect.any() else figures
        )
        guessed = (span.status == Status.IMPUTED) | (span.status == Status.REPLACED)
        estimated = (guessed & ~np.isnan(span.values)).sum(axis=0).tolist()
        nodes: dict[str, dict[str, Any]] = {}
        for column in np.flatnonzero(span.status.any(axis=0)).tolist():
            summary = dict(figures[column] or _states(span, column))
            summary["estimated"] = round(estimated[column] / max(summary["count"], 1), 4)
            summary["statuses"] = {
                name: n for name, n in zip(Status.NAMES[1:], tallies[column][1:], strict=True) if n
            }
            if trusted[column] != figures[column]:
                summary["without_suspect"] = trusted[column]
            nodes.setdefault(columns.node[column], {})[columns.field[column]] = summary
        for node, fields in nodes.items():
            yield Aggregate({"fields": fields}, node)


def _figures(span: Span, values: Floats) -> list[dict[str, Any] | None]:
    """By column; None for states and events."""
    known: Bools = ~np.isnan(values)
    count = known.sum(axis=0)
    share = known / np.maximum(count, 1)
    filled = np.where(known, values, 0)
    mean = (filled * share).sum(axis=0)
    deviation = np.sqrt((np.where(known, values - mean, 0) ** 2 * share).sum(axis=0))
    least, most = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    table = zip(
        *(
            each.tolist()
            for each in (span.window.columns.kind, count, mean, least, most, deviation)
        ),
        strict=True,
    )
    figures: list[dict[str, Any] | None] = []
    for column, (kind, n, centre, low, high, spread) in enumerate(table):
        if kind in (Kind.STATE, Kind.EVENT):
            figures.append(None)
        elif not n:
            figures.append({"count": 0, "mean": None, "min": None, "max": None, "deviation": None})
        elif kind == Kind.ANGLE:
            figures.append({"count": n, **_circular(values[known[:, column], column])})
        else:
            spread = _tidy(spread) if low < high else 0.0
            plain = {
                "count": n,
                "mean": _tidy(centre),
                "min": low,
                "max": high,
                "deviation": spread,
            }
            figures.append(
                plain | _totals(span, values[known[:, column], column], column)
                if kind == Kind.COUNTER
                else plain
            )
    return figures


def _circular(degrees: Floats) -> dict[str, float]:
    resultant = np.exp(1j * np.radians(degrees)).mean()
    deviation = np.degrees(np.sqrt(-2 * np.log(np.clip(abs(resultant), 1e-9, 1))))
    return {
        "mean": round(float(np.degrees(np.angle(resultant))), 4) % 360,
        "deviation": round(abs(float(deviation)), 4),
    }


def _totals(span: Span, totals: Floats, column: int) -> dict[str, float]:
    """The increase is counted from the last total before the span, so that those of adjoining spans add up."""
    start = len(span.window) - len(span.values)
    earlier = span.published(-1, column)
    if not isinstance(earlier, int | float):
        history = span.window.values[: max(start, 0), column]
        earlier = next(iter(history[~np.isnan(history)][-1:]), np.nan)
    series = totals if np.isnan(earlier) else np.append(earlier, totals)
    steps = np.diff(series)
    increase = np.where(
        steps < 0, series[1:], steps
    ).sum()  # after a reset it has counted up from zero
    noise = 12 - int(np.log10(max(np.abs(series).max(), 1e-9)))
    return {
        "first": float(totals[0]),
        "last": float(totals[-1]),
        "increase": round(float(increase), noise),
    }


def _states(span: Span, column: int) -> dict[str, Any]:
    values = [
        value
        for row in range(len(span.values))
        if (value := span.published(row, column)) is not None
    ]
    names = Counter(
        str(value).lower() if isinstance(value, bool) else str(value) for value in values
    )
    commonest = names.most_common(MAX_STATES)
    if span.window.columns.kind[column] == Kind.EVENT:
        return {"count": len(values), "events": dict(commonest)}
    share = {name: round(count / len(values), 4) for name, count in commonest}
    return {"count": len(values), "last": values[-1] if values else None, "share": share}


def _tidy(number: float) -> float:
    """Without the noise that adding floats leaves in the last digits."""
    return float(f"{number:.12g}")
