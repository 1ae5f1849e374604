"""A stream's nodes and series, and the columns that they hold."""

from collections import deque
from collections.abc import Callable
from heapq import heappop, heappush

import numpy as np
from msgspec import Struct, field

from sensorgate.api import Identity, Rejected, Value
from sensorgate.config import FieldConfig, Limits, StreamConfig
from sensorgate.engine.ingest.timing import Timing
from sensorgate.engine.state.budget import size_of
from sensorgate.engine.state.heard import NEVER, Heard

ESTABLISHED = 3  # slots with a reading, after which a node is no stray
_ESTABLISHED_ROOM = 1.1  # times each limit, so that strays cannot keep out a known node's fields
_WORTH_TRIMMING = 64  # columns
_MAX_SHARED = 32  # different settings of series
_MAX_IGNORED = 10_000  # names remembered, so that the settings need not be matched again


class Node(Struct, array_like=True):
    index: int
    name: str
    floor: int
    """No slot up to this one may be revised: an evicted namesake may have published it."""
    columns: dict[str, int] = field(default_factory=dict)
    born: dict[str, int] = field(default_factory=dict)
    """By field: the slot in which it took its column."""
    gone: bool = False
    """It said so itself, or its last will did."""
    timing: Timing = field(default_factory=Timing)


class Series(Struct):
    node: Node
    field: str
    settings: FieldConfig
    identity: Identity = Identity()


class Roster:
    def __init__(
        self,
        config: StreamConfig,
        limits: Limits,
        heard: Heard,
        slots: int,
        allowance: Callable[[], float],
    ) -> None:
        self._config = config
        self._limits = limits
        self._heard = heard
        self._slots = slots
        self._allowance = allowance
        self.nodes: dict[str, Node] = {}
        self.by_index: list[Node | None] = []
        self.series: list[Series | None] = []
        """By column."""
        self.edition = 0
        """Rises whenever a series is added or dropped."""
        self.unsaved: set[int] = set()
        """The nodes to store again."""
        self.floor = NEVER
        """The `floor` of nodes that join from now on."""
        self.refused = False
        """A series has been turned away for lack of room."""
        self._gone: set[int] = set()
        self._free_columns: list[int] = []
        self._free_indexes: list[int] = []
        self._ignored: set[tuple[str, str]] = set()
        self._distinct: deque[FieldConfig] = deque(maxlen=_MAX_SHARED)

    def __len__(self) -> int:
        return len(self.series) - len(self._free_columns)

    def node(self, index: int) -> Node:
        node = self.by_index[index]
        assert node is not None
        return node

    def gone(self) -> list[int]:
        return sorted(self._gone)

    def set_gone(self, node: Node, gone: bool) -> None:
        node.gone = gone
        if gone:
            self._gone.add(node.index)
        else:
            self._gone.discard(node.index)
        self.unsaved.add(node.index)

    def admit(
        self, name: str, fields: dict[str, Value], slot: int
    ) -> tuple[Node | None, dict[str, Value]]:
        """Make series for new fields. Returns the node, and the fields that are not ignored."""
        node = self.nodes.get(name)
        if node is not None and fields.keys() <= node.columns.keys():
            return node, fields
        new = self.wanted(name, fields)
        if new:
            self._check_room(node, len(new))
            node = node or self._add_node(name)
            for key, settings in new.items():
                self._add_series(Series(node, key, settings), slot)
        return node, {key: value for key, value in fields.items() if node and key in node.columns}

    def wanted(self, name: str, fields: dict[str, Value]) -> dict[str, FieldConfig]:
        """The settings of the fields that would be new series. Raises `Rejected` past a limit."""
        node = self.nodes.get(name)
        if len(fields) > self._limits.fields:
            raise Rejected(f"more than {self._limits.fields} fields (limits.fields)")
        if node is None:
            self._check_name(name, "node")
        unknown = [key for key in fields if node is None or key not in node.columns]
        return {key: settings for key in unknown if (settings := self._settings(name, key))}

    def _settings(self, node: str, name: str) -> FieldConfig | None:
        if (node, name) in self._ignored:
            return None
        self._check_name(name, "field")
        settings = self._shared(self._config.field(node, name))
        if not settings.ignore:
            return settings
        if len(self._ignored) >= _MAX_IGNORED:
            self._ignored.clear()
        self._ignored.add((node, name))
        return None

    def _shared(self, settings: FieldConfig) -> FieldConfig:
        """One object for the many series that are set alike."""
        if settings not in self._distinct:
            self._distinct.append(settings)
        return self._distinct[self._distinct.index(settings)]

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
        limits = self._limits
        established = self._heard.nodes.count >= ESTABLISHED
        room = _ESTABLISHED_ROOM if node and established[node.index] else 1
        if len(self) + added > limits.series * room:
            return f"the stream has {limits.series} series already (limits.series)"
        if not node and len(self.nodes) - np.count_nonzero(established) >= limits.strays:
            return f"the stream has {limits.strays} new nodes already (limits.strays)"
        size = self.size(added, int(not node))
        if size > self.size() and size > self._allowance() * room:
            return (
                f"there is no memory for more than the stream's {len(self)} series (worker.memory)"
            )
        return None

    def size(self, new_series: int = 0, new_nodes: int = 0) -> int:
        """The stream's bytes. Free columns count, since the arrays keep them."""
        series = max(len(self.series), len(self) + new_series)
        nodes = max(len(self.by_index), len(self.nodes) + new_nodes)
        return size_of(series, nodes, self._slots)

    def _add_node(self, name: str) -> Node:
        index = heappop(self._free_indexes) if self._free_indexes else len(self.by_index)
        node = Node(index, name, self.floor)
        self.nodes[name] = node
        self.by_index[index : index + 1] = [node]
        self._heard.make_room_for_node(index)
        return node

    def _add_series(self, series: Series, slot: int) -> None:
        column = heappop(self._free_columns) if self._free_columns else len(self.series)
        self.series[column : column + 1] = [series]
        series.node.columns[series.field] = column
        series.node.born[series.field] = slot
        self.unsaved.add(series.node.index)
        self.edition += 1

    def drop(self, columns: list[int]) -> list[Node]:
        """Free these columns. Returns the nodes that had no others, and are dropped too."""
        dropped = []
        for column in columns:
            series = self.series[column]
            assert series
            self.series[column] = None
            heappush(self._free_columns, column)
            node = series.node
            del node.columns[series.field]
            del node.born[series.field]
            self.unsaved.add(node.index)
            if not node.columns:
                del self.nodes[node.name]
                self.by_index[node.index] = None
                self._gone.discard(node.index)
                heappush(self._free_indexes, node.index)
                dropped.append(node)
        self.edition += 1
        return dropped

    def trim(self) -> bool:
        """Give up the free columns at the end, if they are many. Says whether it did."""
        width = 1 + max((max(node.columns.values()) for node in self.nodes.values()), default=-1)
        if len(self.series) - width < max(width, _WORTH_TRIMMING):
            return False
        self._index(list(self.nodes.values()), self.series[:width])
        return True

    def restore(self, nodes: list[Node], width: int) -> None:
        """Take over stored nodes. `width` is how many columns there were, free ones included."""
        last_column = max((max(node.columns.values()) for node in nodes), default=-1)
        series: list[Series | None] = [None] * max(width, last_column + 1)
        for node in nodes:
            for name, column in node.columns.items():
                series[column] = Series(
                    node, name, self._shared(self._config.field(node.name, name))
                )
        self._index(nodes, series)
        self._heard.nodes.resize(len(self.by_index))

    def _index(self, nodes: list[Node], series: list[Series | None]) -> None:
        self.nodes = {node.name: node for node in nodes}
        self._gone = {node.index for node in nodes if node.gone}
        self.series = series
        self.by_index = [None] * (1 + max((node.index for node in nodes), default=-1))
        for node in nodes:
            self.by_index[node.index] = node
        self._free_columns = [column for column, each in enumerate(series) if each is None]
        self._free_indexes = [index for index, node in enumerate(self.by_index) if node is None]
        self.edition += 1

    def raise_floor(self, slot: int) -> None:
        self.floor = max(self.floor, slot)
        for node in self.nodes.values():
            node.floor = max(node.floor, slot)
            self.unsaved.add(node.index)

    def rewind(self, slot: int) -> None:
        """Bring every mark that lies after this slot back to it."""
        self.floor = NEVER
        self.edition += 1
        for node in self.nodes.values():
            node.floor = NEVER
            node.born = {name: min(born, slot) for name, born in node.born.items()}
            self.unsaved.add(node.index)

    def restart_timing(self) -> None:
        """Our own clock has stepped, so what was learned of the nodes' clocks no longer holds."""
        for node in self.nodes.values():
            node.timing = Timing()

    def unwanted(self) -> list[int]:
        """The columns of series that the configuration has come to ignore."""
        return [
            column
            for column, series in enumerate(self.series)
            if series and (series.settings.ignore or self._config.ignores(series.node.name))
        ]
