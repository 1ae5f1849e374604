"""`sensorgate record`."""

import contextlib
import gzip
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

import click

from sensorgate.cli._broker import broker_options, listening
from sensorgate.config import Broker
from sensorgate.contracts.capture import capture_line, is_capture
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.topics import Pattern, discovery_filters, is_under
from sensorgate.contracts.units import Duration
from sensorgate.loading.configuration import load_config
from sensorgate.tools.init.traffic import OWN_PREFIX


@click.command("record")
@click.option(
    "-o",
    "--output",
    type=Path,
    metavar="FILE",
    help="A new .jsonl or .jsonl.gz file.  [default: stdout]",
)
@click.option(
    "-c",
    "--config",
    "path",
    type=Path,
    metavar="FILE",
    help="Take the source and the topics from here.",
)
@click.option(
    "-t",
    "--topic",
    "topics",
    multiple=True,
    metavar="FILTER",
    help="May be repeated.  [default: #]",
)
@click.option(
    "--duration", type=Duration.parse, metavar="TIME", help="Stop after this long, such as 10m."
)
@click.option(
    "--count", type=click.IntRange(min=1), metavar="N", help="Stop after this many messages."
)
@broker_options
def command(
    output: Path | None,
    path: Path | None,
    topics: tuple[str, ...],
    duration: Duration | None,
    count: int | None,
    broker: Broker | None,
) -> None:
    """Capture a broker's traffic, for `init`, `clean`, `evaluate` and `replay`.

    It runs until Ctrl-C, unless told when to stop. The gateway's own output is left out, unless a
    --topic names it.
    """
    if output and not is_capture(output):
        raise UserError(f"{output}: a capture's name ends in .jsonl or .jsonl.gz")
    if output and os.path.lexists(output):
        raise UserError(f"{output} exists, and is not overwritten; name another file with -o")
    config = load_config(path) if path else None
    broker = broker or (config.source if config else Broker())
    configured = (
        [Pattern(topic).filter for each in config.streams.values() for topic in each.topics]
        if config
        else []
    )
    filters = list(topics) or configured or ["#"]
    if config and not topics and config.discovery != "false":
        filters += discovery_filters(config.discovery)
    prefix = config.prefix if config else OWN_PREFIX
    own_too = any(is_under(each, prefix) for each in topics)

    written = 0
    with (
        listening(broker, filters, math.inf if duration is None else duration) as batches,
        _created(output) as file,
    ):
        click.echo(f"Recording {', '.join(filters)} from {broker.address}; Ctrl-C stops.", err=True)
        for batch in batches:
            wanted = [
                message for message in batch if own_too or not is_under(message.topic, prefix)
            ]
            if wanted := wanted[: count - written if count else None]:
                file.writelines(capture_line(*message) for message in wanted)
                file.flush()
                written += len(wanted)
            if written == count:
                break
    click.echo(f"Recorded {written} message{'s' * (written != 1)}.", err=True)


@contextlib.contextmanager
def _created(path: Path | None) -> Iterator[IO[bytes]]:
    """Only its owner may read it: traffic can hold keys, and shows when people are at home."""
    if path is None:
        yield sys.stdout.buffer
        return
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        if path.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", fileobj=file) as packed:
                yield cast(IO[bytes], packed)
        else:
            yield file
