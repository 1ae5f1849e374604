"""`sensorgate replay`."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from sensorgate.cli._broker import broker_options
from sensorgate.cli._recordings import gather, progress_bar, recording_argument, say, table_options
from sensorgate.config import Broker, Config
from sensorgate.contracts.capture import Captured, is_capture, read_capture
from sensorgate.contracts.errors import UserError
from sensorgate.loading.configuration import load_config
from sensorgate.mqtt import Session
from sensorgate.tables.layout import TableOptions
from sensorgate.tables.readings import Progress
from sensorgate.tables.table import open_table
from sensorgate.tools.recordings.recording import informed
from sensorgate.tools.recordings.replay import DEFAULT_TOPIC, publish, row_messages, topic_template
from sensorgate.tools.recordings.settings import Settings


def _speed(written: str) -> float:
    try:
        speed = math.inf if written.lower() == "max" else float(written.lower().removesuffix("x"))
    except ValueError:
        speed = 0
    if not speed > 0:
        raise ValueError(f"'{written}' is neither max nor a number above 0")
    return speed


@click.command("replay")
@recording_argument
@broker_options
@click.option(
    "-c",
    "--config",
    type=Path,
    metavar="FILE",
    help="Take the broker and the topic from a configuration.",
)
@click.option("--stream", metavar="NAME", help="Which of its streams a table is for.")
@click.option(
    "--speed",
    type=_speed,
    default="1",
    metavar="N|max",
    help="How many times faster than recorded.",
)
@click.option("--topic", metavar="PATTERN", help=f"For a table's rows. Default: {DEFAULT_TOPIC}.")
@click.option("--no-timestamps", is_flag=True, help="Leave the time out of a table's payloads.")
@click.option(
    "--no-retain", is_flag=True, help="Publish a capture's retained messages as ordinary ones."
)
@table_options
def command(
    recording: Path, broker: Broker | None, speed: float, no_retain: bool, **given: Any
) -> None:
    """Publish a table (.csv) or a capture (.jsonl), at QoS 1."""
    config = load_config(given["config"]) if given["config"] else None
    if broker is None:
        if config is None:  # old readings must not reach a live broker by default
            raise UserError("say where to publish, with --url URL or -c FILE")
        broker = config.source
    with (
        progress_bar() as progress,
        _messages(recording, config, given, progress) as (messages, first, last),
    ):
        began = time.monotonic()
        count = 0
        with Session(broker) as session:
            for message in publish(session, messages, speed, not no_retain):
                count += 1
                progress("Publishing", message.arrival - first, last - first)
    say("", [f"Published {count:,} messages to {session.url} in {time.monotonic() - began:.1f} s."])


@contextmanager
def _messages(
    path: Path, config: Config | None, given: dict[str, Any], progress: Progress
) -> Iterator[tuple[Iterator[Captured], float, float]]:
    """The messages, and their first and last time. The whole file is checked first."""
    if is_capture(path):
        first = math.inf
        last = -math.inf
        reserved = 0
        for message in read_capture(path, lambda text: say("Warning: ", [text])):
            first = min(first, message.arrival)
            last = max(last, message.arrival)
            reserved += message.topic.startswith("$")
        if reserved:
            say("Warning: ", [f"messages on the broker's own $ topics, left out: {reserved:,}"])
        yield (
            (message for message in read_capture(path) if not message.topic.startswith("$")),
            first,
            last,
        )
        return
    options = gather(TableOptions, given)
    pattern = DEFAULT_TOPIC
    if config:
        [stream] = gather(Settings, given).chosen(config, one=True).values()
        options = informed(options, stream)
        pattern = stream.topics[0]
    template = topic_template(given["topic"] or pattern)
    with open_table(path, options, progress) as table:
        if "{node}" not in template and len(table.nodes()) > 1:
            raise UserError(
                "the table has several nodes, so the topic needs {node}, "
                f"as in --topic {DEFAULT_TOPIC}"
            )
        say("Note: ", table.notes)
        say("Warning: ", table.warnings)
        yield (
            row_messages(table.rows(), template, not given["no_timestamps"]),
            table.first,
            table.last,
        )
