"""The engine says what it takes each series for, and remembers why."""

import json

from detection_rig import PERIOD, Site, room
from engine_rig import Rig

METER = [round(15320 + step / 40, 3) for step in range(10)]


def test_the_series_message_is_sent_on_change_and_matches_the_report():
    site = Site().feed(room(250))
    [message] = site.of("series")
    assert message == {
        "stream": "lab",
        "node": "n0",
        "title": None,
        "fields": {
            "temperature": {
                "quantity": "temperature",
                "unit": "°C",
                "kind": "gauge",
                "title": None,
                "why": "its name has 'temperature', and its readings look like °C",
            }
        },
    }
    assert site.engine.report(True)[0].nodes[0].series == message["fields"]


def test_a_passer_by_gets_no_message():
    assert not Site().feed([20.5, None, None]).of("series")


def test_a_restart_sends_nothing_new_and_new_settings_decide_anew():
    site = Site("energy", durable=True).feed(METER)
    sent = len(site.of("series"))
    site.restart()
    assert len(site.feed([15320.3]).of("series")) == sent
    assert site.identity()["kind"] == "counter"
    site.restart(fields={"energy": {"kind": "gauge", "unit": "kwh"}})
    site.feed([15320.4])
    assert (site.identity()["kind"], site.identity()["unit"]) == ("gauge", "kWh")


def test_a_total_is_still_one_when_its_rises_have_left_the_window():
    site = Site("energy", window=20).feed(METER + METER[-1:] * 200 + [0])
    assert site.replaced(live=True) == [210]


def test_what_a_device_declared_outlives_a_restart():
    rig = Rig(durable=True, decoder="senml")
    for step in range(3):
        rig.publish(step * 10, "sensors/a", json.dumps([{"n": "top", "u": "Cel", "v": 61.5}]))
    rig.advance(40).restart()
    [node] = rig.engine.report(True)[0].nodes
    assert (node.series["top"]["quantity"], node.series["top"]["unit"]) == ("temperature", "°C")


def test_identifiers_and_setpoints_are_held_and_never_estimated():
    rig = Rig()
    for step in (0, 1, 2, 4):
        rig.send(step * 10, latitude=48.0 + step, flow_setpoint=50 + 10 * step)
    filled = rig.finish().final()[30]
    assert filled["fields"] == {"latitude": 50.0, "flow_setpoint": 70}


def test_a_field_chooses_its_own_detectors():
    fields = {"a": {"outliers": []}, "b": {"outliers": ["hampel"], "range": [0, 90]}}
    rig = Site(fields=fields)
    for slot, value in enumerate([20.0, 20.2, 20.1, 20.3, 25.0, 20.2, -127]):
        rig.send(slot * PERIOD, "n0", a=value, b=value, c=value)
    live = rig.finish().live("n0")
    reasons = [
        {field: said["reason"] for field, said in live[slot * PERIOD]["quality"].items()}
        for slot in (4, 6)
    ]
    assert reasons == [{"b": "hampel"}, {"b": "range", "c": "sentinel"}]
