"""Prometheus metrics. Every label comes from the configuration or a fixed list, and none from a sensor."""

from collections.abc import Iterable, Iterator

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.process_collector import ProcessCollector
from prometheus_client.registry import Collector

from sensorgate.contracts.exchange import StreamReport
from sensorgate.contracts.reports import COUNTERS, GatewayReport

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
STATES = ("online", "offline", "faulty")
STATUSES = ("measured", "suspect", "replaced", "imputed", "held", "missing")
STREAM_COUNTERS = {
    "messages": "Messages that matched the stream.",
    "readings": "Readings taken.",
    "repeats": "Readings that came again, and were counted once.",
    "late": "Readings that came after their slot had closed.",
    "retained": "Retained messages received.",
    "rejected": "Messages that could not be used.",
    "evicted": "Series dropped to make room.",
    "slots": "Slots closed.",
    "revisions": "Revised messages.",
}

Samples = Iterable[tuple[list[str], float | None]]


def exposition(report: GatewayReport) -> bytes:
    return generate_latest(_Snapshot(report))


class _Snapshot(Collector):
    def __init__(self, report: GatewayReport) -> None:
        self._report = report

    def collect(self) -> Iterator[Metric]:
        yield from _gateway(self._report)
        yield from _delivery(self._report)
        yield from _streams(self._report.streams)
        yield from _plugins(self._report.streams)
        yield from ProcessCollector(registry=None).collect()


def _family(name: str, meaning: str, labels: list[str], samples: Samples) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"sensorgate_{name}", meaning, labels=labels)
    for values, amount in samples:
        if amount is not None:
            family.add_metric(values, amount)
    return family


def _single(name: str, meaning: str, amount: float | None) -> Metric:
    return _family(name, meaning, [], [([], amount)])


def _gateway(report: GatewayReport) -> Iterator[Metric]:
    yield _family("build_info", "The running version.", ["version"], [([report.version], 1)])
    yield _single("uptime_seconds", "Time since the gateway started.", report.uptime)
    yield _single("advancing", "1 while work advances.", report.advancing)
    yield _single("problems", "Things that need attention.", len(report.problems))
    yield _single("worker_up", "1 while the worker runs.", report.worker.state == "running")
    yield _single("worker_memory_bytes", "Resident memory of the worker.", report.worker.memory)
    for name, meaning in COUNTERS.items():
        yield _single(f"{name}_total", meaning, report.counters.get(name, 0))


def _delivery(report: GatewayReport) -> Iterator[Metric]:
    backlog, links = report.backlog, report.connections
    yield _family(
        "connected", "1 while connected.", ["connection"], (([c.name], c.connected) for c in links)
    )
    yield _family(
        "waiting_messages",
        "Outbox messages for it.",
        ["connection"],
        (([c.name], c.waiting) for c in links),
    )
    yield _single("inbox_messages", "Messages received and not yet cleaned.", backlog.inbox)
    yield _single("outbox_messages", "Messages waiting in the outbox.", backlog.messages)
    yield _single("outbox_bytes", "Size of the outbox.", backlog.bytes)
    yield _single("outbox_capacity_bytes", "The most that the outbox may hold.", backlog.capacity)
    yield _single("outbox_age_seconds", "Age of the oldest waiting message.", backlog.age or 0)
    yield _single(
        "outbox_until_full_seconds",
        "Time until full; absent unless it is growing.",
        backlog.until_full,
    )
    yield _single(
        "outbox_set_aside_messages",
        "Messages kept because a broker refuses them.",
        backlog.set_aside,
    )


def _streams(streams: list[StreamReport]) -> Iterator[Metric]:
    nodes = (([s.name, state], s.health.get(state, 0)) for s in streams for state in STATES)
    yield _family("stream_nodes", "Nodes, by health.", ["stream", "state"], nodes)
    values = (([s.name, status], s.counts.get(status, 0)) for s in streams for status in STATUSES)
    yield _family(
        "stream_values_total", "Values published, by status.", ["stream", "status"], values
    )
    yield _family(
        "stream_series",
        "Series in the window.",
        ["stream"],
        (([s.name], s.series) for s in streams),
    )
    newest = (([s.name], s.time) for s in streams)
    yield _family(
        "stream_slot_timestamp_seconds", "Time of the newest closed slot.", ["stream"], newest
    )
    for name, meaning in STREAM_COUNTERS.items():
        yield _family(
            f"stream_{name}_total",
            meaning,
            ["stream"],
            (([s.name], s.counts.get(name, 0)) for s in streams),
        )


def _plugins(streams: list[StreamReport]) -> Iterator[Metric]:
    # The label's last part tells apart two uses of one plugin, and Prometheus refuses a repeated series.
    plugins = {(s.name, p.kind, p.label.rpartition("/")[2]): p for s in streams for p in s.plugins}
    for name, attribute, meaning in (
        ("calls_total", "calls", "Calls into the plugin."),
        ("seconds_total", "seconds", "Time spent in the plugin."),
        ("slowest_seconds", "slowest", "Its slowest call."),
        ("failures_total", "failures", "Calls that failed."),
        ("benched", "benched", "1 while it is out of use."),
    ):
        samples = ((list(key), getattr(plugin, attribute)) for key, plugin in plugins.items())
        yield _family(f"plugin_{name}", meaning, ["stream", "kind", "plugin"], samples)
