"""Raises the alarms that no reading raises: silence, and a state that is held for long enough."""

from math import inf

from sensorgate.api import Kind
from sensorgate.config.alarms import AlarmConfig
from sensorgate.engine.stages.alarms.board import AlarmBoard, Watch
from sensorgate.engine.stages.alarms.tracking import Excursion
from sensorgate.engine.stages.annotations.book import Book
from sensorgate.engine.stages.annotations.verdicts import ANNOTATED
from sensorgate.engine.state.shared import State

_GRACE = 3, 60.0  # periods and seconds after a start, in which sensors get a chance to report
_MOMENT = 0.001  # seconds; a reading that comes just at its deadline is in time


class Timers:
    def __init__(self, state: State) -> None:
        self._state = state
        self._board = state.shared(AlarmBoard)
        self._book = state.shared(Book)
        self._started: float | None = None
        """Since when the gateway has been listening."""
        self._grace = max(_GRACE[0] * state.period, _GRACE[1])
        self.wake_at_once()

    def wake_at_once(self) -> None:
        self._state.wake_at = -inf

    def restart(self) -> None:
        self._started = None
        self.wake_at_once()

    def restored(self) -> None:
        """When each node was last heard is not stored with its alarms, to spare the disk."""
        state = self._state
        heard = state.heard.series
        for node in state.roster.nodes.values():
            for alarm, watch in self._board.of(node.name):
                slots = [
                    (heard.latest if state.traits.wordy[column] else heard.known).item(column)
                    for name, column in node.columns.items()
                    if alarm.field in (None, name)
                ]
                if watch.silence and slots and max(slots) > 0:
                    watch.latest = max(watch.latest, max(slots) * state.period)

    def rewind(self, seconds: float) -> None:
        for _, watch in self._board:
            watch.latest = -inf
            watch.calm = -inf
            watch.ended = []
            watch.forgotten = -inf
            if excursion := watch.current:
                excursion.since -= seconds
                if excursion.raised is not None:
                    excursion.raised -= seconds
                self._board.store(watch)
        self.restart()

    def wake(self, now: float) -> None:
        if self._started is None:
            self._started = now
            for name in self._state.config.named_nodes():
                self._board.of(name)
        for alarm, watch in self._board:
            self._drop_if_annotated(watch, now)
            if not watch.silence:
                self.raise_if_held(alarm, watch, now)
            elif self._is_expected(watch):
                self._raise_if_silent(alarm, watch, now)
            else:
                continue  # until it is heard again
            self._state.wake_at = min(self._state.wake_at, self._deadline(alarm, watch))

    def schedule(self, alarm: AlarmConfig, watch: Watch) -> None:
        state = self._state
        deadline = self._deadline(alarm, watch)
        if watch.latest < state.window.newest * state.period:
            # A device is sending its backlog, and the next reading may be about to come.
            next_close = (state.window.newest + 1) * state.period + state.config.closing_delay
            deadline = max(deadline, next_close)
        state.wake_at = min(state.wake_at, deadline)

    def heard(self, alarm: AlarmConfig, watch: Watch, time: float) -> None:
        """A reading for an alarm of silence. One that is itself too old ends nothing."""
        state = self._state
        watch.latest = time
        if watch.is_raised and time + (alarm.silent or 0) > state.window.newest * state.period:
            self._board.end(watch, time)
        self.schedule(alarm, watch)

    def raise_if_held(self, alarm: AlarmConfig, watch: Watch, now: float) -> None:
        if watch.current and (deadline := self._deadline(alarm, watch)) <= now:
            watch.current.raised = deadline - _MOMENT
            self._board.tell_raised(watch)

    def _raise_if_silent(self, alarm: AlarmConfig, watch: Watch, now: float) -> None:
        deadline = self._deadline(alarm, watch)
        if deadline <= now and self._started is not None:
            since = self._started if watch.latest == -inf else watch.latest
            watch.current = Excursion(since, None, raised=deadline - _MOMENT)
            self._board.tell_raised(watch)

    def _deadline(self, alarm: AlarmConfig, watch: Watch) -> float:
        """When the alarm is raised if no reading comes."""
        if watch.is_raised:
            return inf
        if alarm.silent is not None:
            return self._silence_deadline(watch, alarm.silent) + _MOMENT
        if watch.current is None:
            return inf
        deadline = watch.current.since + (alarm.lasting or 0)
        deadline = max(deadline, self._excused(watch, deadline, deadline))
        return deadline + _MOMENT if deadline <= watch.latest + self._holds_for(watch) else inf

    def _silence_deadline(self, watch: Watch, silent: float) -> float:
        if self._started is None:
            return inf
        since = self._started if watch.latest == -inf else watch.latest
        deadline = max(since + silent, self._started + min(silent, self._grace))
        while (excused := self._excused(watch, since, deadline)) > since:
            since = excused
            deadline = max(deadline, since + silent)
        return deadline

    def _excused(self, watch: Watch, start: float, end: float) -> float:
        return self._book.excused_until(watch.node, watch.field, start, end)

    def _is_expected(self, watch: Watch) -> bool:
        """Whether the node ought to send this: it has done so, or the configuration says so."""
        state = self._state
        own = state.config.nodes.get(watch.node)
        if own is not None and (watch.field is None or watch.name in own.alarms):
            return True
        node = state.roster.nodes.get(watch.node)
        if node is None or not (watch.field is None or watch.field in node.columns):
            return False
        return state.is_settled(node.index)  # a passer-by is not missed

    def _holds_for(self, watch: Watch) -> float:
        """The seconds for which the series' latest reading stands, if silence means "unchanged"."""
        state = self._state
        node = state.roster.nodes.get(watch.node)
        if node is None or watch.field not in node.columns:
            return 0.0
        column = node.columns[watch.field]
        columns = state.layout.columns
        if columns.on_change[column] or columns.kind[column] == Kind.STATE:
            return float(state.layout.gap[column] * state.period)
        return 0.0

    def _drop_if_annotated(self, watch: Watch, now: float) -> None:
        """The readings that raised it have turned out to be bad."""
        if watch.current is None:
            return
        began = watch.current.since if watch.current.raised is None else watch.current.raised
        times = [began] if watch.silence else [began, watch.latest]
        if all(self._book.covering("bad", watch.node, watch.field, time) for time in times):
            self._board.end(watch, now, ANNOTATED)
