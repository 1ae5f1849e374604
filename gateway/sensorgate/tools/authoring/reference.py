"""Describes plugins from their own declarations."""

import inspect as source
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import yaml
from msgspec import inspect

from sensorgate.api import Aggregator, Decoder, Plugin, Transform
from sensorgate.contracts.units import encode_unit
from sensorgate.plugin_host import registry
from sensorgate.tools.authoring.kinds import KINDS

_LIMITS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
_WORDS = {
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.StrType: "text",
    inspect.BoolType: "boolean",
}


class Option(NamedTuple):
    name: str
    type: str
    default: str
    description: str


def summary(plugin: type[Plugin]) -> str:
    return " ".join(_docstring(plugin).partition("\n\n")[0].split())


def options(plugin: type[Plugin]) -> list[Option]:
    declared = inspect.type_info(plugin.Options)
    assert isinstance(declared, inspect.StructType)
    return [
        Option(each.encode_name, _type(each.type), _default(each), _meaning(each.type))
        for each in declared.fields
    ]


def describe(name: str) -> str:
    """One plugin's entry, in Markdown."""
    plugin = registry.load(name)
    parts = [f"### {name}", _docstring(plugin)]
    if rows := options(plugin):
        cells = [
            (f"`{row.name}`", row.type, row.default, row.description.replace("|", "\\|"))
            for row in rows
        ]
        table = [("Option", "Type", "Default", "Meaning"), ("---",) * 4, *cells]
        parts.append("\n".join(f"| {' | '.join(row)} |" for row in table))
    if issubclass(plugin, Aggregator):
        parts.append(f"`every` defaults to {plugin.every or 'the period'}.")
    if issubclass(plugin, Decoder) and plugin.preset:
        preset = yaml.safe_dump(
            _plain(plugin.preset), default_flow_style=None, sort_keys=False, width=96
        )
        parts.append(f"`preset: {name}` also sets:\n\n```yaml\n{preset}```")
    if issubclass(plugin, Transform):
        arguments = ", ".join(plugin.inputs)
        parts.append(f"A formula calls it as `{name.replace('-', '_')}({arguments})`.")
    parts += [f"It needs the extra `{extra}`." for extra in sorted({*plugin.needs.values()})]
    return "\n\n".join(filter(None, parts)) + "\n"


def page() -> str:
    """The reference for the bundled plugins."""
    bundled = [
        name for name, claims in registry.installed().items() if claims[0].package == "sensorgate"
    ]
    parts = [
        "# Plugin reference\n",
        "Written from the plugins' declarations by `make reference`.",
        "`sensorgate plugins show NAME` prints one entry.",
        "[Configuration](configuration.md#plugins) has the settings that the host adds.\n",
    ]
    for kind, about in KINDS.items():
        if entries := [describe(name) for name in bundled if registry.load(name).kind == kind]:
            parts += [f"## {about.title}\n", *entries]
    return "\n".join(parts)


def _docstring(plugin: type[Plugin]) -> str:
    return source.cleandoc(plugin.__doc__ or "")


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    return msgspec.to_builtins(value, enc_hook=encode_unit)


def _default(field: inspect.Field) -> str:
    if field.required:
        return "required"
    value = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
    if value is None:
        return "none"
    written = msgspec.json.encode(value, enc_hook=encode_unit).decode().strip('"')
    return f"`{written}`"


def _meaning(kind: inspect.Type) -> str:
    if isinstance(kind, inspect.UnionType):
        return next(filter(None, map(_meaning, kind.types)), "")
    if isinstance(kind, inspect.Metadata):
        return str((kind.extra_json_schema or {}).get("description", ""))
    return ""


def _type(kind: inspect.Type) -> str:
    match kind:
        case inspect.Metadata():
            return _type(kind.type)
        case inspect.UnionType():
            return " or ".join(
                _type(each) for each in kind.types if not isinstance(each, inspect.NoneType)
            )
        case inspect.LiteralType():
            return ", ".join(f"`{value}`" for value in kind.values)
        case inspect.CollectionType():
            return f"list of {_type(kind.item_type)}"
        case inspect.TupleType():
            return f"[{', '.join(map(_type, kind.item_types))}]"
        case inspect.CustomType():
            return str(kind.cls.__name__.lower())
    limits = [
        f"{sign} {getattr(kind, key)}"
        for key, sign in _LIMITS.items()
        if getattr(kind, key, None) is not None
    ]
    return " ".join([_WORDS.get(type(kind), "mapping"), ", ".join(limits)]).strip()


if __name__ == "__main__":
    print(page(), end="")
