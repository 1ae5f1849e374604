import json
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families
from structlog.testing import capture_logs

from brokers import HOST, PATIENCE, wait_for
from sensorgate.config import Dashboard
from sensorgate.dashboard import serve, server

DATA = [
    "/api/overview",
    "/api/nodes?stream=lab",
    "/api/trace?stream=lab&node=roof&field=humidity",
    "/metrics",
]


def get(url, path, headers=None, method="GET"):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)) as connection:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        response.body = response.read()
        return response


def statuses(url, headers=None):
    return {get(url, path, headers).status for path in DATA}


def nodes(url, **query):
    return json.loads(get(url, "/api/nodes?" + urlencode({"stream": "lab", **query})).body)


def connect(url):
    return socket.create_connection((HOST, urlsplit(url).port), timeout=PATIENCE)


def samples(url):
    families = text_string_to_metric_families(get(url, "/metrics").body.decode())
    found = [
        sample
        for family in families
        for sample in family.samples
        if sample.name.startswith("sensorgate_")
    ]
    named = {
        (sample.name.removeprefix("sensorgate_"), *sample.labels.values()): sample.value
        for sample in found
    }
    assert len(named) == len(found)
    return named


def test_health_follows_the_work(dashboard, probe):
    url = dashboard()
    assert (get(url, "/healthz").status, get(url, "/healthz", method="HEAD").body) == (200, b"")
    probe.advancing = False
    assert get(url, "/healthz").status == 503


def test_metrics_say_what_the_report_says(dashboard):
    found = samples(dashboard())
    assert found["received_total",] == 1200
    assert found["connected", "upstream"] == 0
    assert found["outbox_until_full_seconds",] == 3 * 86400
    assert found["stream_nodes", "faulty", "lab"] == 1
    assert found["stream_values_total", "imputed", "lab"] == 100
    assert found["stream_values_total", "replaced", "lab"] == 0
    assert found["plugin_failures_total", "imputer", "guess", "lab"] == 3


def test_sensors_cannot_add_metrics(dashboard, probe):
    url = dashboard()
    before = samples(url)
    probe.nodes += [probe.node(f'new"}} {number}\n') for number in range(1000)]
    assert samples(url).keys() == before.keys()


def test_nodes_come_in_pages_with_the_troubled_first(dashboard, probe):
    probe.nodes += [probe.node(f"mote-{number}") for number in range(12, 5000)]
    url = dashboard()
    first = nodes(url, node="mote-4000")
    assert [card["name"] for card in first["cards"]] == [
        "roof",
        "cellar",
        *(f"mote-{n}" for n in range(1, 23)),
    ]
    assert (first["matches"], first["pages"], first["chosen"]["name"]) == (5001, 209, "mote-4000")
    assert nodes(url, page=999)["cards"][-1]["name"] == "mote-4999"
    assert nodes(url, search="MOTE-499")["matches"] == 11
    assert [card["name"] for card in nodes(url, state="offline")["cards"]] == ["cellar"]


def test_viewers_share_the_costly_report(dashboard, probe, monkeypatch):
    monkeypatch.setattr("sensorgate.dashboard.site.monotonic", lambda: 1.0)
    url = dashboard()
    for _ in range(5):
        nodes(url)
    assert probe.node_reports == 1


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/../site.py", 404),
        ("/api/nodes?stream=other", 404),
        ("/api/nodes?stream=lab&page=-1", 400),
        ("/api/trace?stream=lab&node=%ff&field=humidity", 404),
        ("/api/trace?slots=" + "9" * 5000, 400),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_addresses_are_refused(dashboard, path, status):
    assert get(dashboard(), path).status == status


def test_a_trace_has_a_limit(dashboard, probe):
    get(dashboard(), "/api/trace?stream=lab&node=roof&field=humidity&slots=1000000")
    assert probe.traced == [("lab", "roof", "humidity", 2000)]


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE", "OPTIONS"])
def test_it_only_reads(dashboard, method):
    assert get(dashboard(), "/api/overview", method=method).status == 501


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9000", 200),
        ("[::1]:8780", 200),
        ("pi.example", 200),
        ("rebound.example:8780", 403),
        ("127.0.0.1.rebound.example", 403),
        ("[", 403),
    ],
)
def test_with_no_token_only_known_host_names_are_served(dashboard, host, status):
    assert statuses(dashboard(hosts=("Pi.example",)), {"Host": host}) == {status}


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://other.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}],
)
def test_other_origins_are_refused(dashboard, headers):
    assert statuses(dashboard(), headers) == {403}


def test_a_token_guards_all_data(dashboard, token_file):
    url = dashboard(token_file=token_file)
    for wrong in ({}, {"Authorization": "Bearer "}, {"Authorization": "Bearer open"}):
        assert statuses(url, wrong) == {401}
    assert statuses(
        url, {"Authorization": "Bearer open-sésame".encode(), "Host": "pi.example"}
    ) == {200}
    assert get(url, "/healthz").body == b"ok\n"


def test_an_unreadable_token_keeps_the_dashboard_shut(probe, tmp_path):
    with (
        capture_logs() as logged,
        closing(serve(Dashboard("127.0.0.1:0", tmp_path / "absent"), probe)) as listener,
    ):
        assert "cannot read the dashboard token" in wait_for(lambda: logged)[0]["cause"]
        assert listener.url is None


def test_a_busy_port_is_logged_and_taken_when_free(probe, monkeypatch):
    monkeypatch.setattr(server, "RETRY_SECONDS", 0.01)
    with capture_logs() as logged, socket.create_server((HOST, 0)) as rival:
        settings = Dashboard(f"{HOST}:{rival.getsockname()[1]}")
        with closing(serve(settings, probe)) as listener:
            wait_for(lambda: logged)
            rival.close()
            assert get(wait_for(lambda: listener.url), "/").status == 200
        with closing(serve(settings, probe)) as successor:
            assert get(wait_for(lambda: successor.url), "/").status == 200
    assert [line["log_level"] for line in logged] == ["warning", "info", "info"]


def test_a_huge_request_is_refused(dashboard):
    with connect(dashboard()) as client:
        client.sendall(b"GET / HTTP/1.1\r\nCookie: ".ljust(server.MAX_REQUEST_BYTES + 1, b"x"))
        assert client.recv(100).startswith(b"HTTP/1.0 431")


def test_a_trickling_client_is_dropped(dashboard, monkeypatch):
    monkeypatch.setattr(server, "REQUEST_SECONDS", 0.2)

    def dropped():
        with suppress(OSError):
            client.sendall(b"x")
            return False
        return True

    with connect(dashboard()) as client:
        assert wait_for(dropped)


def test_threads_are_bounded(dashboard, monkeypatch):
    monkeypatch.setattr(server, "REQUEST_SECONDS", PATIENCE)
    url = dashboard()
    threads = threading.active_count()
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(url)) for _ in range(server.MAX_THREADS + 3)]
        assert clients[-1].recv(100).startswith(b"HTTP/1.0 503")
        assert threading.active_count() <= threads + server.MAX_THREADS
    assert wait_for(lambda: get(url, "/healthz").status == 200)


def test_it_imports_no_numpy():
    code = "import sys, sensorgate.dashboard, sensorgate.dashboard.metrics; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
