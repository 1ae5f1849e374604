"""The guarantees of docs/delivery.md, with other brokers as the source and as the upstream."""

import contextlib
import secrets
import sys
import time
from pathlib import Path

import pytest

from brokers import Gateway, Listener, Mosquitto, publish
from daemon_rig import (
    LAB,
    LIVE,
    NODES,
    Relay,
    clean,
    drained,
    expect,
    level,
    readings,
    send,
    settings,
    stamp,
)

sys.path.append(str(Path(__file__).parent))
import servers

PRESS = ("sensors/button", {"pressed": 1})


@pytest.fixture(scope="module", params=["mosquitto", "nats", "rabbitmq"])
def broker(request, tmp_path_factory):
    servers.install()
    with getattr(servers, request.param)(tmp_path_factory.mktemp(request.param)) as server:
        server.name = request.param
        yield server


@pytest.fixture
def use():
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def other(use, tmp_path):
    return use(Mosquitto(tmp_path))


@pytest.fixture
def run(use, tmp_path):
    return lambda config: use(Gateway(tmp_path / "gateway", config)).ready()


def received(gateway, count):
    """The counters, once that many messages are cleaned and nothing else is on its way."""
    gateway.ready()
    report = gateway.until(lambda report: report.counters["received"] >= count and drained(report))
    return report.counters


def measured(output):
    bodies = output.bodies("sensorgate/clean/") + output.bodies("sensorgate/revised/")
    heard = [body for body in bodies if body["observed"]]
    return {(body["node"], body["time"], body["fields"]["level"]) for body in heard}


def test_kills_lose_nothing_and_count_nothing_twice(run, use, broker, other):
    output = use(Listener(other))
    gateway = run(settings(broker, other))
    for first in range(0, 120, 40):
        send(broker, range(first, first + 20))
        gateway.kill()
        send(broker, range(first + 20, first + 40))
        gateway.start().ready()
    # NATS sends again only after 30 s. Those readings come as revisions, with a later slot.
    wanted = {(node, stamp(slot), level(node, slot)) for node in NODES for slot in range(118)}
    for slot in range(120, 180):
        if wanted <= measured(output):
            break
        send(broker, [slot])
        time.sleep(1)
    assert wanted <= measured(output)
    report = gateway.report()
    assert "repeats" not in report.streams[0].counts
    assert report.counters["dropped_by_source"] == 0


def test_a_busy_source_is_kept_up_with_at_the_default_commit_interval(run, broker, other):
    gateway = run(settings(broker, other, storage={"commit": "2s"}))
    began = time.monotonic()
    send(broker, range(700))
    counters = received(gateway, 2100)
    print(f"{broker.name}: {2100 / (time.monotonic() - began):.0f} messages a second")
    assert counters["received"] == 2100
    assert time.monotonic() - began < 42


def test_messages_whose_acknowledgements_were_lost_count_once(run, use, broker, other):
    output = use(Listener(other))
    relay = use(Relay(broker))
    gateway = run(settings(relay, other, LIVE))
    publish(broker, [PRESS] * 3)
    received(gateway, 3)
    relay.mode = "deaf"
    publish(broker, [("sensors/tank", {"level": number}) for number in range(5)])
    gateway.wait_for(lambda: any(node == "tank" for node, _ in clean(output)))
    received(gateway, 8)
    gateway.kill()
    relay.reset("open")
    publish(broker, [PRESS])
    gateway.start().until(lambda report: report.counters["redelivered"] == 5)
    assert received(gateway, 1)["received"] == 1


def test_equal_presses_are_not_taken_for_repeats(run, use, broker, other):
    output = use(Listener(other))
    relay = use(Relay(broker))
    gateway = run(settings(relay, other, LIVE))
    publish(broker, [PRESS] * 3)
    gateway.wait_for(lambda: clean(output))
    received(gateway, 3)
    relay.mode = "silent"  # the broker sends these, and they never arrive
    publish(broker, [PRESS] * 3)
    gateway.kill()
    relay.reset("open")
    counters = received(gateway.start(), 3)
    assert counters["received"] == 3
    assert counters["redelivered"] == 0


def test_as_the_upstream_it_gets_a_backlog_whole_whatever_the_names(run, use, broker, other):
    prefix = f"site{secrets.token_hex(2)}"
    output = use(Listener(broker, f"{prefix}/#"))
    relay = use(Relay(broker, "closed"))
    gateway = run(settings(other, relay, LAB, prefix=prefix))
    publish(other, readings(range(100), ["a", "b", "cold room", "v1.2"]))
    gateway.until(lambda report: report.backlog.messages > 380)
    relay.reset("open")
    expect(gateway, output, range(98), nodes=["a", "b"], prefix=prefix)
    report = gateway.until(lambda report: not report.backlog.messages)
    restrictions = ["a session of 1d"] if broker.name == "rabbitmq" else []
    assert report.connections[1].restrictions == restrictions
    came = clean(output, prefix)
    missing = [node for node in ("cold room", "v1.2") if (node, stamp(97)) not in came]
    assert report.backlog.set_aside >= 98 * len(missing)
    assert not missing or broker.name == "nats"
