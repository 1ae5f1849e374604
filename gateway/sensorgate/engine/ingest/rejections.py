"""Input that could not be used."""

from base64 import b64encode
from collections import deque
from typing import Any

import msgspec

from sensorgate.contracts.exchange import Outgoing, Rejection
from sensorgate.contracts.times import format_time
from sensorgate.engine.state.shared import State

MAX_PAYLOAD = 16_384
MAX_TOPIC = 1024
_SHOWN = 200


class Rejections:
    """Counts all of them, and publishes as many a minute as the limit allows."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._topic = state.output.topic("rejected", state.name)
        self._minute = self._published = self._skipped = 0
        self.recent: deque[Rejection] = deque(maxlen=20)

    def add(self, topic: str, payload: bytes, time: float, reason: str) -> None:
        state = self._state
        state.counts["rejected"] += 1
        if (minute := int(time // 60)) != self._minute:
            self._minute, self._published = minute, 0
        if self._published >= state.limits.rejections:
            if not self._skipped:
                state.output.notice(
                    "warning",
                    "too many rejections to publish; counting the rest",
                    stream=state.name,
                )
            self._skipped += 1
            return
        topic, reason = topic[:MAX_TOPIC], reason[:_SHOWN].encode(errors="replace").decode()
        if not self._published:
            state.output.notice(
                "warning", "input rejected", stream=state.name, topic=topic[:_SHOWN], reason=reason
            )
        self._published += 1
        body: dict[str, Any] = {
            "time": format_time(round(time, 3)),
            "stream": state.name,
            "topic": topic,
        }
        try:
            body["payload"] = payload[: 4 * MAX_PAYLOAD].decode()[:MAX_PAYLOAD]
        except UnicodeDecodeError:
            body["payload_base64"] = b64encode(payload[:MAX_PAYLOAD]).decode()
        body["reason"] = reason
        if len(payload) > MAX_PAYLOAD:
            body["size"] = len(payload)
        if self._skipped:
            body["skipped"], self._skipped = self._skipped, 0
        state.output.emit(
            Outgoing("rejected", self._topic, msgspec.json.encode(body), stream=state.name)
        )
        self.recent.append(
            Rejection(time, topic[:_SHOWN], payload[:_SHOWN].decode(errors="replace"), reason)
        )
