"""Input that could not be used."""

from base64 import b64encode
from collections import deque
from typing import Any

import msgspec

from sensorgate.contracts.exchange import Outgoing, Rejection, StreamReport
from sensorgate.contracts.times import format_time
from sensorgate.engine.part import Part
from sensorgate.engine.state.shared import State

MAX_PAYLOAD = 16_384
MAX_TOPIC = 1024
_SHOWN = 200  # characters, in the log and in reports
_RECENT = 20


class Rejections(Part):
    """Counts all of them, and publishes as many a minute as the limit allows.

    Those past the limit get the kind `withheld`, which only the history takes.
    """

    name = "rejections"

    def __init__(self, state: State) -> None:
        self._state = state
        self._topic = state.output.topic("rejected", state.name)
        self._minute = 0
        self._published = 0
        """In this minute."""
        self._skipped = 0
        self._recent: deque[Rejection] = deque(maxlen=_RECENT)

    def add(
        self,
        topic: str,
        payload: bytes,
        time: float,
        reason: str,
        size: int | None = None,
        limited: bool = True,
    ) -> None:
        """`size` is that of the whole payload, where only its beginning is given."""
        state = self._state
        state.counts["rejected"] += 1
        reason = reason[:_SHOWN].encode(errors="replace").decode()
        allowed = self._allows(topic, time, reason) or not limited
        if not allowed:
            self._withhold()
            if not state.output.has_history:
                return
        body = _body(state.name, topic, payload, time, reason, size or len(payload))
        if allowed and self._skipped:
            body["skipped"] = self._skipped
            self._skipped = 0
        kind = "rejected" if allowed else "withheld"
        state.output.emit(Outgoing(kind, self._topic, msgspec.json.encode(body), stream=state.name))
        shown = payload[:_SHOWN].decode(errors="replace") + ("…" if len(payload) > _SHOWN else "")
        self._recent.append(Rejection(time, topic[:_SHOWN], shown, reason))

    def report(self, report: StreamReport) -> None:
        report.rejections = list(self._recent)

    def _allows(self, topic: str, time: float, reason: str) -> bool:
        state = self._state
        if (minute := int(time // 60)) != self._minute:
            self._minute = minute
            self._published = 0
            state.output.notice(
                "warning", "input rejected", stream=state.name, topic=topic[:_SHOWN], reason=reason
            )
        self._published += 1
        return self._published <= state.limits.rejections

    def _withhold(self) -> None:
        state = self._state
        if not self._skipped:
            event = "too many rejections to publish; counting the rest"
            state.output.notice("warning", event, stream=state.name)
        self._skipped += 1


def _body(
    stream: str, topic: str, payload: bytes, time: float, reason: str, size: int
) -> dict[str, Any]:
    body: dict[str, Any] = {
        "time": format_time(round(time, 3)),
        "stream": stream,
        "topic": topic[:MAX_TOPIC],
    }
    try:
        body["payload"] = payload[: 4 * MAX_PAYLOAD].decode()[:MAX_PAYLOAD]
    except UnicodeDecodeError:
        body["payload_base64"] = b64encode(payload[:MAX_PAYLOAD]).decode()
    body["reason"] = reason
    if size > min(len(payload), MAX_PAYLOAD):
        body["size"] = size
    return body
