"""Reads YAML into typed sections, keeping the line of every mistake."""

import re
from math import isnan
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import inspect
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from sensorgate.config.section import Invalid
from sensorgate.config.syntax import Mistake
from sensorgate.contracts.errors import suggest
from sensorgate.contracts.units import decode_unit

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
Entries = dict[str, tuple[Node, Node]]


def as_node(data: Any, place: Node | None = None) -> Node:
    """Plain data as a YAML node, all of which seems to stand at `place`."""
    start, end = (place.start_mark, place.end_mark) if place else (None, None)
    if hasattr(data, "items"):
        pairs = [(as_node(key, place), as_node(value, place)) for key, value in data.items()]
        return MappingNode("tag:yaml.org,2002:map", pairs, start, end)
    if isinstance(data, list | tuple):
        return SequenceNode(
            "tag:yaml.org,2002:seq", [as_node(item, place) for item in data], start, end
        )
    scalar = yaml.representer.SafeRepresenter().represent_data(
        data if type(data) in _SCALARS else str(data)
    )
    return ScalarNode(scalar.tag, scalar.value, start, end)


_SCALARS = (str, int, float, bool, type(None))


def is_null(node: Node) -> bool:
    return node.tag.endswith(":null")


def entries(node: Node, where: str) -> Entries:
    """A mapping's key and value nodes, by the key's text.

    An empty value counts as an empty mapping.
    """
    if is_null(node):
        return {}
    if not isinstance(node, MappingNode):
        raise Mistake(
            node, f"{where or 'the file'}: expected lines of 'key: value', got {_describe(node)}"
        )
    merged: Entries = {}
    found: Entries = {}
    for key, value in node.value:
        if key.tag.endswith(":merge"):
            for base in reversed(value.value) if isinstance(value, SequenceNode) else [value]:
                merged |= entries(base, where)
        elif not isinstance(key, ScalarNode):
            raise Mistake(
                key,
                f"{where}: a key must be text; put quotes around anything that starts with {{ or [",
            )
        elif key.value in found:
            raise Mistake(key, f"{_join(where, key.value)}: given twice")
        else:
            found[key.value] = key, value
    return merged | found


class Reader:
    """Converts nodes by their declared types, so `007` stays text where a name is expected, and
    `no` does too.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self, node: Node, kind: inspect.Type, where: str) -> Any:
        match kind:
            case inspect.Metadata():
                return self.read(node, kind.type, where)
            case inspect.UnionType():
                return self._either(node, kind, where)
            case inspect.StructType():
                if not (isinstance(node, MappingNode) or is_null(node)) and where:
                    raise Mistake(node, f"{where}: {self.lacks_keys(kind, where)}")
                return self.section(node, entries(node, where), kind, where)
            case inspect.DictType():
                pairs = entries(node, where).items()
                return {
                    key: self.read(value, kind.value_type, _join(where, key))
                    for key, (_, value) in pairs
                }
            case inspect.CollectionType():
                items = (
                    node.value
                    if isinstance(node, SequenceNode)
                    else []
                    if is_null(node)
                    else [node]
                )
                values = [self.read(item, kind.item_type, where) for item in items]
                return values if isinstance(kind, inspect.ListType) else tuple(values)
            case inspect.TupleType():
                if not isinstance(node, SequenceNode) or len(node.value) != len(kind.item_types):
                    count = len(kind.item_types)
                    example = ", ".join(str(10 * at) for at in range(count))
                    raise Mistake(
                        node, f"{where}: expected a list of {count} values, like [{example}]"
                    )
                return tuple(
                    self.read(*pair, where)
                    for pair in zip(node.value, kind.item_types, strict=True)
                )
            case inspect.AnyType():
                return yaml.constructor.SafeConstructor().construct_document(node)
        if not isinstance(node, ScalarNode) or is_null(node):
            hint = (
                "; put quotes around text that starts with {"
                if isinstance(node, MappingNode)
                else ""
            )
            raise Mistake(node, f"{where}: expected one value, got {_describe(node)}{hint}")
        if not where.startswith("streams.") and re.search(r"\$\{\w+\}", node.value):
            raise Mistake(
                node,
                f"{where}: variables are not expanded; only password_env and token_env name one",
            )
        try:
            return self._scalar(node.value, kind)
        except (ValueError, NotImplementedError) as error:
            raise Mistake(node, f"{where}: {error}") from None

    def section(
        self, node: Node, given: Entries, kind: inspect.StructType, where: str, **known: Any
    ) -> Any:
        """Build a struct from these entries, and from values that are `known` already."""
        fields = {field.encode_name: field for field in kind.fields}
        for name, (key, value) in given.items():
            if name not in fields:
                raise Mistake(
                    key,
                    f"{_join(where, name)}: unknown setting; {self.instead_of(name, list(fields))}",
                )
            known[fields[name].name] = self.read(value, fields[name].type, _join(where, name))
        for name, field in fields.items():
            if field.required and field.name not in known:
                raise Mistake(node, f"{where or 'the file'}: '{name}' is missing")
        try:
            return kind.cls(**known)
        except Invalid as error:
            place = given[error.key][0] if error.key in given else node
            raise Mistake(place, f"{_join(where, error.key)}: {error}") from None
        except (TypeError, ValueError) as error:
            raise Mistake(node, f"{where}: {error}") from None

    def instead_of(self, unknown: str, valid: list[str]) -> str:
        return suggest(unknown, valid)

    def lacks_keys(self, kind: inspect.StructType, where: str) -> str:
        return f"expected settings, as in {{{kind.fields[0].encode_name}: ...}}"

    def _either(self, node: Node, kind: inspect.UnionType, where: str) -> Any:
        choices = [each for each in kind.types if not isinstance(each, inspect.NoneType)]
        if kind.includes_none and is_null(node):
            return None
        if isinstance(choices[0], inspect.StructType) and isinstance(node, ScalarNode):
            switch = _BOOLEANS.get(node.value.lower())
            if switch is not None:
                return self.read(as_node({}, node), choices[0], where) if switch else None
        # Text goes last, since it would accept anything.
        *others, last = sorted(choices, key=lambda each: isinstance(each, inspect.StrType))
        for choice in others:
            try:
                return self.read(node, choice, where)
            except Mistake:
                continue
        return self.read(node, last, where)

    def _scalar(self, text: str, kind: inspect.Type) -> Any:
        match kind:
            case inspect.StrType():
                return text
            case inspect.BoolType():
                return _choose(text, _BOOLEANS)
            case inspect.LiteralType():
                return _choose(text, {str(value).lower(): value for value in kind.values})
            case inspect.IntType() | inspect.FloatType():
                return _number(text, kind)
            case inspect.CustomType() if kind.cls is Path:
                return self.folder / _path(text)
            case inspect.CustomType():
                return decode_unit(kind.cls, text)
        raise NotImplementedError(f"settings of type {type(kind).__name__} are not supported")


def _path(text: str) -> Path:
    if "\0" in text:
        raise ValueError(f"{text!r} is not a path")
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise ValueError(f"'{text}' is in the home folder of a user who does not exist") from None


def _choose(text: str, choices: dict[str, Any]) -> Any:
    for spelling in (text.lower(), text.lower().replace("-", "_")):
        if spelling in choices:
            return choices[spelling]
    raise ValueError(f"'{text}' is not allowed; {suggest(text, choices)}")


def _number(text: str, kind: inspect.IntType | inspect.FloatType) -> float:
    whole = isinstance(kind, inspect.IntType)
    text = text.replace("−", "-")
    try:
        number = int(text) if whole else float(re.sub(r"\.inf$", "inf", text.lower()))
    except ValueError:
        raise ValueError(f"'{text}' is not a {'whole ' * whole}number") from None
    if isinstance(number, float) and isnan(number):
        raise ValueError(f"'{text}' is not a number")
    number = number if whole else max(-1e308, min(number, 1e308))  # JSON has no infinity
    limits = msgspec.structs.asdict(kind)
    for key, words, holds in (
        ("gt", "above", float.__gt__),
        ("ge", "at least", float.__ge__),
        ("lt", "below", float.__lt__),
        ("le", "at most", float.__le__),
    ):
        if limits[key] is not None and not holds(
            float(max(-1e308, min(number, 1e308))), limits[key]
        ):
            raise ValueError(f"must be {words} {limits[key]}, not {text}")
    return number


def _describe(node: Node) -> str:
    if isinstance(node, ScalarNode):
        return "nothing" if is_null(node) else "a single value"
    return "a list" if isinstance(node, SequenceNode) else "a mapping"


def _join(where: str, key: str) -> str:
    return f"{where}.{key}" if where else key
