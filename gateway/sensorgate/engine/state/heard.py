"""When each series and each node was last heard. Nothing else keeps count of that."""

import numpy as np

from sensorgate.api import Bools, Ints, Memory, per_series

NEVER = -(2**62)
"""A slot before all others."""


class SeriesHeard(Memory):
    latest: Ints = per_series(NEVER)
    """The latest slot with a reading."""
    known: Ints = per_series(NEVER)
    """The latest slot with a number that was not replaced."""


class NodesHeard(Memory):
    """By the node's index."""

    latest: Ints = per_series(NEVER)
    count: Ints = per_series(0)
    """In how many slots it has had a reading."""
    quiet: Bools = per_series(True)
    """Its messages have stopped."""


class Heard:
    def __init__(self) -> None:
        self.series = SeriesHeard()
        self.nodes = NodesHeard()

    def make_room_for_node(self, index: int) -> None:
        if index >= len(self.nodes.latest):
            self.nodes.resize(2 * index + 1)

    def rewind(self, slot: int, shift: int, max_gap: int) -> None:
        """Move the marks back with the clock, so that each silence is as long as it was."""
        for marks in (self.series.latest, self.series.known, self.nodes.latest):
            ahead = marks > slot
            marks[ahead] = np.maximum(marks[ahead] - shift, slot - max_gap - 1)
