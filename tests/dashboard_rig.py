"""For the dashboard's tests: a staged gateway in trouble, with three days in a real history.

It is noon on the day after London's clocks went back.
"""

import json
import math
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from brokers import PATIENCE
from history_rig import START, Site, slot
from sensorgate.config import Upstream
from sensorgate.contracts.annotations import Annotation
from sensorgate.contracts.delivery_report import SinkReport
from sensorgate.contracts.exchange import (
    AlarmReport,
    NodeReport,
    PluginReport,
    Rejection,
    StreamReport,
    Trace,
)
from sensorgate.contracts.reports import (
    COUNTERS,
    BacklogReport,
    ConnectionReport,
    GatewayReport,
    WorkerReport,
)
from sensorgate.contracts.times import format_time, parse_time
from sensorgate.history.annotations import changing_annotations

MINUTE = 60
HOUR = 3600
DAY = 24 * HOUR
NOW = parse_time("2026-10-26T12:00:00Z")
FIRST = NOW - 3 * DAY
CLOCKS_GO_BACK = parse_time("2026-10-25T01:00:00Z")
ERROR_CODE = NOW - 20 * HOUR
PEAK = NOW - 10 * HOUR
OUTAGE = NOW - 56 * HOUR, NOW - 50 * HOUR
FORMULA = "=SUM(A1)"
CENTRE = {"streams": {}, "gateways": ("farm/+",), "upstream": Upstream(url="mqtts://example.com")}
UNITS = {"temperature": "°C", "humidity": "%"}


def temperature(time):
    return 35.5 if time == PEAK else round(20 + math.sin(time / 9000), 2)


def event(time, kind, state, node="roof", **more):
    name = "too_warm" if kind == "alarm" else kind
    body = {"time": format_time(time), "stream": "lab", "node": node, "type": kind, "name": name}
    return body | {"state": state, "message": f"{node}: {name} {state}"} | more


def stage_history(folder):
    """Returns the site, whose configuration has an alarm."""
    site = Site(folder)
    site.configure(alarms={"too_warm": {"field": "temperature", "above": 30}})
    slots = []
    for time in range(int(FIRST), int(NOW) + 1, MINUTE):
        minute = (time - START) // MINUTE
        quality = {}
        if time == ERROR_CODE:
            remark = {"status": "replaced", "raw": -127, "reason": "sentinel"}
            quality = {"temperature": remark | {"low": 19.0, "high": 21.0}}
        if not OUTAGE[0] <= time < OUTAGE[1]:
            fields = {"temperature": temperature(time), "humidity": 40}
            slots.append(slot(minute, fields, quality, "roof"))
        if time >= NOW - 8 * HOUR:
            slots.append(slot(minute, {"temperature": 18.5}, node="mote-1"))
    slots.append(slot((int(FIRST) - START) // MINUTE, {"door": FORMULA}, node="evicted"))
    events = [
        event(FIRST + number * MINUTE, "health", "offline", f"mote-{number}", reason="silent")
        for number in range(60)
    ]
    events += [
        event(OUTAGE[0], "health", "offline", reason="silent for more than 5m"),
        event(OUTAGE[1], "health", "online", previous="offline"),
        event(PEAK, "alarm", "raised", field="temperature"),
        event(PEAK + HOUR, "alarm", "cleared", field="temperature"),
    ]
    rejection = {"time": format_time(FIRST), "stream": "other", "topic": "s/x", "reason": "no JSON"}
    site.commit(slots, events, [rejection | {"payload": "x" * 300}])
    site.compact()
    site.store.close()
    with changing_annotations(folder) as annotations:
        annotations.append(Annotation(1, "note", "lab", PEAK, PEAK + HOUR, "roof", note="tarring"))
    return site


def node(name, state="online", reason=None, fields=None, faults=None):
    fields = fields or {"temperature": (21.5, "measured"), "humidity": (40.25, "imputed")}
    series = {
        field: {"quantity": field, "unit": unit, "kind": "gauge", "why": "its name says so"}
        for field, unit in UNITS.items()
    }
    return NodeReport(name, state, reason, NOW - 20, fields, series=series, faults=faults or {})


def trace_of(values, statuses=None):
    """The newest slots."""
    times = [NOW - MINUTE * back for back in reversed(range(len(values)))]
    nothing = [None] * len(values)
    statuses = statuses or ["measured"] * len(values)
    return Trace(times, values, values, nothing, nothing, statuses, nothing)


class StagedProbe:
    """Its upstream is down, a sink lags, a plugin is benched, and nodes have their troubles."""

    def __init__(self):
        self.now = NOW
        self.advancing = True
        self.node_reports = 0
        self.nodes = [node(f"mote-{number}") for number in range(1, 12)]
        self.nodes += [
            node("cellar", "offline", "silent for 30m"),
            node("roof", "faulty", "humidity: offset", faults={"humidity": "offset"}),
        ]
        self.alarms = [AlarmReport("mote-1", "too_warm", NOW - 5 * HOUR, "mote-1: too_warm raised")]
        self.problems = ["the upstream broker is unreachable"]
        self.rejections = [Rejection(NOW, "s/mote-2", '{"temperature": ', "cut short")]
        self.plugins = [
            PluginReport("lab/outlier/spike", "outlier", "spike", 100, 0.05, 0.002),
            PluginReport("lab/imputer/guess", "imputer", "guess", 9, 1.8, 0.9, 3, True, "KeyError"),
        ]
        self.sinks = [SinkReport("db", "postgres", "running", waiting=900, age=HOUR, errors=2)]
        self.fleet = []
        self.has_streams = True
        self.series = trace_of([21.5] * 400)
        """None while the worker hangs."""
        self.slots_asked = None

    def report(self, nodes):
        self.node_reports += nodes
        return GatewayReport(
            version="1.2.3",
            prefix="sensorgate",
            time=self.now,
            uptime=DAY,
            advancing=self.advancing,
            source="live",
            problems=self.problems,
            connections=[
                ConnectionReport("source", "mqtt://localhost:1883", True, NOW - DAY),
                ConnectionReport("upstream", "mqtts://example.com", False, NOW - 2 * HOUR),
            ],
            backlog=BacklogReport(5000, 25_000_000, 500_000_000, 2 * HOUR, 3 * DAY),
            worker=WorkerReport("running", 1, 60_000_000),
            counters=dict.fromkeys(COUNTERS, 0) | {"received": 1200},
            streams=[self._stream(nodes)] if self.has_streams else [],
            sinks=self.sinks,
            fleet=self.fleet,
        )

    def trace(self, stream, name, field, slots):
        self.slots_asked = slots
        known = any(each.name == name and field in each.fields for each in self.nodes)
        return self.series if known else None

    def _stream(self, nodes):
        states = [each.state for each in self.nodes]
        return StreamReport(
            name="lab",
            period=MINUTE,
            epoch="k3v9",
            time=NOW,
            series=26,
            health={state: states.count(state) for state in set(states)},
            counts={"messages": 1200, "rejected": 1, "measured": 900, "imputed": 100},
            nodes=self.nodes if nodes else [],
            plugins=self.plugins,
            rejections=self.rejections,
            alarms=self.alarms,
            final_through=NOW - 400 * MINUTE,
        )


def get(url, path, headers=None, method="GET"):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)) as connection:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        response.body = response.read()
        return response


def ask(url, name, **query):
    """The answer about the stream `lab`. `start` and `end` stand for `from` and `to`."""
    names = {"start": "from", "end": "to"}
    query = {names.get(key, key): value for key, value in query.items()}
    response = get(url, f"/api/{name}?{urlencode({'stream': 'lab'} | query)}")
    assert response.status == 200, response.body
    return json.loads(response.body)
