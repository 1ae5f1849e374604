"""Brokers that give less than they are asked for."""

from brokers import Listener, Mosquitto
from daemon_rig import Relay, expect, send, settings, status

MODERN_CONNACK = 0x20


def test_what_a_full_queue_dropped_is_counted_and_is_a_problem(run, use, tmp_path, cloud):
    broker = use(Mosquitto(tmp_path, "max_queued_messages 100"))
    output = use(Listener(cloud))
    gateway = run(settings(broker, cloud)).ready()
    gateway.stop()
    send(broker, range(50))
    report = gateway.start().ready().until(lambda report: report.counters["dropped_by_source"])
    assert report.counters["received"] + report.counters["dropped_by_source"] == 150
    gateway.wait_for(lambda: "max_queued_messages" in str(status(output)))


def test_a_broker_with_no_retain_and_no_qos_1_is_used_and_named(run, use, tmp_path):
    broker = use(Mosquitto(tmp_path, "retain_available false", "max_qos 0", "max_keepalive 10"))
    output = use(Listener(broker, "sensorgate/#"))
    gateway = run(settings(broker)).ready()
    send(broker, range(10))
    expect(gateway, output, range(8))
    report = gateway.until(lambda report: not report.backlog.messages)
    assert report.counters["disconnects"] == 0
    for link in report.connections:
        assert link.restrictions == ["QoS 0 only", "no retained messages", "a keep-alive of 10s"]
    assert report.problems == [
        "the source broker delivers only at QoS 0, so a restart loses readings"
    ]


def test_a_broker_that_hangs_up_on_the_discovery_topics_is_used_without(run, use, broker, output):
    relay = use(Relay(broker))
    relay.forbidden = b"homeassistant/"
    gateway = run(settings(relay, broker)).ready()
    send(broker, range(5))
    expect(gateway, output, range(3))
    assert not gateway.report().problems


def test_a_shortened_session_is_a_problem_until_it_is_what_we_ask_for(run, use, broker):
    def shorten(data):
        """Adds a Session Expiry Interval of an hour to the CONNACK."""
        if data[0] != MODERN_CONNACK:
            return data
        expiry = b"\x11" + (3600).to_bytes(4)
        lengths = [data[0], data[1] + len(expiry), *data[2:4], data[4] + len(expiry)]
        return bytes(lengths) + expiry + data[5:]

    relay = use(Relay(broker))
    relay.rewrite = shorten
    gateway = run(settings(relay, broker)).ready()
    assert "keeps our session for only 1h" in gateway.report().problems[0]
    gateway.reload(settings({"url": relay.url, "session_expiry": "1h"}, broker))
    gateway.until(lambda report: report.counters["reloads"] and report.source == "live")
    assert not gateway.report().problems
