"""Finds the flags that a `good` annotation overrules, so that the like is never flagged again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from sensorgate.contracts.annotations import Annotation, Vouched
from sensorgate.history import views
from sensorgate.history.blocks import FLAGS
from sensorgate.history.reader import History
from sensorgate.history.spans import INSTANT, Span
from sensorgate.tools.history.survey import UNTRUE


def vouched_for(history: History, annotation: Annotation, period: float) -> Iterator[Vouched]:
    assert annotation.end is not None
    span = Span(annotation.start - period, annotation.end - INSTANT)
    for series in history.series(annotation.stream):
        if annotation.concerns(series.node, series.field):
            rows = views.rows(history, series.stream, series.node, series.field, span)
            for reason, readings in _flagged(rows, annotation.start).items():
                yield Vouched(series.node, series.field, reason, min(readings), max(readings))


def _flagged(rows: Iterable[views.Row], start: float) -> dict[str, list[float]]:
    """By reason: the flagged readings, and the sound one before each."""
    found: defaultdict[str, list[float]] = defaultdict(list)
    before = []
    for row in rows:
        reading = row.value if row.raw is None else row.raw
        if not views.is_number(reading):
            continue
        if row.status == "measured":
            before = [reading]
        # A configured range is the operator's own word, and stays in force.
        elif row.status in FLAGS and row.time >= start and row.reason not in (*UNTRUE, "range"):
            found[row.reason or ""] += [reading, *before]
    return found
