"""How much of the past the gateway keeps."""

from sensorgate.config.section import Invalid, Section, check_between
from sensorgate.contracts.units import Duration, Size


class HistoryConfig(Section, frozen=True):
    keep: Duration = Duration.parse("400d")
    """In each stream's own time."""
    size: Size = Size.parse("1GB")

    def __post_init__(self) -> None:
        check_between("keep", self.keep, "1m", "36500d")
        if self.size < Size.parse("1MB"):
            raise Invalid("size", "must be at least 1MB; write a size like 2GB")
