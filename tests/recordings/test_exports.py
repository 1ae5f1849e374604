"""Tables as particular loggers and programs write them."""

import random
import zipfile
from itertools import accumulate
from pathlib import Path
from zoneinfo import ZoneInfo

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
 3/17/26  4:15p   44.0    ---   43.1   100      N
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


def test_an_upper_header_line_with_as_many_words_as_there_are_columns(read):
    content = """\
                  Temp     Hi  In Air
  Date    Time     Out   Temp    Temp
 3/17/26 10:15a   45.1   45.3    68.0
"""
    fields = {"Temp Out": 45.1, "Hi Temp": 45.3, "In Air Temp": 68}
    assert read(content, columns="fields") == [(T0, "sensor", fields)]


EXPORTS = {
    "a logger with units, statistics and the time of a peak": (
        '"TOA5","Ridge","CR1000"\n"TIMESTAMP","RECORD","T_Max","T_TMx"\n"TS","RN","Deg C",""\n'
        '"","","Max","TMx"\n"2026-03-17 10:15:00",1,2.5,"2026-03-17 10:11:20"\n'
        '"2026-03-17 10:30:00",2,2.6,"2026-03-17 10:29:00"',
        ("sensor", {"T_Max": 2.5}),
    ),
    "a logger with a column of events": (
        '"Plot Title: creek"\n"#","Date Time, GMT-05:00","Temp, °F","Stopped"\n'
        "1,03/17/26 05:15:00 AM,36.5,\n2,03/17/26 05:16:07 AM,,Logged",
        ("sensor", {"Temp, °F": 36.5}),
    ),
    "a serial number on the first row alone": (
        "Time,Celsius,Humidity,Serial Number\n2026-03-17 10:10:00,2.4,40,010023456\n"
        "2026-03-17 10:15:00,2.5,41\n2026-03-17 10:20:00,2.6,42",
        ("sensor", {"Celsius": 2.5, "Humidity": 41}),
    ),
    "an id for each row": (
        lines("id,value,created_at", (f"0F{at}X,2.5,{T0 + 60 * at}" for at in range(30))),
        ("sensor", {"value": 2.5}),
    ),
    "times under an unknown name": (
        "STATIONS_ID;MESS_DATUM;TT\n 44;202603171015; 2.5\n 44;202603171025; 2.6",
        ("44", {"TT": 2.5}),
    ),
    "a time of day with no colon": (
        "Stn Id,Date,Hour,t\n6,3/17/2026,1015,2.5\n6,3/17/2026,2400,2.6",
        ("6", {"t": 2.5}),
    ),
    "a time of day with dots": (
        "Date;Time;T;RH;;\n17/03/2026;09.00.00;2,4;40;;\n17/03/2026;10.15.00;2,5;41;;",
        ("sensor", {"T": 2.5, "RH": 41}),
    ),
    "the time again in parts": (
        "Station,Date/Time,Year,Month,Day,Time (LST),t\nx,2026-03-17 10:15,2026,03,17,10:15,2.5",
        ("x", {"t": 2.5}),
    ),
    "a start and an end": (
        "TIMESTAMP_START,TIMESTAMP_END,TA,RH,FC\n202603171015,202603171045,2.5,41,-1",
        ("sensor", {"TA": 2.5, "RH": 41, "FC": -1}),
    ),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_exports(read, export):
    content, (node, fields) = EXPORTS[export]
    assert (T0, node, fields) in read(content)


def test_a_column_of_zones_settles_the_hour_that_comes_twice(read):
    rows = (f"07\t2026-11-01 01:30\t{zone}\t{at}" for at, zone in enumerate(("EST", "EDT")))
    content = lines("# Gauge 07\nsite_no\tdatetime\ttz_cd\tflow\n15s\t20d\t6s\t14n", rows)
    with pytest.raises(UserError, match=r"in the zone EST.*--timezone"):
        read(content, skip_bad_rows=True)
    first, second = read(content, timezone=ZoneInfo("America/New_York"))
    assert first == (1793511000, "07", {"flow": 1})
    assert second == (1793514600, "07", {"flow": 0})


def test_a_second_table_with_other_columns_is_never_read_under_the_first_header(read):
    content = f",_time,_value,_field,host,room\n,{T0},1,t,pi,hall\n\n"
    content += f",_time,_value,_field,area,host\n,{T0},2,t,shed,pi\n"
    with pytest.raises(UserError, match="line 4: a table with other columns begins"):
        read(content, skip_bad_rows=True)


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
    book = workbook(tmp_path / "a", about=[["Exported", day]], empty=[], data=rows, old=rows[:2])
    assert read(book, "a.xlsx") == expected
    assert "sheets not read: 'about', 'old' (or give --sheet)" in read.remarks
    assert read(book, "a.xlsx", sheet="old") == expected[:1]
    with pytest.raises(UserError, match="no sheet 'date'; did you mean 'data'"):
        read(book, "a.xlsx", sheet="date")


@pytest.mark.parametrize("name", ["rooms.xls", "rooms.ods"])
def test_other_kinds_of_workbook(read, name):
    """LibreOffice wrote them from rooms.csv, with typed dates and numbers."""
    folder = Path(__file__).with_name("workbooks")
    expected = read((folder / "rooms.csv").read_bytes())
    assert read((folder / name).read_bytes(), name) == expected
    assert len(expected) == 4


@pytest.mark.parametrize(
    ("corner", "cause"), [("XFD1048576", "Cell limit"), ("BZ1048576", "over 1,000 MB; delete any")]
)
def test_a_small_workbook_with_a_cell_in_a_far_corner_is_refused(read, tmp_path, corner, cause):
    rows = [["time", "node", "t"], [46098, 7, 1.5], [corner]]
    with pytest.raises(UserError, match=cause):
        read(workbook(tmp_path / "a", data=rows), "a.xlsx")


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("steps", "period"),
    [
        ([898.4 * wakes for wakes in (1, 1, 1, 2, 3, 4, 4, 8, 12, 20, 40, 60)], 900),
        ([5400] * 42 + [7200] * 4 + [10800] * 3 + [6000], 5400),
        ([172800 + late for late in (-900, -200, 0, 400, 900)], 172800),
        ([600] * 17 + [130, 470, 300], 600),
    ],
)
def test_the_period_is_one_that_the_logger_used(seed, steps, period):
    times = accumulate(map(round, random.Random(seed).choices(steps, k=80)))
    assert find_rhythm((time, "a", "") for time in times).period == period
