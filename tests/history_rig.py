"""For the history's tests: a state folder that is fed as the gateway would feed it."""

import msgspec

from sensorgate.contracts.times import format_time
from sensorgate.daemon.history.upkeep_main import Upkeep, keep_up_or_salvage
from sensorgate.daemon.store.database import Store
from sensorgate.history.journal import Entry
from sensorgate.history.packing import squeeze
from sensorgate.history.reader import History
from sensorgate.history.spans import DAY

START = 1_767_225_600
EPOCH = "1jdr6k000aaa"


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

    def commit(self, slots=(), events=(), rejections=(), **more):
        entry = Entry(**more)
        entry.slots += map(msgspec.json.encode, slots)
        entry.events += map(msgspec.json.encode, events)
        entry.rejections += map(msgspec.json.encode, rejections)
        self.add(squeeze(entry))

    def add(self, entry):
        self.store.db.execute("INSERT INTO journal (count, data) VALUES (0, ?)", [entry])

    def compact(self, keep=400 * DAY, size=10**9, delete=True):
        kept = keep_up_or_salvage(Upkeep(str(self.folder), keep, size, {"lab": 60}, False))
        if delete:
            self.store.db.execute("DELETE FROM journal WHERE id <= ?", [kept.mark.id])
        return kept

    def read(self):
        return History(self.folder)

    def slots(self, node="a"):
        with self.read() as history:
            return msgspec.to_builtins(list(history.slots("lab", node)))
