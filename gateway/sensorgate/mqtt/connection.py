"""One connection to a broker. It has a client of its own, so no acknowledgement outlives it."""

import contextlib
import select
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any
from zlib import crc32

from paho.mqtt.client import DisconnectFlags
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from sensorgate.mqtt.client import Client
from sensorgate.mqtt.errors import Disconnected, describe
from sensorgate.mqtt.filters import Copies, narrowest, overlap
from sensorgate.mqtt.packets import LARGEST_PACKET, Delivery, Malformed

RECEIVE_MAXIMUM = 16_384
"""How many unacknowledged messages we ask a broker to send."""
_TAGS = 2**28 - 1  # subscription identifiers run from 1 to this
_ACCEPTED = ReasonCode(PacketTypes.PUBACK)


@dataclass(frozen=True)
class Login:
    client_id: str
    persistent: bool = False
    will: tuple[str, bytes] | None = None


@dataclass
class Terms:
    """What the broker allows on this connection."""

    keepalive: float
    session_expiry: float
    qos: int = 1
    retain: bool = True
    window: int = 65_535
    """How many of our publishes may be unacknowledged."""
    max_packet: int = LARGEST_PACKET
    tags: bool = False
    """It can say through which subscription a message came."""


class Connection:
    """Made by `handshake.connect`. Callbacks run inside `read`, and only `flush` writes."""

    def __init__(self, client: Client, terms: Terms, session_present: bool) -> None:
        self.protocol = "5" if client.modern else "3.1.1"
        self.terms = terms
        self.session_present = session_present
        self.on_message: Callable[[Delivery], None] = lambda message: None
        self.on_published: Callable[[int, ReasonCode], None] = lambda mid, reason: None
        self.on_subscribed: Callable[[int, list[ReasonCode]], None] = lambda mid, reasons: None
        self._client = client
        self._copies = Copies()
        self._unconfirmed: list[int] = []
        self._farewell: str | None = None
        client.on_message = self._received
        client.on_published = lambda mid, reason: self.on_published(mid, reason)
        client.paho.on_subscribe = lambda _, __, mid, reasons, ___: self.on_subscribed(mid, reasons)
        client.paho.on_disconnect = self._disconnected

    def fileno(self) -> int:
        return self._client.socket.fileno()

    def limit_payloads(self, size: int) -> None:
        """Of a message that is far larger, only the beginning is held and delivered."""
        self._client.largest_payload = size

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> int:
        """Returns the id that `on_published` will be given. Raises ValueError for a bad topic.

        Where the broker forbids QoS 1, a message counts as accepted once the broker has read it.
        """
        mid = self._client.publish(topic, payload, self.terms.qos, retain and self.terms.retain)
        if not self.terms.qos:
            self._unconfirmed.append(mid)
        return mid

    def tell(self, topic: str, payload: bytes) -> None:
        """Publish at QoS 0, and expect no answer."""
        self._client.publish(topic, payload, 0, False)

    def acknowledge(self, mids: Iterable[int]) -> None:
        self._client.acknowledge(mids)

    def round_trip(self, then: Callable[[], None]) -> None:
        """Call `then` once the broker has read all that was sent before."""
        self._client.round_trip(then)

    def narrowest(self, filters: Iterable[str]) -> list[str]:
        """What to subscribe to for these filters, on this broker."""
        return narrowest(filters, merge=not self.terms.tags)

    def subscribe(self, topic_filter: str, beside: Iterable[str] = (), qos: int = 1) -> int:
        """`beside` are our other filters. Raises ValueError for a bad one.

        QoS 2 is of no use: paho would hold a message in memory, and acknowledge it unstored.
        """
        properties = None
        crosses = any(overlap(topic_filter, other) for other in beside if other != topic_filter)
        if crosses and self.terms.tags:
            properties = Properties(PacketTypes.SUBSCRIBE)  # type: ignore[no-untyped-call]
            properties.SubscriptionIdentifier = 1 + crc32(topic_filter.encode()) % _TAGS
        # A broker that sends one copy may do so at the lower QoS of two filters that cross.
        _, mid = self._client.paho.subscribe(
            topic_filter, 1 if crosses else qos, properties=properties
        )
        return mid or 0

    def unsubscribe(self, topic_filter: str) -> None:
        self._client.paho.unsubscribe(topic_filter)

    def read(self) -> None:
        try:
            self._client.read()
        except (OSError, Malformed) as error:
            raise Disconnected(self._farewell or describe(error)) from None
        if self._farewell:
            raise Disconnected(self._farewell)

    def flush(self) -> bool:
        """Write what the socket will take. True if that was everything."""
        if self._unconfirmed:
            self.round_trip(partial(self._confirm, self._unconfirmed))
            self._unconfirmed = []
        try:
            return self._client.flush()
        except OSError as error:
            raise Disconnected(describe(error)) from None

    def keep_alive(self) -> None:
        """Call about once a second."""
        try:
            self._client.keep_alive(self.terms.keepalive)
        except TimeoutError:
            raise Disconnected("the broker stopped answering") from None

    def wait(self, seconds: float) -> None:
        """Flush, and block until there may be something to read or room to write."""
        await_input(self._client, self.flush(), seconds)

    def close(self, politely: bool = False) -> None:
        """A polite close tells the broker not to publish the last will."""
        if politely:
            self._client.paho.disconnect()
            with contextlib.suppress(OSError):
                self._client.flush()
        self._client.close()

    def _received(self, message: Delivery) -> None:
        message.is_copy = self._copies.is_copy(message)
        self.on_message(message)

    def _confirm(self, mids: list[int]) -> None:
        for mid in mids:
            self.on_published(mid, _ACCEPTED)

    def _disconnected(
        self, _: Any, __: Any, flags: DisconnectFlags, reason: ReasonCode, ___: Any
    ) -> None:
        if flags.is_disconnect_packet_from_server:
            cause = f": {str(reason).lower()}" if reason.is_failure else ""
            self._farewell = f"the broker closed the connection{cause}"


def await_input(client: Client, flushed: bool, seconds: float) -> None:
    """Block until there may be something to read, or room to write what is not `flushed`."""
    if not client.has_unread:
        poll = select.poll()
        poll.register(client.socket, select.POLLIN if flushed else select.POLLIN | select.POLLOUT)
        poll.poll(max(seconds, 0) * 1000)
