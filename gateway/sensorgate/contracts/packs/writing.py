"""Makes a pack."""

from collections import deque
from collections.abc import Hashable, Iterable
from math import gcd

from sensorgate.contracts.packs.container import MAX_COLUMNS, Numbers, Words, wrap, write_run
from sensorgate.contracts.packs.prediction import Predictor
from sensorgate.contracts.packs.shapes import Shape, cut

MAX_INPUT = 2_000_000
"""Bytes of messages to give one pack. It keeps within what a reader takes by default."""


def pack(messages: Iterable[tuple[str, bytes]]) -> bytes:
    """Each message is a topic, less the gateway's prefix, and a payload."""
    shapes: dict[Shape, int] = {}
    names: dict[str, int] = {}
    shape_positions = []
    name_steps = []
    all_texts = []
    differences = _Differences()
    predictor = Predictor(differences.settle)
    previous_name = 0
    for topic, payload in messages:
        head, slash, name = topic.rpartition("/")
        shape, numbers, texts = cut(head + slash, name, payload)
        shape_positions.append(shapes.setdefault(shape, len(shapes)))
        name_steps.append(names.setdefault(name, len(names)) - previous_name)
        previous_name = names[name]
        all_texts += texts
        differences.coming += numbers
        predictor.numbers(shape, name)
    runs = Numbers(
        shapes=write_run(shape_positions),
        name_steps=write_run(name_steps),
        units=write_run(differences.units.values()),
        columns=[write_run(column) for column in differences.columns()],
    )
    return wrap(Words(list(shapes), list(names), all_texts), runs)


class _Differences:
    def __init__(self) -> None:
        self.coming: deque[int] = deque()
        self._columns: dict[Hashable, int] = {}
        self.units: dict[Hashable, int] = {}
        self._found: list[tuple[int, Hashable, int]] = []

    def settle(self, column: Hashable, group: Hashable, prediction: int) -> int:
        number = self.coming.popleft()
        difference = number - prediction
        position = self._columns.setdefault(column, len(self._columns) % MAX_COLUMNS)
        self.units[group] = gcd(self.units.get(group, 0), difference)
        self._found.append((position, group, difference))
        return number

    def columns(self) -> list[list[int]]:
        columns: list[list[int]] = [[] for _ in range(min(len(self._columns), MAX_COLUMNS))]
        for position, group, difference in self._found:
            # A group with a unit of 0 never differs from its prediction.
            if unit := self.units[group]:
                columns[position].append(difference // unit)
        return columns
