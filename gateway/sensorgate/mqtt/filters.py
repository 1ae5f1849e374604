"""Subscribing to no more than is needed, and yet taking each message once.

A broker may deliver a message once for each of our filters that it matches. A filter that lies
within another is left out. Two that only cross, as `+/online` and `zigbee2mqtt/#` do, are both
kept, since their cover would be `+/#`. On MQTT 5 the broker then tags each copy with its
subscription. Where it cannot, two that begin alike are merged.
"""

from collections.abc import Iterable
from itertools import zip_longest

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from sensorgate.mqtt.packets import Delivery

_WILDCARDS = ("+", "#")


def narrowest(filters: Iterable[str], merge: bool = False) -> list[str]:
    """Filters that match all that these do. With `merge` they may match a little more."""
    kept: list[str] = []
    for new in dict.fromkeys(filters):
        while partner := next((old for old in kept if _should_join(old, new, merge)), None):
            kept.remove(partner)
            new = _cover(partner, new)
        kept.append(new)
    return sorted(kept)


def overlap(first: str, second: str) -> bool:
    """Whether some topic matches both. Either may be a plain topic."""
    starts = {first[:1], second[:1]}
    if "$" in starts and starts.intersection(_WILDCARDS):
        return False
    for pair in zip_longest(first.split("/"), second.split("/")):
        if "#" in pair:
            return True
        if None in pair or (pair[0] != pair[1] and "+" not in pair):
            return False
    return True


class Copies:
    """Knows a copy by its following the original at once, under another subscription's tag."""

    def __init__(self) -> None:
        self._original = Delivery(b"", b"", 0, 0, False, False)
        self._tags: set[int] = set()

    def is_copy(self, message: Delivery) -> bool:
        original = self._original
        if message.payload == original.payload and message.topic == original.topic:
            seen = self._tags or _tags(original)
            if seen.isdisjoint(tags := _tags(message)):
                self._tags = seen | tags
                return True
        self._original = message
        self._tags.clear()
        return False


def _tags(message: Delivery) -> set[int]:
    """0 stands for a subscription that has none."""
    if not message.properties or message.size > len(message.payload):
        return {0}
    properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
    try:
        properties.unpack(message.properties)  # type: ignore[no-untyped-call]
    except Exception:  # they come from a sensor, and paho raises all kinds
        return {0}
    return set(getattr(properties, "SubscriptionIdentifier", [0]))


def _should_join(first: str, second: str, merge: bool) -> bool:
    if not overlap(first, second):
        return False
    cover = _cover(first, second)
    return cover in (first, second) or (merge and not cover.startswith(_WILDCARDS))


def _cover(first: str, second: str) -> str:
    """The narrowest filter over two that overlap."""
    levels: list[str] = []
    for one, other in zip_longest(first.split("/"), second.split("/")):
        if "#" in (one, other):
            return "/".join([*levels, "#"])
        levels.append(one if one == other else "+")
    return "/".join(levels)
