"""How many values a second the database sinks write, to real servers on this machine.

The time runs from published payloads to the commit, so it includes decoding them.

    python benchmarks/sinks.py [SLOTS]
"""

import json
import random
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from databases import InfluxDB, Postgres
from sensorgate.api import Batch
from sink_rig import make, slot

NODES = 50
FIELDS = ("temperature", "humidity", "pressure", "battery")
SLOTS = int(sys.argv[1]) if len(sys.argv) > 1 else 1000


def payloads(revision):
    noise = random.Random(revision)
    for minute in range(SLOTS):
        for node in range(NODES):
            fields = {name: round(noise.gauss(20, 3), 2) for name in FIELDS}
            _, body = slot(fields, minute=minute, node=f"node-{node}", revision=revision)
            yield json.dumps(body).encode()


def cpu_seconds(server):
    """Of the sink and the server together."""
    parent = psutil.Process(server.process.pid)
    family = (parent, *parent.children())
    return time.process_time() + sum(sum(each.cpu_times()[:4]) for each in family)


def measure(server, name, options):
    with closing(make(name, **options)) as sink:
        for revision, what in enumerate(("new", "revised")):
            waiting = list(payloads(revision))
            started = time.perf_counter()
            busy = cpu_seconds(server)
            for start in range(0, len(waiting), sink.batch_size):
                batch = Batch()
                for payload in waiting[start : start + sink.batch_size]:
                    batch.add("clean", payload, "sensorgate")
                sink.write(batch)
            values = len(waiting) * len(FIELDS)
            rate = values / (time.perf_counter() - started)
            per_cpu = values / (cpu_seconds(server) - busy)
            print(f"{name}, {what}: {rate:,.0f} values a second, {per_cpu:,.0f} a CPU second")


if __name__ == "__main__":
    with Postgres(durable=True) as postgres:
        measure(postgres, "postgres", {"url": postgres.url})
    with InfluxDB() as influxdb:
        measure(influxdb, "influxdb", influxdb.options())
