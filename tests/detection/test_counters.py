"""A total is measured only when it is confirmed."""

from itertools import accumulate, pairwise

import numpy as np
import pytest

from detection_rig import Site

DROP = "replaced", "counter drop"
GLITCH = "replaced", "counter glitch"
JUMP = "suspect", "jump"
RISING = list(range(5000, 5100, 5))
AT = len(RISING)
SLOTS_A_DAY = 144
OVERNIGHT = 150  # slots


def meter(resets="never", **stream):
    return Site("energy", {"kind": "counter", "resets": resets}, **stream)


def counting(start, readings, step=5):
    return [round(start + at * step, 3) for at in range(readings)]


def consumed(site):
    """What a consumer adds up from the confirmed live totals. A deep fall is a new meter."""
    flags = site.flags(live=True)
    live = site.published(live=True)
    totals = [total for slot, total in enumerate(live) if slot not in flags]
    return sum(now if now < 0.9 * was else now - was for was, now in pairwise(totals))


def test_a_meter_may_count_and_stand_still():
    assert meter().feed(RISING + [5095] * 100 + [5100, 5140]).untouched()


class TestGlitches:
    @pytest.mark.parametrize("length", [1, 72])
    def test_a_spell_at_zero_is_replaced_by_the_last_total(self, length):
        site = meter().feed([*RISING, *[0] * length, 5100, 5105])
        assert site.flags() == site.flags(live=True) == dict.fromkeys(range(AT, AT + length), DROP)
        assert site.published() == [*RISING, *[5095] * length, 5100, 5105]

    def test_a_spell_at_zero_may_outlast_the_window(self):
        site = meter(window=30).feed([*RISING, *[0] * 80, 5100])
        assert site.replaced() == list(range(AT, AT + 80))

    @pytest.mark.parametrize("length", [1, 5, 100])
    @pytest.mark.parametrize(("by", "flag"), [(-2000, DROP), (90_000, GLITCH)])
    def test_a_level_that_is_left_and_returned_to_is_one_however_it_counted(self, by, flag, length):
        true = counting(5000, AT + length + 3)
        away = range(AT, AT + length)
        site = meter().feed([total + by * (at in away) for at, total in enumerate(true)])
        assert site.flags() == dict.fromkeys(away, flag)
        assert site.published() == sorted(site.published())
        assert consumed(site) == true[-1] - true[0]

    @pytest.mark.parametrize("by", [1, -1])
    @pytest.mark.parametrize("length", [6, 40])
    def test_a_misread_digit_is_replaced_even_after_it_was_believed(self, by, length):
        true = counting(311, AT + length + 3, step=0.004)
        away = range(AT, AT + length)
        site = meter().feed([round(total + by * (at in away), 3) for at, total in enumerate(true)])
        assert site.replaced() == list(away)
        assert consumed(site) == pytest.approx(true[-1] - true[0])

    def test_a_device_that_counts_from_zero_until_it_has_loaded_its_total(self):
        site = meter().feed([*RISING, 0, 5, 5110, 5115])
        assert site.flags() == {AT: DROP, AT + 1: DROP}
        assert consumed(site) == 115

    def test_a_leap_in_the_second_reading(self):
        site = meter().feed([210.59, 98765.43, 210.61, 210.62])
        assert site.flags() == {1: GLITCH}
        assert consumed(site) == pytest.approx(0.03)

    def test_a_wrong_first_reading_does_not_hold_back_the_rest(self):
        site = meter().feed([987654.3, *counting(210.5, 5, step=0.1)])
        assert site.flags() == {0: GLITCH}

    def test_a_glitch_inside_a_glitch(self):
        site = meter().feed([*RISING, 0, 900_000, 3000, 5115])
        assert site.replaced() == [AT, AT + 1, AT + 2]

    @pytest.mark.parametrize("seed", range(4))
    def test_random_glitches_change_no_sum(self, seed):
        rng = np.random.default_rng(seed)
        true = (8000 + rng.uniform(0, 2, 200).cumsum()).round(2)
        sent = true.copy()
        for first in range(15, 180, 15):
            span = slice(first, first + rng.integers(1, 8))
            sent[span] = true[span] * rng.choice([0, 0.4, 10, 1000])
        site = meter().feed(sent.round(2))
        assert site.replaced() == np.flatnonzero(sent != true).tolist()
        assert consumed(site) == pytest.approx(true[-1] - true[0])


class TestRealChanges:
    @pytest.mark.parametrize(
        ("before", "after"),
        [(RISING, [0, 4, 9, 14]), (counting(65435, 20), [2, 7, 12, 17])],
        ids=["restart", "wrap"],
    )
    def test_a_restart_is_restored_once_it_has_counted_for_a_while(self, before, after):
        site = meter().feed(before + after)
        assert site.published(live=True) == [*before, before[-1], before[-1], *after[2:]]
        assert site.published() == before + after
        assert consumed(site) == 95 + after[-1]
        assert [state for state, _ in site.health()] == ["online"]

    def test_a_total_that_was_set_back_counts_its_way_up_again(self):
        readings = RISING + counting(5060, 12)
        assert meter().feed(readings).published() == readings

    @pytest.mark.parametrize("level", [1200, 90_000])
    def test_a_used_meter_is_believed_after_a_night(self, level):
        readings = RISING + counting(level, OVERNIGHT + 5)
        site = meter().feed(readings)
        assert max(site.flags(live=True)) == AT + OVERNIGHT - 1
        assert site.published() == readings
        assert not site.flags()

    def test_that_also_holds_when_the_night_outlasts_the_window(self):
        site = meter(window=30).feed(RISING + counting(1200, OVERNIGHT + 5))
        assert max(site.flags(live=True)) == AT + OVERNIGHT - 1

    def test_a_restart_before_a_long_dry_spell_is_restored_in_full(self):
        readings = [*RISING, *[0] * 200, 1, 2]
        assert meter().feed(readings).published() == readings

    def test_a_rain_gauge_that_restarts_and_stands_still_soon_shows_it(self):
        site = Site("rain", {"kind": "counter"}).feed([*counting(250, AT, 0.2), *[0] * 10])
        assert site.published(live=True)[AT + 6 :] == [0] * 4
        assert site.flags(live=True)[AT + 6] == ("suspect", "counter drop")

    def test_a_burst_is_confirmed_by_keeping_its_pace(self):
        readings = list(accumulate([5000] + [2] * 20 + [170] * 10 + [2] * 5))
        site = meter().feed(readings)
        assert site.flags(live=True) == {21: JUMP, 22: JUMP}
        assert not site.flags()
        assert consumed(site) == readings[-1] - readings[0]

    def test_one_modest_leap_is_confirmed_by_lasting(self):
        site = meter().feed(RISING + counting(5330, 4))
        assert site.flags(live=True) == {AT: JUMP, AT + 1: JUMP}
        assert not site.flags()


class TestExpectedRestarts:
    def test_with_any_the_fall_is_shown_and_confirmed_by_the_first_count(self):
        readings = [*RISING, 0, 0, 3]
        site = meter("any").feed(readings)
        assert site.published(live=True) == readings
        assert sorted(site.flags(live=True)) == [AT, AT + 1]
        assert not site.flags()

    def test_it_is_taken_back_if_the_old_total_returns(self):
        assert meter("any").feed([*RISING, 0, 5100]).flags() == {AT: DROP}

    @staticmethod
    def days(midnight):
        """A total that starts again at this slot of each day, and lies idle for the hour after."""
        return [max(0, (slot - midnight) % SLOTS_A_DAY - 6) for slot in range(2 * SLOTS_A_DAY + 2)]

    @pytest.mark.parametrize(
        ("stream", "midnight"),
        [({}, 0), ({"timezone": "Europe/Berlin"}, 138)],
        ids=["UTC", "zone"],
    )
    def test_a_daily_one_is_accepted_at_once(self, stream, midnight):
        assert meter("daily", **stream).feed(self.days(midnight)).untouched()

    def test_with_no_zone_the_first_midnight_is_shown_and_soon_confirmed(self):
        site = meter("daily").feed(self.days(138))
        assert site.published(live=True) == self.days(138)
        assert sorted(site.flags(live=True)) == [138, 139]
        assert not site.flags()

    def test_a_glitch_on_the_hour_is_not_taken_for_that_midnight(self):
        readings = list(range(60))
        readings[48] = 0
        site = meter("daily").feed(readings)
        assert site.flags() == {48: DROP}
        assert consumed(site) == 59

    @pytest.mark.parametrize("stream", [{}, {"timezone": "UTC"}])
    def test_a_daily_total_that_drops_at_noon_is_held_back(self, stream):
        readings = self.days(0)
        noon = SLOTS_A_DAY + 72
        readings[noon] = 0
        assert meter("daily", **stream).feed(readings).flags(live=True) == {noon: DROP}


class TestOutOfOrder:
    def test_a_backlog_may_count_up_from_a_drop(self):
        site = meter().feed([*RISING, 0, None, None, None, None])
        for slot, total in enumerate([0, 0, 4, 9], AT + 1):
            site.send_late(slot, total)
        assert site.feed([14, 19]).published() == [*RISING, 0, 0, 0, 4, 9, 14, 19]

    @pytest.mark.parametrize(("late", "replaced"), [(5050, []), (0, [10]), (7000, [10])])
    def test_a_late_total_must_fit_between_its_neighbours(self, late, replaced):
        site = meter().feed([*RISING[:10], None, *RISING[11:]])
        site.send_late(10, late)
        assert site.feed([5100, 5105]).replaced() == replaced
        assert site.published() == sorted(site.published())

    def test_a_drop_is_restored_after_a_crash(self):
        site = meter(durable=True).feed([*RISING, 0])
        site.restart()
        assert site.feed([4, 9]).published() == [*RISING, 0, 4, 9]


class TestNobodyConfigured:
    @pytest.mark.parametrize("field", ["Total_in", "energy", "kWh", "water_meter"])
    def test_a_meter_is_known_by_its_name_and_its_first_rises(self, field):
        site = Site(field).feed([*counting(15320, 6, 0.025), 0, 0, 15320.2, 15320.225])
        assert site.flags(live=True) == {6: DROP, 7: DROP}

    def test_a_tank_that_was_taken_for_a_total_keeps_its_falls(self):
        readings = counting(1000, 20, 1) + counting(1016, 30, -3)
        site = Site("volume").feed(readings)
        assert site.published() == readings
        assert site.identity()["kind"] != "counter"
