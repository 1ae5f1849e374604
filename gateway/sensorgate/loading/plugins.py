"""Reads the settings that name plugins, and checks their options against their declarations."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect
from yaml import Node, ScalarNode, SequenceNode

from sensorgate.config import PluginRef
from sensorgate.config.document import Entries, Reader, as_node, entries, is_null
from sensorgate.config.syntax import Mistake
from sensorgate.contracts.errors import UserError, suggest
from sensorgate.contracts.units import encode_unit
from sensorgate.plugin_host import registry

HOST_KEYS = {"imputer": ("align",), "aggregator": ("name", "every", "over", "timezone")}


class PluginReader(Reader):
    def __init__(self, folder: Path, lenient: bool) -> None:
        super().__init__(folder)
        self.lenient = lenient

    def read(self, node: Node, kind: inspect.Type, where: str) -> Any:
        if not (isinstance(kind, inspect.Metadata) and kind.extra and "plugin" in kind.extra):
            return super().read(node, kind, where)
        if isinstance(kind.type, inspect.StructType):
            return self.plugin(node, kind.extra["plugin"], where)
        return tuple(self.plugin(item, kind.extra["plugin"], where) for item in listed(node))

    def text(self, node: Node, where: str) -> str:
        return str(self.read(node, inspect.StrType(), where))

    def plugin(self, node: Node, kind: str, where: str) -> PluginRef:
        given: Entries = {"use": (node, node)}
        if not isinstance(node, ScalarNode):
            given = entries(node, where)
        if "use" not in given:
            advice = "write a plugin as a name, or as {use: NAME, option: value}"
            raise Mistake(node, f"{where}: {advice}")
        host = {key: given.pop(key) for key in ("use", *HOST_KEYS.get(kind, ())) if key in given}
        place = host["use"][1]
        name = self.text(place, where)
        if plugin := self.load(name, kind, place, where):
            options = self._options(node, given, name, plugin, where)
        else:
            anything = inspect.AnyType()
            options = {key: self.read(value, anything, where) for key, (_, value) in given.items()}
        found: PluginRef = self.section(node, host, _struct_type(PluginRef), where, options=options)
        return found

    def _options(
        self, node: Node, given: Entries, name: str, plugin: Any, where: str
    ) -> dict[str, Any]:
        declared = _struct_type(plugin.Options)
        valid = [field.encode_name for field in declared.fields]
        valid += HOST_KEYS.get(plugin.kind, ())
        for key, (place, _) in given.items():
            if key not in valid:
                hint = suggest(key, valid)
                raise Mistake(place, f"{where}: {name} has no option '{key}'; {hint}")
        options = self.section(node, given, declared, f"{where}.{name}")
        plain = msgspec.to_builtins(options, enc_hook=encode_unit)
        return {key: plain[key] for key in given}

    def load(self, name: str, kind: str, node: Node, where: str) -> Any:
        """The plugin's class. None for a broken one that is let through."""
        try:
            plugin = registry.load(name, kind)
        except UserError as error:
            if self.lenient and isinstance(error, registry.BrokenPlugin):
                return None
            raise Mistake(node, f"{where}: {error}") from None
        if (advice := registry.lacking(plugin)) and not self.lenient:
            raise Mistake(node, f"{where}: {name} {advice}")
        return plugin


def listed(node: Node) -> list[Node]:
    """Plugins are written as a list, as names with commas, as one, or as `none`."""
    if isinstance(node, SequenceNode):
        return list(node.value)
    if not isinstance(node, ScalarNode):
        return [node]
    if is_null(node) or node.value.lower() in ("none", "false"):
        return []
    return [as_node(name.strip(), node) for name in node.value.split(",")]


def _struct_type(kind: type) -> inspect.StructType:
    described = inspect.type_info(kind)
    assert isinstance(described, inspect.StructType)
    return described
