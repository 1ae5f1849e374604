"""`sensorgate run`."""

import signal
import sys
from collections.abc import Callable
from pathlib import Path

import click

from sensorgate.cli import _logs
from sensorgate.contracts.errors import UserError
from sensorgate.daemon.service import log, serve

NEEDS_A_PERSON = 78  # EX_CONFIG, which a restart does not cure
OUR_FAULT = 70  # EX_SOFTWARE


def daemon_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command its `path` and `log_level`."""
    config = click.option(
        "-c",
        "--config",
        "path",
        type=Path,
        required=True,
        metavar="FILE",
        help="The configuration.",
    )
    log_level = click.option(
        "--log-level", type=click.Choice(_logs.LEVELS), default="info", show_default=True
    )
    return config(log_level(command))


def launch(path: Path, log_level: str, centre: bool) -> None:
    """Run the daemon, and exit with a status that tells systemd whether to restart it."""
    _logs.configure(log_level)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        serve(path.absolute(), centre)
    except UserError as error:
        click.ClickException(str(error)).show()
        sys.exit(NEEDS_A_PERSON)
    except Exception:
        log.exception("stopped by a fault in sensorgate; what was acknowledged is safe")
        sys.exit(OUR_FAULT)


@click.command("run")
@daemon_options
def command(path: Path, log_level: str) -> None:
    """Run the gateway. SIGHUP reloads the configuration, and SIGTERM or Ctrl-C stops it cleanly."""
    launch(path, log_level, centre=False)
