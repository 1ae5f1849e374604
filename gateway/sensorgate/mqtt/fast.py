"""A client that takes the frequent packets off paho's hands.

paho makes three system calls to read a packet, rebuilds its tables of MQTT 5's properties for
each, and holds a message of any size whole. Here paho is given a `Wire` in place of its socket.
PUBLISH, PUBACK and pings are read and written directly, and all other packets are paho's.

That needs one private method of paho's. Each handshake checks that it still works, and
`connection` falls back on the plain client if not.
"""

import functools
import io
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from sensorgate.mqtt import packets
from sensorgate.mqtt.client import Client
from sensorgate.mqtt.wire import Wire

_FIRST_MID = 0x8000  # the ids below are left to paho, for its subscriptions
_LAST_MID = 0xFFFF
_UNSPECIFIED_ERROR = 0x80


class _Wired(paho.Client):
    wire: Wire

    def _create_socket(self) -> Any:
        self.wire = Wire(super()._create_socket())
        return self.wire


class FastClient(Client):
    paho_class = _Wired
    paho: _Wired

    def connect(self, host: str, port: int, keepalive: int, **options: Any) -> None:
        """Raises AttributeError or TypeError if paho does not take to the wire."""
        self._splitter = packets.Splitter(self.largest_payload)
        self._packets: deque[packets.Packet] = deque()
        self._pings: deque[tuple[float, Callable[[], None]]] = deque()
        self._mid = _LAST_MID
        self._heard = time.monotonic()
        self._pinged = self._heard
        super().connect(host, port, keepalive, **options)
        self._wire = self.paho.wire

    @property
    def has_unread(self) -> bool:
        return bool(self._packets)

    def read_one(self) -> None:
        self._fill()
        if self._packets:
            self._handle(self._packets.popleft())

    def read(self) -> None:
        self._fill()
        while self._packets:
            self._handle(self._packets.popleft())

    def flush(self) -> bool:
        if self.paho.want_write():
            self.paho.loop_write()
        self._wire.flush()
        return not self._wire.unsent

    def publish(self, topic: str, payload: bytes, qos: int, retain: bool) -> int:
        mid = self._next_mid()
        packet = packets.encode_publish(topic, payload, mid if qos else 0, retain, self.modern)
        self._wire.unsent += packet
        if qos:
            self._unanswered.add(mid)
        return mid

    def acknowledge(self, mids: Iterable[int]) -> None:
        self._wire.unsent += packets.encode_acknowledgements(mids)

    def round_trip(self, then: Callable[[], None]) -> None:
        self._wire.unsent += packets.PINGREQ_PACKET
        self._pinged = time.monotonic()
        self._pings.append((self._pinged, then))

    def keep_alive(self, period: float) -> None:
        now = time.monotonic()
        if self._pings and now - max(self._heard, self._pings[0][0]) >= period:
            raise TimeoutError
        if now - self._pinged >= period - 1:  # the next call is a second away
            self.round_trip(lambda: None)

    def _stream(self) -> Any:
        return self.paho.wire.socket

    def _fill(self) -> None:
        if not self._packets and (data := self._wire.take()):
            self._heard = time.monotonic()
            self._splitter.largest_payload = self.largest_payload
            self._packets += self._splitter.feed(data)

    def _handle(self, packet: packets.Packet) -> None:
        first, body, _ = packet
        if first & (0xF0 | packets.QOS_2) == packets.PUBLISH:
            self.on_message(packets.decode_publish(packet, self.modern))
        elif first == packets.PUBACK:
            mid = int.from_bytes(body[:2])
            self._published(self.paho, None, mid, _reason(body[2:3]), None)
        elif first == packets.PINGRESP and self._pings:
            _, then = self._pings.popleft()
            then()
        else:
            self._wire.for_paho = io.BytesIO(packets.framed(first, body))
            super().read_one()

    def _next_mid(self) -> int:
        while True:
            self._mid = self._mid + 1 if self._mid < _LAST_MID else _FIRST_MID
            if self._mid not in self._unanswered:
                return self._mid


@functools.cache
def _reason(code: bytes) -> ReasonCode:
    """No code means success."""
    try:
        return ReasonCode(PacketTypes.PUBACK, identifier=int.from_bytes(code))
    except (KeyError, ValueError):
        return ReasonCode(PacketTypes.PUBACK, identifier=_UNSPECIFIED_ERROR)
