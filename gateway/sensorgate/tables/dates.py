"""Dates and times, in the spellings that exports use.

A text that is not ISO 8601 or a bare number is cut into its day and its time of day. Days repeat,
so each is read once. dateutil reads those that name their month, but is not asked about the others,
since it would guess their order.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import chain

from sensorgate.contracts.files import quoted
from sensorgate.contracts.times import parse_time
from sensorgate.tables.numbers import Ambiguous, tidy

ORDERS = ("dmy", "mdy", "ymd")
CLOCK = re.compile(
    r"(?<![\d./-])(?P<h>\d\d?)[:.](?P<m>\d\d?)(?:[:.](?P<s>\d\d?)(?:[.,:](?P<f>\d+))?)?"
    r" ?(?:(?P<half>[ap])(?:\.? ?m)?\b\.?)?"
    r" ?(?P<zone>(?:utc|gmt|z)? ?[+-]\d\d?(?::?\d\d)?|[a-z]{1,5})?"
    r"(?: ?[(\[][^)\]]*[)\]]| [a-z]{3,5})?",  # the zone once more, in words
    re.I | re.A,
)
_NUMERIC_DAY = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})\.?", re.A)
_EVIDENT_DAY = re.compile(r"(?=.*[a-z]{3})\D*\d+\D+\d+[a-z]*|(19|20)\d{6}", re.I | re.A)
_AROUND_DAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* |(?: at|[-T_:, ])+$", re.I)
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(([01]\d|2[0-3])([0-5]\d){0,2})?", re.A)
_EPOCH = re.compile(
    r"[1-4]\d{9}(?:\d{3}){0,3}(?:[.,]\d+)?|9\d{8}|[1-4]\.\d{8,}[eE]\+?(?:09|9|12)", re.A
)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_UNIX_EPOCH = datetime(1970, 1, 1)
_ENOUGH_DAYS = 2000
_NO_DST = "if the logger keeps one offset all year, give that, as in --timezone +01:00"


def is_date(text: str) -> bool:
    day, _ = _split(text)
    return bool(_NUMERIC_DAY.fullmatch(day) or (not text.isdigit() and _evident_day(day)))


def has_clock(text: str) -> bool:
    return bool(_split(text)[1]) or (is_stamp(text) and len(text) > len("20260317"))


def is_stamp(text: str) -> bool:
    """Whether a bare number could be a time."""
    return bool(_EPOCH.fullmatch(text) or _COMPACT.fullmatch(text))


def offset_zone(text: str) -> tzinfo | None:
    """The zone that `Z`, `UTC`, `GMT-5` or `+05:30` stands for."""
    match = re.fullmatch(r"(?:utc|gmt|z)? ?(?:([+-])([01]?\d):?([0-5]\d)?)?", text, re.I)
    if not match or not text:
        return None
    offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)


class Dates:
    """Reads one column of times. `everything` gives all its cells, to tell day from month."""

    def __init__(
        self,
        sample: list[str],
        everything: Callable[[], Iterable[str]],
        zone: tzinfo | None = None,
        order: str | None = None,
        pattern: str | None = None,
    ) -> None:
        self.assumed_utc = False
        self._everything = everything
        self._zone = zone
        self._order = order
        self._pattern = pattern
        self._compact = bool(sample) and all(
            _COMPACT.fullmatch(text) for text in sample if text.isdigit()
        )
        self._day = lru_cache(64)(self._read_day)

    def read(self, text: str) -> tuple[float, float]:
        """Epoch seconds, twice: they differ in autumn's repeated hour. Raises ValueError."""
        try:
            if self._pattern or text[4:5] != "-" or text[7:8] != "-":
                raise ValueError
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = self._spelled(" ".join(tidy(text[:200]).split()))
        if moment.tzinfo:
            seconds = moment.timestamp()
        elif self._zone:
            early = moment.replace(tzinfo=self._zone).timestamp()
            late = moment.replace(tzinfo=self._zone, fold=1).timestamp()
            if late < early:
                cause = f"{quoted(text)} does not exist in {self._zone}, as clocks went forward"
                raise ValueError(f"{cause}; {_NO_DST}")
            return early, late
        else:
            self.assumed_utc = True
            seconds = (moment - _UNIX_EPOCH).total_seconds()
        return seconds, seconds

    def _spelled(self, text: str) -> datetime:
        if self._pattern:
            return self._patterned(text, self._pattern)
        with suppress(ValueError):
            if self._compact and _COMPACT.fullmatch(text):
                return datetime.fromisoformat(f"{text[:8]}T{text[8:]:0<6}")
            if _EPOCH.fullmatch(text) and (seconds := parse_time(text.replace(",", "."))):
                return datetime.fromtimestamp(seconds, UTC)
            if text[8:9] == "T":
                return datetime.fromisoformat(text)
        day, clock = _split(text)
        if (midnight := self._day(day)) is None:
            raise ValueError(_unreadable(text))
        return self._at(midnight, clock, text) if clock else midnight

    def _patterned(self, text: str, pattern: str) -> datetime:
        try:
            if pattern not in ("excel", "seconds"):
                return datetime.strptime(text, pattern)
            number = float(text.replace(",", "."))
            if pattern == "seconds":
                return datetime.fromtimestamp(number, UTC)
            return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86400))
        except (ValueError, OverflowError, OSError, re.error):
            cause = f"{quoted(text)} does not fit --time-format {quoted(pattern)}"
            raise ValueError(cause) from None

    def _at(self, midnight: datetime, match: re.Match[str], text: str) -> datetime:
        hour = int(match["h"])
        minute = int(match["m"])
        second = float(f"{match['s'] or 0}.{match['f'] or 0}")
        latest = (12, 60, 0) if match["half"] else (24, 0, 0)
        if minute > 59 or second >= 61 or (hour, minute, second) > latest:
            raise ValueError(f"{quoted(text)} has no such time of day")
        if match["half"]:
            hour = hour % 12 + 12 * (match["half"] in "pP")
        moment = midnight + timedelta(hours=hour, minutes=minute, seconds=second)
        if not (name := match["zone"]):
            return moment
        if zone := offset_zone(name):
            return moment.replace(tzinfo=zone)
        for fold in (0, 1):  # abbreviations are not unique: CST is in Chicago, Havana and Shanghai
            if (local := moment.replace(tzinfo=self._zone, fold=fold)).tzname() == name.upper():
                return local
        advice = "say which that is, as in --timezone America/New_York"
        raise Ambiguous(f"{quoted(text)} is in the zone {name}; {advice}")

    def _read_day(self, text: str) -> datetime | None:
        if not (match := _NUMERIC_DAY.fullmatch(text)):
            return _evident_day(text)
        parts = match.group(1, 3, 4)
        if len(parts[0]) == 4:
            order = "ymd"
        elif len(parts[2]) == 4 and int(parts[0]) == int(parts[1]):
            order = "dmy"
        else:
            order = self._order = self._order or self._settle(text, parts)
        if (day := _date(parts, order)) is None:
            raise ValueError(f"{quoted(text)} is no date in the order {order}")
        return day

    def _settle(self, written: str, parts: Sequence[str]) -> str:
        """The one order that fits every date in the column."""
        orders = list(ORDERS)
        days = set()
        for match in map(_NUMERIC_DAY.search, chain([written], self._everything())):
            if match and len(match[1]) < 4 and (day := match.group(1, 3, 4)) not in days:
                days.add(day)
                orders = [order for order in orders if _date(day, order)] or orders
                if len(orders) == 1 or len(days) > _ENOUGH_DAYS:
                    break
        if len(orders) > 1 and "ymd" in orders:  # of two-digit numbers, the year changes least
            firsts = len({day[0] for day in days})
            lasts = len({day[2] for day in days})
            if firsts < lasts - 1:
                orders = ["ymd"]
            elif firsts > lasts or (lasts == 1 and "-" not in written):
                orders.remove("ymd")
        if orders == ["dmy", "mdy"] and "." in written:  # no country puts the month first with dots
            return "dmy"
        readings = {order: date for order in orders if (date := _date(parts, order))}
        if len(orders) == 1 or not readings:
            return orders[0]
        choices = " or ".join(
            f"{date.day} {date:%B %Y} (--dates {order})" for order, date in readings.items()
        )
        raise Ambiguous(f"the day and month are ambiguous: {quoted(written)} could be {choices}")


def _unreadable(text: str) -> str:
    if not text:
        return "it has no time"
    hint = "describe it with --time-format, as in '%d.%m.%Y %H:%M'"
    if re.fullmatch(r"[\d.,]+", text):
        hint = "give --time-format excel for a spreadsheet's day number, or --time-format seconds"
    return f"{quoted(text)} is not a date and time; {hint}"


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    """All but the time of day, and that."""
    day = _NUMERIC_DAY.search(text := tidy(text[:100]))
    if not (clock := CLOCK.search(text, day.end() if day else 1)):
        return text, None
    before = _AROUND_DAY.sub("", text[: clock.start()])
    return f"{before} {text[clock.end() :].strip()}".strip(), clock


@lru_cache(1024)
def _evident_day(text: str) -> datetime | None:
    """A day that names its month, or is written as 20260317."""
    if not _EVIDENT_DAY.fullmatch(text):
        return None
    from dateutil import parser

    try:  # what the text lacks is taken from the default, so two are tried
        days = {parser.parse(text, default=datetime(2000 + each, each, each)) for each in (1, 3)}
    except (ValueError, OverflowError):
        return None
    return days.pop() if len(days) == 1 else None


def _date(parts: Sequence[str], order: str) -> datetime | None:
    day, month, year = (parts[order.index(role)] for role in "dmy")
    try:
        return datetime.strptime(
            f"{day} {month} {year}", "%d %m %y" if len(year) < 4 else "%d %m %Y"
        )
    except ValueError:
        return None
