"""Groups the topics that no preset knows, and finds where their node and field are named."""

from collections import defaultdict
from typing import Any

from sensorgate.contracts.topics import Pattern
from sensorgate.discovery import FILLER
from sensorgate.tools.init.formats import format_of
from sensorgate.tools.init.json_options import json_source
from sensorgate.tools.init.source import Source, is_literal
from sensorgate.tools.init.traffic import Traffic


def find_plain(traffic: Traffic, topics: set[str]) -> list[Source]:
    """Sources for those of the topics that hold readings."""
    groups: dict[tuple[str, str, int], list[str]] = defaultdict(list)
    for topic in sorted(topics):
        root = topic.partition("/")[0]
        if topic and is_literal(root) and (form := format_of(topic, traffic)):
            groups[root, form, topic.count("/")].append(topic)
    sources = [
        _source(root or "sensors", form, part, traffic)
        for (root, form, _), members in groups.items()
        for part in _apart(members, form, traffic)
    ]
    return [each for each in sources if any(heard.reading.fields for heard in each.heard)]


def _apart(topics: list[str], form: str, traffic: Traffic) -> list[list[str]]:
    """The group as a whole if one pattern takes it and nothing else; or else split by a level."""
    columns = _columns(topics)
    varying = [at for at, names in enumerate(columns) if len(names) > 1]
    if not varying or not _has_intruders(topics, form, traffic):
        return [topics]
    at = min(varying, key=lambda at: len(columns[at]))
    parts = defaultdict(list)
    for topic in topics:
        parts[topic.split("/")[at]].append(topic)
    return [smaller for part in parts.values() for smaller in _apart(part, form, traffic)]


def _columns(topics: list[str]) -> list[set[str]]:
    """The names at each level."""
    return [set(names) for names in zip(*(topic.split("/") for topic in topics), strict=True)]


def _has_intruders(topics: list[str], form: str, traffic: Traffic) -> bool:
    pattern = Pattern(_pattern(topics, form, wide=True))
    return any(map(pattern.match, traffic.topics.keys() - set(topics)))


def _pattern(topics: list[str], form: str, wide: bool) -> str:
    """Levels that vary name the node, and for a bare value the last telling level names the field.

    A wide pattern has a placeholder even where only one name was heard, so that the next sensor is
    taken in too.
    """
    levels = list(map(_level, _columns(topics)))
    telling = [
        at
        for at in range(1, len(levels))
        if levels[at] not in ("", "+") and levels[at].lower() not in FILLER
    ]
    if form == "bare" and telling:
        at = telling.pop()
        if wide or levels[at] == "{node}":
            levels[at] = "{field}"
    if wide and telling and "{node}" not in levels:
        levels[telling[-1]] = "{node}"
    return "/".join(levels)


def _level(names: set[str]) -> str:
    if len(names) == 1 and is_literal(min(names)):
        return min(names)
    return "+" if "" in names else "{node}"


def _source(name: str, form: str, topics: list[str], traffic: Traffic) -> Source:
    pattern = _pattern(topics, form, wide=not _has_intruders(topics, form, traffic))
    settings: dict[str, Any] = {"topics": [pattern]}
    if form == "json":
        return json_source(name, settings, topics, traffic)
    source = Source(name, settings if form == "bare" else settings | {"decoder": form})
    source.listen(traffic, topics)
    return source
