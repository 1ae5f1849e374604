"""Makes nodes of the devices that announce themselves, under the names that they give.

The shape of the topics is tried first, since such a pattern takes in the next device of the same
make too. Where it would split a device, or join two, the device gets patterns of its own.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from glob import escape
from typing import Any

from sensorgate.contracts.topics import Pattern
from sensorgate.discovery import field_patterns
from sensorgate.tools.init.formats import format_of
from sensorgate.tools.init.plain import find_plain
from sensorgate.tools.init.series import can_be_written
from sensorgate.tools.init.source import Source, is_literal
from sensorgate.tools.init.traffic import Traffic


@dataclass
class _Device:
    name: str | None
    topics: list[str] = field(default_factory=list)


def find_others(traffic: Traffic, topics: set[str]) -> list[Source]:
    """Sources for the topics that no preset knows."""
    devices = _devices(traffic, topics)
    plain = find_plain(traffic, topics)
    own = []
    spare = topics - {topic for device in devices for topic in device.topics}
    for device in _scattered(devices, plain):
        own.append(_source(device, traffic, spare))
        topics = {topic for topic in topics if not own[-1].pattern_for(topic)}
    sources = [*own, *(find_plain(traffic, topics) if own else plain)]
    for source in sources:
        _name_nodes(source, devices)
    return sources


def _devices(traffic: Traffic, topics: set[str]) -> list[_Device]:
    devices: dict[str, _Device] = {}
    for topic in sorted(topics):
        entities = traffic.catalogue.entities(topic)
        readable = is_literal(topic) and format_of(topic, traffic) in ("json", "bare")
        if len({entity.device for entity in entities}) == 1 and entities[0].device and readable:
            device = devices.setdefault(entities[0].device, _Device(entities[0].device_name))
            device.topics.append(topic)
    return list(devices.values())


def _scattered(devices: list[_Device], sources: list[Source]) -> list[_Device]:
    """Those that are not exactly one node."""
    on_topic = defaultdict(set)
    for number, source in enumerate(sources):
        for heard in source.heard:
            on_topic[heard.message.topic].add((number, heard.node))
    nodes = [set().union(*(on_topic[topic] for topic in device.topics)) for device in devices]
    owners = Counter(node for own in nodes for node in own)
    return [
        device
        for device, own in zip(devices, nodes, strict=True)
        if len(own) != 1 or owners[min(own)] > 1
    ]


def _source(device: _Device, traffic: Traffic, spare: set[str]) -> Source:
    """`spare` are the topics that no device announces, which its patterns may take in."""
    single = [topic for topic in device.topics if _is_one_value(topic, traffic)]
    foreign = traffic.topics.keys() - spare - set(single)
    patterns = [*field_patterns(single, foreign), *sorted(set(device.topics) - set(single))]
    settings: dict[str, Any] = {"topics": patterns}
    topics = list(device.topics)
    for pattern in map(Pattern, patterns):
        for topic in sorted(filter(pattern.match, spare)):
            if format_of(topic, traffic):
                topics.append(topic)
            elif (matched := pattern.match(topic)) and matched[1]:
                settings.setdefault("fields", {})[escape(matched[1])] = {"ignore": True}
    source = Source(device.name or device.topics[0].partition("/")[0], settings)
    source.listen(traffic, topics)
    return source


def _is_one_value(topic: str, traffic: Traffic) -> bool:
    return all(entity.is_whole_payload for entity in traffic.catalogue.entities(topic))


def _name_nodes(source: Source, devices: list[_Device]) -> None:
    """Call each device's nodes by its name, unless two series would then share theirs."""
    nodes = defaultdict(set)
    fields: dict[str, set[str]] = defaultdict(set)
    for message, node, reading in source.heard:
        nodes[message.topic].add(node)
        fields[node].update(reading.fields)
    names = Counter(device.name for device in devices)
    for device in devices:
        own = set().union(*(nodes[topic] for topic in device.topics))
        series = [name for node in own for name in fields[node]]
        taken = names[device.name] > 1 or device.name in fields.keys() - own
        if (
            device.name
            and can_be_written(device.name)
            and not taken
            and len(series) == len(set(series))
        ):
            source.names |= {node: device.name for node in own if node != device.name}
