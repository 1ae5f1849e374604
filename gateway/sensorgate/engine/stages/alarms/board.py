"""The state of each node's alarms, how it is stored, and the events that tell of it."""

from collections.abc import Iterator
from itertools import count
from math import inf

import msgspec
from msgspec import Struct

from sensorgate.config.alarms import AlarmConfig
from sensorgate.contracts.exchange import AlarmReport, StreamReport
from sensorgate.contracts.times import format_time
from sensorgate.engine.part import Evicted, Shelf
from sensorgate.engine.stages.alarms.readings import identity_of
from sensorgate.engine.stages.alarms.tracking import Excursion
from sensorgate.engine.stages.base import Stage
from sensorgate.engine.stages.events import log_event
from sensorgate.engine.state.shared import State

_REMEMBERED = 64  # excursions of one alarm, by which a late reading is known to be no news


class Watch(Struct):
    """One alarm of one node."""

    node: str
    name: str
    field: str | None
    condition: str
    silence: bool
    number: int
    """Of its record."""
    latest: float = -inf
    """The time of the latest reading that it has judged. The stored one may be older."""
    calm: float = -inf
    """The same, of the latest that did not meet the condition."""
    current: Excursion | None = None
    ended: list[Excursion] = msgspec.field(default_factory=list)
    forgotten: float = -inf
    """`ended` may lack excursions up to this time."""
    untold: list[Excursion] = msgspec.field(default_factory=list)
    """Found in late readings. They wait, so that the log never says `cleared` of a raised alarm."""

    @property
    def is_raised(self) -> bool:
        return self.current is not None and self.current.raised is not None

    def knows(self, time: float) -> bool:
        """Whether this time lies in an excursion that has been raised."""
        return time <= self.forgotten or any(each.covers(time) for each in self._told)

    def knows_of(self, excursion: Excursion) -> bool:
        """Whether any part of this excursion does."""
        overlaps = any(excursion.covers(each.since) for each in self._told)
        return overlaps or self.knows(excursion.since)

    @property
    def _told(self) -> list[Excursion]:
        return [*self.ended, self.current] if self.current and self.is_raised else self.ended


class AlarmBoard:
    def __init__(self, state: State) -> None:
        self._state = state
        self.shelf = Shelf("alarms")
        self._watches: dict[str, list[tuple[AlarmConfig, Watch]]] = {}
        self._numbers = count()

    def __iter__(self) -> Iterator[tuple[AlarmConfig, Watch]]:
        for watches in self._watches.values():
            yield from watches

    def of(self, node: str) -> list[tuple[AlarmConfig, Watch]]:
        if node not in self._watches:
            self._watches[node] = [
                (alarm, self._new_watch(node, name, alarm))
                for name, alarm in self._state.config.alarms_of(node).items()
            ]
        return self._watches[node]

    def _new_watch(self, node: str, name: str, alarm: AlarmConfig) -> Watch:
        silence = alarm.silent is not None
        return Watch(node, name, alarm.field, alarm.condition, silence, next(self._numbers))

    def is_raised(self, node: str, name: str) -> bool:
        watches = self._watches.get(node, ())
        return any(watch.name == name and watch.is_raised for _, watch in watches)

    def store(self, watch: Watch) -> None:
        self.shelf.put(watch.number, msgspec.msgpack.encode(watch))

    def load(self) -> None:
        """Take back the stored watches, and clear the alarms that the configuration has lost."""
        config = self._state.config
        stored = [
            msgspec.msgpack.decode(self.shelf.get(number) or b"", type=Watch)
            for number in self.shelf
        ]
        self._watches = {}
        self._numbers = count(max(self.shelf, default=-1) + 1)
        for watch in stored:
            watches = [] if config.ignores(watch.node) else self.of(watch.node)
            for at, (alarm, new) in enumerate(watches):
                if (new.name, new.field, new.silence) == (watch.name, watch.field, watch.silence):
                    watch.condition = new.condition
                    watches[at] = alarm, watch
                    break
            else:
                self.remove(watch)

    def remove(self, watch: Watch) -> None:
        now = self._state.window.newest * self._state.period
        self.end(watch, now, "no longer configured")
        self.shelf.discard(watch.number)

    def forget(self, nodes: list[str]) -> None:
        """A dead sensor's alarm stays raised, for as many nodes as the stream may have series."""
        named = self._state.config.named_nodes()
        for node in nodes:
            watches = [watch for _, watch in self._watches.get(node, ())]
            raised = any(watch.is_raised for watch in watches)
            if node in named or (raised and len(self._watches) <= self._state.limits.series):
                continue
            self._watches.pop(node, None)
            for watch in watches:
                self.shelf.discard(watch.number)

    # Events

    def tell_raised(self, watch: Watch) -> None:
        assert watch.current is not None
        self._log(watch, watch.current, "raised")
        self.store(watch)

    def end(self, watch: Watch, time: float, reason: str | None = None) -> None:
        """End the current excursion. If it was raised, it is cleared."""
        excursion = watch.current
        watch.current = None
        if excursion is not None and excursion.raised is not None:
            excursion.cleared = max(time, excursion.raised)
            self._log(watch, excursion, "cleared", reason)
            self._remember(watch, excursion)
            self._tell_late(watch)
        self.store(watch)

    def add_late(self, watch: Watch, excursion: Excursion) -> None:
        """An excursion that was over before its readings came."""
        self._remember(watch, excursion)
        watch.untold = [*watch.untold, excursion][-_REMEMBERED:]
        if not watch.is_raised:
            self._tell_late(watch)
        self.store(watch)

    def _remember(self, watch: Watch, excursion: Excursion) -> None:
        oldest = (self._state.window.oldest - 1) * self._state.period
        watch.ended = [each for each in watch.ended if (each.cleared or inf) >= oldest]
        watch.ended.append(excursion)
        if len(watch.ended) > _REMEMBERED:
            watch.forgotten = max(watch.forgotten, watch.ended.pop(0).cleared or -inf)

    def _tell_late(self, watch: Watch) -> None:
        for excursion in watch.untold:
            self._log(watch, excursion, "raised", late=True)
            self._log(watch, excursion, "cleared", late=True)
        watch.untold = []

    def _log(
        self,
        watch: Watch,
        excursion: Excursion,
        state: str,
        reason: str | None = None,
        late: bool = False,
    ) -> None:
        raised = state == "raised"
        time = excursion.raised if raised else excursion.cleared
        assert time is not None
        log_event(
            self._state,
            time,
            watch.node,
            type="alarm",
            name=watch.name,
            state=state,
            field=watch.field,
            value=excursion.value if raised else excursion.final,
            unit=self._unit(watch),
            condition=watch.condition,
            since=format_time(round(excursion.since, 3)),
            peak=None if raised else excursion.peak,
            reason=reason,
            late=late or None,
            message=self.sentence(watch, excursion, state, reason),
        )

    def sentence(
        self, watch: Watch, excursion: Excursion, state: str, reason: str | None = None
    ) -> str:
        value = excursion.value if state == "raised" else excursion.final
        details = []
        if value is not None:
            shown = str(value).lower() if isinstance(value, bool) else value
            details.append(f"{watch.field} is {shown} {self._unit(watch) or ''}".rstrip())
        if state == "raised" and not watch.condition.startswith("equals"):
            details.append(watch.condition)
        head = f"{watch.node}: {watch.name} {state}"
        return ": ".join(filter(None, [head, reason or ", ".join(details)]))

    def _unit(self, watch: Watch) -> str | None:
        node = self._state.roster.nodes.get(watch.node)
        if watch.silence or node is None or watch.field not in node.columns:
            return None
        return identity_of(self._state, node.columns[watch.field]).unit


class KeepingAlarms(Stage):
    """Every stream has this one, since an alarm that is removed while raised must be cleared."""

    name = "alarms"
    lasting = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._board = state.shared(AlarmBoard)
        self.shelves = (self._board.shelf,)

    def restored(self) -> None:
        self._board.load()

    def removed(self) -> None:
        for _, watch in self._board:
            self._board.remove(watch)

    def forget(self, evicted: Evicted) -> None:
        self._board.forget([node.name for node in evicted.nodes])

    def report(self, report: StreamReport) -> None:
        for _, watch in self._board:
            if watch.current and watch.current.raised is not None:
                message = self._board.sentence(watch, watch.current, "raised")
                raised = AlarmReport(watch.node, watch.name, watch.current.raised, message)
                report.alarms.append(raised)
