"""Aggregators, which sum up spans of slots."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensorgate.api.arrays import Floats
from sensorgate.api.decoding import Value
from sensorgate.api.plugins import Plugin
from sensorgate.api.window import Window
from sensorgate.contracts.units import Duration


class Several(NamedTuple):
    """A cell in which more than one number came."""

    row: int
    column: int
    least: float
    most: float
    total: float


class Replaced(NamedTuple):
    """A number that cleaning replaced."""

    row: int
    column: int
    raw: float
    reason: str


@dataclass(frozen=True, eq=False)
class Span:
    """The slots with `start <= time < end`, as they were published."""

    start: float
    end: float
    values: Floats
    """[row, column]: readings and estimates; NaN for text and nulls.

    A replaced reading is here as its estimate.
    """
    status: NDArray[np.uint8]
    window: Window
    """The window up to the span's last slot, with the columns."""
    revised: bool = False
    """True when the span was aggregated before and has since changed."""
    published: Callable[[int, int], Value | None] = lambda row, column: None
    """The value at (row, column) in its own type, text included. Row -1 is before the span."""
    several: Sequence[Several] = ()
    """`values` has one reading for each of these.

    Impossible numbers and error codes are left out.
    """
    replaced: Sequence[Replaced] = ()


class Aggregate(NamedTuple):
    """One message. The host adds `stream`, `name`, `start`, `end`, `epoch` and `revision`."""

    payload: Mapping[str, Any]
    node: str | None = None
    """Also the topic's last level; unique within a span."""


class Aggregator(Plugin):
    """Sums up spans of slots. The host keeps the schedule, by `every`, `over` and `timezone`."""

    kind = "aggregator"
    every: ClassVar[Duration | None] = Duration(300)
    """The default for `every`; None for each slot."""
    revisable: ClassVar[bool] = True
    """Whether to be asked again when a span is revised. Only results that differ are sent."""

    @abstractmethod
    def aggregate(self, span: Span) -> Iterable[Aggregate]:
        """Called when a span's last slot has closed."""
