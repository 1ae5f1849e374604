"""Who is at fault when the worker dies, and what is kept from the next so that it gets further.

It is a state machine with no I/O and no clock of its own: `died` and `progressed` are its events.

    the worker died...            then
    in a plugin                   the plugin is benched, for twice as long each time
    in a decoder                  that message is refused; 3 on a topic ban the topic, and
                                  crashes on 3 topics bench the decoder
    killed from outside           it is started again; 3 kills at one spot in a plugin blame it
    in the engine                 it is started again, ever later. A second death at one message
                                  refuses the message. After 6 deaths the streams keep only their
                                  readings, and after 6 more the records are wiped

Committed work forgives the engine. A reload forgives everything, by making a new policy.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

import structlog

from sensorgate.daemon.waiting import Backoff
from sensorgate.daemon.worker.beacon import Place, Scene, is_decoder

STRIKES = 3
DEATHS_AT_A_MESSAGE = 2
DEATHS_BEFORE_A_RESET = 6
LONGEST_BAN = 6 * 3600.0  # seconds
DECODER_MEMORY = 600.0  # seconds for which a crash counts against a decoder
FIRST_WAIT = 0.1  # seconds before a restart, when nobody is to blame
LONGEST_WAIT = 30.0
GLUTTON_SHARE = 0.25  # of the memory limit; a plugin that took less is not blamed

Ending = Literal["hang", "memory", "crash", "killed"]
"""`killed` is from outside, by a person or by the kernel, and may be nobody's fault."""
Records = Literal["trusted", "doubted", "to be wiped"]
log = structlog.get_logger()


class Death(NamedTuple):
    kind: Ending
    cause: str
    scene: Scene
    memory: int = 0
    memory_limit: int = 0
    topic: str | None = None
    """Of the message in hand."""
    busy: bool = True
    """It was restoring, or had work."""


@dataclass
class Ban:
    cause: str = ""
    seconds: float = 0.0
    until: float = 0.0
    active: bool = False


class Bans:
    """Each lasts twice as long as the one before, unless that is long past."""

    def __init__(self, first: float) -> None:
        self._first = first
        self._bans: dict[str, Ban] = {}

    def impose(self, name: str, cause: str, now: float) -> float:
        """Returns for how many seconds."""
        self._bans = {
            key: ban
            for key, ban in self._bans.items()
            if ban.active or now < ban.until + LONGEST_BAN
        }
        former = self._bans.get(name, Ban())
        seconds = max(self._first, min(2 * former.seconds, LONGEST_BAN))
        self._bans[name] = Ban(cause, seconds, now + seconds, active=True)
        return seconds

    def active(self) -> dict[str, str]:
        return {name: ban.cause for name, ban in self._bans.items() if ban.active}

    def lift_expired(self, now: float) -> list[str]:
        expired = [name for name, ban in self._bans.items() if ban.active and now >= ban.until]
        for name in expired:
            self._bans[name].active = False
        return expired


class _DecoderCrash(NamedTuple):
    time: float
    label: str
    topic: str


class CrashPolicy:
    def __init__(self, first_ban: float, counters: Counter[str]) -> None:
        self.plugins = Bans(first_ban)
        self.topics = Bans(first_ban)
        self.poison: dict[Place, str] = {}
        """The messages to refuse, and why."""
        self.records: Records = "trusted"
        self.failures = 0
        """Deaths with no culprit since work was last done."""
        self.start_at = 0.0
        self._counters = counters
        self._backoff = Backoff(FIRST_WAIT, LONGEST_WAIT)
        self._kills: Counter[tuple[str | None, Place | None]] = Counter()
        self._engine_deaths: Counter[Place | None] = Counter()
        self._decoder_crashes: list[_DecoderCrash] = []

    def progressed(self, last_batch: int) -> None:
        """Work has been committed, through that batch."""
        self.poison = {place: why for place, why in self.poison.items() if place[0] > last_batch}
        self.records = "trusted"
        self.failures = 0
        self._backoff.reset()
        self._kills.clear()
        self._engine_deaths.clear()

    def died(self, death: Death, now: float) -> bool:
        """Returns whether a culprit was found. If so, the next worker may start at once."""
        found = self._find_culprit(death, now)
        if not found:
            self.failures += 1
            self.wait(now)
        return found

    def wait(self, now: float) -> None:
        """Put off the next start."""
        self.start_at = now + self._backoff.next()

    def _find_culprit(self, death: Death, now: float) -> bool:
        scene = death.scene
        if death.kind == "killed":
            spot = (scene.label, scene.message)
            self._kills[spot] += 1
            if not scene.label or self._kills[spot] < STRIKES:
                return False
        label = _glutton(death) if death.kind == "memory" else scene.label
        if not label:
            return self._blame_engine(death)
        if is_decoder(label) and death.topic is not None:
            self._refuse(death, label)
            self._count_against_decoder(_DecoderCrash(now, label, death.topic), death.cause)
        else:
            self._bench(label, death.cause, now)
        return True

    def _bench(self, label: str, cause: str, now: float) -> None:
        seconds = self.plugins.impose(label, f"it {cause}", now)
        log.error(
            "a plugin stopped the worker, and is benched",
            plugin=label,
            cause=cause,
            retry_in=f"{seconds:.0f}s",
        )

    def _refuse(self, death: Death, victim: str) -> None:
        assert death.scene.message
        reason = f"{victim} {death.cause} on this message"
        self.poison[death.scene.message] = reason
        self._counters["poisonous"] += 1
        log.error("a message stopped the worker, and is refused", topic=death.topic, cause=reason)

    def _count_against_decoder(self, crash: _DecoderCrash, cause: str) -> None:
        """One device's bad messages must not cost the others their decoder."""
        recent = [each for each in self._decoder_crashes if crash.time - each.time < DECODER_MEMORY]
        self._decoder_crashes = [*recent, crash]
        topics = Counter(each.topic for each in self._decoder_crashes if each.label == crash.label)
        if len(topics) >= STRIKES:
            self._bench(crash.label, cause, crash.time)
        elif topics[crash.topic] >= STRIKES:
            reason = f"messages on this topic keep stopping {crash.label}"
            seconds = self.topics.impose(crash.topic, reason, crash.time)
            log.error(
                "a topic's messages are refused for a while",
                topic=crash.topic,
                retry_in=f"{seconds:.0f}s",
            )

    def _blame_engine(self, death: Death) -> bool:
        place = death.scene.message
        out_of_memory = death.kind == "memory"  # that calls for a higher limit, not for a reset
        if not death.busy or (out_of_memory and not place):
            return False
        self._engine_deaths[place] += 1
        if self._engine_deaths.total() >= DEATHS_BEFORE_A_RESET and not out_of_memory:
            # The messages were innocent, then.
            self.poison.clear()
            self._engine_deaths.clear()
            self.records = "doubted" if self.records == "trusted" else "to be wiped"
            return False
        if self._engine_deaths[place] >= DEATHS_AT_A_MESSAGE and death.topic is not None:
            self._refuse(death, "the engine")
            return True
        return False


def _glutton(death: Death) -> str | None:
    """A slow leak may cross the limit during an innocent call."""
    scene = death.scene
    in_this_call = death.memory - scene.peak_at_entry if scene.label else 0
    if max(in_this_call, scene.hog_bytes) < GLUTTON_SHARE * death.memory_limit:
        return None
    return scene.label if in_this_call >= scene.hog_bytes else scene.hog
