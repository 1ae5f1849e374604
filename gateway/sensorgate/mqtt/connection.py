"""One connection to a broker, with a paho client of its own, so that no acknowledgement outlives it."""

import contextlib
import select
import ssl
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import Client, ConnectFlags, DisconnectFlags
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from sensorgate.config import Broker
from sensorgate.contracts.errors import UserError
from sensorgate.mqtt.client import Delivery, WireClient
from sensorgate.mqtt.security import credentials, tls_context

CONNECT_TIMEOUT = 15.0
TRIAL_TIMEOUT = 5.0
"""For the answer to MQTT 5, while 3.1.1 is still to be tried."""
RECEIVE_MAXIMUM = 16_384
LARGEST_PACKET = 2**28
_ACKS_QUEUED = 256
_UNSUPPORTED_VERSION = 0x84
_LOGIN_REFUSED = (0x86, 0x87)


class Disconnected(UserError):
    """The connection failed or ended. The text is the cause alone."""


class _WrongVersion(Disconnected):
    """The broker said that it does not speak this version of MQTT, or misread it and is waiting for more."""


class _HungUp(Disconnected):
    """The broker answered CONNECT by closing, as some do for a version that they do not know."""


@dataclass(frozen=True)
class Login:
    client_id: str
    persistent: bool = False
    will: tuple[str, bytes] | None = None


class Connection:
    """Never blocks once it is made. Callbacks run inside `read`; nothing is written until `flush`."""

    def __init__(self, broker: Broker, login: Login, protocol: str) -> None:
        self.protocol = protocol
        self.session_present = False
        self.window = 65_535
        """How many unacknowledged publishes the broker allows."""
        self.max_packet = LARGEST_PACKET
        self.on_message: Callable[[Delivery], None] = lambda message: None
        self.on_published: Callable[[int, ReasonCode], None] = lambda mid, reason: None
        self.on_subscribed: Callable[[int, list[ReasonCode]], None] = lambda mid, reasons: None
        self._retains = broker.retain
        self._answer: ReasonCode | None = None
        self._farewell: str | None = None
        self._client = self._make_client(broker, login)
        self._open(broker, login)

    def fileno(self) -> int:
        return int(self._wire.socket.fileno())

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> int:
        return self._client.publish(topic, payload, 1, retain and self._retains).mid

    def acknowledge(self, mids: Iterable[int]) -> None:
        for mid in mids:
            self._client.ack(mid, 1)
            if not mid % _ACKS_QUEUED:  # in paho's queue each takes a hundred times its size
                self._client.loop_write()

    def subscribe(self, topic_filter: str) -> int:
        # QoS 2 would be held in paho's memory, and acknowledged before it is stored.
        return self._client.subscribe(topic_filter, qos=1)[1] or 0

    def unsubscribe(self, topic_filter: str) -> None:
        self._client.unsubscribe(topic_filter)

    def read(self) -> None:
        try:
            self._wire.fill()
        except OSError as error:
            raise Disconnected(describe(error)) from None
        while self._wire.unread:
            self._check(self._client.loop_read())

    def flush(self) -> bool:
        """Write what the socket will take. True if that was everything."""
        self._client.loop_write()
        try:
            self._wire.flush()
        except OSError as error:
            raise Disconnected(describe(error)) from None
        return not self._wire.unsent

    def keep_alive(self) -> None:
        """Call about once a second."""
        if self._client.loop_misc() or self._client.socket() is None:
            raise Disconnected("the broker stopped answering")

    def wait(self, seconds: float) -> None:
        """Flush, and block until there may be something to read or room to write."""
        poll = select.poll()
        poll.register(self, select.POLLIN if self.flush() else select.POLLIN | select.POLLOUT)
        if not self._wire.unread:
            poll.poll(max(seconds, 0) * 1000)

    def close(self, politely: bool = False) -> None:
        """A polite close tells the broker not to publish the last will."""
        if politely:
            self._client.disconnect()
            with contextlib.suppress(Disconnected):
                self.flush()
        self._wire.socket.close()

    def _check(self, result: MQTTErrorCode) -> None:
        if self._farewell is not None:
            raise Disconnected(f"the broker closed the connection{self._farewell}")
        if result:
            raise Disconnected("the broker sent something that is not MQTT")

    def _make_client(self, broker: Broker, login: Login) -> WireClient:
        modern, address = self.protocol == "5", broker.address
        client = WireClient(
            CallbackAPIVersion.VERSION2,
            login.client_id,
            clean_session=None if modern else not login.persistent,
            protocol=MQTTProtocolVersion.MQTTv5 if modern else MQTTProtocolVersion.MQTTv311,
            transport="websockets" if address.websocket else "tcp",
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.connect_timeout = CONNECT_TIMEOUT
        client.max_inflight_messages = 0
        client.ws_set_options(address.path)
        client.username_pw_set(*credentials(broker))
        if context := tls_context(broker):
            client.tls_set_context(context)
        if login.will:
            client.will_set(*login.will, qos=1, retain=broker.retain)
        client.on_connect = self._connected
        client.on_disconnect = self._disconnected
        client.deliver = lambda message: self.on_message(message)
        client.on_publish = lambda _, __, mid, reason, ___: self.on_published(mid, reason)
        client.on_subscribe = lambda _, __, mid, reasons, ___: self.on_subscribed(mid, reasons)
        client.on_socket_register_write = lambda *_: (
            None
        )  # with this set, paho leaves writing to `flush`
        return client

    def _open(self, broker: Broker, login: Login) -> None:
        options: dict[str, Any] = {}
        if self.protocol == "5":
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.ReceiveMaximum = RECEIVE_MAXIMUM
            if login.persistent:
                properties.SessionExpiryInterval = int(broker.session_expiry)
            options = {"clean_start": not login.persistent, "properties": properties}
        try:
            self._client.connect(
                broker.address.host, broker.address.port, int(broker.keepalive), **options
            )
        except OSError as error:
            raise Disconnected(describe(error)) from None
        self._wire = self._client.wire
        try:
            self._await_answer(
                TRIAL_TIMEOUT
                if (broker.protocol, self.protocol) == ("auto", "5")
                else CONNECT_TIMEOUT
            )
        except Disconnected:
            self.close()
            raise

    def _await_answer(self, patience: float) -> None:
        deadline = time.monotonic() + patience
        while self._answer is None:
            if time.monotonic() > deadline:
                raise _WrongVersion("the broker did not answer")
            try:
                self.wait(deadline - time.monotonic())
                self._wire.fill()
            except (OSError, Disconnected) as error:
                hint = (
                    ""
                    if isinstance(error, ssl.SSLError)
                    else "; check the port, and whether it needs TLS"
                )
                raise _HungUp(describe(error) + hint) from None
            # This reads one packet, so a backlog that follows waits for the callbacks to be set.
            if self._client.loop_read() and self._answer is None:
                raise _HungUp("the answer was not MQTT; check the port and the url's scheme")
        if self._answer.value == _UNSUPPORTED_VERSION:
            raise _WrongVersion(f"the broker does not speak MQTT {self.protocol}")
        if self._answer.is_failure:
            hint = (
                "; check the username and password" if self._answer.value in _LOGIN_REFUSED else ""
            )
            raise Disconnected(
                f"the broker refused the connection: {str(self._answer).lower()}{hint}"
            )

    def _connected(
        self, _: Client, __: Any, flags: ConnectFlags, answer: ReasonCode, properties: Any
    ) -> None:
        self._answer, self.session_present = answer, flags.session_present
        self.window = getattr(properties, "ReceiveMaximum", self.window)
        self.max_packet = getattr(properties, "MaximumPacketSize", self.max_packet)
        self._retains &= bool(getattr(properties, "RetainAvailable", True))

    def _disconnected(
        self, _: Client, __: Any, flags: DisconnectFlags, reason: ReasonCode, ___: Any
    ) -> None:
        if flags.is_disconnect_packet_from_server:
            self._farewell = f": {str(reason).lower()}" if reason.is_failure else ""


def connect(broker: Broker, login: Login) -> Connection:
    """Blocks until the broker has accepted us. Raises Disconnected, or UserError for an unreadable secret."""
    if broker.protocol != "auto":
        return Connection(broker, login, broker.protocol)
    with contextlib.suppress(_WrongVersion, _HungUp):
        # One hang-up may be a broker restarting, which is no reason to settle for the older protocol.
        with contextlib.suppress(_HungUp):
            return Connection(broker, login, "5")
        return Connection(broker, login, "5")
    return Connection(broker, login, "3.1.1")


def describe(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message.rstrip('.')}); for a private CA, set tls.ca"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {(error.reason or 'the connection ended').replace('_', ' ').lower()}"
    if isinstance(error, TimeoutError):
        return "the broker did not answer"
    text = getattr(error, "strerror", None) or str(error)
    return text if text.startswith(("TLS", "WebSocket")) else text[:1].lower() + text[1:]
