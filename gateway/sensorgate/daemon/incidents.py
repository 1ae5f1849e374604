"""Losses are over in a moment. Each stays a problem for a day, so that someone sees it."""

from collections import Counter
from typing import NamedTuple

SHOWN_FOR = 86_400.0  # seconds
LOSSES = {
    "dropped_by_source": (
        "the source broker dropped {} of our messages; give it a longer queue, as with"
        " Mosquitto's max_queued_messages"
    ),
    "sessions_lost": "the source broker lost our session, and whatever it held for us",
    "stores_rolled_back": "the disk lost data that it had synced; it may be failing",
    "stores_set_aside": "the store could not be used, and was replaced",
    "damaged": "stored messages were damaged, and were skipped; the disk may be failing",
    "engine_resets": "stored windows were given up, so estimates start afresh",
}
"""What to say when each counter moves."""


class _Incident(NamedTuple):
    """A counter's values around it, and when it last moved."""

    before: int
    after: int
    time: float


class Incidents:
    def __init__(self, counters: Counter[str]) -> None:
        self._counters = counters
        self._latest = dict.fromkeys(LOSSES, _Incident(0, 0, -SHOWN_FOR))

    def problems(self, now: float) -> list[str]:
        """Call it often. `now` is on the monotonic clock."""
        found = []
        for name, text in LOSSES.items():
            incident = self._latest[name]
            if now - incident.time >= SHOWN_FOR:
                incident = incident._replace(before=incident.after)
            if self._counters[name] > incident.after:
                incident = incident._replace(after=self._counters[name], time=now)
            if incident.after > incident.before:
                found.append(text.format(incident.after - incident.before))
            self._latest[name] = incident
        return found
