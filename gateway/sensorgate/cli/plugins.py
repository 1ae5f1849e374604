"""`sensorgate plugins`."""

from pathlib import Path

import click
import yaml
from rich.console import Console
from rich.markdown import Markdown
from rich.table import Table
from rich.text import Text

from sensorgate.contracts.errors import UserError
from sensorgate.loading.configuration import plugin_ref
from sensorgate.plugin_host import registry
from sensorgate.plugin_host.hooks import hooks
from sensorgate.testing import run_checks
from sensorgate.tools.authoring import installing, reference, scaffold
from sensorgate.tools.authoring.kinds import KINDS


@click.group("plugins")
def command() -> None:
    """List, inspect, check, write and install plugins."""


@command.command("list")
def list_() -> None:
    """Show what is installed."""
    rows = []
    problems = []
    for name, (entry, *rivals) in registry.installed().items():
        try:
            plugin = registry.load(name)
        except UserError as error:
            problems.append(str(error))
            continue
        package = entry.package
        rows.append((name, plugin.kind, package, reference.summary(plugin)))
        problems += [
            f"'{name}' from {each.package} is ignored: {package} has taken the name"
            for each in rivals
        ]
    table = Table(box=None, pad_edge=False)
    for heading in ("Name", "Kind", "Package", "Does"):
        table.add_column(heading, no_wrap=heading != "Does")
    for row in sorted(rows, key=lambda row: list(KINDS).index(row[1])):
        table.add_row(*map(Text, row))
    _console().print(table)
    for problem in (*problems, *hooks().problems):
        click.echo(f"Unusable: {problem}")


@command.command()
@click.argument("name")
def show(name: str) -> None:
    """Describe a plugin and its options."""
    text = reference.describe(name)
    console = _console()
    package = registry.installed()[name][0].package
    text = text.replace(f"### {name}", f"**{name}**: {registry.load(name).kind} from {package}", 1)
    if console.is_terminal:
        console.print(Markdown(text))
    else:
        click.echo(text, nl=False)


@command.command()
@click.argument("name")
@click.option(
    "--option",
    "-o",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="An option of the plugin.",
)
def check(name: str, settings: tuple[str, ...]) -> None:
    """Try a plugin on awkward input.

    A sink really writes, as the gateway `sensorgate-check`, so point it at a scratch destination.
    """
    try:
        written = {
            key: yaml.safe_load(value)
            for key, _, value in (each.partition("=") for each in settings)
        }
    except yaml.YAMLError:
        raise UserError("an option's value must be written as in the configuration") from None
    ref = plugin_ref({**written, "use": name}, registry.load(name).kind)
    failures = 0
    for outcome in run_checks(name, ref.options):
        if outcome.problem:
            failures += 1
            click.echo(f"FAILED  {outcome.check}: {outcome.problem}")
        else:
            click.echo(f"ok      {outcome.check}")
    if failures:
        raise UserError(f"{name} failed {failures} of the checks")
    click.echo(f"{name} passed every check.")


@command.command()
@click.argument("name")
@click.option("--kind", type=click.Choice(list(KINDS)), required=True)
def new(name: str, kind: str) -> None:
    """Write an installable, tested plugin package into ./NAME."""
    folder = scaffold.write_package(name, kind, Path())
    click.echo(f"Wrote {folder}/. Next:")
    click.echo(f"  sensorgate plugins install ./{folder}")
    click.echo(f"  sensorgate plugins check {name}")


@command.command()
@click.argument("spec")
def install(spec: str) -> None:
    """Install a plugin into this sensorgate's environment.

    SPEC is anything that pip takes: a folder, a wheel, a git URL or a package name. A plugin is
    code that runs with the service's rights, so install only what you trust.
    """
    if names := installing.install(spec):
        click.echo(
            f"Installed {', '.join(names)}. Name it in the configuration, then reload the service."
        )
    else:
        click.echo("Nothing changed: it was installed already.")


def _console() -> Console:
    console = Console()
    return console if console.is_terminal else Console(width=200)
