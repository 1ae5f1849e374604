"""`record` and `init` on a real broker."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from brokers import PATIENCE, Mosquitto, free_port, publish, wait_for
from household import run
from sensorgate.contracts.capture import read_capture
from sensorgate.loading.configuration import load_config


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as running:
        yield running


@contextmanager
def started(*arguments):
    """The command, once it has said that it is subscribed."""
    command = [sys.executable, "-m", "sensorgate", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "Ctrl-C" in (said := process.stderr.readline()), said
            yield process
        finally:
            process.kill()


def test_record_keeps_every_byte_and_leaves_out_our_own_output(broker, tmp_path):
    publish(broker, [("a/kept", b"7")], retain=True)
    with started(
        "record", "--url", broker.url, "-o", tmp_path / "c.jsonl.gz", "--count", 3
    ) as process:
        publish(
            broker,
            [
                ("sensorgate/status", b"{}"),
                ("a/é b", b"\xff\x00"),
                ("a/empty", b""),
                ("a/more", b"1"),
            ],
        )
        assert process.wait(PATIENCE) == 0
    assert [message[1:] for message in read_capture(tmp_path / "c.jsonl.gz")] == [
        ("a/kept", b"7", True),
        ("a/é b", b"\xff\x00", False),
        ("a/empty", b"", False),
    ]
    assert (tmp_path / "c.jsonl.gz").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_record_takes_a_configurations_topics_and_stops_cleanly(broker, tmp_path, how):
    config = tmp_path / "c.yaml"
    output = tmp_path / "c.jsonl"
    config.write_text(
        json.dumps({"source": {"url": broker.url}, "streams": {"s": {"preset": "tasmota"}}})
    )
    with started("record", "-c", config, "-o", output) as process:
        publish(broker, [("other/a", b"1"), ("tele/a/LWT", b"Online")])
        wait_for(output.read_text, "a line")
        process.send_signal(how)
        assert process.wait(PATIENCE) == 0
        assert "Recorded 1 message." in process.stderr.read()
    assert [message.topic for message in read_capture(output)] == ["tele/a/LWT"]


def test_record_overwrites_nothing_and_leaves_nothing_when_it_cannot_connect(tmp_path):
    url = f"mqtt://127.0.0.1:{free_port()}"
    output = tmp_path / "c.jsonl"
    assert "cannot connect" in run("record", "--url", url, "-o", output, code=1).stderr
    assert not output.exists()
    output.write_text("mine")
    assert "is not overwritten" in run("record", "--url", url, "-o", output, code=1).stderr
    assert "--url must start with" in run("record", "--url", "http://127.0.0.1", code=1).stderr


def test_init_listens_with_a_password_and_does_not_write_it(tmp_path):
    subprocess.run(
        ["mosquitto_passwd", "-b", "-c", tmp_path / "users", "ann", "hunter2"], check=True
    )
    (tmp_path / "secret").write_text("hunter2\n")
    with Mosquitto(tmp_path, f"password_file {tmp_path / 'users'}") as broker:
        publish(broker, [("cellar/sensor/damp/state", b"71.5")], retain=True)
        login = ["--url", broker.url, "--username", "ann", "--password-file", tmp_path / "secret"]
        run("init", *login, "--duration", "2s", "-o", tmp_path / "made.yaml")
    config = load_config(tmp_path / "made.yaml")
    assert (config.source.url, config.source.password_file) == (broker.url, tmp_path / "secret")
    assert config.streams["esphome"].preset == "esphome"
    assert "hunter2" not in (tmp_path / "made.yaml").read_text()
