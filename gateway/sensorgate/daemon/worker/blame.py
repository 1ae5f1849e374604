"""Who is at fault when the worker dies, and what is kept from its successor so that it gets further."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import structlog

from sensorgate.daemon.worker.beacon import is_decoder
from sensorgate.daemon.worker.process import Death
from sensorgate.daemon.worker.protocol import Batch, decode_messages

STRIKES = 3
LONGEST_BAN = 6 * 3600.0
MEMORY = 600.0
"""How long a decoder's crashes count against it."""
Verdict = Literal["handled", "retry", "reset"]
log = structlog.get_logger()


@dataclass
class Ban:
    cause: str = ""
    seconds: float = 0.0
    until: float = 0.0
    active: bool = False


class Bans:
    """Each lasts twice as long as the one before, unless that is long past."""

    def __init__(self) -> None:
        self._bans: dict[str, Ban] = {}

    def impose(self, name: str, cause: str, first: float) -> float:
        now = time.monotonic()
        self._bans = {
            key: ban
            for key, ban in self._bans.items()
            if ban.active or now < ban.until + LONGEST_BAN
        }
        seconds = max(first, min(2 * self._bans.get(name, Ban()).seconds, LONGEST_BAN))
        self._bans[name] = Ban(cause, seconds, now + seconds, active=True)
        return seconds

    def active(self) -> dict[str, str]:
        return {name: ban.cause for name, ban in self._bans.items() if ban.active}

    def lift_expired(self) -> list[str]:
        expired = [
            name for name, ban in self._bans.items() if ban.active and time.monotonic() >= ban.until
        ]
        for name in expired:
            self._bans[name].active = False
        return expired


class Blame:
    def __init__(self, counters: Counter[str]) -> None:
        self._counters = counters
        self.plugins, self.topics = Bans(), Bans()
        self.poison: dict[tuple[int, int], str] = {}
        self._spots: Counter[object] = Counter()
        self._engine_faults = 0
        self._decoder_crashes: list[tuple[float, str, str]] = []

    def progressed(self, last_batch: int) -> None:
        """Work has been committed."""
        self.poison = {
            place: cause for place, cause in self.poison.items() if place[0] > last_batch
        }
        self._spots.clear()
        self._engine_faults = 0

    def judge(self, death: Death, batches: list[Batch], memory_limit: int, retry: float) -> Verdict:
        scene = death.scene
        if death.kind == "killed":
            self._spots[scene.label, scene.message] += 1
            if not scene.label or self._spots[scene.label, scene.message] < STRIKES:
                return "retry"
        label = _glutton(death, memory_limit) if death.kind == "memory" else scene.label
        if label and is_decoder(label) and (topic := _topic_at(scene.message, batches)) is not None:
            assert scene.message
            self._refuse(scene.message, topic, f"{label} {death.cause} on this message")
            self._count_against_decoder(label, topic, death.cause, retry)
        elif label:
            self._bench(label, death.cause, retry)
        else:
            return self._engine_fault(death, batches)
        return "handled"

    def _bench(self, label: str, cause: str, retry: float) -> None:
        seconds = self.plugins.impose(label, f"it {cause}", retry)
        log.error(
            "a plugin stopped the worker, and is benched",
            plugin=label,
            cause=cause,
            retry_in=f"{seconds:.0f}s",
        )

    def _refuse(self, place: tuple[int, int], topic: str, reason: str) -> None:
        self.poison[place] = reason
        self._counters["poisonous"] += 1
        log.error("a message stopped the worker, and is refused", topic=topic, cause=reason)

    def _count_against_decoder(self, label: str, topic: str, cause: str, retry: float) -> None:
        """One device's bad messages must not cost the others their decoder."""
        now = time.monotonic()
        self._decoder_crashes = [
            crash for crash in self._decoder_crashes if now - crash[0] < MEMORY
        ]
        self._decoder_crashes.append((now, label, topic))
        topics = Counter(topic for _, culprit, topic in self._decoder_crashes if culprit == label)
        if len(topics) >= STRIKES:
            self._bench(label, cause, retry)
        elif topics[topic] >= STRIKES:
            seconds = self.topics.impose(
                topic, f"messages on this topic keep stopping {label}", retry
            )
            log.error(
                "a topic's messages are refused for a while",
                topic=topic,
                retry_in=f"{seconds:.0f}s",
            )

    def _engine_fault(self, death: Death, batches: list[Batch]) -> Verdict:
        """Try again, then without the message in hand, and as a last resort without the stored windows."""
        scene = death.scene
        if not (batches or scene.restoring) or (death.kind == "memory" and not scene.message):
            return "retry"
        self._spots[scene.message] += 1
        self._engine_faults += 1
        if self._engine_faults >= 2 * STRIKES and death.kind != "memory":
            self.poison.clear()
            self._engine_faults = 0
            return "reset"
        if (
            self._spots[scene.message] >= 2
            and (topic := _topic_at(scene.message, batches)) is not None
        ):
            assert scene.message
            self._refuse(scene.message, topic, f"the engine {death.cause} on this message")
            return "handled"
        return "retry"


def _glutton(death: Death, limit: int) -> str | None:
    """A slow leak may cross the limit during an innocent call."""
    scene = death.scene
    in_this_call = death.memory - scene.peak_at_entry if scene.label else 0
    if max(in_this_call, scene.hog_bytes) < limit / 4:
        return None
    return scene.label if in_this_call >= scene.hog_bytes else scene.hog


def _topic_at(place: tuple[int, int] | None, batches: list[Batch]) -> str | None:
    for batch in batches:
        if place and batch.id == place[0] and place[1] < batch.count:
            return decode_messages(batch.messages)[place[1]].topic
    return None
