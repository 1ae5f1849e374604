"""Warns, once, if the sensors plainly report at another rate than the stream's period."""

from statistics import median

from sensorgate.contracts.units import Duration
from sensorgate.engine.state.shared import State

_FIRST_CHECK = 5  # slots
_CHECK_EVERY = 64
_FEWEST_INTERVALS = 8
_MOST_INTERVALS = 400
_SAME_REPORT = 0.02  # periods
_FITTING = 0.45, 2.2  # periods between reports
_MOST_CREDIT = 32  # good checks, each of which excuses a bad one: a spell of losses is no misfit


class Rhythm:
    def __init__(self, state: State) -> None:
        self._state = state
        self._intervals: list[float] = []
        self._closed = 0
        self._credit = 0

    def add(self, interval: float) -> None:
        """The time between two reports on one topic, in periods."""
        if interval > _SAME_REPORT and len(self._intervals) < _MOST_INTERVALS:
            self._intervals.append(interval)

    def slot_closed(self) -> None:
        self._closed += 1
        if self._closed == _FIRST_CHECK or self._closed % _CHECK_EVERY == 0:
            self.check()

    def check(self) -> None:
        if len(self._intervals) < _FEWEST_INTERVALS or self._credit < 0:
            return
        usual = median(self._intervals)
        self._intervals = []
        fits = _FITTING[0] < usual < _FITTING[1]
        self._credit = min(self._credit + (1 if fits else -1), _MOST_CREDIT)
        if self._credit < 0:
            state = self._state
            state.output.notice(
                "warning",
                "the period does not fit the sensors",
                stream=state.name,
                period=str(state.config.period),
                sensors_report_every=str(Duration(float(f"{usual * state.period:.2g}"))),
            )
