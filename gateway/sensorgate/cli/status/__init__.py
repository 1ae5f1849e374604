"""`sensorgate status`."""

from pathlib import Path

import click
import msgspec

from sensorgate.cli.status.gateway import show_gateway
from sensorgate.cli.status.page import Page
from sensorgate.cli.status.streams import show_stream
from sensorgate.config.daemon import default_state_dir
from sensorgate.daemon.admin.control import ask_report

NOT_ADVANCING = 3  # the exit status


@click.command("status")
@click.option(
    "-c", "--config", "path", type=Path, metavar="FILE", help="The gateway's configuration."
)
@click.option(
    "--state-dir",
    type=Path,
    metavar="FOLDER",
    help="Its state folder, in place of the configuration.",
)
@click.option(
    "--all", "everything", is_flag=True, help="List every node and field, and plugins' timings."
)
@click.option("--json", "as_json", is_flag=True, help="Print the whole report as JSON.")
def command(path: Path | None, state_dir: Path | None, everything: bool, as_json: bool) -> None:
    """Show the problems, queues, alarms, nodes and plugins of the running gateway or centre.

    Exits 1 if none answers, and 3 if it is running but its work does not advance.
    """
    if path and not state_dir:
        from sensorgate.loading.configuration import load_config

        state_dir = load_config(path, lenient=True).state_dir
    report = ask_report(state_dir or default_state_dir(), nodes=True)
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        page = Page(report.time, everything)
        show_gateway(page, report)
        for stream in report.streams:
            show_stream(page, stream)
    if not report.advancing:
        raise SystemExit(NOT_ADVANCING)
