"""Gateways, packs and the centre, end to end."""

import json
import re
import subprocess
import sys
from pathlib import Path

import yaml

from brokers import Listener, Mosquitto, publish
from daemon_rig import Relay, clean, drained, expect, level, send, settings, stamp
from databases import Postgres, query
from delivery_rig import slot
from sensorgate.contracts.packs import pack, unpack
from sensorgate.loading.configuration import parse_config

PAGE = (Path(__file__).parents[2] / "docs/fleet.md").read_text()


def block(holding):
    """The page's first example with these words."""
    return next(
        text for text in re.findall(r"```\w*\n(.*?)```", PAGE, re.DOTALL) if holding in text
    )


def guarded_hub(folder):
    """With the page's rules. Each of its users has the password that is put in hub.password."""
    (folder / "rules").write_text(block("pattern write"))
    (folder / "hub.password").write_text("secret\n")
    (folder / "passwords").touch(0o600)
    for name in ("barn", "field", "centre"):
        subprocess.run(["mosquitto_passwd", "-b", folder / "passwords", name, "secret"], check=True)
    files = [f"acl_file {folder}/rules", f"password_file {folder}/passwords"]
    return Mosquitto(folder, *files, anonymous=False)


def best(listener, prefix):
    """The highest revision of each slot, less what differs between gateways."""
    bodies = listener.bodies(f"{prefix}/clean/") + listener.bodies(f"{prefix}/revised/")
    ranked = sorted(bodies, key=lambda body: body["revision"])
    return {(body["node"], body["time"]): body | {"epoch": ""} for body in ranked}


def test_a_packed_and_a_plain_gateway_end_the_same_through_an_outage_and_crashes(
    run, use, tmp_path, broker
):
    def login(name, through, **more):
        return {"url": through.url, "username": name, "password_file": "../hub.password", **more}

    hub = use(guarded_hub(tmp_path))
    office = use(Mosquitto(tmp_path))
    database = use(Postgres())
    output = use(Listener(office))
    relay = use(Relay(hub, "closed"))
    config = yaml.safe_load(block("gateways:"))
    del config["state_dir"]
    config["source"] |= login("centre", hub)
    config["sinks"]["db"] |= {"url": database.url, "password_file": "../hub.password"}
    collector = run(config | {"upstream": {"url": office.url}}, "centre")
    plain = run(settings(broker, login("field", hub), prefix="sensorgate/field"), "field")
    packed = run(
        settings(broker, login("barn", relay, pack="5m"), prefix="sensorgate/barn"), "barn"
    )
    for each in (collector, plain, packed):
        each.ready()
    send(broker, range(100), lost=lambda node, number: node == "c" and number % 7 == 5)
    assert packed.until(lambda report: report.counters["packs"] >= 9).backlog.messages > 270
    packed.kill()
    collector.kill()
    relay.reset("open")
    packed.start().ready().until(lambda report: report.counters["published"] > 9)
    expect(collector.start(), output, range(98), nodes="ab", prefix="sensorgate/field")

    fleet = collector.until(lambda report: sum(bool(g.version) for g in report.fleet) == 2).fleet
    assert [(each.name, each.state) for each in fleet] == [
        ("sensorgate/barn", "online"),
        ("sensorgate/field", "online"),
    ]
    assert fleet[0].settings == fleet[1].settings
    assert packed.stop() == 0  # which sends the unfinished pack
    collector.until(lambda report: "gateways offline: sensorgate/barn" in report.problems)
    collector.wait_for(lambda: best(output, "sensorgate/barn") == best(output, "sensorgate/field"))
    assert clean(output, "sensorgate/barn").keys() == clean(output, "sensorgate/field").keys()
    assert output.bodies("sensorgate/barn/health/lab/a")

    collector.until(drained)
    statement = "SELECT gateway, value FROM readings WHERE node = 'a' AND time = %s ORDER BY 1"
    value = level("a", 97)
    assert query(database.url, statement, [stamp(97)]) == [
        ("sensorgate/barn", value),
        ("sensorgate/field", value),
    ]
    assert len(query(database.url, block("SELECT").split('"')[1])) == 5


def test_the_pages_gateways_load():
    streams = "streams: {cold: {topics: [a], period: 1m}}"
    assert parse_config(block("prefix: sensorgate/barn") + streams).upstream.pack == 600
    assert parse_config(block("deadband")).streams["tanks"].aggregators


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


def test_a_resend_never_overtakes_what_has_gathered(run, use, broker, cloud):
    output = use(Listener(cloud, "sensorgate/pack"))
    gateway = run(settings(broker, {"url": cloud.url, "pack": "1d"})).ready()
    send(broker, range(10))
    gateway.until(lambda report: report.backlog.messages >= 24 and not report.backlog.inbox)
    command = ["history", "resend", "--upstream", "--node", "a", "-c", gateway.path]
    subprocess.run([sys.executable, "-m", "sensorgate", *command], check=True)
    gateway.wait_for(lambda: len(output.messages) == 2)
    nodes = [{topic[-1] for topic, _ in unpack(each.payload, 10**6)} for each in output.messages]
    assert nodes == [{"a", "b", "c"}, {"a"}]


def test_centres_share_the_work_and_a_damaged_pack_stops_neither(run, use, tmp_path, cloud):
    office = use(Mosquitto(tmp_path))
    output = use(Listener(office, "site/+/clean/#"))
    shared = {
        "source": {"url": cloud.url},
        "gateways": ["site/+"],
        "upstream": {"url": office.url},
        "collect": {"share": "all"},
    }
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


def test_a_centre_leaves_packs_unopened_rather_than_overflow_its_outbox(run, use, tmp_path, cloud):
    office = use(Mosquitto(tmp_path))
    output = use(Listener(office, "site/clean/#"))
    relay = use(Relay(office, "closed"))
    config = {"source": {"url": cloud.url}, "gateways": ["site"], "upstream": {"url": relay.url}}
    centre = run(config | {"storage": {"outbox": "20KB", "commit": "50ms"}}).ready()
    for first in range(0, 4000, 200):
        slots = [("clean/lab/a", slot("a", first + number).payload) for number in range(200)]
        publish(cloud, [("site/pack", pack(slots))])
        centre.until(lambda report, count=first // 200: report.counters["received"] > count)
    report = centre.until(lambda report: report.backlog.inbox and len(report.problems) > 1)
    assert "output is backed up, so input is waiting" in report.problems
    relay.reset("open")
    centre.wait_for(lambda: len(output.messages) >= 4000)
    assert centre.report().counters["dropped_readings"] == 0
