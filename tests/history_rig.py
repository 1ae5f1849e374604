"""For the history's tests: a state folder that is fed as the gateway would feed it."""

import json
import math

import msgspec
from click.testing import CliRunner

from sensorgate.cli import main
from sensorgate.contracts.epochs import new_epoch
from sensorgate.contracts.times import format_time
from sensorgate.daemon.history.protocol import Share
from sensorgate.daemon.history.tap import HistoryTap
from sensorgate.daemon.store.database import Store
from sensorgate.daemon.worker.protocol import Batch, Incoming, Job
from sensorgate.engine import Engine
from sensorgate.history import views
from sensorgate.history.journal import Entry
from sensorgate.history.packing import squeeze
from sensorgate.history.reader import History
from sensorgate.history.reclean import reclean
from sensorgate.history.settings import Settings
from sensorgate.history.spans import DAY, Span
from sensorgate.history.tasks import Task
from sensorgate.history.upkeep import Upkeep, keep_up_or_salvage
from sensorgate.loading.configuration import load_config

START = 1_767_225_600
EPOCH = "1jdr6k000aaa"
LAB = {
    "topics": ["s/{node}"],
    "period": "1m",
    "window": 20,
    "max_gap": "5m",
    "timezone": "UTC",
    "imputer": "linear",
    "outliers": ["range"],
}


def sensorgate(*words, status=0):
    """Run a command, and return all that it printed."""
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def reading(minute, node="a", arrives=None, **fields):
    """A message with its own time. By default its one field counts the minutes."""
    body = {"ts": START + 60 * minute, **(fields or {"t": minute})}
    arrival = START + 60 * (minute if arrives is None else arrives) + 1
    return Incoming(f"s/{node}", json.dumps(body).encode(), arrival, False)


def slot(minute, fields, quality=None, node="a", read=True, **more):
    """The body of a clean message."""
    time = START + 60 * minute
    return {
        "time": format_time(time),
        "stream": "lab",
        "node": node,
        "epoch": EPOCH,
        "revision": 0,
        "observed": {"time": format_time(time + 1.25), "clock": "arrival"} if read else None,
        "fields": fields,
        "quality": quality or {},
    } | more


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.store = Store(folder)
        self.path = folder.parent / "config.yaml"
        self.published = []
        self._epoch = ""
        self.configure()

    def configure(self, limits=None, **stream):
        written = {"state_dir": str(self.folder), "streams": {"lab": LAB | stream}}
        self.path.write_text(json.dumps(written | {"limits": limits or {}}))
        self.config = load_config(self.path)

    def start(self):
        """A live engine, with the tap that the worker gives it."""
        self._tap = HistoryTap(Job.of(self.config), self.config)
        self._tap.engine = Engine(self.config, now=START, history=True)

    def take(self, messages, until=None, orders=b""):
        """One commit. Returns its share."""
        engine = self._tap.engine
        self._tap.obey(orders)
        for message in messages:
            engine.receive(message.topic, message.payload, message.arrival)
        closed = messages[-1].arrival if until is None else START + 60 * until
        engine.advance(closed)
        opened = messages[0].arrival if messages else closed
        self._tap.received(Batch(1, "live", opened, closed, None, len(messages), b""), messages)
        output = engine.drain()
        self.published += output
        self._tap.add(output)
        share = msgspec.msgpack.decode(self._tap.take(False), type=Share)
        if share.entry:
            self.add(share.entry)
        return share

    def reclean(self, first=-math.inf, last=math.inf, cause="command", **more):
        """Between two minutes. Returns the bodies that it publishes, by kind."""
        self.compact()
        self._epoch = new_epoch(START + DAY, after=self._epoch)
        task = Task("reclean", "lab", cause, START + 60 * first, through=START + 60 * last, **more)
        steps = reclean(self.config, task, self._epoch, [])
        messages = [message for step in steps for message in step.messages]
        settings = Settings.of(self.config)
        entry = Entry(settings.key, settings.to_bytes())
        entry.add(messages)
        self.add(squeeze(entry))
        bodies = {}
        for message in messages:
            bodies.setdefault(message.kind, []).append(json.loads(message.payload))
        return bodies

    def command(self, *words, status=0):
        return sensorgate(*words, "-c", self.path, status=status)

    def values(self, node="a", field="t"):
        """By minute: the value and its status."""
        with self.read() as history:
            return {
                (row.time - START) // 60: (row.value, row.status)
                for row in views.rows(history, "lab", node, field, Span())
            }

    def commit(self, slots=(), events=(), rejections=(), **more):
        entry = Entry(**more)
        entry.slots += map(msgspec.json.encode, slots)
        entry.events += map(msgspec.json.encode, events)
        entry.rejections += map(msgspec.json.encode, rejections)
        self.add(squeeze(entry))

    def add(self, entry):
        self.store.db.execute("INSERT INTO journal (count, data) VALUES (0, ?)", [entry])

    def compact(self, keep=400 * DAY, size=10**9, delete=True, thorough=True):
        kept = keep_up_or_salvage(
            Upkeep(str(self.folder), keep, size, {"lab": 60}, False, thorough)
        )
        if delete:
            self.store.db.execute("DELETE FROM journal WHERE id <= ?", [kept.mark.id])
        return kept

    def read(self):
        return History(self.folder)

    def slots(self, node="a"):
        with self.read() as history:
            return msgspec.to_builtins(list(history.slots("lab", node)))
