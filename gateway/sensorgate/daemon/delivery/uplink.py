"""A connection to a broker that takes output. It does what its `Dispatch` decides."""

import math
import time
from collections import Counter
from typing import NamedTuple, Self

from paho.mqtt.reasoncodes import ReasonCode

from sensorgate.config import Broker, Config, Upstream
from sensorgate.contracts.reports import ConnectionReport
from sensorgate.daemon.delivery.dispatch import Dispatch
from sensorgate.daemon.delivery.outbox import Outbox
from sensorgate.daemon.delivery.parcels import Letter
from sensorgate.daemon.delivery.routes import UPSTREAM
from sensorgate.daemon.link import Link
from sensorgate.daemon.waiting import Timer
from sensorgate.mqtt.connection import Connection, Login

OFFLINE = b'{"state":"offline"}'
_OVER_QUOTA = 0x97
_HEADER = 10  # bytes of a packet besides its topic and payload


class Target(NamedTuple):
    """What a connection is made with. If any of it changes, so must the connection."""

    destination: str
    broker: Broker
    client_id: str
    status_topic: str
    packing: bool

    @classmethod
    def of(cls, config: Config, destination: str, identity: str) -> Self:
        """Output has its own connections, since some brokers hang up on what they refuse."""
        client_id = identity + destination[0]
        if destination == UPSTREAM and config.upstream.url:
            settings = {key: getattr(config.upstream, key) for key in Broker.__struct_fields__}
            broker = Broker(**settings)
            client_id = broker.client_id or client_id
        else:
            broker = config.source
            client_id = f"{broker.client_id}-{destination}" if broker.client_id else client_id
        packing = destination == UPSTREAM and bool(config.upstream.pack)
        return cls(destination, broker, client_id, f"{config.prefix}/status", packing)


class Uplink(Link):
    def __init__(self, target: Target, outbox: Outbox, counters: Counter[str]) -> None:
        # The session holds nothing. Its loss shows that the broker has lost our retained messages.
        login = Login(target.client_id, persistent=True, will=(target.status_topic, OFFLINE))
        super().__init__(target.destination, target.broker, login, counters, longest_wait=15)
        self.target = target
        self.dispatch = Dispatch(
            self.name, target.status_topic, outbox, counters, time.monotonic, target.packing
        )
        self._outbox = outbox
        self._most_inflight = 1
        self._said_online = False
        self._answered = 0.0
        self._timer = Timer(self.pump)

    @property
    def quiet(self) -> bool:
        """After `say_goodbye`: nothing is left to hear or to say."""
        dispatch = self.dispatch
        return not (self.connection and (dispatch.inflight or dispatch.retained.waiting))

    def limit(self, limits: Upstream) -> None:
        self._most_inflight = limits.inflight
        self.dispatch.rate = limits.rate

    def set_status(self, payload: bytes) -> None:
        self._said_online = True
        if self.dispatch.set_status(payload):
            self.pump()

    def say_goodbye(self) -> None:
        self._said_online = False
        self.dispatch.leave(OFFLINE)
        self.pump()

    def pump(self) -> None:
        if self.connection:
            self._fill(self.connection)
            self.flush()

    def stop(self) -> None:
        """Say `offline` ourselves, since a polite goodbye cancels the will."""
        self._timer.cancel()
        if self.connection and self._said_online:
            self.connection.publish(self.target.status_topic, OFFLINE, retain=True)
        super().stop()
        self.dispatch.stop()

    def drop(self, cause: str, hung_up: bool = True) -> None:
        # The broker is well, and the other topics should not wait for a back-off.
        self.useful |= hung_up and self.dispatch.on_trial
        super().drop(cause, hung_up)

    def tick(self) -> None:
        super().tick()
        waited = time.monotonic() - self._answered
        if self.dispatch.inflight and waited > 2 * self.broker.keepalive:
            self.drop("the broker stopped acknowledging", hung_up=False)

    def report(self) -> ConnectionReport:
        report = super().report()
        report.error = report.error or self.dispatch.refusal
        report.waiting = self._outbox.waiting(self.name)
        return report

    def opened(self, connection: Connection) -> None:
        connection.on_published = self._answer
        self.dispatch.connected(connection.session_present)

    def closed(self, hung_up: bool) -> None:
        self.dispatch.disconnected(hung_up)

    def read(self, connection: Connection) -> None:
        connection.read()
        # Refilling for each acknowledgement would make a system call for each message.
        if len(self.dispatch.inflight) <= self._window(connection) // 2:
            self._fill(connection)

    def _window(self, connection: Connection) -> int:
        return min(self._most_inflight, connection.terms.window)

    def _fill(self, connection: Connection) -> None:
        largest = connection.terms.max_packet

        def send(letter: Letter, retain: bool) -> int:
            if len(letter.payload) + len(letter.topic.encode()) + _HEADER > largest:
                raise ValueError(
                    f"the broker takes at most {largest} bytes; see upstream.max_packet"
                )
            return connection.publish(letter.topic, letter.payload, retain)

        if not self.dispatch.inflight:
            self._answered = time.monotonic()
        wake_at = self.dispatch.fill(self._window(connection), send)
        if wake_at < math.inf:
            self._timer.within(wake_at - time.monotonic())

    def _answer(self, ticket: int, reason: ReasonCode) -> None:
        self._answered = time.monotonic()
        if reason.value >= 0x80:
            self.dispatch.refused(ticket, str(reason).lower(), reason.value == _OVER_QUOTA)
        elif (entry := self.dispatch.accepted(ticket)) and entry.row:
            self.useful = True
