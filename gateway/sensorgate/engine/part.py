"""What every piece of a stream that has state of its own can do."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

from sensorgate.api import Memory
from sensorgate.contracts.annotations import Annotation
from sensorgate.contracts.exchange import StreamReport
from sensorgate.engine.state.roster import Node


class Shelf:
    """Records by number, for state too large to store whole. Only changed ones are written."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._records: dict[int, bytes] = {}
        self._unsaved: set[int] = set()

    def __iter__(self) -> Iterator[int]:
        """The numbers, in the order in which they were first put."""
        return iter(self._records)

    def get(self, number: int) -> bytes | None:
        return self._records.get(number)

    def put(self, number: int, record: bytes) -> None:
        if record != self._records.get(number):
            self._records[number] = record
            self._unsaved.add(number)

    def discard(self, number: int) -> None:
        if self._records.pop(number, None) is not None:
            self._unsaved.add(number)

    def clear(self) -> None:
        self._unsaved.update(self._records)
        self._records.clear()

    def restore(self, number: int, record: bytes) -> None:
        self._records[number] = record

    def mark_unsaved(self) -> None:
        """The store has lost them all."""
        self._unsaved.update(self._records)

    def take_unsaved(self) -> list[int]:
        """For the checkpoint: the numbers to write or, where `get` gives None, to delete."""
        numbers = sorted(self._unsaved)
        self._unsaved.clear()
        return numbers


class Evicted(NamedTuple):
    """Series that have given up their columns."""

    columns: list[int]
    nodes: list[Node]
    """Those that have no series left. Their indexes will be used again."""
    fields: dict[str, list[str]]
    """The series' names, by the name of their node."""


class Part:
    """A piece of a stream, which saves, restores, forgets and rewinds its own state.

    There are three places to keep state, and none needs listing anywhere else:

    - `memory`, for arrays by series, which are sized, cleared and stored with each closed slot;
    - `save`, for a little plain data, which is stored whenever it has changed;
    - `shelves`, for records that are stored one by one.
    """

    name: ClassVar[str]
    """Names its state in the store, so it must not change between releases."""
    lasting: ClassVar[bool] = False
    """Its state names no slot, column or index, and so holds even if the window is given up."""
    knowing: ClassVar[bool] = False
    """Its state is `lasting`, and is what devices have said, which also holds for their past."""
    memory: Memory | None = None
    shelves: tuple[Shelf, ...] = ()
    saved_type: ClassVar[Any] = Any
    """The type of what `save` gives, which `restore` is given back."""

    def save(self) -> Any:
        """Called at each checkpoint, about once a second."""
        return None

    def restore(self, saved: Any) -> None:
        """Called after a restart, unless `save` gave None."""

    def restored(self) -> None:
        """The whole stream is back, with this part's memory and shelves."""

    def forget(self, evicted: Evicted) -> None:
        """Drop what is kept of these series and nodes, apart from `memory`."""

    def rewind(self, slot: int, shift: int) -> None:
        """The clock was set back by `shift` slots, to `slot`. Later slots will come again."""

    def before_closing(self) -> None:
        """Slots are about to close."""

    def after_closing(self) -> None:
        """A slot has closed, or empty ones have been passed over."""

    def due(self) -> float | None:
        """When, by the wall clock, it next needs `advance`."""
        return None

    def advance(self, now: float) -> None:
        """The time that `due` gave has come."""

    def finish(self) -> None:
        """The input has ended, and the last slots are about to close."""

    def removed(self) -> None:
        """The stream has finished, and is no longer configured."""

    def annotated(self, annotations: list[Annotation], announce: bool) -> None:
        """The stream's whole list, withdrawn ones too."""

    def continue_totals(self, totals: Mapping[tuple[str, str], float]) -> None:
        """By node and field: the values before the first slot of a reclean."""

    def report(self, report: StreamReport) -> None:
        """Add to what `status` and the dashboard are told."""
