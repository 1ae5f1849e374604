"""Stands in for the engine at a centre: it unpacks, and passes all on under its own topic."""

import base64
from collections import deque
from collections.abc import Iterable

import msgspec

from sensorgate.config import Config
from sensorgate.contracts import packs
from sensorgate.contracts.exchange import (
    Checkpoint,
    Drop,
    Notice,
    Outgoing,
    Record,
    SourceState,
    StreamReport,
    Trace,
)
from sensorgate.contracts.times import format_time
from sensorgate.daemon.collect.fleet import FACTS, MOST_GATEWAYS, Refusal
from sensorgate.daemon.collect.topics import LATEST_KINDS, kind_of, origin
from sensorgate.daemon.delivery.sorting import Collected

STREAM = "collect"
KEPT_BYTES = 50_000_000
"""Of packs that are too new or too large. They are opened after an upgrade, or a higher limit."""
HEARD_EVERY = 60.0  # seconds; when a gateway was heard is stored no more often
LOG_EVERY = 600.0  # seconds between one gateway's refusals in the log
EXCERPT = 1024  # bytes of a refused payload
_PLACE = STREAM, "pack"  # of the kept packs among the records
_LONGEST_TOPIC = 65_535  # bytes, in MQTT

_Kept = tuple[str, bytes]


class Collector:
    def __init__(self, config: Config, records: Iterable[Record]) -> None:
        self._gateways = config.gateways
        self._limit = int(config.collect.max_unpacked)
        self._prefix = config.prefix
        self._messages: list[Outgoing] = []
        self._notices: list[Notice] = []
        self._checkpoint = Checkpoint()
        self._heard: dict[str, float] = {}
        self._logged: dict[str, float] = {}
        self._to_reopen = deque(each for each in records if (each.stream, each.part) == _PLACE)
        self._kept_bytes = sum(len(each.value) for each in self._to_reopen)
        self._kept_number = max((each.number for each in self._to_reopen), default=0)

    def receive(self, topic: str, payload: bytes, arrival: float, retain: bool) -> None:
        if not (found := origin(topic, self._gateways)):
            return
        gateway, kind = found
        if kind == "pack":
            self._open(gateway, topic, payload, arrival)
        else:
            self._pass_on(gateway, kind, topic, payload)
        if kind == "status" and not payload:  # someone has cleared it: the gateway is retired
            self._heard.pop(gateway, None)
            for fact in FACTS:
                self._learn(gateway, fact, b"")
            return
        if kind in FACTS:
            self._learn(gateway, kind, payload)
        # A status may be the broker's word that the gateway has gone.
        if payload and not retain and kind != "status":
            self._hear(gateway, arrival, surely=kind == "report")

    def refuse(
        self, topic: str, payload: bytes, arrival: float, reason: str, size: int | None = None
    ) -> None:
        if not (found := origin(topic, self._gateways)):
            return
        body = {
            "time": format_time(arrival),
            "stream": STREAM,
            "topic": topic,
            "payload_base64": base64.b64encode(payload[:EXCERPT]).decode(),
            "size": size or len(payload),
            "reason": reason,
        }
        own_topic = f"{self._prefix}/rejected/{STREAM}"
        payload = msgspec.json.encode(body)
        self._messages.append(
            Collected("rejected", own_topic, payload, new=True, counter="collect_refused")
        )
        self._learn(found.gateway, "refused", msgspec.json.encode(Refusal(arrival, reason)))
        if _is_due(self._logged, found.gateway, arrival, LOG_EVERY):
            details = {"topic": topic, "cause": reason}
            self._notices.append(Notice("error", "a gateway's message is refused", details))

    def advance(self, now: float) -> None:
        """Try the kept packs again, until one opens: each may be much output."""
        while self._to_reopen:
            record = self._to_reopen.popleft()
            topic, payload = msgspec.msgpack.decode(record.value, type=_Kept)
            try:
                self._unpack(topic.removesuffix("/pack"), payload)
            except packs.BeyondUs:
                continue
            except packs.BadPack as error:
                self.refuse(topic, payload, now, str(error))
            self._checkpoint.drops.append(Drop(*_PLACE, record.number, record.number))
            self._kept_bytes -= len(record.value)
            return

    def due(self) -> float | None:
        return 0.0 if self._to_reopen else None

    def drain(self) -> list[Outgoing]:
        messages = self._messages
        self._messages = []
        return messages

    def notices(self) -> list[Notice]:
        notices = self._notices
        self._notices = []
        return notices

    def checkpoint(self, final: bool) -> Checkpoint:
        checkpoint = self._checkpoint
        self._checkpoint = Checkpoint()
        return checkpoint

    # A centre has no slots, plugins or series of its own.

    def source(self, state: SourceState, now: float) -> None:
        pass

    def clock_stepped(self, before: float, after: float) -> None:
        pass

    def release(self, label: str) -> None:
        pass

    def requests(self) -> list[tuple[str, bytes]]:
        return []

    def benched(self) -> dict[str, str]:
        return {}

    def report(self, nodes: bool) -> list[StreamReport]:
        return []

    def trace(self, stream: str, node: str, field: str, slots: int) -> Trace | None:
        return None

    def _open(self, gateway: str, topic: str, payload: bytes, arrival: float) -> None:
        try:
            self._unpack(gateway, payload)
        except packs.BadPack as error:
            self.refuse(topic, payload, arrival, str(error))
            if isinstance(error, packs.BeyondUs) and self._kept_bytes < KEPT_BYTES:
                value = msgspec.msgpack.encode((topic, payload))
                self._kept_bytes += len(value)
                self._kept_number += 1
                self._checkpoint.records.append(Record(*_PLACE, self._kept_number, value))

    def _unpack(self, gateway: str, data: bytes) -> None:
        """All of it or nothing. Whatever it names, it can only speak for its own gateway."""
        messages = packs.unpack(data, self._limit)
        kinds = {topic: _packed_kind(gateway, topic) for topic in {each[0] for each in messages}}
        for topic, payload in messages:
            self._pass_on(gateway, kinds[topic], f"{gateway}/{topic}", payload, new=True)
        self._messages.append(Collected("", "", b"", counter="packs_opened"))

    def _pass_on(
        self, gateway: str, kind: str, topic: str, payload: bytes, new: bool = False
    ) -> None:
        estimated = kind in ("clean", "revised") and b'"observed":null' in payload
        latest = kind in LATEST_KINDS
        self._messages.append(
            Collected(kind, topic, payload, latest, estimated, gateway=gateway, new=new)
        )

    def _hear(self, gateway: str, arrival: float, surely: bool) -> None:
        if _is_due(self._heard, gateway, arrival, 0 if surely else HEARD_EVERY):
            self._learn(gateway, "heard", msgspec.json.encode(arrival))

    def _learn(self, gateway: str, fact: str, payload: bytes) -> None:
        self._messages.append(Outgoing("fleet", f"{gateway}/{fact}", payload, latest=True))


def _is_due(done: dict[str, float], gateway: str, now: float, every: float) -> bool:
    """Whether something that is done seldom for each gateway is to be done now."""
    if gateway in done and abs(now - done[gateway]) < every:
        return False
    if len(done) >= MOST_GATEWAYS:
        done.clear()
    done[gateway] = now
    return True


def _packed_kind(gateway: str, topic: str) -> str:
    kind = kind_of(topic.split("/"))
    fits = topic.isprintable() and len(f"{gateway}/{topic}".encode()) <= _LONGEST_TOPIC
    if not (kind and kind in packs.PACKED_KINDS and fits) or set(topic) & set("+#"):
        raise packs.BadPack(f"the pack holds a topic that no gateway packs: {topic[:80]!a}")
    return kind
