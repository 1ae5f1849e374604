"""The one function that says what a series is.

Each of quantity, unit, kind and resets comes from the first that states it: the configuration,
the device, or the whole words of the field's name. A name is believed only if the readings fit
it. In doubt there is no quantity, and so no limit.
"""

from functools import lru_cache
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from sensorgate.quantities.evidence import Evidence
from sensorgate.quantities.identity import Identity
from sensorgate.quantities.names import Name, read_name
from sensorgate.quantities.quantity import ANY, Quantity, Table, Usual
from sensorgate.quantities.totals import Counting, counting
from sensorgate.quantities.units import convert, convertible, unit_symbol

NO_QUANTITY = "none"
"""As a field's `quantity`, this turns all guessing off."""
_TOTAL_CLASSES = ("energy", "water", "gas", "volume")  # Home Assistant allows them only for totals
_FULL_TURN = 360
_RADIANS = 6.3  # a direction that never passed this may be in radians


class Stated(Protocol):
    """A field's settings, or what its device declares."""

    @property
    def quantity(self) -> str | None: ...
    @property
    def unit(self) -> str | None: ...
    @property
    def kind(self) -> str | None: ...
    @property
    def resets(self) -> str | None: ...


class _Choice(NamedTuple):
    quantity: Quantity | None
    why: str


def decide(
    table: Table,
    field: str,
    settings: Stated | None,
    declared: Stated | None,
    seen: Evidence,
) -> Identity:
    sources = {"the configuration": settings, "the device": declared}
    said = {who: source for who, source in sources.items() if source is not None}
    name = read_name(field, table)
    written = _first(said, "unit")
    unit = (unit_symbol(written) or written) if written else name.unit
    choice = _stated(table, said) or _from_name(table, name, unit, seen)
    identity = Identity(unit=unit, why=choice.why)
    if choice.quantity:
        identity = _describe(choice.quantity, identity, name, seen)
        if choice.quantity.usual and not (identity.unit or _first(said, "quantity")):
            # A `moisture` that has only read 0 may yet prove to be a raw count.
            identity = replace(identity, high=ANY[1])
    if kind := _first(said, "kind") or (_first(said, "resets") and "counter"):
        who = next(who for who, source in said.items() if source.kind or source.resets)
        counts = counting(name, choice.quantity or table.by_name["count"], seen)
        resets = _first(said, "resets") or (counts.resets if counts else "never")
        identity = _as_kind(identity, Counting(kind, resets, f"{who} makes it {_a(kind)}"))
    elif seen.form in ("text", "flag"):
        fires = choice.quantity and choice.quantity.kind == "event"
        identity = replace(identity, kind="event" if fires else "state", kind_guessed=True)
    elif _first(said, "quantity") == NO_QUANTITY:
        identity = replace(identity, kind_guessed=True)
    else:
        identity = _guess_kind(identity, choice.quantity, name, seen)
    return _for_home_assistant(identity, choice.quantity)


def _first(said: dict[str, Stated], key: str) -> str | None:
    for source in said.values():
        if found := getattr(source, key):
            return str(found)
    return None


def _a(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"


def _stated(table: Table, said: dict[str, Stated]) -> _Choice | None:
    for who, source in said.items():
        if source.quantity == NO_QUANTITY:
            return _Choice(None, f"{who} says that it has no quantity")
        if source.quantity and (quantity := table.named(source.quantity)):
            return _Choice(quantity, f"{who} says so")
    return None


def _from_name(table: Table, name: Name, unit: str | None, seen: Evidence) -> _Choice:
    if name.about and name.mentions:
        return _Choice(None, f"'{name.about}' in its name makes it no plain measurement")
    candidates = [(each.quantity, f"its name has '{each.phrase}'") for each in name.mentions]
    if unit in table.by_unit and not name.about:
        candidates.append((table.by_unit[unit], f"its unit is {unit}"))
    doubt = None
    for quantity, why in candidates:
        if not _suits(quantity, unit) or quantity.form not in (seen.form or "number", "any"):
            continue
        if _fits(quantity, unit or _doubtful_unit(quantity, name), seen):
            return _Choice(quantity, why)
        doubt = f"{why}, but it reads about {seen.typical:g}"
        break
    return _Choice(None, doubt or Identity().why)


def _suits(quantity: Quantity, unit: str | None) -> bool:
    units = quantity.units.split()
    return unit is None or unit in units or (not units and unit_symbol(unit) is None)


def _doubtful_unit(quantity: Quantity, name: Name) -> str | None:
    return name.doubtful_unit if name.doubtful_unit in quantity.units.split() else None


def _fits(quantity: Quantity, unit: str | None, seen: Evidence) -> bool:
    if seen.form != "number" or not seen.readings:
        return True
    if quantity.kind == "angle" and unit is None:
        return seen.lowest >= 0 and _RADIANS < seen.highest <= _FULL_TURN
    low, high = _limits(quantity, unit)
    if unit or low <= seen.opening <= high:
        # A humidity that has gone to 150 has failed. One of 600 was a raw count all along.
        margin = high - low
        return low - margin <= seen.typical <= high + margin
    return low <= seen.typical <= high


def _limits(quantity: Quantity, unit: str | None) -> tuple[float, float]:
    """What is possible in this unit. With no unit, what is possible in any of the quantity's."""
    return _converted(*quantity.possible, quantity.units, unit)


@lru_cache(maxsize=256)
def _converted(low: float, high: float, listed: str, unit: str | None) -> tuple[float, float]:
    units = listed.split()
    if not units:
        return low, high
    if not all(convertible(units[0], each) for each in ([unit] if unit else units)):
        return (0.0 if low == 0 else ANY[0]), ANY[1]
    ends = [
        convert(end, units[0], each) for each in ([unit] if unit else units) for end in (low, high)
    ]
    return min(ends), max(ends)


def _describe(quantity: Quantity, identity: Identity, name: Name, seen: Evidence) -> Identity:
    unit = identity.unit or _doubtful_unit(quantity, name)
    low, high = _limits(quantity, unit)
    usual = _usual(quantity, unit, seen)
    guessed = unit is None and usual is not None and usual.sure
    why = identity.why
    if usual and guessed:
        unit = usual.unit
        why += f", and its readings look like {unit}"
    return Identity(
        quantity=quantity.name,
        unit=unit,
        unit_guessed=guessed,
        low=low,
        high=high,
        plausible=usual.plausible if usual else ANY,
        motion=quantity.motion,
        local=quantity.local,
        immersed=quantity.immersed,
        measurement=quantity.measurement,
        diagnostic=quantity.diagnostic,
        why=why,
    )


def _usual(quantity: Quantity, unit: str | None, seen: Evidence) -> Usual | None:
    """An oven that warmed up to 293 is not in kelvin, and a failed sensor is still itself."""
    for level in (seen.typical, seen.opening):
        for usual in quantity.usual:
            began_there = usual.plausible[0] <= seen.opening
            if unit in (None, usual.unit) and usual.low <= level <= usual.high and began_there:
                return usual
    return None


def _guess_kind(
    identity: Identity, quantity: Quantity | None, name: Name, seen: Evidence
) -> Identity:
    identity = replace(identity, kind_guessed=True)
    if name.setpoint:
        # Thermostats write "off" as a setpoint of -1 or 255, so no limit holds.
        identity = replace(identity, setpoint=True, low=ANY[0], high=ANY[1], plausible=ANY)
        return _as_kind(identity, Counting("state", why="its name makes it a setpoint"))
    if quantity and quantity.kind not in ("amount", "counter"):
        if quantity.kind == "angle" and identity.unit not in (None, "°"):
            return identity  # an angle wraps at 360
        return _as_kind(identity, Counting(quantity.kind))
    counts = counting(name, quantity, seen)
    return _as_kind(identity, counts) if counts else identity


def _as_kind(identity: Identity, counts: Counting) -> Identity:
    known = identity.why != Identity().why
    reasons = [identity.why] if known or not counts.why else []
    why = "; ".join(filter(None, [*reasons, counts.why]))
    identity = replace(identity, kind=counts.kind, why=why)
    if counts.kind == "counter":
        return replace(identity, resets=counts.resets, high=ANY[1], plausible=ANY)
    if counts.kind == "angle":
        return replace(identity, unit=identity.unit or "°", unit_guessed=False)
    return identity


def _for_home_assistant(identity: Identity, quantity: Quantity | None) -> Identity:
    if quantity is None:
        return identity
    units = (quantity.units if quantity.class_units is None else quantity.class_units).split()
    allowed = identity.unit in units if units else identity.unit is None
    if identity.kind == "counter":
        allowed &= quantity.kind in ("amount", "counter")
    else:
        allowed &= quantity.form == "flag" or quantity.device_class not in _TOTAL_CLASSES
    return replace(identity, device_class=quantity.device_class if allowed else None)
