"""Cleaning again, from the tap's entries to the messages that supersede."""

import json
import math
import random

import msgspec
import pytest
from msgspec.structs import replace

from history_rig import START, reading, slot
from sensorgate.config import PluginRef
from sensorgate.contracts.epochs import order
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.times import format_time
from sensorgate.daemon.history.protocol import Seal
from sensorgate.daemon.worker.protocol import Incoming
from sensorgate.history import reclean

LIMITED = {"t": {"range": [0, 30]}}


def measured(minutes):
    return {minute: (minute, "measured") for minute in minutes}


def run(site, minutes, **stream):
    site.configure(**stream)
    site.start()
    site.take([reading(minute) for minute in minutes], until=minutes[-1] + 1)


def minutes_of(bodies):
    times = {format_time(START + 60 * minute): minute for minute in range(300)}
    return [times[body["time"]] for body in bodies]


def test_under_the_same_settings_nothing_is_published(site):
    run(site, [minute for minute in range(60) if minute % 7 != 3])
    assert site.reclean(last=58) == {}


def test_only_what_changes_goes_out_under_a_later_epoch(site):
    run(site, range(40), fields=LIMITED)
    assert site.values()[35][1] == "replaced"
    live = site.slots()[0]["epoch"]
    site.configure()
    revised = site.reclean(last=39)["revised"]
    assert minutes_of(revised) == list(range(31, 40))
    assert all(order(body["epoch"]) > order(live) and body["revision"] for body in revised)
    assert revised[0]["quality"] == {"t": {"status": "measured"}}
    assert site.values() == measured(range(40))


def test_a_span_and_a_node_limit_what_changes(site):
    site.configure(fields=LIMITED)
    site.start()
    site.take([reading(minute, node) for minute in range(40) for node in "ab"], until=40)
    site.configure()
    revised = site.reclean(33, 35, nodes=["b"])["revised"]
    assert (minutes_of(revised), {body["node"] for body in revised}) == ([33, 34, 35], {"b"})


@pytest.mark.parametrize("seed", range(3))
def test_backlogs_in_any_order_end_up_whole(site, seed, monkeypatch):
    monkeypatch.setattr(reclean, "_SLOTS_A_STRETCH", 25)
    site.start()
    site.take([reading(minute) for minute in range(200, 205)])
    backlogs = [range(start, start + 30) for start in range(0, 150, 30)]
    random.Random(seed).shuffle(backlogs)
    for now, backlog in enumerate(backlogs, 205):
        site.compact()
        bodies = [json.loads(reading(minute).payload) for minute in backlog if minute != 77]
        share = site.take([replace(reading(now), payload=json.dumps(bodies).encode())])
        assert share.spans["lab"].overdue.nodes == {"a"}
    site.reclean(0, 149, cause="late readings")
    values = {minute: value for minute, value in site.values().items() if minute < 150}
    assert values == measured(range(150)) | {77: (77, "imputed")}


def test_input_that_was_rejected_is_read_under_a_better_decoder(site):
    site.start()
    lines = [f"lab t={minute}i {(START + 60 * minute) * 10**9}" for minute in range(10)]
    sent = [Incoming("s/a", line.encode(), START + 60 * at, False) for at, line in enumerate(lines)]
    site.take(sent, until=10)
    site.configure(decoder="influx")
    revised = site.reclean(last=9)["revised"]
    read = [value for body in revised for value in body["fields"].values() if value is not None]
    assert read == list(range(10))


def test_a_node_that_is_now_ignored_is_withdrawn(site):
    run(site, range(5))
    site.configure(nodes={"a": {"ignore": True}})
    site.reclean(last=4)
    assert site.values() == dict.fromkeys(range(5), (None, "missing"))


def test_a_stored_reading_outlives_its_input(site):
    site.commit([slot(minute, {"t": minute}) for minute in range(3, 6)])
    site.start()
    site.take([reading(minute) for minute in (0, 1, 2)], until=3)
    site.reclean(last=5)
    assert site.values() == measured(range(6))


def test_nothing_is_estimated_for_a_time_that_the_history_did_not_see(site):
    """Upstream may hold readings from before the history was turned on."""
    site.commit(interrupted=True)
    site.start()
    site.take([reading(minute) for minute in range(100, 105)])
    late = [json.loads(reading(minute).payload) for minute in (10, 13)]
    site.take([replace(reading(105), payload=json.dumps(late).encode())], until=107)
    assert minutes_of(site.reclean(10, 30, cause="late readings")["revised"]) == [10, 13]


def test_aggregates_follow_and_a_new_alarm_is_logged_once(site):
    summary = [{"use": "summary", "every": "10m"}]
    site.configure(fields=LIMITED, aggregators=summary)
    site.start()
    site.take([reading(at, t=50 if 22 <= at < 26 else 5) for at in range(45)], until=45)
    site.configure(aggregators=summary, alarms={"hot": {"field": "t", "above": 40}})
    bodies = site.reclean(last=44)
    [aggregate] = bodies["aggregate"]
    assert (aggregate["start"], aggregate["fields"]["t"]["max"]) == (format_time(START + 1200), 50)
    events = [(event["state"], event["late"]) for event in bodies["event"]]
    assert events == [("raised", True), ("cleared", True)]
    assert site.reclean(last=44) == {}


def test_a_task_that_was_interrupted_does_only_the_rest(site):
    run(site, range(100), fields=LIMITED)
    site.configure()
    revised = site.reclean(last=99, reached=START + 60 * 80)["revised"]
    assert 50 < minutes_of(revised)[0] <= 80
    assert minutes_of(revised)[-1] == 99


def test_late_readings_seal_no_more_than_is_sealed_already(site):
    """Or a node that is always a little late would be too late from then on."""
    run(site, range(50))

    def seal(late, now=50):
        request = Seal("task", "lab", START, math.inf, late)
        share = site.take([], until=now, orders=msgspec.msgpack.encode(request))
        return (share.sealed.through - START) / 60

    assert seal(late=START) < 35
    assert seal(late=None) == 49
    site.take([reading(minute) for minute in range(51, 56)])
    assert seal(late=START + 49 * 60 + 20, now=56) == 49


def test_a_decoder_that_does_not_work_stops_a_reclean_before_it_withdraws_anything(site):
    run(site, range(5))
    stream = replace(site.config.streams["lab"], decoder=PluginRef("uninstalled"))
    site.config = replace(site.config, streams={"lab": stream})
    with pytest.raises(UserError, match="uninstalled does not work"):
        site.reclean(last=4)


def test_readings_with_no_time_of_their_own_keep_their_slots_from_any_start(site):
    rng = random.Random(0)
    site.configure(outliers=["sentinel", "spike"])
    site.start()
    for first in range(0, 120, 20):
        messages = [
            Incoming(f"s/{node}", b'{"t": %.2f}' % rng.gauss(20, 0.1), arrival, False)
            for minute in range(first, first + 20)
            for node, phase in (("a", 3), ("b", 30), ("c", 50))
            for arrival in [START + 60 * minute + phase + rng.uniform(-4, 4)]
            if rng.random() > 0.1
        ]
        site.take(messages)
        site.compact()
    for first in (0, 55, 70, 95):
        revised = site.reclean(first, 110).get("revised", [])
        assert [body for body in revised if body["observed"]] == []


def test_a_sensor_at_the_half_period_is_not_shifted_by_a_later_start(site):
    site.start()
    for first in range(0, 100, 10):
        # It began just before the half minute, and has since drifted just past it.
        arrivals = {at: START + 60 * at + min(28 + at / 5, 32) for at in range(first, first + 10)}
        site.take(
            [Incoming("s/a", b'{"t": %d}' % at, time, False) for at, time in arrivals.items()]
        )
        site.compact()
    assert site.values()[85] == (85, "measured")
    assert site.reclean(80, 90, cause="annotation") == {}
