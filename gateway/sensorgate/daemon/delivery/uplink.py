"""Sends one destination's output. A message leaves the outbox only when the broker has accepted it."""

import math
import time
from collections import Counter
from collections.abc import Iterable

from paho.mqtt.reasoncodes import ReasonCode

from sensorgate.config import Broker
from sensorgate.contracts.reports import ConnectionReport
from sensorgate.daemon.delivery.outbox import Entry, Outbox
from sensorgate.daemon.delivery.parcels import ASIDE
from sensorgate.daemon.delivery.retries import STRIKES, SUSPECT, Retries
from sensorgate.daemon.delivery.routes import NAMES, Target
from sensorgate.daemon.link import Link
from sensorgate.daemon.waiting import Backoff, Timer
from sensorgate.mqtt.connection import Connection, Login

OFFLINE = b'{"state":"offline"}'
INFLIGHT_BYTES = 256_000
LOG_EVERY = 600.0
_OVER_QUOTA = 0x97
_HEADER = 10
_HANGS_UP = "the broker hangs up on it"
_SET_ASIDE_RATE = 2000  # messages a second, which wait in memory for the next commit


class Uplink(Link):
    def __init__(
        self, destination: int, target: Target, prefix: str, outbox: Outbox, counters: Counter[str]
    ) -> None:
        self.status_topic = f"{prefix}/status"
        # The session holds nothing. Its loss shows that the broker has also lost our retained messages.
        login = Login(target.client_id, persistent=True, will=(self.status_topic, OFFLINE))
        super().__init__(NAMES[destination], target.broker, login, counters, longest_wait=15)
        self.destination, self.limits = destination, target.limits
        self.refusal: str | None = None
        self._outbox, self._lanes = outbox, outbox.lanes[destination]
        self._retries = Retries(self._fetch)
        self._status: bytes | None = None
        self._latest = {entry.topic: entry for entry in outbox.latest(destination)}
        self._parked: dict[str, Entry] = {}
        self._inflight: dict[int, Entry] = {}
        self._inflight_bytes = 0
        self._alone = self._status_accepted = self._trying_aside = self._leaving = (
            self._hangs_up
        ) = False
        self._answered = self._next_send = 0.0
        self._logged: dict[str, float] = {}
        self._timer, self._pause = Timer(self.pump), Backoff(0.25, 15)
        self._second_chance, self._patience = Timer(self._try_again), Backoff(5, 3600)
        self._second_chance.within(0)

    @property
    def idle(self) -> bool:
        return not (self._inflight or self._latest or self._outbox.waiting(self.destination))

    @property
    def quiet(self) -> bool:
        """After `say_goodbye`: nothing is left to hear or to say."""
        return not (self.connection and (self._inflight or self.status_topic in self._latest))

    def serves(self, target: Target, prefix: str) -> bool:
        """Whether the same connection will do."""
        same = all(
            getattr(self.broker, key) == getattr(target.broker, key)
            for key in Broker.__struct_fields__
        )
        return (
            same
            and self.login.client_id == target.client_id
            and self.status_topic == f"{prefix}/status"
        )

    def say_goodbye(self) -> None:
        self._leaving, self._next_send, self._latest = True, 0, {}
        self.set_status(OFFLINE)

    def set_status(self, payload: bytes) -> None:
        if payload != self._status:
            self._status = payload
            self._queue_status()
            self.pump()

    def add_latest(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._parked.pop(entry.topic, None)
            self._latest[entry.topic] = entry

    def pump(self) -> None:
        """Send what the window and the rate allow."""
        if self.connection:
            self._fill(self.connection)
            self.flush()

    def stop(self) -> None:
        """Say `offline` ourselves, since a polite goodbye cancels the will."""
        self._timer.cancel()
        self._second_chance.cancel()
        if self.connection and self._status not in (None, OFFLINE):
            self.connection.publish(self.status_topic, OFFLINE, retain=True)
        super().stop()
        self._outbox.rewind(self.destination)

    def tick(self) -> None:
        super().tick()
        if self._inflight and time.monotonic() - self._answered > 2 * self.broker.keepalive:
            self.drop("the broker stopped acknowledging", hung_up=False)

    def report(self) -> ConnectionReport:
        report = super().report()
        report.error, report.waiting = (
            self.error or self.refusal,
            self._outbox.waiting(self.destination),
        )
        return report

    def opened(self, connection: Connection) -> None:
        connection.on_published = self._answer
        self._status_accepted = False
        if not connection.session_present:
            self._latest = {
                entry.topic: entry for entry in self._outbox.latest(self.destination)
            } | self._latest
            for topic in self._parked:
                self._latest.pop(topic, None)
        if self.status_topic not in self._parked:
            self._queue_status(self._latest.get(self.status_topic))

    def closed(self, hung_up: bool) -> None:
        entries, self._inflight, self._inflight_bytes = list(self._inflight.values()), {}, 0
        for entry in entries:
            if hung_up and self._alone:
                # On MQTT 3.1.1, hanging up is a broker's only way to refuse.
                self._hangs_up = True
                self._failed(entry, _HANGS_UP, vouched=self._status_accepted)
            else:
                entry.failures += hung_up
                self._put_back(entry)

    def read(self, connection: Connection) -> None:
        before = len(self._inflight)
        connection.read()
        if len(self._inflight) != before:
            self._answered = time.monotonic()
        # Refilling for each acknowledgement would make a system call for each message.
        if len(self._inflight) <= min(self.limits.inflight, connection.window) // 2:
            self._fill(connection)

    def _queue_status(self, waiting: Entry | None = None) -> None:
        if self._status is not None:
            self._parked.pop(self.status_topic, None)
            self._latest.pop(self.status_topic, None)
            self._latest = {
                self.status_topic: waiting or Entry(self.status_topic, self._status),
                **self._latest,
            }

    def _fill(self, connection: Connection) -> None:
        window, now, rate = (
            min(self.limits.inflight, connection.window),
            time.monotonic(),
            self.limits.rate,
        )
        if not self._inflight:
            self._alone, self._answered = False, now
        while (
            len(self._inflight) < window
            and self._inflight_bytes < INFLIGHT_BYTES
            and not self._alone
        ):
            if self._next_send > now:
                self._timer.within(self._next_send - now)
                return
            if not (entry := self._next()):
                break
            if self._hangs_up and self._is_barred(entry):
                # Each try would cost every other topic a reconnection.
                self._give_up(entry, _HANGS_UP)
                self._pace(now, _SET_ASIDE_RATE)
            elif entry.failures >= SUSPECT and self._inflight:
                self._put_back(entry)
                return
            elif self._send(connection, entry) and rate:
                self._pace(now, rate)

    def _pace(self, now: float, rate: float) -> None:
        # Being late for one turn earns no more than a twentieth of a second's worth.
        self._next_send = max(self._next_send, now - 0.05) + 1 / rate

    def _is_barred(self, entry: Entry) -> bool:
        return (
            entry.row is not None
            and entry.row.lane.number != ASIDE
            and self._retries.is_barred(entry.topic)
        )

    def _next(self) -> Entry | None:
        if self._latest:
            return self._latest.pop(next(iter(self._latest)))
        return None if self._leaving else self._retries.next()

    def _send(self, connection: Connection, entry: Entry) -> bool:
        try:
            if len(entry.payload) + len(entry.topic.encode()) + _HEADER > connection.max_packet:
                raise ValueError(
                    f"the broker takes at most {connection.max_packet} bytes; see upstream.max_packet"
                )
            self._inflight[
                connection.publish(entry.topic, entry.payload, retain=entry.row is None)
            ] = entry
        except ValueError as error:
            self._give_up(entry, str(error))
            return False
        self._inflight_bytes += len(entry.payload)
        self._alone = entry.failures >= SUSPECT
        return True

    def _fetch(self) -> Entry | None:
        entry = self._outbox.next(self._lanes[0]) or self._outbox.next(self._lanes[1])
        if not entry and self._trying_aside:
            if entry := self._outbox.next(self._lanes[ASIDE]):
                entry.failures = SUSPECT
            self._trying_aside = entry is not None
        return entry

    def _answer(self, mid: int, reason: ReasonCode) -> None:
        if not (entry := self._inflight.pop(mid, None)):
            return
        self._inflight_bytes -= len(entry.payload)
        if reason.value >= 0x80:
            self.counters["refused"] += 1
            self._failed(entry, str(reason).lower(), blameless=reason.value == _OVER_QUOTA)
            return
        self.counters["published"] += 1
        self._outbox.finish(self.destination, entry)
        if entry.row:
            self.useful = True
            self._retries.accepted(entry)
        elif entry.topic == self.status_topic:
            self._status_accepted = True
        if entry.failures >= SUSPECT:
            self._pause.reset()
            self.refusal = None

    def _failed(
        self, entry: Entry, cause: str, vouched: bool = False, blameless: bool = False
    ) -> None:
        entry.failures += SUSPECT
        self.refusal = f"it refuses messages: {cause}"
        self._say_seldom(f"the {self.name} broker refuses messages; they are kept", entry, cause)
        if not blameless and self._is_hopeless(entry, vouched):
            self._give_up(entry, cause)
            return
        self._put_back(entry)
        if not self._inflight and (
            blameless or vouched or not entry.row or not self._retries.call_witness(entry)
        ):
            self._next_send = max(
                self._next_send, time.monotonic() + (self._pause.next() if self.connection else 0)
            )

    def _is_hopeless(self, entry: Entry, vouched: bool) -> bool:
        if entry.row is None:
            # Nothing waits on a latest value's order. A hang-up is less sure than a refusal.
            return self.connection is not None or entry.failures > STRIKES * SUSPECT
        return entry.row.lane.number == ASIDE or self._retries.is_hopeless(entry, vouched)

    def _put_back(self, entry: Entry) -> None:
        if entry.row:
            self._retries.put_back(entry)
        elif not any(other.topic == entry.topic for other in self._inflight.values()):
            self._latest.setdefault(entry.topic, entry)

    def _give_up(self, entry: Entry, cause: str) -> None:
        if entry.row is None:
            entry.failures = STRIKES * SUSPECT
            if entry.topic not in self._latest:
                self._parked[entry.topic] = entry
        elif entry.row.lane.number == ASIDE:
            self._trying_aside = False
            for other in [*entry.row.lane.entries, entry]:
                self._outbox.set_aside(self.destination, other)
            entry.row.lane.entries.clear()
        else:
            self.counters["set_aside"] += 1
            self._say_seldom(
                f"the {self.name} broker will not take a message; it is set aside", entry, cause
            )
            self._outbox.set_aside(self.destination, entry)
        if not self._second_chance.running:
            self._second_chance.within(self._patience.next())

    def _try_again(self) -> None:
        self._latest, self._parked, self._trying_aside = self._parked | self._latest, {}, True
        self.pump()

    def _say_seldom(self, event: str, entry: Entry, cause: str) -> None:
        if time.monotonic() - self._logged.get(event, -math.inf) > LOG_EVERY:
            self._logged[event] = time.monotonic()
            self.log.error(event, topic=entry.topic, cause=cause)
