"""A counter's drop is held back until the readings count up from it."""

import pytest

from detection_rig import Site

DROP = "replaced", "counter drop"
RISING = list(range(5000, 5100, 5))
AT = len(RISING)
SLOTS_A_DAY = 144


def meter(resets="never", **stream):
    return Site("energy", {"kind": "counter", "resets": resets}, **stream)


def test_a_meter_may_count_and_stand_still():
    assert meter().feed(RISING + [5095] * 100 + [5100, 5140]).untouched()


@pytest.mark.parametrize("length", [1, 72])
def test_a_spell_at_zero_is_replaced_by_the_last_total(length):
    site = meter().feed([*RISING, *[0] * length, 5100, 5105])
    assert site.flags() == site.flags(live=True) == dict.fromkeys(range(AT, AT + length), DROP)
    assert site.published() == [*RISING, *[5095] * length, 5100, 5105]


def test_a_spell_at_zero_may_outlast_the_window():
    site = meter(window=30).feed([*RISING, *[0] * 80, 5100])
    assert site.replaced() == list(range(AT, AT + 80))


@pytest.mark.parametrize(
    ("before", "after"),
    [(RISING, [0, 4, 9]), (RISING, [5040, 5045, 5050]), (list(range(65435, 65535, 5)), [2, 7, 12])],
    ids=["reset", "rollback", "wrap"],
)
def test_a_drop_that_is_counted_up_from_is_restored(before, after):
    site = meter().feed(before + after)
    assert site.published(live=True) == [*before, before[-1], *after[1:]]
    assert site.published() == before + after
    assert not site.flags()


def test_a_reset_before_a_long_dry_spell_is_restored_in_full():
    readings = [*RISING, *[0] * 400, 1, 2]
    assert meter().feed(readings).published() == readings


def test_a_backlog_may_count_up_from_a_drop():
    site = meter().feed([*RISING, 0, None, None, None, None])
    for slot, total in enumerate([0, 0, 4, 9], AT + 1):
        site.send_late(slot, total)
    assert site.feed([14, 19]).published() == [*RISING, 0, 0, 0, 4, 9, 14, 19]


def test_a_leap_that_comes_back_is_a_glitch():
    site = meter().feed([*RISING, 900_000, 5105, 5110])
    assert site.flags(live=True) == {AT: ("suspect", "jump")}
    assert site.flags() == {AT: ("replaced", "counter glitch")}
    assert site.published() == sorted(site.published())


def test_a_leap_that_is_counted_up_from_is_kept():
    site = meter().feed([*RISING, 9000, 9005])
    assert not site.flags()


def test_any_reset_is_accepted_at_once_when_expected():
    assert meter("any").feed([*RISING, 0, 0, 3]).untouched()


def test_an_accepted_reset_is_taken_back_if_the_old_total_returns():
    assert meter("any").feed([*RISING, 0, 5100]).flags() == {AT: DROP}


def days(midnight, count=2):
    """A total that starts again at this slot of each day, and lies idle for the hour after."""
    return [max(0, (slot - midnight) % SLOTS_A_DAY - 6) for slot in range(count * SLOTS_A_DAY + 2)]


@pytest.mark.parametrize(
    ("stream", "midnight"),
    [({}, 0), ({"timezone": "Europe/Berlin"}, 138), ({}, 138)],
    ids=["UTC", "zone", "no zone"],
)
def test_a_daily_reset_is_accepted_at_once(stream, midnight):
    assert meter("daily", **stream).feed(days(midnight)).untouched()


@pytest.mark.parametrize("stream", [{}, {"timezone": "UTC"}])
def test_a_daily_counter_that_drops_at_noon_is_held_back(stream):
    readings = days(0)
    readings[SLOTS_A_DAY + 72] = 0
    assert meter("daily", **stream).feed(readings).flags(live=True) == {SLOTS_A_DAY + 72: DROP}


@pytest.mark.parametrize(("late", "replaced"), [(5050, []), (0, [10]), (7000, [10])])
def test_a_late_total_must_fit_between_its_neighbours(late, replaced):
    site = meter().feed([*RISING[:10], None, *RISING[11:]])
    site.send_late(10, late)
    assert site.feed([5100, 5105]).replaced() == replaced
    assert site.published() == sorted(site.published())


def test_a_drop_is_restored_after_a_crash():
    site = meter(durable=True).feed([*RISING, 0])
    site.restart()
    assert site.feed([4, 9]).published() == [*RISING, 0, 4, 9]
