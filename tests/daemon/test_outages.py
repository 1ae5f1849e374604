import signal
import time

import pytest

from brokers import Listener, Mosquitto, publish, wait_for
from daemon_rig import (
    LAB,
    LIVE,
    NODES,
    Relay,
    clean,
    drained,
    expect,
    readings,
    send,
    settings,
    stamp,
    status,
)
from sensorgate.config import Broker


def waiting(count):
    return lambda report: report.backlog.messages >= count and not report.backlog.inbox


def test_output_waits_on_disk_then_drains_in_order_with_revisions_last(run, use, broker, cloud):
    output, relay = use(Listener(cloud)), use(Relay(cloud, "closed"))
    gateway = run(settings(broker, relay, publish={"source": ["clean"]})).ready()
    local = use(Listener(broker, "sensorgate/clean/#"))
    send(broker, range(100), lost=lambda node, slot: node == "c" and slot % 10 == 5)
    expect(gateway, local, range(98), nodes="ab")  # the dead uplink blocks nothing local
    backlog = gateway.until(waiting(300)).backlog
    assert backlog.bytes > 0
    assert backlog.age >= 0
    gateway.kill()
    gateway.start().ready()

    relay.reset("open")
    expect(gateway, output, range(98), nodes="ab")
    gateway.wait_for(lambda: len(output.bodies("sensorgate/revised")) == 10)
    order = ["health", "clean", "revised"]
    kinds = [kind for each in output.messages if (kind := each.topic.split("/")[1]) in order]
    assert kinds == sorted(kinds, key=order.index)
    for kind in ("clean", "revised"):
        times = [body["time"] for body in output.bodies(f"sensorgate/{kind}")]
        assert times == sorted(times)
    assert gateway.until(drained).backlog.bytes == 0


def test_a_silently_dead_uplink_is_noticed_and_loses_nothing(run, use, broker, cloud):
    output, relay = use(Listener(cloud)), use(Relay(cloud))
    gateway = run(settings(broker, {"url": relay.url, "keepalive": "2s"})).ready()
    gateway.wait_for(lambda: status(output))
    relay.mode = "silent"
    send(broker, range(30))
    gateway.wait_for_log("lost the upstream broker")
    assert not clean(output)
    relay.reset("open")
    expect(gateway, output, range(28))
    gateway.wait_for(lambda: status(output) == {"state": "online"})


def test_a_slow_uplink_is_drained_within_the_brokers_window(run, use, tmp_path, broker):
    strict = use(Mosquitto(tmp_path, "max_inflight_messages 3"))
    output, relay = use(Listener(strict)), use(Relay(strict))
    relay.delay = 0.02
    gateway = run(settings(broker, relay)).ready()
    began = time.monotonic()
    send(broker, range(30))
    expect(gateway, output, range(28))
    assert time.monotonic() - began > 84 / 3 * relay.delay
    assert gateway.report().counters["disconnects"] == 0


def test_the_drain_keeps_to_its_rate_and_a_stop_in_its_midst_repeats_nothing(
    run, use, broker, cloud
):
    output = use(Listener(cloud, "sensorgate/clean/#"))
    gateway = run(settings(broker, {"url": cloud.url, "rate": 40})).ready()
    began = time.time()
    send(broker, range(200))
    gateway.wait_for(lambda: len(output.messages) > 60)
    assert output.messages[60].arrival - began > 55 / 40
    assert gateway.stop() == 0
    gateway.configure(settings(broker, cloud))
    expect(gateway.start(), output, range(198))
    assert len(output.messages) == len(clean(output))


@pytest.fixture
def guarded(use, tmp_path):
    """A broker, and a function that says what may be published on it."""
    rules = tmp_path / "acl"
    rules.write_text("topic read #\n")
    # With no limit on its queues, Mosquitto 2.0.11 hangs up after each refusal.
    broker = use(Mosquitto(tmp_path, f"acl_file {rules}", "max_queued_messages 10000"))

    def allow(*topics):
        rules.write_text("topic read #\n" + "".join(f"topic write {topic}\n" for topic in topics))
        reloads = broker.log.count("Reloading")
        broker.process.send_signal(signal.SIGHUP)
        wait_for(lambda: broker.log.count("Reloading") > reloads)

    return broker, allow


def test_a_broker_that_refuses_everything_is_waited_for(run, use, broker, guarded):
    cloud, allow = guarded
    output = use(Listener(cloud))
    gateway = run(settings(broker, cloud)).ready()
    send(broker, range(30))
    report = gateway.until(lambda report: waiting(84)(report) and report.counters["refused"] > 30)
    assert any("not authorized" in problem for problem in report.problems)
    allow("#")
    expect(gateway, output, range(28))
    gateway.wait_for(
        lambda: (
            status(output) == {"state": "online"} and len(output.bodies("sensorgate/health")) == 3
        )
    )
    report = gateway.until(lambda report: drained(report) and not report.problems)
    assert report.counters["set_aside"] == 0
    assert gateway.log.count("refuses messages") == 1


def test_a_topic_that_is_always_refused_is_set_aside_and_delivered_when_it_may_be(
    run, use, broker, guarded
):
    cloud, allow = guarded
    allow(
        "sensorgate/status",
        "sensorgate/health/#",
        "sensorgate/clean/lab/a",
        "sensorgate/clean/lab/c",
    )
    output = use(Listener(cloud))
    gateway = run(settings(broker, cloud)).ready()
    send(broker, range(30))
    expect(gateway, output, range(28), nodes="ac")
    report = gateway.until(lambda report: drained(report) and report.backlog.set_aside >= 28)
    assert report.counters["set_aside"] == report.backlog.set_aside
    assert "set aside" in gateway.log
    gateway.stop()
    allow("#")
    gateway.start().until(
        lambda report: not report.backlog.set_aside and drained(report) and report.advancing
    )
    gateway.wait_for(lambda: {("b", stamp(slot)) for slot in range(28)} <= clean(output).keys())


def test_a_topic_that_the_broker_hangs_up_on_does_not_keep_cutting_off_the_others(
    run, use, broker, cloud
):
    output, relay = use(Listener(cloud)), use(Relay(cloud))
    relay.forbidden = b"sensorgate/clean/lab/b"
    gateway = run(settings(broker, {"url": relay.url, "protocol": "3.1.1"})).ready()
    send(broker, range(100))
    expect(gateway, output, range(98), nodes="ac")
    report = gateway.until(lambda report: drained(report) and report.backlog.set_aside >= 98)
    assert report.counters["disconnects"] < 30


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_message_too_large_for_the_broker_does_not_block_the_rest(
    run, use, tmp_path, broker, protocol
):
    small = use(Mosquitto(tmp_path, "max_packet_size 800"))
    output = use(Listener(small))
    gateway = run(settings(broker, {"url": small.url, "protocol": protocol})).ready()
    messages = readings(range(20))
    messages[7][1]["note"] = "x" * 900
    publish(
        broker, [(topic, body | {"note": body.get("note", "")}) for topic, body in messages[:8]]
    )
    publish(broker, [(topic, body | {"note": "short"}) for topic, body in messages[8:]])
    expect(gateway, output, range(3, 18))
    assert gateway.until(drained).counters["set_aside"] == 1


def test_retained_messages_are_restored_to_a_broker_that_lost_them(run, use, broker, cloud):
    gateway = run(settings(broker, cloud)).ready()
    send(broker, range(5))
    gateway.until(lambda report: report.counters["published"] > 10 and drained(report))
    cloud.stop(signal.SIGKILL)
    cloud.start()
    output = use(Listener(cloud))
    for topic in ("status", *(f"health/lab/{node}" for node in NODES)):
        bodies = gateway.wait_for(lambda topic=topic: output.bodies(f"sensorgate/{topic}"))
        assert bodies[-1]["state"] == "online"


def test_a_source_that_loses_our_session_is_subscribed_to_again(run, use, broker, cloud):
    output = use(Listener(cloud))
    gateway = run(settings(broker, cloud, LIVE)).ready()
    for level in (1.5, 1.6, 1.7):  # a node that has been heard only once gets no estimates
        publish(broker, [("sensors/a", {"level": level})])
        gateway.wait_for(
            lambda level=level: {"level": level} in [b["fields"] for b in clean(output).values()]
        )
    broker.stop(signal.SIGKILL)
    gateway.wait_for(
        lambda: any("source broker" in problem for problem in status(output).get("problems", []))
    )
    reason = gateway.wait_for(
        lambda: list(clean(output).values())[-1]["quality"].get("level", {}).get("reason")
    )
    assert "source" in reason

    broker.start()
    assert gateway.ready().report().counters["sessions_lost"] == 1
    assert "lost our session" in gateway.log
    publish(broker, [("sensors/b", {"level": 2.5})])
    gateway.wait_for(lambda: output.bodies("sensorgate/clean/lab/b"))
    gateway.wait_for(
        lambda: ["session" in problem for problem in status(output).get("problems", [])] == [True]
    )


def test_a_source_that_keeps_our_session_through_a_restart_loses_nothing(run, use, tmp_path, cloud):
    broker = use(Mosquitto(tmp_path, "persistence true", f"persistence_location {tmp_path}/"))
    output = use(Listener(cloud))
    gateway = run(settings(broker, cloud)).ready()
    send(broker, range(20))
    broker.stop()
    broker.start()
    send(broker, range(20, 40))
    expect(gateway, output, range(38))
    assert gateway.report().counters["sessions_lost"] == 0


def test_the_backlog_is_found_to_end_where_no_marker_may_be_published(run, use, tmp_path, cloud):
    (tmp_path / "acl").write_text("topic readwrite sensors/#\n")
    broker = use(Mosquitto(tmp_path, f"acl_file {tmp_path}/acl"))
    output = use(Listener(cloud))
    gateway = run(settings({"url": broker.url, "protocol": "3.1.1"}, cloud, LAB)).ready()
    gateway.stop()
    send(Broker(url=broker.url), range(30))
    expect(gateway.start().ready(), output, range(28))
