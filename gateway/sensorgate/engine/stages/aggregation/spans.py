"""A span of the window, as an aggregator is shown it."""

from math import ceil

from sensorgate.api import Columns, Span, Status
from sensorgate.api.aggregators import Replaced, Several
from sensorgate.api.arrays import read_only
from sensorgate.engine.state import samples
from sensorgate.engine.state.shared import State
from sensorgate.quantities import may_be_error_code

_NEAR = 0.1  # of the slot's value; a sample this near to it is no error code, whatever it is


def span_of(state: State, start: float, end: float, revised: bool) -> Span | None:
    """None if it has left the window, or holds nothing."""
    window = state.window
    first = ceil(round(start / state.period, 4))
    last = min(ceil(round(end / state.period, 4)) - 1, window.newest)
    if first < window.oldest or last < first:
        return None
    view = state.view(last)
    status = window.status_span(first, last)[:, : len(view.columns)]
    if not status.any():
        return None
    values = window.value_span(first, last)[:, : len(view.columns)].copy()
    several = []
    replaced = []
    for row in range(len(values)):
        for column, note in window.notes_in(first + row).items():
            if status[row, column] == Status.REPLACED:
                if isinstance(note.raw, int | float):
                    replaced.append(Replaced(row, column, note.raw, note.reason or ""))
            elif note.samples and note.raw is None:
                numbers = _sound(samples.unpack(note.samples), view.columns, column)
                several += [Several(row, column, *numbers)] if numbers else []
            if isinstance(note.value, int | float):
                values[row, column] = note.value
    return Span(
        start,
        end,
        read_only(values),
        status,
        view,
        revised,
        lambda row, column: window.published(first + int(row), int(column)),
        several,
        replaced,
    )


def _sound(
    cell: samples.Samples, columns: Columns, column: int
) -> tuple[float, float, float] | None:
    """The least, the most and the sum of a cell's samples, which no detector has judged."""
    chosen = cell.chosen[1]
    if isinstance(chosen, str):
        return None
    identity = columns.identity[column]
    low = max(columns.low[column], identity.low, identity.plausible[0])
    high = min(columns.high[column], identity.high, identity.plausible[1])

    def is_sound(value: float) -> bool:
        if abs(value - chosen) <= _NEAR * abs(chosen):
            return True
        is_code = value in columns.sentinels[column] or may_be_error_code(value)
        return bool(low <= value <= high) and not is_code

    given = [value for _, value in cell.listed] or [cell.least, cell.most, chosen]
    sound = [value for value in given if not isinstance(value, str) and is_sound(value)]
    total = float(sum(sound))
    if not cell.listed:  # only the sum of them all is known
        total = cell.total if len(sound) == len(given) else chosen * cell.count
    return float(min(sound)), float(max(sound)), total
