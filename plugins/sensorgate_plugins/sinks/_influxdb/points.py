"""Turns records into line protocol.

InfluxDB merges a point into an earlier one with the same tags and time, and cannot set a field to
null. So a revision writes every field, with neutral contents where it has none: empty text, and
the value itself for `low` and `high`. Only a number that is withdrawn has no neutral form. That
point is deleted first, which is slow, and so is done only where an earlier number can exist.
"""

import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import msgspec

from sensorgate import api
from sensorgate_plugins.sinks._values import number_and_text

Fields = dict[str, float | int | bool | str | None]

_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The versions disagree on these in a tag or a delete, or refuse them. They are percent-encoded.
_UNSAFE_IN_TAG = re.compile(r'[\x00-\x1f\x7f\\"]|%(?=[0-9A-F]{2})')
_SEPARATORS = str.maketrans({",": r"\,", "=": r"\=", " ": r"\ "})
_IN_TEXT = str.maketrans({"\\": r"\\", '"': r"\"", "\n": "␊", "\r": "␍"})


@dataclass
class Stale:
    """The points with these tags and this time."""

    measurement: str
    tags: dict[str, str]
    time: datetime


def readings(slots: list[api.Slot]) -> Iterator[str]:
    for slot in slots:
        nanoseconds = _nanoseconds(slot.time)
        replaces = slot.may_replace(slot.time)
        for name, value, quality in slot.values():
            number, text = number_and_text(value)
            fields: Fields = {
                "value": number,
                "text": text,
                "has_value": number is not None,
                "status": quality.status,
                "method": quality.method,
                "low": quality.low,
                "high": quality.high,
                "raw": None if quality.raw is None else _text(quality.raw),
                "reason": quality.reason,
                "epoch": slot.epoch,
                "revision": slot.revision,
            }
            if replaces:
                _cover_earlier(fields)
            yield _line("readings", _tags(slot, field=name), fields, nanoseconds)


def _cover_earlier(fields: Fields) -> None:
    for name in ("text", "method", "raw", "reason"):
        fields[name] = fields[name] or ""
    for name in ("low", "high"):
        if fields[name] is None:
            fields[name] = fields["value"]


def stale_readings(slots: list[api.Slot]) -> Iterator[Stale]:
    """The points that may hold a number which these slots withdraw."""
    for slot in slots:
        if not slot.may_replace(slot.time):
            continue
        for name, value, quality in slot.values():
            # A revision lists the quality of each field that it changes. A new epoch need not.
            changed = not slot.revision or (name in slot.quality and quality.status != "held")
            if changed and number_and_text(value)[0] is None:
                yield Stale("readings", _tags(slot, field=name), slot.time)


def aggregates(records: list[api.Aggregated]) -> Iterator[str]:
    for record in records:
        for field, figure, value in _figures(record.details):
            number, text = number_and_text(value)
            tags = _tags(record, name=record.name, field=field, figure=figure)
            fields: Fields = {
                "value": number,
                "text": text,
                "has_value": number is not None,
                "seconds": (record.end - record.start).total_seconds(),
                "epoch": record.epoch,
                "revision": record.revision,
            }
            yield _line("aggregates", tags, fields, _nanoseconds(record.start))


def stale_aggregates(records: list[api.Aggregated]) -> Iterator[Stale]:
    """A revised aggregate may have fewer figures."""
    for record in records:
        if record.may_replace(record.start):
            yield Stale("aggregates", _tags(record, name=record.name), record.start)


def _figures(details: dict[str, Any]) -> Iterator[tuple[str, str, api.Value | None]]:
    """The field, figure and value of each leaf, such as ("temperature", "mean", 18.2)."""
    for path, value in _leaves(details, ()):
        if path[0] == "fields" and len(path) > 1:
            yield path[1], ".".join(path[2:]) or "value", value
        else:
            yield "", ".".join(path), value


def _leaves(tree: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(tree, dict | list):
        for key, branch in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from _leaves(branch, (*path, str(key)))
    else:
        yield path, tree


def events(records: list[api.Event]) -> Iterator[str]:
    for event in records:
        tags = _tags(event, type=event.type, name=event.name, state=event.state)
        # Less than a microsecond, which keeps apart two events with the same tags and time.
        offset = int.from_bytes(event.digest) % 1000
        fields = {"details": _text(event.details)}
        yield _line("events", tags, fields, _nanoseconds(event.time) + offset)


def units(nodes: list[api.NodeSeries]) -> Iterator[str]:
    now = time.time_ns()
    for node in nodes:
        for name, field in node.fields.items():
            known = msgspec.structs.asdict(field) | {"node_title": node.title}
            fields = {key: text or "" for key, text in known.items()}
            yield _line("units", _tags(node, field=name), fields, now)


def _tags(
    record: api.Slot | api.Aggregated | api.Event | api.NodeSeries, **more: str | None
) -> dict[str, str]:
    """As they are stored. InfluxDB has no empty tags."""
    tags = {"gateway": record.gateway, "stream": record.stream, "node": record.node} | more
    return {key: _stored(name) for key, name in tags.items() if name}


@lru_cache(maxsize=4096)
def _stored(name: str) -> str:
    return _UNSAFE_IN_TAG.sub(lambda unsafe: f"%{ord(unsafe[0]):02X}", name)


def _line(
    measurement: str, tags: dict[str, str], fields: Mapping[str, Any], nanoseconds: int
) -> str:
    key = "".join([f",{name}={_escaped(text)}" for name, text in tags.items()])
    values = ",".join(
        [f"{name}={_literal(value)}" for name, value in fields.items() if value is not None]
    )
    return f"{measurement}{key} {values} {nanoseconds}"


@lru_cache(maxsize=4096)
def _escaped(tag: str) -> str:
    return tag.translate(_SEPARATORS)


@lru_cache(maxsize=256)  # most texts are a status or an epoch
def _quoted(text: str) -> str:
    return f'"{text.translate(_IN_TEXT)}"'


def _literal(value: api.Value) -> str:
    if isinstance(value, str):
        return _quoted(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    return f"{value}i" if isinstance(value, int) else repr(value)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _nanoseconds(moment: datetime) -> int:
    return (moment - _UNIX_EPOCH) // timedelta(microseconds=1) * 1000
