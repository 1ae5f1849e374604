"""The packets that come by the thousand, PUBLISH and PUBACK, and where each packet ends."""

import struct
from collections.abc import Iterable

from msgspec import Struct

PUBLISH = 0x30
PUBACK = 0x40
PINGRESP = 0xD0
PINGREQ_PACKET = b"\xc0\x00"
LARGEST_PACKET = 2**28
DUPLICATE = 8  # these four are flags in a PUBLISH packet's first byte
QOS_2 = 4
QOS_1 = 2
RETAIN = 1
_HEAD = 1 << 17  # bytes kept of an oversized packet: room for any topic, and then an excerpt
_LONGEST_TOPIC = 65_535
_pack_header = struct.Struct("BBB").pack
_pack_puback = struct.Struct(">BBH").pack

Packet = tuple[int, bytes, int]
"""The first byte, the body or its beginning, and the length of the whole body."""


class Malformed(ValueError):
    """The bytes are not MQTT."""


class Delivery(Struct, gc=False):
    """A message from the broker."""

    topic: bytes
    payload: bytes
    size: int
    """More than the payload's length if only its beginning was kept."""
    mid: int
    """0 at QoS 0, which needs no acknowledgement."""
    duplicate: bool
    retain: bool
    properties: bytes = b""
    """MQTT 5's, encoded, if there are any."""
    is_copy: bool = False
    """The same message has just come through another of our subscriptions."""


class Splitter:
    """Cuts a stream of bytes into packets. Most of an oversized message is never held."""

    def __init__(self, largest_payload: int) -> None:
        self.largest_payload = largest_payload
        self._rest = bytearray()
        self._needed = 0
        self._to_skip = 0

    def feed(self, data: bytes) -> list[Packet]:
        """The packets that are now complete. Raises Malformed."""
        if self._to_skip:
            skipped = min(self._to_skip, len(data))
            self._to_skip -= skipped
            data = data[skipped:]
        if self._rest:
            self._rest += data
            if len(self._rest) < self._needed:
                return []
            data = bytes(self._rest)
        packets: list[Packet] = []
        self._needed = 0
        at = 0
        while header := _number(data, at + 1):
            length, start = header
            oversized = length > self.largest_payload + _HEAD and data[at] & 0xF0 == PUBLISH
            end = start + (_HEAD if oversized else length)
            if end > len(data):
                self._needed = end - at
                break
            packets.append((data[at], data[start:end], length))
            at = start + length
        self._to_skip += max(0, at - len(data))
        self._rest = bytearray(data[at:])
        return packets


def decode_publish(packet: Packet, modern: bool) -> Delivery:
    """`modern` is MQTT 5. Raises Malformed."""
    flags, body, length = packet
    topic_end = 2 + int.from_bytes(body[:2])
    mid_end = topic_end + 2 if flags & QOS_1 else topic_end
    start = mid_end
    properties = b""
    if modern:
        if not (found := _number(body, mid_end)):
            raise Malformed
        start = sum(found)
        if found[0]:
            properties = body[mid_end:start]
    if start > length:
        raise Malformed
    whole = len(body) == length
    return Delivery(
        body[2:topic_end],
        body[start:],
        length - (start if whole else min(start, _HEAD)),
        int.from_bytes(body[topic_end:mid_end]),
        bool(flags & DUPLICATE),
        bool(flags & RETAIN),
        properties,
    )


def encode_publish(topic: str, payload: bytes, mid: int, retain: bool, modern: bool) -> bytes:
    """At QoS 1, or at QoS 0 if `mid` is 0. Raises ValueError for a topic that cannot be sent."""
    name = topic.encode()
    if not 0 < len(name) <= _LONGEST_TOPIC or "+" in topic or "#" in topic:
        raise ValueError("the topic is empty, is too long or has a wildcard")
    flags = (QOS_1 if mid else 0) | (RETAIN if retain else 0)
    packet_id = mid.to_bytes(2) if mid else b""
    no_properties = b"\0" if modern else b""
    body = b"".join((len(name).to_bytes(2), name, packet_id, no_properties, payload))
    return framed(PUBLISH | flags, body)


def encode_acknowledgements(mids: Iterable[int]) -> bytes:
    return b"".join([_pack_puback(PUBACK, 2, mid) for mid in mids])


def framed(first: int, body: bytes) -> bytes:
    length = len(body)
    if 127 < length < 1 << 14:  # as nearly all our messages are
        return _pack_header(first, length & 127 | 128, length >> 7) + body
    header = [first]
    if length >= LARGEST_PACKET:
        raise ValueError("the payload is too large for MQTT")
    while length > 127:
        header.append(length & 127 | 128)
        length >>= 7
    header.append(length)
    return bytes(header) + body


def _number(data: bytes, at: int) -> tuple[int, int] | None:
    """A number of up to four bytes, seven bits each, and where it ends. None if it is cut off."""
    if at < len(data) and data[at] < 128:
        return data[at], at + 1
    number = 0
    for shift in (0, 7, 14, 21):
        if at >= len(data):
            return None
        byte = data[at]
        number |= (byte & 127) << shift
        at += 1
        if byte < 128:
            return number, at
    raise Malformed
