"""What a quantity rules out, what only looks odd, and probes that are out of the water."""

import numpy as np
import pytest

from detection_rig import PERIOD, Site, room

IMPOSSIBLE = "replaced", "impossible"
DRY = "suspect", "dry"


def about(level, slots=40, swing=0.01):
    return (level * (1 + swing * (np.array(room(slots)) - 20))).round(2).tolist()


@pytest.mark.parametrize("reporting", ["periodic", "on_change"])
@pytest.mark.parametrize(
    ("field", "level", "wrong"),
    [("humidity", 50, 150), ("temperature", 21, -100), ("conductivity", 400, -3), ("pH", 7, 31)],
)
def test_an_impossible_reading_is_replaced_live(field, level, wrong, reporting):
    site = Site(field, reporting=reporting).feed([*about(level, 5), wrong, level])
    assert site.flags(live=True) == site.flags() == {5: IMPOSSIBLE}


def test_an_impossible_first_reading_is_found_once_the_quantity_is_known():
    assert Site("humidity").feed([150, *about(50, 5)]).flags() == {0: IMPOSSIBLE}


@pytest.mark.parametrize(("settings", "start"), [(None, [50] * 5), ({"unit": "%"}, [])])
def test_a_sensor_that_fails_early_keeps_its_quantity(settings, start):
    site = Site("humidity", settings).feed(start + about(150, 30))
    assert len(site.replaced(live=True)) == 30


@pytest.mark.parametrize("start", [[0] * 220, [80] * 6])
def test_a_raw_count_that_began_low_gets_its_readings_back(start):
    readings = start + about(600, 40)
    assert Site("moisture").feed(readings).published() == readings


def test_a_sensor_that_fails_for_good_keeps_its_quantity():
    site = Site("humidity", window=100).feed(about(50, 220) + about(150, 400))
    assert site.replaced(live=True) == list(range(220, 620))
    assert site.health()[-1] == ("faulty", "humidity: impossible")


@pytest.mark.parametrize(
    ("field", "readings"),
    [
        ("temperature", about(-80)),
        ("temperature", about(-196)),
        ("temperature", about(293)),
        ("temperature", about(20, 20) + list(range(15, -125, -5))),
        ("humidity", [97.5, 98.9, 99.8, 100.6, 100.4, 99.9]),
        ("humidity", about(600)),
        ("wind_speed", [0.4, 0.1, -0.2, 0.3]),
    ],
    ids=["freezer", "nitrogen", "kelvin", "cooling", "fog", "raw count", "calm"],
)
def test_odd_but_true_readings_are_kept(field, readings):
    assert Site(field).feed(readings).published(live=True) == readings


def test_a_dead_probe_that_repeats_itself_is_replaced_until_it_is_mended():
    site = Site().feed(room(100) + [-100.0, -100.0, None] * 20 + room(20))
    assert site.replaced() == [100 + each for each in range(60) if each % 3 < 2]


def test_a_probe_that_was_moved_into_the_cold_keeps_its_values_after_a_while():
    readings = about(20, 220) + about(-150, 30)
    assert Site().feed(readings).published(live=True)[-10:] == readings[-10:]


@pytest.mark.parametrize("settings", [{"quantity": "none"}, {"range": [0, 200]}])
def test_the_configuration_overrides_the_limits(settings):
    assert not Site("humidity", settings).feed([50, 51, 150, 150]).replaced(live=True)


def test_a_configured_quantity_brings_its_limits():
    assert Site("x", {"quantity": "humidity"}).feed([150, 50]).flags(live=True) == {0: IMPOSSIBLE}


class TestDry:
    def test_a_probe_is_flagged_for_as_long_as_it_is_out(self):
        out = [0.02, 0.0, 0.31] * 100
        site = Site("conductivity", window=100).feed(about(400) + out + about(400, 40))
        assert site.flags(live=True).keys() >= set(range(40, 340))
        assert site.flags(live=True)[339] == DRY
        assert not site.suspect("dry", live=True) & set(range(340, 380))
        assert [state for state, _ in site.health()] == ["online", "faulty", "online"]

    def test_an_estuary_may_run_nearly_fresh(self):
        tide = 15_000 + 14_700 * np.cos(np.arange(400) * 2 * np.pi / 74)
        assert not Site("conductivity").feed(tide.round()).suspect("dry", live=True)

    def test_soil_may_dry_out(self):
        drying = 40 * np.exp(-np.arange(200) / 50)
        assert not Site("moisture").feed(drying.round(2)).suspect("dry", live=True)

    @staticmethod
    def sonde(**last):
        """The reasons given for the last message of a node with several probes."""
        site = Site()
        usual = {"conductivity": 400.0, "ph": 8.1, "temperature": 1.0, "stage": 30.0}
        for slot in range(20):
            site.send(slot * PERIOD, "n0", **usual | (last if slot == 19 else {}))
        quality = site.finish().live("n0")[19 * PERIOD]["quality"]
        return {field: said["reason"] for field, said in quality.items()}

    def test_the_probes_beside_it_are_doubted_too(self):
        assert self.sonde(conductivity=0.5)["ph"] == "dry"

    def test_a_level_is_doubted_while_the_water_freezes(self):
        assert self.sonde(temperature=0.02)["stage"] == "ice"
