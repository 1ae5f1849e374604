"""Reads a configuration file, applies presets, and makes the checks that need plugins or units."""

from datetime import UTC, date, datetime, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
from msgspec import inspect
from msgspec.structs import replace
from yaml import MappingNode, Node

from sensorgate.api import Aggregator, Decoder
from sensorgate.config import Broker, Config, FieldConfig, PluginRef, StreamConfig
from sensorgate.config.calibration import Calibration
from sensorgate.config.derived import DerivedConfig
from sensorgate.config.document import Entries, as_node, entries, is_null
from sensorgate.config.plugins import check_timezone
from sensorgate.config.section import Invalid
from sensorgate.config.streams import MAX_SLOTS
from sensorgate.config.syntax import Mistake, compose
from sensorgate.contracts.errors import UserError, suggest
from sensorgate.contracts.times import format_time, parse_time
from sensorgate.contracts.units import Duration
from sensorgate.loading.across import check_conversions, check_derived
from sensorgate.loading.formulas import check_calibration, completed
from sensorgate.loading.plugins import PluginReader, listed
from sensorgate.loading.positions import read_positions
from sensorgate.plugin_host import registry
from sensorgate.plugin_host.quantities import quantities

MAX_BYTES = 1_000_000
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
    **dict.fromkeys(("scale", "factor", "slope", "multiply"), "gain"),
    **dict.fromkeys(("duration", "delay"), "for"),
    **dict.fromkeys(("is", "state", "value"), "equals"),
    "hysteresis": "clear",
    "type": "kind",
    "mqtt": "source",
    "password": "password_file",
    "token": "token_file",
}


def load_config(path: Path | str, lenient: bool = False) -> Config:
    """With `lenient`, a broken plugin is let through, for the engine to work around."""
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
    reader = _ConfigReader(Path(path).absolute().parent, lenient)
    try:
        root = compose(text)
        if root is None:
            raise UserError(f"{path}:1: the file is empty; it needs at least 'streams'")
        config: Config = reader.read(root, inspect.type_info(Config), "")
    except Mistake as mistake:
        raise UserError(f"{path}:{mistake.line}: {mistake}") from None
    return config


def plugin_ref(written: Any, kind: str) -> PluginRef:
    """Check a plugin given as a name, or as a mapping with `use` and options."""
    try:
        return _ConfigReader(Path.cwd(), lenient=False).plugin(as_node(written), kind, kind)
    except Mistake as mistake:
        raise UserError(str(mistake)) from None


class _ConfigReader(PluginReader):
    _zone: tzinfo | None = None
    """That of the stream which is being read."""

    def section(
        self, node: Node, given: Entries, kind: inspect.StructType, where: str, **known: Any
    ) -> Any:
        if kind.cls is StreamConfig:
            return self._stream(node, given, kind, where)
        if kind.cls in (FieldConfig, DerivedConfig) and "quantity" in given:
            self._check_quantity(given["quantity"][1], f"{where}.quantity")
        if kind.cls is Calibration and "from" in given:
            key, value = given["from"]
            given = given | {"from": (key, self._in_utc(value, f"{where}.from"))}
        made = super().section(node, given, kind, where, **known)
        if isinstance(made, Calibration | DerivedConfig) and made.formula:
            return self._with_checked_formula(made, given["formula"][1], f"{where}.formula")
        return made

    def instead_of(self, unknown: str, valid: list[str]) -> str:
        if (ours := _SYNONYMS.get(unknown)) in valid:
            return f"did you mean '{ours}'?"
        return _home_of(unknown) or suggest(unknown, valid)

    def lacks_keys(self, kind: inspect.StructType, where: str) -> str:
        """A setting at the wrong depth looks like a stream of that name."""
        misplaced = kind.cls is StreamConfig and _home_of(where.removeprefix("streams."))
        return misplaced or super().lacks_keys(kind, where)

    def _stream(
        self, node: Node, given: Entries, kind: inspect.StructType, where: str
    ) -> StreamConfig:
        if "preset" in given:
            given = self._with_preset(given, where)
        self._zone = self._read_zone(given, where)
        stream: StreamConfig = super().section(node, given, kind, where)
        if stream.positions:
            try:
                stream = replace(stream, places=read_positions(stream.positions) | stream.places)
            except (UserError, OSError) as error:
                raise Mistake(given["positions"][0], f"{where}.positions: {error}") from None
        if stream.aggregators:
            scheduled = self._scheduled(stream, given["aggregators"][1], f"{where}.aggregators")
            stream = replace(stream, aggregators=scheduled)
        check_derived(stream, given, where)
        check_conversions(stream, given, where)
        return stream

    def _read_zone(self, given: Entries, where: str) -> tzinfo | None:
        if "timezone" not in given or is_null(given["timezone"][1]):
            return None
        key, value = given["timezone"]
        name = self.text(value, f"{where}.timezone")
        try:
            check_timezone(name)
        except Invalid as error:
            raise Mistake(key, f"{where}.timezone: {error}") from None
        return ZoneInfo(name)

    def _in_utc(self, node: Node, where: str) -> Node:
        """A date means its midnight. A time of day needs a zone: its own, or the stream's."""
        text = self.text(node, where)
        try:
            day = date.fromisoformat(text)
        except ValueError:
            time = None if text.isdecimal() else parse_time(text, self._zone)
        else:
            time = datetime(day.year, day.month, day.day, tzinfo=self._zone or UTC).timestamp()
        if time is not None:
            return as_node(format_time(time), node)
        if not text.isdecimal() and parse_time(text, UTC) is not None:
            advice = "add Z or an offset such as +02:00, or give the stream a timezone"
            raise Mistake(node, f"{where}: '{text}' has no time zone; {advice}")
        raise Mistake(node, f"{where}: '{text}' is not a time like 2026-05-01T09:00:00Z")

    def _with_checked_formula(
        self, made: Calibration | DerivedConfig, place: Node, where: str
    ) -> Calibration | DerivedConfig:
        def checked(written: dict[str, object]) -> PluginRef:
            return self.plugin(as_node(written, place), "transform", where)

        try:
            if isinstance(made, DerivedConfig):
                return completed(made, checked)
            check_calibration(str(made.formula), checked)
        except ValueError as error:
            raise Mistake(place, f"{where}: {error}") from None
        return made

    def _check_quantity(self, node: Node, where: str) -> None:
        name = self.text(node, where)
        if name != "none" and quantities().named(name) is None:
            hint = suggest(name, quantities().by_name)
            raise Mistake(node, f"{where}: no quantity is called '{name}'; {hint}")

    def _with_preset(self, given: Entries, where: str) -> Entries:
        place = given["preset"][1]
        name = self.text(place, f"{where}.preset")
        decoder: Any = Decoder
        if name in registry.installed():
            decoder = self.load(name, "decoder", place, f"{where}.preset")
        if decoder is not None and not decoder.preset:
            hint = suggest(name, _presets())
            raise Mistake(place, f"{where}.preset: no preset is called '{name}'; {hint}")
        settings = {"decoder": name, **(decoder.preset if decoder else {})}
        preset = entries(as_node(settings, place), where)
        merged = preset | given
        if "fields" in preset and "fields" in given:
            key, own = given["fields"]
            merged["fields"] = key, _merge_fields(preset["fields"][1], own, f"{where}.fields")
        return merged

    def _scheduled(self, stream: StreamConfig, node: Node, where: str) -> tuple[PluginRef, ...]:
        """The aggregators, each with its name and its spans spelled out."""
        named: dict[str, PluginRef] = {}
        for ref, place in zip(stream.aggregators, listed(node), strict=True):
            usual = (self.load(ref.use, "aggregator", place, where) or Aggregator).every
            every = ref.every if ref.every is not None else Duration(max(usual or 0, stream.period))
            over = ref.over or every
            name = ref.name or ref.use
            if min(every, over) < stream.period:
                cause = f"'every' and 'over' must be at least the period, {stream.period}"
                raise Mistake(place, f"{where}: {cause}")
            if over / stream.period > MAX_SLOTS:
                raise Mistake(place, f"{where}: a span of {over} is more than {MAX_SLOTS} slots")
            if name in named:
                raise Mistake(place, f"{where}: two are called '{name}'; give one a 'name'")
            named[name] = replace(ref, name=name, every=every, over=over)
        return tuple(named.values())


def _presets() -> list[str]:
    decoders = registry.names("decoder")
    return [name for name in decoders if getattr(registry.load(name), "preset", None)]


def _home_of(setting: str) -> str | None:
    homes = (home for section, home in _HOMES.items() if setting in section.__struct_fields__)
    return next((f"it belongs {home.format(setting)}" for home in homes), None)


def _merge_fields(preset: Node, own: Node, where: str) -> Node:
    """The user's entries go last, where they win, and keep what the preset said of each field."""
    merged = entries(preset, where)
    for name, (key, value) in entries(own, where).items():
        settings = entries(merged.pop(name)[1], where) if name in merged else {}
        settings |= entries(value, f"{where}.{name}")
        pairs = list(settings.values())
        merged[name] = key, MappingNode(preset.tag, pairs, value.start_mark, value.end_mark)
    return MappingNode(preset.tag, list(merged.values()), own.start_mark, own.end_mark)
