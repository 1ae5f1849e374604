"""Intake: subscribes, hands messages to the inbox, and acknowledges them once they are stored."""

import secrets
import time
from collections.abc import Callable
from zlib import crc32

import msgspec
from paho.mqtt.reasoncodes import ReasonCode

from sensorgate.config import Config
from sensorgate.contracts.topics import Pattern
from sensorgate.daemon.link import Link
from sensorgate.daemon.parts import Context
from sensorgate.daemon.source.inbox import Inbox
from sensorgate.daemon.source.receipts import Receipts
from sensorgate.daemon.worker.protocol import Incoming
from sensorgate.mqtt.client import Delivery
from sensorgate.mqtt.connection import RECEIVE_MAXIMUM, Connection, Login
from sensorgate.mqtt.filters import disjoint

OLD_WINDOW = 20
PAUSE, PAUSE_AWAITING_MARKER = 1.0, 3.0
BACKLOG_TIMEOUT, BACKLOG_RATE, LONGEST_BACKLOG = 10.0, 200, 600.0
EXCERPT = 1024


class Source(Link):
    def __init__(self, context: Context, inbox: Inbox, receipts: Receipts) -> None:
        config, identity = context.config, context.identity
        store, counters = context.store, context.counters
        login = Login(config.source.client_id or identity + "s", persistent=True)
        super().__init__("source", config.source, login, counters, longest_wait=5)
        self.on_input: Callable[[], None] = lambda: None
        self.on_subscribed: Callable[[], None] = lambda: None
        self.subscribed = False
        self.refused: set[str] = set()
        self._store, self._inbox, self._receipts = store, inbox, receipts
        self._note = f"filters {config.source.address} {login.client_id}"
        self._unacknowledged: list[int] = []
        self._subscribing: dict[int, str] = {}
        self._filters: list[str] = []
        self._marker: bytes | None = None
        self._markers_work = True
        self._arrival = self._heard = self._backlog_began = 0.0
        self._count_at_tick = 0
        self.configure(config)

    @property
    def window_full(self) -> bool:
        """The broker may be waiting for acknowledgements."""
        modern = not self.connection or self.connection.protocol == "5"
        return len(self._unacknowledged) >= (RECEIVE_MAXIMUM // 2 if modern else OLD_WINDOW)

    def configure(self, config: Config) -> None:
        self._own, self._marker_topic = f"{config.prefix}/", f"{config.prefix}/marker"
        self._largest = config.limits.payload
        self._wanted = [
            Pattern(topic).filter for stream in config.streams.values() for topic in stream.topics
        ]
        if self.connection:
            self._subscribe(self.connection, known=self._filters)
            self.flush()

    def problems(self) -> list[str]:
        found = [f"the source broker refused the subscription to {each}" for each in self.refused]
        if self.error:
            found.append(f"the source broker at {self.broker.address}: {self.error}")
        return found

    def acknowledge(self, receipts: int) -> None:
        """The first `receipts` messages are stored."""
        count = len(self._unacknowledged) - (self._receipts.count - receipts)
        if self.connection and count > 0:
            self.connection.acknowledge(self._unacknowledged[:count])
            del self._unacknowledged[:count]
            self.flush()

    def opened(self, connection: Connection) -> None:
        connection.on_message, connection.on_subscribed = self._received, self._granted
        connection.on_published = lambda _, reason: (
            self._give_up_marker() if reason.is_failure else None
        )
        self._filters = msgspec.json.decode(self._store.note(self._note) or b"[]", type=list[str])
        if connection.session_present:
            self._heard = self._backlog_began = time.monotonic()
            self._inbox.set_state("backlog")
            if self._markers_work:
                self._marker = msgspec.json.encode({"marker": secrets.token_hex(8)})
        else:
            if self._filters:
                self.counters["sessions_lost"] += 1
                self.log.warning("the source broker has lost our session; subscribing again")
            self._filters = []
            self._receipts.forget()
            self._inbox.set_state("down")
        self.refused.clear()
        self._subscribe(connection, known=[])

    def closed(self, hung_up: bool) -> None:
        if self._marker and hung_up:
            self._markers_work = False
        self._marker = None
        self._unacknowledged, self._subscribing = [], {}
        self._inbox.set_state("down")

    def read(self, connection: Connection) -> None:
        self._arrival, self._heard = self._inbox.now(), time.monotonic()
        connection.read()
        self.on_input()

    def tick(self) -> None:
        super().tick()
        count, self._count_at_tick = (
            self.counters["received"] - self._count_at_tick,
            self.counters["received"],
        )
        if self.connection and self._inbox.state == "backlog" and self._backlog_has_ended(count):
            self._go_live()

    def _backlog_has_ended(self, recent: int) -> bool:
        """For when no marker comes back: arrivals pause, or have long been slow."""
        now = time.monotonic()
        if self._unacknowledged:
            self._heard = now  # the broker may be waiting for us
        lasted = now - self._backlog_began
        paused = now - self._heard >= (PAUSE_AWAITING_MARKER if self._marker else PAUSE)
        patience = BACKLOG_TIMEOUT * (6 if self._marker else 1)
        return paused or lasted > (LONGEST_BACKLOG if recent >= BACKLOG_RATE else patience)

    def _go_live(self) -> None:
        self._marker = None
        self._inbox.set_state("live")

    def _give_up_marker(self) -> None:
        self._marker, self._markers_work = None, False

    def _subscribe(self, connection: Connection, known: list[str]) -> None:
        """New filters come first, so that nothing slips between them and the old."""
        filters = disjoint([*self._wanted, *([self._marker_topic] if self._marker else [])])
        for topic_filter in filters:
            if topic_filter not in known or topic_filter in self.refused:
                self._subscribing[connection.subscribe(topic_filter)] = topic_filter
        for topic_filter in set(self._filters) - set(filters):
            connection.unsubscribe(topic_filter)
            self.refused.discard(topic_filter)
        self._filters = filters
        self._store.set_note(self._note, msgspec.json.encode(filters))

    def _granted(self, mid: int, answers: list[ReasonCode]) -> None:
        if (topic_filter := self._subscribing.pop(mid, None)) is None or not self.connection:
            return
        self.refused.discard(topic_filter)
        if answers[0].is_failure and topic_filter == self._marker_topic:
            self._give_up_marker()
        elif answers[0].is_failure:
            self.refused.add(topic_filter)
            self.log.error(
                "the source broker refused a subscription", topic=topic_filter, cause=answers[0]
            )
        if self._subscribing:
            return
        self.subscribed = True
        self.log.info(
            "subscribed", topics=sorted(set(self._filters) - self.refused - {self._marker_topic})
        )
        self.on_subscribed()
        if self._marker:
            # It joins the end of the broker's queue for us.
            self.connection.publish(self._marker_topic, self._marker)
        elif self._inbox.state == "down":
            self._go_live()

    def _received(self, message: Delivery) -> None:
        topic, payload, new = message.topic.decode(errors="replace"), message.payload, True
        if message.mid:
            self._unacknowledged.append(message.mid)
            new = self._receipts.take(
                message.mid, crc32(payload, crc32(message.topic)), message.duplicate
            )
        if topic.startswith(self._own):
            self._inbox.add(None, self._receipts.count)
            if payload == self._marker:
                self._go_live()
        elif new:
            self.counters["received"] += 1
            incoming = Incoming(topic, payload, self._arrival, message.retain)
            self._inbox.add(
                self._cut(incoming) if len(payload) > self._largest else incoming,
                self._receipts.count,
            )
        else:
            self.counters["redelivered"] += 1
            self._inbox.add(None, self._receipts.count)

    def _cut(self, message: Incoming) -> Incoming:
        self.counters["oversized"] += 1
        message.refusal = (
            f"the payload has {len(message.payload)} bytes, and limits.payload is {self._largest}"
        )
        message.payload = message.payload[:EXCERPT]
        return message
