"""The recipes, as the page has them."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from brokers import HOST, Gateway, Listener, Mosquitto, publish, wait_for
from household import Capture
from sensorgate.loading.configuration import parse_config

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text()


def blocks(language, holding=""):
    return [
        text for text in re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL) if holding in text
    ]


@pytest.mark.parametrize("text", blocks("yaml"), ids=lambda text: text.split()[1])
def test_every_configuration_loads(text):
    assert parse_config(text).streams


def test_the_radio_recipe_keeps_one_history_and_no_strays(tmp_path):
    capture = Capture()
    for time, number in ((0, 173), (48, 41), (50, 99)):
        capture.send(
            time,
            "rtl_433/pi/events",
            {"model": "Example-TH", "channel": 2, "id": number, "humidity": 60},
        )
    cleaned = capture.clean(
        tmp_path, yaml.safe_load(blocks("yaml", "rtl_433")[0])["streams"]["radio"]
    )
    assert cleaned.names == {("garden", "humidity")}
    assert list(cleaned.series("garden", "humidity").values()) == [(60, "measured")] * 2


def test_the_sql_consumer_keeps_the_highest_revision_of_the_latest_epoch(tmp_path):
    def slot(node, epoch, revision):
        body = {
            "stream": "s",
            "node": node,
            "time": "2026-05-01T06:00:00Z",
            "epoch": epoch,
            "revision": revision,
        }
        return body | {"fields": {"t": f"{epoch}{revision}"}, "quality": {}}

    def rows():
        with closing(sqlite3.connect(tmp_path / "sensors.db")) as database:
            return dict(database.execute("SELECT node, json_extract(fields, '$.t') FROM slots"))

    (tmp_path / "store.py").write_text(blocks("python")[0])
    odd = "x'); DROP TABLE slots; --"
    with (
        Mosquitto(tmp_path, "log_type all") as broker,
        subprocess.Popen(
            [sys.executable, "store.py", HOST, str(broker.port)], cwd=tmp_path
        ) as consumer,
    ):
        try:
            wait_for(lambda: "Sending SUBACK" in broker.log, "the subscription")
            sent = [
                ("a", "k", 0),
                ("a", "k", 2),
                ("a", "k", 1),
                ("a", "k", 0),
                ("b", "k", 3),
                ("b", "c", 0),
            ]
            publish(broker, [("sensorgate/revised/s/n", slot(*each)) for each in sent])
            publish(broker, [("sensorgate/batch/s", [slot(odd, "k", 0)])])
            wait_for(lambda: odd in rows(), "the last row")
        finally:
            consumer.kill()
    assert rows() == {"a": "k2", "b": "c0", odd: "k0"}


def test_a_metered_uplink_carries_only_what_moved(tmp_path):
    config = yaml.safe_load(blocks("yaml", "deadband")[0])
    config["streams"]["tanks"]["period"] = "0.5s"
    with (
        Mosquitto(tmp_path) as local,
        Mosquitto(tmp_path) as far,
        Listener(local) as here,
        Listener(far) as there,
    ):
        config["source"]["url"], config["upstream"]["url"] = local.url, far.url
        with Gateway(tmp_path / "gateway", config) as gateway:
            gateway.ready()
            for level in (100, 101, 103):
                publish(local, [("tanks/a", {"level_cm": level})])
                shown = json.dumps({"level_cm": level})
                gateway.wait_for(
                    lambda shown=shown: shown in json.dumps(here.bodies("sensorgate/clean/")), shown
                )
            moves = "sensorgate/aggregate/tanks/deadband/a"
            gateway.wait_for(lambda: len(there.bodies(moves)) >= 2, "the second move")
    assert [body["fields"]["level_cm"] for body in there.bodies(moves)][:2] == [100, 103]
    assert not there.bodies("sensorgate/clean/")
