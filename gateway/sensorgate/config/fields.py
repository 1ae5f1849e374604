"""The settings of one field."""

from typing import Literal

from sensorgate.config.section import Invalid, Section

Reporting = Literal["periodic", "on_change"]


class FieldConfig(Section, frozen=True):
    """None leaves a setting to a less specific entry, or to the default."""

    kind: Literal["gauge", "counter", "angle", "state", "event"] | None = None
    range: tuple[float, float] | None = None
    sentinels: tuple[float, ...] | None = None
    resets: Literal["never", "daily", "any"] | None = None
    reporting: Reporting | None = None
    ignore: bool | None = None
    unit: str | None = None

    def __post_init__(self) -> None:
        if self.range and not self.range[0] < self.range[1]:
            raise Invalid("range", "must be [low, high], with low below high")
