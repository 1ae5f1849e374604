"""Makes stored slots and events into messages again."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from sensorgate.config import Config
from sensorgate.contracts.exchange import Outgoing
from sensorgate.contracts.topics import level
from sensorgate.history.blocks import Slot
from sensorgate.history.reader import History
from sensorgate.history.spans import INSTANT, Span
from sensorgate.history.tasks import Task


class Progress(NamedTuple):
    """Some of a task's output."""

    messages: list[Outgoing]
    reached: float | None = None
    """With these, everything through this time has been given."""


def slot_message(prefix: str, slot: Slot) -> Outgoing:
    """Always on `revised/`, since the messages on `clean/` are in time order."""
    topic = f"{prefix}/revised/{level(slot.stream)}/{level(slot.node)}"
    payload = msgspec.json.encode(slot)
    return Outgoing("revised", topic, payload, estimated=not slot.observed, stream=slot.stream)


def event_topic(prefix: str, event: dict[str, Any]) -> str:
    names = [event["stream"], *([event["node"]] if event.get("node") else [])]
    return "/".join([prefix, "event", *map(level, names)])


def event_message(prefix: str, event: dict[str, Any]) -> Outgoing:
    """Marked `late`, so that nobody takes it for the present."""
    payload = msgspec.json.encode(event | {"late": True})
    return Outgoing("event", event_topic(prefix, event), payload, stream=event["stream"])


def resend(config: Config, task: Task) -> Iterator[Progress]:
    """A day at a time, and within it node by node."""
    with History(config.state_dir) as history:
        series = [
            each
            for each in history.series(task.stream)
            if task.concerns(each.node) and (task.fields is None or each.field in task.fields)
        ]
        start = task.start if task.reached is None else task.reached + INSTANT
        days = history.days(Span(start, task.end))
    nodes = list(dict.fromkeys(each.node for each in series))
    for day in days:
        yield from _day(config.state_dir, config.prefix, task, nodes, day)


def _day(
    state_dir: Path, prefix: str, task: Task, nodes: list[str], day: Span
) -> Iterator[Progress]:
    with History(state_dir) as history:
        for node in nodes:
            slots = history.slots(task.stream, node, day)
            wanted = (
                slot for slot in slots if task.fields is None or slot.fields.keys() & task.fields
            )
            yield Progress([slot_message(prefix, slot) for slot in wanted])
        events = [
            event_message(prefix, event)
            for event in history.events(day, task.stream)
            if task.concerns(event.get("node", "")) and task.fields is None
        ]
    yield Progress(events, day.end if math.isfinite(day.end) else None)
