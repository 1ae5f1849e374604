"""Cleans stored input again.

Input is stored in the order of its arrival, and a backlog may come weeks late. So it is first
decoded and placed in time, then sorted on disk, and only then given to an engine of its own. That
engine starts a window early, to learn, and runs on past the end, so that gaps close. The last
version of each slot waits on disk until no reading is likely to change it. Then, about a day at a
time, the slots are compared with the history's, and those that differ are published.
"""

import math
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import msgspec
from msgspec.structs import replace

from sensorgate.config import Config, StreamConfig
from sensorgate.contracts.exchange import Record
from sensorgate.contracts.files import scratch_database
from sensorgate.engine import Engine, Placed
from sensorgate.history import views
from sensorgate.history.annotations import read_annotations
from sensorgate.history.outcome import Outcome
from sensorgate.history.pinning import Pinning
from sensorgate.history.placing import Placing
from sensorgate.history.reader import History, InputPart
from sensorgate.history.resend import Progress
from sensorgate.history.spans import DAY, INSTANT, Span
from sensorgate.history.tasks import Task, longest_aggregate, reach

_SLOTS_A_STRETCH = 1440
"""How many slots are compared at once, and at most done again after a restart."""
_READINGS_A_STEP = 200
_TOTALS_LAST = 31 * DAY
"""How far back the value is sought from which a derived total carries on."""
_decode = msgspec.msgpack.Decoder(Placed).decode


def reclean(config: Config, task: Task, epoch: str, known: Sequence[Record]) -> Iterator[Progress]:
    """`known` are the live engine's records, for what devices have said of themselves."""
    assert task.through is not None
    stream = config.streams[task.stream]
    config = replace(config, streams={task.stream: stream})
    start = task.start if task.cause == "command" else task.start - reach(stream)
    if task.reached is not None:
        start = max(start, task.reached - reach(stream))
    span = Span(start, task.through)
    lead = max(stream.window * stream.period, reach(stream) + longest_aggregate(stream))
    needed = Span(span.start - lead, span.end + max(reach(stream), longest_aggregate(stream)))

    engine = Engine(config, epoch=epoch, replaying=True, known=known)
    engine.annotate(read_annotations(config.state_dir), announce=False)
    with scratch_database() as scratch:
        outcome = Outcome(scratch, config, task, epoch, span)
        pinning = Pinning(config, task.stream)
        sorting = _Sorting(scratch, needed)
        stretch = _SLOTS_A_STRETCH * stream.period
        stretch_ends = math.inf
        for readings in _in_time_order(sorting, Placing(config, task.stream, known), config, task):
            yield Progress([])
            if not readings:
                continue
            if stretch_ends == math.inf:
                engine.continue_totals(task.stream, _totals(config, task.stream, readings[0].time))
                stretch_ends = max(readings[0].time, span.start) + stretch
            for reading in readings:
                pinning.pin(reading)
                engine.take(reading)
            outcome.add(engine.drain())
            settled = readings[-1].time - reach(stream)
            if stretch_ends <= settled < span.end:
                yield from outcome.publish(settled)
                stretch_ends = settled + stretch
        if math.isfinite(span.end):
            engine.advance(span.end + stream.closing_delay)
        engine.finish()
        outcome.add(engine.drain())
        yield from outcome.publish(span.end)


class _Sorting:
    """Holds the readings of a span on disk, until they are asked for in time order."""

    def __init__(self, scratch: sqlite3.Connection, span: Span) -> None:
        self._scratch = scratch
        self.span = span
        scratch.execute("CREATE TABLE placed (time REAL, reading BLOB)")
        scratch.execute("CREATE INDEX placed_by_time ON placed (time)")

    def add(self, readings: Iterable[Placed]) -> None:
        wanted = (each for each in readings if self.span.holds(each.time))
        rows = ((each.time, msgspec.msgpack.encode(each)) for each in wanted)
        self._scratch.executemany("INSERT INTO placed VALUES (?, ?)", rows)

    def take(self, before: float) -> Iterator[list[Placed]]:
        query = "SELECT reading FROM placed WHERE time < ? ORDER BY time, rowid"
        ready = self._scratch.execute(query, [before])
        while some := ready.fetchmany(_READINGS_A_STEP):
            yield [_decode(data) for (data,) in some]
        self._scratch.execute("DELETE FROM placed WHERE time < ?", [before])


def _in_time_order(
    sorting: _Sorting, placing: Placing, config: Config, task: Task
) -> Iterator[list[Placed]]:
    """A few at a time, or none. Each waits until no input that is left can be earlier."""
    # Today's settings may put a reading elsewhere than those it came under, as a time zone does.
    doubt = DAY if task.cause == "command" else 0
    with History(config.state_dir) as history:
        parts = history.input_parts(task.stream)
    stream = config.streams[task.stream]
    spans = [_possible_times(part, stream, task).wider(doubt) for part in parts]
    wanted = [span.meets(sorting.span) for span in spans]
    # The part before each comes too: what is known of a clock, or of a silence, may begin there.
    chosen = [index for index in range(len(parts)) if any(wanted[index : index + 2])]
    firsts = [spans[index].start if wanted[index] else math.inf for index in chosen]
    earliest_from = list(accumulate(reversed(firsts), min))[::-1]
    unplaced = 0
    for position, index in enumerate(chosen):
        with History(config.state_dir) as history:
            source = history.input(parts[index])
        sorting.add(placing.place(source))
        yield []
        yield from sorting.take(earliest_from[unplaced])
        # The last readings of a part come only with the next, as their slots close.
        if not (placing.in_backlog or source.imported):
            unplaced = position
    sorting.add(placing.finish())
    yield from sorting.take(math.inf)


def _totals(config: Config, stream: str, before: float) -> dict[tuple[str, str], float]:
    """The last stored value of each derived field, for those that add up their past."""
    totals = {}
    with History(config.state_dir) as history:
        for each in history.series(stream):
            if each.field in config.streams[stream].derived_of(each.node):
                last = min(each.last, before - INSTANT)
                span = Span(last - _TOTALS_LAST, last)
                for row in views.rows(history, stream, each.node, each.field, span):
                    if views.is_number(row.value):
                        totals[each.node, each.field] = row.value
    return totals


def _possible_times(part: InputPart, stream: StreamConfig, task: Task) -> Span:
    """Of the readings in some input, where what was once rejected may now give some too."""
    if stream.clock == "data":
        return part.readings or (Span() if task.cause == "command" else part.arrived)
    return part.arrived.joined(part.readings or part.arrived)
