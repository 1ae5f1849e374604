"""Where output goes."""

import re
from collections.abc import Collection
from typing import Annotated, Literal

from msgspec import Meta

from sensorgate.config.brokers import Broker
from sensorgate.config.plugins import PluginRef, plugin_kind
from sensorgate.config.section import Invalid, Section, check_between
from sensorgate.contracts.units import Duration, Size

Kind = Literal[
    "clean",
    "revised",
    "aggregate",
    "batch",
    "event",
    "health",
    "series",
    "rejected",
    "homeassistant",
]
SinkRef = Annotated[PluginRef, plugin_kind("sink")]
MAX_SINKS = 16


class Upstream(Broker, frozen=True):
    url: str = ""
    """Empty: publish back to the source."""
    batch: bool = False
    pack: Duration | None = None
    """Gather output for this long, and send it compressed for `sensorgate collect` to unpack."""
    report: Duration | None = Duration(900)
    """How often to tell a centre how this gateway is."""
    max_packet: Size = Size(128_000)
    rate: Annotated[float, Meta(gt=0)] | None = None
    """Messages a second."""
    inflight: Annotated[int, Meta(ge=1, le=10_000)] = 100
    """Messages sent and not yet acknowledged. The broker's own limit applies if it is lower."""

    def __post_init__(self) -> None:
        if self.max_packet < 1000:
            raise Invalid("max_packet", "must be at least 1KB")
        if self.report is not None:
            check_between("report", self.report, "1s", "7d")
        if self.pack is not None:
            check_between("pack", self.pack, "1s", "1d")
            if self.batch:
                raise Invalid("pack", "give either pack or batch")
        if self.url:
            return super().__post_init__()
        for key in Broker.__struct_fields__:
            if key != "url" and getattr(self, key) != getattr(Broker(), key):
                raise Invalid(
                    key, "needs the upstream's url; with none, the settings of `source` are used"
                )
        return None


class Publish(Section, frozen=True):
    """Which kinds of topics go to each broker."""

    upstream: tuple[Kind, ...] = (
        "clean",
        "revised",
        "aggregate",
        "batch",
        "event",
        "health",
        "series",
        "rejected",
    )
    source: tuple[Kind, ...] = ("homeassistant",)


def check_sinks(names: Collection[str]) -> None:
    if len(names) > MAX_SINKS:
        raise Invalid("sinks", f"at most {MAX_SINKS} are allowed")
    for name in names:
        if name in ("upstream", "local", "source"):
            raise Invalid("sinks", f"'{name}' names a broker; give the sink another name")
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise Invalid("sinks", f"'{name}' is no name; use letters, digits, '.', '-' and '_'")
