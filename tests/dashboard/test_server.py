import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

import pytest
from structlog.testing import capture_logs

from brokers import HOST, PATIENCE, wait_for
from dashboard_rig import NOW, get
from sensorgate.config import Dashboard
from sensorgate.dashboard import serve, server

DATA = [
    "/api/overview",
    "/api/nodes?stream=lab",
    f"/api/series?stream=lab&node=roof&field=humidity&from={NOW}",
    "/metrics",
]


def statuses(url, headers=None):
    return {get(url, path, headers).status for path in DATA}


def connect(url):
    return socket.create_connection((HOST, urlsplit(url).port), timeout=PATIENCE)


def test_health_follows_the_work(dashboard, probe):
    url = dashboard()
    assert (get(url, "/healthz").status, get(url, "/healthz", method="HEAD").body) == (200, b"")
    probe.advancing = False
    assert get(url, "/healthz").status == 503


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


def test_an_unreadable_token_keeps_the_dashboard_shut(probe, installation, tmp_path):
    settings = Dashboard("127.0.0.1:0", tmp_path / "absent")
    with capture_logs() as logged, closing(serve(settings, probe, installation)) as listener:
        assert "cannot read the dashboard token" in wait_for(lambda: logged)[0]["cause"]
        assert listener.url is None


def test_a_busy_port_is_logged_and_taken_when_free(probe, installation, monkeypatch):
    monkeypatch.setattr(server, "RETRY_SECONDS", 0.01)
    with capture_logs() as logged, socket.create_server((HOST, 0)) as rival:
        settings = Dashboard(f"{HOST}:{rival.getsockname()[1]}")
        with closing(serve(settings, probe, installation)) as listener:
            wait_for(lambda: logged)
            rival.close()
            assert get(wait_for(lambda: listener.url), "/").status == 200
        with closing(serve(settings, probe, installation)) as successor:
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
    code = "import sys, sensorgate.dashboard.metrics; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
