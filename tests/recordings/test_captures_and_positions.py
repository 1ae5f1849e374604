import math
import random
import subprocess
import sys

import pytest

from sensorgate.contracts.capture import capture_line, read_capture
from sensorgate.contracts.errors import UserError
from sensorgate.loading.positions import read_positions

LINE = capture_line(1773742500.25, "a/b", b'{"t": 1}', False)


def test_any_message_reads_back_from_a_capture(write):
    rng = random.Random(0)
    payloads = [
        b"",
        b"null",
        b'"x"',
        "é\n\u2028".encode(),
        *(rng.randbytes(rng.randrange(9)) for _ in range(200)),
    ]
    messages = [
        (round(rng.uniform(0, 2e9), 3), 'ü/"\n', payload, rng.random() < 0.5)
        for payload in payloads
    ]
    assert (
        list(read_capture(write(b"".join(capture_line(*message) for message in messages))))
        == messages
    )


@pytest.mark.parametrize(
    "time", ['"time": 1773742500250', '"tst": "2026-03-17T11:15:00.250000Z+0100"']
)
def test_captures_of_other_recorders(write, time):
    content = (
        "\ufeff{" + time + ', "topic": "a/b", "payload": {"t": 1}, "retain": 0, "qos": 1}\r\n\r\n'
    )
    assert list(read_capture(write(content))) == list(read_capture(write(LINE, "ours.jsonl")))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"nonsense", "malformed"),
        (b"[1]", "Expected `object`"),
        (b'{"time": "noon", "topic": "a", "payload": ""}', "'noon' is not an ISO 8601 time"),
        (b'{"time": 1, "payload": ""}', "`topic`"),
        (b'{"time": 1, "topic": "a"}', "neither `payload` nor"),
        (b'{"time": 1, "topic": "a", "payload_base64": "!"}', "base64"),
        (b'{"time": 1, "topic": "\xff", "payload": ""}', "UTF-8"),
        (b'{"time": 1, "topic": "a", "payload": ' + b"[" * 100_000, "nested too deeply"),
        (LINE[:20], "truncated"),
    ],
    ids=lambda item: str(item)[:30],
)
def test_a_bad_line_is_named(write, line, cause):
    with pytest.raises(UserError, match=f"line 2: .*{cause}"):
        list(read_capture(write(LINE + line + b"\n" + LINE)))


@pytest.mark.parametrize("rest", [LINE[:20], LINE[:-3], LINE[:20] + b"\0" * 50])
def test_a_capture_cut_off_by_a_power_failure_is_read_up_to_there(write, rest):
    warnings = []
    assert len(list(read_capture(write(LINE + LINE + rest), warnings.append))) == 2
    assert warnings == ["line 3 is cut off, and was left out"]


@pytest.mark.parametrize(
    "content",
    [
        "node,x,y\n001,1.5,2\nb,-3,4.25\n",
        "\ufeffSensor positions\r\n\r\nY (m);X (m);Sensor ID;note\r\n"
        "2;1,5;001;by the door\r\n;;;\r\n4,25;-3;b;\r\n",
        "Messpunkt\tx\ty\n001\t1.5\t2\n001\t1.5\t2\nb\t-3\t4.25\nunplaced\t\t\n",
    ],
)
def test_positions_as_people_save_them(write, content):
    assert read_positions(write(content)) == {"001": (1.5, 2), "b": (-3, 4.25)}


@pytest.mark.parametrize(
    ("rows", "metres"),
    [
        ("a;48,137;11,575\nb;48,147;11,575", 1112),
        ("a;60;179.995\nb;60;-179.995", 556),
        ("a;0.005° S;7 W\nb;0.005° N;-7", 1112),
        ("a;89.99;0\nb;89.99;180", 2224),
    ],
)
def test_latitudes_and_longitudes_become_metres(write, rows, metres):
    assert (
        round(math.dist(*read_positions(write(f"Station;Latitude;Longitude\n{rows}\n")).values()))
        == metres
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("node,east,up\na,1,2\n", "line 1: the columns must be node,x,y or node,lat,lon"),
        ("node,x,y\na,1,2\nb,1,nan\n", "line 3: 'y' must be a number, not 'nan'"),
        ("node,x,y\na,1,2\na,1,3\n", "line 3: the node 'a' already has another position"),
        ("node,x,y\n,1,2\n", "line 2: the node has no name"),
        ("node,lat,lon\na,116.1,40.0\n", "line 2: .* are they swapped"),
        ("node;x;y\na;1,250;2\n", "line 2: '1,250' could be"),
        ("node,x,y\n", "gives no positions"),
    ],
)
def test_bad_positions_are_refused(write, content, cause):
    with pytest.raises(UserError, match=cause):
        read_positions(write(content))


def test_neither_needs_numpy():
    code = "import sys, sensorgate.loading.positions, sensorgate.contracts.capture\n"
    code += "sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
