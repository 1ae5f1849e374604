"""What `history` and `annotate` share: the configuration, the state folder, names and times."""

import math
import os
import re
import time
from collections.abc import Callable
from datetime import date, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any

import click

from sensorgate.config import Config
from sensorgate.contracts.errors import UserError, suggest
from sensorgate.contracts.files import quoted
from sensorgate.contracts.units import Duration
from sensorgate.history.spans import INSTANT, Span
from sensorgate.loading.configuration import load_config
from sensorgate.tools.history.selection import Selection

_TIME_FORMS = "2026-05-01, 2026-05-01T09:30, 09:30 for today, now, '2h ago' or 'in 30m'"

config_option = click.option(
    "-c", "--config", "path", type=Path, required=True, metavar="FILE", help="The configuration."
)
stream_option = click.option("--stream", metavar="NAME", help="Only this stream.")


def selection_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options = (
        config_option,
        stream_option,
        click.option("--node", "nodes", multiple=True, metavar="NAME", help="May be repeated."),
        click.option("--field", "fields", multiple=True, metavar="NAME", help="May be repeated."),
        click.option("--from", "start", metavar="TIME", help=f"Such as {_TIME_FORMS}."),
        click.option("--to", "end", metavar="TIME", help="Before this time, or through this date."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def open_site(path: Path, writing: bool = False) -> Config:
    """The configuration, for someone who may use its state folder."""
    config = load_config(path, lenient=True)
    folder = config.state_dir
    try:
        os.scandir(folder).close()
    except FileNotFoundError:
        raise UserError(f"there is no state folder {folder}; has the gateway run yet?") from None
    except PermissionError:
        raise _private(folder) from None
    if writing and not os.access(folder, os.W_OK):
        raise _private(folder)
    return config


def _private(folder: Path) -> UserError:
    return UserError(f"{folder} is private to the gateway's user; try again with sudo")


def configured_streams(config: Config, name: str | None) -> list[str]:
    if name is None:
        return list(config.streams)
    if name not in config.streams:
        raise UserError(f"there is no stream {quoted(name)}; {suggest(name, config.streams)}")
    return [name]


def one_stream(config: Config, name: str | None) -> str:
    names = configured_streams(config, name)
    if len(names) != 1:
        raise UserError(f"there are several streams; pick one with --stream: {', '.join(names)}")
    return names[0]


def select(
    config: Config,
    stream: str | None,
    nodes: tuple[str, ...],
    fields: tuple[str, ...],
    start: str | None,
    end: str | None,
) -> Selection:
    zone = zone_of(config, stream)
    first = -math.inf if start is None else moment("--from", start, zone)
    stop = math.inf if end is None else moment("--to", end, zone, whole_day=True)
    if first >= stop:
        raise UserError("--from must be before --to")
    return Selection(stream, nodes, fields, Span(first, stop - INSTANT), zone)


def zone_of(config: Config, stream: str | None) -> tzinfo | None:
    """The `timezone` that the streams agree on, or else None for this machine's."""
    zones = {each.zone for name, each in config.streams.items() if stream in (None, name)}
    return zones.pop() if len(zones) == 1 else None


def moment(option: str, text: str, zone: tzinfo | None, whole_day: bool = False) -> float:
    """With `whole_day`, a date alone stands for its end."""
    text = text.strip().lower()
    try:
        if text == "now":
            return time.time()
        if found := re.fullmatch(r"(.+) ago|in (.+)", text):
            sign = -1 if found[1] else 1
            return time.time() + sign * Duration.parse(found[1] or found[2])
        if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
            return float(text)
        if re.match(r"\d?\d:", text):
            text = f"{datetime.now(zone).date()}t{text if text[2] == ':' else '0' + text}"
        if whole_day and re.fullmatch(r"\d{4}-?\d\d-?\d\d", text):
            text = str(date.fromisoformat(text) + timedelta(days=1))
        written = datetime.fromisoformat(text.upper())
        return written.timestamp() if written.tzinfo else _local(option, written, zone)
    except (ValueError, OverflowError):
        raise UserError(f"{option}: cannot read {quoted(text)}; write {_TIME_FORMS}") from None


def _local(option: str, written: datetime, zone: tzinfo | None) -> float:
    first, second = (written.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    if first != second:
        raise UserError(
            f"{option}: the clocks change at {written}, so add the offset from UTC, such as +01:00"
        )
    return first
