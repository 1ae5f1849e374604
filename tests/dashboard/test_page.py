import functools
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from brokers import HOST
from dashboard_rig import CENTRE, NOW, node, trace_of
from sensorgate.contracts.delivery_report import FleetReport
from sensorgate.contracts.exchange import Rejection

MARKUP = '<img src=x onerror="alert(1)">&amp;#?/ "\'' + "long" * 50
CUT_OFF = """() => [...document.querySelectorAll("main *")].filter((each) => {
    const { overflowX, overflowY } = getComputedStyle(each);
    const hides = overflowX !== "visible" || overflowY !== "visible";
    const overflows = each.scrollWidth > each.clientWidth || each.scrollHeight > each.clientHeight;
    const beyond = each.getBoundingClientRect().right > 390;
    return beyond || (each.innerText && hides && overflows);
}).map((each) => each.outerHTML.slice(0, 80))"""
CONTRAST = """(element) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    const light = (colour) => {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(
            (part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    return ["good", "warn", "bad"].map((style) => {
        element.className = `pill ${style}`;
        const { color, backgroundColor } = getComputedStyle(element);
        const ratio = light(color) / light(backgroundColor);
        return Math.max(ratio, 1 / ratio);
    });
}"""


def says(page, *expectations):
    for part, text in expectations:
        expect(page.locator(part)).to_contain_text(text)


def test_the_first_screen_leads_to_what_is_wrong(page, live):
    page.goto(live)
    says(
        page,
        ("#verdict", "6 need attention"),
        ("#attention", "lab/imputer/guess failed lately: KeyError"),
        ("#attention", "the upstream broker is unreachable"),
        ("#attention", "lab / cellar silent for 30m"),
        ("#attention", "db 1 h behind, with 900 messages waiting"),
        ("#flow", "Down for 2 h"),
        ("#flow", "25 MB of 500 MB · oldest 2 h · full in 3 d"),
        ("#streams", "11 online · 1 faulty · 1 offline"),
    )
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert min(page.locator("#verdict").evaluate(CONTRAST)) >= 4.5
    page.get_by_text("humidity: it has stepped away from its neighbours").click()
    expect(page).to_have_title("humidity · roof · lab · sensorgate")
    says(page, ("#about", "Taken for humidity in % (gauge): its name says so."))
    page.go_back()
    page.get_by_text("too_warm raised").click()
    expect(page).to_have_url(re.compile("node=mote-1&field=temperature&span=43200$"))


def test_a_silent_stream_is_not_well(page, live, probe):
    probe.problems = []
    probe.sinks = []
    probe.plugins = []
    probe.alarms = []
    probe.nodes = [node(name) for name in "abc"]
    page.goto(live)
    says(page, ("#verdict", "All is well"))
    probe.nodes = [node(name, "offline") for name in "abc"]
    says(page, ("#verdict.bad", "1 needs attention"), ("#attention", "all 3 nodes"))


def test_back_and_bookmarks_show_what_they_name(page, live):
    page.goto(live + "#stream=lab")
    expect(page.locator(".node")).to_have_count(13)
    expect(page.locator("#series")).to_be_hidden()
    for name in ("mote-2", "mote-3"):
        page.locator(".node", has_text=name).click()
        expect(page).to_have_title(f"temperature · {name} · lab · sensorgate")
    page.go_back()
    says(page, ("#series-name", "mote-2"))
    for address, message in {
        "stream=attic": "There is no stream “attic”",
        "tab=constructor": "There is no page “constructor”",
        "stream=lab&node=attic": "lab has no node “attic”",
        "stream=lab&node=roof&field=wind": "roof has no field “wind”",
        "stream=lab&node=roof&from=1&to=99": "There are no values in this span",
    }.items():
        page.goto(f"{live}#{address}")
        expect(page.get_by_text(message)).to_be_visible()


def test_a_worker_that_starts_or_hangs_is_named(page, live, probe):
    probe.has_streams = False
    page.goto(live + "#stream=lab&node=roof")
    says(page, ("#page", "Waiting for the worker"))
    probe.series = None
    probe.has_streams = True
    says(page, ("#nodes", "cellar"), ("#plot-note", "does not answer"))


def test_one_node_in_thousands_is_found(page, live, probe):
    probe.nodes += [node(f"mote-{number}") for number in range(12, 5000)]
    page.goto(live + "#stream=lab")
    page.get_by_text("Next").click()
    says(page, ("#pager", "2 of 209 · 5,001 nodes"))
    page.locator("#search").fill("4321 ")
    page.locator("#search").press("Enter")
    says(page, ("#series-name", "mote-4321"))
    page.locator("#search").fill("no such thing")
    says(page, ("#nodes", "No node matches"), ("#readout", "21.5 °C"))


def test_the_timeline_and_rejections_come_from_the_history(page, dashboard):
    page.goto(dashboard() + "#tab=gateway")
    says(page, ("#rejections", "other · 23 Oct 2026"), ("#rejections", "xxx…"))
    page.locator("#tabs").get_by_text("Timeline").click()
    page.get_by_text("Older").click()
    says(page, ("#timeline", "lab / mote-0 silent"))
    page.get_by_text("Alarms").click()
    expect(page.locator("#timeline .row")).to_have_count(2)
    page.get_by_text("too_warm raised").click()
    expect(page.locator("#from")).to_have_value("2026-10-26T01:30")
    page.goto(page.url.partition("#")[0] + "#stream=lab&node=evicted")
    says(page, ("#series-head", "only the history still has it"))


def test_a_centre_lists_its_fleet(phone, dashboard, probe):
    probe.has_streams = False
    probe.fleet = [
        FleetReport("farm/1", "online", NOW, "1.2.3", "5c1f09ae"),
        FleetReport(MARKUP, "silent", NOW - 7200, MARKUP, backlog=1200, problems=[MARKUP]),
    ]
    phone.goto(dashboard(CENTRE))
    says(phone, ("#fleet tbody tr >> nth=0", "silent2 h ago1,200"), ("#fleet .remark", MARKUP))
    assert not phone.evaluate(CUT_OFF)


def test_sensor_text_stays_text_and_whole_on_a_phone(phone, live, probe):
    fields = {f"{MARKUP}{number}": (MARKUP, "held") for number in range(13)}
    probe.nodes = [node(MARKUP, "faulty", MARKUP, fields, {f"{MARKUP}12": MARKUP})]
    probe.rejections = [Rejection(NOW, MARKUP, MARKUP, MARKUP)]
    probe.series = trace_of([MARKUP] * 9)
    phone.goto(live)
    for link, part in (("#attention .row >> nth=2", "#readout"), ("text=Gateway", "#rejections")):
        phone.locator(link).first.click()
        says(phone, (part, MARKUP))
        assert phone.locator("main img").count() == 0
        assert not phone.evaluate(CUT_OFF)


def test_signing_in_and_out(page, dashboard, token_file):
    page.goto(dashboard({"history": None}, token_file=token_file))
    for token, answer in (("wrong", "That token was refused."), ("open-sésame", "Down for 2 h")):
        page.locator("#token").fill(token)
        page.get_by_role("button", name="Open").click()
        expect(page.get_by_text(answer)).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("#token")).to_be_visible()
    assert page.evaluate("() => localStorage.length") == 0


def test_a_gateway_that_is_gone_is_in_sight_and_ages_grow(phone, live):
    phone.goto(live + "#stream=lab")
    age = phone.locator(".node .ago").last
    age.scroll_into_view_if_needed()
    phone.context.set_offline(True)
    expect(phone.locator("#gone")).to_be_in_viewport()
    expect(age).not_to_have_text(age.inner_text())
    phone.context.set_offline(False)
    expect(phone.locator("#gone")).to_be_hidden()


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
