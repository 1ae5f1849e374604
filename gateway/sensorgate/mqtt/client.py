"""One paho client, driven through its public interface alone. `fast` has a quicker subclass."""

import os
import select
import socket
from collections.abc import Callable, Iterable
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from sensorgate.mqtt.packets import LARGEST_PACKET, Delivery, Malformed
from sensorgate.mqtt.wire import has_pending

_PACKETS_A_READ = 500
_UNUSED_FILTER = "sensorgate/unused"


class Client:
    """It never blocks once connected. Methods raise OSError, or Malformed.

    Callbacks run inside `read`, and nothing is written until `flush`.
    """

    paho_class: type[paho.Client] = paho.Client

    def __init__(self, client_id: str, modern: bool, persistent: bool, websocket: bool) -> None:
        self.modern = modern
        self.largest_payload = LARGEST_PACKET
        """Of a longer one, only the beginning need be delivered."""
        self.on_message: Callable[[Delivery], None] = lambda message: None
        self.on_published: Callable[[int, ReasonCode], None] = lambda mid, reason: None
        self.paho = self.paho_class(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if modern else not persistent,
            protocol=MQTTProtocolVersion.MQTTv5 if modern else MQTTProtocolVersion.MQTTv311,
            transport="websockets" if websocket else "tcp",
            reconnect_on_failure=False,
            manual_ack=True,
        )
        self.paho.max_inflight_messages = 0
        self.paho.on_message = self._received
        self.paho.on_publish = self._published
        self.paho.on_unsubscribe = self._unsubscribed
        # With this set, paho leaves writing to `flush`.
        self.paho.on_socket_register_write = lambda *_: None
        self._round_trips: dict[int, Callable[[], None]] = {}
        self._unanswered: set[int] = set()

    def connect(self, host: str, port: int, keepalive: int, **options: Any) -> None:
        """Blocks until the socket is open."""
        self.paho.connect(host, port, keepalive, **options)
        # A descriptor of our own stays valid when paho closes its socket.
        self.socket = socket.socket(fileno=os.dup(self._stream().fileno()))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @property
    def has_unread(self) -> bool:
        """There is input that would not wake a selector."""
        return has_pending(self._stream())

    def read_one(self) -> None:
        """Handle at most one packet."""
        result = self.paho.loop_read()
        if result in (MQTTErrorCode.MQTT_ERR_CONN_LOST, MQTTErrorCode.MQTT_ERR_NO_CONN):
            raise ConnectionError("the broker closed the connection")
        if result:
            raise Malformed

    def read(self) -> None:
        poll = select.poll()
        poll.register(self.socket, select.POLLIN)
        for _ in range(_PACKETS_A_READ):
            if not poll.poll(0):
                break
            self.read_one()
        while self.has_unread:
            self.read_one()

    def flush(self) -> bool:
        """Write what the socket will take. True if that was everything."""
        if self.paho.loop_write():
            raise ConnectionError("the broker closed the connection")
        return not self.paho.want_write()

    def publish(self, topic: str, payload: bytes, qos: int, retain: bool) -> int:
        """Returns an id, which at QoS 1 is given to `on_published`. Raises ValueError."""
        mid = self.paho.publish(topic, payload, qos, retain).mid
        if qos:
            self._unanswered.add(mid)
        return mid

    def acknowledge(self, mids: Iterable[int]) -> None:
        for mid in mids:
            self.paho.ack(mid, 1)

    def round_trip(self, then: Callable[[], None]) -> None:
        """Call `then` once the broker has read all that was sent before."""
        # paho has no public way to ping.
        self._round_trips[self.paho.unsubscribe(_UNUSED_FILTER)[1] or 0] = then

    def keep_alive(self, period: float) -> None:
        """Call about once a second."""
        if self.paho.loop_misc() or self.paho.socket() is None:
            raise TimeoutError

    def close(self) -> None:
        if stream := self._stream():
            stream.close()
        self.socket.close()

    def _stream(self) -> Any:
        """The socket, or paho's WebSocket around it."""
        return self.paho.socket()

    def _received(self, _: paho.Client, __: Any, message: paho.MQTTMessage) -> None:
        try:
            topic = message.topic.encode()
        except UnicodeDecodeError as error:
            topic = error.object
        delivery = Delivery(
            topic=topic,
            payload=bytes(message.payload),
            size=len(message.payload),
            mid=message.mid,
            duplicate=bool(message.dup),
            retain=bool(message.retain),
        )
        if message.properties:
            delivery.properties = message.properties.pack()  # type: ignore[no-untyped-call]
        self.on_message(delivery)

    def _published(self, _: paho.Client, __: Any, mid: int, reason: ReasonCode, ___: Any) -> None:
        if mid in self._unanswered:
            self._unanswered.remove(mid)
            self.on_published(mid, reason)

    def _unsubscribed(self, _: paho.Client, __: Any, mid: int, *___: Any) -> None:
        if then := self._round_trips.pop(mid, None):
            then()
