"""The site whose store, written by version 0.1.0, is kept in daemon/format_1."""

import math
import tarfile
from pathlib import Path

from daemon_rig import PERIOD, START, settings

STATE = Path(__file__).parent / "daemon/format_1/state.tar.xz"
NODES = ("a", "b", "c", "d")
CLEANED = range(130)
WAITING = range(130, 140)
GAP = range(120, 145)
"""In node c."""
STREAM = {
    "topics": ["sensors/{node}"],
    "period": PERIOD,
    "clock": "data",
    "window": 200,
    "aggregators": [{"use": "summary", "every": "20m"}],
}


def site(source, upstream):
    return settings(source, upstream, STREAM)


def temperature(node, slot):
    ripple = 0.03 * math.sin(slot * (2 + NODES.index(node)))
    return round(20 + NODES.index(node) + 2 * math.sin(slot / 30) + ripple, 2)


def messages(slots):
    return [
        (f"sensors/{node}", {"ts": START + slot * PERIOD, "temperature": temperature(node, slot)})
        for slot in slots
        for node in NODES
        if node != "c" or slot not in GAP
    ]


def unpack_state(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(STATE) as archive:
        for member in archive:
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder
