"""A stream in the status: its alarms, nodes, fields, plugins and rejections."""

from collections import Counter
from itertools import groupby

from sensorgate.cli.status.page import Page, counted
from sensorgate.contracts.exchange import NodeReport, PluginReport, StreamReport
from sensorgate.contracts.times import format_time
from sensorgate.contracts.units import Duration

MOST_FIELDS = 6  # of one node's latest values
MOST_REJECTIONS = 3
_DESCRIPTION = ("quantity", "unit", "kind", "why")


def show_stream(page: Page, stream: StreamReport) -> None:
    title = f"{stream.name}: {stream.series} series every {Duration(stream.period)}"
    if stream.time is not None:
        title += f", newest slot {format_time(stream.time)}"
    if stream.final_through is not None:
        title += f", final through {format_time(stream.final_through)}"
    page.line()
    page.line(title, "bold")
    for alarm in stream.alarms:
        since = format_time(alarm.since)
        page.line(f"alarm {alarm.name} on {alarm.node} since {since}: {alarm.message}", "red")
    page.line(f"nodes: {counted(stream.health)}")
    page.line(f"counts: {counted(stream.counts)}")
    nodes = sorted(stream.nodes, key=lambda node: (node.state == "online", node.name))
    page.table(("node", "state", "heard", "latest"), [_node(page, node) for node in nodes])
    page.table(("field", "nodes", *_DESCRIPTION), _fields(nodes))
    _show_plugins(page, stream.plugins)
    for rejection in sorted(stream.rejections, key=lambda each: each.time)[-MOST_REJECTIONS:]:
        page.line(f"rejected {rejection.topic}: {rejection.reason}", "yellow")


def _node(page: Page, node: NodeReport) -> tuple[str, ...]:
    name = f"{node.name} ({node.title})" if node.title not in (None, node.name) else node.name
    return name, node.state, page.ago(node.heard), node.reason or _values(node)


def _values(node: NodeReport) -> str:
    parts = []
    for name, (value, status) in node.fields.items():
        if status != "absent":
            label = "" if status == "measured" else f" ({status})"
            parts.append(f"{name} {'-' if value is None else value}{label}")
    if len(parts) > MOST_FIELDS:
        parts[MOST_FIELDS:] = ["..."]
    return ", ".join(parts) or "nothing in the newest slot"


def _fields(nodes: list[NodeReport]) -> list[tuple[str, ...]]:
    """What each series is taken to be. Nodes that agree share a row."""
    counts: Counter[tuple[str, ...]] = Counter()
    example = {}
    for node in nodes:
        for field, described in node.series.items():
            row = (field, *(described.get(key) or "-" for key in _DESCRIPTION))
            counts[row] += 1
            example[row] = node.name
    return [
        (row[0], example[row] if count == 1 else f"{count} nodes", *row[1:])
        for row, count in sorted(counts.items())
    ]


def _show_plugins(page: Page, plugins: list[PluginReport]) -> None:
    """Those that have never failed share one line."""
    listed = [each for each in plugins if page.everything or each.failures or each.benched]
    others = [each for each in plugins if each not in listed]
    by_kind = [
        f"{kind} {', '.join(plugin.name for plugin in group)}"
        for kind, group in groupby(others, lambda plugin: plugin.kind)
    ]
    if by_kind:
        page.line(f"plugins ok: {'; '.join(by_kind)}")
    page.table(("plugin", "state", "calls", "ms a call", "failures"), list(map(_plugin, listed)))


def _plugin(plugin: PluginReport) -> tuple[str, ...]:
    return (
        f"{plugin.kind} {plugin.name}",
        "benched" if plugin.benched else "ok",
        f"{plugin.calls:,}",
        f"{1000 * plugin.seconds / plugin.calls:.2f}" if plugin.calls else "",
        f"{plugin.failures}: {plugin.error}" if plugin.error else str(plugin.failures),
    )
