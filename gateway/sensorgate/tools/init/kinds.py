"""What to write about a series' kind.

The gateway works kinds out as it runs, but needs readings for some. What only the sample shows is
written down, so that it holds from the first reading.
"""

from typing import NamedTuple

from sensorgate.plugin_host.quantities import identify
from sensorgate.quantities import Evidence, Identity
from sensorgate.tools.init.series import Series
from sensorgate.tools.init.source import Source

RISES_WORTH_A_REMARK = 20
"""In a row, for a field whose name says nothing."""


class Finding(NamedTuple):
    kind: str
    settings: dict[str, str]
    may_be_a_total: bool


def identity_of(source: Source, node: str, name: str, series: Series) -> Identity:
    seen = Evidence.of(series.values, series.times)
    return identify(name, source.config.field(node, name), series.declared, seen)


def examine(source: Source, node: str, name: str, series: Series) -> Finding:
    found = identity_of(source, node, name, series)
    at_first = identity_of(source, node, name, Series(declared=series.declared))
    settings = {}
    if found.kind in ("counter", "angle") and found.kind != at_first.kind:
        settings["kind"] = found.kind
    if found.kind == "counter" and found.resets not in ("never", at_first.resets):
        settings["resets"] = found.resets
    return Finding(found.kind, settings, _may_be_a_total(found, Evidence.of(series.values)))


def _may_be_a_total(found: Identity, seen: Evidence) -> bool:
    if not found.kind_guessed or seen.falls or seen.restarts or not seen.highest > 0:
        return False
    nameless = found.kind == "gauge" and found.quantity is None
    return found.kind == "amount" or (nameless and seen.rises >= RISES_WORTH_A_REMARK)
