"""Runs the real engine over a grid, and reads its messages as a consumer would."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sensorgate.api import Bools, Floats, Status
from sensorgate.config import Config, PluginRef
from sensorgate.contracts.exchange import Outgoing, PluginReport
from sensorgate.contracts.units import Duration
from sensorgate.engine import Engine
from sensorgate.evaluation.grid import Grid
from sensorgate.evaluation.loading import moment
from sensorgate.loading.configuration import plugin_ref
from sensorgate.tables.readings import Fields
from sensorgate.tools.recordings.forms import Slot
from sensorgate.tools.recordings.settings import DEFAULT_STREAM, parse_plugins

Plugins = str | Mapping[str, Any] | PluginRef | Sequence[str | Mapping[str, Any] | PluginRef]
"""`"knn:k=5"`, `{"use": "knn", "k": 5}`, `"none"`, or a list of such."""
_CODES = {name: code for code, name in enumerate(Status.NAMES)}


class View:
    """What a consumer holds. Every array is [slot, node, field]."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.value: Floats = np.full(shape, np.nan)
        self.low: Floats = np.full(shape, np.nan)
        self.high: Floats = np.full(shape, np.nan)
        self.status: NDArray[np.uint8] = np.zeros(shape, np.uint8)
        """See `sensorgate.api.Status`."""
        self.method: NDArray[np.int16] = np.zeros(shape, np.int16)
        """An index into `methods`."""
        self.methods: list[str] = [""]

    @property
    def flagged(self) -> Bools:
        return np.isin(self.status, (Status.SUSPECT, Status.REPLACED))

    def by(self, method: str) -> Bools:
        """The cells that this imputer estimated itself."""
        return np.isin(self.method, [at for at, name in enumerate(self.methods) if name == method])

    def note(self, slot: int, node: int, columns: dict[str, int], message: Slot) -> None:
        for name, value in message.fields.items():
            at = slot, node, columns[name]
            quality = message.quality_of(name)
            self.value[at] = value
            self.status[at] = _CODES[quality.status]
            if name in message.quality or message.revision:
                if (method := quality.method or "") not in self.methods:
                    self.methods.append(method)
                self.method[at] = self.methods.index(method)
                self.low[at] = quality.low
                self.high[at] = quality.high


@dataclass
class Outcome:
    live: View
    """The first message for each slot."""
    final: View
    """The highest revision."""
    seconds: float = 0.0
    """CPU time in the engine, plugins included."""
    plugins: list[PluginReport] = field(default_factory=list)
    aggregates: list[dict[str, Any]] = field(default_factory=list)
    """Their payloads, in order."""

    @property
    def failures(self) -> list[str]:
        return [
            f"{each.name} failed {each.failures} times: {each.error}"
            for each in self.plugins
            if each.error
        ]


def run(
    grid: Grid,
    imputer: Plugins | None = None,
    outliers: Plugins | None = (),
    max_gap: int | None = 500,
    progress: Callable[[int], None] = lambda slot: None,
    **settings: Any,
) -> Outcome:
    """Feed the grid's readings to a new engine. None leaves a setting as in `grid.stream`.

    `max_gap` is in slots. `settings` are further fields of `StreamConfig`, such as `window`.
    """
    changes = {"clock": "data", "aggregators": (), **settings}
    if imputer is not None:
        changes["imputer"] = references(imputer, "imputer")
    if outliers is not None:
        changes["outliers"] = references(outliers, "outlier")
    if max_gap is not None:
        changes["max_gap"] = Duration(max_gap * grid.period)
    engine = Engine(Config({DEFAULT_STREAM: replace(grid.stream, **changes)}))
    outcome = Outcome(View(grid.values.shape), View(grid.values.shape))
    collect = _collector(grid, outcome)
    for slot, when in enumerate(grid.times.tolist()):
        progress(slot)
        rows = _rows(grid, slot)
        began = time.process_time()
        for node, fields in rows:
            if fields:
                engine.feed(DEFAULT_STREAM, node, when, fields)
        if slot == len(grid.values) - 1:
            engine.finish()
        messages = engine.drain()
        outcome.seconds += time.process_time() - began
        collect(messages)
    outcome.plugins = [plugin for report in engine.report() for plugin in report.plugins]
    return outcome


def _rows(grid: Grid, slot: int) -> list[tuple[str, Fields]]:
    rows = []
    for node, values in zip(grid.nodes, grid.values[slot].tolist(), strict=True):
        pairs = zip(grid.fields, values, strict=True)
        rows.append((node, {name: value for name, value in pairs if not math.isnan(value)}))
    return rows


def references(plugins: Plugins, kind: str) -> tuple[PluginRef, ...]:
    if isinstance(plugins, PluginRef):
        return (plugins,)
    if isinstance(plugins, str):
        return parse_plugins(plugins, kind)
    if isinstance(plugins, Mapping):
        return (plugin_ref(plugins, kind),)
    return tuple(ref for each in plugins for ref in references(each, kind))


def _collector(grid: Grid, outcome: Outcome) -> Callable[[list[Outgoing]], None]:
    nodes = {name: at for at, name in enumerate(grid.nodes)}
    columns = {name: at for at, name in enumerate(grid.fields)}
    decode = msgspec.json.Decoder(Slot).decode
    row_of = lru_cache(4096)(lambda written: round(moment(written) / grid.period) - grid.first_slot)

    def collect(messages: list[Outgoing]) -> None:
        for message in messages:
            if message.kind == "aggregate":
                outcome.aggregates.append(msgspec.json.decode(message.payload))
            elif message.kind in ("clean", "revised"):
                slot = decode(message.payload)
                for view in (outcome.final,) if slot.revision else (outcome.live, outcome.final):
                    view.note(row_of(slot.time), nodes[slot.node], columns, slot)

    return collect
