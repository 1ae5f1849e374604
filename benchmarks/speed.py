"""CPU, memory, latency and disk wear of the daemon, with default settings, on simulated sensors.

It starts its own Mosquitto on loopback. Name the measurements to take; by default it takes all but
`large` and `soak`.
"""

import argparse
import contextlib
import json
import platform
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from brokers import Gateway, Listener, Mosquitto, wait_for
from sensorgate.config import Broker
from sensorgate.contracts.times import parse_time
from sensorgate.mqtt import Session

# The mean and the typical step of each.
FIELDS = {
    "soil": (31, 0.05),
    "air": (17, 0.04),
    "light": (9000, 25),
    "level": (240, 0.3),
}
LOSS = 0.05
FULL_WINDOW = 1520  # slots
DAY = 1440  # slots; the history does each kind of its work at least once in so many
HASTE = 10  # how many times faster than life `wear` sends and commits
REPLAY = {"topics": ["field/{node}"], "period": 60, "clock": "data"}
BEGIN = 1_780_000_020


class Sensors:
    """Nodes whose four fields follow a shared walk and one of their own, and that lose one message
    in twenty.
    """

    def __init__(self, nodes):
        self.nodes = nodes
        self.slot = 0
        self._random = np.random.default_rng(1)
        self._walks = np.zeros((nodes, len(FIELDS)))

    def next(self, timed=True):
        random = self._random
        means, steps = np.array(list(FIELDS.values())).T
        self._walks += random.normal(size=len(FIELDS)) + random.normal(0, 0.4, self._walks.shape)
        rows = (
            (means + steps * (self._walks + random.normal(0, 0.25, self._walks.shape)))
            .round(2)
            .tolist()
        )
        stamp = {"time": BEGIN + REPLAY["period"] * self.slot} if timed else {}
        self.slot += 1
        return [
            (
                f"field/probe-{node}",
                json.dumps(stamp | dict(zip(FIELDS, rows[node], strict=True))).encode(),
            )
            for node in np.flatnonzero(random.random(self.nodes) > LOSS)
        ]


class Trial:
    """A running gateway and the sensors that feed it."""

    def __init__(self, gateway, broker, session, sensors):
        self.gateway = gateway
        self.broker = broker
        self.sensors = sensors
        self._session = session
        self.sent = 0
        self.peak = 0

    def cpu(self):
        """Of all its processes and threads, those that have ended too."""
        return sum(sum(process.cpu_times()[:4]) for process in self.gateway.family())

    def written(self):
        return sum(process.io_counters().write_bytes for process in self.gateway.family())

    def memory(self):
        """Megabytes, with pages that are shared between processes counted in shares."""
        now = sum(process.memory_full_info().pss for process in self.gateway.family()) / 1e6
        self.peak = max(self.peak, now)
        return now

    def flood(self, slots):
        """Send as fast as the gateway takes it, and wait until all is out.

        Returns how many messages that was.
        """
        before = self.sent
        checked = self.sent
        for _ in range(slots):
            for topic, payload in self.sensors.next():
                self._session.publish(topic, payload)
                self.sent += 1
            if self.sent - checked > 5000:
                self._settle(behind=10_000)
                checked = self.sent
        self._settle(behind=0)
        return self.sent - before

    def trickle(self, slots, timed, haste=1):
        """One slot's messages each second, or `haste` times as often, evenly spread."""
        before = self.sent
        start = time.monotonic()
        for slot in range(slots):
            for topic, payload in self.sensors.next(timed):
                phase = int(topic.rpartition("-")[2]) / self.sensors.nodes
                self._session.sleep(start + (slot + phase) / haste - time.monotonic())
                self._session.publish(topic, payload)
                self.sent += 1
        return self.sent - before

    def _settle(self, behind):
        self._session.flush()

        def caught_up(report):
            self.memory()
            self._session.sleep(0.1)
            return (
                self.sent
                - report.counters["received"]
                + report.backlog.inbox
                + report.backlog.messages
                <= behind
            )

        self.gateway.until(caught_up)


@contextlib.contextmanager
def broker_in(parent):
    with tempfile.TemporaryDirectory(dir=parent) as folder, Mosquitto(Path(folder)) as broker:
        yield broker


@contextlib.contextmanager
def trial(parent, nodes, stream=REPLAY, **settings):
    with broker_in(parent) as broker, Session(Broker(url=broker.url)) as session:
        config = {"source": {"url": broker.url}, "streams": {"field": stream}, **settings}
        gateway = Gateway(broker.folder, config).start()
        try:
            yield Trial(gateway.ready(), broker, session, Sensors(nodes))
        finally:
            gateway.kill()


def relay(parent):
    """For scale: paho alone, parsing and republishing."""
    with broker_in(parent) as broker, Listener(broker, "relayed/#") as output:
        process = psutil.Popen(
            [sys.executable, Path(__file__).with_name("_relay.py"), str(broker.port)]
        )
        try:
            wait_for(lambda: output.messages)
            before = sum(process.cpu_times()[:2])
            sensors = Sensors(250)
            sent = 0
            with Session(Broker(url=broker.url)) as session:
                while sent < 30_000:
                    for topic, payload in sensors.next():
                        session.publish(topic, payload)
                        sent += 1
            wait_for(lambda: len(output.messages) > sent)
            return f"{(sum(process.cpu_times()[:2]) - before) / sent * 1e6:.0f} µs a message"
        finally:
            process.kill()


def throughput(parent, nodes=250, slots=DAY, **settings):
    with trial(parent, nodes, **settings) as run:
        run.flood(FULL_WINDOW)
        before = run.cpu()
        count = run.flood(slots)
        cost = (run.cpu() - before) / count
        series = nodes * len(FIELDS)
        return f"{series} series: {cost * 1e6:.0f} µs a message, at most {run.peak:.0f} MB"


def live(parent, seconds=60):
    """On the wall clock, where each message wakes the gateway and each slot has few readings to
    share its cost.
    """
    stream = {"topics": REPLAY["topics"], "period": 1}
    with trial(parent, 20, stream) as run, Listener(run.broker, "sensorgate/clean/#") as output:
        run.trickle(10, timed=False)
        before = run.cpu()
        seen = len(output.messages)
        count = run.trickle(seconds, timed=False)
        share = (run.cpu() - before) / seconds
        memory = run.memory()
        # A slot closes one period after its time.
        delays = [
            each.arrival - parse_time(json.loads(each.payload)["time"]) - 1
            for each in output.messages[seen:]
        ]
    return (
        f"{count / seconds:.0f} messages a second: {share:.1%} of a core, {memory:.0f} MB; "
        f"output leaves {statistics.median(delays):.2f} s after its slot closes, "
        f"at worst {max(delays):.2f} s"
    )


def wear(parent):
    figures = []
    for commit in (2, 10):
        with trial(parent, 20, storage={"commit": commit / HASTE}) as run:
            run.flood(FULL_WINDOW)
            minutes = []
            for _ in range(DAY // 60):
                before = run.written()
                count = run.trickle(60, timed=True, haste=HASTE)
                minutes.append((run.written() - before) / count)
            figures.append(
                f"{statistics.mean(minutes):.0f} bytes a message with a commit every {commit}s, "
                f"and {max(minutes):.0f} in the worst minute"
            )
    return "\n         ".join(figures)


def idle(parent, seconds=30):
    with trial(
        parent, 20, {"topics": REPLAY["topics"], "period": 60}, dashboard={"listen": "127.0.0.1:0"}
    ) as run:
        run.trickle(1, timed=False)
        time.sleep(3)
        before = run.cpu()
        time.sleep(seconds)
        return f"{(run.cpu() - before) / seconds:.2%} of a core, {run.memory():.0f} MB"


def soak(parent):
    """Over a million messages, memory and the store should level off."""
    figures = []
    with trial(parent, 250) as run:
        while run.sent < 1_200_000:
            run.flood(850)
            stored = (
                sum(file.stat().st_size for file in run.gateway.state_dir.glob("store.db*")) / 1e6
            )
            figures.append(
                f"after {run.sent} messages, {run.memory():.0f} MB of memory "
                f"and {stored:.0f} MB stored"
            )
    return "\n         ".join(figures)


MEASUREMENTS = {
    "relay": relay,
    "flood": throughput,
    "batched": lambda parent: throughput(parent, upstream={"batch": True}),
    "live": live,
    "idle": idle,
    "wear": wear,
    "large": lambda parent: throughput(parent, 2500, slots=DAY // 10),
    "soak": soak,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MEASUREMENTS))
    parser.add_argument(
        "--folder", default="/var/tmp", help="where the store goes: on the disk to be measured"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MEASUREMENTS):
        parser.error(f"no measurement is called {', '.join(unknown)}")
    print(f"{platform.machine()}, {psutil.cpu_count()} cores, Python {platform.python_version()}")
    for name in arguments.names or list(MEASUREMENTS)[:-2]:
        print(f"{name:8} {MEASUREMENTS[name](arguments.folder)}", flush=True)


if __name__ == "__main__":
    main()
