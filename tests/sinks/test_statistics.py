"""The hourly rows for Home Assistant's recorder. interop/ has the checks against a real one."""

import random
from contextlib import closing

import pytest

from sensorgate.api import TryLater
from sensorgate_plugins.sinks._homeassistant.ledger import HOUR, Cell, Ledger, Row
from sensorgate_plugins.sinks._homeassistant.totals import Point, plan, points_of
from sink_rig import START, WebService, batch, make, series, slot

HOURS = 8
STEP = 300


def compiled(states):
    """The rows that Home Assistant makes of (time, state) pairs."""
    rows = {}
    total = 0
    last = states[0][1]
    for hour in range(0, HOURS * HOUR, HOUR):
        for state in (state for time, state in states if hour <= time < hour + HOUR):
            total += state if state < 0.9 * last else state - last
            last = state
        rows[hour] = {"state": last, "sum": total}
    return rows


def mended(points, rows):
    wanted = plan(points, rows, changed=0, until=HOURS * HOUR)
    shifted = {
        hour: row | {"sum": row["sum"] + wanted.shift * (hour >= wanted.shift_from)}
        for hour, row in rows.items()
    }
    return shifted | wanted.hours, wanted.shift


@pytest.mark.parametrize("seed", range(30))
def test_outages_and_glitches_are_mended_once_and_for_all(seed):
    chance = random.Random(seed)
    rate = chance.uniform(0.1, 3)
    times = range(0, HOURS * HOUR + 1, STEP)
    away = chance.randrange(HOUR, 4 * HOUR)
    back = away + chance.randrange(3 * HOUR)
    points = [Point(at, 500 + rate * at / HOUR, True) for at in times if not away < at < back]
    states = [(point.time + 60, point.total) for point in points]
    glitch = (chance.randrange(HOUR, 7 * HOUR), chance.choice([0, 250, 4e7]))
    rows, _ = mended(points, compiled(sorted([*states, glitch])))
    for hour in range(2 * HOUR, HOURS * HOUR, HOUR):
        assert rows[hour]["sum"] - rows[hour - HOUR]["sum"] == pytest.approx(rate)
    assert rows[7 * HOUR]["sum"] == pytest.approx(HOURS * rate)
    again, shift = mended(points, rows)
    assert shift == 0
    assert [row["sum"] for row in again.values()] == pytest.approx(
        [row["sum"] for row in rows.values()]
    )


@pytest.mark.parametrize(("new_start", "lost"), [(0, 0), (400, STEP / HOUR)])
def test_a_new_meter_counts_from_where_it_starts(new_start, lost):
    swap = 4 * HOUR + STEP
    points = [
        Point(at, 1000 + at / HOUR if at <= swap else new_start + (at - swap) / HOUR, True)
        for at in range(0, HOURS * HOUR + 1, STEP)
    ]
    rows, _ = mended(points, compiled([(point.time, point.total) for point in points]))
    assert rows[7 * HOUR]["sum"] == pytest.approx(HOURS - lost)


def test_a_total_that_is_held_counts_as_still_unless_it_goes_missing():
    measured = {"e": Cell(5, measured=True, doubted=False)}
    held = {"e": Cell(5, measured=False, doubted=False)}
    glitch = {"e": Cell(9e9, measured=False, doubted=True)}
    rows = map(Row._make, enumerate([measured, held, glitch, measured, held, held, {}, measured]))
    assert [point.time for point in points_of(list(rows), "e", float)] == [0, 1, 3, 7]


def test_an_hour_is_due_when_it_has_ended_and_again_when_it_is_revised(tmp_path):
    def due(*messages):
        with closing(Ledger(tmp_path)) as ledger:
            ledger.add(batch(*messages))
            found = ledger.due()
            for each in found:
                ledger.settle(each)
        start = START.timestamp()
        return [((each.start - start) / HOUR, (each.end - start) / HOUR) for each in found]

    assert due(series(t={}), slot({"t": 1})) == []
    assert due(*(slot({"t": 1}, minute=minute) for minute in (60, 120, 180))) == [(0, 3)]
    revisions = [slot({"t": 2}, minute=minute, revision=1) for minute in (0, 120)]
    assert due(*revisions) == [(0, 1), (2, 3)]
    assert due(*revisions, slot({"t": 1})) == []


def test_it_waits_for_a_home_assistant_that_does_not_answer(monkeypatch):
    monkeypatch.setenv("TOKEN", "abc")
    with WebService(200) as other:
        sink = make("homeassistant", url=f"http://{other.address}", token_env="TOKEN")
        with closing(sink), pytest.raises(TryLater, match="cannot reach Home Assistant"):
            sink.write(batch())
