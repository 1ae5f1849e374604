"""Stuck values, noise, offsets and drift keep their values, and are suspect for a named reason."""

import numpy as np
import pytest

from detection_rig import Site, mostly, room, weather

NODES = 4
START = 440
END = 520
EPISODE = range(START, END)


def site_with(change, slots=560, **stream):
    """The first of several nodes is changed from START on, for as long as `change` is."""
    table = weather(slots, NODES)
    table[START : START + len(change), 0] += change
    table = table.round(2)
    site = Site(**stream).feed(table)
    assert site.published() == table[:, 0].tolist()
    assert not any(site.flags(node) for node in range(1, NODES))
    return site


def test_sound_sensors_are_left_alone():
    table = weather(500, NODES).astype(object)
    table[np.random.default_rng(0).random(table.shape) < 0.2] = None
    assert Site().feed(table).untouched(NODES)


class TestStuck:
    def test_it_is_flagged_from_its_start_and_health_says_so(self):
        readings = room(200)
        readings[100:160] = [readings[99]] * 60
        site = Site().feed(readings)
        assert site.flags() == dict.fromkeys(range(100, 160), ("suspect", "stuck"))
        assert site.suspect("stuck", live=True) >= set(range(115, 160))
        assert site.published() == readings
        assert site.health() == [
            ("online", None),
            ("faulty", "temperature: stuck"),
            ("online", None),
        ]

    @pytest.mark.parametrize("clean_stop", [True, False])
    def test_it_outlasts_the_window_and_a_restart(self, clean_stop):
        site = Site(window=100, durable=True).feed(room(100) + [19.37] * 150)
        if clean_stop:
            site.stop()
        site.restart()
        assert mostly(site.feed([19.37] * 50).suspect("stuck"), range(100, 300), slack=1)

    def test_a_late_reading_does_not_end_it(self):
        readings = room(100) + [19.37] * 40
        site = Site().feed([*readings[:90], None, *readings[91:]])
        site.send_late(90, readings[90])
        assert site.feed([19.37] * 20).suspect("stuck", live=True) >= set(range(120, 160))

    def test_cached_values_of_an_on_change_series_are_not_stuck(self):
        assert Site(reporting="on_change").feed(room(100) + [room(100)[-1]] * 100).untouched()

    @pytest.mark.parametrize(("low", "high"), [(0, 1000), (-1000, 100)], ids=["night", "fog"])
    def test_resting_at_a_natural_limit_is_not_stuck(self, low, high):
        swing = (np.array(room(300)) - 20) * 8 + (100 if high == 100 else 0)
        assert Site("x").feed(swing.clip(low, high).round(1)).untouched()


class TestNoise:
    def test_it_is_flagged_from_its_start_to_its_end(self):
        site = site_with(np.random.default_rng(1).normal(0, 1.5, len(EPISODE)))
        assert mostly(site.flags(), EPISODE, slack=4)
        assert mostly(site.suspect("noise"), EPISODE)
        assert site.suspect("noise", live=True) >= set(EPISODE[25:])
        assert site.health()[-2] == ("faulty", "temperature: noise")
        assert site.health()[-1] == ("online", None)

    def test_a_gusty_spell_that_all_nodes_share_is_no_noise(self):
        table = weather(300, NODES)
        table[200:280] += np.random.default_rng(1).normal(0, 1.5, (80, 1))
        assert Site().feed(table.round(2)).untouched(NODES)

    def test_a_rough_spell_that_goes_somewhere_is_cleared(self):
        rng = np.random.default_rng(4)
        readings = np.array(room(300))
        readings[200:] += np.append(rng.normal(0, 0.8, 25), rng.normal(0, 1, 75).cumsum())
        site = Site(outliers=["noise"]).feed(readings.round(2))
        assert site.suspect("noise", live=True)
        assert not site.flags()

    def test_a_sensor_that_was_always_noisy_is_left_alone(self):
        readings = np.array(room(300)) + np.random.default_rng(1).normal(0, 1.5, 300)
        assert Site().feed(readings.round(2)).untouched()


class TestOffsetAndDrift:
    def test_an_offset_is_flagged_live_and_for_exactly_its_length(self):
        site = site_with(np.full(len(EPISODE), 4))
        assert site.flags() == dict.fromkeys(EPISODE, ("suspect", "offset"))
        assert site.suspect("offset", live=True) >= set(EPISODE[1:])
        assert site.health() == [
            ("online", None),
            ("faulty", "temperature: offset"),
            ("online", None),
        ]

    def test_a_drift_is_flagged_live_and_back_to_its_start(self):
        site = site_with(np.linspace(0, -5, len(EPISODE)))
        assert mostly(site.suspect("drift"), EPISODE)
        assert site.suspect("drift", live=True) >= set(EPISODE[50:])

    def test_a_lone_sensor_that_snaps_back_is_flagged_for_the_time_it_was_out(self):
        readings = np.array(room(300))
        readings[200:260] += 4
        assert Site().feed(readings.round(2)).suspect("offset") == set(range(200, 260))

    def test_peers_that_only_jitter_about_a_level_show_an_offset(self):
        table = np.random.default_rng(0).normal(20, 0.05, (150, 3))
        table[100:, 0] += 5
        assert Site().feed(table.round(2)).suspect("offset") == set(range(100, 150))

    def test_of_two_sensors_only_the_one_that_moved_is_blamed(self):
        table = weather(400, 2)
        table[200:, 0] += 5
        site = Site().feed(table.round(2))
        assert site.suspect("offset") == set(range(200, 400))
        assert not site.flags(node=1, live=True)

    def test_an_event_that_the_neighbours_see_is_no_fault(self):
        table = weather(560, NODES)
        table[START:END] += 6
        table[END:] -= np.linspace(0, 8, 560 - END)[:, None]
        assert Site().feed(table.round(2)).untouched(NODES)

    def test_a_local_event_that_fades_is_cleared(self):
        site = site_with(5 * np.exp(-np.arange(100) / 20))
        assert site.flags(live=True)
        assert not site.flags()

    def test_a_moved_sensor_becomes_the_new_normal_and_is_watched_again(self):
        change = np.full(900, 3.0)
        change[800:860] += 4
        site = site_with(change, slots=START + 900)
        assert site.suspect("offset", live=True) >= set(range(START + 1, START + 200))
        assert not set(site.flags(live=True)) & set(range(START + 320, START + 800))
        assert site.suspect("offset") >= set(range(START + 800, START + 860))

    def test_a_dying_battery_never_does(self):
        table = weather(1300, NODES)
        table[START:, 0] = np.minimum(
            table[START:, 0] + 0.0006 * np.arange(1300 - START) ** 2, 122.15
        )
        site = Site(window=300).feed(table.round(2))
        assert set(site.flags(live=True)) >= set(range(START + 150, 1300))
        assert not site.replaced()
        assert {state for state, _ in site.health()[1:]} == {"faulty"}

    def test_an_offset_is_remembered_across_a_restart(self):
        table = weather(560, NODES)
        table[START:END, 0] += 4
        site = Site(durable=True).feed(table[:480].round(2))
        site.stop()
        site.restart()
        site.feed(table[480:].round(2))
        assert site.suspect("offset", live=True) >= set(EPISODE[1:])
        assert site.suspect("offset") == set(EPISODE)


class TestFarFromPeers:
    def test_a_sensor_broken_from_its_first_reading_is_flagged_until_it_is_mended(self):
        table = weather(160, NODES)
        table[:100, 0] = 122.15
        site = Site().feed(table)
        assert site.suspect("far from peers") | site.suspect("stuck") >= set(range(100))
        assert not set(site.flags(live=True)) & set(range(135, 160))
        assert site.health()[1] == ("faulty", "temperature: far from peers")

    def test_a_freezer_among_rooms_is_no_fault(self):
        table = weather(300, NODES)
        table[:, 0] = (-18 + np.sin(np.arange(300) / 3)).round(1)
        assert Site().feed(table).untouched(NODES)
