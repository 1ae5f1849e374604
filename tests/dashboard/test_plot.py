import csv
import json
import shlex
import subprocess
from urllib.parse import parse_qsl

import pytest
from playwright.sync_api import expect

from brokers import wait_for
from dashboard_rig import (
    CLOCKS_GO_BACK,
    DAY,
    ERROR_CODE,
    FIRST,
    HOUR,
    MINUTE,
    NOW,
    OUTAGE,
    PEAK,
    node,
    temperature,
    trace_of,
)
from sensorgate.contracts.times import parse_time

ROOF = "#stream=lab&node=roof&field=temperature"
WHOLE = f"{ROOF}&from={FIRST - HOUR}&to={NOW - HOUR}"
RIBBON = """(share) => {
    const canvas = document.querySelector("#plot canvas");
    const frame = canvas.getBoundingClientRect();
    const { left, width, bottom } = document.querySelector(".u-over").getBoundingClientRect();
    const place = [left + share * width - frame.left, bottom + 10 - frame.top];
    const [x, y] = place.map((pixels) => pixels * devicePixelRatio);
    return [...canvas.getContext("2d").getImageData(x, y, 1, 1).data];
}"""


def plotted(page, address=None):
    if address:
        page.goto(address)
    expect(page.locator("#plot")).to_have_attribute("aria-busy", "false")


def span(page):
    """The address's `from` and `to`."""
    view = dict(parse_qsl(page.evaluate("() => location.hash.slice(1)")))
    return float(view["from"]), float(view["to"])


def share(page, time):
    start, end = span(page)
    return (time - start) / (end - start)


def place(page, time):
    page.locator("#plot").scroll_into_view_if_needed()
    box = page.locator(".u-over").bounding_box()
    return box["x"] + share(page, time) * box["width"], box["y"] + box["height"] / 2


def shows(page, start, end):
    """To a few pixels."""
    wanted = pytest.approx((start, end), abs=(end - start) / 25, rel=0)
    wait_for(lambda: span(page) == wanted, lambda: f"{span(page)} to be {wanted}")
    page.evaluate("() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")


def drag(page, start, end):
    page.mouse.move(*place(page, start))
    page.mouse.down()
    page.mouse.move(*place(page, end), steps=2)
    page.mouse.up()


def test_the_past_is_explored_by_mouse_keys_and_dates(page, dashboard):
    plotted(page, dashboard() + WHOLE)
    good, silent = (page.evaluate(RIBBON, share(page, at)) for at in (PEAK, sum(OUTAGE) / 2))
    assert good[3] == 255
    assert silent[3] < 128
    page.mouse.move(*place(page, PEAK + HOUR / 2))
    expect(page.locator("#readout")).to_contain_text("alarm: too_warm")
    expect(page.locator("#readout")).to_contain_text("note: tarring")

    drag(page, PEAK - 8 * HOUR, PEAK)
    shows(page, PEAK - 8 * HOUR, PEAK)
    page.keyboard.down("Shift")
    drag(page, PEAK - 6 * HOUR, PEAK - 2 * HOUR)
    page.keyboard.up("Shift")
    shows(page, PEAK - 12 * HOUR, PEAK - 4 * HOUR)
    page.keyboard.press("-")
    shows(page, PEAK - 16 * HOUR, PEAK)
    plotted(page)
    page.keyboard.press("p")
    expect(page.locator("#readout")).to_contain_text("90% likely between 19 and 21")
    page.mouse.move(*place(page, PEAK - 8 * HOUR))
    page.keyboard.down("Control")
    page.mouse.wheel(0, -300)
    page.keyboard.up("Control")
    shows(page, PEAK - 12 * HOUR, PEAK - 4 * HOUR)
    page.keyboard.press("End")
    expect(page.get_by_role("button", name="Now")).to_be_disabled()

    page.locator("#from").fill("2026-10-24T09:00")
    page.locator("#to").fill("2026-10-24T09:01")
    page.get_by_role("button", name="Show").click()
    shows(page, parse_time("2026-10-24T08:00Z"), parse_time("2026-10-24T08:01Z"))


def test_a_finger_finds_a_flag_and_pans_and_pinches(phone, dashboard):
    plotted(phone, dashboard() + WHOLE)
    x, y = place(phone, ERROR_CODE)
    phone.touchscreen.tap(x + 15, y)
    expect(phone.locator("#readout")).to_contain_text("an error code · the sensor sent -127")
    session = phone.context.new_cdp_session(phone)

    def touch(before, after):
        for kind, times in (("touchStart", before), ("touchMove", after), ("touchEnd", [])):
            points = [dict(zip("xy", place(phone, time), strict=True)) for time in times]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    start, end = span(phone)
    middle = (start + end) / 2
    touch([middle - DAY / 2, middle + DAY / 2], [middle - DAY, middle + DAY])
    shows(phone, middle - 18 * HOUR, middle + 18 * HOUR)
    touch([middle], [middle + 12 * HOUR])
    shows(phone, middle - 30 * HOUR, middle + 6 * HOUR)


def test_the_day_on_which_the_clocks_go_back(page, dashboard):
    page.goto(dashboard() + ROOF)
    expect(page.locator("#calendar [title*='24 Oct 2026 · 75% of 1,440']")).to_be_visible()
    page.locator("#calendar [title*='25 Oct 2026 · 100% of 1,500 slots']").click()
    shows(page, CLOCKS_GO_BACK - 2 * HOUR, CLOCKS_GO_BACK + 23 * HOUR)
    plotted(page)
    for offset, zone in ((-HOUR / 2, "BST"), (HOUR / 2, "GMT")):
        page.mouse.move(*place(page, CLOCKS_GO_BACK + offset))
        expect(page.locator("#readout")).to_contain_text("25 Oct 2026, 01:")
        expect(page.locator("#readout")).to_contain_text(zone)


def test_series_are_compared_and_downloaded(page, dashboard):
    plotted(page, dashboard() + WHOLE)
    page.get_by_text("+ Neighbours").click()
    expect(page.locator("#readout li")).to_have_count(5)
    page.go_back()
    page.locator("#find").fill("mote-1 temp")
    page.get_by_text("+ lab / mote-1 / temperature").click()
    expect(page.locator("#readout li").last).to_contain_text("18.5 °C")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    roof = {parse_time(row["time"]): float(row["value"]) for row in rows if row["node"] == "roof"}
    times = range(int(FIRST), int(NOW - HOUR) + 1, MINUTE)
    assert roof == {time: temperature(time) for time in times if not OUTAGE[0] <= time < OUTAGE[1]}
    assert len(rows) == len(roof) + 7 * 60 + 1


def test_the_annotate_command_means_what_is_shown(page, live, probe, installation):
    name = "it's $(echo a) `b`\n\x1b!"
    probe.nodes = [node(name)]
    page.goto(f"{live}#stream=lab&from={NOW - HOUR}&to={NOW}")
    page.locator(".node").click()
    page.get_by_role("button", name="Annotate this span").click()
    expect(page.locator("#command")).to_contain_text("annotate")
    script = "printf '%s\\0' " + page.locator("#command").inner_text()
    words = subprocess.check_output(["bash", "-c", script], text=True).split("\0")[:-1]
    assert words == shlex.split(
        f"sudo sensorgate annotate add bad -c {installation.path} --stream lab"
        f" --node {shlex.quote(name)} --field temperature"
        " --from 2026-10-26T11:00:00Z --to 2026-10-26T12:00:00Z -m 'what happened'"
    )


def test_any_series_can_be_plotted_and_stays_live(page, live, probe):
    page.goto(f"{live}{ROOF}&span=300")
    for values in (
        [5],
        [0, 0, 0],
        [True, False],
        ["on", 3, None, "off"],
        [1e308, -1e308],
        [0, 1e-320],
        [2**60, 2**60 + 1, 7],
        [None, None],
    ):
        probe.series = trace_of(values)
        last = json.dumps(values[-1]).strip('"').replace("null", "–")
        expect(page.locator("#readout b")).to_contain_text(last)
