"""Gateways, packs and the centre, end to end."""

import json

from brokers import Listener, Mosquitto, publish
from daemon_rig import Relay, clean, drained, expect, level, send, settings, stamp
from databases import Postgres, query
from delivery_rig import slot
from sensorgate.contracts.packs import pack


def centre(hub, **more):
    quick = {"commit": "50ms"}
    return {"source": {"url": hub.url}, "gateways": ["site/+"], "storage": quick, **more}


def best(listener, prefix):
    """The highest revision of each slot, less what differs between gateways."""
    bodies = listener.bodies(f"{prefix}/clean/") + listener.bodies(f"{prefix}/revised/")
    ranked = sorted(bodies, key=lambda body: body["revision"])
    return {(body["node"], body["time"]): body | {"epoch": ""} for body in ranked}


def test_a_packed_and_a_plain_gateway_end_the_same_through_an_outage_and_crashes(
    run, use, tmp_path, broker, cloud
):
    office = use(Mosquitto(tmp_path))
    database = use(Postgres())
    output = use(Listener(office))
    relay = use(Relay(cloud, "closed"))
    sinks = {"db": {"use": "postgres", "url": database.url}}
    collector = run(centre(cloud, upstream={"url": office.url}, sinks=sinks), "centre")
    plain = run(settings(broker, cloud, prefix="site/plain"), "plain")
    packed = run(settings(broker, {"url": relay.url, "pack": "5m"}, prefix="site/packed"), "packed")
    for each in (collector, plain, packed):
        each.ready()
    send(broker, range(100), lost=lambda node, number: node == "c" and number % 7 == 5)
    assert packed.until(lambda report: report.counters["packs"] >= 9).backlog.messages > 270
    packed.kill()
    collector.kill()
    relay.reset("open")
    packed.start().ready().until(lambda report: report.counters["published"] > 9)
    expect(collector.start(), output, range(98), nodes="ab", prefix="site/plain")

    fleet = collector.until(lambda report: sum(bool(g.version) for g in report.fleet) == 2).fleet
    assert [(each.name, each.state) for each in fleet] == [
        ("site/packed", "online"),
        ("site/plain", "online"),
    ]
    assert fleet[0].settings == fleet[1].settings
    assert packed.stop() == 0  # which sends the unfinished pack
    collector.until(lambda report: "gateways offline: site/packed" in report.problems)
    collector.wait_for(lambda: best(output, "site/packed") == best(output, "site/plain"))
    assert clean(output, "site/packed").keys() == clean(output, "site/plain").keys()
    assert output.bodies("site/packed/health/lab/a")

    collector.until(drained)
    statement = "SELECT gateway, value FROM readings WHERE node = 'a' AND time = %s ORDER BY 1"
    value = level("a", 97)
    assert query(database.url, statement, [stamp(97)]) == [
        ("site/packed", value),
        ("site/plain", value),
    ]


def test_a_pack_waits_no_longer_than_its_span_and_health_not_at_all(run, use, broker, cloud):
    output = use(Listener(cloud))
    gateway = run(settings(broker, {"url": cloud.url, "pack": "1d"})).ready()
    send(broker, range(10))
    gateway.wait_for(lambda: output.bodies("sensorgate/health/"))
    assert not any(message.topic.endswith("/pack") for message in output.messages)
    gateway.reload(settings(broker, {"url": cloud.url, "pack": "1s"}))
    gateway.until(lambda report: report.counters["packs"] and drained(report))
    gateway.reload(settings(broker, {"url": cloud.url, "pack": "1d"}))
    gateway.wait_for_log("reloaded", times=2)
    send(broker, range(10, 20))
    gateway.until(lambda report: report.backlog.messages >= 30)
    assert not clean(output)
    gateway.reload(settings(broker, cloud))  # what has gathered then goes as it is
    expect(gateway, output, range(10, 18))


def test_centres_share_the_work_and_a_damaged_pack_stops_neither(run, use, tmp_path, cloud):
    office = use(Mosquitto(tmp_path))
    output = use(Listener(office, "site/+/clean/#"))
    shared = centre(cloud, upstream={"url": office.url}, collect={"share": "all"})
    centres = [run(shared | {"prefix": name}, name) for name in ("one", "two")]
    for each in centres:
        each.ready()
    packs = [pack([("clean/lab/a", slot("a", number).payload)]) for number in range(20)]
    messages = [(f"site/{number}/pack", data) for number, data in enumerate(packs)]
    publish(cloud, [("site/bad/pack", packs[0][:-1]), *messages])
    centres[0].wait_for(lambda: len(output.messages) >= 20)
    assert sorted(json.loads(each.payload)["time"] for each in output.messages) == [
        json.loads(slot("a", number).payload)["time"] for number in range(20)
    ]
    counters = [each.report().counters for each in centres]
    assert all(0 < each["packs_opened"] < 20 for each in counters)
    assert sum(each["collect_refused"] for each in counters) == 1
