"""What the low-rank imputers share: scaled blocks of the window, warm starts, and when to stop
iterating.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated

import numpy as np

from sensorgate import api
from sensorgate.api import Bools, Columns, Floats, Gaps, Imputer, Ints, Kind, Window, option

# places in one tensor; a larger stream is split, so the cost grows in step with its size
MOST_SERIES = 128
HUGE = 1e150  # a reading whose square might overflow is left out


@dataclass
class Block:
    """A tensor to complete, [slot, node, field], with what the solver kept from the last refit."""

    data: Floats
    """Scaled; 0 where unknown."""
    known: Bools
    first_slot: int = 0
    earlier: "Block | None" = None
    kept: dict[str, Floats] = field(default_factory=dict)

    def carried(self, name: str, initial: Floats) -> Floats:
        """An array [..., slot, node, field] to update in place, started from the last refit.

        A cell that has been hidden or has arrived since then starts afresh, so a trial cannot see
        its own answers.
        """
        array = self.kept[name] = initial.copy()
        if old := self.earlier:
            start = max(self.first_slot, old.first_slot)
            count = max(
                min(self.first_slot + len(self.data), old.first_slot + len(old.data)) - start, 0
            )
            now, then = (
                slice(start - each.first_slot, start - each.first_slot + count)
                for each in (self, old)
            )
            np.copyto(
                array[..., now, :, :],
                old.kept[name][..., then, :, :],
                where=self.known[now] == old.known[then],
            )
        return array

    def factor(self, name: str, shape: tuple[int, int]) -> Floats:
        """A matrix to update in place: the last refit's, or at first a fixed scatter of positive
        numbers.
        """
        if self.earlier:
            self.kept[name] = self.earlier.kept[name].copy()
        else:
            self.kept[name] = np.random.default_rng(len(self.kept)).uniform(0.1, 1, shape)
        return self.kept[name]

    def matrix(self) -> tuple[Floats, Bools]:
        """`data` and `known` as [slot, series]."""
        return self.data.reshape(len(self.data), -1), self.known.reshape(len(self.data), -1)

    def guess(self) -> Floats:
        """`data` with straight lines across its gaps: a place to start from."""
        data, known = self.matrix()
        # Once each series has both its ends, they can be laid end to end and filled in one call.
        filled = data.T.copy()
        known = known.T.copy()
        series = np.arange(data.shape[1])
        filled[:, 0] = filled[series, known.argmax(axis=1)]
        filled[:, -1] = filled[series, -1 - known[:, ::-1].argmax(axis=1)]
        known[:, 0] = known[:, -1] = True
        filled[~known] = np.interp(np.flatnonzero(~known), np.flatnonzero(known), filled[known])
        return filled.T.reshape(self.data.shape)


class Completion(Imputer):
    """An imputer that completes tensors of recent slots.

    `learn` refits on a schedule and keeps the solver's variables. `impute` goes on from those, on
    the window as it now is, and keeps nothing. After a restart they are rebuilt from the window.
    """

    class Options(api.Options, frozen=True):
        history: Annotated[
            int, option("Slots that are completed together; more where a gap is longer", ge=8)
        ] = 288
        refit: Annotated[
            int, option("Slots between the refits from which each answer starts", ge=1)
        ] = 6
        tolerance: Annotated[
            float, option("Stop when estimates move less, in units of the scaled data", gt=0)
        ] = 0.01
        iterations: Annotated[
            int, option("The most iterations for one answer", ge=1, le=100_000)
        ] = 60

    options: Options
    knows_time = False
    """Whether the method can say anything about a slot in which nothing was read."""
    non_negative = False
    """Whether series are scaled to 0..1, in place of mean 0 and deviation 1."""
    fold = 1
    """A block's slots come in multiples of this."""

    @abstractmethod
    def solve(self, block: Block) -> Iterator[Floats]:
        """Yield ever better reconstructions of the block, each a new array."""

    def clusters(self, window: Window, series: Ints) -> list[Ints]:
        """The sets of these columns that belong together."""
        return [series]

    def start(self) -> None:
        self._columns: Columns | None = None
        self._layouts: list[Ints] = []
        self._fits: dict[tuple[int, bytes], Block] = {}
        self._slots = 0

    def learn(self, window: Window) -> None:
        self._slots += 1
        if self._slots % self.options.refit:
            return
        self._group(window)
        fits = {}
        for layout in self._layouts:
            block, _, _ = self._block(window, layout, len(window))
            if block.known.any():
                self._settle(block, np.arange(block.data.size))
                block.earlier = None
                fits[_key(layout)] = block
        self._fits = fits

    def impute(self, window: Window, gaps: Gaps) -> Floats:
        if window.columns is not self._columns:
            self._group(window)
        estimates = np.full(len(gaps), np.nan)
        for layout in self._layouts:
            place = np.full(len(window.columns), -1)
            place[layout[layout >= 0]] = np.flatnonzero(layout >= 0)
            ours = np.flatnonzero(place[gaps.columns] >= 0)
            if len(ours):
                estimates[ours] = self._estimate(
                    window, layout, gaps[ours], place[gaps.columns[ours]]
                )
        return estimates

    def _estimate(self, window: Window, layout: Ints, gaps: Gaps, places: Ints) -> Floats:
        oldest = int(np.where(gaps.before >= 0, gaps.before, gaps.rows).min())
        block, level, spread = self._block(window, layout, oldest - self.options.history // 4)
        rows = gaps.rows - (block.first_slot - window.first_slot)
        (_, known) = block.matrix()
        answerable = known.sum(axis=0)[places] > 0
        if not self.knows_time:
            answerable &= known.sum(axis=1)[rows] > 0
        completed = np.full(len(gaps), np.nan)
        if answerable.any():
            completed[answerable] = self._settle(block, (rows * layout.size + places)[answerable])
        estimates: Floats = level.take(places) + spread.take(places) * completed
        return estimates

    def _settle(self, block: Block, cells: Ints) -> Floats:
        """Iterate until these cells of the flattened block have held still twice running."""
        estimates = np.full(len(cells), np.inf)
        still = 0
        for reconstruction in islice(self.solve(block), self.options.iterations):
            previous = estimates
            estimates = reconstruction.take(cells)
            still = still + 1 if np.abs(estimates - previous).max() < self.options.tolerance else 0
            if still == 2:
                break
        return estimates

    def _group(self, window: Window) -> None:
        columns = self._columns = window.columns
        named = np.array([node != "" for node in columns.node], bool)
        series = np.flatnonzero(named & (columns.kind == Kind.GAUGE) & ~columns.on_change)
        clusters = self.clusters(window, series) if len(series) else []
        self._layouts = [layout for cluster in clusters for layout in _layouts(columns, cluster)]

    def _block(self, window: Window, layout: Ints, reaching: int) -> tuple[Block, Floats, Floats]:
        """The recent slots, back to the row `reaching` at least, and the level and spread that
        scaled them.
        """
        wanted = min(len(window), max(self.options.history, len(window) - reaching))
        values = np.full((wanted + -wanted % self.fold, *layout.shape), np.nan)
        start = len(window) - len(values)
        np.copyto(
            values[max(-start, 0) :],
            window.trusted(slice(max(start, 0), None), layout),
            where=layout >= 0,
        )
        data, known, level, spread = scaled(values, self.non_negative)
        return (
            Block(data, known, window.first_slot + start, self._fits.get(_key(layout))),
            level,
            spread,
        )


def scaled(values: Floats, non_negative: bool = False) -> tuple[Floats, Bools, Floats, Floats]:
    """Each series as (value − level) / spread, with 0 where unknown; where it is known; its level;
    its spread.
    """
    known = np.abs(values) < HUGE
    values = np.where(known, values, np.nan)
    level = np.nan_to_num(np.fmin.reduce(values, axis=0))
    data = np.where(known, values - level, 0)
    if non_negative:
        spread = data.max(axis=0)
    else:
        count = np.maximum(known.sum(axis=0), 1)
        mean = data.sum(axis=0) / count
        data = (data - mean) * known
        level = level + mean
        spread = np.sqrt((data**2).sum(axis=0) / count)
    return data / np.where(spread > 0, spread, 1), known, level, spread


def _key(layout: Ints) -> tuple[int, bytes]:
    return len(layout), layout.tobytes()


def _layouts(columns: Columns, series: Ints) -> Iterator[Ints]:
    """Tables [node, field] of column numbers, -1 where a node lacks a field.

    Nodes with like fields go together.
    """
    nodes: dict[int, dict[int, int]] = {}
    for column in series.tolist():
        nodes.setdefault(columns.node_id[column], {})[columns.field_id[column]] = column
    members: list[dict[int, int]] = []
    fields: set[int] = set()
    parts = -(-len(series) // MOST_SERIES)
    for node in sorted(nodes.values(), key=sorted):
        size = (len(members) + 1) * len(fields | node.keys())
        if members and (size > MOST_SERIES or len(members) >= len(nodes) / parts):
            yield from _tables(members, fields)
            members = []
            fields = set()
        members.append(node)
        fields |= node.keys()
    yield from _tables(members, fields)


def _tables(members: list[dict[int, int]], fields: set[int]) -> list[Ints]:
    table = np.array(
        [[node.get(name, -1) for name in sorted(fields)] for node in members], np.int64
    )
    return np.array_split(table, -(-len(fields) // MOST_SERIES), axis=1)
