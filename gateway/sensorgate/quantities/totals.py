"""Tells a running total from an amount for each interval, and both from a gauge.

A gauge that is taken for a total would have its real falls held back, so each kind of name needs
its own weight of evidence: none for `total`, a few rises for `energy`, and days for any other.
"""

from typing import NamedTuple

from sensorgate.quantities.evidence import DAY, Evidence
from sensorgate.quantities.names import DAILY_WORDS, PERIODIC_WORDS, TOTAL_WORDS, Name
from sensorgate.quantities.quantity import Quantity

_RISES_OF_AN_AMOUNT = 8  # in a row; a shower can grow for a few readings
_RISES_OF_A_STRANGER = 50
_SPAN_OF_A_STRANGER = 3 * DAY  # a tank may fill, or the air warm, for a day or two
_RISES_FOR_A_FALL = 20  # a total's misread digits
_RISES_FOR_A_RESTART = 6
_GLITCHES = 2  # that are forgiven once it has been taken for a total
_MORNING = DAY / 2  # a solar array's yield in each interval rises for less than this
_NARROW = 0.02  # a meter's readings differ by less than this share of its level
_STATISTICS = frozenset({"yesterday", "avg", "average", "mean", "forecast", "remaining", "last"})


class Counting(NamedTuple):
    kind: str
    resets: str = "never"
    why: str = ""


def counting(name: Name, quantity: Quantity | None, seen: Evidence) -> Counting | None:
    """How a series counts, if it does. `quantity` is None, or of the kind amount or counter."""
    if name.words & _STATISTICS or name.about:
        return None
    if not _could_be_total(seen):
        return _amount(quantity, "it rises and falls")
    resets = _resets(name, quantity, seen)
    if quantity and quantity.kind == "counter":
        return Counting("counter", resets)
    said = sorted(name.words & (TOTAL_WORDS | DAILY_WORDS | PERIODIC_WORDS))
    if quantity and said:
        return Counting("counter", resets, f"'{said[0]}' makes it a total")
    energy = quantity and quantity.name == "energy"
    meter = bool(energy or name.unit or name.words & {*TOTAL_WORDS, "meter"})
    if _has_counted(seen, named=bool(quantity or name.words & TOTAL_WORDS), meter=meter):
        why = "it rises, and restarts each day" if seen.daily else "it only rises"
        return Counting("counter", resets, why)
    return _amount(quantity, "it is not yet seen to be a total")


def _amount(quantity: Quantity | None, why: str) -> Counting | None:
    """What comes in bursts adds up. A tank's volume does not."""
    return Counting("amount", why=why) if quantity and quantity.motion == "bursting" else None


def _could_be_total(seen: Evidence) -> bool:
    forgiven = _GLITCHES if seen.counted else 0
    if seen.typical < 0 or seen.falls > forgiven + seen.rises // _RISES_FOR_A_FALL:
        return False
    return seen.daily or seen.restarts <= 1 + forgiven + seen.rises // _RISES_FOR_A_RESTART


def _has_counted(seen: Evidence, named: bool, meter: bool) -> bool:
    if seen.counted:
        return True
    if not named:
        return seen.rises >= _RISES_OF_A_STRANGER and seen.span >= _SPAN_OF_A_STRANGER
    swing = seen.highest - seen.lowest
    if meter and seen.rises >= 2 and not seen.restarts and swing < _NARROW * seen.typical:
        return True
    if seen.rises < _RISES_OF_AN_AMOUNT * (1 if seen.daily else 1 + seen.restarts):
        return False
    return seen.span >= _MORNING or seen.rises >= _RISES_OF_A_STRANGER or swing < seen.lowest / 4


def _resets(name: Name, quantity: Quantity | None, seen: Evidence) -> str:
    if name.words & DAILY_WORDS or seen.daily:
        return "daily"
    if name.words & PERIODIC_WORDS or seen.restarts > 1:
        return "any"
    return (quantity and quantity.resets) or "never"
