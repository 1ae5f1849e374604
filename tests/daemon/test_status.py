"""What `status` shows of a report. test_operating.py runs it against a gateway."""

from click.testing import CliRunner

from sensorgate.cli import main, status
from sensorgate.contracts.delivery_report import FleetReport, SinkReport
from sensorgate.contracts.exchange import AlarmReport, NodeReport, StreamReport
from sensorgate.contracts.history_report import HistoryReport, TaskReport
from sensorgate.contracts.reports import BacklogReport, GatewayReport, WorkerReport

NOW = 1_767_225_600
CELSIUS = {"quantity": "temperature", "unit": "°C", "kind": "gauge", "why": "its name"}


def node(name, described):
    return NodeReport(name, "online", None, NOW, {"t": (21.5, "measured")}, series={"t": described})


def shown(monkeypatch, *options, streams=(), **sections):
    report = GatewayReport(
        version="1",
        prefix="barn",
        time=NOW,
        uptime=10,
        advancing=True,
        source="live",
        problems=[],
        connections=[],
        backlog=BacklogReport(),
        worker=WorkerReport(),
        counters={},
        streams=list(streams),
        **sections,
    )
    monkeypatch.setattr(status, "ask_report", lambda *_, **__: report)
    result = CliRunner().invoke(main, ["status", *options], env={"COLUMNS": "200"})
    assert result.exit_code == 0
    return [" ".join(line.split()) for line in result.output.splitlines()]


def test_sinks_the_history_and_the_fleet_have_their_lines(monkeypatch):
    lines = shown(
        monkeypatch,
        sinks=[SinkReport("db", "postgres", "failing", waiting=1200, age=7200, written=5)],
        history=HistoryReport(2_000_000, 10**9, [TaskReport("reclean", "cold", "asked", NOW)]),
        fleet=[
            FleetReport("a", "online", NOW),
            FleetReport("b", "silent", NOW - 600, "0.2", backlog=7, problems=["[red]\x1b[2J"]),
        ],
    )
    assert "db postgres failing 5 1,200 waiting, oldest 2 h" in lines
    assert "history 2.0 MB of 1.0 GB" in lines
    assert "reclean cold (asked), done through 2026-01-01T00:00:00Z" in lines
    assert lines[-2:] == [r"b silent 10 min ago 0.2 7 [red]\x1b[2J", "a online 0 s ago 0"]


def test_alarms_and_quantities_are_shown_and_a_series_that_differs_stands_out(monkeypatch):
    nodes = [node(f"n{number:02}", CELSIUS) for number in range(40)]
    nodes.append(node("odd", {"kind": "gauge", "why": "it reads about 600"}))
    stream = StreamReport("cold", 60, "epoch", NOW, 41, {}, {}, nodes, [], [])
    stream.alarms = [AlarmReport("n01", "thaw", NOW, "t is above -15")]
    lines = shown(monkeypatch, streams=[stream])
    assert "alarm thaw on n01 since 2026-01-01T00:00:00Z: t is above -15" in lines
    assert "t 40 nodes temperature °C gauge its name" in lines
    assert "t odd - - gauge it reads about 600" in lines
    assert "and 11 more; --all lists them" in lines
    assert "odd online 0 s ago t 21.5" in shown(monkeypatch, "--all", streams=[stream])
