"""The table of quantities with those that plugins add, and the question to ask of it."""

from functools import lru_cache

from sensorgate.plugin_host.hooks import Hooks, hooks
from sensorgate.quantities import BUNDLED, Evidence, Identity, Quantity, Stated, Table, decide

_NOTHING_SEEN = Evidence()


def identify(
    field: str,
    settings: Stated | None = None,
    declared: Stated | None = None,
    seen: Evidence = _NOTHING_SEEN,
) -> Identity:
    """What a series is, from its settings, what its device declares, its name and its readings.

    >>> found = identify("flow_temp", seen=Evidence.of([31.5, 32.0]))
    >>> found.quantity, found.unit
    ('temperature', '°C')
    """
    return decide(quantities(), field, settings, declared, seen)


def quantities() -> Table:
    """A plugin cannot redefine a bundled quantity, so installing one changes no known series."""
    return _table(hooks())


@lru_cache(maxsize=1)
def _table(installed: Hooks) -> Table:
    found = list(BUNDLED)
    for package, given in installed.gather("sensorgate_quantities"):
        if all(isinstance(each, Quantity) for each in given):
            found += given
        else:
            installed.problems.append(f"the quantities of {package} are not all Quantity objects")
    return Table(found)
