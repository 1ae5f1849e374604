"""Makes a pack."""

from collections import deque
from collections.abc import Hashable, Iterable
from math import gcd

from sensorgate.contracts.packs.container import MAX_COLUMNS, Table, wrap
from sensorgate.contracts.packs.prediction import Predictor
from sensorgate.contracts.packs.shapes import Shape, cut

MAX_INPUT = 2_000_000
"""Bytes of messages to give one pack. It keeps within what a reader takes by default."""


def pack(messages: Iterable[tuple[str, bytes]]) -> bytes:
    """Each message is a topic, less the gateway's prefix, and a payload."""
    table = Table([], [], [], [], [], [], [])
    shapes: dict[Shape, int] = {}
    names: dict[str, int] = {}
    differences = _Differences()
    predictor = Predictor(differences.settle)
    previous_name = 0
    for topic, payload in messages:
        head, slash, name = topic.rpartition("/")
        shape, numbers, texts = cut(head + slash, name, payload)
        table.shape_numbers.append(shapes.setdefault(shape, len(shapes)))
        table.name_steps.append(names.setdefault(name, len(names)) - previous_name)
        previous_name = names[name]
        table.texts += texts
        differences.coming += numbers
        predictor.numbers(shape, name)
    table.shapes = list(shapes)
    table.names = list(names)
    differences.fill(table)
    return wrap(table)


class _Differences:
    def __init__(self) -> None:
        self.coming: deque[int] = deque()
        self._columns: dict[Hashable, int] = {}
        self._units: dict[Hashable, int] = {}
        self._found: list[tuple[int, Hashable, int]] = []

    def settle(self, column: Hashable, group: Hashable, prediction: int) -> int:
        number = self.coming.popleft()
        difference = number - prediction
        position = self._columns.setdefault(column, len(self._columns) % MAX_COLUMNS)
        self._units[group] = gcd(self._units.get(group, 0), difference)
        self._found.append((position, group, difference))
        return number

    def fill(self, table: Table) -> None:
        table.units = list(self._units.values())
        table.columns = [[] for _ in range(min(len(self._columns), MAX_COLUMNS))]
        for position, group, difference in self._found:
            # A group with a unit of 0 never differs from its prediction.
            if unit := self._units[group]:
                table.columns[position].append(difference // unit)
