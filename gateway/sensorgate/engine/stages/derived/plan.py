"""Which columns are derived, from which others, and in what order they are worked out."""

from typing import NamedTuple

from sensorgate.api import Rejected
from sensorgate.config.derived import Circular, DerivedConfig, in_working_order
from sensorgate.engine.part import Shelf
from sensorgate.engine.state.roster import ESTABLISHED, Node
from sensorgate.engine.state.shared import State
from sensorgate.plugin_host.formulas import Evaluator

Wanted = tuple[str, str, DerivedConfig]
"""A node, the name of a derived field, and its settings."""


class Derived(NamedTuple):
    node: Node
    field: str
    column: int
    inputs: list[int]
    """Columns, in the order of the formula's inputs."""
    evaluator: Evaluator
    decimals: int | None


class Plan:
    def __init__(self, state: State) -> None:
        self._state = state
        self.shelf = Shelf("derived")
        """A record for each column that a formula has filled, and no device."""
        self._evaluators: dict[DerivedConfig, Evaluator] = {}
        self._wanted: dict[str, list[Wanted]] = {}
        """By node, in working order."""
        self._derived: dict[int, Derived] = {}
        self._edition = -1
        self._warned: set[tuple[str, str]] = set()

    @property
    def derived(self) -> dict[int, Derived]:
        """By column, each after its inputs."""
        if self._edition != self._state.roster.edition:
            self._edition = self._state.roster.edition
            wanted = (each for own in self._wanted.values() for each in own)
            self._derived = {each.column: each for each in map(self._bound, wanted) if each}
        return self._derived

    def admit(self, names: list[str]) -> None:
        """Give columns to those of these nodes' derived fields whose inputs have come.

        It must not be called while a slot closes.
        """
        for name in names:
            if name not in self._wanted:
                self._wanted[name] = self._order(name)
            for node, field, settings in self._wanted[name]:
                if self._inputs(node, settings) is not None:
                    self._add(node, field)
        self._edition = -1

    def give_up(self, column: int) -> None:
        """A device has begun to send a field of this name, and no reading may be lost."""
        derived = self.derived[column]
        self.shelf.discard(column)
        self._edition = -1
        self._warn_of_namesake(derived.node.name, derived.field)

    def forget(self, columns: list[int], nodes: list[Node]) -> None:
        for column in columns:
            self.shelf.discard(column)
        for node in nodes:
            self._wanted.pop(node.name, None)

    def _order(self, name: str) -> list[Wanted]:
        try:
            return in_working_order([name], self._state.config.derived_of)
        except Circular as error:  # only where several patterns match the node
            self._warn("derived fields left out", name, error.circle[0][1], str(error))
            return []

    def _column(self, node: str, field: str) -> int | None:
        found = self._state.roster.nodes.get(node)
        return found.columns.get(field) if found else None

    def _inputs(self, node: str, settings: DerivedConfig) -> list[int] | None:
        columns = [self._column(*source) for source in settings.sources(node)]
        return None if None in columns else [each for each in columns if each is not None]

    def _add(self, name: str, field: str) -> None:
        state = self._state
        if (column := self._column(name, field)) is not None:
            if self.shelf.get(column) is None:
                self._warn_of_namesake(name, field)
            return
        only_derived = name not in state.roster.nodes
        try:
            node, _ = state.roster.admit(name, {field: 0}, state.window.newest + 1)
        except Rejected as error:
            self._warn("derived field left out", name, field, str(error))
            return
        assert node is not None
        self.shelf.put(node.columns[field], field.encode())
        if only_derived:
            state.heard.nodes.count[node.index] = ESTABLISHED  # it is no stray

    def _bound(self, wanted: Wanted) -> Derived | None:
        name, field, settings = wanted
        column = self._column(name, field)
        inputs = self._inputs(name, settings)
        if column is None or inputs is None or self.shelf.get(column) is None:
            return None
        if settings not in self._evaluators:
            self._evaluators[settings] = Evaluator(
                settings.formula, self._state.host, settings.unit
            )
        node = self._state.roster.nodes[name]
        return Derived(node, field, column, inputs, self._evaluators[settings], settings.decimals)

    def _warn_of_namesake(self, node: str, field: str) -> None:
        cause = "the node sends a field of that name itself; give the derived one another name"
        self._warn("derived field left out", node, field, cause)

    def _warn(self, event: str, node: str, field: str, cause: str) -> None:
        """Once for each field and cause, however many nodes it concerns."""
        if (field, cause) not in self._warned:
            self._warned.add((field, cause))
            stream = self._state.name
            self._state.output.notice(
                "warning", event, stream=stream, node=node, field=field, cause=cause
            )
