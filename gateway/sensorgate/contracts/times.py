"""Timestamps, in and out. Inside, time is epoch seconds."""

from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from math import floor

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_END = 253_370_764_800  # the year 9999
_DATE_LENGTH = len("2026-03-04")
_TWO_DIGITS = [f"{number:02d}" for number in range(60)]


def parse_time(written: object, zone: tzinfo | None = None) -> float | None:
    """ISO 8601, or an epoch in s, ms, µs or ns.

    None if it is neither, or if it has no zone and none is given.
    """
    if type(written) is int and 0 <= written < 10**11:  # the usual case, and so kept quick
        return float(written)
    if isinstance(written, str):
        text = written.strip()
        if not text.replace(".", "", 1).isdecimal():
            return _parse_iso(text, zone)
        written = float(text)
    if isinstance(written, bool) or not isinstance(written, int | float) or written < 0:
        return None
    for per_second in (1, 10**3, 10**6, 10**9):
        if written < 10**11 * per_second:
            return round(written / per_second, 6)
    return None


def _parse_iso(text: str, zone: tzinfo | None) -> float | None:
    try:
        moment = datetime.fromisoformat(text.upper())
        if moment.tzinfo is None:
            if zone is None or len(text) <= _DATE_LENGTH:
                return None
            moment = moment.replace(tzinfo=zone)
        seconds = moment.timestamp()
    except (ValueError, OverflowError):
        return None
    return seconds if -_END / 10 < seconds < _END else None


def format_time(seconds: float) -> str:
    """ISO 8601 in UTC, with as many of 0, 3 or 6 decimals as it takes."""
    whole = floor(seconds)
    if whole == seconds:
        return _whole_second(whole)
    micros = round((seconds - whole) * 1e6)
    if micros in (0, 1_000_000):
        return _whole_second(whole + bool(micros))
    decimals = f"{micros:06d}" if micros % 1000 else f"{micros // 1000:03d}"
    return f"{_minute(whole // 60)}:{_TWO_DIGITS[whole % 60]}.{decimals}Z"


@lru_cache(maxsize=256)
def _whole_second(number: int) -> str:
    return f"{_minute(number // 60)}:{_TWO_DIGITS[number % 60]}Z"


@lru_cache(maxsize=256)
def _minute(number: int) -> str:
    return f"{_hour(number // 60)}:{_TWO_DIGITS[number % 60]}"


@lru_cache(maxsize=64)
def _hour(number: int) -> str:
    return (_EPOCH + timedelta(hours=number)).isoformat()[:13]
