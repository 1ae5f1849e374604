"""The alarms and nodes that need attention, across all streams, the gravest first."""

from collections.abc import Iterator

from msgspec import Struct, field

from sensorgate.config import Config
from sensorgate.contracts.exchange import StreamReport
from sensorgate.dashboard.nodes import naturally

KINDS = ("alarm", "faulty", "offline")
MOST_OF_A_KIND = 8
"""For each stream. The rest are counted, so that one stream cannot bury another."""


class Concern(Struct):
    kind: str
    stream: str
    node: str
    subject: str | None
    """The field concerned."""
    since: float | None
    text: str | None
    faults: dict[str, str] = field(default_factory=dict)
    more: int = 0
    """On the last that is listed of its kind and stream: how many are left out."""


def concerns(streams: list[StreamReport], config: Config) -> list[Concern]:
    found = []
    for stream in streams:
        every = [*_alarms(stream, config), *_nodes(stream)]
        every.sort(key=lambda concern: naturally(concern.node))
        for kind in KINDS:
            alike = [concern for concern in every if concern.kind == kind]
            if len(alike) > MOST_OF_A_KIND:
                alike[MOST_OF_A_KIND - 1].more = len(alike) - MOST_OF_A_KIND
            found += alike[:MOST_OF_A_KIND]
    return sorted(found, key=lambda concern: KINDS.index(concern.kind))


def _alarms(stream: StreamReport, config: Config) -> Iterator[Concern]:
    settings = config.streams.get(stream.name)
    for alarm in stream.alarms:
        rule = settings.alarms_of(alarm.node).get(alarm.name) if settings else None
        subject = rule.field if rule else None
        text = alarm.message.removeprefix(f"{alarm.node}: ")
        yield Concern("alarm", stream.name, alarm.node, subject, alarm.since, text)


def _nodes(stream: StreamReport) -> Iterator[Concern]:
    for node in stream.nodes:
        subject = next(iter(node.faults), None)
        since = node.heard if node.state == "offline" else node.since
        if node.state != "online":
            yield Concern(
                node.state, stream.name, node.name, subject, since, node.reason, node.faults
            )
