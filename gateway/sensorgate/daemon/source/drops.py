"""Notices that a broker has dropped messages, which MQTT gives it no way to say.

Mosquitto gives a message its packet id before it finds the queue full, so the ids that never come
count what was dropped. Other brokers number packets in other ways. A gap is therefore believed
only after a run of consecutive ids, and from a broker that has not shown gaps without one.
"""

RUN = 16  # consecutive ids
_IDS = 65_535  # they run from 1 to this, and then start again


class Drops:
    def __init__(self) -> None:
        self._last = 0
        self._run = 0
        self._counts_up: bool | None = None
        """Decided at the first gap."""

    def lose_track(self) -> None:
        """After a reconnection or a redelivery, the next id may be any."""
        self._last = 0

    def before(self, mid: int) -> int:
        """How many messages are missing before this one, which is no redelivery."""
        gap = (mid - self._last - 1) % _IDS if self._last else 0
        self._last = mid
        if not gap or mid == 1:  # some start again whenever nothing is outstanding
            self._run += 1
            return 0
        if self._counts_up is None:
            self._counts_up = self._run >= RUN
        return gap if self._counts_up else 0
