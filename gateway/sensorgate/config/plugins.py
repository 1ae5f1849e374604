"""How a plugin is named in the configuration."""

from typing import Any, Literal
from zoneinfo import ZoneInfo, available_timezones

import msgspec
from msgspec import Meta

from sensorgate.config.section import Invalid, Section
from sensorgate.contracts.errors import suggest
from sensorgate.contracts.units import Duration


def check_timezone(name: str | None) -> None:
    try:
        if name is not None:
            ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggest(str(name), available_timezones())
        hint = hint if hint.endswith("?") else "write one like Europe/Paris"
        raise Invalid("timezone", f"unknown time zone '{name}'; {hint}") from None


class PluginRef(Section, frozen=True):
    """A plugin and its options.

    The other keys are the host's own, for imputers (`align`) and aggregators.
    """

    use: str
    options: dict[str, Any] = msgspec.field(default_factory=dict)
    align: Literal["true", "false", "auto"] = "false"
    name: str | None = None
    every: Duration | None = None
    over: Duration | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        check_timezone(self.timezone)


def plugin_kind(kind: str) -> Meta:
    """Marks a setting as one plugin of this kind, or as a list of them."""
    return Meta(extra={"plugin": kind})
