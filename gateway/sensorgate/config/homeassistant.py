"""What Home Assistant is shown."""

from sensorgate.config.section import Section, check_prefix


class HomeAssistant(Section, frozen=True):
    prefix: str = "homeassistant"

    def __post_init__(self) -> None:
        check_prefix(self.prefix)
