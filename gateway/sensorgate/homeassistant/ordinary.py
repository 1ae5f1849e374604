"""Tells the readings that need not wait to be judged."""

from sensorgate.api import Kind, Value
from sensorgate.engine.state.shared import State

_LARGEST_STEP = 2  # times the largest of late
_LAST_DIGITS = 3  # a series that has stood still may move by this many


def looks_ordinary(state: State, column: int, value: Value) -> bool:
    """Whether a reading is like those before it."""
    if isinstance(value, str | bool):
        return True
    columns = state.layout.columns
    lowest, highest = columns.identity[column].plausible
    in_range = max(lowest, columns.low[column]) <= value <= min(highest, columns.high[column])
    if not in_range or value in columns.sentinels[column]:
        return False
    if columns.kind[column] == Kind.STATE:
        return True
    traits = state.traits
    traits.catch_up()
    if value < 0 <= traits.lowest[column]:
        return False
    digit = 10.0 ** -traits.decimals.item(column)
    usual = max(_LARGEST_STEP * traits.step.item(column), _LAST_DIGITS * digit)
    return bool(abs(value - traits.last.item(column)) <= usual)
