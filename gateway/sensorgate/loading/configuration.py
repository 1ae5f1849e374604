"""Reads a configuration file, applies presets, and checks every plugin's options against its declaration."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect
from msgspec.structs import replace
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from sensorgate.api import Aggregator, Decoder
from sensorgate.config import Broker, Config, FieldConfig, PluginRef, StreamConfig
from sensorgate.config.document import Entries, Reader, as_node, entries, is_null
from sensorgate.config.streams import MAX_SLOTS
from sensorgate.config.syntax import Mistake, compose
from sensorgate.contracts.errors import UserError, suggest
from sensorgate.contracts.units import Duration, encode_unit
from sensorgate.loading.positions import read_positions
from sensorgate.plugin_host import registry
from sensorgate.plugin_host.quantities import quantities

MAX_BYTES = 1_000_000
HOST_KEYS = {"imputer": ("align",), "aggregator": ("name", "every", "over", "timezone")}
_HOMES: dict[type[msgspec.Struct], str] = {
    Config: "at the top level, not indented",
    StreamConfig: "under a stream, as streams.NAME.{}",
    FieldConfig: "under a field, as streams.NAME.fields.FIELD.{}",
    Broker: "under source or upstream",
}
# What other programs call our settings.
_SYNONYMS = {
    **dict.fromkeys(("host", "port", "server", "broker"), "url"),
    **dict.fromkeys(("min", "max", "minimum", "maximum"), "range"),
    **dict.fromkeys(("interval", "rate", "frequency"), "period"),
    "type": "kind",
    "mqtt": "source",
    "password": "password_file",
    "token": "token_file",
}


def load_config(path: Path | str, lenient: bool = False) -> Config:
    """With `lenient`, a plugin that is installed but broken is let through, for the engine to work around."""
    try:
        with Path(path).open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    if len(text) > MAX_BYTES:
        raise UserError(f"{path}: larger than {MAX_BYTES} bytes")
    return parse_config(text, path, lenient)


def parse_config(
    text: str | bytes, path: Path | str = "config.yaml", lenient: bool = False
) -> Config:
    try:
        root = compose(text)
        if root is None:
            raise UserError(f"{path}:1: the file is empty; it needs at least 'streams'")
        config: Config = _ConfigReader(Path(path).absolute().parent, lenient).read(
            root, inspect.type_info(Config), ""
        )
    except Mistake as mistake:
        raise UserError(f"{path}:{mistake.line}: {mistake}") from None
    return config


def plugin_ref(written: Any, kind: str) -> PluginRef:
    """Check a plugin given as a name, or as a mapping with `use` and options."""
    try:
        return _ConfigReader(Path.cwd(), lenient=False).plugin(as_node(written), kind, kind)
    except Mistake as mistake:
        raise UserError(str(mistake)) from None


class _ConfigReader(Reader):
    def __init__(self, folder: Path, lenient: bool) -> None:
        super().__init__(folder)
        self.lenient = lenient

    def section(
        self, node: Node, given: Entries, kind: inspect.StructType, where: str, **known: Any
    ) -> Any:
        if kind.cls is FieldConfig and "quantity" in given:
            self._check_quantity(given["quantity"][1], f"{where}.quantity")
        if kind.cls is not StreamConfig:
            return super().section(node, given, kind, where, **known)
        if "preset" in given:
            given = self._with_preset(given, where)
        stream: StreamConfig = super().section(node, given, kind, where)
        if stream.positions:
            try:
                stream = replace(stream, places=read_positions(stream.positions) | stream.places)
            except (UserError, OSError) as error:
                raise Mistake(given["positions"][0], f"{where}.positions: {error}") from None
        if stream.aggregators:
            stream = replace(
                stream, aggregators=self._scheduled(stream, given["aggregators"][1], where)
            )
        return stream

    def read(self, node: Node, kind: inspect.Type, where: str) -> Any:
        if not (isinstance(kind, inspect.Metadata) and kind.extra and "plugin" in kind.extra):
            return super().read(node, kind, where)
        if isinstance(kind.type, inspect.StructType):
            return self.plugin(node, kind.extra["plugin"], where)
        return tuple(self.plugin(item, kind.extra["plugin"], where) for item in _listed(node))

    def _check_quantity(self, node: Node, where: str) -> None:
        name = self.read(node, inspect.StrType(), where)
        if name != "none" and quantities().named(name) is None:
            hint = suggest(name, quantities().by_name)
            raise Mistake(node, f"{where}: no quantity is called '{name}'; {hint}")

    def instead_of(self, unknown: str, valid: list[str]) -> str:
        if (ours := _SYNONYMS.get(unknown)) in valid:
            return f"did you mean '{ours}'?"
        return _home_of(unknown) or suggest(unknown, valid)

    def lacks_keys(self, kind: inspect.StructType, where: str) -> str:
        """A setting at the wrong depth looks like a stream of that name."""
        misplaced = kind.cls is StreamConfig and _home_of(where.removeprefix("streams."))
        return misplaced or super().lacks_keys(kind, where)

    def plugin(self, node: Node, kind: str, where: str) -> PluginRef:
        given: Entries = (
            {"use": (node, node)} if isinstance(node, ScalarNode) else entries(node, where)
        )
        if "use" not in given:
            raise Mistake(
                node, f"{where}: write a plugin as a name, or as {{use: NAME, option: value}}"
            )
        host = {key: given.pop(key) for key in ("use", *HOST_KEYS.get(kind, ())) if key in given}
        name = self.read(host["use"][1], inspect.StrType(), where)
        if plugin := self._load(name, kind, host["use"][1], where):
            declared = inspect.type_info(plugin.Options)
            assert isinstance(declared, inspect.StructType)
            valid = [*(field.encode_name for field in declared.fields), *HOST_KEYS.get(kind, ())]
            for key in given.keys() - valid:
                raise Mistake(
                    given[key][0], f"{where}: {name} has no option '{key}'; {suggest(key, valid)}"
                )
            checked = msgspec.to_builtins(
                self.section(node, given, declared, f"{where}.{name}"), enc_hook=encode_unit
            )
            options = {key: checked[key] for key in given}
        else:
            options = {
                key: self.read(value, inspect.AnyType(), where) for key, (_, value) in given.items()
            }
        reference = inspect.type_info(PluginRef)
        assert isinstance(reference, inspect.StructType)
        found: PluginRef = self.section(node, host, reference, where, options=options)
        return found

    def _load(self, name: str, kind: str, node: Node, where: str) -> Any:
        try:
            plugin = registry.load(name, kind)
        except UserError as error:
            if self.lenient and isinstance(error, registry.BrokenPlugin):
                return None
            raise Mistake(node, f"{where}: {error}") from None
        if (advice := registry.lacking(plugin)) and not self.lenient:
            raise Mistake(node, f"{where}: {name} {advice}")
        return plugin

    def _with_preset(self, given: Entries, where: str) -> Entries:
        place = given["preset"][1]
        name = self.read(place, inspect.StrType(), f"{where}.preset")
        decoder = (
            self._load(name, "decoder", place, f"{where}.preset")
            if name in registry.installed()
            else Decoder
        )
        if decoder is not None and not decoder.preset:
            presets = [
                each
                for each in registry.names("decoder")
                if getattr(registry.load(each), "preset", None)
            ]
            raise Mistake(
                place, f"{where}.preset: no preset is called '{name}'; {suggest(name, presets)}"
            )
        preset = entries(
            as_node({"decoder": name, **(decoder.preset if decoder else {})}, place), where
        )
        merged = preset | given
        if "fields" in preset and "fields" in given:
            merged["fields"] = (
                given["fields"][0],
                _merge_fields(preset["fields"][1], given["fields"][1], where),
            )
        return merged

    def _scheduled(self, stream: StreamConfig, node: Node, where: str) -> tuple[PluginRef, ...]:
        """The aggregators, each with its name and its spans spelled out."""
        where, named = f"{where}.aggregators", dict[str, PluginRef]()
        for ref, place in zip(stream.aggregators, _listed(node), strict=True):
            usual = (self._load(ref.use, "aggregator", place, where) or Aggregator).every
            every = ref.every if ref.every is not None else Duration(max(usual or 0, stream.period))
            over, name = ref.over or every, ref.name or ref.use
            if min(every, over) < stream.period:
                raise Mistake(
                    place,
                    f"{where}: 'every' and 'over' must be at least the period, {stream.period}",
                )
            if over / stream.period > MAX_SLOTS:
                raise Mistake(place, f"{where}: a span of {over} is more than {MAX_SLOTS} slots")
            if name in named:
                raise Mistake(place, f"{where}: two are called '{name}'; give one a 'name'")
            named[name] = replace(ref, name=name, every=every, over=over)
        return tuple(named.values())


def _home_of(setting: str) -> str | None:
    homes = (home for section, home in _HOMES.items() if setting in section.__struct_fields__)
    return next((f"it belongs {home.format(setting)}" for home in homes), None)


def _listed(node: Node) -> list[Node]:
    if isinstance(node, ScalarNode) and "," in node.value:
        return [as_node(name.strip(), node) for name in node.value.split(",")]
    if isinstance(node, SequenceNode):
        return list(node.value)
    return (
        []
        if is_null(node)
        or (isinstance(node, ScalarNode) and node.value.lower() in ("none", "false"))
        else [node]
    )


def _merge_fields(preset: Node, own: Node, where: str) -> Node:
    """The user's entries go last, where they win, and keep what the preset said of the same field."""
    merged, where = entries(preset, where), f"{where}.fields"
    for name, (key, value) in entries(own, where).items():
        settings = (entries(merged.pop(name)[1], where) if name in merged else {}) | entries(
            value, f"{where}.{name}"
        )
        merged[name] = (
            key,
            MappingNode(preset.tag, list(settings.values()), value.start_mark, value.end_mark),
        )
    return MappingNode(preset.tag, list(merged.values()), own.start_mark, own.end_mark)
