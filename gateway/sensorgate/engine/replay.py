"""Places stored input in time, for cleaning it again.

Input is stored in the order of its arrival, and a backlog may come weeks late. A `Placer` decodes
it and gives each reading its time and slot by the same rules as live, but with no reading too old.
Sorted by time, the readings then go to `Engine.take`.
"""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from sensorgate.api import Reading
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.state.samples import Sample
from sensorgate.engine.state.shared import State


class Placed(Struct, array_like=True):
    """A reading, or what a device said of itself. It can be stored as MessagePack."""

    time: float
    stream: str
    node: str
    sample: Sample | None = None
    slot: int | None = None
    """None leaves it to the node's phase."""
    told: Reading | None = None


class Collecting(Stage):
    """The last stage of a placer."""

    name = "collecting"

    def __init__(self, placed: list[Placed], state: State) -> None:
        super().__init__(state)
        self._placed = placed

    def run(self, closing: Closing) -> None:
        self._placed += self._readings(closing)
        self.state.window.take_changes()
        self.state.window.take_restated()

    def told(self, name: str, reading: Reading, now: float) -> None:
        word = replace(reading, fields={}, doubted=None)
        self._placed.append(Placed(now, self.state.name, name, told=word))

    def _readings(self, closing: Closing) -> Iterable[Placed]:
        state = self.state
        for slot, nodes in closing.readings.items():
            for index, samples in nodes.items():
                name = state.roster.node(index).name
                for sample in samples:
                    yield Placed(sample.time, state.name, name, sample, slot)
