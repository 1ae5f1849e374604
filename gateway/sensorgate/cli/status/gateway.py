"""The top of the status: problems, connections, queues, the history and the fleet."""

from rich.filesize import decimal

from sensorgate.cli.status.page import Page, counted, span
from sensorgate.contracts.delivery_report import FleetReport, SinkReport
from sensorgate.contracts.history_report import HistoryReport, TaskReport
from sensorgate.contracts.reports import BacklogReport, ConnectionReport, GatewayReport
from sensorgate.contracts.times import format_time

_SINK_HEADERS = ("sink", "plugin", "state", "written", "queue")
_FLEET_HEADERS = ("gateway", "state", "heard", "version", "backlog", "problems")


def show_gateway(page: Page, report: GatewayReport) -> None:
    title = f"sensorgate {report.version}, prefix {report.prefix}, up {span(report.uptime)}"
    page.line(title, "bold")
    for problem in report.problems:
        page.line(f"! {problem}", "red")
    rows = [(link.name, _connection(link, report.time)) for link in report.connections]
    rows.append(("backlog", _backlog(report.backlog)))
    if report.history:
        rows.append(("history", _history(report.history)))
        rows += [(task.kind, _task(task)) for task in report.history.tasks]
    rows.append(("worker", f"{report.worker.state}, {decimal(report.worker.memory)}"))
    rows.append(("counts", counted(report.counters)))
    page.table(("", ""), rows)
    if report.sinks:
        page.line()
        page.table(_SINK_HEADERS, [_sink(sink) for sink in report.sinks])
    if report.fleet:
        page.line()
        fleet = sorted(report.fleet, key=lambda each: (_is_well(each), each.name))
        page.table(_FLEET_HEADERS, [_member(page, member) for member in fleet])


def _connection(link: ConnectionReport, now: float) -> str:
    state = "connected" if link.connected else "down"
    parts = [f"{link.url} {state} for {span(now - link.since)}"]
    if link.protocol:
        parts += [f"MQTT {link.protocol}", *link.restrictions]
    return ", ".join(parts)


def _backlog(backlog: BacklogReport) -> str:
    parts = [
        f"{backlog.messages:,} messages",
        f"{decimal(backlog.bytes)} of {decimal(backlog.capacity)}",
    ]
    if backlog.age is not None:
        parts.append(f"oldest {span(backlog.age)}")
    if backlog.until_full is not None:
        parts.append(f"full in {span(backlog.until_full)}" if backlog.until_full else "full")
    if backlog.set_aside:
        parts.append(f"{backlog.set_aside:,} set aside")
    if backlog.inbox:
        parts.append(f"{backlog.inbox:,} not yet cleaned")
    return ", ".join(parts)


def _history(history: HistoryReport) -> str:
    return f"{decimal(history.bytes)} of {decimal(history.cap)}" if history.cap else "off"


def _task(task: TaskReport) -> str:
    progress = "waiting" if task.reached is None else f"done through {format_time(task.reached)}"
    failure = f"; failing: {task.error}" if task.error else ""
    return f"{task.stream} ({task.cause}), {progress}{failure}"


def _sink(sink: SinkReport) -> tuple[str, ...]:
    queue = [f"{sink.waiting:,} waiting"]
    if sink.age is not None:
        queue.append(f"oldest {span(sink.age)}")
    if sink.set_aside:
        queue.append(f"{sink.set_aside:,} set aside")
    return sink.name, sink.plugin, sink.state, f"{sink.written:,}", ", ".join(queue)


def _is_well(member: FleetReport) -> bool:
    return member.state == "online" and not member.problems


def _member(page: Page, member: FleetReport) -> tuple[str, ...]:
    return (
        member.name,
        member.state,
        page.ago(member.heard),
        member.version or "",
        f"{member.backlog:,}",
        "; ".join(member.problems),
    )
