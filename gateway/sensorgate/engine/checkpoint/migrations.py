"""Brings the records of earlier releases to the present layout.

A step works on plain lists and maps, not on today's classes, so that it stays right when those
change.
"""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from sensorgate.contracts.exchange import Record
from sensorgate.engine.checkpoint.records import VERSION, pack_head, unpack_head
from sensorgate.plugin_host import arrays


def upgrade(
    head: Record, rest: Iterator[Record], migrated: list[Record]
) -> tuple[Record, Iterator[Record]]:
    """The head and the other records. Those that had to change are also added to `migrated`."""
    old = unpack_head(head.value, Any)
    version = old.get("version", 1)
    if version > VERSION:
        raise ValueError(f"its layout is {version}, and this version reads up to {VERSION}")
    if version == 1:
        head = replace(head, value=pack_head(_head_from_1(old)))
        migrated.append(head)
        rest = _rest_from_1(head.stream, old, rest, migrated)
    return head, rest


def _head_from_1(old: dict[str, Any]) -> dict[str, Any]:
    """When a series was heard has left its traits, and the stages' state has left the head."""
    same = ("epoch", "sequence", "newest", "first", "width", "floor", "blameless")
    activity = old["activity"]
    traits = old["traits"]
    return {key: old[key] for key in same} | {
        "version": 2,
        "timings": _timings_from_1(old["timings"]),
        "nodes": {
            "latest": activity["heard"],
            "count": activity["slots"],
            "quiet": activity["quiet"],
        },
        "memories": {
            "heard": {"latest": traits["heard"], "known": traits["known"]},
            "traits": traits,
        },
    }


def _timings_from_1(timings: dict[int, list[Any]]) -> dict[int, list[Any]]:
    """A clock had a flag that its lag was steady, and now has that lag as its offset."""
    upgraded = {}
    for index, (phases, clock, *rest) in timings.items():
        fault, proven, lag, since, steady = clock
        upgraded[index] = [phases, [fault, proven, lag, since, lag if steady else None], *rest]
    return upgraded


def _rest_from_1(
    stream: str, head: dict[str, Any], records: Iterator[Record], migrated: list[Record]
) -> Iterator[Record]:
    def changed(part: str, number: int, content: Any) -> Record:
        migrated.append(Record(stream, part, number, arrays.pack(content)))
        return migrated[-1]

    data_clock = head["clock"]
    for record in records:
        if record.part == "node":
            *node, health, _ = arrays.unpack(record.value)
            yield changed("node", record.number, [*node, []])
            if health:
                yield changed("health", record.number, health)
        elif record.part == "open":
            clock, timings, samples = arrays.unpack(record.value)
            if record.number >= head["sequence"]:
                data_clock = clock
            for _, _, sample in samples:
                sample[1] = int(sample[1])  # whether it is by the device's clock, now a `Clock`
            yield changed("open", record.number, [_timings_from_1(timings), samples])
        else:
            yield record
    yield changed("state/data_clock", 0, data_clock)
    yield changed("state/filling", 0, head["deferred"])
