"""How a value of any type is kept in a database whose columns have one type each."""

from sensorgate import api

_EXACT = 2**53  # a float holds every integer up to this


def number_and_text(value: api.Value | None) -> tuple[float | None, str | None]:
    """A boolean is both, so that it can be charted. So is an integer that a float would round."""
    if value is None or type(value) is float:
        return value, None
    if isinstance(value, str):
        return None, value
    if isinstance(value, bool):
        return float(value), "true" if value else "false"
    return float(value), str(value) if abs(value) > _EXACT else None
