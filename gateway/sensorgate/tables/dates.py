"""Dates and times, in the spellings that exports use."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from sensorgate.contracts.files import quoted
from sensorgate.contracts.times import parse_time
from sensorgate.tables.numbers import Ambiguous, tidy

ORDERS = ("dmy", "mdy", "ymd")
CLOCK = re.compile(
    r"(?P<h>\d\d?)(?:[:.](?P<m>\d\d?)(?:[:.](?P<s>\d\d?)(?:[.,:](?P<f>\d+))?)?|(?= ?[ap]\.? ?m))"
    r" ?(?:(?P<half>[ap])(?:\.? ?m)?\b\.?)?"
    r" ?(?P<zone>(?:utc|gmt|z)? ?[+-]\d\d?(?::?\d\d)?|[a-z]{1,5})?"
    r"(?: ?[(\[][^)\]]*[)\]]| [a-z]{3,5})?",  # the zone once more, in words
    re.I | re.A,
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = re.compile(
    rf"{_WEEKDAY}(\d{{1,4}}([-/.]) ?\d\d?\2 ?\d{{1,4}}\.?"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[ /-]?{_MONTH},?[ /-]?(?:\d{{4}}|\d\d)"
    rf"|{_MONTH}[ /-]\d\d?(?:st|nd|rd|th)?,?[ /-]\d{{4}}|\d{{4}}[ /-]{_MONTH}[ /-]\d\d?"
    r"|(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?=[ T]\d))(?:(?:,? (?:at |- )?|[T_:,])(.+))?",
    re.I | re.A,
)
_NUMERIC_DAY = re.compile(r"(?<!\d)(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{2,4})")
_CTIME = re.compile(rf"{_WEEKDAY}({_MONTH} \d\d?) (\d\d?:.*) (\d{{4}})", re.I | re.A)
_COMPACT = re.compile(
    r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)([01]\d|2[0-3])?([0-5]\d)?([0-5]\d)?", re.A
)
_EPOCH = re.compile(
    r"[1-4]\d{9}(?:\d{3}){0,3}(?:[.,]\d+)?|9\d{8}|[1-4]\.\d{8,}[eE]\+?(?:09|9|12)", re.A
)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_UNIX_EPOCH = datetime(1970, 1, 1)
_NO_DST = "if the logger keeps one offset all year, give that, as in --timezone +01:00"


def is_date(text: str) -> bool:
    return _split(text) is not None


def has_clock(text: str) -> bool:
    parts = _split(text)
    return bool(parts[1]) if parts else len(text) > 8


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
            if self._compact and (match := _COMPACT.fullmatch(text)):
                year, month, day, hour, minute, second = (int(part or 0) for part in match.groups())
                return datetime(year, month, day, hour, minute, second)
            if (
                _EPOCH.fullmatch(text)
                and (seconds := parse_time(float(text.replace(",", ".")))) is not None
            ):
                return datetime.fromtimestamp(seconds, UTC)
            if text[8:9] == "T":
                return datetime.fromisoformat(text)
        if not (parts := _split(text)):
            raise ValueError(_unreadable(text))
        midnight = self._day(parts[0])
        return self._at(midnight, parts[1], text) if parts[1] else midnight

    def _patterned(self, text: str, pattern: str) -> datetime:
        try:
            if pattern == "excel":
                return _SPREADSHEET_EPOCH + timedelta(
                    seconds=round(float(text.replace(",", ".")) * 86400)
                )
            if pattern == "seconds":
                return datetime.fromtimestamp(float(text.replace(",", ".")), UTC)
            return datetime.strptime(text, pattern)
        except (ValueError, OverflowError, OSError, re.error):
            raise ValueError(
                f"{quoted(text)} does not fit --time-format {quoted(pattern)}"
            ) from None

    def _at(self, midnight: datetime, clock: str, text: str) -> datetime:
        if not (match := CLOCK.fullmatch(clock)):
            raise ValueError(_unreadable(text))
        hour = int(match["h"])
        minute = int(match["m"] or 0)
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
        raise ValueError(
            f"{quoted(text)} is in the zone {name}; "
            "say which that is, as in --timezone Europe/Paris"
        )

    def _read_day(self, text: str) -> datetime:
        parts = re.findall(r"\d+|" + "|".join(_MONTHS), text.lower())
        if len(parts) == 1:
            parts = [text[:4], text[4:6], text[6:]]
        if len(parts[0]) == 4:
            order = "ymd"
        elif not parts[0].isdigit():
            order = "mdy"
        elif not parts[1].isdigit() or (len(parts[2]) == 4 and int(parts[0]) == int(parts[1])):
            order = "dmy"
        else:
            order = self._order = self._order or self._settle(text)
        if (day := _date(parts, order)) is None:
            raise ValueError(f"{quoted(text)} is no date in the order {order}")
        return datetime(day.year, day.month, day.day)

    def _settle(self, written: str) -> str:
        """The one order that fits every date in the column."""
        orders = list(ORDERS)
        days = set()
        for text in self._everything():
            if (match := _NUMERIC_DAY.search(text)) and match.groups() not in days:
                days.add(match.groups())
                orders = [order for order in orders if _date(list(match.groups()), order)] or orders
                if len(orders) == 1 or len(days) > 2000:
                    break
        if len(orders) > 1 and "ymd" in orders:  # of two-digit numbers, the year changes least
            firsts, _, lasts = (
                (len(set(part)) for part in zip(*days, strict=True)) if days else (0, 0, 0)
            )
            if firsts < lasts - 1:
                orders = ["ymd"]
            elif firsts > lasts or (lasts == 1 and "-" not in written):
                orders.remove("ymd")
        if orders == ["dmy", "mdy"] and "." in written:  # no country puts the month first with dots
            return "dmy"
        parts = re.findall(r"\d+", written)
        readings = {order: day for order in orders if (day := _date(parts, order))}
        if len(orders) == 1 or not readings:
            return orders[0]
        choices = " or ".join(
            f"{day.day} {day:%B %Y} (--dates {order})" for order, day in readings.items()
        )
        raise Ambiguous(f"the day and month are ambiguous: {quoted(written)} could be {choices}")


def _unreadable(text: str) -> str:
    if not text:
        return "it has no time"
    if re.fullmatch(r"[\d.,]+", text):
        hint = (
            "give --time-format excel if it is a spreadsheet's day number, or --time-format seconds"
        )
    else:
        hint = "describe it with --time-format, as in '%d.%m.%Y %H:%M'"
    return f"{quoted(text)} is not a date and time; {hint}"


def _split(text: str) -> tuple[str, str] | None:
    """The date, and what follows it."""
    if len(text) > 100:
        return None
    if match := _DAY.fullmatch(text):
        return (match[1], match[3] or "") if not match[3] or match[3][0].isdigit() else None
    if match := _CTIME.fullmatch(text):
        return f"{match[1]} {match[3]}", match[2]
    return None


def _date(parts: list[str], order: str) -> date | None:
    numbers = {
        role: _MONTHS.index(part) + 1 if part in _MONTHS else int(part)
        for role, part in zip(order, parts, strict=False)
    }
    if len(year := parts[order.index("y")]) == 2:
        numbers["y"] += 1900 if int(year) >= 70 else 2000
    try:
        return (
            date(numbers["y"], numbers["m"], numbers["d"])
            if len(year) in (2, 4) and numbers["y"] < 9999
            else None
        )
    except ValueError:
        return None
