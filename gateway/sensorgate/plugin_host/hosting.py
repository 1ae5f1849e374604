"""Runs plugins so that one which fails costs only its own work.

A plugin that raises, or is too slow, is benched: its calls give None, and the caller falls back.
It is tried again after a number of slots that doubles with each failure in a row.
"""

from collections.abc import Callable, Mapping
from math import ceil, inf
from traceback import extract_tb
from typing import Any, TypeVar

import msgspec

from sensorgate.api import Plugin, Stream
from sensorgate.config import PluginRef
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.exchange import PluginReport, Watch
from sensorgate.contracts.units import Duration
from sensorgate.plugin_host import arrays, registry
from sensorgate.plugin_host.alignment import Aligned
from sensorgate.plugin_host.intervals import Calibrated

Result = TypeVar("Result")
MAX_BACK_OFF = 1024  # slots
STRIPE_BYTES = 256_000
_FORGIVEN_AFTER = 100  # slots without a failure
_KEPT_THROUGH = 2  # failures in a row, after which a plugin is made anew
_SLOW_STREAK = 4  # being too slow counts as this many failures, so it rests for 16 slots
_LEAST_DEBT = 2.0  # seconds that a plugin may fall behind, however short the period
_NEGLIGIBLE = 0.001  # seconds for a call, which fit several times in the shortest period
_LONGEST_CAUSE = 300  # characters


class Host:
    """A stream's plugins. With `timed`, one that cannot keep up with the period is benched."""

    def __init__(
        self,
        stream: Stream,
        notice: Callable[..., None],
        watch: Watch | None,
        benched: Mapping[str, str],
        timed: bool,
    ) -> None:
        self.stream = stream
        self.notice = notice
        self.watch = watch
        self.benched = benched
        self.timed = timed
        self.width = 0
        """How many columns the window has."""
        self.plugins: list[Hosted] = []

    def add(
        self, ref: PluginRef, kind: str, wrap: Callable[[Any], Any] = lambda plugin: plugin
    ) -> "Hosted":
        label = f"{self.stream.name}/{kind}/{ref.name or ref.use}"
        if taken := sum(each.label.partition("#")[0] == label for each in self.plugins):
            label += f"#{taken + 1}"
        hosted = Hosted(self, label, ref, kind, wrap)
        self.plugins.append(hosted)
        return hosted

    def begin_slot(self, width: int) -> None:
        resized = width != self.width
        self.width = width
        for hosted in self.plugins:
            if resized or hosted.debt or hosted.report.error:
                hosted.begin_slot()

    def restart(self) -> None:
        """Make the plugins anew, since what they remember of slots no longer holds."""
        for hosted in self.plugins:
            if not hosted.report.benched and hosted.report.kind != "decoder":
                hosted.create()

    def narrow(self, width: int, slot: int) -> None:
        self.width = width
        for hosted in self.plugins:
            if hosted.report.kind != "decoder":
                hosted.narrow(slot)

    def forget(self, columns: list[int]) -> None:
        for hosted in self.plugins:
            hosted.forget(columns)


class Hosted:
    """One plugin."""

    def __init__(
        self, host: Host, label: str, ref: PluginRef, kind: str, wrap: Callable[[Any], Any]
    ) -> None:
        self.label = label
        self.ref = ref
        self.name = ref.name or ref.use
        self.report = PluginReport(label, kind, self.name)
        self.plugin: Any = None
        self.digest = 0
        """Of the state that `save` last gave, whatever its slot."""
        self._host = host
        self._wrap = wrap
        self._layers: list[Plugin] = []
        """The plugin, and the host's wrappers around it, outermost first."""
        self._width = 0
        self._streak = 0
        """Failures in a row."""
        self._calm = 0
        """Slots since the last failure."""
        self._resting: float = 0
        """Slots until it is tried again."""
        self.debt = 0.0
        """Seconds that it has taken beyond its share."""
        if label in host.benched:
            self.report.benched = True
            self.report.error = host.benched[label]
            self.report.failures = 1
            self._resting = inf
        else:
            self.create()

    def create(self) -> None:
        self.report.benched = False
        self.plugin = None
        self._layers = []
        self._width = 0
        self.call(self._instantiate)

    def _instantiate(self) -> None:
        self.plugin = self._wrap(registry.create(self.ref, self.report.kind, self._host.stream))
        layer = self.plugin
        while isinstance(layer, Plugin):
            self._layers.append(layer)
            layer = layer.inner if isinstance(layer, Calibrated | Aligned) else None
        self._fit()

    def _fit(self) -> None:
        self._width = self._host.width
        for layer in self._layers:
            layer.memory.resize(self._width)

    def call(self, work: Callable[..., Result], *arguments: Any) -> Result | None:
        """Do `work`, which runs the plugin's code and checks what comes back."""
        if self.report.benched:
            return None
        try:
            return self.timed(work, *arguments)
        except PluginFailed as failure:
            self.bench(str(failure))
            return None

    def timed(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Do `work`. Whatever it raises becomes the cause of a `PluginFailed`."""
        self.report.calls += 1
        watch = self._host.watch
        if watch:
            watch.enter(self.label)
        try:
            return work(*arguments)
        except BaseException as error:
            # Offline, this is the user's Ctrl-C. The daemon's worker ignores that signal.
            if isinstance(error, KeyboardInterrupt) and not watch:
                raise
            raise PluginFailed(describe(error)) from error
        finally:
            if watch:
                spent = watch.leave()
                self.report.seconds += spent
                if spent > self.report.slowest:
                    self.report.slowest = spent
                if spent > _NEGLIGIBLE:
                    self.debt += spent

    def bench(self, cause: str) -> None:
        self._resting = min(2**self._streak, MAX_BACK_OFF)
        self._streak += 1
        self.debt = 0.0
        self.report.benched = True
        self.note_failure(cause)
        self._host.notice(
            "error", "plugin failed", plugin=self.label, cause=cause, retry_slots=self._resting
        )

    def note_failure(self, cause: str) -> None:
        self._calm = 0
        self.report.error = cause
        self.report.failures += 1

    def release(self) -> None:
        if self.plugin is None or self._streak > _KEPT_THROUGH:
            self.create()
        self.report.benched = self.report.benched and self.plugin is None
        if self._width != self._host.width:
            self.call(self._fit)

    def begin_slot(self) -> None:
        period = self._host.stream.period
        if self.report.benched:
            self._resting -= 1
            if self._resting <= 0:
                self.release()
        elif self.debt and self._is_too_slow(period):
            self._streak = max(self._streak, _SLOW_STREAK)
            self.bench(f"too slow for a period of {Duration(period)}")
        else:
            self._calm += 1
            if self._calm >= _FORGIVEN_AFTER and self.report.failures:
                self._streak = 0
                self.report.error = None
        if self.debt:
            # A plugin may use half of each period on average. Its import is not counted.
            self.debt = max(0.0, self.debt - period / 2) if self.report.calls > 1 else 0.0
        if self._width != self._host.width:
            self.call(self._fit)

    def _is_too_slow(self, period: float) -> bool:
        behind = self.debt > max(2 * period, _LEAST_DEBT)
        return behind and self._host.timed and self.report.kind != "decoder"

    def forget(self, columns: list[int]) -> None:
        for layer in self._layers:
            layer.memory.forget([column for column in columns if column < self._width])

    def narrow(self, slot: int) -> None:
        """The window has fewer columns. A plugin's own arrays shrink only if it is made anew."""
        if self.report.benched:
            self.plugin = None
            self._layers = []
            return
        for layer in self._layers:
            layer.memory.truncate(self._host.width)
        stripes = range(max(1, ceil(self._host.width / self.stripe_width)))
        saved = [self.save(stripe, slot) for stripe in stripes]
        self.create()
        for packed in filter(None, saved):
            self.load(packed)

    @property
    def stripe_width(self) -> int:
        """How many series are stored together. A large model in one piece would double memory."""
        each = sum(layer.memory.bytes_per_series for layer in self._layers)
        return max(1, STRIPE_BYTES // max(1, each))

    def save(self, stripe: int, slot: int) -> bytes | None:
        """Part of the plugin's state, with its settings. Stripe 0 has what its `save` gives."""
        return self.call(self._pack, stripe * self.stripe_width, slot)

    def _pack(self, first: int, slot: int) -> bytes | None:
        columns = slice(first, first + self.stripe_width)
        layers = []
        for layer in self._layers:
            memory = {name: array[columns] for name, array in layer.memory.arrays().items()}
            layers.append((memory, {} if first else dict(layer.save())))
        if not any(memory or own for memory, own in layers):
            return None
        content = arrays.pack(layers)
        self.digest = hash(content)
        return arrays.pack((self.ref.to_bytes(), slot, first, msgspec.Raw(content)))

    def load(self, packed: bytes) -> tuple[int, range] | None:
        """Take back a stripe. Gives the slot at which it was saved and its columns, if of use."""
        if self.report.benched:
            return 0, range(0)
        return self.take_back(lambda: self._unpack(packed))

    def take_back(self, load: Callable[[], Result]) -> Result | None:
        """Load stored state. A plugin that cannot starts afresh."""
        try:
            return self.timed(load)
        except PluginFailed as failure:
            self._host.notice(
                "warning", "plugin state discarded", plugin=self.label, cause=str(failure)
            )
            self.create()
            return None

    def _unpack(self, packed: bytes) -> tuple[int, range] | None:
        settings, slot, first, layers = arrays.unpack(packed)
        # Read and written again, since a later version may add keys with defaults.
        same = PluginRef.from_bytes(settings).to_bytes() == self.ref.to_bytes()
        if not same or len(layers) != len(self._layers) or first >= max(self._host.width, 1):
            return None
        self._fit()
        fitting = True
        for layer, (memory, own) in zip(self._layers, layers, strict=True):
            fitting &= layer.memory.restore(memory, first)
            layer.memory.truncate(self._host.width)
            if own:
                layer.load(own)
        return (slot, range(first, first + self.stripe_width)) if fitting else None

    def snapshot(self) -> PluginReport:
        return msgspec.structs.replace(self.report)


class PluginFailed(Exception):
    """A plugin raised. The message says what and where."""


def describe(error: BaseException) -> str:
    """One line, with the place where the plugin failed."""
    if isinstance(error, UserError):
        return str(error)
    frames = [each for each in extract_tb(error.__traceback__) if "/numpy/" not in each.filename]
    place = f" ({frames[-1].filename.rpartition('/')[2]}:{frames[-1].lineno})" if frames else ""
    cause = f"{type(error).__name__}: {error}"[:_LONGEST_CAUSE]
    return cause.encode(errors="replace").decode() + place
