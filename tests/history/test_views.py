from datetime import date
from zoneinfo import ZoneInfo

import pytest

from history_rig import START, slot
from sensorgate.history import views
from sensorgate.history.spans import DAY, Span

SPIKE = {"status": "replaced", "raw": 99.0, "reason": "spike", "low": 19.0, "high": 21.0}


@pytest.fixture(params=["journal", "loose", "merged"])
def settle(request, site):
    """Leaves the slots in each of the places where they can be."""

    def settled(slots):
        site.commit(slots)
        if request.param != "journal":
            site.compact()
        if request.param == "merged":
            site.commit()
            site.compact()
        return site.read()

    return settled


def test_buckets_keep_extremes_and_flags_across_days(settle):
    slots = [slot(minute, {"t": 20.0}) for minute in range(1400, 1480)]
    slots[39] = slot(1439, {"t": 35.5})
    slots[41] = slot(1441, {"t": 20.0}, {"t": SPIKE})
    slots[42] = slot(1442, {"t": 20.0}, {"t": SPIKE | {"raw": 30.0}})
    with settle(slots) as history:
        span = Span(START + 60 * 1410, START + 60 * 1500)
        before, middle, after = views.buckets(history, "lab", "a", "t", span, 4)[:3]
    assert (before.first, before.max, before.flagged) == (span.start, 20.0, None)
    assert (middle.min, middle.max, middle.low, middle.high) == (20.0, 35.5, 19.0, 21.0)
    assert middle.statuses == {"measured": 20, "replaced": 2}
    assert (middle.flagged.time, middle.flagged.raw) == (START + 60 * 1441, 99.0)
    assert after.first == middle.last + 60


def test_rows_leave_out_slots_without_the_field(settle):
    slots = [
        slot(0, {"door": "open"}),
        slot(1, {"t": 1}),
        slot(2, {"door": None}, {"door": {"status": "missing"}}, read=False),
    ]
    with settle(slots) as history:
        rows = list(views.rows(history, "lab", "a", "door", Span()))
        [bucket] = views.buckets(history, "lab", "a", "door", Span(START, START + DAY), 1)
    assert [(row.value, row.status) for row in rows] == [("open", "measured"), (None, "missing")]
    assert (bucket.value, bucket.max) == ("open", None)


def test_days_follow_the_local_clock_when_it_changes(settle):
    first = (87 * 24 - 1) * 60  # midnight in Paris, on the day that has 23 hours
    slots = [slot(minute, {"t": 1}) for minute in range(first, first + 24 * 60, 30)]
    slots[0] = slot(first, {"t": 1}, {"t": {"status": "imputed"}}, read=False)
    slots[1]["quality"] = {"t": SPIKE}
    with settle(slots) as history:
        span = Span(START + 60 * first, START + 60 * first + 2 * DAY)
        days = views.days(history, "lab", "a", 1800, span, ZoneInfo("Europe/Paris"))
    assert days == [
        views.Day(date(2026, 3, 29), expected=46, complete=45, flagged=1),
        views.Day(date(2026, 3, 30), expected=48, complete=2, flagged=0),
        views.Day(date(2026, 3, 31), expected=3, complete=0, flagged=0),
    ]
