"""`sensorgate check`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from sensorgate.config import Config
from sensorgate.contracts.errors import UserError
from sensorgate.loading.configuration import load_config
from sensorgate.mqtt.security import check_access


@click.command("check")
@click.option(
    "-c", "--config", "path", type=Path, required=True, metavar="FILE", help="The configuration."
)
def command(path: Path) -> None:
    """Validate a configuration, without connecting to anything."""
    config = load_config(path)
    click.echo(f"{path} is valid.")
    for name, stream in config.streams.items():
        topics = ", ".join(stream.topics)
        click.echo(f"  {name}: {topics} every {stream.period}, decoded by {stream.decoder.use}")
    if config.gateways:
        click.echo(f"  It collects {', '.join(config.gateways)}")
    _warn_of_missing_secrets(config)


def _warn_of_missing_secrets(config: Config) -> None:
    """No error, since the gateway may run on another machine, or as another user."""
    readers: list[Callable[[], object]] = [
        partial(check_access, broker) for broker in (config.source, config.upstream) if broker.url
    ]
    if config.dashboard:
        readers.append(config.dashboard.token)
    for read in readers:
        try:
            read()
        except UserError as error:
            click.echo(f"Warning: {error}. The gateway needs it to start.", err=True)
