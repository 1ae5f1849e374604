"""Fields that are worked out from others."""

from collections.abc import Callable, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

from msgspec import Meta

from sensorgate.config.formulas import Input, read_formula
from sensorgate.config.section import Invalid, Section

SeriesKind = Literal["gauge", "counter", "amount", "angle", "state", "event"]
Resets = Literal["never", "daily", "any"]


class DerivedConfig(Section, frozen=True, omit_defaults=True):
    formula: str
    unit: str | None = None
    quantity: str | None = None
    kind: SeriesKind | None = None
    resets: Resets | None = None
    decimals: Annotated[int, Meta(ge=0, le=15)] | None = None

    def __post_init__(self) -> None:
        try:
            read_formula(self.formula)
        except ValueError as error:
            raise Invalid("formula", str(error)) from None

    @property
    def inputs(self) -> tuple[Input, ...]:
        return read_formula(self.formula).inputs

    def sources(self, node: str) -> list[tuple[str, str]]:
        """The node and field of each input, when it is worked out for this node."""
        return [(each.node or node, each.field) for each in self.inputs]


class Circular(ValueError):
    def __init__(self, circle: list[tuple[str, str]]) -> None:
        names = " -> ".join(field for _, field in reversed(circle))
        super().__init__(f"the formula is circular: {names}")
        self.circle = circle


def in_working_order(
    nodes: Iterable[str], derived_of: Callable[[str], Mapping[str, DerivedConfig]]
) -> list[tuple[str, str, DerivedConfig]]:
    """These nodes' derived fields and those that they need, each after its inputs."""
    found: dict[tuple[str, str], DerivedConfig] = {}
    waiting = [(node, name) for node in nodes for name in derived_of(node)]
    for node, name in waiting:
        if (node, name) not in found and (derived := derived_of(node).get(name)):
            found[node, name] = derived
            waiting += derived.sources(node)
    graph = {series: derived.sources(series[0]) for series, derived in found.items()}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise Circular(error.args[1]) from None
    return [(*series, found[series]) for series in order if series in found]
