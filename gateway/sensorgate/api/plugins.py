"""The four kinds of plugin.

A plugin is a subclass of one of them, named by an entry point in the group `sensorgate`. The first line of its
docstring is its summary. The host makes one instance for each stream that uses it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Any, ClassVar, NamedTuple

import msgspec
import numpy as np
import pluggy
from numpy.typing import NDArray

from sensorgate.api.decoding import Message, Reading, Value
from sensorgate.api.memory import Memory
from sensorgate.api.window import Cells, Floats, Gaps, Window
from sensorgate.contracts.units import Duration

API_VERSION = 1

_hookimpl = pluggy.HookimplMarker("sensorgate")


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Subclass this inside a plugin, as `Options`, to declare what its configuration may say."""


def option(description: str, **limits: Any) -> msgspec.Meta:
    """Describe an option, with limits `gt`, `ge`, `lt` or `le`: `k: Annotated[int, option("Neighbours", ge=1)] = 9`."""
    return msgspec.Meta(description=description, **limits)


@dataclass(frozen=True)
class Stream:
    """The stream that a plugin serves."""

    name: str = "stream"
    period: float = 60.0
    """Seconds."""
    window: int = 1500
    """The most slots that a window holds."""
    max_gap: int = 60
    """The longest silence that is filled, in slots."""
    timezone: tzinfo = UTC


class Plugin(ABC):
    """What all four kinds share."""

    kind: ClassVar[str]
    api_version: ClassVar[int] = API_VERSION
    """Set this to the number that you built against, so that another host can refuse clearly."""
    Options: ClassVar[type[Any]] = Options
    options: Any

    def __init__(self, options: Any = None, stream: Stream | None = None) -> None:
        self.options = self.Options() if options is None else options
        self.stream = stream or Stream()
        self.memory = Memory()
        self.start()

    def start(self) -> None:  # noqa: B027
        """Set up: declare `self.memory`, and import heavy modules. The first window may already be full."""

    def save(self) -> Mapping[str, Any]:
        """State to keep across restarts, apart from `self.memory`: numeric arrays and JSON values, by name."""
        return {}

    def load(self, state: Mapping[str, Any]) -> None:  # noqa: B027
        """Take back what `save` returned. Called after `start`, if anything was stored under the same options."""

    @classmethod
    @_hookimpl
    def sensorgate_plugin(cls) -> "type[Plugin]":
        """The pluggy hook by which the host finds the class."""
        return cls


class Decoder(Plugin):
    """Turns one message into zero or more readings."""

    kind = "decoder"
    preset: ClassVar[Mapping[str, Any]] = {}
    """Stream settings, written as in the configuration. A decoder that has some can be named as a `preset`."""

    @abstractmethod
    def decode(self, message: Message) -> Iterable[Reading]:
        """Return nothing for a message that is no reading, and raise `Rejected` for one that is broken."""


class Verdict(NamedTuple):
    """A detector's opinion of some readings."""

    cells: Cells
    status: int
    """`Status.SUSPECT` or `Status.REPLACED`; or `Status.MEASURED`, which withdraws this detector's earlier verdict."""
    reason: str = ""


class Outlier(Plugin):
    """Judges readings. Detectors run in the configured order, and each sees the verdicts of those before it."""

    kind = "outlier"

    @abstractmethod
    def detect(self, window: Window, fresh: Cells) -> Iterable[Verdict]:
        """Called once for each closing slot.

        `fresh` holds the numeric readings that have not been judged or replaced: the last row's, and late ones in
        earlier rows. A verdict may be about any reading in the window; one that changes the past makes a revision.
        Where detectors differ the gravest verdict stands.
        """


class Estimates(NamedTuple):
    """One value for each cell asked for, with its 90% interval."""

    value: Floats
    low: Floats
    high: Floats


class Imputer(Plugin):
    """Estimates gauges where a reading was lost or replaced."""

    kind = "imputer"

    def learn(self, window: Window) -> None:
        """Called once for each closing slot, after detection and before `impute`: the place to fit a model."""

    @abstractmethod
    def impute(self, window: Window, gaps: Gaps) -> Floats | Estimates:
        """Estimate each cell, or give NaN to leave it to the next imputer.

        A cell is asked for live, while `gaps.after` is -1, and again when its gap has ended. One call may mix both.
        For bare values the host works out intervals, by hiding readings and asking for them too.
        """


@dataclass(frozen=True, eq=False)
class Span:
    """The slots with `start <= time < end`, as they were published."""

    start: float
    end: float
    values: Floats
    """[row, column]: readings and estimates; NaN for text and nulls. A replaced reading is here as its estimate."""
    status: NDArray[np.uint8]
    window: Window
    """The history up to the span's last slot, and the columns."""
    revised: bool = False
    """True when the span was aggregated before and has since changed."""
    published: Callable[[int, int], Value | None] = lambda row, column: None
    """The value at (row, column) in its own type, text included. Row -1 is the slot before the span."""


class Aggregate(NamedTuple):
    """One message. The host adds `stream`, `name`, `start`, `end`, `epoch` and `revision` to the payload."""

    payload: Mapping[str, Any]
    node: str | None = None
    """Also the topic's last level; unique within a span."""


class Aggregator(Plugin):
    """Sums up spans of slots. The host keeps the schedule, from the settings `every`, `over` and `timezone`."""

    kind = "aggregator"
    every: ClassVar[Duration | None] = Duration(300)
    """The default for `every`; None for each slot."""
    revisable: ClassVar[bool] = True
    """Whether to be asked again when a span's slots are revised. Only results that differ are sent."""

    @abstractmethod
    def aggregate(self, span: Span) -> Iterable[Aggregate]:
        """Called when a span's last slot has closed."""
