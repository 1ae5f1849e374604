"""What the stages of one stream share."""

from collections import Counter
from datetime import UTC
from functools import partial
from math import ceil

import numpy as np

from sensorgate.api import Stream, Window
from sensorgate.api.arrays import read_only
from sensorgate.config import Limits, StreamConfig
from sensorgate.engine.budget import Budget
from sensorgate.engine.history import History
from sensorgate.engine.output import Output
from sensorgate.engine.roster import Roster
from sensorgate.engine.traits import Traits


class State:
    def __init__(
        self, name: str, config: StreamConfig, limits: Limits, output: Output, budget: Budget
    ) -> None:
        self.name, self.config, self.limits, self.output = name, config, limits, output
        self.period = float(config.period)
        self.epoch = ""
        # A gap's last reading must stay in view for as long as the gap is filled.
        window = max(config.window, config.gap_slots() + 2 if config.reporting == "periodic" else 0)
        self.info = Stream(name, self.period, window, config.gap_slots(), config.zone or UTC)
        # A late reading at the window's far end revises aggregates that began earlier still. Some days have 25 hours.
        longest = max((ref.over or 0 for ref in config.aggregators), default=0)
        self.history = History(window + ceil(1.05 * longest / self.period))
        self.roster = Roster(config, limits, self.history.length, partial(budget.allowance, name))
        self.traits = Traits()
        self.counts: Counter[str] = Counter()

    def fit(self) -> None:
        """Make room for the series that have been admitted."""
        self.history.widen(len(self.roster.series), len(self.roster.by_index))
        self.traits.resize(len(self.roster.series))

    def window(self, last: int | None = None) -> Window:
        """The view for plugins, up to the slot `last`."""
        history, columns = self.history, self.roster.layout.columns
        last = history.newest if last is None else last
        first = min(last, max(history.first, history.oldest, last - self.info.window + 1))
        rows, width = slice(first - history.base, last - history.base + 1), len(columns)
        return Window(
            read_only(history.values[rows, :width]),
            read_only(history.status[rows, :width]),
            columns,
            last,
            self.period,
            1 / self.traits.scale,
            read_only(history.delays[rows]),
            self._replaced,
        )

    def _replaced(self, slot: int, column: int) -> float:
        raw = self.history.raw(slot, column)
        return np.nan if raw is None or isinstance(raw, str) else float(raw)
