"""The command line.

Each command is the `command` of the module with its name, which is imported only when it is run.
"""

import importlib
import os
from typing import Any

import click

from sensorgate.contracts.errors import UserError, suggest

COMMANDS = {
    "run": "Run the gateway.",
    "collect": "Gather the output of many gateways.",
    "demo": "Watch simulated faulty sensors being cleaned.",
    "init": "Write a configuration from live or captured traffic.",
    "check": "Validate a configuration.",
    "status": "Show the nodes, backlog and plugins of the running gateway.",
    "history": "Export, report on, resend or clean again what the gateway has kept.",
    "annotate": "Record what you know about some readings.",
    "clean": "Clean a recording.",
    "evaluate": "Rank the installed methods on a recording.",
    "record": "Capture a broker's traffic.",
    "replay": "Publish a recording.",
    "plugins": "List, inspect, check, write and install plugins.",
}


def _added_commands() -> dict[str, click.Command]:
    """Those of other packages. Looking for them is slow, so it is done only when it is needed."""
    from sensorgate.plugin_host.hooks import hooks, others_have_hooks

    if not others_have_hooks():
        return {}
    return {
        command.name: command
        for _, commands in hooks().gather("sensorgate_commands")
        for command in commands
        if isinstance(command, click.Command) and command.name and command.name not in COMMANDS
    }


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*COMMANDS, *_added_commands()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # The matrices are small, so more threads would only cost memory and spin. numpy reads
        # these as it is imported.
        for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
            os.environ.setdefault(variable, "1")
        if cmd_name not in COMMANDS:
            return _added_commands().get(cmd_name)
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name = args[0]
        if name not in COMMANDS and not name.startswith("-") and not ctx.resilient_parsing:
            known = self.list_commands(ctx)
            if name not in known:
                ctx.fail(f"there is no command '{name}'; {suggest(name, known)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        added = {name: each.get_short_help_str() for name, each in _added_commands().items()}
        with formatter.section("Commands"):
            formatter.write_dl(list((COMMANDS | added).items()))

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
