"""When an alarm is raised, and when it clears."""

import math

import msgspec

from sensorgate.config.section import Invalid, Section
from sensorgate.contracts.units import Duration

Value = float | int | bool | str
# Devices write the same two states in many ways.
_SWITCH = {"true": 1.0, "on": 1.0, "yes": 1.0, "false": 0.0, "off": 0.0, "no": 0.0}


class AlarmConfig(Section, frozen=True, omit_defaults=True):
    """One condition: `above` or `below` or both, `equals`, or `silent`."""

    field: str | None = None
    above: float | None = None
    below: float | None = None
    equals: tuple[float | str, ...] = ()
    silent: Duration | None = None
    lasting: Duration | None = msgspec.field(default=None, name="for")
    clear: tuple[float | str, ...] = ()
    """A level for each limit, or the states that clear it. Default: whatever does not raise it."""

    def __post_init__(self) -> None:
        limited = self.above is not None or self.below is not None
        if limited + bool(self.equals) + (self.silent is not None) != 1:
            raise ValueError("give one of: above or below (or both), equals, silent")
        if self.silent is not None:
            if self.lasting is not None or self.clear or not self.silent:
                raise Invalid("silent", "write only how long, as in `silent: 30m`")
        elif self.field is None:
            raise ValueError("'field' is missing")
        elif limited:
            self._check_levels()
        elif any(map(self.is_beyond, self.clear)):
            raise Invalid("clear", "a value cannot both raise the alarm and clear it")

    def _check_levels(self) -> None:
        low, high = self._limits
        if low >= high:
            raise Invalid("below", "must be less than 'above'; values outside them raise the alarm")
        if not self.clear:
            return
        count = (self.above is not None) + (self.below is not None)
        if len(self.clear) != count or any(isinstance(each, str) for each in self.clear):
            raise Invalid("clear", "must be a number" if count == 1 else "must be [low, high]")
        clear_low, clear_high = self._clear_levels
        if not low <= clear_low <= clear_high <= high:
            raise Invalid("clear", f"must be on the safe side of '{self.condition}'")

    @property
    def _limits(self) -> tuple[float, float]:
        low = -math.inf if self.below is None else self.below
        high = math.inf if self.above is None else self.above
        return low, high

    @property
    def _clear_levels(self) -> tuple[float, float]:
        if not self.clear:
            return self._limits
        low = -math.inf if self.below is None else float(self.clear[0])
        high = math.inf if self.above is None else float(self.clear[-1])
        return low, high

    @property
    def condition(self) -> str:
        """In words, such as `above -15`."""
        if self.silent is not None:
            return f"silent for {self.silent}"
        if self.equals:
            return "equals " + " or ".join(map(_shown, self.equals))
        limits = {"below": self.below, "above": self.above}
        return " or ".join(
            f"{side} {_shown(limit)}" for side, limit in limits.items() if limit is not None
        )

    def is_beyond(self, value: Value) -> bool:
        """Whether the value meets the condition. A limit itself does not."""
        if self.equals:
            return _state(value) in map(_state, self.equals)
        return self.excess(value) > 0

    def is_clear(self, value: Value) -> bool:
        """Whether the value ends an alarm that is raised."""
        if self.equals and self.clear:
            return _state(value) in map(_state, self.clear)
        if self.equals:
            return not self.is_beyond(value)
        low, high = self._clear_levels
        return not isinstance(value, str) and low <= value <= high

    def excess(self, value: Value) -> float:
        """How far a number lies beyond the limits; negative within them."""
        low, high = self._limits
        return 0.0 if isinstance(value, str) else max(low - value, value - high)


def _state(value: Value) -> float | str:
    if not isinstance(value, str):
        return float(value)
    text = value.strip().casefold()
    try:
        return float(text)
    except ValueError:
        return _SWITCH.get(text, text)


def _shown(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.12g}"
