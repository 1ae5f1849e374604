"""`sensorgate init`."""

import os
import shlex
import time
from pathlib import Path

import click
from paho.mqtt.client import topic_matches_sub

from sensorgate.cli._broker import broker_options, listening
from sensorgate.config import Broker
from sensorgate.contracts.capture import is_capture, read_capture
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.topics import discovery_filters
from sensorgate.contracts.units import Duration
from sensorgate.loading.configuration import parse_config
from sensorgate.tools.init import Plan, Traffic, plan, render
from sensorgate.tools.init.traffic import DISCOVERY_PREFIX
from sensorgate.tools.init.writing import PASSWORD_VARIABLE, heard, left_out

AMPLE_LISTENING = 1200
"""Seconds. LoRaWAN devices often report only every ten minutes."""


@click.command("init")
@click.argument("capture", type=Path, required=False)
@click.option(
    "-o",
    "--output",
    type=Path,
    default="sensorgate.yaml",
    show_default=True,
    metavar="FILE",
    help="A new file, or -.",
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
    "--duration",
    type=Duration.parse,
    default="2m",
    show_default=True,
    metavar="TIME",
    help="How long to listen.",
)
@click.option(
    "--discovery",
    default=DISCOVERY_PREFIX,
    show_default=True,
    metavar="PREFIX",
    help="Where devices announce themselves to Home Assistant.",
)
@broker_options
def command(
    capture: Path | None,
    output: Path,
    topics: tuple[str, ...],
    duration: Duration,
    discovery: str,
    broker: Broker | None,
) -> None:
    """Write a configuration from a broker's traffic, or from a CAPTURE made by `record`.

    It recognises device families and formats, reads what devices announce to Home Assistant,
    measures periods, and says what it is unsure of. It publishes nothing. With a capture, the
    broker's options only go into the file.
    """
    to_file = str(output) != "-"
    broker = broker or Broker()
    traffic = Traffic(discovery)
    filters = (*topics, *discovery_filters(discovery)) if topics else ("#",)
    if to_file:
        _check_new(output)
    if capture:
        _read(traffic, capture, filters)
    else:
        _listen(traffic, broker, filters, duration)
    if traffic.full:
        _say("Of so much traffic, only its beginning was used. Narrow it down with --topic.")
    found = plan(traffic)
    if not found.streams:
        silence = (
            "No message in it is on those topics."
            if capture
            else "There were no messages; try a longer --duration."
        )
        cause = " ".join(found.lacking) or (left_out(found) if found.left_out else silence)
        raise UserError(f"no sensor readings were found, so nothing was written. {cause}")

    seconds = round(traffic.seconds) if traffic.seconds < 300 else round(traffic.seconds / 60) * 60
    text = render(found, broker, f"{traffic.count} messages in {Duration(seconds)}", discovery)
    parse_config(text, output)
    if to_file:
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
    else:
        click.echo(text, nl=False)
    _report(found, broker)
    if traffic.seconds < AMPLE_LISTENING:
        _say("Slow devices, as on LoRaWAN, may have been missed. Try --duration 1h.")
    if to_file:
        _say(f"Wrote {output}. Next: sensorgate run -c {shlex.quote(str(output))}")


def _check_new(output: Path) -> None:
    """Before listening, so that the time is not wasted."""
    if os.path.lexists(output):
        raise UserError(f"{output} exists, and is not overwritten; name another file with -o")
    if not os.access(output.parent, os.W_OK):
        cause = "permission denied" if output.parent.is_dir() else "no such folder"
        raise UserError(f"cannot write {output}: {cause}")


def _read(traffic: Traffic, capture: Path, topics: tuple[str, ...]) -> None:
    if not is_capture(capture):
        raise UserError(
            f"{capture} is not a capture (.jsonl); give a broker with --url, and a table to `clean`"
        )
    messages = read_capture(capture, lambda warning: _say(f"{capture}: {warning}"))
    traffic.take(
        each for each in messages if any(topic_matches_sub(topic, each.topic) for topic in topics)
    )


def _listen(traffic: Traffic, broker: Broker, topics: tuple[str, ...], duration: Duration) -> None:
    with listening(broker, topics, duration) as batches:
        _say(f"Listening to {broker.address} for {duration}; Ctrl-C goes on with what was heard.")
        try:
            for batch in batches:
                traffic.cover(time.time())
                traffic.take(batch)
                if traffic.full:
                    break
        except UserError as error:
            _say(f"Stopped early: {error}")


def _report(found: Plan, broker: Broker) -> None:
    for name, stream in found.streams.items():
        _say(f"{name}: every {stream.settings['period']}, {heard(stream)}")
        for doubt in stream.doubts:
            _say(f"  Unsure: {doubt}.")
    for cause in found.lacking:
        _say(cause)
    if found.left_out:
        _say(left_out(found))
    if broker.address.password and not (broker.password_file or broker.password_env):
        _say(
            f"The password is not in the file: put it in the variable {PASSWORD_VARIABLE}, "
            "or set password_file."
        )
    if "?" in broker.address.path:
        _say("The URL's query may be a secret, so it is not in the file. Add it if it is needed.")


def _say(text: str) -> None:
    click.echo(text, err=True)
