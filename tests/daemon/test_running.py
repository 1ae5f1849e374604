import asyncio
import threading
import time
from pathlib import Path

import pytest
from amqtt.broker import Broker as OldBroker

from brokers import HOST, Listener, Mosquitto, free_port, publish, wait_for
from daemon_rig import LAB, LIVE, clean, drained, expect, readings, send, settings, status
from sensorgate.config import Broker
from sensorgate.contracts.times import format_time


def test_a_silent_sensor_is_filled_live_and_revised_when_it_returns(run, broker, output):
    gateway = run(settings(broker, stream=LIVE)).ready()
    first = int(time.time())
    publish(
        broker,
        [
            ("sensors/a", {"ts": first - 1, "level": 10.0}),
            ("sensors/a", {"ts": first, "level": 10.0}),
        ],
    )
    gap = format_time(first + 3)
    live = gateway.wait_for(lambda: clean(output).get(("a", gap)), "a slot with no reading")
    assert (live["fields"], live["quality"]["level"]["status"]) == ({"level": 10}, "imputed")

    back = int(time.time())
    publish(broker, [("sensors/a", {"ts": back, "level": 10.0 + back - first})])
    revised = gateway.wait_for(
        lambda: [b for b in output.bodies("sensorgate/revised/lab/a") if b["time"] == gap]
    )
    assert (revised[0]["revision"], revised[0]["fields"]) == (1, {"level": 13})


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_clean_stop_and_start_loses_and_repeats_nothing(run, use, broker, cloud, protocol):
    output = use(Listener(cloud))
    gateway = run(settings(*({"url": each.url, "protocol": protocol} for each in (broker, cloud))))
    gateway.wait_for(lambda: status(output) == {"state": "online"})
    assert {link.protocol for link in gateway.report().connections} == {protocol}
    send(broker, range(50))
    expect(gateway, output, range(20))
    assert gateway.stop() == 0
    wait_for(lambda: status(output) == {"state": "offline"})

    send(broker, range(50, 100))
    expect(gateway.start(), output, range(98))
    assert len(output.bodies("sensorgate/clean")) == len(clean(output))
    assert len({body["epoch"] for body in clean(output).values()}) == 1


def test_the_parent_has_no_numpy_and_its_death_ends_the_worker_and_says_offline(
    run, use, broker, output
):
    gateway = run(settings(broker)).ready()
    parent = gateway.family()[0]
    worker = gateway.worker()
    assert [
        "/numpy/" in Path(f"/proc/{each.pid}/maps").read_text() for each in (parent, worker)
    ] == [False, True]
    gateway.wait_for(lambda: status(output) == {"state": "online"})
    worker.suspend()  # so that it cannot notice its channel closing
    parent.kill()
    wait_for(lambda: not worker.is_running() or worker.status() == "zombie", "the worker to die")
    wait_for(lambda: status(output) == {"state": "offline"})
    later = use(Listener(broker, "sensorgate/status"))
    assert wait_for(lambda: later.messages)[0].retain


def test_an_absent_broker_is_retried_with_one_line_in_the_log(run, broker):
    broker.stop()
    gateway = run(settings(broker))
    report = gateway.until(lambda report: report.uptime > 2 and report.worker.state == "running")
    assert report.advancing
    assert f"the source broker at {broker.url}: connection refused" in report.problems
    broker.start()
    gateway.ready()
    assert gateway.log.count("cannot connect to the source broker") == 1


def test_a_wrong_configuration_is_refused_before_anything_connects(run, broker):
    gateway = run(settings(broker, stream=LAB | {"max_gapp": "1h"}))
    assert gateway.wait() == 78
    assert "config.yaml:" in gateway.log
    assert "did you mean 'max_gap'?" in gateway.log
    assert "New client" not in broker.log


def test_a_bad_payload_is_rejected_and_acknowledged(run, broker, output):
    gateway = run(settings({"url": broker.url, "protocol": "3.1.1"})).ready()
    bad = [("sensors/a", b'{"level": \xff')] * 50  # more than the broker's window
    publish(broker, bad + readings(range(5)))
    expect(gateway, output, range(3))
    gateway.wait_for(lambda: len(output.bodies("sensorgate/rejected/lab")) == 50)


def test_each_message_counts_once_under_overlapping_filters_and_output_is_not_input(
    run, broker, output
):
    streams = {"lab": LAB | {"topics": ["sensors/{node}", "+/a"]}, "all": LAB | {"topics": ["#"]}}
    gateway = run(settings(broker) | {"streams": streams}).ready()
    send(broker, range(10))
    gateway.wait_for(lambda: len(output.bodies("sensorgate/clean/all")) >= 24)
    report = gateway.until(drained)
    assert report.counters["received"] == 30
    assert [stream.counts["messages"] for stream in report.streams] == [30, 30]


def test_two_gateways_share_both_brokers(run, use, broker, cloud):
    output = use(Listener(cloud))
    gateways = {
        name: run(settings(broker, cloud, prefix=f"site/{name}"), name)
        for name in ("north", "south")
    }
    for gateway in gateways.values():
        gateway.ready()
    send(broker, range(10))
    for name, gateway in gateways.items():
        expect(gateway, output, range(8), prefix=f"site/{name}")
        assert gateway.report().counters["disconnects"] == 0
    gateways["north"].stop()
    wait_for(lambda: status(output, "site/north") == {"state": "offline"})
    assert status(output, "site/south") == {"state": "online"}


def test_kinds_of_topics_go_where_they_are_sent(run, use, broker, cloud):
    near = use(Listener(broker, "sensorgate/#", "homeassistant/#"))
    far = use(Listener(cloud))
    stream = LAB | {"aggregators": [{"use": "summary", "every": "2m"}]}
    routes = {"upstream": ["aggregate", "health"], "source": ["clean", "health", "homeassistant"]}
    gateway = run(settings(broker, cloud, stream, publish=routes, homeassistant=True)).ready()
    send(broker, range(12))
    expect(gateway, near, range(10))
    gateway.wait_for(lambda: far.bodies("sensorgate/aggregate") and near.bodies("homeassistant/"))
    kinds = {message.topic.split("/")[1] for message in far.messages}
    assert kinds - {"report"} == {"status", "aggregate", "health"}
    assert not near.bodies("sensorgate/aggregate")
    assert near.bodies("sensorgate/health")
    assert status(near) == {"state": "online"}


@pytest.fixture
def old_broker():
    """amqtt speaks only MQTT 3.1.1."""
    port = free_port()
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    async def start():
        plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
        server = OldBroker(
            {
                "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
                "plugins": plugins,
            }
        )
        await server.start()
        return server

    server = asyncio.run_coroutine_threadsafe(start(), loop).result()
    yield Broker(url=f"mqtt://{HOST}:{port}")
    asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result(60)
    loop.call_soon_threadsafe(loop.stop)


def test_it_falls_back_to_the_older_protocol(old_broker, run, use):
    output = use(Listener(old_broker, "sensorgate/#"))
    gateway = run(settings(old_broker)).ready()
    send(old_broker, range(6))
    expect(gateway, output, range(4))
    assert {link.protocol for link in gateway.report().connections} == {"3.1.1"}


def test_limits_give_counted_refusals_and_a_flood_of_topics_spares_established_nodes(
    run, use, tmp_path
):
    broker = use(Mosquitto(tmp_path))
    output = use(Listener(broker, "sensorgate/clean/lab/a", "sensorgate/rejected/#"))
    gateway = run(settings(broker, limits={"series": 50, "rejections": 20})).ready()
    hostile = {
        "limits.payload": ("sensors/big", b"1" * 3_000_000),
        "nested": ("sensors/deep", b"[" * 100_000),
        "fields": (
            "sensors/wide",
            {f"f{number}": 1 for number in range(2000)} | readings([0])[0][1],
        ),
        "name": ("sensors/" + "n" * 5000, readings([0])[0][1]),
    }
    publish(broker, [*readings(range(10)), *hostile.values()])
    gateway.wait_for(lambda: len(output.bodies("sensorgate/rejected")) == len(hostile))
    for word, body in zip(hostile, output.bodies("sensorgate/rejected"), strict=True):
        assert word in body["reason"]
    assert output.bodies("sensorgate/rejected")[0]["size"] == 3_000_000

    def flood(number):
        send(broker, [9], nodes=[f"stray-{number}-{index}" for index in range(10_000)])
        gateway.until(
            lambda report: report.counters["received"] > 10_000 * number and drained(report)
        )
        return sum(process.memory_info().rss for process in gateway.family())

    sizes = [flood(number) for number in range(1, 4)]
    assert sizes[-1] - sizes[0] < 25e6
    send(broker, range(10, 15))
    expect(gateway, output, range(13), nodes=["a"])
    report = gateway.report()
    assert (report.counters["oversized"], report.streams[0].series) == (1, 50)
    assert report.streams[0].counts["rejected"] > 29_000
    assert len(output.bodies("sensorgate/rejected")) < 100
