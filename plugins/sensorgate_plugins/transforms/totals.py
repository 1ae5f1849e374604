"""A rate from a total, and a total from a rate."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Annotated, ClassVar, Literal

from sensorgate import api
from sensorgate.api import Declared, Duration, Identity, Step, Transform, option

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400}
_NAMES: dict[float, str] = {seconds: name for name, seconds in _SECONDS.items()}
_HOUR = Duration(_SECONDS["h"])
_ENERGIES = {"mW": "mWh", "W": "Wh", "kW": "kWh", "MW": "MWh"}
_POWERS = {energy: power for power, energy in _ENERGIES.items()}


class Rate(Transform):
    """How fast a total or a level changes: `rate(energy)` turns kWh into kW.

    The slot in which a counter falls, as at a reset, has no rate.
    """

    inputs: ClassVar[Mapping[str, str | None]] = {"total": None}
    follows_units = True
    looks_back = True

    class Options(api.Options, frozen=True):
        per: Annotated[Duration, option("The time in which the change is counted")] = _HOUR

    options: Options

    def apply(self, step: Step) -> float | None:
        change = step.values[0] - step.before[0]
        if change < 0 and any(each.kind == "counter" for each in step.identities):
            return None
        return change * self.options.per / step.seconds

    def describe(self, identities: Sequence[Identity]) -> Declared:
        total = identities[0].unit
        per = _NAMES.get(self.options.per)
        unit = _POWERS.get(str(total)) if per == "h" else None
        unit = unit or api.unit_symbol(f"{total}/{per}")
        return Declared(unit=unit, kind="gauge")


class Total(Transform):
    """The running total of a rate: `total(power)` turns W into Wh.

    Each slot adds its value times the period. A slot with no value adds nothing. An amount, such as
    the rain in each slot, is added as it is.
    """

    inputs: ClassVar[Mapping[str, str | None]] = {"rate": None}
    follows_units = True
    accumulates = True

    class Options(api.Options, frozen=True):
        per: Annotated[
            Duration | None,
            option("The time that the rate is given for. Default: as its unit says, or else 1h"),
        ] = None
        resets: Annotated[
            Literal["never", "daily"], option("`daily` starts from 0 at the stream's midnight")
        ] = "never"

    options: Options

    def apply(self, step: Step) -> float:
        added = step.values[0] * self.stream.period / self._per(step.identities)
        if self.options.resets == "daily" and self._day(step.time) != self._day(step.last_time):
            return added
        return (step.last or 0.0) + added

    def describe(self, identities: Sequence[Identity]) -> Declared:
        unit = None
        if self.options.per is None:
            rate = identities[0]
            amount, _, per = (rate.unit or "").rpartition("/")
            unit = amount if per in _SECONDS else _ENERGIES.get(per)
            unit = rate.unit if rate.kind == "amount" else unit
        return Declared(unit=unit, kind="counter", resets=self.options.resets)

    def _per(self, identities: Sequence[Identity]) -> float:
        rate = identities[0] if identities else Identity()
        if self.options.per is not None:
            return self.options.per
        if rate.kind == "amount":
            return self.stream.period
        return _SECONDS.get((rate.unit or "").partition("/")[2], _HOUR)

    def _day(self, time: float) -> date:
        return datetime.fromtimestamp(time, self.stream.timezone).date()
