"""The stretches that are drawn over a node's plot: alarms, outages, faults and annotations.

The log has only the moments at which things changed. A mark runs from one such event to the next
about the same thing, so the search begins before the span.
"""

from typing import Any

from msgspec import Struct

from sensorgate.contracts.annotations import Annotation
from sensorgate.contracts.times import parse_time
from sensorgate.history.reader import History
from sensorgate.history.spans import INSTANT, Span

EVENTS_BEFORE = 500
EVENTS_WITHIN = 5000


class Mark(Struct):
    kind: str
    """alarm, offline, faulty or annotation."""
    start: float
    end: float | None
    """None if it lasts to the end of the span."""
    fields: list[str]
    """Those that it concerns. Empty for all."""
    text: str


def find(history: History, stream: str, node: str, span: Span) -> list[Mark]:
    before = history.events(Span(end=span.start - INSTANT), stream, node, EVENTS_BEFORE)
    within = history.events(span, stream, node, EVENTS_WITHIN)
    if len(within) == EVENTS_WITHIN:
        before = []  # what ended them may be among the events left out
    found = [each for each in _paired(before + within) if (each.end or span.end) >= span.start]
    annotations = history.annotations(span, stream, node)
    return found + [_annotated(each) for each in annotations if each.withdrawn is None]


def _paired(events: list[dict[str, Any]]) -> list[Mark]:
    found = []
    lasting: dict[tuple[str, str], Mark] = {}
    for event in events:
        time = parse_time(event["time"]) or 0.0
        subject = event["type"], event["name"]
        if earlier := lasting.pop(subject, None):
            earlier.end = time
        if event["state"] == "raised":
            fields = [event["field"]] if "field" in event else []
            mark = Mark("alarm", time, None, fields, f"alarm: {event['name']}")
        elif event["state"] == "faulty":
            mark = Mark("faulty", time, None, list(event.get("fields", ())), "faulty")
        elif event["state"] == "offline":
            mark = Mark("offline", time, None, [], "offline")
        else:
            continue
        lasting[subject] = mark
        found.append(mark)
    return found


def _annotated(annotation: Annotation) -> Mark:
    end = annotation.end
    if end is None and annotation.kind in ("replaced", "note"):
        end = annotation.start
    fields = [annotation.field] if annotation.field else []
    text = f"{annotation.kind}: {annotation.note}" if annotation.note else annotation.kind
    return Mark("annotation", annotation.start, end, fields, text)
