"""Finds the excursions that late or revised readings bring to light.

The slots around such readings are gone through again. An excursion that is over, and that nobody
was told of, is logged as late. One that still lasts becomes the alarm's current one.
"""

from sensorgate.config.alarms import AlarmConfig
from sensorgate.engine.stages.alarms.board import AlarmBoard, Watch
from sensorgate.engine.stages.alarms.readings import real_samples
from sensorgate.engine.stages.alarms.tracking import Excursion, follow
from sensorgate.engine.state.shared import State


def look_back(state: State, alarm: AlarmConfig, watch: Watch, column: int, slots: set[int]) -> None:
    board = state.shared(AlarmBoard)
    news: dict[float, int] = {}
    for slot in sorted(slots):
        for time, value in real_samples(state, slot, column):
            if not alarm.is_beyond(value):
                _interrupt(board, watch, time)
            elif not watch.knows(time):
                news[time] = slot
    if not news:
        return
    for excursion in _excursions(state, alarm, column, min(news.values())):
        if not any(map(excursion.covers, news)):
            continue
        if excursion.cleared is None and watch.calm < excursion.since:
            _adopt(board, watch, excursion)
            continue
        if excursion.raised is None:
            continue
        if excursion.cleared is None:  # by a reading that is still waiting for its slot
            excursion.cleared = max(watch.calm, excursion.raised)
        if not watch.knows_of(excursion):
            board.add_late(watch, excursion)


def _interrupt(board: AlarmBoard, watch: Watch, time: float) -> None:
    """A calm reading shows that a pending excursion has not lasted as long as it seemed."""
    watch.calm = max(watch.calm, time)
    if watch.current is None or watch.is_raised or time < watch.current.since:
        return
    if time < watch.latest:
        watch.current.since = watch.latest
        board.store(watch)
    else:
        board.end(watch, time)


def _excursions(state: State, alarm: AlarmConfig, column: int, slot: int) -> list[Excursion]:
    """Those that reach into this slot or a later one. The last may be open."""
    first = slot - 1
    while first > state.window.oldest:
        if any(alarm.is_clear(value) for _, value in real_samples(state, first, column)):
            break
        first -= 1
    found = []
    excursion = None
    for each in range(first, state.window.newest + 1):
        for time, value in real_samples(state, each, column):
            excursion = follow(alarm, excursion, time, value)
            if excursion is not None and excursion.cleared is not None:
                found.append(excursion)
                excursion = None
    return found if excursion is None else [*found, excursion]


def _adopt(board: AlarmBoard, watch: Watch, excursion: Excursion) -> None:
    if watch.is_raised:
        return
    watch.current = excursion
    if watch.is_raised:
        board.tell_raised(watch)
    else:
        board.store(watch)
