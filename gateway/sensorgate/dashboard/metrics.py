"""Prometheus metrics. Labels come from the configuration or a fixed list, never from a sensor."""

from collections import Counter
from collections.abc import Iterable, Iterator

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.process_collector import ProcessCollector
from prometheus_client.registry import Collector

from sensorgate.config import Config
from sensorgate.contracts.delivery_report import FleetReport, SinkReport
from sensorgate.contracts.exchange import StreamReport
from sensorgate.contracts.reports import COUNTERS, GatewayReport

STATES = ("online", "offline", "faulty")
FLEET_STATES = ("online", "offline", "silent")
STATUSES = ("measured", "suspect", "replaced", "imputed", "held", "missing")
STREAM_COUNTERS = {
    "messages": "Messages that matched the stream.",
    "undecoded": "Messages that had to wait for a decoder that was out of use.",
    "readings": "Readings taken.",
    "repeats": "Readings that came again, and were counted once.",
    "shared": "Readings that shared a slot with a different one of their series.",
    "late": "Readings that came after their slot had closed.",
    "overdue": "Readings too old for the window, and left to the history.",
    "retained": "Retained messages received.",
    "rejected": "Messages that could not be used.",
    "visitors": "New nodes in a crowd, whose first readings were cleaned apart.",
    "evicted": "Series dropped to make room.",
    "slots": "Slots closed.",
    "revisions": "Revised messages.",
}

# Each of these has a metric's name, the attribute of a report that gives it, and its meaning.
BACKLOG = (
    ("inbox_messages", "inbox", "Messages received and not yet cleaned."),
    ("outbox_messages", "messages", "Messages waiting in the outbox."),
    ("outbox_bytes", "bytes", "Size of the outbox."),
    ("outbox_capacity_bytes", "capacity", "The most that the outbox may hold."),
    ("outbox_until_full_seconds", "until_full", "Time until full; absent unless it is growing."),
    ("outbox_set_aside_messages", "set_aside", "Messages kept because a broker refuses them."),
)
CONNECTION = (
    ("connected", "connected", "1 while connected."),
    ("waiting_messages", "waiting", "Outbox messages for it."),
)
SINK = (
    ("sink_waiting_messages", "waiting", "Messages in the sink's queue."),
    ("sink_set_aside_messages", "set_aside", "Messages kept because the sink refuses them."),
    ("sink_messages_total", "written", "Messages that the sink has written."),
    ("sink_failures_total", "errors", "Times that the sink failed to start or to write."),
)
STREAM = (
    ("stream_series", "series", "Series in the window."),
    ("stream_slot_timestamp_seconds", "time", "Time of the newest closed slot."),
)
PLUGIN = (
    ("plugin_calls_total", "calls", "Calls into the plugin."),
    ("plugin_seconds_total", "seconds", "Time spent in the plugin."),
    ("plugin_slowest_seconds", "slowest", "Its slowest call."),
    ("plugin_failures_total", "failures", "Calls that failed."),
    ("plugin_benched", "benched", "1 while it is out of use."),
)
GATEWAY = (
    ("fleet_heard_timestamp_seconds", "heard", "When the gateway last sent anything."),
    ("fleet_backlog_messages", "backlog", "Messages in its outbox, as of its last report."),
)

Labels = tuple[str, ...]


def exposition(report: GatewayReport, config: Config) -> bytes:
    return generate_latest(_Snapshot(report, config))


class _Snapshot(Collector):
    def __init__(self, report: GatewayReport, config: Config) -> None:
        self._report = report
        self._config = config

    def collect(self) -> Iterator[Metric]:
        report = self._report
        yield from _gateway(report)
        yield from _sinks(report.sinks)
        yield from _streams(report.streams)
        yield _alarms(report.streams, self._config)
        if self._config.gateways:
            yield from _fleet(report.fleet)
        yield from ProcessCollector(registry=None).collect()


def _family(
    name: str, meaning: str, labels: Labels, samples: Iterable[tuple[Labels, float | None]]
) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"sensorgate_{name}", meaning, labels=labels)
    for values, amount in samples:
        if amount is not None:
            family.add_metric(values, amount)
    return family


def _single(name: str, meaning: str, amount: float | None) -> Metric:
    return _family(name, meaning, (), [((), amount)])


def _attributes(
    table: Iterable[tuple[str, str, str]], labels: Labels, reports: dict[Labels, object]
) -> Iterator[Metric]:
    for name, attribute, meaning in table:
        samples = ((values, getattr(report, attribute)) for values, report in reports.items())
        yield _family(name, meaning, labels, samples)


def _gateway(report: GatewayReport) -> Iterator[Metric]:
    yield _family("build_info", "The running version.", ("version",), [((report.version,), 1)])
    yield _single("uptime_seconds", "Time since the gateway started.", report.uptime)
    yield _single("advancing", "1 while work advances.", report.advancing)
    yield _single("problems", "Things that need attention.", len(report.problems))
    yield _single("worker_up", "1 while the worker runs.", report.worker.state == "running")
    yield _single("worker_memory_bytes", "Resident memory of the worker.", report.worker.memory)
    for name, meaning in COUNTERS.items():
        yield _single(f"{name}_total", meaning, report.counters.get(name, 0))
    yield from _attributes(CONNECTION, ("connection",), {(c.name,): c for c in report.connections})
    yield from _attributes(BACKLOG, (), {(): report.backlog})
    age = report.backlog.age or 0
    yield _single("outbox_age_seconds", "Age of the oldest waiting message.", age)
    if history := report.history:
        yield _single("history_bytes", "Size of the history.", history.bytes)
        yield _single("history_capacity_bytes", "The most that it may hold.", history.cap)
        yield _single("history_tasks", "Recleans and resends to finish.", len(history.tasks))


def _sinks(sinks: list[SinkReport]) -> Iterator[Metric]:
    yield from _attributes(SINK, ("sink",), {(sink.name,): sink for sink in sinks})
    ages = (((sink.name,), sink.age or 0) for sink in sinks)
    yield _family("sink_age_seconds", "Age of the oldest message in its queue.", ("sink",), ages)
    failing = (((sink.name,), sink.state == "failing") for sink in sinks)
    yield _family("sink_failing", "1 while the sink cannot start or write.", ("sink",), failing)


def _streams(streams: list[StreamReport]) -> Iterator[Metric]:
    yield from _attributes(STREAM, ("stream",), {(s.name,): s for s in streams})
    nodes = (((s.name, state), s.health.get(state, 0)) for s in streams for state in STATES)
    yield _family("stream_nodes", "Nodes, by health.", ("stream", "state"), nodes)
    values = (((s.name, each), s.counts.get(each, 0)) for s in streams for each in STATUSES)
    yield _family("stream_values_total", "Values published.", ("stream", "status"), values)
    for name, meaning in STREAM_COUNTERS.items():
        counts = (((s.name,), s.counts.get(name, 0)) for s in streams)
        yield _family(f"stream_{name}_total", meaning, ("stream",), counts)
    # A label's last part tells apart two uses of one plugin.
    plugins: dict[Labels, object] = {
        (stream.name, plugin.kind, plugin.label.rpartition("/")[2]): plugin
        for stream in streams
        for plugin in stream.plugins
    }
    yield from _attributes(PLUGIN, ("stream", "kind", "plugin"), plugins)


def _alarms(streams: list[StreamReport], config: Config) -> Metric:
    raised = Counter((stream.name, alarm.name) for stream in streams for alarm in stream.alarms)
    configured = {
        (name, alarm): raised[name, alarm]
        for name, stream in config.streams.items()
        for scope in stream.scopes
        for alarm in scope.alarms
    }
    meaning = "Nodes on which the alarm is raised."
    return _family("alarms_raised", meaning, ("stream", "alarm"), configured.items())


def _fleet(fleet: list[FleetReport]) -> Iterator[Metric]:
    """A gateway is known by its prefix, and `collect` bounds how many it lists."""
    states = (((g.name, state), g.state == state) for g in fleet for state in FLEET_STATES)
    yield _family("fleet_state", "1 for the gateway's state.", ("gateway", "state"), states)
    problems = (((g.name,), len(g.problems)) for g in fleet)
    yield _family("fleet_problems", "Problems in its last report.", ("gateway",), problems)
    yield from _attributes(GATEWAY, ("gateway",), {(g.name,): g for g in fleet})
