"""The sink, through Apprise, against a webhook on loopback."""

import json
import time

import pytest

from sensorgate.api import TryLater, UserError
from sensorgate.testing import check_plugin
from sink_rig import WebService, batch, event, make


@pytest.fixture
def hook():
    with WebService(200) as service:
        yield service


def notifier(hook, folder=None, **options):
    return make("notify", folder, url=f"json://{hook.address}/secret-path", **options)


def received(hook):
    return [json.loads(request.text) for request in hook.requests]


def health(state, node="a", **more):
    return event(state, node=node, type="health", name=None, **more)


def test_an_alarm_is_told_in_words(hook):
    notifier(hook).write(batch(event(node="freezer\nBcc: x", message="It is -9.5 °C")))
    (message,) = received(hook)
    assert message["title"] == "s/freezer Bcc: x: alarm thaw raised"
    assert message["message"].startswith("It is -9.5 °C (north, 2026-05-1")
    assert message["type"] == "failure"


def test_a_storm_becomes_a_digest_with_the_alarm_first(hook):
    flapping = [event(("raised", "cleared")[minute % 2], minute, "door") for minute in range(10)]
    outage = [health("offline", f"n{number}") for number in range(5)]
    back = [health("online", f"m{number}") for number in range(500)]
    notifier(hook).write(batch(*back, *flapping, *outage, event(node="freezer")))
    (message,) = received(hook)
    lines = message["message"].splitlines()
    assert message["title"] == "516 events: 500 online, 6 raised, 5 cleared, 5 offline"
    assert lines[0].startswith("s/freezer: alarm thaw raised")
    assert "door: alarm thaw cleared" in lines[6]
    assert "10 changes" in lines[6]
    assert lines[-1] == "and 492 more"


def test_the_pause_grows_in_a_storm_and_ends_with_it(hook, monkeypatch):
    now = [time.monotonic()]
    monkeypatch.setattr("sensorgate_plugins.sinks.notify.monotonic", lambda: now[0])
    sink = notifier(hook, digest="30s")
    pauses = []
    for minute, quiet in enumerate([0, 0, 0, 0, 600, 0]):
        pauses.append(sink.write(batch(event(minute=minute))))
        now[0] += pauses[-1] + quiet
    assert pauses == [5, 10, 20, 30, 30, 5]


def test_only_news_of_the_chosen_kinds_is_sent(hook):
    notifier(hook).write(batch(event(type="annotation"), event(minute=-(10**6), late=True)))
    notifier(hook, streams=["other"]).write(batch(event()))
    notifier(hook, types=["health"]).write(batch(event()))
    assert received(hook) == []


def test_a_refused_message_is_sent_later_and_then_not_again(hook, tmp_path):
    sink = notifier(hook, tmp_path)
    hook.answer = (503, {}, "")
    with pytest.raises(TryLater, match="503") as delay:
        sink.write(batch(event()))
    assert "secret-path" not in str(delay.value)
    hook.answer = (200, {}, "")
    hook.requests.clear()
    sink.write(batch(event()))
    notifier(hook, tmp_path).write(batch(event(), event("cleared", 1)))
    assert [message["title"].split()[-1] for message in received(hook)] == ["raised", "cleared"]


def test_a_wrong_url_is_not_repeated():
    with pytest.raises(UserError, match=r"^Apprise does not understand the URL$"):
        make("notify", url="nothing://hunter2")


def test_it_conforms(hook):
    check_plugin("notify", url=f"json://{hook.address}")
