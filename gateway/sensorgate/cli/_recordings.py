"""What the commands that read recordings share: options, progress and remarks."""

import dataclasses
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import click

from sensorgate.config.plugins import check_timezone
from sensorgate.config.streams import MAX_SLOTS
from sensorgate.contracts.errors import printable as printable
from sensorgate.contracts.units import Duration
from sensorgate.tables.dates import ORDERS, offset_zone
from sensorgate.tables.readings import Progress, quiet

Command = TypeVar("Command", bound=Callable[..., Any])
Group = TypeVar("Group")


def _zone(name: str) -> tzinfo:
    if zone := offset_zone(name):
        return zone
    check_timezone(name)
    return ZoneInfo(name)


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def duration_option(name: str, text: str) -> Callable[[Command], Command]:
    return click.option(name, type=Duration.parse, metavar="DURATION", help=text)


recording_argument = click.argument(
    "recording", metavar="INPUT", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
stream_options = _together(
    click.option(
        "-c",
        "--config",
        type=Path,
        metavar="FILE",
        help="A configuration. Other options override it.",
    ),
    click.option("--stream", metavar="NAME", help="Which of its streams to use."),
    duration_option("--period", "How often the sensors report. Default: worked out."),
    duration_option("--max-gap", "The longest silence that is filled."),
    click.option(
        "--window", type=click.IntRange(4, MAX_SLOTS), metavar="SLOTS", help="Slots of history."
    ),
    click.option(
        "--positions", type=Path, metavar="FILE", help="A table of node,x,y or node,lat,lon."
    ),
)
table_options = _together(
    click.option(
        "--timezone",
        type=_zone,
        metavar="ZONE",
        help="For times with no zone: Europe/Paris or +01:00.",
    ),
    click.option(
        "--dates", type=click.Choice(ORDERS, False), help="The order of day, month and year."
    ),
    click.option(
        "--time-format", metavar="FORMAT", help="A strptime pattern, or excel, or seconds."
    ),
    click.option(
        "--decimal", type=click.Choice(["point", "comma"], False), help="The decimal mark."
    ),
    click.option("--sheet", metavar="NAME", help="Which sheet of a workbook to read."),
    click.option("--encoding", metavar="NAME", help="Default: UTF-8."),
    click.option(
        "--time-column", metavar="NAME[,NAME]", help="The time, or the date and the time of day."
    ),
    click.option("--node-column", metavar="NAME[,NAME]", help="What names each row's node."),
    click.option(
        "--field-column",
        metavar="NAME",
        help="In long form, the column that names each row's field.",
    ),
    click.option(
        "--columns",
        type=click.Choice(["nodes", "fields"]),
        help="With no node column: what columns are.",
    ),
    click.option(
        "--skip-bad-rows", is_flag=True, help="Leave out rows that cannot be read, and count them."
    ),
)


def gather(kind: type[Group], given: dict[str, Any], **more: Any) -> Group:
    """The dataclass `kind`, from the options that have its fields' names."""
    names = [field.name for field in dataclasses.fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: given[name] for name in names if name in given} | more)


def unwind_on_sigterm() -> None:
    """As on Ctrl-C, so that no unfinished file or worker process is left behind."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, before))


def say(label: str, lines: Iterable[str]) -> None:
    """On standard error, with nothing in it that a terminal would act on."""
    for line in lines:
        click.echo(label + printable(line), err=True)


@contextmanager
def progress_bar(lines: bool = False) -> Iterator[Progress]:
    """With `lines`, a log or a pipe gets a line for each quarter of a task."""
    if not sys.stderr.isatty():
        yield _progress_lines() if lines else quiet
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    terminal = console.Console(stderr=True)
    with progress.Progress(
        *columns, console=terminal, transient=True, redirect_stdout=False, refresh_per_second=4
    ) as bar:
        shown = bar.add_task("", total=None)

        def show(task: str, done: float, total: float) -> None:
            if done < bar.tasks[0].completed:
                bar.reset(shown)
            bar.update(shown, description=task, completed=done, total=total or None)

        yield show


def _progress_lines() -> Progress:
    said: set[str] = set()

    def show(task: str, done: float, total: float) -> None:
        if (
            total
            and (quarters := int(4 * done / total))
            and (line := f"{task}: {25 * quarters}%") not in said
        ):
            said.add(line)
            click.echo(line, err=True)

    return show
