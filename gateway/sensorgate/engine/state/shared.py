"""What the stages of one stream share."""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import UTC
from functools import partial
from math import ceil, inf
from typing import Any, TypeVar, cast

import numpy as np

from sensorgate.api import Ints, Memory, Stream, Window
from sensorgate.config import Limits, StreamConfig
from sensorgate.contracts.exchange import Watch
from sensorgate.engine.output import Output
from sensorgate.engine.state.budget import Budget
from sensorgate.engine.state.heard import NEVER, Heard
from sensorgate.engine.state.layout import Layout
from sensorgate.engine.state.rates import Rates
from sensorgate.engine.state.roster import Roster
from sensorgate.engine.state.traits import Traits
from sensorgate.engine.state.window import SlidingWindow
from sensorgate.plugin_host.hosting import Host

Shared = TypeVar("Shared")
_LONG_DAY = 1.05  # some days have 25 hours


class State:
    def __init__(
        self,
        name: str,
        config: StreamConfig,
        limits: Limits,
        output: Output,
        budget: Budget,
        watch: Watch | None,
        benched: Mapping[str, str],
    ) -> None:
        self.name = name
        self.config = config
        self.limits = limits
        self.output = output
        self.period = float(config.period)
        self.epoch = ""
        self.info = _describe(name, config)
        # A late reading at the window's far end revises aggregates that began earlier still.
        longest = max((ref.over or 0 for ref in config.aggregators), default=0)
        self.window = SlidingWindow(self.info.window + ceil(_LONG_DAY * longest / self.period))
        self.heard = Heard()
        allowance = partial(budget.allowance, name)
        self.roster = Roster(config, limits, self.heard, self.window.length, allowance)
        self.traits = Traits()
        self.rates = Rates()
        self.host = Host(self.info, output.notice, watch, benched, timed=config.clock == "wall")
        self.memories: dict[str, Memory] = {
            "heard": self.heard.series,
            "traits": self.traits,
            "rates": self.rates,
        }
        """All arrays by series, those of the stream's parts included, under their stored names."""
        self.counts: Counter[str] = Counter()
        self.blameless = NEVER
        """Silence up to this slot was the gateway's doing, and counts against no node."""
        self.wake_at = inf
        """When the stages' `wake` is next wanted. A stage may only bring it forward."""
        self.parts: dict[str, Any] = {}
        """The stream's parts by name, for a stage that reads another's state."""
        self._shared: dict[object, Any] = {}
        self.sealed = NEVER
        """The slots up to this one have been handed to the history, and are revised no more."""
        self.queued = False
        """What comes is from the broker's queue, or the source is down."""
        self.stirred: set[int] = set()
        """The nodes whose health may have changed in a way that the arrays do not show."""
        self.published_apart: dict[tuple[int, int], int] = {}
        """By slot and node: the checksum of what was published while the node was a visitor."""
        self._layout = Layout(self.roster, config)
        self._fitted = -1
        self._periods: tuple[int, Ints] | None = None

    @property
    def layout(self) -> Layout:
        if self._layout.edition != self.roster.edition:
            self._layout = Layout(self.roster, self.config)
        return self._layout

    @property
    def final_slot(self) -> int:
        """The newest slot that only cleaning again can change."""
        return max(self.window.newest - self.config.window, self.sealed)

    def shared(self, kind: Callable[["State"], Shared]) -> Shared:
        """The stream's one object of this kind, for stages that work together."""
        if kind not in self._shared:
            self._shared[kind] = kind(self)
        return cast(Shared, self._shared[kind])

    def apart(self, config: StreamConfig, output: Output) -> "State":
        """A stream of the same name that is not stored, and has no series yet."""
        benched = {
            hosted.label: hosted.report.error or ""
            for hosted in self.host.plugins
            if hosted.report.benched
        }
        return State(self.name, config, self.limits, output, Budget(), self.host.watch, benched)

    def strides(self) -> Ints:
        """By column: the slots from one reading to the next, as configured or as learned."""
        if self._periods is None or self._periods[0] != self.roster.edition:
            periods = [each.settings.period or 0 if each else 0 for each in self.roster.series]
            slots = np.rint(np.array(periods) / self.period).astype(np.int64)
            self._periods = self.roster.edition, np.where(periods, np.maximum(slots, 1), 0)
        configured = self._periods[1]
        if not np.count_nonzero(configured):
            return self.rates.stride.astype(np.int64)
        return np.where(configured, configured, self.rates.stride)

    def is_settled(self, node: int) -> bool:
        """Whether the node has been heard in enough slots to be a sensor, and no passer-by."""
        named = self.config.only or self.roster.node(node).name in self.config.nodes
        return bool(named or self.heard.nodes.count[node] >= self.config.settle)

    def fit(self) -> None:
        """Make room for the series that have been admitted."""
        if self._fitted != self.roster.edition:
            self._fitted = self.roster.edition
            self.window.widen(len(self.roster.series), len(self.roster.by_index))
            for memory in self.memories.values():
                memory.resize(len(self.roster.series))

    def trim(self) -> None:
        """Give back the memory of a crowd of series that has gone."""
        if self.roster.trim():
            width = len(self.roster.series)
            self.window.narrow(width, len(self.roster.by_index))
            self.heard.nodes.truncate(len(self.roster.by_index))
            for memory in self.memories.values():
                memory.truncate(width)
            self.host.narrow(width, self.window.newest)

    def view(self, last: int | None = None) -> Window:
        """The window as plugins see it, up to the slot `last`."""
        window = self.window
        columns = self.layout.columns
        last = window.newest if last is None else last
        first = min(last, max(window.first, window.oldest, last - self.info.window + 1))
        return Window(
            values=window.value_span(first, last)[:, : len(columns)],
            status=window.status_span(first, last)[:, : len(columns)],
            columns=columns,
            slot=last,
            period=self.period,
            resolution=self.traits.resolution,
            delays=window.delay_span(first, last),
            _replaced=self._replaced,
        )

    def _replaced(self, slot: int, column: int) -> float:
        raw = self.window.raw(slot, column)
        return np.nan if raw is None or isinstance(raw, str) else float(raw)


def _describe(name: str, config: StreamConfig) -> Stream:
    # A gap's last reading must stay in view for as long as the gap is filled.
    least = config.gap_slots() + 2 if config.reporting == "periodic" else 0
    window = max(config.window, least)
    return Stream(name, float(config.period), window, config.gap_slots(), config.zone or UTC)
