"""A stream's nodes and series, and the columns that they hold."""

from collections.abc import Callable
from dataclasses import replace
from heapq import heappop, heappush

import numpy as np
from msgspec import Struct, field

from sensorgate.api import Bools, Columns, Ints, Kind, Memory, Rejected, Value
from sensorgate.api.arrays import read_only
from sensorgate.config import FieldConfig, Limits, StreamConfig
from sensorgate.engine.budget import size_of
from sensorgate.engine.clocks import NodeClock
from sensorgate.engine.phase import Phase

NEVER = -(2**62)
ESTABLISHED = 3  # slots with a reading, after which a node is no stray
MAX_IGNORED = 10_000


class Timing(Struct, array_like=True):
    """What changes with every message from a node."""

    phases: dict[str, Phase] = field(default_factory=dict)
    """By topic, since the fields of one device may each keep their own beat."""
    clock: NodeClock = field(default_factory=NodeClock)
    heard: float | None = None
    late_at: float | None = None
    """When it last sent a late reading."""


class Node(Struct, array_like=True):
    index: int
    name: str
    floor: int
    """No slot up to this one may be revised: an evicted node of the same name may have published it."""
    columns: dict[str, int] = field(default_factory=dict)
    born: dict[str, int] = field(default_factory=dict)
    gone: bool = False
    """It said so itself, or its last will did."""
    health: tuple[str, str | None, dict[str, str]] | None = None
    timing: Timing = field(default_factory=Timing)


class Series(Struct):
    node: Node
    field: str
    settings: FieldConfig


class Roster:
    def __init__(
        self, config: StreamConfig, limits: Limits, slots: int, allowance: Callable[[], float]
    ) -> None:
        self._config, self._limits, self._slots, self._allowance = config, limits, slots, allowance
        self.nodes: dict[str, Node] = {}
        self.by_index: list[Node | None] = []
        self.series: list[Series | None] = []
        self.activity = Memory(heard=NEVER, slots=0, quiet=True)
        """By node: its latest slot with a reading, how many it has had, and whether its messages have stopped."""
        self.changed: set[int] = set()
        """The nodes to store again."""
        self.floor = NEVER
        self.refused = False
        self._free_columns: list[int] = []
        self._free_indexes: list[int] = []
        self._ignored: set[tuple[str, str]] = set()
        self._layout: Layout | None = None

    def __len__(self) -> int:
        return len(self.series) - len(self._free_columns)

    def node(self, index: int) -> Node:
        node = self.by_index[index]
        assert node is not None
        return node

    def gone(self) -> list[int]:
        return [node.index for node in self.nodes.values() if node.gone]

    def admit(
        self, name: str, fields: dict[str, Value], slot: int
    ) -> tuple[Node | None, dict[str, Value]]:
        """Make series for new fields, within the limits. Returns the node, and the fields that are not ignored."""
        node = self.nodes.get(name)
        if len(fields) > self._limits.fields:
            raise Rejected(f"more than {self._limits.fields} fields (limits.fields)")
        if node is None:
            self._check_name(name, "node")
        columns = node.columns if node else {}
        new = {
            key: settings
            for key in fields
            if key not in columns and (settings := self._wanted(name, key))
        }
        if new:
            self._check_room(node, len(new))
            node = node or self._add_node(name)
            for key, settings in new.items():
                column = heappop(self._free_columns) if self._free_columns else len(self.series)
                self.series[column : column + 1] = [Series(node, key, settings)]
                node.columns[key], node.born[key] = column, slot
            self.changed.add(node.index)
            self._layout = None
        return node, {key: value for key, value in fields.items() if node and key in node.columns}

    def _wanted(self, node: str, name: str) -> FieldConfig | None:
        if (node, name) in self._ignored:
            return None
        self._check_name(name, "field")
        settings = self._config.field(node, name)
        if not settings.ignore:
            return settings
        if len(self._ignored) >= MAX_IGNORED:
            self._ignored.clear()
        self._ignored.add((node, name))
        return None

    def _check_name(self, name: object, what: str) -> None:
        if not isinstance(name, str) or not name or name.encode(errors="replace").decode() != name:
            raise Rejected(f"a {what}'s name is empty or not text")
        if len(name) > self._limits.name:
            raise Rejected(
                f"a {what}'s name is longer than {self._limits.name} characters (limits.name)"
            )

    def _check_room(self, node: Node | None, added: int) -> None:
        if node and len(node.columns) + added > self._limits.fields:
            raise Rejected(f"the node has more than {self._limits.fields} fields (limits.fields)")
        if shortage := self._shortage(node, added):
            self.refused = True
            raise Rejected(shortage)

    def _shortage(self, node: Node | None, added: int) -> str | None:
        limits, heard = self._limits, self.activity.slots
        # Established nodes have a tenth more room, so that strays cannot keep their new fields out.
        room = 1.1 if node and heard[node.index] >= ESTABLISHED else 1
        if len(self) + added > limits.series * room:
            return f"the stream has {limits.series} series already (limits.series)"
        if not node and len(self.nodes) - np.count_nonzero(heard >= ESTABLISHED) >= limits.strays:
            return f"the stream has {limits.strays} new nodes already (limits.strays)"
        if (
            size := self.size(added, int(not node))
        ) > self.size() and size > self._allowance() * room:
            return (
                f"there is no memory for more than the stream's {len(self)} series (worker.memory)"
            )
        return None

    def size(self, new_series: int = 0, new_nodes: int = 0) -> int:
        """The stream's bytes. Free columns count, since the arrays do not shrink."""
        series = max(len(self.series), len(self) + new_series)
        return size_of(series, max(len(self.by_index), len(self.nodes) + new_nodes), self._slots)

    def _add_node(self, name: str) -> Node:
        index = heappop(self._free_indexes) if self._free_indexes else len(self.by_index)
        self.nodes[name] = node = Node(index, name, self.floor)
        self.by_index[index : index + 1] = [node]
        if index >= len(self.activity.heard):
            self.activity.resize(2 * index + 1)
        return node

    def drop(self, columns: list[int]) -> list[Node]:
        """Free these columns. Returns the nodes that had no others, and are dropped too."""
        dropped = []
        for column in columns:
            series, self.series[column] = self.series[column], None
            assert series
            node = series.node
            del node.columns[series.field], node.born[series.field]
            heappush(self._free_columns, column)
            self.changed.add(node.index)
            if not node.columns:
                del self.nodes[node.name]
                self.by_index[node.index] = None
                self.activity.forget(node.index)
                heappush(self._free_indexes, node.index)
                dropped.append(node)
        self._layout = None
        return dropped

    def restore(self, nodes: list[Node], width: int) -> None:
        """Take over stored nodes. `width` is how many columns there were, free ones included."""
        self.nodes = {node.name: node for node in nodes}
        self.by_index = [None] * (1 + max((node.index for node in nodes), default=-1))
        self.series = [None] * max(
            width, 1 + max((max(node.columns.values()) for node in nodes), default=-1)
        )
        for node in nodes:
            self.by_index[node.index] = node
            for name, column in node.columns.items():
                self.series[column] = Series(node, name, self._config.field(node.name, name))
        self._free_columns = [column for column, series in enumerate(self.series) if series is None]
        self._free_indexes = [index for index, node in enumerate(self.by_index) if node is None]
        self.activity.resize(len(self.by_index))

    def raise_floor(self, slot: int) -> None:
        self.floor = max(self.floor, slot)
        for node in self.nodes.values():
            node.floor = max(node.floor, slot)
            self.changed.add(node.index)

    def rewind(self, slot: int) -> None:
        """Bring every mark that lies after this slot back to it."""
        self.floor, self._layout = NEVER, None
        for node in self.nodes.values():
            node.floor, node.born = (
                NEVER,
                {name: min(born, slot) for name, born in node.born.items()},
            )
            self.changed.add(node.index)

    def unwanted(self) -> list[int]:
        """The columns of series that the configuration has come to ignore."""
        listed = ((column, series) for column, series in enumerate(self.series) if series)
        return [
            column
            for column, each in listed
            if each.settings.ignore or self._config.ignores(each.node.name)
        ]

    @property
    def layout(self) -> "Layout":
        if self._layout is None:
            self._layout = Layout(self.series, len(self.by_index), self._config)
        return self._layout


class Layout:
    """The roster as arrays, for work on a whole slot."""

    def __init__(self, series: list[Series | None], nodes: int, config: StreamConfig) -> None:
        vacant = Series(Node(0, "", NEVER, born={"": 0}), "", FieldConfig("event"))
        every = [each or vacant for each in series]
        settings = [each.settings for each in every]
        reporting = [each.reporting or config.reporting for each in settings]
        ranges = np.array([each.range or (-np.inf, np.inf) for each in settings], float).reshape(
            -1, 2
        )
        places = [config.places.get(each.node.name, (np.nan, np.nan)) for each in every]
        self.used: Bools = np.array([each is not None for each in series], bool)
        self.owners = [each.node.index for each in every]
        self.columns = Columns.of(
            [(each.node.name, each.field) for each in every],
            node_id=np.array(self.owners, np.int64),
            kind=np.array([Kind.NAMES.index(each.kind or "gauge") for each in settings], np.int64),
            on_change=np.array([each == "on_change" for each in reporting], bool),
            low=ranges[:, 0],
            high=ranges[:, 1],
            sentinels=[each.sentinels or () for each in settings],
            resets=[each.resets or "never" for each in settings],
            position=np.array(places, float).reshape(-1, 2),
            born=np.array([each.node.born[each.field] for each in every], np.int64),
        )
        gaps = {
            "periodic": config.gap_slots("periodic"),
            "on_change": config.gap_slots("on_change"),
        }
        self.gap: Ints = np.array([gaps[each] for each in reporting], np.int64)
        self.node_gap: Ints = np.zeros(nodes, np.int64)
        np.maximum.at(self.node_gap, self.columns.node_id[self.used], self.gap[self.used])
        self._configured = self.columns.kind
        self._open_kind = np.array([each.kind is None for each in settings], bool)
        self._sort()

    def follow(self, wordy: Bools) -> None:
        """A series with no configured kind is a state for as long as it sends text or booleans."""
        kind = np.where(wordy & self._open_kind, Kind.STATE, self._configured)
        if not np.array_equal(kind, self.columns.kind):
            self.columns = replace(self.columns, kind=read_only(kind))
            self._sort()

    def _sort(self) -> None:
        kind, periodic = self.columns.kind, ~self.columns.on_change
        self.lasting: Bools = kind != Kind.EVENT
        self.estimated: Bools = periodic & ((kind == Kind.GAUGE) | (kind == Kind.ANGLE))
        self.held: Bools = self.lasting & ~self.estimated
        self.counting: Bools = periodic & (kind == Kind.COUNTER)
        self.median: Bools = periodic & (kind == Kind.GAUGE)
