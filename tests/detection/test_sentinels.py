"""Error codes and configured ranges."""

import numpy as np
import pytest

from detection_rig import PERIOD, Site, room

CODES = [-127, 85, 9999, -9999, 7999, -7999, 6999, -6999, 65535, 655.35, 655.4, -327.7, -3273]
SENTINEL = "replaced", "sentinel"


@pytest.mark.parametrize("code", CODES)
def test_a_code_is_replaced_live_from_the_first_message_on(code):
    site = Site().feed([code, code, 20.1, 20.2, code, 20.2, 20.3, None, code, 20.3])
    assert site.flags(live=True) == site.flags() == dict.fromkeys([0, 1, 4, 8], SENTINEL)
    assert site.final("n0")[4 * PERIOD]["quality"]["temperature"]["raw"] == code
    assert code not in site.published() + site.published(live=True)


@pytest.mark.parametrize("code", [85, -3273])
def test_a_code_never_becomes_the_new_level_even_when_it_outlasts_the_window(code):
    site = Site(window=50).feed([*room(20), *[code] * 120, 20.5])
    assert site.flags() == dict.fromkeys(range(20, 140), SENTINEL)
    assert ("faulty", "temperature: sentinel") in site.health()


def test_a_code_that_went_through_single_precision_is_known():
    assert Site("humidity").feed([40.2, float(np.float32(655.35)), 40.3]).replaced() == [1]


@pytest.mark.parametrize("step", [0.5, 2.5, 5])
def test_a_boiler_warms_through_85_and_cools_through_it(step):
    warming = np.arange(60, 95, step).tolist()
    assert Site().feed(warming + warming[::-1]).untouched()


def test_a_boiler_may_hold_at_85():
    assert Site().feed([82, 83, 84, 84.5, 85, 85, 85, 85.5, 85, 84.5]).untouched()


@pytest.mark.parametrize("settings", [None, {"kind": "counter"}])
@pytest.mark.parametrize("code", [65535, 9999])
def test_a_meter_passes_a_code(code, settings):
    assert Site("energy", settings).feed(list(range(code - 15, code + 15, 3))).untouched()


@pytest.mark.parametrize("field", ["humidity", "battery"])
def test_85_is_an_everyday_percentage(field):
    assert Site(field).feed([85, 85, 84, 70, 85]).untouched()


def test_a_first_reading_that_only_looked_like_a_code_is_restored():
    site = Site().feed([85, 85.5, 86])
    assert site.replaced(live=True) == [0]
    assert site.published() == [85, 85.5, 86]


def test_a_configured_code_is_replaced_however_plausible():
    site = Site(settings={"sentinels": [20]}).feed([19.9, 20, 20.1])
    assert site.flags() == {1: SENTINEL}


def test_the_well_known_codes_can_be_turned_off():
    assert (
        Site(outliers=[{"use": "sentinel", "well_known": False}]).feed([20, -127, 20]).untouched()
    )


def test_a_range_allows_its_limits_and_holds_whichever_detectors_are_listed():
    site = Site(settings={"range": [-10, 50]}, outliers=["stuck"]).feed([50.1, 50, -10, -10.1, 20])
    assert site.flags(live=True) == dict.fromkeys([0, 3], ("replaced", "range"))


def test_the_leaps_of_a_failing_probe_do_not_vouch_for_a_code():
    steady = [400 + step % 5 for step in range(40)]
    site = Site("conductivity").feed([*steady, 6100, -3, 7999, 7999, 402])
    assert {42, 43} <= set(site.replaced(live=True))
