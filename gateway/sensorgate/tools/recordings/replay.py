"""Turns a recording back into MQTT messages, and publishes them at its own pace."""

import re
import time
from collections.abc import Iterable, Iterator

import msgspec

from sensorgate.contracts.capture import Captured
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.times import format_time
from sensorgate.contracts.topics import Pattern, level
from sensorgate.mqtt import Session
from sensorgate.tables.readings import Row

DEFAULT_TOPIC = "sensors/{node}"


def topic_template(pattern: str) -> str:
    """What to publish on, so that a stream with this topic pattern sees the right node."""
    try:
        Pattern(pattern)
    except ValueError as error:
        raise UserError(f"--topic: {error}") from None
    template = pattern if "{node}" in pattern else re.sub(r"[+#]", "{node}", pattern, count=1)
    return re.sub(r"[+#]", "replay", template)


def row_messages(rows: Iterable[Row], template: str, timestamps: bool = True) -> Iterator[Captured]:
    """One JSON object for each row, or for each value if the topic has `{field}`."""
    encode = msgspec.json.Encoder().encode
    for when, node, fields in rows:
        stamp = {"time": format_time(when)} if timestamps else {}
        topic = template.replace("{node}", level(node).replace("{", "%7B"))
        if "{field}" in template:
            for name, value in fields.items():
                yield Captured(
                    when,
                    topic.replace("{field}", level(name)),
                    encode(stamp | {"value": value}),
                    False,
                )
        else:
            yield Captured(when, topic, encode(stamp | fields | stamp), False)


def publish(
    session: Session, messages: Iterable[Captured], speed: float, retain: bool = True
) -> Iterator[Captured]:
    """Yields each message once sent. Times count from the start, so delays do not add up."""
    began = time.monotonic()
    elapsed = 0.0
    previous = None
    for message in messages:
        elapsed += 0 if previous is None else max(message.arrival - previous, 0) / speed
        previous = message.arrival
        if (early := began + elapsed - time.monotonic()) > 0.001:
            session.sleep(early)
        session.publish(message.topic, message.payload, retain and message.retain)
        yield message
