"""`sensorgate collect`."""

from pathlib import Path

import click

from sensorgate.cli.run import daemon_options, launch


@click.command("collect")
@daemon_options
def command(path: Path, log_level: str) -> None:
    """Gather the output of many gateways, packed or plain, for a broker and for sinks.

    The configuration names them under `gateways`. SIGHUP reloads it, and SIGTERM or Ctrl-C stops
    the centre cleanly.
    """
    launch(path, log_level, centre=True)
