"""`sensorgate status`."""

from itertools import groupby
from pathlib import Path

import click
import msgspec
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from sensorgate.config.daemon import default_state_dir
from sensorgate.contracts.errors import printable
from sensorgate.contracts.exchange import NodeReport, PluginReport, StreamReport
from sensorgate.contracts.reports import BacklogReport, GatewayReport
from sensorgate.contracts.times import format_time
from sensorgate.contracts.units import Duration
from sensorgate.daemon.admin.control import ask_report

MOST_NODES, MOST_FIELDS, MOST_REJECTIONS = 30, 6, 3
UNHEALTHY = 3
_STYLES = {"online": "green", "connected": "green", "ok": "green", "faulty": "yellow"}
_STYLES |= {"offline": "red", "down": "red", "benched": "red"}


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
    "--all", "everything", is_flag=True, help="List every node, and each plugin's timings."
)
@click.option("--json", "as_json", is_flag=True, help="Print the whole report as JSON.")
def command(path: Path | None, state_dir: Path | None, everything: bool, as_json: bool) -> None:
    """Show the nodes, backlog and plugins of the running gateway.

    Exits 1 if no gateway answers, and 3 if it is running but its work does not advance.
    """
    if path and not state_dir:
        from sensorgate.loading.configuration import load_config

        state_dir = load_config(path, lenient=True).state_dir
    report = ask_report(state_dir or default_state_dir(), nodes=True)
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        _show(Console(highlight=False), report, everything)
    if not report.advancing:
        raise SystemExit(UNHEALTHY)


def _show(console: Console, report: GatewayReport, everything: bool) -> None:
    console.print(
        _text(
            f"sensorgate {report.version}, prefix {report.prefix}, up {_span(report.uptime)}",
            "bold",
        )
    )
    for problem in report.problems:
        console.print(_text(f"! {problem}", "red"))
    overview = _table()
    for link in report.connections:
        state = "connected" if link.connected else "down"
        protocol = f", MQTT {link.protocol}" if link.protocol else ""
        _row(
            overview,
            link.name,
            f"{link.url} {state} for {_span(report.time - link.since)}{protocol}",
        )
    _row(overview, "backlog", _backlog(report.backlog))
    _row(overview, "worker", f"{report.worker.state}, {decimal(report.worker.memory)}")
    _row(overview, "counts", _counts(report.counters))
    console.print(overview)
    for stream in report.streams:
        _show_stream(console, stream, report.time, everything)


def _show_stream(console: Console, stream: StreamReport, now: float, everything: bool) -> None:
    newest = f", newest slot {format_time(stream.time)}" if stream.time is not None else ""
    console.print()
    console.print(
        _text(
            f"{stream.name}: {stream.series} series every {Duration(stream.period)}{newest}", "bold"
        )
    )
    console.print(_text(f"nodes: {_counts(stream.health)}"))
    console.print(_text(f"counts: {_counts(stream.counts)}"))
    nodes = sorted(stream.nodes, key=lambda node: (node.state == "online", node.name))
    shown = nodes if everything else nodes[:MOST_NODES]
    if shown:
        table = _table("node", "state", "heard", "latest")
        for node in shown:
            heard = "never" if node.heard is None else f"{_span(now - node.heard)} ago"
            _row(
                table,
                node.name,
                _text(node.state, _STYLES.get(node.state, "")),
                heard,
                node.reason or _values(node),
            )
        console.print(table)
    if len(shown) < len(nodes):
        console.print(f"and {len(nodes) - len(shown)} more; --all lists them")
    _show_plugins(console, stream.plugins, everything)
    for rejection in sorted(stream.rejections, key=lambda each: each.time)[-MOST_REJECTIONS:]:
        console.print(_text(f"rejected {rejection.topic}: {rejection.reason}", "yellow"))


def _show_plugins(console: Console, plugins: list[PluginReport], everything: bool) -> None:
    """Those that have never failed share one line."""
    listed = [plugin for plugin in plugins if everything or plugin.failures or plugin.benched]
    kinds = groupby(
        (plugin for plugin in plugins if plugin not in listed), lambda plugin: plugin.kind
    )
    if well := "; ".join(
        f"{kind} {', '.join(plugin.name for plugin in group)}" for kind, group in kinds
    ):
        console.print(_text(f"plugins ok: {well}"))
    table = _table("plugin", "state", "calls", "ms a call", "failures")
    for plugin in listed:
        state = "benched" if plugin.benched else "ok"
        cost = f"{1000 * plugin.seconds / plugin.calls:.2f}" if plugin.calls else ""
        failures = f"{plugin.failures}: {plugin.error}" if plugin.error else "0"
        _row(
            table,
            f"{plugin.kind} {plugin.name}",
            _text(state, _STYLES[state]),
            str(plugin.calls),
            cost,
            failures,
        )
    if listed:
        console.print(table)


def _backlog(backlog: BacklogReport) -> str:
    parts = [
        f"{backlog.messages} messages",
        f"{decimal(backlog.bytes)} of {decimal(backlog.capacity)}",
    ]
    if backlog.age is not None:
        parts.append(f"oldest {_span(backlog.age)}")
    if backlog.until_full is not None:
        parts.append(f"full in {_span(backlog.until_full)}" if backlog.until_full else "full")
    if backlog.set_aside:
        parts.append(f"{backlog.set_aside} set aside")
    if backlog.inbox:
        parts.append(f"{backlog.inbox} not yet cleaned")
    return ", ".join(parts)


def _values(node: NodeReport) -> str:
    parts = [
        f"{name} {'-' if value is None else value}"
        + ("" if status == "measured" else f" ({status})")
        for name, (value, status) in node.fields.items()
        if status != "absent"
    ]
    return (
        ", ".join(parts[:MOST_FIELDS] + ["..."] * (len(parts) > MOST_FIELDS))
        or "nothing in the newest slot"
    )


def _counts(counts: dict[str, int]) -> str:
    return (
        ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count)
        or "none"
    )


def _span(seconds: float) -> str:
    for unit, size in (("years", 31_557_600), ("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def _table(*headers: str) -> Table:
    table = Table(box=None, show_header=bool(headers), header_style="dim", pad_edge=False)
    for header in headers or ("", ""):
        table.add_column(header, overflow="fold")
    return table


def _row(table: Table, *cells: str | Text) -> None:
    table.add_row(*(_text(cell) if isinstance(cell, str) else cell for cell in cells))


def _text(text: str, style: str = "") -> Text:
    """Names come from sensors, so they are neither markup nor escape codes."""
    return Text(printable(text), style)
