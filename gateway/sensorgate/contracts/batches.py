"""Batches: a stream's clean and revised messages, joined into JSON arrays that fit a packet."""

from collections.abc import Iterable

from sensorgate.contracts.exchange import Outgoing
from sensorgate.contracts.topics import level

BATCHED_KINDS = ("clean", "revised")
_PACKET_OVERHEAD = 32  # bytes: MQTT's header and the array's brackets


class Batcher:
    """Replaces the messages that one closing of a slot gave with one batch, or a few."""

    def __init__(self, prefix: str, max_packet: int) -> None:
        self._prefix = prefix
        self._max_packet = max_packet

    def batch(self, messages: Iterable[Outgoing]) -> list[Outgoing]:
        """Other kinds pass through. A batch takes the place of its first message."""
        runs: list[list[Outgoing]] = []
        filling: dict[tuple[str, int], list[Outgoing]] = {}
        room: dict[tuple[str, int], int] = {}
        for message in messages:
            if message.kind not in BATCHED_KINDS:
                runs.append([message])
                continue
            closing = message.stream, message.close
            size = len(message.payload) + 1
            if size > room.get(closing, 0):
                filling[closing] = []
                runs.append(filling[closing])
                topic = self._topic(message.stream)
                room[closing] = self._max_packet - len(topic.encode()) - _PACKET_OVERHEAD
            filling[closing].append(message)
            room[closing] -= size
        return [self._join(run) if run[0].kind in BATCHED_KINDS else run[0] for run in runs]

    def _topic(self, stream: str) -> str:
        return f"{self._prefix}/batch/{level(stream)}"

    def _join(self, run: list[Outgoing]) -> Outgoing:
        return Outgoing(
            "batch",
            self._topic(run[0].stream),
            b"[%b]" % b",".join([message.payload for message in run]),
            estimated=all(message.estimated for message in run),
            stream=run[0].stream,
            close=run[0].close,
        )
