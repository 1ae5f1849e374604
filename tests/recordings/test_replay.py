import json

import pytest
from click.testing import CliRunner

from brokers import Listener, Mosquitto, wait_for
from sensorgate.cli import main
from sensorgate.contracts.capture import Captured, capture_line
from sensorgate.tools.recordings import replay as replaying

TABLE = "time;node;t;door\n17.03.2026 10:16;a/b;21,0;open\n17.03.2026 10:15;007;7;\n"


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker


def replay(*arguments):
    return CliRunner().invoke(
        main, ["replay", "--speed", "max", *map(str, arguments)], catch_exceptions=False
    )


def heard(broker, count, *arguments):
    with Listener(broker) as listener:
        result = replay(*arguments)
        assert f"Published {count} messages" in result.output
        wait_for(lambda: len(listener.messages) == count)
    return [(message.topic, message.payload) for message in listener.messages]


def test_a_table_is_published_in_time_order(broker, write):
    assert heard(broker, 2, write(TABLE), "--url", broker.url) == [
        ("sensors/007", b'{"time":"2026-03-17T10:15:00Z","t":7}'),
        ("sensors/a%2Fb", b'{"time":"2026-03-17T10:16:00Z","t":21.0,"door":"open"}'),
    ]


def test_a_configuration_gives_the_broker_and_the_topic(broker, write):
    stream = {"topics": ["farm/+/{field}"], "period": "1m", "imputer": "last"}
    config = write(
        json.dumps({"source": {"url": broker.url}, "streams": {"farm": stream}}), "c.yaml"
    )
    assert heard(broker, 3, write(TABLE), "-c", config, "--no-timestamps")[0] == (
        "farm/007/t",
        b'{"value":7}',
    )


def test_a_capture_is_published_byte_for_byte(broker, write):
    messages = [(f"x/{at}", bytes([at, 255])) for at in range(250)]
    lines = [capture_line(at, *message, retain=at == 3) for at, message in enumerate(messages)]
    capture = write(b"".join(lines) + capture_line(300, "$SYS/uptime", b"1"), "in.jsonl")
    assert heard(broker, 250, capture, "--url", broker.url) == messages
    with Listener(broker) as late:
        assert wait_for(lambda: late.messages)[0].topic == "x/3"


def test_mistakes_are_named(broker, write):
    table = write(TABLE)
    assert "--url URL or -c FILE" in replay(table).output
    assert "neither max nor a number" in replay(table, "--url", broker.url, "--speed", "0").output
    assert "the topic needs {node}" in replay(table, "--url", broker.url, "--topic", "one").output
    broker.stop()
    assert "cannot connect to" in replay(table, "--url", broker.url).output


def test_the_pace_is_kept_from_the_start(monkeypatch):
    class SlowBroker:
        now = 0.0
        sent = ()

        def sleep(self, seconds):
            self.now += seconds

        def monotonic(self):
            return self.now

        def publish(self, *_):
            self.sent += (self.now,)
            self.now += 0.5

    monkeypatch.setattr(replaying, "time", session := SlowBroker())
    list(
        replaying.publish(
            session, [Captured(at, "a", b"", False) for at in (100, 120, 160, 10, 30)], speed=10
        )
    )
    assert session.sent == (0, 2, 6, 6.5, 8)
