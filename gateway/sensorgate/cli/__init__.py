"""The command line. Each command is the `command` of the module with its name, imported only when it is run."""

import importlib
import os
from typing import Any

import click

from sensorgate.contracts.errors import UserError, suggest

COMMANDS = {
    "run": "Run the gateway.",
    "demo": "Watch simulated faulty sensors being cleaned.",
    "init": "Write a configuration from live or captured traffic.",
    "check": "Validate a configuration.",
    "status": "Show the nodes, backlog and plugins of the running gateway.",
    "clean": "Clean a recording.",
    "evaluate": "Rank the installed methods on a recording.",
    "record": "Capture a broker's traffic.",
    "replay": "Publish a recording.",
    "plugins": "List, inspect, check, write and install plugins.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # The matrices are small: more threads would only cost memory and spin. numpy reads these as it is imported.
        for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
            os.environ.setdefault(variable, "1")
        return (
            importlib.import_module(f"{__name__}.{cmd_name}").command
            if cmd_name in COMMANDS
            else None
        )

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"there is no command '{args[0]}'; {suggest(args[0], COMMANDS)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(
                f"{error.filename}: {error.strerror}" if error.filename else str(error)
            ) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sensorgate")
def main() -> None:
    """Clean sensor data live, between MQTT brokers."""
