"""The centre's worker and its list of the fleet, with no broker."""

import json
import time

import pytest

from delivery_rig import encode, slot
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.packs import pack
from sensorgate.daemon.collect.collector import Collector
from sensorgate.daemon.collect.fleet import Fleet
from sensorgate.daemon.collect.topics import filters, origin
from sensorgate.daemon.delivery.parcels import decode_share
from sensorgate.daemon.delivery.routes import live_routes
from sensorgate.daemon.delivery.sorting import Sorter
from sensorgate.loading.configuration import parse_config

OFFICE = {"url": "mqtt://office.example.com"}
READING = ("clean/lab/a", slot("a", 0).payload)


def centre(**more):
    return parse_config(json.dumps({"gateways": ["site/+"], "upstream": OFFICE, **more}))


def passed_on(collector):
    return [(m.topic, m.payload) for m in collector.drain() if m.kind not in ("", "fleet")]


def fleet_after(*messages, ago=0, retain=False):
    collector = Collector(centre(), [])
    for topic, body in messages:
        payload = body if isinstance(body, bytes) else encode(body)
        collector.receive(f"site/barn/{topic}", payload, time.time() - ago, retain)
    fleet = Fleet({m.topic: m.payload for m in collector.drain() if m.kind == "fleet"})
    fleet.configure(("site/+",))
    return fleet


def report(ago=0, **more):
    body = {"time": int(time.time() - ago), "every": 900, "version": "1.2", "settings": "ab12"}
    return "report", body | more


@pytest.mark.parametrize(
    ("topic", "found"),
    [
        ("sg/clean/lab/a", ("sg", "clean")),
        ("sg/barn/clean/lab/a", ("sg/barn", "clean")),
        ("sg/clean/clean/lab/a", ("sg/clean", "clean")),
        ("sg/barn/status", ("sg/barn", "status")),
        ("sg/barn/marker", None),
        ("other/clean/lab/a", None),
    ],
)
def test_a_topic_is_put_down_to_its_gateway(topic, found):
    assert origin(topic, ["sg", "sg/+"]) == found


def test_centres_share_the_data_and_each_gets_every_latest_value():
    assert filters(centre()) == ["site/+/#"]
    shared = filters(centre(collect={"share": "all"}))
    assert {"$share/all/site/+/pack", "site/+/status", "site/+/series/+/+"} <= set(shared)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"gateways": ["site/#"]}, "not a prefix"),
        ({"upstream": {}}, "somewhere to deliver"),
        ({"prefix": "site"}, "must not cover"),
        ({"upstream": OFFICE | {"pack": "1m"}}, "as they are"),
        ({"streams": {"x": {"topics": ["x"], "period": "1s"}}}, "no streams"),
    ],
)
def test_a_centre_that_could_not_work_is_refused(more, cause):
    with pytest.raises(UserError, match=cause):
        centre(**more)


@pytest.mark.parametrize("topic", ["status", "pack", "clean/lab/#", "clean/lab/\0", "../x/status"])
def test_a_pack_with_a_topic_that_no_gateway_packs_is_refused_whole(topic):
    collector = Collector(centre(), [])
    collector.receive("site/barn/pack", pack([READING, (topic, b"{}")]), 0, False)
    ((own, body),) = passed_on(collector)
    assert own == "sensorgate-centre/rejected/collect"
    assert "no gateway packs" in json.loads(body)["reason"]


def test_the_hub_itself_gets_what_was_unpacked_and_never_what_it_sent():
    config = centre(source={"url": "mqtt://localhost"}, upstream={"url": "mqtt://127.0.0.1"})
    collector = Collector(config, [])
    collector.receive("site/barn/pack", pack([READING]), 0, False)
    collector.receive("site/barn/clean/lab/a", READING[1], 0, False)
    collector.receive("site/barn/status", b'{"state":"online"}', 0, False)
    sorter = Sorter(live_routes(config))
    sorter.add(collector.drain())
    share = decode_share(sorter.take())
    assert [(parcel.destination, parcel.messages) for parcel in share.parcels] == [("upstream", 1)]
    assert "upstream" not in {each.destination for each in share.latest}


def test_a_pack_that_is_too_large_is_kept_and_opened_when_the_limit_is_raised():
    strict = Collector(centre(collect={"max_unpacked": "10KB"}), [])
    strict.receive("site/barn/pack", pack([READING] * 100), 0, False)
    assert b"max_unpacked" in passed_on(strict)[0][1]
    kept = strict.checkpoint(False).records
    roomy = Collector(centre(), kept)
    assert roomy.due() is not None
    roomy.advance(0)
    assert passed_on(roomy) == [("site/barn/clean/lab/a", READING[1])] * 100
    assert [drop.first for drop in roomy.checkpoint(False).drops] == [kept[0].number]
    assert roomy.due() is None


def test_a_gateway_is_listed_with_what_it_reports():
    fleet = fleet_after(report(backlog=7, problems=["disk\nfull"]))
    (barn,) = fleet.reports()
    assert (barn.name, barn.state, barn.version, barn.backlog) == ("site/barn", "online", "1.2", 7)
    assert barn.problems == ["disk\\nfull"]
    assert fleet.problems() == ["gateways with problems: site/barn"]


def test_silence_is_told_by_our_clock_unless_the_report_was_retained():
    assert fleet_after(report(ago=86400)).reports()[0].state == "online"
    assert fleet_after(report(), ago=3000).problems() == ["gateways silent: site/barn"]
    assert fleet_after(report(ago=3000), retain=True).reports()[0].state == "silent"


def test_a_gateway_that_sends_no_reports_is_known_by_its_status():
    assert fleet_after(("status", {"state": "online"}), ago=86400).problems() == []
    assert fleet_after(("status", {"state": "offline"})).problems() == [
        "gateways offline: site/barn"
    ]


def test_clearing_its_status_and_report_retires_a_gateway():
    assert fleet_after(report(), READING, ("status", b""), ("report", b"")).reports() == []


def test_a_report_of_nonsense_or_a_damaged_pack_harms_no_list():
    (barn,) = fleet_after(("report", b"\xff["), ("pack", pack([READING])[:-1])).reports()
    assert barn.version is None
    assert "checksum" in barn.problems[0]
