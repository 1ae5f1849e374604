"""The settings of one field."""

from typing import Annotated, Literal

from sensorgate.config.calibration import Calibration, check_order
from sensorgate.config.derived import Resets, SeriesKind
from sensorgate.config.plugins import PluginRef, plugin_kind
from sensorgate.config.section import Invalid, Section
from sensorgate.contracts.units import Duration

Reporting = Literal["periodic", "on_change"]


class FieldConfig(Section, frozen=True):
    """None leaves a setting to a less specific entry, or to the default."""

    kind: SeriesKind | None = None
    range: tuple[float, float] | None = None
    sentinels: tuple[float, ...] | None = None
    resets: Resets | None = None
    reporting: Reporting | None = None
    ignore: bool | None = None
    unit: str | None = None
    """Of the published values, and so of `range`, `calibration` and alarms."""
    convert_from: str | None = None
    """The unit of the readings, if they are to be converted."""
    calibration: tuple[Calibration, ...] | None = None
    quantity: str | None = None
    """The word `none` says that nothing is to be guessed."""
    period: Duration | None = None
    """How often it reports, if more seldom than the stream."""
    outliers: Annotated[tuple[PluginRef, ...], plugin_kind("outlier")] | None = None
    imputer: Annotated[tuple[PluginRef, ...], plugin_kind("imputer")] | None = None

    def __post_init__(self) -> None:
        if self.range and not self.range[0] < self.range[1]:
            raise Invalid("range", "must be [low, high], with low below high")
        check_order(self.calibration or ())

    @property
    def is_calibrated(self) -> bool:
        """Whether a published value may differ from its reading."""
        return bool(self.calibration or self.convert_from)
