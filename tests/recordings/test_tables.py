import csv
import gzip
import io
import random

import pytest

from sensorgate.contracts.errors import UserError
from sensorgate.tables.period import find_rhythm

T0 = 1773742500.0  # 2026-03-17T10:15:00Z
PLAIN = """time,node,temperature,count
2026-03-17T10:15:00Z,001001,21.5,7
2026-03-17T10:15:00Z,b,-0.25,0
2026-03-17T10:16:00Z,001001,21.0,
2026-03-17T10:16:00Z,b,1234.125,12
"""
ROWS = [
    (T0, "001001", {"temperature": 21.5, "count": 7}),
    (T0, "b", {"temperature": -0.25, "count": 0}),
    (T0 + 60, "001001", {"temperature": 21.0}),
    (T0 + 60, "b", {"temperature": 1234.125, "count": 12}),
]
HEADER, *LINES = PLAIN.splitlines()


def table(*lines):
    return "\n".join(lines) + "\n"


SAVED_AS = {
    "plain": PLAIN,
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "spaces": PLAIN.replace(",", " , "),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "grouped": PLAIN.replace(",", ";").replace(".", ",").replace("1234,", "1.234,"),
    "grouped with spaces": PLAIN.replace(",", ";")
    .replace(".", ",")
    .replace("1234,", "1\u202f234,"),
    "quoted decimal commas": PLAIN.replace("21.5", '"21,5"').replace("-0.25", '"−0,25"'),
    "negatives in brackets": PLAIN.replace("-0.25", "(0.25)"),
    "trailing minus": PLAIN.replace("-0.25", "0.25-"),
    "padded names": PLAIN.replace(",b,", ",b\xa0\0\0,"),
    "titles": "Greenhouse export, north wing\n\nExported,2026-03-18\n"
    + "Date,18/03/2026,,\nTime zone,UTC\n"
    + PLAIN,
    "excel hint": "sep=;\n" + PLAIN.replace(",", ";"),
    "groups and units": table("When,Where,Readings,Readings", HEADER, "UTC,,°C,1/min", *LINES),
    "empty rows": table(HEADER, "", LINES[0], ",,,", "  ", *LINES[1:], ",,,", ""),
    "totals": table(HEADER, *LINES, "Total,,1276.375,19", "Average,,319,6"),
    "comments": table("# from the logger", HEADER, LINES[0], "# restarted", *LINES[1:]),
    "joined files": table(HEADER, *LINES[:2], "\ufeff" + HEADER, *LINES[2:]),
    "other names": PLAIN.replace("time,node", "TimeStamp (UTC),Device ID"),
    "unknown names": PLAIN.replace("time,node", "Moment,Messstelle"),
    "row numbers": table("," + HEADER, *(f"{at},{line}" for at, line in enumerate(LINES))),
    "database ids": table("id," + HEADER, *(f"{at + 90},{line}" for at, line in enumerate(LINES))),
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "short rows": PLAIN.replace("21.0,", "21.0"),
    "newest first": table(HEADER, *LINES[::-1]),
    "by node": table(HEADER, *LINES[::2], *LINES[1::2]),
    "date and time": PLAIN.replace("time,", "Date,Time,")
    .replace("2026-03-17T", "17/03/2026,")
    .replace("Z", ""),
    "time in parts": PLAIN.replace("time,", "year,month,day,hour,minute,")
    .replace("2026-03-17T10:", "2026,3,17,10,")
    .replace(":00Z", ""),
    "not available": PLAIN.replace("21.0,", "21.0,#N/A"),
    "units in cells": PLAIN.replace("21.5", "21.5 °C").replace("21.0", "21.0°C"),
    "long form": table(
        "time,node,Variable,Value,unit",
        *(
            f"{line.rsplit(',', 2)[0]},{name},{value},x"
            for line in LINES
            for name, value in zip(("temperature", "count"), line.split(",")[2:], strict=True)
        ),
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    assert repr(read(SAVED_AS[form])) == repr(ROWS)  # repr tells 21.0 from 21


def test_compressed_and_other_encodings(read):
    assert read(gzip.compress(PLAIN.encode()), "TABLE.CSV.GZ") == ROWS
    assert read(PLAIN.encode("utf-16"), encoding="utf-16") == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (HEADER + "\n", "holds no readings"),
        (table(*LINES), "found no header"),
        (PLAIN.replace("count", "°C").encode("cp1252"), "not UTF-8 text.*--encoding"),
        (PLAIN.replace("21.0,", "21,0,3"), "line 4: it has 5 cells and the header has 4"),
        (PLAIN.replace(",b,-", ',"b,-'), "line 3: a quotation mark"),
        (PLAIN.replace(",b,-", ",,-"), "line 3: it names no node.*--skip-bad-rows"),
        (
            PLAIN.replace("2026-03-17T10:16:00Z,b", "soon\x1b,b"),
            r"line 5: 'soon\\x1b' is not a date and time",
        ),
        (
            PLAIN.replace("21.5", "900 W").replace("21.0", "1.2 kW"),
            "line 4: '1.2 kW' is in kW and earlier cells are",
        ),
        ("a,b\n1,2\n3,4\n", "line 1: none of the columns 'a, b' holds times.*--time-column"),
        (HEADER + "\n" + "x" * 2_000_000, "a line is longer than"),
    ],
    ids=lambda item: str(item)[:30],
)
def test_a_bad_table_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


def test_files_that_are_not_text(read):
    with pytest.raises(UserError, match="cannot be decompressed"):
        read(gzip.compress(PLAIN.encode())[:-20], "table.csv.gz")
    with pytest.raises(UserError, match="save the table as CSV"):
        read(b"PK", "table.numbers")
    with pytest.raises(UserError, match="cannot be read as a workbook"):
        read(b"PK", "table.xlsx")


def test_bad_rows_can_be_skipped_and_are_counted(read):
    assert (
        read(PLAIN + "2026-03-,b,3,4\n" + "2026-03-17T10:17:00Z,b,1,2,3\n", skip_bad_rows=True)
        == ROWS
    )
    assert "rows left out: 2, first line 6" in read.remarks


def test_a_number_that_could_be_either_needs_evidence_or_an_option(read):
    content = "time;node;v\n2026-03-17 10:15;a;1,234\n2026-03-17 10:16;a;17\n"
    with pytest.raises(
        UserError,
        match=r"line 2: '1,234' could be the whole number 1234 or .* 1.234; give --decimal",
    ):
        read(content, skip_bad_rows=True)
    assert read(content, decimal="comma")[0][2] == {"v": 1.234}
    assert read(content, decimal="point")[0][2] == {"v": 1234}
    far_below = "2026-03-17 10:17;a;17\n" * 2100
    assert read(content + far_below + "2026-03-17 10:18;a;0,5\n")[0][2] == {"v": 1.234}
    assert read(content + far_below + "2026-03-17 10:18;a;0.5\n")[0][2] == {"v": 1234}


def test_a_column_keeps_its_own_decimal_mark(read):
    rows = read("time;node;t;v\n2026-03-17 10:15;a;21,5;3.301\n2026-03-17 10:16;a;21,6;3.3\n")
    assert rows[0][2] == {"t": 21.5, "v": 3.301}


def test_text_stays_text_and_stray_text_is_no_reading(read):
    rows = read(
        table(
            "time,node,level,wind,door,tag,address,on",
            "2026-03-17 10:15,a,about 3,005,open,007,192.168.100.200,TRUE",
            "2026-03-17 10:16,a,3,120,unknown,008,192.168.100.200,false",
            "2026-03-17 10:17,a,4,NA,closed,008,192.168.100.200,false",
        )
    )
    assert rows[0][2] == {
        "wind": 5,
        "door": "open",
        "tag": "007",
        "address": "192.168.100.200",
        "on": True,
    }
    assert rows[1][2]["door"] == "unknown"
    assert "wind" not in rows[2][2]
    assert "first 'about 3' on line 2" in read.remarks


def test_each_entity_of_a_history_export_keeps_its_own_type(read):
    lines = [
        f"sensor.t,{state},2026-03-17T10:1{at}:00Z"
        for at, state in enumerate(("20.5", "unavailable", "21"))
    ]
    rows = read(table("entity_id,state,last_changed", *lines, "light.hall,on,2026-03-17T10:19:00Z"))
    assert [(node, fields["state"]) for _, node, fields in rows] == [
        ("sensor.t", 20.5),
        ("sensor.t", 21),
        ("light.hall", "on"),
    ]


def test_with_no_node_column(read):
    body = "\n2026-03-17T10:15Z,1.5,2.5\n2026-03-17T10:16Z,,3.5\n"
    assert read("time,001001,001002" + body) == [
        (T0, "001001", {"value": 1.5}),
        (T0, "001002", {"value": 2.5}),
        (T0 + 60, "001002", {"value": 3.5}),
    ]
    assert "--columns fields" in read.remarks
    assert read("time,Temperature,Humidity" + body)[0] == (
        T0,
        "sensor",
        {"Temperature": 1.5, "Humidity": 2.5},
    )
    assert read("time,temp_hall,temp_shed" + body)[0][1] == "temp_hall"
    assert read("time,room,shed" + body)[0][1] == "room"
    assert read("time,a,b" + body, columns="fields")[0][2] == {"a": 1.5, "b": 2.5}
    assert read("time,A,b" + body, known_fields=("a",))[0][2] == {"a": 1.5, "b": 2.5}


def test_a_state_column_is_not_taken_for_nodes(read):
    lines = [
        f"2026-03-17 10:{at:02},{'open' if at % 10 < 3 else 'shut'},{at}.5" for at in range(30)
    ]
    assert read(table("time,door,temperature", *lines))[0][1:] == (
        "sensor",
        {"door": "open", "temperature": 0.5},
    )


def test_columns_can_be_named(read):
    content = "sent,taken,what,who,x\n2026-03-18,2026-03-17T10:15Z,t,7,1.5\n"
    options = {"time_column": "Taken", "node_column": "who", "field_column": "what"}
    assert read(content.replace("x\n", "value\n"), **options) == [(T0, "7", {"t": 1.5})]
    with pytest.raises(UserError, match="no column is called 'whom'; did you mean 'who'"):
        read(content, node_column="whom")


@pytest.mark.parametrize("seed", range(40))
def test_readings_survive_any_dialect_to_the_last_digit(read, seed):
    rng = random.Random(seed)
    separator = rng.choice(",;\t")
    mark = rng.choice(".,")
    nodes = ["007", "a b", 'say "hi"', "x;y,z", "küche"]

    def value():
        number = rng.uniform(-1, 1) * 10 ** rng.randint(-8, 18)
        return rng.choice([number, round(number, rng.randint(0, 4)), int(number)])

    rows = [
        (T0 + 60 * at, node, {"u": value(), "v": value()})
        for at in range(12)
        for node in sorted(nodes)
    ]
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=separator, quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    )
    writer.writerows([*[["Export"], []][: rng.randrange(3)], ["node", "u", "time", "v"]])
    for time, node, fields in rng.sample(rows, len(rows)):
        u, v = (repr(number).replace(".", mark) for number in fields.values())
        writer.writerow([node, u, int(time), v])
    assert repr(read(text.getvalue())) == repr(rows)


def test_a_damaged_table_is_read_or_refused_and_never_crashes(read):
    rng = random.Random(1)
    outcomes = set()
    pieces = [
        *',;\t"\n\r\0.-+:/ 09eTZ#٣²',
        "99999999999999999999",
        "\n\n",
        "PM",
        "Mar",
        "time",
        "1e999",
    ]
    for _ in range(500):
        text = rng.choice(list(SAVED_AS.values()))
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.randrange(3) :]
        try:
            outcomes.add(bool(read(text)))
        except UserError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize("period", [0.5, 7, 30, 31, 600, 86400])
@pytest.mark.parametrize(("loss", "jitter"), [(0, 0), (0.1, 0.25), (0.65, 0.05)])
def test_the_period_is_found_despite_losses_jitter_and_outages(period, loss, jitter):
    rng = random.Random(0)
    reports = [
        (T0 + (slot + node / 5 + rng.uniform(-jitter, jitter)) * period, str(node), "")
        for node in range(5)
        for slot in (*range(200), *range(900, 1100))
        if rng.random() >= loss
    ]
    assert find_rhythm(sorted(reports)) == (period, {})


def test_the_period_ignores_bursts_and_names_the_nodes_that_differ():
    reports = [
        (60.0 * slot + late, node, "")
        for slot in range(50)
        for late in (0, 0.02, 0.05)
        for node in "ab"
    ]
    reports += [(300.0 * slot, "slow", "") for slot in range(20)]
    assert find_rhythm(sorted(reports)) == (60, {"slow": 300})
    assert find_rhythm([(0, "a", ""), (5, "b", "")]) is None
