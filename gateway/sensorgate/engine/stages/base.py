"""What a stage is, and what the stages hand on to each other while a slot closes."""

from dataclasses import dataclass, field

import numpy as np

from sensorgate.api import Ints, Reading, Window
from sensorgate.engine.part import Part
from sensorgate.engine.state.bodies import Body
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.samples import Sample
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.sliding import Cell
from sensorgate.engine.state.window import Snapshot

SOURCE_DOWN = "source unreachable"
Waiting = dict[int, dict[int, list[Sample]]]
"""Readings by slot and node, oldest slot first. Slots that have closed hold late ones."""
_NONE = np.empty(0, np.int64)


@dataclass(slots=True)
class Closing:
    """One pass through the stages."""

    slot: int | None
    """The slot that is closing. None in a pass that only takes in late readings."""
    previous: int
    """The newest slot before this pass."""
    readings: Waiting
    reason: str | None
    """`SOURCE_DOWN`, if silence in this slot is no node's fault."""
    carried: Snapshot | None
    """The slot to hold values from, if the clock has skipped since."""
    next_closes_at: float
    catching_up: bool
    """The next slot is due already."""

    # From `Writing`
    slots: Ints = field(default_factory=lambda: _NONE)
    columns: Ints = field(default_factory=lambda: _NONE)
    """The cells that got a reading, late ones first."""
    late: int = 0
    """How many of them are late."""
    plain: dict[int, Sample] = field(default_factory=dict)
    """The nodes whose message is just their one reading. Remove a node whose cells you change."""
    as_read: Window | None = None
    """What detectors are shown, where that is not `state.view()`."""
    # From `Detection`
    flipped: list[Cell] = field(default_factory=list)
    """Earlier readings that were replaced, or restored."""
    blamed: dict[int, str] = field(default_factory=dict)
    """The series whose new reading was flagged as the sensor's fault, with the reason."""
    # From `Publishing`
    bodies: list[Body] = field(default_factory=list)
    """The clean messages."""
    revised: set[Cell] = field(default_factory=set)
    # For the stream, afterwards
    evict: list[int] = field(default_factory=list)

    def late_cells(self) -> list[Cell]:
        slots = self.slots[: self.late].tolist()
        return list(zip(slots, self.columns[: self.late].tolist(), strict=True))


class Stage(Part):
    """One step in closing a slot. To add one, subclass this and list it in `STAGES`."""

    def __init__(self, state: State) -> None:
        self.state = state

    @classmethod
    def is_needed(cls, state: State) -> bool:
        """False leaves the stage out of this stream, where it then costs nothing."""
        return True

    def run(self, closing: Closing) -> None:
        """Do the stage's work for all series at once. numpy's warnings are off."""

    def hear(self, node: Node, sample: Sample, live: bool) -> Sample | None:
        """A reading has been given its slot. `live`: it is the node's newest, and no backlog.

        A sample that is returned is what the later stages hear.
        """
        return None

    def wake(self, now: float) -> None:
        """`state.wake_at` has come, and is infinite again. The slots that were due have closed."""

    def described(self, name: str, reading: Reading) -> None:
        """A reading has `declared` or `title`. Its node, `name`, may have no series yet."""

    def told(self, name: str, reading: Reading, now: float) -> None:
        """A reading says more of its node than values, as in `online`, `failed` or `cached`."""

    def announced(self, node: Node, now: float) -> None:
        """The node, or its last will, has changed `node.gone`."""

    def is_busy(self) -> bool:
        """Whether the next slot must close even if no node has anything to say in it."""
        return False

    def is_holding_back(self) -> bool:
        """Whether a pass with no slot is needed before the stream ends."""
        return False

    def skip(self, through: int) -> None:
        """The stream is about to pass over empty slots, up to this one."""
