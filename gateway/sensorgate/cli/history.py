"""`sensorgate history`."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, Literal

import click
from rich.filesize import decimal

from sensorgate.cli._recordings import (
    gather,
    progress_bar,
    recording_argument,
    say,
    table_options,
    unwind_on_sigterm,
)
from sensorgate.cli.history_options import (
    config_option,
    configured_streams,
    one_stream,
    open_site,
    select,
    selection_options,
    stream_option,
    zone_of,
)
from sensorgate.config import Config
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.files import extension, replacing
from sensorgate.contracts.history_report import HistoryReport
from sensorgate.daemon.admin import control
from sensorgate.daemon.delivery.routes import resend_routes
from sensorgate.daemon.history.protocol import ASK_SETTINGS, CHECK_DESTINATION
from sensorgate.history.files import size_on_disk
from sensorgate.history.reader import History, extent
from sensorgate.history.settings import Settings
from sensorgate.history.tasks import Task, request, request_files
from sensorgate.tables.layout import TableOptions
from sensorgate.tools.history.export import Export
from sensorgate.tools.history.importing import import_recording
from sensorgate.tools.history.raw import write_raw
from sensorgate.tools.history.report import make_report
from sensorgate.tools.history.report_forms import to_csv, to_html
from sensorgate.tools.history.selection import Selection, show_time
from sensorgate.tools.recordings.forms import Long, Wide

_MESSAGE_FILES = (".jsonl", ".ndjson")


@click.group("history")
def command() -> None:
    """Work with what the gateway has kept. It need not be stopped."""


@command.command("export")
@click.option(
    "-o",
    "--output",
    type=Path,
    required=True,
    metavar="FILE",
    help="X.csv, X.jsonl, either with .gz, or - for JSON lines.",
)
@selection_options
@click.option("--long", is_flag=True, help="In CSV, write one row for each value.")
@click.option("--qartod", is_flag=True, help="In CSV, add each value's QARTOD flag.")
@click.option("--raw", is_flag=True, help="Write the input, as a capture that `clean` reads.")
def export(output: Path, long: bool, qartod: bool, raw: bool, path: Path, **chosen: Any) -> None:
    """Write the best version of each value, with its quality."""
    table = extension(output) == ".csv"
    if not table and extension(output) not in _MESSAGE_FILES and str(output) != "-":
        raise UserError(f"the output's name must end in .csv or .jsonl, and {output} does not")
    if raw and table:
        raise UserError("--raw writes messages, so the output's name must end in .jsonl")
    if (long or qartod) and not table:
        raise UserError("--long and --qartod are for CSV, so the output's name must end in .csv")
    config = open_site(path)
    selection = select(config, **chosen)
    with _reading(config) as history, _writing(output, path) as file, progress_bar() as progress:
        if raw:
            written = f"{write_raw(file, history, config, selection, progress):,} messages"
        else:
            values = Export(history, selection, progress)
            if table:
                values.write_table(file, Long(qartod) if long else Wide(qartod))
            else:
                values.write_messages(file, config.prefix)
            written = f"{values.slots:,} slots"
    say("", [f"Wrote {written} to {output}."])


@command.command("report")
@click.option("-o", "--output", type=Path, required=True, metavar="FILE", help="X.html or X.csv.")
@selection_options
def report(output: Path, path: Path, **chosen: Any) -> None:
    """Report on completeness, outages, faults, alarms, annotations and settings."""
    form = {".html": to_html, ".htm": to_html, ".csv": to_csv}.get(extension(output))
    if form is None:
        raise UserError(f"the output's name must end in .html or .csv, and {output} does not")
    config = open_site(path)
    selection = select(config, **chosen)
    with _reading(config) as history, _writing(output, path) as file, progress_bar() as progress:
        file.write(form(make_report(history, config, selection, progress)))
    say("", [f"Wrote {output}."])


@command.command("resend")
@selection_options
@click.option("--sink", metavar="NAME", help="Only to this sink.")
@click.option("--upstream", is_flag=True, help="Only to the upstream broker.")
def resend(sink: str | None, upstream: bool, path: Path, **chosen: Any) -> None:
    """Queue stored values and events again. By default they go wherever live ones do."""
    if sink and upstream:
        raise UserError("give either --sink or --upstream")
    config = _open_with_history(path)
    destination = "upstream" if upstream else sink
    if destination:
        resend_routes(config, destination)
        try:
            control.ask(config.state_dir, CHECK_DESTINATION, destination.encode())
        except control.NotRunning:
            pass
        except UserError as error:
            raise UserError(f"the running gateway may need a reload: {error}") from None
    selection = select(config, **chosen)
    with _reading(config) as history:
        streams = dict.fromkeys(each.stream for each in selection.series(history))
    tasks = [_task("resend", stream, selection) for stream in streams]
    for task in tasks:
        task.to = destination
    _request(config, tasks)


@command.command("reclean")
@selection_options
def reclean(path: Path, **chosen: Any) -> None:
    """Clean the stored input again under today's settings. What changes supersedes, everywhere."""
    config = _open_to_clean(path)
    selection = select(config, **chosen)
    streams = configured_streams(config, selection.stream)
    if selection.nodes or selection.fields:
        names = Selection(selection.stream, selection.nodes, selection.fields)
        with _reading(config) as history:
            known = {each.stream for each in names.series(history)}
        streams = [stream for stream in streams if stream in known]
    _request(config, [_task("reclean", stream, selection) for stream in streams])


@command.command("import")
@recording_argument
@config_option
@click.option("--stream", metavar="NAME", help="Needed if there are several.")
@click.option("--node", metavar="NAME", help="The node that a table with no node column is from.")
@table_options
def import_(
    recording: Path, path: Path, stream: str | None, node: str | None, **given: Any
) -> None:
    """Add a logger's table or a capture to the history, and have it cleaned and published."""
    unwind_on_sigterm()
    config = _open_to_clean(path)
    stream = one_stream(config, stream)
    options = gather(TableOptions, given)
    with progress_bar() as progress:
        added = import_recording(recording, config, stream, node, options, progress)
    say("Note: ", added.notes)
    say("Warning: ", added.warnings)
    first, last = (show_time(each, zone_of(config, stream)) for each in added.span)
    say("", [f"Stored {added.count:,} readings, from {first} to {last}."])
    _request(config, [Task("reclean", stream, "import", *added.span, added.nodes)])


@command.command("status")
@config_option
def status(path: Path) -> None:
    """Show what the history holds, and the recleans and resends that have yet to finish."""
    config = open_site(path)
    lines = [] if config.history else ["The history is off, and takes nothing new."]
    with _reading(config) as history:
        series = history.series()
    for stream in dict.fromkeys(each.stream for each in series):
        own = [each for each in series if each.stream == stream]
        first, last = (show_time(each, zone_of(config, stream)) for each in extent(own))
        lines.append(f"{stream}: {len(own):,} series, from {first} to {last}")
    try:
        lines += _doings(config, control.ask_report(config.state_dir, nodes=False).history)
    except control.NotRunning:
        lines.append(f"It takes {decimal(size_on_disk(config.state_dir))}. No gateway is running.")
    if waiting := len(request_files(config.state_dir)):
        lines.append(f"Requests that the gateway has yet to take: {waiting}")
    click.echo("\n".join(lines))


@command.command("cancel")
@config_option
@stream_option
def cancel(path: Path, stream: str | None) -> None:
    """Stop the recleans and resends that commands asked for. What they have published stays."""
    config = open_site(path, writing=True)
    for name in config.streams if stream is None else [stream]:
        request(config.state_dir, Task("cancel", name, "command"))


def _doings(config: Config, running: HistoryReport | None) -> Iterator[str]:
    if running is None:
        yield "The gateway cannot use its store; see `sensorgate status`."
        return
    yield f"It takes {decimal(running.bytes)} of {decimal(running.cap)}."
    for task in running.tasks:
        state = "not begun"
        if task.reached is not None:
            state = f"done through {show_time(task.reached, zone_of(config, task.stream))}"
        trouble = f"; {task.error}" if task.error else ""
        yield f"A {task.kind} of {task.stream} ({task.cause}): {state}{trouble}"


@contextlib.contextmanager
def _reading(config: Config) -> Iterator[History]:
    with History(config.state_dir) as history:
        yield history
    if history.damaged:
        say("Warning: ", ["some of the history is damaged, and was left out"])


@contextlib.contextmanager
def _writing(output: Path, configuration: Path) -> Iterator[IO[bytes]]:
    unwind_on_sigterm()
    if str(output) == "-":
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    with replacing(output, [configuration]) as file:
        yield file


def _open_with_history(path: Path) -> Config:
    config = open_site(path, writing=True)
    if not config.history:
        raise UserError(f"the history is turned off in {path}")
    return config


def _open_to_clean(path: Path) -> Config:
    """It is the gateway that cleans, so it must have the settings that the user sees."""
    config = _open_with_history(path)
    with contextlib.suppress(control.NotRunning):
        if control.ask(config.state_dir, ASK_SETTINGS) != Settings.of(config).to_bytes():
            raise UserError(
                f"the running gateway has other settings than {path}, or another version; "
                "reload or restart it first"
            )
    return config


def _task(kind: Literal["reclean", "resend"], stream: str, selection: Selection) -> Task:
    nodes = list(selection.nodes) or None
    return Task(kind, stream, "command", *selection.span, nodes, list(selection.fields) or None)


def _request(config: Config, tasks: list[Task]) -> None:
    for task in tasks:
        request(config.state_dir, task)
        say("", [f"Asked for a {task.kind} of {task.stream}."])
    say("", ["The gateway does this while it runs; see `sensorgate history status`."])
