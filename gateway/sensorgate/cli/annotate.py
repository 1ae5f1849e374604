"""`sensorgate annotate`."""

import getpass
import os
import time
from datetime import tzinfo
from pathlib import Path
from typing import get_args

import click
import msgspec
from msgspec.structs import replace

from sensorgate.cli.history_options import (
    config_option,
    configured_streams,
    moment,
    one_stream,
    open_site,
    stream_option,
    zone_of,
)
from sensorgate.config import Config
from sensorgate.contracts.annotations import Annotation, AnnotationKind
from sensorgate.contracts.errors import UserError, printable
from sensorgate.contracts.units import Duration
from sensorgate.history.annotations import changing_annotations, read_annotations
from sensorgate.history.reader import History
from sensorgate.tools.history.selection import Selection, show_time
from sensorgate.tools.history.vouching import vouched_for

MOST_TEXT = 1000
"""Characters in a note or a name."""

_author_option = click.option("--by", "author", metavar="NAME", help="Default: your user name.")


@click.group("annotate")
def command() -> None:
    """Record what you know about some readings: past, present or still to come."""


@command.command("add")
@click.argument("kind", type=click.Choice(get_args(AnnotationKind)), metavar="KIND")
@config_option
@click.option("--stream", metavar="NAME", help="Needed if there are several.")
@click.option("--node", metavar="NAME", help="Default: every node.")
@click.option("--field", metavar="NAME", help="Default: every field.")
@click.option("--from", "start", metavar="TIME", default="now", show_default=True)
@click.option("--to", "end", metavar="TIME", help="Before this time, or through this date.")
@click.option("--for", "length", type=Duration.parse, metavar="DURATION", help="In place of --to.")
@click.option("-m", "--note", default="", metavar="TEXT", help="What happened.")
@_author_option
@click.option("--new", is_flag=True, help="The node or field has yet to report.")
def add(
    kind: AnnotationKind,
    path: Path,
    stream: str | None,
    node: str | None,
    field: str | None,
    start: str,
    end: str | None,
    length: Duration | None,
    note: str,
    author: str | None,
    new: bool,
) -> None:
    """Add an annotation. KIND is one of:

    \b
    bad       The readings are wrong. They are replaced, teach nothing and raise no alarm.
    good      The flags were wrong. The readings are restored, and the like is not flagged.
    replaced  The sensor was replaced or moved at --from. Its models start afresh.
    note      A remark that changes no value.
    """
    config = open_site(path, writing=True)
    stream = one_stream(config, stream)
    zone = zone_of(config, stream)
    first = moment("--from", start, zone)
    stop = _end(kind, first, end, length, zone)
    if kind == "note" and not note:
        raise UserError("a note needs its text; give --note")
    if not new:
        _check_names(config, stream, node, field)
    annotation = Annotation(
        id=0,
        kind=kind,
        stream=stream,
        start=first,
        end=stop,
        node=node,
        field=field,
        note=_text("--note", note),
        author=_text("--by", author or _user()),
        made=time.time(),
    )
    if kind == "good":
        with History(config.state_dir) as history:
            vouched = tuple(vouched_for(history, annotation, config.streams[stream].period))
        annotation = replace(annotation, vouched=vouched)
    with changing_annotations(config.state_dir) as annotations:
        annotation = replace(annotation, id=max((each.id for each in annotations), default=0) + 1)
        annotations.append(annotation)
    click.echo(f"Added {_describe(annotation, zone)}")
    if kind != "note" and start != "now" and first < annotation.made and not config.history:
        click.echo("The history is off, so values that have been published may stay as they are.")


@command.command("list")
@config_option
@stream_option
@click.option("--node", metavar="NAME", help="Only those that cover this node.")
@click.option("--all", "everything", is_flag=True, help="Withdrawn ones too.")
@click.option("--json", "as_json", is_flag=True, help="As JSON, with times in epoch seconds.")
def list_(
    path: Path, stream: str | None, node: str | None, everything: bool, as_json: bool
) -> None:
    """List the annotations."""
    config = open_site(path)
    configured_streams(config, stream)
    chosen = [
        each
        for each in read_annotations(config.state_dir)
        if stream in (None, each.stream)
        and (node is None or each.node in (None, node))
        and (everything or each.withdrawn is None)
    ]
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(chosen)))
        return
    lines = [_describe(each, zone_of(config, each.stream)) for each in chosen]
    click.echo("\n".join(lines) or "There are no annotations.")


@command.command("withdraw")
@click.argument("number", type=int)
@config_option
@_author_option
def withdraw(number: int, path: Path, author: str | None) -> None:
    """Take back an annotation, and undo what it did. It stays on the record."""
    config = open_site(path, writing=True)
    with changing_annotations(config.state_dir) as annotations:
        places = {each.id: place for place, each in enumerate(annotations)}
        if number not in places:
            raise UserError(f"there is no annotation {number}; see `sensorgate annotate list`")
        annotation = annotations[places[number]]
        if annotation.withdrawn is not None:
            raise UserError(f"annotation {number} has already been withdrawn")
        name = _text("--by", author or _user())
        annotations[places[number]] = replace(annotation, withdrawn=time.time(), withdrawn_by=name)
    click.echo(f"Withdrew {_describe(annotation, zone_of(config, annotation.stream))}")


def _end(
    kind: str, start: float, end: str | None, length: float | None, zone: tzinfo | None
) -> float | None:
    if end is not None and length is not None:
        raise UserError("give either --to or --for")
    stop = None if length is None else start + length
    if end is not None:
        stop = moment("--to", end, zone, whole_day=True)
    if stop is None:
        # With no end, a forgotten `bad` would silence a sensor and its alarms for good.
        if kind in ("bad", "good"):
            raise UserError("say how long it lasts, with --to or --for")
        return None
    if kind == "replaced":
        raise UserError("a sensor is replaced at one moment; give only --from")
    if stop <= start:
        raise UserError("it must end after it begins; without --from, it begins now")
    return stop


def _check_names(config: Config, stream: str, node: str | None, field: str | None) -> None:
    """A mistyped name would make an annotation that silently does nothing."""
    if not config.history or (node is None and field is None):
        return
    selection = Selection(stream, (node,) if node else (), (field,) if field else ())
    with History(config.state_dir) as history:
        try:
            selection.series(history)
        except UserError as error:
            raise UserError(f"{error} (if it has yet to report, add --new)") from None


def _text(option: str, text: str) -> str:
    if len(text) > MOST_TEXT:
        raise UserError(f"{option} is longer than {MOST_TEXT} characters")
    return text.encode(errors="replace").decode()


def _user() -> str:
    return os.environ.get("SUDO_USER") or getpass.getuser()


def _describe(annotation: Annotation, zone: tzinfo | None) -> str:
    subject = f"{annotation.field or 'every field'} of {annotation.node or 'every node'}"
    when = f"at {show_time(annotation.start, zone)}"
    if annotation.end is not None:
        when = f"from {show_time(annotation.start, zone)} to {show_time(annotation.end, zone)}"
    text = f"{annotation.id}: {annotation.kind}, {subject} in {annotation.stream}, {when}"
    text += f", by {annotation.author}"
    if annotation.withdrawn is not None:
        text += f", withdrawn by {annotation.withdrawn_by}"
    return printable(f"{text}: {annotation.note}" if annotation.note else text)
