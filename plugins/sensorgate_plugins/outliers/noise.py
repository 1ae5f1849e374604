"""Sensors that start to jitter."""

from collections.abc import Iterator

import numpy as np

from sensorgate.api import Cells, Floats, Memory, Outlier, Status, Verdict, Window
from sensorgate_plugins.outliers._habits import HABITS, due, study
from sensorgate_plugins.outliers._peers import next_in_turn, peers_in
from sensorgate_plugins.outliers._readings import (
    LONGEST_REVISION,
    Series,
    among,
    medians,
    packed,
    quantile,
)

RECENT = 20  # readings
LOOK_BACK = 120  # slots
PAUSE = 8  # slots between two examinations of a series
ZIGZAG = (
    0.3  # white noise has successive steps that correlate by -0.5, and real movement by 0 or more
)
ROUGHER = 3  # times the series' usual steps, and times what its peers explain
LINGERS = 0.5  # a spell goes on while it is this share of what would start one
# Noise moves no further in four steps than in one, and a random walk twice as far
WANDERS, WANDERS_IF_SLIGHT = 1.55, 1.25
SLIGHT = 0.7  # spreads
SURE = 8  # log odds


class Noise(Outlier):
    """Doubts readings that zigzag far more than the series used to, and than the same field does on other nodes.

    Noise that has lasted a whole window becomes the new normal.
    """

    def start(self) -> None:
        self.memory = Memory(
            last=np.nan,
            roughness=0.0,  # a running mean of the steps
            limit=np.nan,  # the least that counts as noise
            noise=0.0,  # the size of the steps in the present spell; 0 outside one
            since=0,
            examined_at=0,
            **HABITS,
        )

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        memory = self.memory
        cells = among(fresh, peers_in(window.columns).periodic_gauge)
        columns, values = cells.columns, window.values[cells.rows, cells.columns]
        limit, roughness = memory.limit[columns], memory.roughness[columns]
        step = np.minimum(
            np.abs(values - memory.last[columns]), 2.5 * limit
        )  # capped, so a spike counts for little
        roughness += (np.fmax(step, 0) - roughness) / 8
        memory.last[columns], memory.roughness[columns] = values, roughness
        noisy = memory.noise[columns] > 0
        if noisy.any():
            begun = cells.rows + window.first_slot >= memory.since[columns]
            yield Verdict(cells[noisy & begun], Status.SUSPECT, "noise")
        for column in next_in_turn(window, memory, columns[noisy | (roughness > limit)], PAUSE):
            series = Series.of(window, column, LOOK_BACK)
            yield from (self._review if memory.noise[column] else self._examine)(
                window, series, np.diff(series.values)
            )
        self._study(window)

    def _study(self, window: Window) -> None:
        memory = self.memory
        if len(columns := due(window, memory)):
            study(window, memory, columns)
            matters = np.minimum(0.4 * memory.spread[columns], ROUGHER * memory.large_step[columns])
            limit = np.max(
                [matters, ROUGHER * memory.mean_step[columns], 2.5 * memory.grain[columns]], axis=0
            )
            limit = np.maximum(
                limit, memory.bursts[columns] * memory.large_step[columns]
            )  # bursts are rough
            memory.limit[columns] = np.where(memory.sparse[columns], np.nan, limit)

    def _examine(self, window: Window, series: Series, steps: Floats) -> Iterator[Verdict]:
        """Open a spell if the last readings are noise, from where it began."""
        if len(steps) < RECENT:
            return
        size = quantile(np.abs(steps[-RECENT:]), 0.5)
        recent = steps[-RECENT:].clip(-3 * size, 3 * size)
        if recent[1:] @ recent[:-1] < -ZIGZAG * (recent @ recent) and self._is_rough(
            window, series, size
        ):
            memory, column = self.memory, series.column
            first = len(steps) - int(self._evidence(column, steps, size).argmax())
            memory.noise[column], memory.since[column] = (
                size,
                window.first_slot + series.rows[first],
            )
            yield series.verdict(slice(first, None), Status.SUSPECT, "noise")

    def _review(self, window: Window, series: Series, steps: Floats) -> Iterator[Verdict]:
        """Close the spell if it proves real movement, has calmed down or has become normal."""
        memory, column = self.memory, series.column
        in_spell = series.rows[1:] + window.first_slot >= memory.since[column]
        calm = -self._evidence(column, steps[in_spell], memory.noise[column])
        size = quantile(np.abs(steps[-RECENT:]), 0.5)
        age = int(window.slot - memory.since[column])
        slight = memory.noise[column] < SLIGHT * memory.spread[column]
        if 0 < age < LONGEST_REVISION and _wanders(series.values[1:][in_spell], slight):
            yield Series.of(window, column, age + 1).verdict(slice(None), Status.MEASURED)
        elif calm.max(initial=0) > SURE:
            yield series.verdict(slice(-int(calm.argmax()) - 2, None), Status.MEASURED)
        elif len(steps) and not self._is_rough(window, series, size / LINGERS):
            yield series.verdict(slice(-RECENT // 2, None), Status.MEASURED)
        elif abs(age) > self.stream.window:
            memory.mean_step[column], memory.large_step[column] = size, 3 * size
            memory.limit[column], memory.study_after[column] = (
                ROUGHER * size,
                window.slot + LOOK_BACK,
            )
        else:
            return
        memory.noise[column] = memory.roughness[column] = 0

    def _evidence(self, column: int, steps: Floats, size: float) -> Floats:
        """For the last step, the last two and so on: the log odds that they are noise of this size."""
        calm = min(max(1.5 * self.memory.mean_step[column], size / 10), size / 2)
        odds: Floats = np.minimum(
            np.abs(steps[::-1]) * (1 / calm - 1 / size) - np.log(size / calm), 3
        ).cumsum()
        return odds

    def _is_rough(self, window: Window, series: Series, size: float) -> bool:
        """Whether steps of this size are too large for the series, even if it is as stirred up as its peers."""
        memory, column = self.memory, series.column
        if not size > memory.limit[column]:
            return False
        peers = peers_in(window.columns).of(column)
        values = window.values[series.rows[-RECENT:][0] :, peers].T
        heard = (values == values).sum(axis=1) >= 4
        if not heard.any():
            return True
        values, peers = values[heard], peers[heard]
        sizes = medians(np.abs(np.diff(packed(values, values == values), axis=1)))
        usual = np.fmax(memory.mean_step[peers], memory.grain[peers])
        # A peer's steps are scaled to this series' usual ones, but count nearly in full if that peer is stirred up
        stirred = np.fmin(1, 0.75 * sizes / usual)
        return size > ROUGHER * quantile(
            sizes * np.fmax(memory.mean_step[column] / usual, 0.7 * stirred), 0.75
        )


def _wanders(values: Floats, slight: bool) -> bool:
    """Whether enough readings show that they go somewhere, as in gusty weather, rather than scatter about a level."""
    if len(values) < 2 * RECENT:
        return False
    in_one, in_four = np.abs(np.diff(values)).mean(), np.abs(values[4:] - values[:-4]).mean()
    return bool(in_four > (WANDERS_IF_SLIGHT if slight else WANDERS) * in_one)
