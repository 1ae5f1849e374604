"""`history` and `annotate`, with no gateway running."""

import csv
import json
import os
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import yaml
from msgspec.structs import replace

from history_rig import START, reading, sensorgate, slot
from sensorgate.cli.history_options import moment
from sensorgate.contracts.annotations import Vouched
from sensorgate.contracts.errors import UserError
from sensorgate.history.annotations import read_annotations
from sensorgate.history.settings import Settings
from sensorgate.history.tasks import read_request, request_files

THAW = {"thaw": {"field": "t", "above": -15, "for": "3m"}}


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def filled(site):
    """An hour of two freezers. `a` thaws, lies once and misses a slot; `=b<i>` falls silent."""
    site.configure(fields={"t": {"range": [-40, 40]}}, alarms=THAW, limits={"rejections": 1})
    site.start()
    messages = []
    for minute in range(60):
        level = 99 if minute == 5 else -10 if 30 <= minute < 40 else -20
        if minute != 10:
            messages.append(reading(minute, t=level, door="shut"))
        if minute < 30:
            messages.append(reading(minute, "=b<i>", t=-21.5))
    site.take(messages[:50])
    site.compact()
    site.take([*messages[50:], *[replace(reading(59), payload=b"{\xff")] * 3], until=60)
    return site


@pytest.mark.parametrize("form", [[], ["--long"]])
def test_an_export_is_what_clean_makes_of_the_raw_export(filled, tmp_path, form):
    filled.command("history", "export", "-o", tmp_path / "kept.csv", *form)
    filled.command("history", "export", "-o", tmp_path / "raw.jsonl", "--raw")
    filled.command("clean", tmp_path / "raw.jsonl", "-o", tmp_path / "again.csv", *form)
    kept = table(tmp_path / "kept.csv")
    assert [row["time"] for row in kept] == sorted(row["time"] for row in kept)
    assert sorted(kept, key=str) == sorted(table(tmp_path / "again.csv"), key=str)


def test_an_export_takes_a_span_names_and_qartod_flags(filled, tmp_path):
    chosen = "--node", "a", "--field", "t", "--from", "2026-01-01T00:04", "--to", "2026-01-01 00:11"
    filled.command("history", "export", "-o", tmp_path / "a.csv", "--long", "--qartod", *chosen)
    assert "".join(row["qartod"] for row in table(tmp_path / "a.csv")) == "1411119"


def test_messages_include_events_and_the_rejections_past_the_rate_limit(filled, tmp_path):
    filled.command("history", "export", "-o", tmp_path / "all.jsonl")
    lines = (tmp_path / "all.jsonl").read_text().splitlines()
    kinds = [json.loads(line)["topic"].split("/")[1] for line in lines]
    assert kinds.count("rejected") == 3
    assert [message.kind for message in filled.published].count("rejected") == 1
    assert {"clean", "revised", "event"} < set(kinds)


def test_raw_input_is_chosen_by_node_and_time(filled):
    words = "-o", "-", "--raw", "--node", "=b<i>", "--from", "2026-01-01T00:28Z"
    lines = filled.command("history", "export", *words).splitlines()[:-1]
    assert [json.loads(line)["topic"] for line in lines] == ["s/=b<i>"] * 2


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["export", "-o", "x.csv", "--node", "aa"], "no node 'aa'; did you mean 'a'?"),
        (["export", "-o", "x.csv", "--from", "2030-01-01"], "it runs from 2026-01-01T00:00:00Z"),
        (["export", "-o", "x.csv", "--from", "soon"], "cannot read 'soon'"),
        (["export", "-o", "x.txt"], "must end in .csv or .jsonl"),
        (["resend", "--sink", "db"], "upstream"),
        (["reclean", "--stream", "lob"], "did you mean 'lab'?"),
        (["reclean", "--from", "now", "--to", "1h ago"], "--from must be before --to"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(filled, tmp_path, monkeypatch, words, said):
    monkeypatch.chdir(tmp_path)
    assert said in filled.command("history", *words, status=1)
    assert not request_files(filled.folder)
    assert not list(tmp_path.glob("x.*"))


def test_a_report_counts_what_happened(filled, tmp_path):
    filled.command("annotate", "add", "note", "--from", "2026-01-01T00:30", "-m", "<b>door</b>")
    filled.command("history", "report", "-o", tmp_path / "report.csv")
    rows = table(tmp_path / "report.csv")

    def section(title, *names):
        return [tuple(row[name] for name in names) for row in rows if row["section"] == title]

    complete = section("Completeness", "node", "field", "slots", "complete %", "replaced %")
    assert ("a", "t", "60", "98.33", "1.67") in complete
    assert ("'=b<i>", "t", "60", "50.0", "0") in complete
    assert section("Outages", "from", "seconds") == [("2026-01-01 00:30:00+00:00", "1800.0")]
    assert section("Alarms", "node", "name", "seconds") == [("a", "thaw", "420.0")]
    assert ("a", "above -15", "660.0") in section("Time beyond limits", "node", "limit", "seconds")
    assert section("Flags", "reason", "slots") == [("range", "1")]
    [(settings,)] = section("Versions and settings", "settings")
    assert yaml.safe_load(settings)["fields"] == {"t": {"range": [-40, 40]}}

    filled.command("history", "report", "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;door" in page
    assert "<i>" not in page


def test_a_loggers_table_is_stored_and_cleaned(site, tmp_path):
    site.configure(nodes={"a": {"aliases": ["logger"]}})
    rows = [f"01.01.2026 00:{minute:02};{minute},5" for minute in range(20) if minute != 8]
    file = tmp_path / "logger.csv"
    file.write_text("\n".join(["time;t", *rows]))
    assert "give --node" in site.command("history", "import", file, "--columns", "fields", status=1)
    for _ in range(2):
        site.command("history", "import", file, "--node", "logger", "--dates", "dmy")
    task = read_request(request_files(site.folder)[0])
    assert (task.start, task.end, task.nodes) == (START, START + 19 * 60, ["a"])
    site.reclean(0, 19, cause="import")
    expected = {minute: (minute + 0.5, "measured") for minute in range(20)}
    assert site.values() == expected | {8: (8.5, "imputed")}
    assert not any("samples" in each["quality"].get("t", {}) for each in site.slots())


def test_a_table_from_the_future_is_refused_whole(site, tmp_path):
    file = tmp_path / "logger.csv"
    file.write_text("time,node,t\n2026-01-01T00:00Z,a,1\n2099-01-01T00:00Z,a,2\n")
    assert "in the future" in site.command("history", "import", file, status=1)
    with site.read() as history:
        assert history.input_parts("lab") == []


def test_annotations_are_added_listed_and_withdrawn(filled):
    span = "--from", "2026-01-01T00:10", "--for", "20m"
    filled.command("annotate", "add", "bad", "--node", "a", *span, "-m", "iced\n", "--by", "Ann")
    filled.command("annotate", "add", "replaced", "--from", "in 2d", "--node", "c", "--new")
    first, second = read_annotations(filled.folder)
    assert (first.start, first.end, first.author) == (START + 600, START + 1800, "Ann")
    assert second.start == pytest.approx(time.time() + 2 * 86400, abs=100)
    assert "by Ann: iced\\n" in filled.command("annotate", "list")
    filled.command("annotate", "withdraw", 1)
    assert "iced" not in filled.command("annotate", "list")
    assert "withdrawn by" in filled.command("annotate", "list", "--all")
    assert "already" in filled.command("annotate", "withdraw", 1, status=1)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["bad"], "say how long"),
        (["bad", "--to", "1h ago"], "must end after it begins"),
        (["bad", "--for", "1h", "--field", "dor"], "did you mean 'door'?"),
        (["replaced", "--for", "1h"], "give only --from"),
        (["note", "-m", "x" * 2000], "longer than 1000"),
    ],
)
def test_an_annotation_that_makes_no_sense_is_refused(filled, words, said):
    assert said in filled.command("annotate", "add", *words, status=1)
    assert read_annotations(filled.folder) == []


def test_a_damaged_list_of_annotations_is_not_written_over(site):
    (site.folder / "annotations.json").write_text("{")
    assert "is damaged" in site.command("annotate", "add", "note", "-m", "x", status=1)
    assert (site.folder / "annotations.json").read_text() == "{"


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs a second user")
def test_the_state_folders_owner_gets_what_root_writes_and_others_get_nothing(site, monkeypatch):
    os.chown(site.folder, 12345, 12345)
    site.folder.chmod(0o700)
    site.command("annotate", "add", "note", "-m", "x")
    site.command("history", "reclean")
    written = [*site.folder.glob("annotations.*"), *site.folder.glob("history/*")]
    assert [path.stat().st_uid for path in written] == [12345] * 3
    monkeypatch.setattr("sensorgate.cli.history_options.load_config", lambda *_, **__: site.config)
    os.seteuid(54321)
    try:
        said = sensorgate("annotate", "add", "note", "-m", "x", "-c", site.path, status=1)
    finally:
        os.seteuid(0)
    assert "try again with sudo" in said


def test_times_are_local_unless_the_clocks_make_that_ambiguous():
    paris = ZoneInfo("Europe/Paris")
    assert moment("--from", "2026-01-01", paris) == START - 3600
    assert moment("--to", "2026-01-01", paris, whole_day=True) == START + 23 * 3600
    assert f"{datetime.fromtimestamp(moment('--from', '9:30', paris), paris):%H%M}" == "0930"
    with pytest.raises(UserError, match="the clocks change"):
        moment("--from", "2026-10-25T02:30", paris)


def test_stored_settings_hold_no_secret(site):
    stream = site.config.streams["lab"]
    decoder = replace(stream.decoder, options={"app_key": "hunter2", "time_key": "ts"})
    config = replace(
        site.config,
        streams={"lab": replace(stream, decoder=decoder)},
        source=replace(site.config.source, url="mqtt://hunter2.example.com"),
    )
    assert "hunter2" not in repr(Settings.of(config))


def test_a_good_annotation_carries_the_flags_that_it_overrules(site):
    spike = {"t": {"status": "replaced", "raw": 31.0, "reason": "spike"}}
    code = {"t": {"status": "replaced", "raw": -127, "reason": "sentinel"}}
    site.commit([slot(0, {"t": 20.0}), slot(1, {"t": 20.5}, spike), slot(2, {"t": 20.5}, code)])
    site.command("annotate", "add", "good", "--from", "2026-01-01T00:01", "--for", "5m")
    [annotation] = read_annotations(site.folder)
    assert annotation.vouched == (Vouched("a", "t", "spike", 20.0, 31.0),)
