"""What is sent to a broker when, and what follows a failure. It has no MQTT and no clock.

Latest values go first, then events, then the queue. Many messages are in flight at once, until one
has failed: it is then a suspect, and travels alone, so that a broker which can only refuse by
hanging up shows which message it means. What follows a suspect's failure:

    over quota          wait, longer each time, and send it again
    a latest value      park it until the second chance
    an event            hold its topic (`events`)
    a queued message    send it again, after a witness or a wait, until it has its strikes
                        (`retries`); then set it aside until the second chance

Second chances come ever more seldom, and at once when a broker that refused everything relents.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable

from sensorgate.daemon.delivery.events import Events
from sensorgate.daemon.delivery.outbox import Entry, Lane, Outbox
from sensorgate.daemon.delivery.parcels import ASIDE, EVENTS, GATHERED, MAIN, YIELDING, Letter
from sensorgate.daemon.delivery.retained import Retained
from sensorgate.daemon.delivery.retries import STRIKES, SUSPECT, Retries
from sensorgate.daemon.delivery.seldom import Seldom
from sensorgate.daemon.waiting import Backoff

INFLIGHT_BYTES = 256_000  # so that a slow link answers within the keep-alive
SET_ASIDE_RATE = 2000  # messages a second; they wait in memory for the next commit
LATE_CREDIT = 0.05  # seconds' worth of messages that being late for a turn earns
OUTAGE = 30.0  # seconds of refusing the whole queue, after which acceptance means a cure
LONGEST_PATIENCE = 3600.0  # seconds between second chances
_HANGS_UP = "the broker hangs up on it"

Send = Callable[[Letter, bool], int]
"""Sends a letter, retained or not, and gives its ticket. Raises ValueError if it never can."""


class Dispatch:
    def __init__(
        self,
        destination: str,
        status_topic: str,
        outbox: Outbox,
        counters: Counter[str],
        clock: Callable[[], float],
        packing: bool = False,
    ) -> None:
        self.rate: float | None = None
        self.may_resend: Callable[[], bool] = lambda: True
        """Whether the yielding lane may have its turn."""
        self.inflight: dict[int, Entry] = {}
        self.retained = Retained()
        self._destination = destination
        self._status_topic = status_topic
        self._outbox = outbox
        self._counters = counters
        self._clock = clock
        self._log = Seldom()
        # What gathered for packs that are no longer wanted goes as it is.
        names = (MAIN, YIELDING) if packing else (GATHERED, MAIN, YIELDING)
        self._queue = [outbox.lane(destination, name) for name in names]
        self._aside = outbox.lane(destination, ASIDE)
        self._event_lane = outbox.lane(destination, EVENTS)
        self._serials = itertools.count()
        self._retries = Retries(self._fetch)
        self._events = Events(lambda: self._read(self._event_lane))
        self._status: bytes | None = None
        self._inflight_bytes = 0
        self._connected = False
        self._alone = False
        self._leaving = False
        self._hangs_up = False
        """The broker has refused by hanging up, so each try costs a reconnection."""
        self._status_accepted = False
        self._refusal: str | None = None
        self._refusing_since = math.inf
        self._next_send = -math.inf
        self._pause = Backoff(0.25, 15)
        self._trying_aside = True
        self._second_chance_at = math.inf
        self._patience = Backoff(5, LONGEST_PATIENCE)
        self._gave_up_at = -math.inf
        self.retained.restore(outbox.latest(destination))

    @property
    def refusal(self) -> str | None:
        """What the broker is refusing, and why."""
        return self._refusal or ("it refuses events" if self._events.holding else None)

    @property
    def idle(self) -> bool:
        queued = any(lane.messages for lane in (self._event_lane, *self._queue))
        return not (queued or self.inflight or self.retained.waiting)

    @property
    def on_trial(self) -> bool:
        """The status was taken and one suspect is in flight, so a hang-up would be its doing."""
        return self._status_accepted and self._alone and bool(self.inflight)

    def set_status(self, payload: bytes) -> bool:
        """Whether it is new."""
        if payload == self._status:
            return False
        self._status = payload
        self.retained.add_first(self._status_topic, payload)
        return True

    def leave(self, farewell: bytes) -> None:
        """Send nothing more but this status."""
        self._leaving = True
        self._next_send = -math.inf
        self.retained.waiting.clear()
        self.set_status(farewell)

    def stop(self) -> None:
        for lane in (self._event_lane, *self._queue, self._aside):
            lane.rewind()

    def connected(self, session_kept: bool) -> None:
        self._connected = True
        self._status_accepted = False
        if not session_kept:
            self.retained.restore(self._outbox.latest(self._destination))
        if self._status is not None:
            self.retained.add_first(self._status_topic, self._status, keep_failures=True)

    def disconnected(self, hung_up: bool) -> None:
        self._connected = False
        # Newest first, so that of two latest values for one topic the newer is kept.
        entries = list(reversed(self.inflight.values()))
        self.inflight = {}
        self._inflight_bytes = 0
        for entry in entries:
            if hung_up and self._alone:
                self._hangs_up = True
                self._failed(entry, _HANGS_UP, vouched=self._status_accepted)
            else:
                entry.failures += hung_up
                self._put_back(entry)

    def fill(self, window: int, send: Send) -> float:
        """Send what the window and the rate allow. Returns when to look again."""
        now = self._clock()
        if now >= self._second_chance_at:
            self._give_second_chance()
        if not self.inflight:
            self._alone = False
        while self._has_room(window) and now >= self._next_send and (entry := self._next(now)):
            if self._hangs_up and self._is_barred(entry):
                self._give_up(entry, _HANGS_UP)
                self._pace(now, SET_ASIDE_RATE)
            elif entry.failures >= SUSPECT and self.inflight:
                self._put_back(entry)
                break
            elif self._send(entry, send):
                if self.rate:
                    self._pace(now, self.rate)
                elif entry.row:
                    self._send_what_follows(entry.row.lane, window, send)
        times = (self._next_send, self._second_chance_at, self._events.retry_at)
        return min((time for time in times if time > now), default=math.inf)

    def accepted(self, ticket: int) -> Entry | None:
        if not (entry := self._land(ticket)):
            return None
        self._counters["published"] += 1
        if entry.row is None:
            self._status_accepted |= entry.topic == self._status_topic
            self.retained.accepted(entry)
            if not entry.letter.payload:
                self._outbox.finish_clearing(self._destination, entry.topic)
        else:
            self._outbox.finish(entry)
            if entry.row.lane is self._event_lane:
                self._events.done(entry)
            else:
                self._retries.accepted(entry)
                if self._refusing_since < math.inf:
                    self._end_outage()
        if entry.failures >= SUSPECT:
            self._pause.reset()
            self._refusal = None
        return entry

    def refused(self, ticket: int, cause: str, over_quota: bool = False) -> None:
        if entry := self._land(ticket):
            self._counters["refused"] += 1
            self._failed(entry, cause, over_quota=over_quota)

    def _has_room(self, window: int) -> bool:
        return (
            not self._alone
            and len(self.inflight) < window
            and self._inflight_bytes < INFLIGHT_BYTES
        )

    def _pace(self, now: float, rate: float) -> None:
        self._next_send = max(self._next_send, now - LATE_CREDIT) + 1 / rate

    def _next(self, now: float) -> Entry | None:
        entry = self.retained.next()
        if entry or self._leaving:
            return entry
        return self._events.next(now) or self._retries.next()

    def _fetch(self) -> Entry | None:
        for lane in self._queue:
            if (lane.name != YIELDING or self.may_resend()) and (entry := self._read(lane)):
                return entry
        if self._trying_aside and (entry := self._read(self._aside)):
            entry.failures = SUSPECT
            return entry
        self._trying_aside = False
        return None

    def _read(self, lane: Lane) -> Entry | None:
        if entry := self._outbox.next(lane):
            entry.serial = next(self._serials)
        return entry

    def _is_barred(self, entry: Entry) -> bool:
        if entry.row is None:
            return entry.topic != self._status_topic and self.retained.is_barred(entry)
        return entry.lane not in (ASIDE, EVENTS) and self._retries.is_barred(entry)

    def _send(self, entry: Entry, send: Send) -> bool:
        try:
            self.inflight[send(entry.letter, entry.row is None)] = entry
        except ValueError as error:
            self._give_up(entry, str(error))
            return False
        self._inflight_bytes += len(entry.letter.payload)
        self._alone = entry.failures >= SUSPECT
        return True

    def _send_what_follows(self, lane: Lane, window: int, send: Send) -> None:
        """The rest of a parcel, where `_next` would find nothing to put before it."""
        first = next((each for each in self._queue if each.messages), None)
        if lane is not first or lane.name == YIELDING or self._hangs_up or self._retries.waiting:
            return
        while lane.unsent and self._has_room(window):
            entry = lane.unsent.popleft()
            entry.serial = next(self._serials)
            self._send(entry, send)

    def _land(self, ticket: int) -> Entry | None:
        if entry := self.inflight.pop(ticket, None):
            self._inflight_bytes -= len(entry.letter.payload)
        return entry

    def _failed(
        self, entry: Entry, cause: str, vouched: bool = False, over_quota: bool = False
    ) -> None:
        now = self._clock()
        entry.failures += SUSPECT
        self._refusal = f"it refuses messages: {cause}"
        self._say("refuses messages; they are kept", entry, cause)
        if entry.lane == EVENTS and not over_quota:
            self._events.hold(entry, now)
        elif over_quota or not self._is_hopeless(entry, vouched):
            self._put_back(entry)
            if self.inflight:
                return
            may_call_witness = entry.row and not (over_quota or vouched)
            if not (may_call_witness and self._retries.call_witness(entry)):
                # After a hang-up, reconnecting has its own waits.
                pause = self._pause.next() if self._connected else 0
                self._next_send = max(self._next_send, now + pause)
                self._refusing_since = min(self._refusing_since, now)
        else:
            self._give_up(entry, cause)

    def _is_hopeless(self, entry: Entry, vouched: bool) -> bool:
        if entry.row is None:
            # Nothing waits on a latest value's order. A hang-up alone may be the link's fault.
            return self._connected or vouched or entry.failures > STRIKES * SUSPECT
        return entry.lane == ASIDE or self._retries.is_hopeless(entry, vouched)

    def _put_back(self, entry: Entry) -> None:
        if entry.lane == EVENTS:
            self._events.put_back(entry)
        elif entry.row:
            self._retries.put_back(entry)
        elif not self._is_superseded(entry):
            self.retained.put_back(entry)

    def _is_superseded(self, latest: Entry) -> bool:
        return any(other.topic == latest.topic for other in self.inflight.values())

    def _give_up(self, entry: Entry, cause: str) -> None:
        if entry.row is None:
            entry.failures = STRIKES * SUSPECT
            if not self._is_superseded(entry):
                self.retained.park(entry)
        elif entry.lane == ASIDE:
            # Its parcel goes to the back, so that the next chance is another's.
            self._trying_aside = False
            for other in [*self._aside.unsent, entry]:
                self._outbox.set_aside(other)
            self._aside.unsent.clear()
        else:
            self._counters["set_aside"] += entry.letter.messages
            self._say("will not take a message; it is set aside", entry, cause)
            self._outbox.set_aside(entry)
            if entry.lane == EVENTS:
                self._events.done(entry)
        self._plan_second_chance(self._clock())

    def _plan_second_chance(self, now: float) -> None:
        if now - self._gave_up_at > 2 * LONGEST_PATIENCE:  # the last trouble was cured
            self._patience.reset()
        self._gave_up_at = now
        if self._second_chance_at == math.inf:
            self._second_chance_at = now + self._patience.next()

    def _give_second_chance(self) -> None:
        self._second_chance_at = math.inf
        self._trying_aside = True
        if not self._leaving:
            self.retained.unpark()

    def _end_outage(self) -> None:
        if self._clock() - self._refusing_since >= OUTAGE:
            self._patience.reset()
            self._events.release()
            self._give_second_chance()
        self._refusing_since = math.inf

    def _say(self, what: str, entry: Entry, cause: str) -> None:
        self._log.error(f"the {self._destination} broker {what}", topic=entry.topic, cause=cause)
