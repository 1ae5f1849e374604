"""The CSV writer and its process."""

import csv
import io
import json
import multiprocessing
import random
import resource
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from sensorgate.contracts.errors import UserError
from sensorgate.contracts.exchange import Outgoing
from sensorgate.contracts.times import format_time
from sensorgate.tables.readings import quiet
from sensorgate.tools.recordings.forms import Long, Wide
from sensorgate.tools.recordings.output import table_writer

SENSORGATE = Path(sys.executable).with_name("sensorgate")
VALUES = [21.5, -3, 1e-7, 2**70, True, None, "open", 'a "b", c', "two\nlines"]


def bodies(count):
    """Slots and revisions of much earlier ones, in two streams. One field comes late."""
    draw = random.Random(7)
    for number in range(count):
        names = draw.sample(["t", "node", "late"] if number > count * 0.8 else ["t", "node"], 2)
        yield {
            "time": format_time(draw.randint(0, number // 4) / 2),
            "stream": draw.choice(["lab", "shed"]),
            "node": draw.choice(["a", "b,c"]),
            "revision": number,
            "fields": {name: draw.choice(VALUES) for name in names},
            "quality": {
                names[0]: {"status": draw.choice(["imputed", "suspect"]), "low": number / 8}
            },
        }


def message(body):
    return Outgoing("revised", "topic", json.dumps(body).encode())


def as_text(value):
    return "" if value is None else value if isinstance(value, str) else str(value).lower()


@pytest.mark.parametrize("long", [False, True])
def test_the_table_has_the_last_version_of_every_slot(long):
    file = io.BytesIO()
    latest = {}
    with table_writer(file, Long() if long else Wide()) as writer:
        for body in bodies(20_000):
            writer.write([message(body)])
            latest[body["time"][:-1], body["stream"], body["node"]] = body
        writer.finish(quiet)
    expected = {}
    for body in map(latest.get, sorted(latest)):
        for name, value in body["fields"].items():
            quality = body["quality"].get(name, {"status": "measured", "low": None})
            key = body["time"], body["stream"], body["node"], name
            expected[key] = as_text(value), quality["status"], as_text(quality["low"])
    found = {}
    for row in csv.DictReader(io.StringIO(file.getvalue().decode(), newline="")):
        assert None not in (*row, *row.values())
        key = row["time"], row["stream"], row["node"]
        if long:
            found[*key, row["field"]] = row["value"], row["status"], row["low"]
        for name in ("t", "node", "late"):
            if status := row.get(f"{name}:status"):
                found[*key, name] = row.get(f"{name}:value", row[name]), status, row[f"{name}:low"]
    assert found == expected
    assert [key[:3] for key in found] == [key[:3] for key in expected]
    assert writer.statuses["lab"] == Counter(
        cells[1] for key, cells in expected.items() if key[1] == "lab"
    )


def test_the_death_of_the_writing_process_is_an_error():
    before = set(multiprocessing.active_children())
    with table_writer(io.BytesIO(), Wide()) as writer:
        [process] = set(multiprocessing.active_children()) - before
        process.kill()
        with pytest.raises(UserError, match="has died"):
            writer.finish(quiet)


def test_a_full_temporary_folder_is_named():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with table_writer(io.BytesIO(), Wide()) as writer:
        process = max(multiprocessing.active_children(), key=lambda child: child.pid)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
        writer.write([message(body | {"fields": {"t": "x" * 4000}}) for body in bodies(8000)])
        with pytest.raises(UserError, match="set TMPDIR"):
            writer.finish(quiet)


def test_scripts_beside_the_recording_are_not_run(write, tmp_path):
    write("raise SystemExit('a script was run')", "signal.py")
    write("time,node,t\n2026-03-04T10:00Z,a,1\n2026-03-04T10:01Z,a,2\n")
    command = [SENSORGATE, "clean", "table.csv", "-o", "out.csv", "--imputer", "last"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 3
