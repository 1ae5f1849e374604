"""Learns how many messages a broker will leave unacknowledged, since it never says.

Input is acknowledged once a commit interval. A broker that sends only ten at a time would so be
held to ten a second. Such a stall has a signature: the socket falls quiet while acknowledgements
are owed, and messages come the moment that they are sent. The number then owed is taken for the
window, and input is committed early whenever it is reached.

Bursts from sensors can look the same by chance. So the guess is dropped when the broker exceeds
it, and also after a while, to be made again if it is true. A new connection begins with the guess
of a narrow window, since readings that a stall delays would look as if their clocks were behind.
"""

import math

from sensorgate.mqtt.connection import RECEIVE_MAXIMUM

QUIET = 0.25  # seconds with no message, or half of a shorter commit interval
PROMPT = 0.05  # seconds after the broker has read our acknowledgements
COMMON_WINDOW = 10  # a smaller one is believed only if it has never been exceeded
LEASE = 10  # seconds or commit intervals, whichever is longer
FIRST_LEASE = 2.5  # seconds, in which the quickest sensors show that their clocks are right


class Window:
    """For one connection. Times are on the monotonic clock."""

    def __init__(self, interval: float) -> None:
        self._quiet = min(QUIET, interval / 2)
        self._lease = LEASE * max(1.0, interval)
        self._size = 0
        self._believed_until = -math.inf
        self._most_owed = 0
        self._heard = 0.0
        self._suspected = 0
        self._suspected_until = -math.inf
        self._arrivals = 0

    def is_full(self, owed: int, now: float) -> bool:
        """Whether the broker may be waiting for acknowledgements."""
        return owed >= (self._size if now < self._believed_until else RECEIVE_MAXIMUM // 2)

    def arrived(self, count: int, owed: int, now: float) -> None:
        """`count` messages have come, which makes `owed` in all."""
        if not self._most_owed:
            self._size = COMMON_WINDOW
            self._believed_until = now + FIRST_LEASE
        self._heard = now
        self._most_owed = max(self._most_owed, owed)
        self._arrivals += count
        if now < self._suspected_until and self._arrivals >= min(2, self._suspected):
            self._size = self._suspected
            self._believed_until = now + self._lease
            self._suspected_until = -math.inf
        if owed > self._size:
            self._believed_until = -math.inf

    def acknowledging(self, owed: int, now: float) -> None:
        """Some of the `owed` acknowledgements are about to be sent."""
        if now - self._heard >= self._quiet and owed >= min(self._most_owed, COMMON_WINDOW):
            self._suspected = owed
            self._suspected_until = math.inf
            self._arrivals = 0

    def confirmed(self, now: float) -> None:
        """The broker has read them."""
        self._suspected_until = min(self._suspected_until, now + PROMPT)
