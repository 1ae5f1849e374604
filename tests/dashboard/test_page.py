import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from brokers import HOST
from sensorgate.contracts.exchange import Rejection, Trace

MARKUP = '<img src=x onerror="alert(1)">&amp;#?/ "\'' + "long" * 50


def strokes(page, style):
    """How many separate pieces a part of the plot has."""
    return page.locator(f"#plot path.{style}").get_attribute("d").count("M")


def test_trouble_shows_at_a_glance(page, dashboard):
    page.goto(dashboard())
    expect(page.locator("#verdict")).to_have_text("1 problem")
    for part, text in [
        ("#problems", "The upstream broker is unreachable."),
        ("#flow", "Down for 2 h"),
        ("#flow", "25 MB of 500 MB · oldest 2 h · full in 3 d"),
        ("#streams", "11 online · 1 faulty · 1 offline"),
        (".node >> nth=0", "faulty · drift"),
        ("#plugins", "benched"),
        ("#plugins", "200 ms"),
        ("#plugins", "ZeroDivisionError"),
        ("#rejections", "not JSON"),
    ]:
        expect(page.locator(part)).to_contain_text(text)


def test_the_plot_shows_every_status_and_stays_live(page, dashboard, probe):
    page.goto(dashboard())
    expect(page.locator("#plot .replacements text")).to_have_text("-9999")
    counts = {
        style: strokes(page, style)
        for style in ("raw", "cleaned", "band", "suspects", "gap.missing")
    }
    assert counts == {"raw": 85, "cleaned": 4, "band": 2, "suspects": 1, "gap.missing": 1}
    assert page.locator("#plot path.cleaned").bounding_box()["height"] > 150, (
        "the sentinel flattened the plot"
    )
    probe.series.values[-1] = 20.125
    expect(page.locator("#readout b")).to_have_text("20.125")
    page.locator("#plot").press("ArrowLeft")
    expect(page.locator("#readout")).to_contain_text("suspectstuck")


@pytest.mark.parametrize(
    "values",
    [
        [5],
        [0, 0, 0],
        [None, None],
        [True, False],
        ["on", 3, None, "off"],
        [1e308, -1e308],
        [1e-320, 0],
        [2**70],
    ],
)
def test_any_series_can_be_plotted(page, dashboard, probe, values):
    nothing = [None] * len(values)
    times = [probe.now + 30 * slot for slot in range(len(values))]
    probe.series = Trace(
        times, values, values, nothing, nothing, ["measured"] * len(values), nothing
    )
    page.goto(dashboard())
    expect(page.locator("#readout")).to_contain_text("measured")
    assert "NaN" not in page.locator("#plot").inner_html()


def test_one_node_in_thousands_is_found_and_bookmarked(page, dashboard, probe):
    probe.nodes += [probe.node(f"mote-{number}") for number in range(12, 5000)]
    page.goto(dashboard())
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#pager")).to_contain_text("2 of 209 · 5,001 nodes")
    page.get_by_role("searchbox").fill("4321")
    page.locator(".node", has_text="mote-4321").click()
    expect(page.locator("#series-name")).to_have_text("mote-4321")
    page.locator("#fields").get_by_text("humidity").click()
    page.reload()
    expect(page.locator("#readout")).to_contain_text("measured")
    assert probe.traced[-1] == ("lab", "mote-4321", "humidity", 180)


def test_sensor_text_stays_text_and_fits_a_phone(page, dashboard, probe):
    probe.nodes = [probe.node(MARKUP, "faulty", MARKUP, {MARKUP: (MARKUP, "held")})]
    probe.rejections = [Rejection(probe.now, MARKUP, MARKUP, MARKUP)]
    probe.series.values = [MARKUP] * len(probe.series.times)
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(dashboard())
    for part in ("#readout", "#series-name", "#fields", "#nodes", "#rejections"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 340


def test_the_token_is_asked_for_once(page, dashboard, token_file):
    page.goto(dashboard(token_file=token_file))
    for token, answer in (("wrong", "That token was refused."), ("open-sésame", "faulty · drift")):
        page.locator("#token").fill(token)
        page.get_by_role("button", name="Open").click()
        expect(page.get_by_text(answer)).to_be_visible()
    page.reload()
    expect(page.get_by_text("faulty · drift")).to_be_visible()


def test_it_says_when_the_gateway_is_gone_and_recovers(page, dashboard):
    page.goto(dashboard())
    expect(page.locator("#verdict")).to_have_text("1 problem")
    page.context.set_offline(True)
    expect(page.locator("#verdict")).to_have_text("No answer from the gateway")
    page.context.set_offline(False)
    expect(page.locator("#verdict")).to_have_text("1 problem")


def test_a_page_from_another_origin_reads_nothing(page, dashboard, probe, tmp_path):
    url = dashboard()
    with ThreadingHTTPServer(
        (HOST, 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://{HOST}:{other.server_port}/")
        fetch = "([url, mode]) => fetch(url, {mode}).then(() => 'read', () => 'refused')"
        outcomes = {
            page.evaluate(fetch, [f"{url}api/nodes?stream=lab", mode])
            for mode in ("cors", "no-cors")
        }
        other.shutdown()
    assert (outcomes, probe.node_reports) == ({"refused"}, 0)
