"""Receipts, the broker's window and its drops, against small models of brokers."""

import random
from zlib import crc32

import pytest

from sensorgate.daemon.source.drops import Drops
from sensorgate.daemon.source.receipts import Receipts
from sensorgate.daemon.source.window import Window
from sensorgate.daemon.store.database import Store


class Session:
    """A broker's queue for us, and a gateway that stores what it takes to be new."""

    def __init__(self, store, renumbers, flags):
        self.store = store
        self.renumbers = renumbers
        self.flags = flags
        self.receipts = Receipts(store)
        self.unacknowledged = []
        self.last_id = 100
        self.unsaved = []
        self.saved = []

    def publish(self, payload):
        self.last_id += 1
        self.unacknowledged.append((self.last_id, payload))
        self._deliver(self.last_id, payload, duplicate=False)

    def commit(self):
        with self.store.transaction():
            self.receipts.save(self.receipts.count)
        self.saved += self.unsaved
        self.unsaved = []

    def acknowledge(self):
        self.commit()
        self.unacknowledged = []
        self.receipts.confirmed(self.receipts.count)

    def crash(self):
        self.receipts = Receipts(self.store)
        self.unsaved = []
        self.reconnect()

    def reconnect(self):
        self.receipts.reconnected(session_present=True)
        if self.renumbers:
            payloads = [payload for _, payload in self.unacknowledged]
            self.unacknowledged = list(enumerate(payloads, 1))
            self.last_id = len(payloads)
        for mid, payload in self.unacknowledged:
            self._deliver(mid, payload, self.flags)

    def _deliver(self, mid, payload, duplicate):
        if self.receipts.take(mid, crc32(payload), duplicate):
            self.unsaved.append(payload)


@pytest.mark.parametrize(
    ("renumbers", "flags"),
    [(False, True), (False, False), (True, True)],
    ids=["as specified", "with no DUP flag", "numbering from 1"],
)
def test_every_message_counts_once_whatever_fails_and_however_alike_they_are(
    tmp_path, renumbers, flags
):
    for seed in range(25):
        chance = random.Random(seed)
        (folder := tmp_path / str(seed)).mkdir()
        store = Store(folder)
        store.db.execute("PRAGMA synchronous = OFF")
        session = Session(store, renumbers, flags)
        events = [session.commit, session.acknowledge, session.crash, session.reconnect]
        sent = []
        for _ in range(80):
            if chance.random() < 0.5:
                sent.append(chance.choice([b"pressed", b"pressed", b"released"]))
                session.publish(sent[-1])
            else:
                chance.choice(events)()
        session.commit()
        assert sorted(session.saved) == sorted(sent), seed
        store.close()


def test_a_repeat_on_the_same_connection_counts_once(tmp_path):
    receipts = Receipts(Store(tmp_path))
    assert receipts.take(7, 1234, duplicate=False)
    assert not receipts.take(7, 1234, duplicate=True)
    assert receipts.take(8, 1234, duplicate=False)


def simulate(arrivals, broker_window, seconds=60):
    """Returns how many messages were still queued at the end, and how many commits there were."""
    window = Window(interval=1.0)
    queued = 0
    owed = 0
    commits = 0
    next_commit = 1.0
    for tick in range(seconds * 200):
        now = tick / 200
        queued += arrivals(tick)
        if count := min(queued, broker_window - owed):
            queued -= count
            owed += count
            window.arrived(count, owed, now)
        if owed and (now >= next_commit or window.is_full(owed, now)):
            window.acknowledging(owed, now)
            window.confirmed(now)
            owed = 0
            commits += 1
            if now >= next_commit:
                next_commit = now + 1
    return queued, commits


@pytest.mark.parametrize("size", [1, 10, 32])
@pytest.mark.parametrize("burst", [1, 100])
def test_a_narrow_window_does_not_hold_up_a_hundred_messages_a_second(size, burst):
    queued, _ = simulate(lambda tick: burst * (tick % (2 * burst) == 0), size)
    assert queued <= 200


@pytest.mark.parametrize("rate", [0.5, 2, 5, 20, 100])
def test_a_wide_window_is_committed_about_once_a_second(rate):
    chance = random.Random(rate)
    _, commits = simulate(lambda _: chance.random() < rate / 200, 16_384, seconds=300)
    assert commits <= 330


def dropped(*connections):
    drops = Drops()
    total = 0
    for ids in connections:
        drops.lose_track()
        total += sum(map(drops.before, ids))
    return total


def test_gaps_in_the_ids_count_only_from_a_broker_that_counts_up():
    assert dropped([*range(5, 1005), 2305, 2306, 2310]) == 1303
    assert dropped([*range(65_500, 65_536), *range(1, 9), 19]) == 10
    assert dropped(range(500, 600), range(1, 50), range(30, 90)) == 0
    assert dropped([*range(1, 40), *range(1, 40)]) == 0
    assert dropped([3, 53, 54, *range(103, 200), 250]) == 0


def test_a_new_connection_does_not_wait_to_find_out_that_its_window_is_narrow():
    window = Window(interval=2.0)
    window.arrived(10, 10, now=100.0)
    assert window.is_full(10, now=100.0)
    window.arrived(1, 11, now=100.1)
    assert not window.is_full(11, now=100.1)
