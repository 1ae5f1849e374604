"""The recipes, as the pages have them."""

import re
from pathlib import Path

import pytest
import yaml

from household import Capture
from sensorgate.loading.configuration import parse_config

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "recipes.md").read_text() + (DOCS / "devices.md").read_text()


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
        tmp_path, yaml.safe_load(blocks("yaml", "preset: rtl_433")[0])["streams"]["radio"]
    )
    assert cleaned.names == {("garden", "humidity")}
    assert list(cleaned.series("garden", "humidity").values()) == [(60, "measured")] * 2
