"""Turns the output that has gathered for the upstream broker into packs.

Gathered messages are in the outbox like any others. They leave it in the transaction that stores
their pack. Packs are made whether or not the broker is there, so a backlog takes little room.
"""

import time
from concurrent.futures import Future

from sensorgate.config import Upstream
from sensorgate.daemon.delivery.drafts import Draft
from sensorgate.daemon.delivery.outbox import Entry, Outbox
from sensorgate.daemon.delivery.parcels import GATHERED, MAIN, YIELDING, Letter
from sensorgate.daemon.delivery.routes import UPSTREAM
from sensorgate.daemon.parts import Context
from sensorgate.daemon.waiting import Timer, in_thread


class Packer:
    def __init__(self, context: Context, outbox: Outbox, settings: Upstream) -> None:
        assert settings.pack
        self.settings = settings
        self._span = float(settings.pack)
        self._context = context
        self._outbox = outbox
        self._lane = outbox.lane(UPSTREAM, GATHERED)
        self._draft = Draft(self._span)
        self._entries: list[Entry] = []
        self._due = 0.0
        """When the draft must be sealed, on the monotonic clock."""
        self._sealing = False
        self._hurried_to = self._lane.last if outbox.lane(UPSTREAM, YIELDING).messages else 0
        """The id of the newest row that is to wait for nothing more."""
        self._stopped = False
        self._timer = Timer(self.pump)
        self._timer.within(0)

    @property
    def hurrying(self) -> bool:
        """Some of what `hurry` was called for is not yet in a stored pack."""
        oldest = next(iter(self._lane.open), self._lane.read + 1)
        return oldest <= self._hurried_to or self._outbox.has_unsaved_output

    def hurry(self) -> None:
        """Pack what has gathered so far, without waiting for more."""
        self._hurried_to = self._lane.last
        self._timer.within(0)

    def stop(self) -> None:
        self._stopped = True
        self._timer.cancel()
        self._lane.rewind()

    def pump(self) -> None:
        """Take what has gathered, and seal the draft if it is full or due."""
        if self._sealing or self._outbox.has_unsaved_output:
            return
        full = self._fill()
        if not self._entries:
            return
        wait = self._due - time.monotonic()
        if full or self.hurrying or wait <= 0:
            self._sealing = True
            draft = self._draft
            in_thread(lambda: draft.seal(self.settings.max_packet), self._sealed)
        else:
            self._timer.within(wait)

    def _fill(self) -> bool:
        """Whether there is more than fits."""
        while entry := self._outbox.next(self._lane):
            if not self._draft.add(entry.letter):
                self._lane.unsent.appendleft(entry)
                return True
            if not self._entries:
                assert entry.row
                waited = max(0.0, time.time() - entry.row.created)
                self._due = time.monotonic() + self._span - waited
            self._entries.append(entry)
        return False

    def _sealed(self, outcome: Future[list[Letter]]) -> None:
        if self._stopped:
            return
        packs = outcome.result()
        self._outbox.replace(self._entries, packs, self._outbox.lane(UPSTREAM, MAIN))
        self._context.counters["packs"] += len(packs)
        self._draft = Draft(self._span)
        self._entries = []
        self._sealing = False
        self._context.wake()
