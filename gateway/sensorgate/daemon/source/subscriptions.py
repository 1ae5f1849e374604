"""Our session's subscriptions. They outlive the process, so the store remembers them."""

import msgspec
from paho.mqtt.reasoncodes import ReasonCode

from sensorgate.config import Config
from sensorgate.contracts.topics import Pattern, discovery_filters
from sensorgate.daemon.collect import topics as collected
from sensorgate.daemon.store.database import Store
from sensorgate.mqtt.connection import Connection
from sensorgate.mqtt.filters import narrowest

HANG_UPS = 2  # one may be the broker restarting


def needed_filters(config: Config) -> list[str]:
    if config.gateways:
        return collected.filters(config)
    return [Pattern(topic).filter for stream in config.streams.values() for topic in stream.topics]


def optional_filters(config: Config) -> list[str]:
    """Those that the broker may refuse with no harm."""
    filters = []
    if config.streams and config.discovery.lower() != "false":
        filters += discovery_filters(config.discovery)
    if config.homeassistant:
        filters.append(f"{config.homeassistant.prefix}/status")
    return filters


class Subscriptions:
    def __init__(self, store: Store, session: str) -> None:
        self._store = store
        self._note = f"filters {session}"
        self.filters = msgspec.json.decode(store.note(self._note) or b"[]", type=list[str])
        self.refused: set[str] = set()
        self.unreliable: set[str] = set()
        """Granted only at QoS 0."""
        self._optional: set[str] = set()
        self._asked: dict[int, str] = {}
        self._hang_ups = 0

    @property
    def settled(self) -> bool:
        """The broker has answered every request."""
        return not self._asked

    def update(
        self, connection: Connection, config: Config, marker_topic: str | None, renew: bool
    ) -> None:
        """With `renew`, ask also for those that the session should have already."""
        needed = connection.narrowest(needed_filters(config))
        # These are retained or of the moment. At QoS 1 they would crowd the broker's queue for us.
        optional = dict.fromkeys(optional_filters(config) if self._hang_ups < HANG_UPS else [], 0)
        if marker_topic:
            optional[marker_topic] = 1
        # An optional filter never replaces a needed one, since it may be refused.
        self._optional = {each for each in optional if narrowest([*needed, each]) != needed}
        filters = [*needed, *sorted(self._optional)]
        # New filters come first, so that nothing slips between them and those they replace.
        for each in filters:
            if renew or each not in self.filters or each in self.refused:
                qos = optional[each] if each in self._optional else 1
                self._asked[connection.subscribe(each, filters, qos)] = each
        for each in set(self.filters) - set(filters):
            connection.unsubscribe(each)
        self.filters = filters
        self.refused &= set(filters)
        self.unreliable &= set(filters)
        self._store.set_note(self._note, msgspec.json.encode(filters))

    def closed(self, hung_up: bool) -> None:
        """Some brokers refuse a subscription by hanging up. We can do without the optional ones."""
        if hung_up and self._optional.intersection(self._asked.values()):
            self._hang_ups += 1
        self._asked.clear()

    def answered(self, mid: int, answer: ReasonCode) -> str | None:
        """Returns the filter that the answer is for."""
        topic_filter = self._asked.pop(mid, None)
        if topic_filter is not None and topic_filter not in self._optional:
            self.refused.discard(topic_filter)
            self.unreliable.discard(topic_filter)
            if answer.is_failure:
                self.refused.add(topic_filter)
            elif answer.value == 0:
                self.unreliable.add(topic_filter)
        return topic_filter

    def active(self) -> list[str]:
        """The needed ones that were granted."""
        return sorted(set(self.filters) - self.refused - self._optional)
