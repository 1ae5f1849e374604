"""Groups the topics that no preset knows, and finds their format and where their node and field are named."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from sensorgate.api import Message, Rejected, flatten, parse_json, parse_value
from sensorgate.contracts.capture import Captured
from sensorgate.contracts.times import parse_time
from sensorgate.plugin_host import registry
from sensorgate.tools.init.families import is_literal
from sensorgate.tools.init.traffic import Source, Traffic

SAMPLE = 200
_HOUSEKEEPING = (
    *(
        "homeassistant/*",
        "esphome/discover*",
        "tasmota/discovery/*",
        "cmnd/*",
        "*/cmnd/*",
        "*/gateway/*/event/*",
    ),
    *(
        "*/gateway/*/state/*",
        "*/gateway/*/command/*",
        "*/$*",
        "stat/*/RESULT",
        "stat/*/POWER*",
        "stat/*/STATUS*",
    ),
    *(
        "*tele/*STATE",
        "*tele/*INFO?",
        "*tele/*RESULT",
        "*rtl_433/*",
        "v3/*/devices/*",
        "application/*/device/*",
    ),
    *(f"*/{leaf}" for leaf in ("set", "get", "cmd", "command", "config", "debug", "log", "rpc")),
)
_ABOUT_NO_ONE = frozenset(
    {
        "state",
        "status",
        "value",
        "data",
        "telemetry",
        "up",
        "json",
        "sensor",
        "sensors",
        "readings",
        "measurements",
    }
    | {"senml", "influx", "metrics"}
)
_PRESENCE = frozenset({"online", "offline", "connected", "disconnected"})
_NODE_KEY = re.compile(
    r"(?:.*\.)?(?:(?:node|device|dev|sensor|station|mote)[_-]?(?:id|name)?|id|name|mac|serial)",
    re.I,
)
_USUAL_TIME_KEYS = ("time", "ts", "timestamp")


def find_plain(traffic: Traffic, topics: set[str]) -> tuple[list[Source], set[str]]:
    """Sources for these topics, and the topics that hold no readings."""
    groups: dict[tuple[str, str, int], list[str]] = defaultdict(list)
    for topic in sorted(topics):
        root = topic.partition("/")[0]
        if (
            topic
            and is_literal(root)
            and not any(fnmatchcase(topic, each) for each in _HOUSEKEEPING)
        ):
            formats = Counter(
                _format(each.payload) for each in traffic.topics[topic][:20] if each.payload
            )
            if formats and (form := formats.most_common(1)[0][0]):
                groups[root, form, topic.count("/")].append(topic)
    sources, left = [], set(topics)
    for (root, form, _), members in groups.items():
        for part in _apart(members, form, traffic):
            source = _source(root or "sensors", form, part, traffic)
            source.listen(traffic, part)
            if any(heard.reading.fields for heard in source.heard):
                sources.append(source)
                left -= set(part)
    return sources, left


def _format(payload: bytes) -> str | None:
    text = payload.decode(errors="replace").strip()
    if text.startswith("[") and _decodes("senml", payload) and re.search(r'"(bn|n)"\s*:', text):
        return "senml"
    if text.startswith(("{", "[")):
        return "json" if _decodes("json", payload) else None
    if "=" in text and _decodes("influx", payload):
        return "influx"
    is_word = re.fullmatch(r'"?[\w-]{1,24}"?', text) and text.lower() not in _PRESENCE
    return "bare" if is_word or not isinstance(parse_value(text), str) else None


def _decodes(decoder: str, payload: bytes) -> bool:
    plugin: Any = registry.load(decoder)
    try:
        return any(reading.fields for reading in plugin().decode(Message("", payload)))
    except Rejected:
        return False


def _apart(topics: list[str], form: str, traffic: Traffic) -> list[list[str]]:
    """The group as a whole if one pattern can take it and nothing else; otherwise split by a level at a time."""
    levels = [topic.split("/") for topic in topics]
    varying = [at for at in range(len(levels[0])) if len({each[at] for each in levels}) > 1]
    if not varying or not _intruders(topics, form, traffic):
        return [topics]
    parts = defaultdict(list)
    at = min(varying, key=lambda at: len({each[at] for each in levels}))
    for topic, each in zip(topics, levels, strict=True):
        parts[each[at]].append(topic)
    return [smaller for part in parts.values() for smaller in _apart(part, form, traffic)]


def _intruders(topics: list[str], form: str, traffic: Traffic) -> bool:
    trial, members = Source("trial", {"topics": [_pattern(topics, form)]}), set(topics)
    return any(topic not in members and trial.pattern_for(topic) for topic in traffic.topics)


def _pattern(topics: list[str], form: str, wide: bool = True) -> str:
    """Levels that vary name the node, and for a bare value the last telling level names the field.

    A wide pattern has a placeholder even where only one name was heard, so that the next sensor is taken in too.
    """
    columns = [set(column) for column in zip(*(topic.split("/") for topic in topics), strict=True)]
    levels = [
        min(names) if len(names) == 1 and is_literal(min(names)) else "{node}" for names in columns
    ]
    levels = [
        "+" if level == "{node}" and "" in names else level
        for level, names in zip(levels, columns, strict=True)
    ]
    telling = [
        at
        for at in range(1, len(levels))
        if levels[at] not in ("", "+") and levels[at].lower() not in _ABOUT_NO_ONE
    ]
    if form == "bare" and telling:
        at = telling.pop()
        levels[at] = "{field}" if wide or levels[at] == "{node}" else levels[at]
    if wide and telling and "{node}" not in levels:
        levels[telling[-1]] = "{node}"
    return "/".join(levels)


def _source(name: str, form: str, topics: list[str], traffic: Traffic) -> Source:
    settings: dict[str, Any] = {
        "topics": [_pattern(topics, form, wide=not _intruders(topics, form, traffic))]
    }
    if form in ("senml", "influx"):
        settings["decoder"] = form
    elif form == "json" and (
        options := _json_options([traffic.topics[topic][:SAMPLE] for topic in topics])
    ):
        settings["decoder"] = {"use": "json", **options}
    return Source(name, settings)


def _json_options(topics: list[list[Captured]]) -> dict[str, str]:
    """The keys that hold the node's name and the time, where the decoder would not find them by itself."""
    objects = [list(_objects(messages)) for messages in topics]
    everything = [each for of_topic in objects for each in of_topic]
    counts = Counter(key for _, each in everything for key in each)
    common = [key for key, count in counts.items() if count >= 0.9 * len(everything)]
    options: dict[str, str] = {}
    for key in common:
        names = [[each[key] for _, each in of_topic if key in each] for of_topic in objects]
        if _NODE_KEY.fullmatch(key) and any(_names_several(each) for each in names):
            options.setdefault("node", key)
        if sum(
            abs((parse_time(each.get(key)) or 0) - at) < 86400 for at, each in everything
        ) >= 0.8 * len(everything):
            options.setdefault("time", key)
    if any(key.lower() in _USUAL_TIME_KEYS for key in common):
        options.pop("time", None)
    return options


def _names_several(values: list[Any]) -> bool:
    """Names come round again, which message numbers do not. A short sample of words gets the benefit of the doubt."""
    distinct = len(set(values))
    return distinct > 1 and (
        distinct < 0.9 * len(values) or (len(values) < 10 and isinstance(values[0], str))
    )


def _objects(messages: Iterable[Captured]) -> Iterable[tuple[float, dict[str, Any]]]:
    for message in messages:
        try:
            document = parse_json(message.payload)
            for item in document if isinstance(document, list) else [document]:
                if isinstance(item, dict):
                    yield message.arrival, flatten(item)
        except Rejected:
            continue
