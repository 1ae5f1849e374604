"""The size of the history, and the time that it takes to read.

    python benchmarks/history.py [--fields N] [--days N]

Two hundred series report once a minute, as JSON with a timestamp, and 2% of their messages are
lost. A few days go through the engine, the journal and compaction as they do in the gateway. Their
blocks are then repeated to make up a year, which is read.
"""

import argparse
import json
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from sensorgate.config import Config, StreamConfig
from sensorgate.contracts.units import Duration
from sensorgate.daemon.store.database import Store
from sensorgate.engine import Engine
from sensorgate.history import database, views
from sensorgate.history.blocks import MICROS, Block
from sensorgate.history.compaction import Compactor
from sensorgate.history.files import size_on_disk
from sensorgate.history.inputs import Arrivals, Received
from sensorgate.history.journal import Entry
from sensorgate.history.packing import squeeze
from sensorgate.history.reader import History
from sensorgate.history.spans import DAY, Span

SERIES = 200
START = 1_767_225_600
YEAR = 365
FIELDS = {
    "temperature": (21, 0.02),
    "humidity": (45, 0.05),
    "co2": (700, 1),
    "pressure": (1010, 0.03),
}
"""Each one's level, and how far it moves in a minute."""


def minutes(names, days):
    """The messages of each minute, in the order of their arrival."""
    rng = np.random.default_rng(0)
    nodes = SERIES // len(names)
    levels, steps = np.array([FIELDS[name] for name in names]).T
    values = np.tile(levels, (nodes, 1))
    phases = np.sort(rng.uniform(0, 20, nodes))
    for minute in range(days * 1440):
        values += steps * (rng.normal(size=len(names)) + 0.3 * rng.normal(size=values.shape))
        values += 0.001 * (levels - values)
        readings = (values + 0.5 * steps * rng.normal(size=values.shape)).round(2).tolist()
        messages = []
        for node in np.flatnonzero(rng.random(nodes) > 0.02).tolist():
            taken = START + 60 * minute + phases[node]
            body = {"ts": int(taken), **dict(zip(names, readings[node], strict=True))}
            arrival = float(taken + rng.uniform(0.01, 0.1))
            messages.append(Received(f"sensors/n{node}", json.dumps(body).encode(), arrival))
        yield sorted(messages, key=lambda message: message.arrival)


def record(folder, names, days):
    """Returns how many messages there were, and the CPU seconds that compaction took."""
    engine = Engine(Config({"lab": StreamConfig(("sensors/{node}",), Duration(60))}))
    count = 0
    with closing(Store(folder)) as store, store.transaction():
        for messages in minutes(names, days):
            for message in messages:
                engine.receive(message.topic, message.payload, message.arrival)
            entry = Entry(arrivals=[Arrivals("live", messages[0].arrival, None, messages)])
            entry.add(engine.drain())
            store.db.execute("INSERT INTO journal (count, data) VALUES (0, ?)", [squeeze(entry)])
            count += len(messages)
    began = time.process_time()
    with closing(database.open_to_write(folder)) as db:
        compactor = Compactor(db, {})
        compactor.run(folder)
        compactor.run(folder)  # the next merges what the first has left loose
        seconds = time.process_time() - began
        db.executescript("PRAGMA incremental_vacuum")
    return count, seconds


def repeat_for_a_year(db: sqlite3.Connection):
    """One node's first day."""
    query = "SELECT tally, data FROM blocks WHERE node = 'n0' AND start = ?"
    tally, data = db.execute(query, [START]).fetchone()
    block = Block.from_bytes(data)
    with database.transaction(db):
        for day in range(1, YEAR + 1):
            block.times = [each - DAY * MICROS for each in block.times]
            start = START - day * DAY
            row = [start, start, start + DAY - 60, tally, block.to_bytes()]
            db.execute("INSERT INTO blocks VALUES (NULL, 'lab', 'n0', ?, ?, ?, 0, ?, ?)", row)


def timed(folder, read):
    began = time.process_time()
    with History(folder) as history:
        read(history)
    return time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", type=int, default=4, choices=(1, 2, 4), help="in a message")
    parser.add_argument("--days", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        count, seconds = record(folder, list(FIELDS)[: options.fields], options.days)
        size = size_on_disk(folder)
        with closing(database.open_to_write(folder)) as db:
            (raw,) = db.execute("SELECT total(length(data)) FROM inputs").fetchone()
            repeat_for_a_year(db)
        print(f"a year of {SERIES} series: {size * YEAR / options.days / 1e6:.0f} MB")
        print(f"  of which raw input: {raw / size:.0%}")
        print(f"compaction: {seconds / count * 1e6:.1f} µs of CPU a message")
        series = "lab", "n0", "temperature", Span(START - YEAR * DAY, START - 1)
        rows = timed(folder, lambda history: sum(1 for _ in views.rows(history, *series)))
        plot = timed(folder, lambda history: views.buckets(history, *series, 1000))
        print(f"a year of one series: {rows:.2f} s for every row, {plot:.2f} s for a plot")


if __name__ == "__main__":
    main()
