"""Brings Home Assistant's statistics into line with the ledger."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean

from sensorgate import api
from sensorgate_plugins.sinks._homeassistant import totals
from sensorgate_plugins.sinks._homeassistant.ledger import HOUR, REACH, Due, Hours, Ledger, Row
from sensorgate_plugins.sinks._homeassistant.recorder import Recorder, Statistic, agree

Convert = Callable[[float], float]

_LONGEST_TURN = 20.0  # seconds; the host takes a long write for a hang. The rest stays due.


def mend(recorder: Recorder, ledger: Ledger, waiting: list[Due]) -> None:
    until = recorder.compiled_until()
    deadline = time.monotonic() + _LONGEST_TURN
    for due in waiting:
        if due.start < until and time.monotonic() < deadline:
            compiled = due._replace(end=min(due.end, until))
            _mend_node(recorder, ledger, compiled, until)
            ledger.settle(compiled)


def _mend_node(recorder: Recorder, ledger: Ledger, due: Due, until: int) -> None:
    wanted = [
        (field, statistic, convert)
        for field, unit in due.node.units.items()
        if (statistic := recorder.statistic(due.node, field))
        and (convert := _converter(unit, statistic.unit))
    ]
    if not wanted:
        return
    rows = _rows_around(ledger, due, {field for field, each, _ in wanted if each.has_sum})
    for field, statistic, convert in wanted:
        if statistic.has_sum:
            points = totals.points_of(rows, field, convert)
            _mend_total(recorder, statistic, points, due.start, until)
        elif hours := _means(rows, field, convert, due):
            recorder.write(statistic, hours)


def _mend_total(
    recorder: Recorder, statistic: Statistic, points: list[totals.Point], changed: int, until: int
) -> None:
    if not points:
        return
    stored = recorder.read(statistic, points[0].time - HOUR, points[-1].time)
    plan = totals.plan(points, stored, changed, until)
    if plan.shift:
        recorder.shift_sums(statistic, plan.shift_from, plan.shift)
    if not agree(plan.hours, stored):
        recorder.write(statistic, plan.hours)


def _converter(unit: str | None, to: str | None) -> Convert | None:
    """Home Assistant may keep a statistic in another unit, such as °F for a reading in °C."""
    if unit == to:
        return float
    convert = partial(api.convert, unit=unit or "", to=to or "")
    try:
        convert(0)
    except ValueError:
        return None
    return convert


def _rows_around(ledger: Ledger, due: Due, counters: set[str]) -> list[Row]:
    """The rows of these hours, and on either side enough to have two hours with each total."""
    before = ledger.rows(due.node, range(due.start - HOUR, due.start - REACH - HOUR, -HOUR))
    within = ledger.rows(due.node, range(due.start, due.end, HOUR))
    after = ledger.rows(due.node, range(due.end, due.end + REACH, HOUR))
    hours = [*reversed(_enough(before, counters)), *within, *_enough(after, counters)]
    return [row for rows in hours for row in rows]


def _enough(hours: Iterator[list[Row]], counters: set[str]) -> list[list[Row]]:
    taken = []
    lacking = dict.fromkeys(counters, 2)
    for rows in filter(None, hours):
        taken.append(rows)
        for name in counters:
            lacking[name] -= any(name in row.cells and row.cells[name].measured for row in rows)
        if all(count <= 0 for count in lacking.values()):
            break
    return taken


def _means(rows: list[Row], field: str, convert: Convert, due: Due) -> Hours:
    """An hour of which the ledger may hold only a part is left as it is."""
    values: dict[int, list[float]] = {}
    for row in rows:
        start = int(row.time // HOUR * HOUR)
        whole = rows[0].time <= start and start + HOUR <= rows[-1].time
        # The hour before may have been waiting for a slot that shows it to be whole.
        if whole and due.start - HOUR <= start < due.end and field in row.cells:
            values.setdefault(start, []).append(convert(row.cells[field].value))
    return {
        start: {"mean": fmean(each), "min": min(each), "max": max(each)}
        for start, each in values.items()
    }
