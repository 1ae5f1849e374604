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


def test_coordinates_are_not_nodes(read):
    assert read(f"time,field1,field2,latitude,longitude\n{T0},1,2,52.1,4.3\n")[0][1] == "sensor"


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
        if str(value).endswith("1048576"):
            return f'<c r="{value}"><v>1</v></c>'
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


def test_a_workbook(read, tmp_path):
    day = 46098  # 17 March 2026
    rows = [["time", "node", "t"], [day, 7, 1.234], [day + 10.25 / 24, 7, 0.1 + 0.2]]
    expected = [(T0 - 36900, "7", {"t": 1.234}), (T0, "7", {"t": 0.3})]
    about = [["Exported", day], ["By", "logger"], ["Version", 2]]
    assert read(workbook(tmp_path / "a", about=about, empty=[], data=rows), "a.xlsx") == expected
    two = workbook(tmp_path / "b", north=[rows[0], rows[1], rows[1]], south=rows)
    with pytest.raises(UserError, match="'north', 'south'; give --sheet"):
        read(two, "b.xlsx")
    assert read(two, "b.xlsx", sheet="south") == expected


@pytest.mark.parametrize(
    ("corner", "cause"), [("XFD1048576", "Cell limit"), ("BZ1048576", "over 1,000 MB of memory")]
)
def test_a_small_workbook_with_a_cell_in_a_far_corner_is_refused(read, tmp_path, corner, cause):
    rows = [["time", "node", "t"], [46098, 7, 1.5], [corner]]
    with pytest.raises(UserError, match=f"{cause}.*; delete any stray cells"):
        read(workbook(tmp_path / "a", data=rows), "a.xlsx")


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
