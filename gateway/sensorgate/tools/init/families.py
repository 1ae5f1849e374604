"""Finds the installed presets' devices in the traffic, also where their topics were moved.

All that is known of a family comes from its decoder: the preset's topics, `recognise` and
`chatter`. A family is there if its decoder makes readings of those topics, or recognises one.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import translate
from typing import NamedTuple, cast

from sensorgate.api import Decoder, Message
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.topics import Pattern
from sensorgate.plugin_host import registry
from sensorgate.tools.init.source import Source, is_literal
from sensorgate.tools.init.traffic import Traffic

MAX_PREFIX = 3
"""Levels that a bridge may have put before a family's topics."""
MAX_LAYOUTS = 20

Topics = tuple[str, ...]


class Families(NamedTuple):
    sources: list[Source]
    unknown: set[str]
    """The topics that no family accounts for."""
    chatter: set[str]
    """A family's topics that hold no readings."""
    lacking: list[str]
    """Why families that were recognised cannot be read."""


class _Family:
    def __init__(self, name: str, traffic: Traffic) -> None:
        self.name = name
        self.decoder = cast(type[Decoder], registry.load(name))
        self.usual: Topics = tuple(self.decoder.preset["topics"])
        self.recognised: set[Topics] = set()
        for topic, messages in traffic.topics.items():
            with suppress(Exception):  # a plugin's fault costs only its own family
                self.recognised.add(
                    tuple(self.decoder.recognise(Message(topic, messages[-1].payload)))
                )
        self.recognised.discard(())

    def source(self, topics: Topics) -> Source:
        moved = {} if topics == self.usual else {"topics": list(topics)}
        return Source(self.name, {"preset": self.name, **moved})


def find_families(traffic: Traffic) -> Families:
    families = [_Family(name, traffic) for name in registry.names("decoder") if _is_preset(name)]
    # A family with a root of its own goes before one whose topics could be anyone's.
    families.sort(key=lambda family: not all(map(_is_rooted, family.usual)))
    found = Families([], set(traffic.topics), set(), [])
    for family in families:
        _try(family, family.usual, traffic, found)
    for family in families:
        layouts = (family.recognised | set(_prefixed(family, found.unknown))) - {family.usual}
        for topics in sorted(layouts, key=lambda topics: (len(topics[0]), topics))[:MAX_LAYOUTS]:
            _try(family, topics, traffic, found)
    patterns = [translate(pattern) for family in families for pattern in family.decoder.chatter]
    chatter = re.compile("|".join(patterns))
    found.chatter.update(filter(chatter.match, found.unknown))
    found.unknown.difference_update(found.chatter)
    return found


def _is_preset(name: str) -> bool:
    decoder = registry.load(name)
    return issubclass(decoder, Decoder) and {"topics", "period"} <= decoder.preset.keys()


def _try(family: _Family, topics: Topics, traffic: Traffic, found: Families) -> None:
    source = family.source(topics)
    certain = topics in family.recognised
    try:
        claimed = _claim(source, traffic, found.unknown, certain)
    except Exception as error:  # such as a missing extra
        if certain and isinstance(error, UserError) and topics == family.usual:
            found.lacking.append(f"There are {family.name} devices, but {_cause(error)}")
        return
    if claimed:
        found.sources.append(source)
        found.unknown.difference_update(claimed)


def _cause(error: UserError) -> str:
    """Without the place in the trial configuration."""
    return re.sub(r"^.*?streams\.trial\S*: ", "", str(error))


def _claim(source: Source, traffic: Traffic, topics: set[str], certain: bool) -> set[str]:
    """The topics that are this family's; none unless there is good evidence of it."""
    patterns = {topic: pattern for topic in topics if (pattern := source.pattern_for(topic))}
    if not patterns:
        return set()
    source.listen(traffic, patterns)
    # A last will may be all that a slow device shows, but `x/status` could be anyone's.
    nodes = {
        node
        for message, node, reading in source.heard
        if reading.fields or (reading.online is not None and _is_telling(patterns[message.topic]))
    }
    if not nodes and not certain:
        return set()
    source.heard = [heard for heard in source.heard if heard.node in nodes]
    understood = {heard.message.topic for heard in source.heard}
    return understood | {
        topic
        for topic, pattern in patterns.items()
        if not nodes or pattern.text.endswith("#") or _node_in(topic, pattern) in nodes
    }


def _node_in(topic: str, pattern: Pattern) -> str | None:
    matched = pattern.match(topic)
    return matched[0] if matched else None


def _is_rooted(pattern: str) -> bool:
    return is_literal(pattern.partition("/")[0])


def _is_telling(pattern: Pattern) -> bool:
    """Whether a topic that fits it is unlikely to be anyone else's."""
    return not pattern.text.endswith(("/status", "/online", "/status/+")) and (
        _is_rooted(pattern.text) or sum(map(is_literal, pattern.text.split("/"))) > 1
    )


def _prefixed(family: _Family, topics: set[str]) -> Iterator[Topics]:
    """The preset's topics as they would be under a prefix, such as a bridge adds."""
    telling = [pattern for pattern in map(Pattern, family.usual) if _is_telling(pattern)]
    for topic in topics:
        levels = topic.split("/")
        for depth in range(1, min(MAX_PREFIX + 1, len(levels) - 1)):
            prefix = "/".join(levels[:depth])
            rest = "/".join(levels[depth:])
            if is_literal(prefix) and any(pattern.match(rest) for pattern in telling):
                yield tuple(f"{prefix}/{text}" for text in family.usual)
