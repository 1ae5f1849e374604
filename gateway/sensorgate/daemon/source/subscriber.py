"""The connection to the source: hands messages to the inbox, and acknowledges them once stored."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable
from functools import partial
from zlib import crc32

from paho.mqtt.reasoncodes import ReasonCode

from sensorgate.config import Config
from sensorgate.contracts.units import Duration
from sensorgate.daemon.link import Link
from sensorgate.daemon.parts import Context
from sensorgate.daemon.source.backlog import Backlog
from sensorgate.daemon.source.drops import Drops
from sensorgate.daemon.source.inbox import Inbox
from sensorgate.daemon.source.receipts import Receipts
from sensorgate.daemon.source.subscriptions import Subscriptions
from sensorgate.daemon.source.window import Window
from sensorgate.daemon.worker.protocol import Incoming
from sensorgate.mqtt.connection import Connection, Login
from sensorgate.mqtt.packets import Delivery

LONGEST_WAIT = 5.0  # seconds between attempts to connect
REPEATS_WITHIN = 60.0  # seconds after the backlog; NATS waits 30 before it sends a message again
EXCERPT = 1024  # bytes kept of an oversized payload
REST = 0.02  # seconds for which a quick stream is left to gather, so arrivals may be that late
PLENTY = 200  # messages in one read; more may be waiting, so there is no rest
SMALL_WINDOW = 100  # while fewer acknowledgements are owed, a rest might hold up the broker


class Source(Link):
    def __init__(self, context: Context, inbox: Inbox, receipts: Receipts) -> None:
        broker = context.config.source
        login = Login(broker.client_id or context.identity + "s", persistent=True)
        super().__init__("source", broker, login, context.counters, LONGEST_WAIT)
        self.on_input: Callable[[], None] = lambda: None
        self.on_subscribed: Callable[[], None] = lambda: None
        self.subscribed = False
        self._inbox = inbox
        self._receipts = receipts
        self._subscriptions = Subscriptions(context.store, f"{broker.address} {login.client_id}")
        self._backlog = Backlog()
        self._drops = Drops()
        self._owed: list[int] = []
        """The packet ids that this connection has yet to acknowledge."""
        self._arrival = 0.0
        self._read_at = 0.0
        self._received_at_tick = self.counters["received"]
        self._repeats_until = math.inf
        self.configure(context.config)

    @property
    def window_full(self) -> bool:
        """The broker may be waiting for acknowledgements."""
        return self._window.is_full(len(self._owed), time.monotonic())

    def configure(self, config: Config) -> None:
        self._config = config
        self._own_prefix = f"{config.prefix}/"
        self._marker_topic = f"{config.prefix}/marker"
        self._largest = int(config.limits.payload)
        self._window = Window(config.storage.commit)
        if self.connection:
            self._subscribe(self.connection, renew=False)
            self.flush()

    def problems(self) -> list[str]:
        found = [
            f"the source broker refused the subscription to {topic_filter}"
            for topic_filter in sorted(self._subscriptions.refused)
        ]
        if self.error:
            found.append(f"the source broker at {self.broker.address}: {self.error}")
        if self._subscriptions.unreliable:
            found.append("the source broker delivers only at QoS 0, so a restart loses readings")
        if self.connection:
            kept = self.connection.terms.session_expiry
            if kept < int(self.broker.session_expiry):
                found.append(
                    f"the source broker keeps our session for only {Duration(kept)};"
                    " raise its limit, or set source.session_expiry to that"
                )
        return found

    def acknowledge(self, receipts: int) -> None:
        """The first `receipts` messages are stored. Those of an earlier connection come again."""
        count = len(self._owed) - (self._receipts.count - receipts)
        if self.connection and count > 0:
            self._window.acknowledging(len(self._owed), time.monotonic())
            self.connection.acknowledge(self._owed[:count])
            self.connection.round_trip(partial(self._confirmed, receipts))
            del self._owed[:count]
            self.flush()

    def tell(self, requests: Iterable[tuple[str, bytes]]) -> None:
        """Publish what decoders ask of their devices. While the broker is away it is dropped."""
        if self.connection:
            for topic, payload in requests:
                with contextlib.suppress(ValueError):  # a topic that cannot be sent
                    self.connection.tell(topic, payload)
            self.flush()

    def opened(self, connection: Connection) -> None:
        connection.on_message = self._received
        connection.on_subscribed = self._granted
        connection.on_published = self._marker_answered
        self._window = Window(self._config.storage.commit)
        self._drops.lose_track()
        self._receipts.reconnected(connection.session_present)
        if connection.session_present:
            self._backlog.begin(time.monotonic())
            self._inbox.set_state("backlog")
        else:
            if self._subscriptions.filters:
                self.counters["sessions_lost"] += 1
                self.log.warning("the source broker has lost our session, and what it held for us")
            self._subscriptions.filters = []
            self._inbox.set_state("down")
        self._subscribe(connection, renew=True)

    def closed(self, hung_up: bool) -> None:
        if self._backlog.marker and hung_up:
            self._backlog.give_up_markers()
        self._backlog.marker = None
        self._subscriptions.closed(hung_up)
        self._owed = []
        self._repeats_until = math.inf
        self._inbox.set_state("down")

    def read(self, connection: Connection) -> None:
        now = time.monotonic()
        self._arrival = self._inbox.now()
        received = self.counters["received"]
        owed = len(self._owed)
        connection.read()
        if len(self._owed) > owed:
            self._window.arrived(len(self._owed) - owed, len(self._owed), now)
        if count := self.counters["received"] - received:
            is_quick = now - self._read_at < (2 * REST if count > 1 else REST / 4)
            self._read_at = now
            self._backlog.heard = now
            if is_quick and count < PLENTY and not 0 < len(self._owed) < SMALL_WINDOW:
                self.rest(REST)
        self.on_input()

    def tick(self) -> None:
        super().tick()
        now = time.monotonic()
        rate = self.counters["received"] - self._received_at_tick
        self._received_at_tick += rate
        if self._owed:
            self._backlog.heard = now  # the broker may be waiting for us
        in_backlog = self.connection and self._inbox.state == "backlog"
        if in_backlog and self._backlog.has_ended(rate, now):
            self._go_live()
        if now > self._repeats_until:
            self._receipts.expect_no_more()

    def _go_live(self) -> None:
        self._backlog.marker = None
        self._repeats_until = time.monotonic() + REPEATS_WITHIN
        self._inbox.set_state("live")

    def _subscribe(self, connection: Connection, renew: bool) -> None:
        connection.limit_payloads(self._largest)
        marker_topic = self._marker_topic if self._backlog.marker else None
        self._subscriptions.update(connection, self._config, marker_topic, renew)

    def _granted(self, mid: int, answers: list[ReasonCode]) -> None:
        answer = answers[0]
        topic_filter = self._subscriptions.answered(mid, answer)
        if topic_filter is None or not self.connection:
            return
        if answer.is_failure and topic_filter == self._marker_topic:
            self._backlog.give_up_markers()
        elif topic_filter in self._subscriptions.refused:
            self.log.error(
                "the source broker refused a subscription", topic=topic_filter, cause=answer
            )
        if not self._subscriptions.settled:
            return
        self.subscribed = True
        self.log.info("subscribed", topics=self._subscriptions.active())
        self.on_subscribed()
        if self._backlog.marker:
            self.connection.publish(self._marker_topic, self._backlog.marker)
        elif self._inbox.state == "down":
            self._go_live()

    def _marker_answered(self, _: int, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._backlog.give_up_markers()

    def _confirmed(self, receipts: int) -> None:
        self._receipts.confirmed(receipts)
        self._window.confirmed(time.monotonic())

    def _received(self, message: Delivery) -> None:
        new = self._take_receipt(message) if message.mid else True
        topic = message.topic.decode(errors="replace")
        incoming = None
        if topic.startswith(self._own_prefix):
            if message.payload == self._backlog.marker:
                self._go_live()
        elif not new:
            self.counters["redelivered"] += 1
        elif not message.is_copy:
            self.counters["received"] += 1
            incoming = Incoming(topic, message.payload, self._arrival, message.retain)
            if message.size > self._largest:
                self._refuse_oversized(incoming, message.size)
        self._inbox.add(incoming, self._receipts.count)

    def _take_receipt(self, message: Delivery) -> bool:
        """Whether the message is new."""
        self._owed.append(message.mid)
        checksum = crc32(message.payload, crc32(message.topic))
        new = self._receipts.take(message.mid, checksum, message.duplicate)
        if message.duplicate or not new:
            self._drops.lose_track()
        elif dropped := self._drops.before(message.mid):
            # A broker that drops live messages would fill the log.
            if self._inbox.state == "backlog" or not self.counters["dropped_by_source"]:
                self.log.error("the source broker has dropped messages for us", at_least=dropped)
            self.counters["dropped_by_source"] += dropped
        return new

    def _refuse_oversized(self, message: Incoming, size: int) -> None:
        self.counters["oversized"] += 1
        message.refusal = f"the payload has {size} bytes, and limits.payload is {self._largest}"
        message.size = size
        message.payload = message.payload[:EXCERPT]
