"""What the names of a document's fields say of one another. Most messages repeat a few shapes."""

from functools import lru_cache

from msgspec import Struct

from sensorgate.api.documents.keys import Role, role_of

TIME_KEYS = ("time", "ts", "timestamp", "Time", "Timestamp", "TS", "TIME", "TIMESTAMP")


class Shape(Struct, frozen=True, gc=False):
    """What the names of a reading's fields say."""

    value: str | None
    labels: tuple[str, ...]
    """The fields that may say what `value` is."""
    units: tuple[tuple[str, str], ...]
    """A value's field, and the field with its unit."""
    plain: bool
    """No name says anything of another field."""
    times: tuple[str, ...]
    """The keys that may hold the time."""


@lru_cache(maxsize=1024)
def shape_of(names: tuple[str, ...]) -> Shape:
    values = {}
    units = {}
    for name in names:
        parent, _, key = name.rpartition(".")
        if role_of(key) is Role.VALUE:
            values[parent] = name
        elif role_of(key) is Role.UNIT:
            units[parent] = name
    labels = [name for name in names if role_of(name) is Role.TYPE]
    labels = labels or [name for name in names if name.lower() in ("name", "sensor")]
    labels += [name for name in names if name.lower() in ("channel", "ch")]
    value = values.get("")
    # Beside other readings, `v` is a voltage or a version.
    if value is None or (value == "v" and not all(map(role_of, names))):
        labels = []
    pairs = tuple((name, units[parent]) for parent, name in values.items() if parent in units)
    times = tuple(key for key in TIME_KEYS if key in names)
    return Shape(value, tuple(sorted(labels)), pairs, not (labels or pairs), times)
