"""A connection that is made again whenever it is lost."""

import asyncio
import time
from collections import Counter
from concurrent.futures import Future
from functools import partial

import structlog

from sensorgate.config import Broker
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.reports import ConnectionReport
from sensorgate.contracts.units import Duration
from sensorgate.daemon.waiting import Backoff, Timer, in_thread
from sensorgate.mqtt.connection import Connection, Login, Terms
from sensorgate.mqtt.errors import Disconnected
from sensorgate.mqtt.handshake import connect, wanted_terms

FIRST_WAIT = 0.25  # seconds before connecting again
STEADY = 10.0  # seconds; a connection that lasted this long counts as useful


class Link:
    """Subclasses fill in `opened`, `closed` and `read`."""

    def __init__(
        self, name: str, broker: Broker, login: Login, counters: Counter[str], longest_wait: float
    ) -> None:
        self.name = name
        self.broker = broker
        self.login = login
        self.counters = counters
        self.connection: Connection | None = None
        self.error: str | None = None
        self.useful = False
        """This connection has done work, so its end is no part of a loop of failures."""
        self.log = structlog.get_logger().bind(broker=broker.address)
        self._loop = asyncio.get_running_loop()
        self._retry = Timer(self._connect)
        self._resting = Timer(self._listen)
        self._backoff = Backoff(FIRST_WAIT, longest_wait)
        self._attempt: object | None = None
        self._since = time.time()
        self._opened_at = 0.0
        self._writing = False
        self._restrictions: list[str] = []

    def opened(self, connection: Connection) -> None:
        raise NotImplementedError

    def closed(self, hung_up: bool) -> None:
        """The connection ended, or an attempt failed. `hung_up` means by the other side's doing."""
        raise NotImplementedError

    def read(self, connection: Connection) -> None:
        raise NotImplementedError

    def start(self) -> None:
        self._retry.within(0)

    def stop(self) -> None:
        self._retry.cancel()
        self._attempt = None
        if self.connection:
            self._close(politely=True)
            self.closed(False)

    def tick(self) -> None:
        """About once a second."""
        if self.connection:
            try:
                self.connection.keep_alive()
            except Disconnected as error:
                self.drop(str(error), hung_up=False)
            self.flush()

    def flush(self) -> None:
        if not self.connection:
            return
        try:
            blocked = not self.connection.flush()
        except Disconnected as error:
            # What the broker said before it hung up may still be there to read.
            self._readable(flush=False)
            self.drop(str(error))
            return
        if blocked and not self._writing:
            self._loop.add_writer(self.connection, self.flush)
        elif self._writing and not blocked:
            self._loop.remove_writer(self.connection)
        self._writing = blocked

    def rest(self, seconds: float) -> None:
        """Let input gather. Waking for a packet costs many times what the packet does."""
        if self.connection:
            self._loop.remove_reader(self.connection)
            self._resting.within(seconds)

    def drop(self, cause: str, hung_up: bool = True) -> None:
        if not self.connection:
            return
        self._close()
        self.error = cause
        self.counters["disconnects"] += 1
        self.log.warning(f"lost the {self.name} broker; reconnecting", cause=cause)
        if self.useful or time.monotonic() - self._opened_at > STEADY:
            self._backoff.reset()
        self._retry.within(self._backoff.next())
        self.closed(hung_up)

    def report(self) -> ConnectionReport:
        return ConnectionReport(
            name=self.name,
            url=str(self.broker.address),
            connected=self.connection is not None,
            since=self._since,
            protocol=self.connection.protocol if self.connection else None,
            error=self.error,
            restrictions=self._restrictions,
        )

    def _connect(self) -> None:
        attempt = object()
        self._attempt = attempt
        in_thread(partial(connect, self.broker, self.login), partial(self._connected, attempt))

    def _connected(self, attempt: object, outcome: Future[Connection]) -> None:
        try:
            connection = outcome.result()
        except UserError as error:
            if attempt is self._attempt:
                self._unreachable(str(error))
            return
        if attempt is not self._attempt:
            connection.close(politely=True)
            return
        self.connection = connection
        self.error = None
        self.useful = False
        self._since = time.time()
        self._opened_at = time.monotonic()
        self.log.info(f"connected to the {self.name} broker", mqtt=connection.protocol)
        restrictions = _restrictions(wanted_terms(self.broker), connection.terms)
        if restrictions and restrictions != self._restrictions:
            self.log.warning(f"the {self.name} broker insists on {', '.join(restrictions)}")
        self._restrictions = restrictions
        self.opened(connection)
        self._listen()

    def _listen(self) -> None:
        if self.connection:
            self._loop.add_reader(self.connection, self._readable)
            self._readable()

    def _unreachable(self, cause: str) -> None:
        if cause != self.error:
            self.log.warning(
                f"cannot connect to the {self.name} broker; retrying until it works", cause=cause
            )
        self.error = cause
        self._retry.within(self._backoff.next())
        self.closed(False)

    def _readable(self, flush: bool = True) -> None:
        if self.connection:
            try:
                self.read(self.connection)
            except Disconnected as error:
                self.drop(str(error))
            if flush:
                self.flush()

    def _close(self, politely: bool = False) -> None:
        assert self.connection
        self._resting.cancel()
        self._loop.remove_reader(self.connection)
        self._loop.remove_writer(self.connection)
        self.connection.close(politely)
        self.connection = None
        self._writing = False
        self._since = time.time()


def _restrictions(wanted: Terms, granted: Terms) -> list[str]:
    found = []
    if granted.qos < wanted.qos:
        found.append("QoS 0 only")
    if wanted.retain and not granted.retain:
        found.append("no retained messages")
    if granted.keepalive != wanted.keepalive:
        found.append(f"a keep-alive of {Duration(granted.keepalive)}")
    if granted.session_expiry < wanted.session_expiry:
        found.append(f"a session of {Duration(granted.session_expiry)}")
    return found
