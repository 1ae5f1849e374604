"""What a series' readings show, in the few figures that a name is checked against."""

from collections.abc import Sequence
from itertools import compress, count, pairwise
from math import isfinite, nan
from operator import gt, lt
from statistics import median_low
from typing import Literal, NamedTuple, Self

from sensorgate.quantities.codes import ERROR_CODES

DAY = 86400
_LONGEST_GLITCH = 8  # readings that a total may stay away before it comes back
_RESTART = 0.5  # a fall to less than this share of the level
_RESTARTS_KEPT = 4
_OPENING = 5  # readings
_CODES = frozenset(ERROR_CODES) - {85}  # 85 is an everyday reading too
_SAME_HOUR = 4500  # seconds: summer time moves midnight by an hour


class Evidence(NamedTuple):
    """Make one with `Evidence.of`."""

    form: Literal["number", "flag", "text"] | None = None
    readings: int = 0
    typical: float = nan
    """The median."""
    lowest: float = nan
    highest: float = nan
    """These two leave out the most extreme fiftieth, which may be glitches."""
    rises: int = 0
    falls: int = 0
    """Apart from restarts and glitches."""
    restarts: int = 0
    """Falls most of the way to zero."""
    restarted_at: tuple[float, ...] = ()
    """The times of the last few."""
    span: float = 0.0
    """Seconds from the first reading to the last."""
    counted: bool = False
    """It has been taken for a total before, so one glitch must not make it a gauge."""
    opening: float = nan
    """The median of the first few."""

    @property
    def daily(self) -> bool:
        """Whether it restarted on several days, always at one time of day."""
        gaps = [later - earlier for earlier, later in pairwise(self.restarted_at)]
        return bool(gaps) and all(map(_whole_days, gaps))

    def then(self, later: "Evidence") -> "Evidence":
        """The evidence of these readings and some later ones together."""
        if not (self.form == later.form == "number" and self.readings and later.readings):
            return self if self.form == "number" and self.readings else later
        return Evidence(
            form="number",
            readings=self.readings + later.readings,
            typical=later.typical if later.readings > self.readings else self.typical,
            lowest=min(self.lowest, later.lowest),
            highest=max(self.highest, later.highest),
            rises=self.rises + later.rises,
            falls=self.falls + later.falls,
            restarts=self.restarts + later.restarts,
            restarted_at=(self.restarted_at + later.restarted_at)[-_RESTARTS_KEPT:],
            span=self.span + later.span,
            opening=self.opening,
            counted=self.counted,
        )

    @classmethod
    def of(cls, values: Sequence[object], times: Sequence[float] | None = None) -> Self:
        """From a series' readings in order, with their times in seconds if known."""
        if not values:
            return cls()
        numbers: list[float] = list(values)  # type: ignore[arg-type]
        moments = times or [0.0] * len(values)
        if not _are_plain(numbers):
            kept = [at for at, value in enumerate(values) if _is_number(value)]
            if not kept:  # one number makes it numeric: a thermometer may also say "error"
                flags = sum(isinstance(value, bool) for value in values)
                return cls("flag" if 2 * flags > len(values) else "text", len(values))
            kept = [at for at in kept if values[at] not in _CODES]
            if not kept:
                return cls("number")
            numbers = [numbers[at] for at in kept]
            moments = [moments[at] for at in kept]
        places = _without_glitches(numbers)
        levels = numbers if len(places) == len(numbers) else [numbers[at] for at in places]
        ordered = sorted(levels)
        extreme = len(ordered) // 50
        rises = sum(map(lt, levels, levels[1:]))
        drops = list(compress(count(1), map(gt, levels, levels[1:])))
        restarts = [
            moments[places[at]] for at in drops if 0 <= levels[at] < _RESTART * levels[at - 1]
        ]
        return cls(
            form="number",
            readings=len(numbers),
            typical=ordered[(len(ordered) - 1) // 2],
            lowest=ordered[extreme],
            highest=ordered[-1 - extreme],
            rises=rises,
            falls=len(drops) - len(restarts),
            restarts=len(restarts),
            restarted_at=tuple(restarts[-_RESTARTS_KEPT:]),
            span=moments[-1] - moments[0],
            opening=median_low(numbers[:_OPENING]),
        )


def _are_plain(values: list[float]) -> bool:
    """Whether all are finite floats and none is a code, as is usual and quick to see."""
    return set(map(type, values)) == {float} and isfinite(sum(values)) and _CODES.isdisjoint(values)


def _is_number(value: object) -> bool:
    if isinstance(value, float):
        return isfinite(value)
    return type(value) is int and value.bit_length() <= 64


def _without_glitches(numbers: list[float]) -> Sequence[int]:
    """The places of the readings, less a total's rare, short trips away from its level."""
    if max(numbers) <= 1.1 * min(numbers):  # no room for a trip
        return range(len(numbers))
    kept = [0]
    trips = 0
    most_trips = 1 + len(numbers) // 30
    at = 1
    while at < len(numbers):
        level = numbers[kept[-1]]
        if level > 0 and not 0.9 * level <= numbers[at] <= 1.1 * level:
            for back in range(at + 1, min(at + _LONGEST_GLITCH + 1, len(numbers))):
                if level <= numbers[back] <= 1.05 * level:
                    trips += 1
                    at = back
                    break
            if trips > most_trips:  # a series that does so all the time is no total with glitches
                return range(len(numbers))
        kept.append(at)
        at += 1
    return kept


def _whole_days(seconds: float) -> bool:
    return seconds > DAY / 2 and abs(seconds - DAY * round(seconds / DAY)) <= _SAME_HOUR
