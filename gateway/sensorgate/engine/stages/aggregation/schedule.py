"""Where an aggregator's spans begin and end."""

from datetime import datetime, timedelta, tzinfo
from math import floor

HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY
_MONDAY = 4 * DAY  # the first one of 1970
_SOME_WINTER = 1_767_225_600  # short spans keep one offset all year, so that they always adjoin
_ORIGIN = datetime(1970, 1, 1)


class Schedule:
    """Spans of `over` seconds that end at multiples of `every`.

    Beyond an hour they follow the zone's clocks, so that a day runs from midnight to midnight
    however long it is.
    """

    def __init__(self, every: float, over: float, zone: tzinfo) -> None:
        self._every = every
        self._over = over
        self._zone = zone
        self._origin = _MONDAY if every % WEEK == 0 else 0

    def end_after(self, time: float) -> float:
        """The first end of a span that is later than `time`."""
        offset = self._offset(time if self._every > HOUR else _SOME_WINTER)
        count = floor((time + offset - self._origin) / self._every + 1e-9)
        while True:
            count += 1
            local = self._origin + count * self._every
            end = round(self._from_local(local) if self._every > HOUR else local - offset, 6)
            if end > time:
                return end

    def start_of(self, end: float) -> float:
        if self._every > HOUR and self._over > HOUR:
            local = end + self._offset(end)
            # Where the clocks skip midnight, the end is an hour after the time that was meant.
            meant = self._origin + floor((local - self._origin) / self._every + 1e-9) * self._every
            return round(self._from_local(meant - self._over), 6)
        return round(end - self._over, 6)

    def _offset(self, time: float) -> float:
        return (datetime.fromtimestamp(time, self._zone).utcoffset() or timedelta()).total_seconds()

    def _from_local(self, local: float) -> float:
        return (_ORIGIN + timedelta(seconds=local)).replace(tzinfo=self._zone).timestamp()
