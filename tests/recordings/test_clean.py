import csv
import gzip
import json
import math
import os
import pty
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from sensorgate.cli import main
from sensorgate.contracts.capture import capture_line
from sensorgate.contracts.times import format_time
from sensorgate_plugins.imputers.ewma import Ewma

T0 = 1773742500
ROWS = [
    f"{format_time(T0 + 60 * at)},{node},{at + 0.5}" for at in range(12) for node in ("001", "b")
]
TABLE = "\n".join(["time,node,t", *ROWS[:10], *ROWS[11:], ""])  # 001 misses the sixth slot
CAPTURE = b"".join(
    capture_line(T0 + 60 * at + 1, "lab/a", b'{"t": %d}' % at) for at in (0, 1, 2, 4, 5)
)
CONFIG = """
upstream: {batch: true}
streams:
  lab: {topics: ["lab/{node}"], period: 1m, imputer: linear, fields: {t: {range: [0, 11]}}}
  shed: {topics: ["shed/{node}"], period: 1h, imputer: last}
"""


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def clean(*arguments, succeeds=True):
    result = CliRunner().invoke(main, ["clean", *map(str, arguments)], catch_exceptions=False)
    assert (result.exit_code == 0) == succeeds, result.output
    return result


def slots(text):
    lines = map(json.loads, text.splitlines())
    return [
        line["payload"] for line in lines if line["topic"].split("/")[1] in ("clean", "revised")
    ]


def final_rows(path="out.csv"):
    with open(path, newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def test_a_gap_is_filled_live_and_then_revised(write):
    result = clean(write(TABLE), "-o", "-", "--imputer", "linear")
    gap = [body for body in slots(result.stdout) if body["quality"]]
    assert [(body["node"], body["revision"], body["fields"]["t"]) for body in gap] == [
        ("001", 0, 4.5),
        ("001", 1, 5.5),
    ]
    assert len(slots(result.stdout)) == 25
    assert "the period is 1m" in result.stderr
    assert "23 measured, 1 imputed" in result.stderr


def test_readings_that_share_slots_are_counted(write):
    extra = f"{format_time(T0 + 65)},b,9\n{format_time(T0 + 66)},b,8\n"
    result = clean(write(TABLE + extra), "-o", "-", "--period", "1m")
    assert "3 readings share 1 slots, first 't' of 'b' at 2026-03-17T10:16:00Z" in result.stderr


def test_qartod_flags(write):
    clean(write(TABLE), "-o", "out.csv", "--imputer", "linear", "--qartod")
    assert [row["t:qartod"] for row in final_rows()[9:12]] == ["1", "9", "1"]


def test_csv_has_the_final_values_with_their_quality(write):
    clean(write(TABLE), "-o", "out.csv", "--imputer", "linear")
    rows = final_rows()
    assert [",".join((row["time"], row["node"], row["t"])) for row in rows] == ROWS
    assert [(row["t:status"], row["t:method"]) for row in rows[9:11]] == [
        ("measured", ""),
        ("imputed", "linear"),
    ]
    clean(write(TABLE), "-o", "out.csv", "--imputer", "linear", "--long")
    assert list(final_rows()[10].values())[1:6] == ["001", "t", "5.5", "imputed", "linear"]


def test_no_sensor_text_becomes_a_formula(write):
    texts = ["=1+1", "+SUM(A1)", "-2+3", "@x", " =1", "\t=1", "a;=1", 'a\n"=1', "＝1"]
    lines = [
        capture_line(T0 + 60 * at, "=node", json.dumps({"=field": text, "n": -1.5}).encode())
        for at, text in enumerate(texts)
    ]
    for shape in ([], ["--long"]):
        clean(write(b"".join(lines), "in.jsonl"), "-o", "out.csv", "--imputer", "last", *shape)
        written = write(b"", "x").with_name("out.csv").read_text()
        assert all(text in written for text in ("'=1+1", "'=node", "'=field", ",-1.5,"))
        for separator in ",;\t":
            cells = [
                cell
                for row in csv.reader(written.splitlines(), delimiter=separator)
                for cell in row
            ]
            assert {cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))} <= {"-1.5"}


def test_a_table_takes_its_settings_from_one_stream(write):
    table = write(TABLE.replace("node,t", "Node,T"))
    config = write(CONFIG, "c.yaml")
    assert (
        "pick one with --stream: lab, shed"
        in clean(table, "-o", "out.csv", "-c", config, succeeds=False).output
    )
    clean(table, "-o", "out.csv", "-c", config, "--stream", "lab")
    assert (final_rows()[-1]["t:status"], final_rows()[-1]["t:raw"]) == ("replaced", "11.5")


def test_a_capture_runs_on_its_arrival_times(write, tmp_path):
    capture = write(CAPTURE + capture_line(T0 + 302, "lab/b", b"{oops"), "in.jsonl")
    result = clean(capture, "-o", "out.jsonl.gz", "-c", write(CONFIG, "c.yaml"))
    lines = [
        json.loads(line)
        for line in gzip.decompress((tmp_path / "out.jsonl.gz").read_bytes()).splitlines()
    ]
    bodies = [
        body
        for line in lines
        if line["topic"] == "sensorgate/batch/lab"
        for body in line["payload"]
    ]
    assert [body["fields"]["t"] for body in bodies] == [0, 1, 2, 2, 4, 3, 5]
    assert re.search("1 rejected.*lab/b.*not valid JSON", result.stderr)


def test_a_capture_whose_clock_was_set_back_loses_nothing(write):
    again = b"".join(
        capture_line(T0 - 3600 + 60 * at, "lab/a", b'{"t": %d}' % (at + 6)) for at in range(3)
    )
    bodies = slots(
        clean(
            write(CAPTURE + again, "in.jsonl"), "-o", "-", "--period", "1m", "--imputer", "last"
        ).stdout
    )
    assert [body["fields"]["t"] for body in bodies if not body["quality"]] == [
        0,
        1,
        2,
        4,
        5,
        6,
        7,
        8,
    ]


def test_positions_match_ids_that_lost_their_zeros(write):
    positions = write("node,x,y\n1,0,0\n", "nodes.csv")
    result = clean(write(TABLE), "-o", "-", "--imputer", "last", "--positions", positions)
    assert "nodes with no position: 1 of 2, such as 'b'" in result.stderr


def test_a_failing_plugin_is_reported(write, monkeypatch):
    monkeypatch.setattr(Ewma, "impute", lambda *_: 1 / 0)
    result = clean(write(TABLE), "-o", "-", "--imputer", "ewma")
    assert re.search("Warning: the imputer ewma failed.*ZeroDivisionError", result.stderr)
    assert len(slots(result.stdout)) == 25


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--imputer", "linaer"], "did you mean 'linear'"),
        (["--imputer", "knn:kk=3"], "knn has no option 'kk'"),
        (["--imputer", "knn:3"], "NAME:OPTION=VALUE"),
        (["--outliers", "spike,last"], "'last' is of the kind imputer"),
        (["--period", "often"], "not a duration"),
        (["--period", "0"], "--period must be between"),
        (["--max-gap", "5s"], "--max-gap must be at least the period, 1m"),
        (["--timezone", "Europe/Pariss"], "did you mean 'Europe/Paris'"),
        (["--positions", "nowhere.csv"], "nowhere.csv: No such file"),
        (["--stream", "a/b"], "--stream"),
        (["-o", "out.txt"], "must end in .jsonl or .csv"),
        (["-o", "no/out.csv"], "there is no folder no"),
    ],
)
def test_mistakes_are_named(write, options, cause):
    assert cause in clean(write(TABLE), "-o", "out.csv", *options, succeeds=False).output


def test_no_input_is_overwritten(write, tmp_path):
    table = write(TABLE)
    positions = write("node,x,y\nb,0,0\n", "nodes.csv")
    (tmp_path / "soft.csv").symlink_to(table)
    (tmp_path / "hard.csv").hardlink_to(table)
    for output in ("./table.csv", "soft.csv", "hard.csv", "nodes.csv"):
        assert (
            "is an input"
            in clean(table, "-o", output, "--positions", positions, succeeds=False).output
        )
    assert table.read_text() == TABLE


def test_a_failed_run_leaves_the_old_output_and_nothing_else(write, tmp_path):
    old = write("precious", "out.jsonl")
    capture = write(capture_line(T0, "elsewhere", b"1"), "in.jsonl")
    result = clean(capture, "-o", old, "-c", write(CONFIG, "c.yaml"), succeeds=False)
    assert "none of the 1 messages" in result.output
    assert old.read_text() == "precious"
    assert {path.name for path in tmp_path.iterdir()} == {"out.jsonl", "in.jsonl", "c.yaml"}


def test_a_terminal_gets_a_progress_bar(write):
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "sensorgate",
        "clean",
        write(TABLE),
        "-o",
        "out.csv",
        "--imputer",
        "last",
    ]
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        while b"Wrote out.csv" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 0
    assert "━" in shown.decode()


def test_the_summary_of_a_table_counts_the_values_that_it_holds(write, tmp_path):
    values = [round(20 + math.sin(slot / 9), 1) + 9 * (slot == 40) for slot in range(50)]
    rows = "".join(f"{1773742500 + 60 * slot},a,{value}\n" for slot, value in enumerate(values))
    arguments = ["clean", str(write("time,node,t\n" + rows)), "--imputer", "linear", "-o"]
    assert (
        "49 measured, 1 replaced."
        in CliRunner().invoke(main, [*arguments, str(tmp_path / "out.csv")]).stderr
    )
    assert "1 suspect; then 1 revised." in CliRunner().invoke(main, [*arguments, "-"]).stderr
