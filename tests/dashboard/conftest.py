import math
import os
import shutil
import time
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect, sync_playwright

from brokers import PATIENCE, wait_for
from sensorgate.config import Dashboard
from sensorgate.contracts.exchange import NodeReport, PluginReport, Rejection, StreamReport, Trace
from sensorgate.contracts.reports import (
    COUNTERS,
    BacklogReport,
    ConnectionReport,
    GatewayReport,
    WorkerReport,
)
from sensorgate.dashboard import serve


class StagedProbe:
    """A gateway in trouble: its upstream is down, a plugin is benched, and one series shows every status."""

    def __init__(self):
        self.now = time.time()
        self.advancing = True
        self.node_reports = 0
        self.nodes = [self.node(f"mote-{number}") for number in range(1, 12)]
        self.nodes += [
            self.node("cellar", "offline", "silent for 30m"),
            self.node("roof", "faulty", "drift"),
        ]
        self.rejections = [Rejection(self.now, "sensors/mote-2", '{"temperature": ', "not JSON")]
        self.plugins = [
            PluginReport("lab/outlier/spike", "outlier", "spike", 100, 0.05, 0.002),
            PluginReport(
                "lab/imputer/guess", "imputer", "guess", 9, 1.8, 0.9, 3, True, "ZeroDivisionError"
            ),
        ]
        self.traced = []
        self.series = self._wave()

    def node(self, name, state="online", reason=None, fields=None):
        fields = fields or {"temperature": (21.5, "measured"), "humidity": (40.25, "imputed")}
        return NodeReport(name, state, reason, self.now - 20, fields)

    def report(self, nodes):
        self.node_reports += nodes
        states = [node.state for node in self.nodes]
        health = {state: states.count(state) for state in set(states)}
        counts = {"messages": 1200, "rejected": 1, "measured": 900, "imputed": 100}
        listed = self.nodes if nodes else []
        stream = StreamReport(
            "lab", 30, "k3v9", self.now, 26, health, counts, listed, self.plugins, self.rejections
        )
        return GatewayReport(
            version="1.2.3",
            prefix="sensorgate",
            time=self.now,
            uptime=86400,
            advancing=self.advancing,
            source="live",
            problems=["The upstream broker is unreachable."],
            connections=[
                ConnectionReport("source", "mqtt://localhost:1883", True, self.now - 86400),
                ConnectionReport(
                    "upstream",
                    "mqtts://example.com",
                    False,
                    self.now - 7200,
                    None,
                    "timed out",
                    5000,
                ),
            ],
            backlog=BacklogReport(5000, 25_000_000, 500_000_000, 7200, 3 * 86400),
            worker=WorkerReport("running", 1, 60_000_000),
            counters=dict.fromkeys(COUNTERS, 0) | {"received": 1200},
            streams=[stream],
        )

    def trace(self, stream, node, field, slots):
        self.traced.append((stream, node, field, slots))
        return (
            self.series
            if any(known.name == node and field in known.fields for known in self.nodes)
            else None
        )

    def _wave(self):
        rows = []
        for slot in range(100):
            value = round(20 + math.sin(slot / 9), 2)
            row = (value, value, None, None, "measured", None)
            if 20 <= slot < 30:
                row = (value, None, value - 0.2, value + 0.2, "imputed", None)
            elif slot == 50:
                row = (value, -9999, value - 0.1, value + 0.1, "replaced", "sentinel")
            elif 60 <= slot < 65:
                row = (None, None, None, None, "missing", None)
            elif slot == 98:
                row = (value, value, None, None, "suspect", "stuck")
            rows.append((self.now - 30 * (99 - slot), *row))
        return Trace(*map(list, zip(*rows, strict=True)))


@pytest.fixture
def probe():
    return StagedProbe()


@pytest.fixture
def dashboard(probe):
    """Starts a dashboard with the given settings, and gives its address."""
    with ExitStack() as stack:

        def start(**settings):
            listener = stack.enter_context(
                closing(serve(Dashboard(listen="127.0.0.1:0", **settings), probe))
            )
            return wait_for(lambda: listener.url, "the dashboard to listen")

        yield start


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text("open-sésame\n", encoding="utf-8")
    return tmp_path / "token"


@pytest.fixture(scope="module")
def browser():
    program = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    )
    assert program, "these tests need Chromium; `make test` installs it"
    expect.set_options(timeout=PATIENCE * 1000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as chromium,
    ):
        yield chromium


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the content policy, or a request that leaves loopback."""
    faults = []
    with browser.new_context(locale="en-GB", timezone_id="UTC", reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE * 1000)
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error.message))
        suspicious = ("Content Security Policy", "attribute", "is not a", "Cannot read")
        tab.on(
            "console",
            lambda line: any(text in line.text for text in suspicious) and faults.append(line.text),
        )
        tab.on(
            "request",
            lambda request: (
                request.url.startswith("http://127.0.0.1:") or faults.append(request.url)
            ),
        )
        yield tab
    assert not faults
