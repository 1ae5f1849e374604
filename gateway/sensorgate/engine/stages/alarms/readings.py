"""Which readings say something of the world, whatever cleaning made of them."""

from collections.abc import Iterator

from sensorgate.api import Identity, Status, Value
from sensorgate.engine.stages.annotations.book import Book
from sensorgate.engine.stages.annotations.verdicts import NO_READING
from sensorgate.engine.stages.calibration.curves import Curves, is_number
from sensorgate.engine.stages.derived.plan import Plan
from sensorgate.engine.state import samples
from sensorgate.engine.state.heard import NEVER
from sensorgate.engine.state.roster import Series
from sensorgate.engine.state.shared import State
from sensorgate.plugin_host.quantities import identify
from sensorgate.quantities import may_be_error_code

_NEAR = 0.1  # of a number that may be an error code, within which other readings vouch for it


def real_reading(state: State, slot: int, column: int) -> Value | None:
    """A cell's calibrated reading. None for an error code, or one that is impossible or bad."""
    window = state.window
    reading = window.raw(slot, column)
    if reading is None:
        return None
    if any(reason in NO_READING for _, _, reason in window.note_at(slot, column).verdicts):
        return None
    if window.status_at(slot, column) != Status.REPLACED:
        return window.known(slot, column)
    value = state.shared(Curves).value(column, reading, slot * state.period)
    return value if value is not None and is_possible(state, column, value) else None


def real_sample(state: State, slot: int, column: int, time: float, reading: Value) -> Value | None:
    """The same for one of several readings in a cell, of which detectors have seen only one."""
    series = _series(state, column)
    if state.shared(Book).covering("bad", series.node.name, series.field, time):
        return None
    chosen = state.window.raw(slot, column)
    if reading == chosen:
        return real_reading(state, slot, column)
    if is_number(reading) and reading in (series.settings.sentinels or ()):
        return None
    if is_number(reading) and may_be_error_code(reading):
        near = is_number(chosen) and abs(chosen - reading) <= _NEAR * abs(reading)
        if not near or real_reading(state, slot, column) is None:
            return None
    value = state.shared(Curves).value(column, reading, time)
    return value if value is not None and is_possible(state, column, value) else None


def real_samples(state: State, slot: int, column: int) -> Iterator[tuple[float, Value]]:
    """The times and values that the window still has of a cell's readings."""
    window = state.window
    packed = window.note_at(slot, column).samples
    if packed and (listed := samples.unpack(packed).listed):
        for time, reading in listed:
            if (value := real_sample(state, slot, column, time, reading)) is not None:
                yield time, value
    elif derived := state.shared(Plan).derived.get(column):
        value = real_reading(state, slot, column)
        news = any(window.status_at(slot, each) == Status.MEASURED for each in derived.inputs)
        if news and window.status_at(slot, column) == Status.HELD:
            value = window.known(slot, column)
        if value is not None:
            yield slot * state.period, value
    elif (value := real_reading(state, slot, column)) is not None:
        yield window.observed(slot, state.layout.owners[column]), value


def is_beyond_doubt(state: State, column: int, value: Value) -> bool:
    """Whether no detector will call this calibrated reading an error code, or impossible."""
    if not is_number(value):
        return True
    settings = _series(state, column).settings
    # Those of a calibrated series are withheld before they are calibrated.
    if not settings.is_calibrated and (
        may_be_error_code(value) or value in (settings.sentinels or ())
    ):
        return False
    low, high = identity_of(state, column).plausible
    return low <= value <= high and is_possible(state, column, value)


def is_possible(state: State, column: int, value: Value) -> bool:
    """A configured range allows whatever is inside it."""
    if not is_number(value):
        return True
    identity = identity_of(state, column)
    allowed = _series(state, column).settings.range
    inside = allowed is not None and allowed[0] <= value <= allowed[1]
    return inside or identity.low <= value <= identity.high


def identity_of(state: State, column: int) -> Identity:
    """Until its first slot closes, a series is known only by its name and its settings."""
    series = _series(state, column)
    latest = state.heard.series.latest
    if column < len(latest) and latest.item(column) != NEVER:
        return series.identity
    return identify(series.field, series.settings)


def _series(state: State, column: int) -> Series:
    series = state.roster.series[column]
    assert series is not None
    return series
