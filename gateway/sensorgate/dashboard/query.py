"""The parameters of a request."""

from contextlib import suppress
from http import HTTPStatus
from urllib.parse import parse_qs

from sensorgate.dashboard.access import Refusal
from sensorgate.history.spans import Span

LAST_TIME = 1e10  # seconds; in the year 2286
_MOST_DIGITS = 9


class Query:
    def __init__(self, written: str) -> None:
        self._values = parse_qs(written)

    def texts(self, key: str) -> list[str]:
        return self._values.get(key, [])

    def text(self, key: str) -> str:
        return next(iter(self.texts(key)), "")

    def number(self, key: str) -> int:
        text = self.text(key) or "0"
        if not (text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS):
            raise Refusal(HTTPStatus.BAD_REQUEST, f"'{key}' must be a whole number.")
        return int(text)

    def span(self) -> Span:
        span = Span(self._time("from", 0), self._time("to", LAST_TIME))
        if span.start > span.end:
            raise Refusal(HTTPStatus.BAD_REQUEST, "'from' must not be after 'to'.")
        return span

    def _time(self, key: str, default: float) -> float:
        with suppress(ValueError):
            if 0 <= (time := float(self.text(key) or default)) <= LAST_TIME:
                return time
        raise Refusal(HTTPStatus.BAD_REQUEST, f"'{key}' must be a time, in seconds since 1970.")
