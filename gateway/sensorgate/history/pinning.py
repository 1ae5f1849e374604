"""Keeps the readings of a reclean in the slots that they already have.

A sensor that reports near the half period may be given the slot before or the slot after, and keeps
to whichever it got first. A reclean that starts in the middle could choose the other, which would
repeat a reading at one end of its span and lose one at the other. So a reading that the history
knows by its time goes where it is stored. Others of the node's at the same phase follow it.
"""

from array import array
from bisect import bisect_left
from collections import defaultdict

from sensorgate.config import Config
from sensorgate.engine import Placed
from sensorgate.history.blocks import MADE, MICROS, OBSERVED
from sensorgate.history.reader import History
from sensorgate.history.settings import Settings
from sensorgate.history.spans import NEVER, Span

_SLOTS_HELD = 1440
_SAME_TIME = 0.002  # seconds; arrivals are stored to the millisecond
_SAME_PHASE = 0.25  # periods


class Pinning:
    def __init__(self, config: Config, stream: str) -> None:
        self._config = config
        self._stream = stream
        self._period = float(config.streams[stream].period)
        self._span = NEVER
        self._times: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        """For each node, when the reading in each of its stored slots was taken."""
        self._slots: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
        self._moves: dict[str, tuple[float, int]] = {}
        """Of each node's last known reading: its offset from the slot it got, and its move."""

    def pin(self, reading: Placed) -> None:
        """Give it readings in time order."""
        if reading.slot is None:
            return
        if not self._span.holds(reading.time):
            self._load(Span(reading.time, reading.time + _SLOTS_HELD * self._period))
        offset = reading.time / self._period - reading.slot
        times = self._times[reading.node]
        index = bisect_left(times, reading.time - _SAME_TIME)
        if index < len(times) and times[index] <= reading.time + _SAME_TIME:
            self._moves[reading.node] = offset, self._slots[reading.node][index] - reading.slot
        known_offset, move = self._moves.get(reading.node, (offset, 0))
        if abs(offset - known_offset) < _SAME_PHASE and abs(offset - move) < 1:
            reading.slot += move

    def _load(self, span: Span) -> None:
        self._span = span
        self._times.clear()
        self._slots.clear()
        with History(self._config.state_dir) as history:
            other_rules = placed_otherwise(history, self._config, self._stream)
            for node in dict.fromkeys(each.node for each in history.series(self._stream)):
                for block in history.blocks(self._stream, node, span.wider(self._period)):
                    columns = block.times, block.column(OBSERVED), block.column(MADE)
                    for time, after, key in zip(*columns, strict=True):
                        if after is not None and key not in other_rules:
                            self._times[node].append((time + after) / MICROS)
                            self._slots[node].append(round(time / MICROS / self._period))


def placed_otherwise(history: History, config: Config, stream: str) -> set[int]:
    """The keys of the stored settings that would put input elsewhere than today's."""
    today = Settings.of(config).placing(stream)
    return {key for key, each in history.settings().items() if each.placing(stream) != today}
