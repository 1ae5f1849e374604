"""Runs `init` on made-up captures."""

import yaml

from household import Capture, run, wave


def init(capture, folder, *options):
    """The streams as written, and what was said."""
    result = run("init", capture.write(folder), "-o", folder / "made.yaml", *options)
    run("check", "-c", folder / "made.yaml")
    return yaml.safe_load((folder / "made.yaml").read_text())["streams"], result.stderr


def steady(topic, period, payload=lambda time: {"t": wave(time, 20)}, seconds=1800, capture=None):
    capture = capture or Capture()
    for time in range(1, seconds, period):
        capture.send(time, topic, payload(time))
    return capture
