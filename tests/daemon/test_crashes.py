import json
import random
import time

import psutil
import pytest

from brokers import Listener, publish
from daemon_rig import LAB, LIVE, Relay, clean, drained, expect, readings, send, settings, stamp
from sensorgate.engine import Engine
from sensorgate.loading.configuration import load_config

NODES = [f"n{number}" for number in range(12)]
KINDS = ("clean", "revised", "aggregate")


def contents(messages):
    """Each message by its name, which must have only one content."""
    found = {}
    for message in messages:
        if message.topic.split("/")[1] in KINDS:
            body = json.loads(message.payload)
            name = message.topic, body.get("time") or body["start"], body["revision"]
            assert found.setdefault(name, body) == body
    return found


def without_intervals(bodies):
    """What calibrates them is saved only now and then, so a kill may move them."""
    for body in bodies.values():
        for quality in body.get("quality", {}).values():
            quality["low"] = quality["high"] = None
    return bodies


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_killing_either_process_or_both_changes_nothing_in_the_output(
    run, use, broker, cloud, protocol
):
    output = use(Listener(cloud))
    chance = random.Random(protocol)
    stream = LAB | {"aggregators": [{"use": "summary", "every": "20m"}]}
    gateway = run(settings({"url": broker.url, "protocol": protocol}, cloud, stream))
    # Gaps and aggregates are open at every kill.
    rounds = [
        readings(
            range(first, first + 30),
            NODES,
            lambda node, slot: node == "n3" and (slot + 9) % 30 < 18 < slot,
        )
        for first in range(0, 210, 30)
    ]
    for messages, victims in zip(rounds, ["both", "worker", "parent"] * 2, strict=False):
        gateway.ready()
        parent = psutil.Process(gateway.process.pid)
        worker = gateway.worker()
        publish(broker, messages)
        time.sleep(chance.uniform(0, 0.15))
        for process in {"both": [worker, parent], "worker": [worker], "parent": [parent]}[victims]:
            process.kill()
        if victims == "worker":
            gateway.until(lambda report, pid=worker.pid: report.worker.pid not in (None, pid))
        else:
            gateway.wait()
            gateway.start()
    publish(broker, rounds[-1])

    engine = Engine(load_config(gateway.path))
    for topic, body in (message for messages in rounds for message in messages):
        engine.receive(topic, json.dumps(body).encode(), time.time())
    undisturbed = contents(engine.drain())
    assert {topic.split("/")[1] for topic, _, _ in undisturbed} == set(KINDS)
    gateway.wait_for(
        lambda: contents(list(output.messages)).keys() >= undisturbed.keys(), "all the output"
    )
    came = contents(list(output.messages))
    (epoch,) = {body["epoch"] for body in came.values()}
    assert without_intervals(came) == without_intervals(
        {name: body | {"epoch": epoch} for name, body in undisturbed.items()}
    )
    assert "benched" not in gateway.log


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_redelivered_message_with_no_timestamp_counts_once(run, use, broker, output, protocol):
    relay = use(Relay(broker))
    gateway = run(settings({"url": relay.url, "protocol": protocol}, broker, LIVE)).ready()
    relay.mode = "deaf"  # the acknowledgements never arrive
    publish(broker, [("sensors/door", {"level": 7})] * 5)
    gateway.wait_for(lambda: clean(output), "the readings to be stored")
    gateway.kill()
    relay.reset("open")
    publish(broker, [("sensors/door", {"level": 7})])  # the same again, and yet new

    gateway.start().ready()
    report = gateway.until(lambda report: report.counters["received"] and drained(report))
    assert report.counters["redelivered"] == 5
    assert report.counters["received"] == 1


def test_input_is_acknowledged_and_kept_while_the_worker_is_away(run, use, broker, output):
    gateway = run(settings({"url": broker.url, "protocol": "3.1.1"})).ready()
    gateway.worker().suspend()
    send(broker, range(40))
    # The broker sends 20 at a time, so these can have come only through acknowledgements.
    gateway.until(lambda report: report.backlog.inbox == 120)
    gateway.kill()
    expect(gateway.start(), output, range(38))
    assert ("a", stamp(37)) in clean(output)
