"""paho's client, on our buffered socket and with a short cut for the two packets that come by the thousand.

For each packet paho rebuilds its tables of MQTT 5's properties and reason codes, which costs more than cleaning the
message does. Packets that have neither go straight to their handler; all others take paho's own way.
"""

import socket
from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from sensorgate.mqtt.wire import Wire

_DONE = MQTTErrorCode.MQTT_ERR_SUCCESS
_ACCEPTED = ReasonCode(PacketTypes.PUBACK)
_NO_PROPERTIES = Properties(PacketTypes.PUBACK)  # type: ignore[no-untyped-call]
_DUPLICATE, _QOS_2, _QOS_1, _RETAIN = 8, 4, 2, 1  # flags in a PUBLISH packet's first byte
_PLAIN_SUCCESS = (b"", b"\0", b"\x10")  # the last: accepted, though nobody subscribes


class Delivery(Struct, gc=False):
    topic: bytes
    payload: bytes
    mid: int
    """0 at QoS 0, which needs no acknowledgement."""
    duplicate: bool
    retain: bool

    @classmethod
    def of(cls, message: MQTTMessage) -> "Delivery":
        return cls(
            message._topic,
            bytes(message.payload),
            message.mid,
            bool(message.dup),
            bool(message.retain),
        )


class WireClient(Client):
    wire: Wire
    deliver: Callable[[Delivery], None]

    def _create_socket_connection(self) -> socket.socket:
        tcp = super()._create_socket_connection()
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return tcp

    def _create_socket(self) -> Any:
        self.wire = Wire(super()._create_socket())
        return self.wire

    def _handle_on_message(self, message: MQTTMessage) -> None:
        self.deliver(Delivery.of(message))

    def _handle_publish(self) -> MQTTErrorCode:
        flags, packet = self._in_packet["command"], bytes(self._in_packet["packet"])
        topic_end = 2 + int.from_bytes(packet[:2])
        mid_end = topic_end + 2 if flags & _QOS_1 else topic_end
        start = mid_end + (self._protocol == MQTTProtocolVersion.MQTTv5)
        if flags & _QOS_2 or start > len(packet) or any(packet[mid_end:start]):
            return super()._handle_publish()
        topic, mid = packet[2:topic_end], int.from_bytes(packet[topic_end:mid_end])
        self.deliver(
            Delivery(topic, packet[start:], mid, bool(flags & _DUPLICATE), bool(flags & _RETAIN))
        )
        return _DONE

    def _handle_pubackcomp(self, cmd: Literal["PUBACK", "PUBCOMP"]) -> MQTTErrorCode:
        packet = self._in_packet["packet"]
        if (
            packet[2:] in _PLAIN_SUCCESS
            and (mid := int.from_bytes(packet[:2])) in self._out_messages
        ):
            return self._do_on_publish(mid, _ACCEPTED, _NO_PROPERTIES)
        return super()._handle_pubackcomp(cmd)
