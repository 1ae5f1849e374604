"""Checks that look at several of a stream's settings together, and find the line at fault."""

from yaml import Node

from sensorgate.config import StreamConfig
from sensorgate.config.derived import Circular, in_working_order
from sensorgate.config.document import Entries, entries
from sensorgate.config.streams import NodeConfig
from sensorgate.config.syntax import Mistake
from sensorgate.quantities import convert

_ANY_NODE = ""
Scope = tuple[str, StreamConfig | NodeConfig, list[str]]
"""A node's name or pattern, its settings, and the keys that lead to them."""


def check_derived(stream: StreamConfig, given: Entries, where: str) -> None:
    named = stream.named_nodes()
    written = {}
    for node, settings, keys in _scopes(stream):
        for name, derived in settings.derived.items():
            path = [*keys, "derived", name]
            written[id(derived)] = path
            if derived and node not in named and all(each.node for each in derived.inputs):
                cause = "it uses only named nodes, so put it under one, as nodes.NAME.derived"
                raise _mistake(given, where, path, cause)
    try:
        in_working_order([_ANY_NODE, *stream.nodes], stream.derived_of)
    except Circular as error:
        node, name = error.circle[0]
        path = written[id(stream.derived_of(node)[name])]
        raise _mistake(given, where, path, str(error)) from None


def check_conversions(stream: StreamConfig, given: Entries, where: str) -> None:
    for node, settings, keys in _scopes(stream):
        for name in settings.fields:
            field = stream.field(node, name)
            if field.convert_from is None:
                continue
            path = [*keys, "fields", name]
            if field.unit is None:
                raise _mistake(given, where, path, "convert_from needs the 'unit' to convert to")
            try:
                convert(0, field.convert_from, field.unit)
            except ValueError as error:
                raise _mistake(given, where, path, str(error)) from None


def _scopes(stream: StreamConfig) -> list[Scope]:
    own: Scope = _ANY_NODE, stream, []
    return [own, *((name, node, ["nodes", name]) for name, node in stream.nodes.items())]


def _mistake(given: Entries, where: str, path: list[str], cause: str) -> Mistake:
    for key in path[:-1]:
        given = entries(given[key][1], where)
    place: Node = given[path[-1]][0]
    return Mistake(place, f"{'.'.join([where, *path])}: {cause}")
