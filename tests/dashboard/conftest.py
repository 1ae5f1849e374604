import os
import shutil
from contextlib import ExitStack, closing

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright

from brokers import PATIENCE, wait_for
from dashboard_rig import StagedProbe, stage_history
from sensorgate.config import Dashboard
from sensorgate.dashboard import Installation, serve

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def probe():
    return StagedProbe()


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard") / "state"
    folder.mkdir()
    site = stage_history(folder)
    return Installation(site.path, lambda: site.config)


@pytest.fixture
def dashboard(probe, installation):
    """Starts a dashboard with these settings and changes of configuration. Gives its address."""
    with ExitStack() as stack:

        def start(changes=None, **settings):
            config = replace(installation.config(), **changes or {})
            changed = installation._replace(config=lambda: config)
            listener = serve(Dashboard(listen="127.0.0.1:0", **settings), probe, changed)
            stack.enter_context(closing(listener))
            return wait_for(lambda: listener.url, "the dashboard to listen")

        yield start


@pytest.fixture
def live(dashboard):
    """The address of a dashboard whose history is off."""
    return dashboard({"history": None})


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text("open-sésame\n", encoding="utf-8")
    return tmp_path / "token"


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    program = program or shutil.which("chromium-browser")
    assert program, "these tests need Chromium; `make test` installs it"
    expect.set_options(timeout=PATIENCE * 1000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as chromium,
    ):
        yield chromium


def watched_tab(browser, **options):
    """Fails on a script's error, a breach of the content policy, or a request beyond loopback."""
    faults = []

    def logged(line):
        if "Content Security Policy" in line.text:
            faults.append(line.text)

    def requested(request):
        if not request.url.removeprefix("blob:").startswith("http://127.0.0.1:"):
            faults.append(request.url)

    with browser.new_context(locale="en-GB", timezone_id="Europe/London", **options) as context:
        context.set_default_timeout(PATIENCE * 1000)
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error.stack))
        tab.on("console", logged)
        tab.on("request", requested)
        yield tab
    assert not faults


@pytest.fixture
def page(browser):
    yield from watched_tab(browser, viewport={"width": 1280, "height": 800})


@pytest.fixture
def phone(browser):
    yield from watched_tab(browser, **PHONE)
