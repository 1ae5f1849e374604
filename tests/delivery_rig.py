"""For the tests of delivery: the engine's messages, and an outbox with no daemon around it."""

import json
from collections import Counter

from sensorgate.contracts.exchange import Outgoing
from sensorgate.contracts.times import format_time
from sensorgate.daemon.delivery.outbox import Outbox
from sensorgate.daemon.delivery.parcels import Letter, Parcel
from sensorgate.daemon.store.database import Store

START = 1_767_225_600


def encode(body):
    return json.dumps(body, separators=(",", ":")).encode()


def slot(node, number, revision=0, value=20.5, stream="lab", epoch="e1", prefix="sensorgate"):
    kind = "revised" if revision else "clean"
    time = format_time(START + 60 * number)
    body = {
        "time": time,
        "stream": stream,
        "node": node,
        "epoch": epoch,
        "revision": revision,
        "observed": {"time": time, "clock": "device"},
        "fields": {"level": value},
        "quality": {},
    }
    topic = f"{prefix}/{kind}/{stream}/{node}"
    return Outgoing(kind, topic, encode(body), stream=stream, close=number)


class Queues(Outbox):
    def __init__(self, folder):
        self.counters = Counter()
        super().__init__(Store(folder), self.counters)
        self.store.db.execute("PRAGMA synchronous = OFF")

    def put(self, lane, *letters, to="upstream"):
        """One parcel. A letter may be given as text, such as a1: its topic and then its number."""
        letters = [Letter(x[0], x.encode()) if isinstance(x, str) else x for x in letters]
        self.commit(lambda: self.add(Parcel.of(to, lane, letters)))

    def commit(self, write=lambda: None):
        with self.store.transaction():
            self.tidy()
            write()

    def drain(self, lane, to="upstream"):
        entries = list(iter(lambda: self.next(self.lane(to, lane)), None))
        for entry in entries:
            self.finish(entry)
        return [entry.letter.payload.decode() for entry in entries]
