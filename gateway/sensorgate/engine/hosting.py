"""Runs plugins so that one which fails costs only its own work."""

from collections.abc import Callable, Mapping
from traceback import extract_tb
from typing import Any, TypeVar

import msgspec

from sensorgate.api import Plugin
from sensorgate.config import PluginRef
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.exchange import PluginReport, Watch
from sensorgate.engine.state import State
from sensorgate.plugin_host import arrays, registry
from sensorgate.plugin_host.alignment import Aligned
from sensorgate.plugin_host.intervals import Calibrated

Result = TypeVar("Result")
MAX_BACK_OFF = 1024  # slots
STRIPE_BYTES = 256_000
_FORGIVEN_AFTER = 100  # slots without a failure
_KEPT_THROUGH = 2  # failures in a row, after which a plugin is made anew


class Host:
    """A stream's plugins."""

    def __init__(self, state: State, watch: Watch | None, benched: Mapping[str, str]) -> None:
        self.state, self.watch, self.benched = state, watch, benched
        self.plugins: list[Hosted] = []

    def add(
        self, ref: PluginRef, kind: str, wrap: Callable[[Any], Any] = lambda plugin: plugin
    ) -> "Hosted":
        label = f"{self.state.name}/{kind}/{ref.name or ref.use}"
        if taken := sum(each.label.partition("#")[0] == label for each in self.plugins):
            label += f"#{taken + 1}"
        self.plugins.append(hosted := Hosted(self, label, ref, kind, wrap))
        return hosted

    def begin_slot(self) -> None:
        for hosted in self.plugins:
            hosted.begin_slot()

    def restart(self) -> None:
        """Make the plugins anew, since what they remember of slots no longer holds."""
        for hosted in self.plugins:
            if not hosted.report.benched and hosted.report.kind != "decoder":
                hosted.create()

    def forget(self, columns: list[int]) -> None:
        for hosted in self.plugins:
            hosted.forget(columns)


class Hosted:
    """One plugin. While it is benched, calls to it give None, and the caller falls back."""

    def __init__(
        self, host: Host, label: str, ref: PluginRef, kind: str, wrap: Callable[[Any], Any]
    ) -> None:
        self.label, self.ref, self.name = label, ref, ref.name or ref.use
        self.report = PluginReport(label, kind, self.name)
        self.plugin: Any = None
        self._state, self._watch, self._wrap = host.state, host.watch, wrap
        self._layers: list[Plugin] = []
        self._streak = self._calm = self._width = 0
        self._resting: float = 0
        self._debt = 0.0
        if label in host.benched:
            self.report.benched, self.report.error, self._resting = (
                True,
                host.benched[label],
                float("inf"),
            )
            self.report.failures = 1
        else:
            self.create()

    def create(self) -> None:
        self.report.benched, self.plugin, self._layers, self._width = False, None, [], 0
        self.call(self._instantiate)

    def _instantiate(self) -> None:
        self.plugin = layer = self._wrap(
            registry.create(self.ref, self.report.kind, self._state.info)
        )
        while isinstance(layer, Plugin):
            self._layers.append(layer)
            layer = layer.inner if isinstance(layer, Calibrated | Aligned) else None
        self._fit()

    def _fit(self) -> None:
        self._width = len(self._state.roster.series)
        for layer in self._layers:
            layer.memory.resize(self._width)

    def call(self, work: Callable[..., Result], *arguments: Any) -> Result | None:
        """Do `work`, which runs the plugin's code and checks what comes back."""
        if self.report.benched:
            return None
        try:
            return self.timed(work, *arguments)
        except (Exception, SystemExit) as error:
            self.bench(describe(error))
            return None

    def timed(self, work: Callable[..., Result], *arguments: Any) -> Result:
        report, watch = self.report, self._watch
        report.calls += 1
        if watch is None:
            return work(*arguments)
        watch.enter(self.label)
        began = watch.seconds()
        try:
            return work(*arguments)
        finally:
            spent = watch.seconds() - began
            watch.leave()
            report.seconds += spent
            if spent > report.slowest:
                report.slowest = spent
            self._debt += spent

    def bench(self, cause: str) -> None:
        self._resting = min(2**self._streak, MAX_BACK_OFF)
        self._streak, self._calm, self._debt = self._streak + 1, 0, 0.0
        self.report.benched, self.report.error = True, cause
        self.report.failures += 1
        self._state.output.notice(
            "error", "plugin failed", plugin=self.label, cause=cause, retry_slots=self._resting
        )

    def release(self) -> None:
        if self.plugin is None or self._streak > _KEPT_THROUGH:
            self.create()
        self.report.benched = self.report.benched and self.plugin is None

    def begin_slot(self) -> None:
        period = self._state.period
        if self.report.benched:
            self._resting -= 1
            if self._resting <= 0:
                self.release()
        elif (
            self._debt > max(2 * period, 2)
            and self._state.config.clock == "wall"
            and self.report.kind != "decoder"
        ):
            self._streak = max(self._streak, 4)
            self.bench(f"too slow for a period of {self._state.config.period}")
        else:
            self._calm += 1
            if self._calm == _FORGIVEN_AFTER:
                self._streak = 0
        # A plugin may use half of each period on average; what it takes beyond that adds up.
        self._debt = max(0.0, self._debt - period / 2) if self.report.calls > 1 else 0.0
        if self._width != len(self._state.roster.series):
            self.call(self._fit)

    def forget(self, columns: list[int]) -> None:
        for layer in self._layers:
            layer.memory.forget([column for column in columns if column < self._width])

    @property
    def stripe_width(self) -> int:
        """How many series are stored together. Storing a large model in one piece would double its memory."""
        return max(
            1, STRIPE_BYTES // max(1, sum(layer.memory.bytes_per_series for layer in self._layers))
        )

    def save(self, stripe: int) -> bytes | None:
        """Part of the plugin's state, with the settings that it was learned under. Stripe 0 has what `save` gives."""
        return self.call(self._pack, stripe * self.stripe_width)

    def _pack(self, first: int) -> bytes | None:
        columns = slice(first, first + self.stripe_width)
        layers = []
        for layer in self._layers:
            memory = {name: array[columns] for name, array in layer.memory.arrays().items()}
            layers.append((memory, {} if first else dict(layer.save())))
        if not any(memory or own for memory, own in layers):
            return None
        return arrays.pack((self.ref.to_bytes(), self._state.history.newest, first, layers))

    def load(self, packed: bytes) -> bool:
        """Take back a stripe, and say whether it was of use. A plugin that cannot starts afresh."""
        settings, slot, first, layers = arrays.unpack(packed)
        if self.report.benched:
            return True
        if settings != self.ref.to_bytes() or len(layers) != len(self._layers):
            return False
        try:
            return self.timed(self._unpack, slot, first, layers)
        except (Exception, SystemExit) as error:
            self._state.output.notice(
                "warning", "plugin state discarded", plugin=self.label, cause=describe(error)
            )
            self.create()
            return False

    def _unpack(self, slot: int, first: int, layers: list[tuple[Any, Any]]) -> bool:
        self._fit()
        fitting = True
        for layer, (memory, own) in zip(self._layers, layers, strict=True):
            fitting &= layer.memory.restore(memory, first)
            if own:
                layer.load(own)
        layout = self._state.roster.layout
        reused = (~layout.used | (layout.columns.born > slot))[first : first + self.stripe_width]
        self.forget((first + reused.nonzero()[0]).tolist())
        return fitting

    def snapshot(self) -> PluginReport:
        return msgspec.structs.replace(self.report)


def describe(error: BaseException) -> str:
    """One line, with the place where the plugin failed."""
    if isinstance(error, UserError):
        return str(error)
    frames = [frame for frame in extract_tb(error.__traceback__) if "/numpy/" not in frame.filename]
    place = f" ({frames[-1].filename.rpartition('/')[2]}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}"[:300].encode(errors="replace").decode() + place
