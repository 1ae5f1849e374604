"""A stream's settings, with their defaults."""

import math
from datetime import tzinfo
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta

from sensorgate.config.fields import FieldConfig, Reporting
from sensorgate.config.plugins import PluginRef, check_timezone, plugin_kind
from sensorgate.config.section import Invalid, Section
from sensorgate.contracts.topics import Pattern
from sensorgate.contracts.units import Duration

HOUR = 3600

MAX_SLOTS = 200_000

DEFAULT_OUTLIERS = tuple(
    map(PluginRef, ("sentinel", "range", "counter", "spike", "stuck", "noise", "drift"))
)


class NodeConfig(Section, frozen=True):
    aliases: tuple[str, ...] = ()
    """Other names under which this node's readings arrive."""
    ignore: bool = False
    fields: dict[str, FieldConfig] = msgspec.field(default_factory=dict)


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
    nodes: dict[str, NodeConfig] = msgspec.field(default_factory=dict)
    outliers: Annotated[tuple[PluginRef, ...], plugin_kind("outlier")] = DEFAULT_OUTLIERS
    imputer: Annotated[tuple[PluginRef, ...], plugin_kind("imputer")] = (PluginRef("auto"),)
    aggregators: Annotated[tuple[PluginRef, ...], plugin_kind("aggregator")] = ()

    def __post_init__(self) -> None:
        if not self.topics:
            raise Invalid(
                "topics",
                'at least one topic is needed; for all of them write "#", in quotation marks',
            )
        for topic in self.topics:
            try:
                Pattern(topic)
            except ValueError as error:
                raise Invalid("topics", str(error)) from None
            if "*" in topic.split("/"):
                raise Invalid(
                    "topics",
                    f"in '{topic}', * is no wildcard; write + for one level, or # for the rest",
                )
        if not 0.01 <= self.period <= 31 * 24 * HOUR:
            raise Invalid("period", "must be between 10ms and 31d")
        if self.max_gap is not None and self.max_gap < self.period:
            raise Invalid("max_gap", f"must be at least the period, {self.period}")
        if self.gap_slots("periodic") > MAX_SLOTS and self.reporting == "periodic":
            raise Invalid("max_gap", f"must be at most {MAX_SLOTS} periods")
        check_timezone(self.timezone)
        aliases = [alias for node in self.nodes.values() for alias in node.aliases]
        if twice := sorted({alias for alias in aliases if aliases.count(alias) > 1}):
            raise Invalid("nodes", f"the alias '{twice[0]}' is given twice")

    @property
    def zone(self) -> tzinfo | None:
        return ZoneInfo(self.timezone) if self.timezone else None

    @property
    def closing_delay(self) -> float:
        """Seconds from a slot's time to its closing."""
        return 0.75 * self.period + (self.period / 4 if self.lateness is None else self.lateness)

    def gap_slots(self, reporting: Reporting | None = None) -> int:
        """`max_gap` in slots."""
        usual = (
            25 * HOUR
            if (reporting or self.reporting) == "on_change"
            else min(60 * self.period, 3 * HOUR)
        )
        return math.floor((self.max_gap or max(usual, 3 * self.period)) / self.period + 1e-9)

    def field(self, node: str, name: str) -> FieldConfig:
        """The settings of one series.

        A node's entry beats the stream's, a name beats a pattern, and a later one an earlier.
        """
        merged: dict[str, Any] = {}
        for entries in (self.fields, *(entry.fields for entry in _matching(self.nodes, node))):
            for entry in _matching(entries, name):
                merged |= {
                    key: value
                    for key, value in msgspec.structs.asdict(entry).items()
                    if value is not None
                }
        if "resets" in merged:
            merged.setdefault("kind", "counter")
        return FieldConfig(**merged)

    def ignores(self, node: str) -> bool:
        if self.only and not any(
            node == pattern or fnmatchcase(node, pattern) for pattern in self.only
        ):
            return True
        return any(entry.ignore for entry in _matching(self.nodes, node))


def _matching(entries: dict[str, Any], name: str) -> list[Any]:
    by_pattern = [
        entry
        for pattern, entry in entries.items()
        if pattern != name and fnmatchcase(name, pattern)
    ]
    return [*by_pattern, entries[name]] if name in entries else by_pattern
