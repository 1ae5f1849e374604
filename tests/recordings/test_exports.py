"""Tables as particular loggers and programs write them."""

import random
import zipfile
from itertools import accumulate

import pytest

from sensorgate.config import StreamConfig
from sensorgate.contracts.errors import UserError
from sensorgate.tables.layout import TableOptions
from sensorgate.tables.period import find_rhythm
from sensorgate.tools.recordings.recording import open_recording
from sensorgate.tools.recordings.settings import Settings

T0 = 1773742500  # 2026-03-17T10:15:00Z
BUOY = """\
#YY  MM DD hh mm WDIR WSPD  ATMP  VIS
#yr  mo dy hr mn degT m/s   degC  nmi
2026 03 17 10 25 120  5.0    MM   MM
2026 03 17 10 15  90 11.5  -2.5   MM
"""
CONSOLE = """\
                  Temp     Hi    Low   Out   Wind
  Date    Time     Out   Temp   Temp   Hum    Dir
-------------------------------------------------
 3/17/26 10:15a   45.1   45.3   45.0    88    NNW
 3/17/26  1:15p   46.0   46.2   45.1   ---      N
 3/17/26  4:15p   44.0          43.1   100      N
"""


def lines(header, rows):
    return "\n".join([header, *rows, ""])


def levels(rows):
    """The values of each series, to the nearest whole number."""
    found = {}
    for _, node, fields in rows:
        for name, value in fields.items():
            found.setdefault((node, name), set()).add(round(value))
    return found


def test_a_buoy(read):
    assert read(BUOY) == [
        (T0, "sensor", {"WDIR": 90, "WSPD": 11.5, "ATMP": -2.5}),
        (T0 + 600, "sensor", {"WDIR": 120, "WSPD": 5.0}),
    ]


def test_a_console_with_two_header_lines(read):
    first, second, third = read(CONSOLE)
    fields = {"Temp Out": 45.1, "Hi Temp": 45.3, "Low Temp": 45, "Out Hum": 88, "Wind Dir": "NNW"}
    assert first == (T0, "sensor", fields)
    assert second[0] == T0 + 3 * 3600
    assert third[2] == {"Temp Out": 44.0, "Low Temp": 43.1, "Out Hum": 100, "Wind Dir": "N"}
    tabs = "\t\tTemp\tHi\tLow\nDate\tTime\tOut\tTemp\tTemp\n3/17/26\t10:15 a\t45.1\t45.3\t45.0\n"
    assert read(tabs, columns="fields") == [(T0, "sensor", dict(list(fields.items())[:3]))]


def test_a_short_row_between_single_spaces_is_refused(read):
    with pytest.raises(UserError, match="line 3: it has 3 cells"):
        read("time node t rh\n2026-03-17 10:15 a 21.5 40\n2026-03-17 10:16 a 41\n")


def test_a_repeated_name_is_numbered(read):
    rows = read(f"time,node,P,P,P 2\n{T0},a,1,2,3\n")
    assert rows == [(T0, "a", {"P": 1, "P 3": 2, "P 2": 3})]


@pytest.mark.parametrize("separator", [",", " "])
def test_row_names_with_no_heading(read, separator):
    rows = (f'"{step + 1}","2026-03-17 10:{15 + step}:00",21.5,700' for step in range(3))
    content = lines('"date","Temperature","CO2"', rows).replace(",", separator)
    assert read(content)[0] == (T0, "sensor", {"Temperature": 21.5, "CO2": 700})


def test_unquoted_decimal_commas_are_not_taken_for_row_names(read):
    with pytest.raises(UserError, match="4 cells and the header has 3"):
        read(lines("id,time,t", (f"{step},{T0 + step},21,5" for step in range(3))))


def test_two_unicode_forms_name_one_node(read):
    rows = read(f"time,node,t\n{T0},k\u00fcche,1\n{T0 + 60},ku\u0308che,2\n")
    assert {node for _, node, _ in rows} == {"küche"}


@pytest.mark.parametrize(("lag", "count"), [(0, 8), (7, 8), (7, 2100)])
@pytest.mark.parametrize("value", ["_value,_field", "value,field"])
def test_series_that_differ_in_a_tag(read, lag, count, value):
    rows = (
        f"{at},{T0 + 600 * step + lag * at},{level + step % 3 / 10},t,esp1,{shelf}"
        for at, (shelf, level) in enumerate((("freezer", -18), ("kitchen", 21), ("boiler", 60)))
        for step in range(count)
    )
    assert levels(read(lines(f"table,_time,{value},device_id,shelf", rows))) == {
        ("esp1:freezer", "t"): {-18},
        ("esp1:kitchen", "t"): {21},
        ("esp1:boiler", "t"): {60},
    }


@pytest.mark.parametrize(("name", "lag"), [("depth", 0), ("depth", 20), ("z", 0)])
@pytest.mark.parametrize("options", [{}, {"node_column": "site,{}"}])
def test_series_that_differ_in_depth(read, name, lag, options):
    rows = (
        f"{T0 + 600 * step + lag * at},lake,{depth},{18 - 6 * at + step / 100}"
        for step in range(20)
        for at, depth in enumerate((0.5, 2, 10))
    )
    given = {key: value.format(name) for key, value in options.items()}
    assert levels(read(lines(f"time,site,{name},t", rows), **given)) == {
        (f"lake:{name}=0.5", "t"): {18},
        (f"lake:{name}=2", "t"): {12},
        (f"lake:{name}=10", "t"): {6},
    }


@pytest.mark.parametrize("header", ["time,node,shelf,t", "time,node,unit,value"])
def test_sensors_that_take_turns_under_one_name(read, header):
    rows = (
        f"{T0 + 600 * step + level},a,{tag},{level + step / 100}"
        for step in range(9)
        for tag, level in (("C", 20), ("F", 50))
    )
    found = levels(read(lines(header, rows)))
    assert {node: each for (node, _), each in found.items()} == {"a:C": {20}, "a:F": {50}}


def test_rooms_that_report_on_change(read):
    rng = random.Random(0)
    rooms = rng.choices(["hall,20", "shed,5"], k=40)
    rows = (f"{T0 + rng.randrange(9999)},a,t,{room}" for room in rooms)
    found = levels(read(lines("time,node,field,room,value", rows)))
    assert found == {("a:hall", "t"): {20}, ("a:shed", "t"): {5}}


def test_a_weekday_or_a_switch_is_no_tag(read):
    days = (f"{T0 + 86400 * day},a,{'mtwhfsu'[day % 7]},{day / 10}" for day in range(70))
    timer = (f"{T0 + 600 * step},a,{('off,0', 'on,900')[step % 2]}" for step in range(70))
    for rows in (days, timer):
        assert {node for _, node, _ in read(lines("time,node,x,y", rows))} == {"a"}


def test_coordinates_are_not_nodes(read):
    assert read(f"time,field1,field2,latitude,longitude\n{T0},1,2,52.1,4.3\n")[0][1] == "sensor"


def test_series_that_need_two_tags(read):
    rows = (
        f"{T0 + 600 * step},farm,{plot},{depth},{depth + (plot == 'east') + step / 100}"
        for step in range(20)
        for plot in ("east", "west")
        for depth in (10, 30)
    )
    found = levels(read(lines("time,site,plot,depth,moisture", rows)))
    assert sorted(map(sorted, found.values())) == [[10], [11], [30], [31]]


def test_a_depth_that_never_repeats_stops_the_reading(read):
    rng = random.Random(0)
    rows = (
        f"{T0 + 600 * step},lake,{depth + rng.random():.3f},{20 - depth}.{step}"
        for step in range(20)
        for depth in (1, 5)
    )
    with pytest.raises(UserError, match=r"differ in 'depth'.*--node-column 'site,depth'"):
        read(lines("time,site,depth,t", rows))


@pytest.mark.parametrize("seed", range(10))
def test_flags_and_readings_are_not_taken_for_tags(read, seed):
    rng = random.Random(seed)
    share = rng.choice((0.03, 0.2, 0.5))
    flagged = (
        f"{T0 + 60 * step},a,t,{rng.random():.2f},{'bad' if rng.random() < share else 'good'}"
        for step in range(300)
    )
    assert set(levels(read(lines("time,node,field,value,flag", flagged)))) == {("a", "t")}
    # Four readings in each minute of a clock that shows no seconds.
    coarse = (
        f"{T0 + 60 * (step // 4)},a,{rng.gauss(20, 1):.1f},{rng.randrange(40, 43)}"
        for step in range(300)
    )
    assert {node for _, node, _ in read(lines("time,node,t,rh", coarse))} == {"a"}


def stream_of(path, config=None) -> StreamConfig:
    with open_recording(path, Settings(config), TableOptions()) as recording:
        return next(iter(recording.config.streams.values()))


@pytest.mark.parametrize(
    ("header", "row", "node", "field"),
    [
        ("time,node,t (degF),rh", "{},a,70,40", "a", "t (degF)"),
        ("time,node,t,rh\nUTC,,°F,%", "{},a,70,40", "a", "t"),
        ("time,node,t,rh", "{},a,70 °F,40", "a", "t"),
        ("time,node,field,value,unit", "{},a,t,70,degF", "a", "t"),
        ("time,node,value,unit", "{},a,70,degF", "a", "value"),
        ('time,node,"t, °F (S/N: 1)",rh', "{},a,70,40", "a", "t, °F (S/N: 1)"),
        ("time,hall [°F],shed [°F]", "{},70,40", "hall [°F]", "value"),
    ],
)
def test_a_unit_reaches_the_settings(write, header, row, node, field):
    path = write(lines(header, map(row.format, (T0, T0 + 60))))
    assert stream_of(path).field(node, field).unit == "°F"
    config = write("streams: {s: {topics: ['#'], period: 1m, fields: {'*': {unit: K}}}}", "c.yaml")
    assert stream_of(path, config).field(node, field).unit == "K"


def workbook(path, **sheets):
    """The least that is an .xlsx file. A number above 40,000 is a date."""

    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f'<c s="{int(value > 40_000)}"><v>{value}</v></c>'

    def relation(name):
        kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet"
        return f'<Relationship Id="{name}" Type="{kind}" Target="worksheets/{name}.xml"/>'

    listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
    styles = '<cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs>'
    main = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    root = f'<Relationship Id="a" Type="{main}/officeDocument" Target="xl/workbook.xml"/>'
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        book.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{main}"><sheets>{listed}</sheets></workbook>'
        )
        book.writestr("xl/styles.xml", f"<styleSheet>{styles}</styleSheet>")
        relations = "".join(map(relation, sheets))
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{relations}</Relationships>")
        for name, rows in sheets.items():
            body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            sheet = f"<worksheet><sheetData>{body}</sheetData></worksheet>"
            book.writestr(f"xl/worksheets/{name}.xml", sheet)
    return path.read_bytes()


def test_a_workbook(read, tmp_path, monkeypatch):
    day = 46098  # 17 March 2026
    rows = [["time", "node", "t"], [day, 7, 1.234], [day + 10.25 / 24, 7, 0.1 + 0.2]]
    expected = [(T0 - 36900, "7", {"t": 1.234}), (T0, "7", {"t": 0.3})]
    about = [["Exported", day], ["By", "logger"], ["Version", 2]]
    assert read(workbook(tmp_path / "a", about=about, data=rows), "a.xlsx") == expected
    two = workbook(tmp_path / "b", north=[rows[0], rows[1], rows[1]], south=rows)
    with pytest.raises(UserError, match="'north', 'south'; give --sheet"):
        read(two, "b.xlsx")
    assert read(two, "b.xlsx", sheet="south") == expected
    monkeypatch.setattr("sensorgate.tables.sources.MAX_WORKBOOK", 100)
    with pytest.raises(UserError, match="unpacks to over 100 bytes"):
        read(two, "b.xlsx")


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("steps", "period"),
    [
        ([898.4 * wakes for wakes in (1, 1, 1, 2, 3, 4, 4, 8, 12, 20, 40, 60)], 900),
        ([5400] * 42 + [7200] * 4 + [10800] * 3 + [6000], 5400),
        ([600] * 17 + [130, 470, 300], 600),
    ],
)
def test_the_period_is_one_that_the_logger_used(seed, steps, period):
    times = accumulate(map(round, random.Random(seed).choices(steps, k=80)))
    assert find_rhythm((time, "a", "") for time in times).period == period
