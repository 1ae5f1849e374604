"""Which messages have been taken from the broker, so that one it sends again is counted once.

A broker sends again what it has no acknowledgement for, marked as a duplicate and with the same packet id.
"""

from array import array

from sensorgate.daemon.store.database import Store
from sensorgate.mqtt.connection import RECEIVE_MAXIMUM

MEMORY = 2 * RECEIVE_MAXIMUM
"""Longer than a broker can leave unacknowledged, and shorter than packet ids take to come round."""
_PRUNE_EVERY = 1024


class Receipts:
    """Messages are numbered as they come. A receipt is a packet id with a checksum of the topic and payload."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._checksums, self._numbers = array("I", [0]) * 2**16, array("q", [-MEMORY]) * 2**16
        self._unsaved = array("Q")
        self.count = 0
        for first, data in store.db.execute("SELECT id, data FROM receipts ORDER BY id"):
            self.count = first
            for receipt in array("Q", data[: len(data) // 8 * 8]):
                self._remember(receipt >> 32 & 0xFFFF, receipt & 0xFFFF_FFFF)
        self.saved = self._pruned = self.count
        self._void_before = 0

    def take(self, mid: int, checksum: int, duplicate: bool) -> bool:
        """Whether the message is new."""
        known = (
            duplicate
            and self._checksums[mid] == checksum
            and self.count - self._numbers[mid] < MEMORY
        )
        self._unsaved.append(mid << 32 | checksum)
        self._remember(mid, checksum)
        return not known

    def forget(self) -> None:
        """A new session numbers its packets afresh."""
        self._numbers = array("q", [-MEMORY]) * 2**16
        self._void_before = self.count

    def save(self, count: int) -> None:
        """Within the transaction that stores the first `count` messages."""
        if count <= self.saved:
            return
        self._store.db.execute(
            "INSERT INTO receipts VALUES (?, ?)", [self.saved, self._unsaved[: count - self.saved]]
        )
        if self._void_before or count - self._pruned > _PRUNE_EVERY:
            self._store.db.execute(
                "DELETE FROM receipts WHERE id < ?", [max(self._void_before, self.saved - MEMORY)]
            )
            self._pruned = count
        self._store.after_commit(lambda: self._saved(count))

    def _saved(self, count: int) -> None:
        del self._unsaved[: count - self.saved]
        if self.saved >= self._void_before:
            self._void_before = 0
        self.saved = count

    def _remember(self, mid: int, checksum: int) -> None:
        self._checksums[mid], self._numbers[mid] = checksum, self.count
        self.count += 1
