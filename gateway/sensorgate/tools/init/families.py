"""Finds the installed presets' devices in the traffic, also where their topics were moved."""

import re
from collections.abc import Iterator

from sensorgate.contracts.errors import UserError
from sensorgate.contracts.topics import Pattern
from sensorgate.plugin_host import registry
from sensorgate.tools.init.traffic import Source, Traffic

MAX_PREFIX = 3
MAX_LAYOUTS = 20
# Layouts that are no mere prefix: a topic that gives one away, and the topics to use.
_LAYOUTS = {
    "zigbee2mqtt": (r"(.+)/bridge/(?:devices|info|groups)|(z2m|zigbee[^/]*)/.+", ["{0}/#"]),
    "tasmota": (r"[^/]+/(tele)/(?:SENSOR|LWT)", ["{{node}}/tele/SENSOR", "{{node}}/tele/LWT"]),
}


def is_literal(level: str) -> bool:
    """Whether it can stand in a pattern and mean only itself."""
    return level.isprintable() and not set(level) & set("+#{}*")


def find_families(traffic: Traffic) -> tuple[list[Source], set[str]]:
    """The families that were heard, and the topics that none of them accounts for."""
    presets = [
        Source(name, {"preset": name}) for name in registry.names("decoder") if _is_preset(name)
    ]
    left, found = set(traffic.topics), []
    # A family with a root of its own goes before one whose topics could be anyone's.
    presets.sort(key=lambda source: not any(map(_is_rooted, source.config.topics)))
    for source in presets:
        if claimed := _claim(source, traffic, left):
            found.append(source)
            left -= claimed
    for preset in presets:
        for topics in sorted(
            set(_moved(preset, left)), key=lambda topics: (len(topics[0]), topics)
        )[:MAX_LAYOUTS]:
            source = Source(preset.name, preset.settings | {"topics": list(topics)})
            if claimed := _claim(source, traffic, left):
                found.append(source)
                left -= claimed
    return found, left


def _is_preset(name: str) -> bool:
    try:
        return bool(Source(name, {"preset": name}).config)
    except UserError:  # no preset, or one that leaves its topics or period to the user
        return False


def _is_rooted(pattern: str) -> bool:
    return is_literal(pattern.partition("/")[0])


def _claim(source: Source, traffic: Traffic, topics: set[str]) -> set[str]:
    """The topics that are this family's; none unless there is good evidence of it."""
    patterns = {topic: pattern for topic in topics if (pattern := source.pattern_for(topic))}
    source.listen(traffic, patterns)
    # A last will may be all that a slow device shows, but `x/status` could be anyone's.
    nodes = {
        node
        for message, node, reading in source.heard
        if reading.fields
        or (reading.online is not None and _is_particular(patterns[message.topic]))
    }
    under_its_name = any(
        pattern.text.startswith(f"{source.name}/") for pattern in patterns.values()
    )
    if not nodes and not under_its_name:
        return set()
    source.heard = [heard for heard in source.heard if heard.node in nodes]
    understood = {heard.message.topic for heard in source.heard}
    return understood | {
        topic
        for topic, pattern in patterns.items()
        if _is_particular(pattern) or (pattern.match(topic) or (None,))[0] in nodes
    }


def _is_particular(pattern: Pattern) -> bool:
    return not pattern.text.endswith(("/status", "/online", "/status/+")) and (
        _is_rooted(pattern.text) or sum(map(is_literal, pattern.text.split("/"))) > 1
    )


def _moved(preset: Source, topics: set[str]) -> Iterator[tuple[str, ...]]:
    """The preset's topics as they would be under a prefix, such as a bridge adds, or in another known layout."""
    usual = preset.config.topics
    telling = [pattern for pattern in map(Pattern, usual) if _is_particular(pattern)]
    sign, layout = _LAYOUTS.get(preset.name, (None, []))
    for topic in topics:
        levels = topic.split("/")
        for depth in range(1, min(MAX_PREFIX + 1, len(levels) - 1)):
            prefix, rest = "/".join(levels[:depth]), "/".join(levels[depth:])
            if is_literal(prefix) and any(pattern.match(rest) for pattern in telling):
                yield tuple(f"{prefix}/{text}" for text in usual)
        if (
            sign
            and (found := re.fullmatch(sign, topic))
            and is_literal(base := found[found.lastindex or 0])
        ):
            yield tuple(text.format(base) for text in layout)
