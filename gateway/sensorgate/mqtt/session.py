"""A blocking client for the commands that connect once."""

import contextlib
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self

from paho.mqtt.reasoncodes import ReasonCode

from sensorgate.config import Broker
from sensorgate.contracts.errors import UserError
from sensorgate.mqtt.connection import Login
from sensorgate.mqtt.errors import Disconnected
from sensorgate.mqtt.handshake import connect
from sensorgate.mqtt.packets import Delivery

WINDOW = 100  # unacknowledged publishes
PATIENCE = 60.0  # seconds for an answer


class Message(NamedTuple):
    arrival: float
    topic: str
    payload: bytes
    retain: bool


class Session:
    """Use it in a `with` block, from one thread. A failure is a UserError that names the broker.

    It never takes the configured client id, which would throw the running gateway off its broker.
    """

    def __init__(self, broker: Broker) -> None:
        self.url = str(broker.address)
        try:
            self._connection = connect(broker, Login(f"sensorgate{secrets.token_hex(6)}"))
        except Disconnected as error:
            raise UserError(f"cannot connect to {self.url}: {error}") from None
        self._connection.on_message = self._received
        self._connection.on_published = self._published
        self._connection.on_subscribed = lambda mid, reasons: self._answers.update(
            {mid: reasons[0]}
        )
        self._inflight: dict[int, str] = {}
        self._answers: dict[int, ReasonCode] = {}
        self._inbox: deque[Message] = deque()
        self._refusal: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if error is None:
                self.flush()
        finally:
            self.close()

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """At QoS 1. Blocks only while the window is full."""
        self._until(lambda: len(self._inflight) < min(WINDOW, self._connection.terms.window))
        try:
            self._inflight[self._connection.publish(topic, payload, retain)] = topic
        except ValueError as error:
            raise UserError(f"cannot publish on {topic[:200]!r}: {error}") from None
        with self._explained():
            self._connection.flush()

    def flush(self) -> None:
        """Wait until the broker has acknowledged every publish."""
        self._until(lambda: not self._inflight)

    def sleep(self, seconds: float) -> None:
        """Use this for pauses: it keeps the connection alive."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._turn(left)

    def subscribe(self, filters: Iterable[str]) -> None:
        filters = self._connection.narrowest(filters)
        for topic_filter in filters:
            try:
                mid = self._connection.subscribe(topic_filter, beside=filters)
            except ValueError:
                raise UserError(f"{topic_filter!r} is not a topic filter") from None
            self._until(lambda: bool(self._answers))
            if (answer := self._answers.pop(mid)).is_failure:
                raise UserError(
                    f"{self.url} refused the subscription to {topic_filter}: {str(answer).lower()}"
                )

    def receive(self, seconds: float) -> list[Message]:
        """The messages that have come, waiting up to `seconds` for the first."""
        end = time.monotonic() + seconds
        self._turn(0)
        while not self._inbox and (left := end - time.monotonic()) > 0:
            self._turn(left)
        return [self._inbox.popleft() for _ in range(len(self._inbox))]

    def messages(self, seconds: float = float("inf")) -> Iterator[Message]:
        """Each message as it comes, for that long."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            yield from self.receive(left)

    def close(self) -> None:
        self._connection.close(politely=True)

    def _until(self, done: Callable[[], bool]) -> None:
        end = time.monotonic() + PATIENCE
        while not done():
            if time.monotonic() > end:
                raise UserError(f"{self.url} stopped answering")
            self._turn(1)

    def _turn(self, seconds: float) -> None:
        with self._explained():
            self._connection.wait(min(seconds, 0.5))
            self._connection.read()
            self._connection.keep_alive()
            self._connection.flush()
        if refusal := self._refusal:
            self._refusal = None
            raise UserError(refusal)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Disconnected as error:
            raise UserError(f"lost the connection to {self.url}: {error}") from None

    def _received(self, message: Delivery) -> None:
        with contextlib.suppress(UnicodeDecodeError):
            topic = message.topic.decode()
            if not message.is_copy:
                self._inbox.append(Message(time.time(), topic, message.payload, message.retain))
        if message.mid:
            self._connection.acknowledge([message.mid])

    def _published(self, mid: int, reason: ReasonCode) -> None:
        topic = self._inflight.pop(mid)
        if reason.is_failure:
            self._refusal = f"{self.url} refused a message on {topic!r}: {str(reason).lower()}"
