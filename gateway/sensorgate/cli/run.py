"""`sensorgate run`."""

import signal
import sys
from pathlib import Path

import click

from sensorgate.cli import _logs
from sensorgate.contracts.errors import UserError
from sensorgate.daemon.service import log, serve

NEEDS_A_PERSON, OUR_FAULT = 78, 70  # EX_CONFIG and EX_SOFTWARE; a restart cures only the second


@click.command("run")
@click.option(
    "-c", "--config", "path", type=Path, required=True, metavar="FILE", help="The configuration."
)
@click.option("--log-level", type=click.Choice(_logs.LEVELS), default="info", show_default=True)
def command(path: Path, log_level: str) -> None:
    """Run the gateway. SIGHUP reloads the configuration, and SIGTERM or Ctrl-C stops it cleanly."""
    _logs.configure(log_level)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        serve(path.absolute())
    except UserError as error:
        click.ClickException(str(error)).show()
        sys.exit(NEEDS_A_PERSON)
    except Exception:
        log.exception("stopped by a fault in sensorgate; what was acknowledged is safe")
        sys.exit(OUR_FAULT)
