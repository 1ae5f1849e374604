"""A stream's settings, with their defaults."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import tzinfo
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta

from sensorgate.config.alarms import AlarmConfig
from sensorgate.config.derived import DerivedConfig
from sensorgate.config.fields import FieldConfig, Reporting
from sensorgate.config.plugins import PluginRef, check_timezone, plugin_kind
from sensorgate.config.section import Invalid, Section
from sensorgate.contracts.topics import Pattern
from sensorgate.contracts.units import Duration

Entry = TypeVar("Entry")
HOUR = 3600
MAX_SLOTS = 200_000
_PERIODS = 0.01, 31 * 24 * HOUR  # seconds
_ON_CHANGE_GAP = 25 * HOUR  # many devices that report on change also report once a day
_PERIODIC_GAP = 60, 3 * HOUR  # slots and seconds; an estimate for longer says little
_LEAST_GAP = 3  # slots
_ROUNDING = 1e-9  # slots
# A pattern such as "*" may bring some of these, which are meant for what devices send.
_NOT_FOR_DERIVED = "formula", "decimals", "calibration", "convert_from", "ignore", "period"
DEFAULT_OUTLIERS = tuple(
    map(PluginRef, ("sentinel", "dry", "range", "counter", "spike", "stuck", "noise", "drift"))
)


class NodeConfig(Section, frozen=True):
    aliases: tuple[str, ...] = ()
    """Other names under which this node's readings arrive."""
    ignore: bool = False
    fields: dict[str, FieldConfig] = msgspec.field(default_factory=dict)
    derived: dict[str, DerivedConfig | None] = msgspec.field(default_factory=dict)
    alarms: dict[str, AlarmConfig | None] = msgspec.field(default_factory=dict)
    """An entry of either takes the place of the stream's by that name; None turns it off."""


class StreamConfig(Section, frozen=True):
    """With its preset, if any, already applied."""

    topics: tuple[str, ...]
    period: Duration
    preset: str | None = None
    decoder: Annotated[PluginRef, plugin_kind("decoder")] = PluginRef("json")
    clock: Literal["wall", "data"] = "wall"
    timezone: str | None = None
    timestamps: Literal["auto", "device", "arrival"] = "auto"
    settle: Annotated[int, Meta(ge=1, le=1000)] = 2
    """In how many slots a node must be heard before it counts as a sensor, and no passer-by."""
    reporting: Reporting = "periodic"
    lateness: Duration | None = None
    max_gap: Duration | None = None
    window: Annotated[int, Meta(ge=4, le=MAX_SLOTS)] = 1500
    positions: Path | None = None
    places: dict[str, tuple[float, float]] = msgspec.field(default_factory=dict)
    """x and y for each node: what the `positions` file says, or written here."""
    only: tuple[str, ...] = ()
    """Patterns for the nodes that belong to this stream; empty for all."""
    fields: dict[str, FieldConfig] = msgspec.field(default_factory=dict)
    derived: dict[str, DerivedConfig | None] = msgspec.field(default_factory=dict)
    alarms: dict[str, AlarmConfig | None] = msgspec.field(default_factory=dict)
    nodes: dict[str, NodeConfig] = msgspec.field(default_factory=dict)
    outliers: Annotated[tuple[PluginRef, ...], plugin_kind("outlier")] = DEFAULT_OUTLIERS
    imputer: Annotated[tuple[PluginRef, ...], plugin_kind("imputer")] = (PluginRef("auto"),)
    aggregators: Annotated[tuple[PluginRef, ...], plugin_kind("aggregator")] = ()

    def __post_init__(self) -> None:
        _check_topics(self.topics)
        if not _PERIODS[0] <= self.period <= _PERIODS[1]:
            raise Invalid("period", "must be between 10ms and 31d")
        if self.max_gap is not None and self.max_gap < self.period:
            raise Invalid("max_gap", f"must be at least the period, {self.period}")
        if self.gap_slots("periodic") > MAX_SLOTS and self.reporting == "periodic":
            raise Invalid("max_gap", f"must be at most {MAX_SLOTS} periods")
        check_timezone(self.timezone)
        aliases = Counter(alias for node in self.nodes.values() for alias in node.aliases)
        if twice := sorted(alias for alias, count in aliases.items() if count > 1):
            raise Invalid("nodes", f"the alias '{twice[0]}' is given twice")

    @property
    def zone(self) -> tzinfo | None:
        return ZoneInfo(self.timezone) if self.timezone else None

    @property
    def closing_delay(self) -> float:
        """Seconds from a slot's time to its closing."""
        lateness = self.period / 4 if self.lateness is None else self.lateness
        return 0.75 * self.period + lateness

    @property
    def scopes(self) -> list["StreamConfig | NodeConfig"]:
        """Wherever `fields`, `derived` and `alarms` can be set."""
        return [self, *self.nodes.values()]

    def gap_slots(self, reporting: Reporting | None = None) -> int:
        """`max_gap` in slots."""
        usual: float = _ON_CHANGE_GAP
        if (reporting or self.reporting) == "periodic":
            usual = min(_PERIODIC_GAP[0] * self.period, _PERIODIC_GAP[1])
        gap = self.max_gap or max(usual, _LEAST_GAP * self.period)
        return math.floor(gap / self.period + _ROUNDING)

    def field(self, node: str, name: str) -> FieldConfig:
        """The settings of one series.

        A node's entry beats the stream's, a name beats a pattern, and a later one an earlier.
        """
        merged: dict[str, Any] = {}
        for scope in self._scopes_of(node):
            for entry in _matching(scope.fields, name):
                merged |= _stated(entry)
        if derived := self.derived_of(node).get(name):
            merged |= _stated(derived)
            for key in _NOT_FOR_DERIVED:
                merged.pop(key, None)
        if "resets" in merged:
            merged.setdefault("kind", "counter")
        return FieldConfig(**merged)

    def detectors(self, field: FieldConfig) -> tuple[PluginRef, ...]:
        """What a field declares holds whichever detectors are listed, so theirs go in front."""
        listed = self.outliers if field.outliers is None else field.outliers
        declared = {
            "sentinel": field.sentinels,
            "range": field.range,
            "counter": field.kind == "counter" or field.resets,
        }
        names = {ref.use for ref in listed}
        implied = [name for name, said in declared.items() if said and name not in names]
        return (*map(PluginRef, implied), *listed)

    def derived_of(self, node: str) -> dict[str, DerivedConfig]:
        """A node's derived fields. It gets those whose inputs it has."""
        return _overlaid(scope.derived for scope in self._scopes_of(node))

    def alarms_of(self, node: str) -> dict[str, AlarmConfig]:
        """A node's alarms. It gets those whose field it has."""
        return _overlaid(scope.alarms for scope in self._scopes_of(node))

    def named_nodes(self) -> list[str]:
        """The nodes that have settings under their own name, and not under a pattern."""
        return [name for name in self.nodes if not (set(name) & set("*?[") or self.ignores(name))]

    def ignores(self, node: str) -> bool:
        wanted = (node == pattern or fnmatchcase(node, pattern) for pattern in self.only)
        if self.only and not any(wanted):
            return True
        return any(entry.ignore for entry in _matching(self.nodes, node))

    def _scopes_of(self, node: str) -> list["StreamConfig | NodeConfig"]:
        return [self, *_matching(self.nodes, node)]


def _check_topics(topics: tuple[str, ...]) -> None:
    if not topics:
        advice = 'for all of them write "#", in quotation marks'
        raise Invalid("topics", f"at least one topic is needed; {advice}")
    for topic in topics:
        try:
            Pattern(topic)
        except ValueError as error:
            raise Invalid("topics", str(error)) from None
        if "*" in topic.split("/"):
            advice = "write + for one level, or # for the rest"
            raise Invalid("topics", f"in '{topic}', * is no wildcard; {advice}")


def _stated(settings: Section) -> dict[str, Any]:
    given = msgspec.structs.asdict(settings)
    return {key: value for key, value in given.items() if value is not None}


def _overlaid(layers: Iterable[Mapping[str, Entry | None]]) -> dict[str, Entry]:
    merged = {name: entry for layer in layers for name, entry in layer.items()}
    return {name: entry for name, entry in merged.items() if entry is not None}


def _matching(entries: dict[str, Entry], name: str) -> list[Entry]:
    by_pattern = [
        entry
        for pattern, entry in entries.items()
        if pattern != name and fnmatchcase(name, pattern)
    ]
    return [*by_pattern, entries[name]] if name in entries else by_pattern
