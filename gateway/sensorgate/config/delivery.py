"""Where output goes."""

from typing import Annotated, Literal

from msgspec import Meta

from sensorgate.config.brokers import Broker
from sensorgate.config.section import Invalid, Section
from sensorgate.contracts.units import Size

Kind = Literal["clean", "revised", "aggregate", "batch", "health", "rejected", "homeassistant"]


class Upstream(Broker, frozen=True):
    url: str = ""
    """Empty: publish back to the source."""
    batch: bool = False
    max_packet: Size = Size(128_000)
    rate: Annotated[float, Meta(gt=0)] | None = None
    """Messages a second."""
    inflight: Annotated[int, Meta(ge=1, le=10_000)] = 100
    """Messages sent and not yet acknowledged. The broker's own limit applies if it is lower."""

    def __post_init__(self) -> None:
        if self.max_packet < 1000:
            raise Invalid("max_packet", "must be at least 1KB")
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

    upstream: tuple[Kind, ...] = ("clean", "revised", "aggregate", "batch", "health", "rejected")
    source: tuple[Kind, ...] = ("homeassistant",)
