"""Sparkplug B (Eclipse Sparkplug 3.0, and 2.2)."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

from sensorgate import api
from sensorgate.api import Decoder, Message, Reading, Request, option
from sensorgate_plugins.decoders._nodes import remember
from sensorgate_plugins.decoders._sparkplug import wire
from sensorgate_plugins.decoders._sparkplug.session import ITSELF, Session

SOONEST_AGAIN = 30
LATEST_AGAIN = 3600
"""Seconds between requests for a rebirth. They grow apart while a node does not answer."""
GIVE_UP = 600
"""Seconds of silence after which a node is no longer asked."""
STATE_VERSION = 1

_TOPIC = re.compile(
    r"(?P<root>(?:.+/)?spBv1\.0)/(?P<group>[^/]+)/"
    r"(?P<verb>(?:N|(?P<of_device>D))(?:BIRTH|DATA|DEATH))/(?P<edge>[^/]+)"
    r"(?(of_device)/(?P<device>[^/]+))"
)


def _topics(root: str) -> list[str]:
    verbs = ("BIRTH", "DATA", "DEATH")
    return [
        f"{root}/+/{who}{verb}/{ids}" for who, ids in (("N", "+"), ("D", "+/+")) for verb in verbs
    ]


class Sparkplug(Decoder):
    """Sparkplug B: the metrics of edge nodes and their devices. It needs the extra `sparkplug`.

    A node is `<group>/<edge node>` or `<group>/<edge node>/<device>`, and a field is a metric's
    name. Values hold until they change or their node dies. After a gap in the sequence, or data
    with no birth, it asks the edge node for a rebirth. It writes nothing else.
    """

    class Options(api.Options, frozen=True):
        rebirth: Annotated[bool, option("Switch this off to write nothing at all")] = True

    options: Options
    needs: ClassVar[Mapping[str, str]] = {"google.protobuf": "sparkplug"}
    preset: ClassVar[Mapping[str, Any]] = {
        "topics": _topics("spBv1.0"),
        "period": "10s",
        "reporting": "on_change",
        "max_gap": "366d",
    }
    chatter = ("*spBv1.0/*", "STATE/*")

    @classmethod
    def recognise(cls, message: Message) -> Sequence[str]:
        """In a running plant there may be no birth to hear, and so no readings."""
        found = _TOPIC.fullmatch(message.topic)
        return _topics(found["root"]) if found else []

    def start(self) -> None:
        wire.payload_type()
        self._sessions: dict[str, Session] = {}
        """By the topic of the edge node's commands."""
        self._now = 0.0

    def decode(self, message: Message) -> list[Reading]:
        found = _TOPIC.fullmatch(message.topic)
        if not found or (not message.payload and not found["verb"].endswith("DEATH")):
            return []
        payload = wire.parse(message.payload)
        session = self._session(f"{found['root']}/{found['group']}/NCMD/{found['edge']}")
        device = found["device"] or ITSELF
        # Retaining is against the specification, and what was retained may be long out of date.
        if message.retain and (device in session.births or not found["verb"].endswith("BIRTH")):
            return []
        arrival = message.arrival or self._now
        may_wait = found["verb"] in ("NDATA", "DDATA", "NDEATH")
        if message.waited or (may_wait and session.has_moved_on(arrival)):
            return session.receive_late(found["verb"], device, payload, arrival)
        self._now = arrival
        return session.receive(found["verb"], device, payload, self._now)

    def _session(self, commands: str) -> Session:
        if commands not in self._sessions:
            *_, group, _, edge = commands.split("/")
            remember(self._sessions, commands, Session(f"{group}/{edge}", self.options.rebirth))
        return self._sessions[commands]

    def requests(self) -> list[Request]:
        requests = []
        for topic, session in self._sessions.items() if self.options.rebirth else ():
            if session.confused_since is not None and self._now - session.heard < GIVE_UP:
                unanswered = session.heard - session.confused_since
                every = min(max(unanswered / 2, SOONEST_AGAIN), LATEST_AGAIN)
                requests.append(Request(topic, wire.rebirth_request(self._now), every))
        return requests

    def save(self) -> Mapping[str, Any]:
        # The births are large and the sequence numbers change all the time, so they are apart.
        sessions = self._sessions.items()
        return {
            "version": STATE_VERSION,
            "births": {topic: session.certificates() for topic, session in sessions},
            "progress": {topic: [each.sequence, each.confused_since] for topic, each in sessions},
        }

    def load(self, state: Mapping[str, Any]) -> None:
        if state.get("version") != STATE_VERSION:
            return  # the nodes will be asked for their births
        for topic, certificates in state["births"].items():
            session = self._session(topic)
            session.restore(certificates)
            session.sequence, session.confused_since = state["progress"][topic]
