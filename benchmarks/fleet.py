"""What packs cost on the wire, and how much a centre can take from 200 simulated gateways.

It starts its own Mosquitto and PostgreSQL on loopback. Name the measurements; the default is both.
"""

import argparse
import contextlib
import json
import random
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from brokers import Gateway, Mosquitto, publish, wait_for
from databases import Postgres, query
from sensorgate.contracts.fleet import SelfReport
from sensorgate.daemon.delivery.drafts import Draft
from sensorgate.daemon.delivery.parcels import Letter
from sensorgate.engine import Engine
from sensorgate.loading.configuration import parse_config

BEGIN = 1_780_000_020
PERIOD = 60
LOSS = 0.05
FIELDS = {
    "temperature": (17, 0.04),
    "humidity": (60, 0.15),
    "soil": (31, 0.05),
    "level": (240, 0.3),
}
"""The mean and the typical step of each."""


def site(nodes, slots):
    """What a gateway with default settings would pack, and how many readings it got."""
    stream = {"topics": ["field/{node}"], "period": PERIOD, "clock": "data"}
    engine = Engine(parse_config(json.dumps({"streams": {"field": stream}})), "seed")
    dice = random.Random(1)
    walks = [{name: mean for name, (mean, _) in FIELDS.items()} for _ in range(nodes)]
    readings = 0
    for slot in range(slots):
        for node, walk in enumerate(walks):
            for name, (_, step) in FIELDS.items():
                walk[name] += dice.gauss(0, step)
            if dice.random() > LOSS:
                body = {name: round(value, 2) for name, value in walk.items()}
                body["time"] = BEGIN + PERIOD * slot + node % 20
                engine.receive(f"field/probe-{node}", json.dumps(body).encode(), BEGIN, False)
                readings += len(FIELDS)
    messages = [each for each in engine.drain() if each.kind in ("clean", "revised")]
    return messages, readings


def packed(messages, span):
    drafts = [Draft(span)]
    for each in messages:
        letter = Letter(each.topic, each.payload, kind=each.kind, gateway="sensorgate")
        if not drafts[-1].add(letter):
            drafts.append(Draft(span))
            drafts[-1].add(letter)
    return [pack for draft in drafts for pack in draft.seal(128_000)]


def sizes(_):
    print("| Nodes | No packs | `pack: 10m` | `pack: 1h` |\n|--:|--:|--:|--:|")
    for nodes in (1, 5, 50):
        messages, readings = site(nodes, 360)
        forms = [messages, packed(messages, 600), packed(messages, 3600)]
        totals = [sum(len(each.topic) + len(each.payload) for each in form) for form in forms]
        print(f"| {nodes} |", " | ".join(f"{total / readings:.1f}" for total in totals), "|")


def cpu(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def centre(options):
    """Every gateway sends an hour's packs at once, as after an outage of the hub."""
    packs = packed(site(options.nodes, 62)[0], 600)[:6]
    slots = sum(pack.messages for pack in packs) * options.gateways
    names = [f"site/{number}" for number in range(options.gateways)]
    report = SelfReport(int(time.time()), 900, "0", "0")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        hub = stack.enter_context(Mosquitto(folder))
        database = stack.enter_context(Postgres(durable=True))
        config = {
            "source": {"url": hub.url},
            "gateways": ["site/+"],
            "collect": {"share": "all"},
            "sinks": {"db": {"use": "postgres", "url": database.url}},
        }
        centres = [
            stack.enter_context(Gateway(folder / f"c{n}", config | {"prefix": f"c{n}"})).ready()
            for n in range(options.centres)
        ]
        for each in centres:
            each.until(lambda report: report.sinks[0].state == "running")
        ours = [process for each in centres for process in each.family()]
        before = cpu(ours)
        began = time.monotonic()
        publish(hub, [(f"{name}/report", msgspec.to_builtins(report)) for name in names], True)
        publish(hub, [(f"{name}/pack", pack.payload) for pack in packs for name in names])
        peak = 0

        def written():
            nonlocal peak
            time.sleep(0.5)
            peak = max(peak, sum(process.memory_full_info().pss for process in ours))
            return sum(each.report().sinks[0].written for each in centres) >= slots

        wait_for(written, patience=1800)
        seconds = time.monotonic() - began
        used = cpu(ours) - before
        server = cpu(psutil.Process(database.process.pid).children())
        ((rows, gateways),) = query(
            database.url, "SELECT count(*), count(DISTINCT gateway) FROM readings"
        )
        listed = len(centres[0].report().fleet)
    print(f"{rows:,} values from {gateways} gateways, of which {listed} are listed")
    print(f"{seconds:.0f} s, {rows / seconds:,.0f} values a second")
    print(f"CPU: {used:.1f} s in the centre, {server:.1f} s in PostgreSQL")
    print(f"memory of the centre: {peak / 1e6:.0f} MB at most")


def main():
    measurements = {"sizes": sizes, "centre": centre}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="sizes|centre", default=list(measurements))
    parser.add_argument("--gateways", type=int, default=200)
    parser.add_argument("--nodes", type=int, default=10, help="for each gateway")
    parser.add_argument("--centres", type=int, default=1)
    options = parser.parse_args()
    for name in options.names:
        measurements[name](options)


if __name__ == "__main__":
    main()
