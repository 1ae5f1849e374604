"""What goes into the history comes out the same, wherever it lies by then."""

import os
import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from history_rig import EPOCH, START, slot
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.times import format_time
from sensorgate.history import columns, compaction, loose, upkeep
from sensorgate.history.blocks import MADE
from sensorgate.history.files import database_path, size_on_disk
from sensorgate.history.inputs import Arrivals, Input, Received, pack_input, unpack_input
from sensorgate.history.spans import ALWAYS, DAY, HOUR, Span

VALUES = st.one_of(
    st.none(),
    st.booleans(),
    st.text(max_size=3),
    st.integers(-(2**63), 2**64 - 1),
    st.integers(-50, 50),
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(-9999, 9999).map(lambda number: number / 100),
)
quick = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@quick
@given(st.lists(VALUES, max_size=40))
def test_a_column_keeps_every_digit_and_type(values):
    assert repr(columns.unpack(columns.pack(values))) == repr(values)


@quick
@given(st.lists(st.sampled_from([0.0, -0.0, 1.5, -2.25, 0.1 + 0.2, 1e300, None]), max_size=9))
def test_a_column_of_floats_alone_keeps_them_too(values):
    assert repr(columns.unpack(columns.pack(values))) == repr(values)


def test_a_slowly_moving_reading_takes_about_a_byte():
    rng = random.Random(0)
    values = [round(21 + rng.gauss(0, 0.1), 2) for _ in range(1440)]
    assert len(columns.pack(values)) < 1440


@quick
@given(st.lists(st.tuples(st.sampled_from("abc"), st.binary(max_size=9), st.booleans())))
def test_input_keeps_its_order_and_its_bytes(sent):
    messages = [
        Received(topic, payload, START + index / 8, retain, "too large" if retain else None)
        for index, (topic, payload, retain) in enumerate(sent)
    ]
    source = Input(
        [Arrivals("backlog", START, None, messages[:2]), Arrivals("live", 5.0, 9.0, messages[2:])]
    )
    assert unpack_input(pack_input(source)) == source


def random_slot(rng, minute, revision, epoch):
    remarks = [
        (rng.randint(0, 900) / 10, None),
        (rng.choice([True, "open", 7, -0.0]), None),
        (None, {"status": "missing"}),
        (20.5, {"status": "replaced", "method": "auto", "low": 20.1, "high": 21, "raw": -127}),
        (3, {"status": "measured", "samples": [1, 3.5, "x"]}),
    ]
    chosen = {name: rng.choice(remarks) for name in rng.sample(["t", "h", "é/x"], 2)}
    fields = {name: value for name, (value, _) in chosen.items()}
    quality = {name: remark for name, (_, remark) in chosen.items() if remark}
    return slot(minute, fields, quality, read=rng.random() < 0.8, revision=revision, epoch=epoch)


@pytest.mark.parametrize("seed", range(4))
def test_the_best_version_is_read_however_commits_and_compactions_fall(site, seed):
    rng = random.Random(seed)
    best = {}
    for _ in range(25):
        slots = []
        for minute in rng.sample(range(1380, 1500), 8):
            known = best.get(minute)
            later = rng.random() < 0.2 or (known and known["epoch"] != EPOCH)
            epoch = "1jdr6k001aaa" if later else EPOCH
            revision = known["revision"] + 1 if known and known["epoch"] == epoch else 0
            best[minute] = random_slot(rng, minute, revision, epoch)
            slots.append(best[minute])
        site.commit(slots)
        if rng.random() < 0.5:
            # Without the deletion, it is as if the gateway had been killed just before.
            site.compact(delete=rng.random() < 0.7)
        assert site.slots() == [best[minute] for minute in sorted(best)]


def arrivals(minute, payload=b"x"):
    time = START + 60 * minute
    messages = [Received("s/a", payload, time)]
    return {"arrivals": [Arrivals("live", time, None, messages)], "spans": {"lab": (time, time)}}


def stored_input(site):
    with site.read() as history:
        sources = [*map(history.input, history.input_parts("lab")), history.recent_input()]
    return [(each.arrival - START) // 60 for source in sources for each in source.messages()]


def test_a_journal_row_is_absorbed_once_even_if_its_id_is_used_again(site):
    site.commit(**arrivals(0))
    site.compact(delete=False)
    site.compact()
    site.commit(**arrivals(1))
    assert stored_input(site) == [0, 1]
    site.compact()
    assert stored_input(site) == [0, 1]


def test_a_step_that_is_held_in_parts_gives_each_node_one_piece(site, monkeypatch):
    monkeypatch.setattr(loose, "_SLOTS_IN_MEMORY", 70)
    monkeypatch.setattr(compaction, "_INPUT_MESSAGES", 4)
    monkeypatch.setattr(compaction, "_READ_BYTES", 1000)
    nodes = [f"n{number}" for number in range(40)]
    for minute in range(10):
        slots = [slot(minute, {"t": minute}, node=node) for node in nodes]
        site.commit(slots, made=minute // 5, **arrivals(minute))
    assert site.compact().nodes == 40
    assert stored_input(site) == list(range(10))
    with site.read() as history:
        spans = [part.readings for part in history.input_parts("lab")]
        assert [(span.end - span.start) / 60 for span in spans] == [3, 3, 1]
        for node in nodes:
            [block] = history.blocks("lab", node)
            assert block.column(("value", "t")) == list(range(10))
            assert block.column(MADE) == [0] * 5 + [1] * 5


def test_events_and_rejections_are_found_by_span_and_by_newest(site):
    def body(minute, **more):
        return {"time": format_time(START + 60 * minute), "stream": "lab", **more}

    for minutes in ([0, 1, 2], [3, 4], [5]):
        site.compact()
        events = [body(minute, node="ab"[minute % 2]) for minute in minutes]
        site.commit(events=events, rejections=map(body, minutes))
    with site.read() as history:
        assert history.rejections() == [body(minute) for minute in range(6)]
        assert history.rejections(newest=4) == [body(minute) for minute in range(2, 6)]
        assert history.rejections(Span(START + 60, START + 180), newest=2) == [body(2), body(3)]
        assert history.rejections(stream="other") == []
        assert history.events(node="b", newest=2) == [body(3, node="b"), body(5, node="b")]
        assert len(history.events(Span(START + 120, START + 240))) == 3


def fill(site, days, **limits):
    """A slot an hour."""
    rng = random.Random(0)
    for day in days:
        minutes = range(1440 * day, 1440 * (day + 1), 60)
        slots = [slot(minute, {"t": minute}) for minute in minutes]
        site.commit(slots, **arrivals(minutes[-1], rng.randbytes(20_000)))
        site.compact(**limits)


def days_held(site):
    return sorted({each["fields"]["t"] // 1440 for each in site.slots()})


def test_age_is_counted_in_the_streams_own_time(site):
    fill(site, range(30), keep=20 * DAY)
    assert days_held(site) == list(range(9, 30))
    assert [minute // 1440 for minute in stored_input(site)] == list(range(9, 30))
    with site.read() as history:
        [series] = history.series()
        assert series.first == START + 9 * DAY
        assert [hole.holds(START + 8 * DAY) for hole in history.holes("lab")] == [True]


def test_a_clock_that_jumps_years_ahead_does_not_cost_the_history(site):
    fill(site, [*range(10), 9000, 9001], keep=20 * DAY)
    assert days_held(site) == [*range(10), 9000, 9001]


def test_the_oldest_goes_when_the_size_is_reached_and_the_file_shrinks_with_the_cap(site):
    fill(site, range(20), size=300_000)
    assert size_on_disk(site.folder) <= 300_000
    held = days_held(site)
    assert held == list(range(held[0], 20))
    assert 8 <= len(held) < 15
    site.compact(size=100_000)
    assert size_on_disk(site.folder) <= 100_000
    assert days_held(site)[-1] == 19


def test_an_interruption_leaves_a_hole_between_the_slots_around_it(site):
    site.commit([slot(0, {"t": 1})])
    site.commit(interrupted=True)
    site.commit([slot(60, {"t": 1}), slot(60, {"t": 1}, stream="new")])
    site.compact()
    with site.read() as history:
        assert history.holes("lab") == [Span(START, START + HOUR)]
        assert history.holes("new") == [Span(end=START + HOUR)]
        assert history.holes("unheard") == [ALWAYS]


def test_a_flipped_bit_costs_one_block_and_changes_no_value(site):
    fill(site, range(4))
    with closing(sqlite3.connect(database_path(site.folder))) as db, db:
        query = "SELECT id, data FROM blocks WHERE start = ?"
        number, data = db.execute(query, [START + DAY]).fetchone()
        flipped = data[:60] + bytes([data[60] ^ 1]) + data[61:]
        db.execute("UPDATE blocks SET data = ? WHERE id = ?", [flipped, number])
    assert days_held(site) == [0, 2, 3]


def test_a_damaged_journal_row_is_counted_and_leaves_a_hole(site):
    site.commit([slot(0, {"t": 1})])
    site.add(b"junk")
    site.commit([slot(2, {"t": 2})])
    assert site.compact().damaged == 1
    assert len(site.slots()) == 2
    with site.read() as history:
        assert history.holes("lab") == [Span(START, START + 120)]


def test_what_can_be_read_of_a_file_cut_short_is_kept(site):
    fill(site, range(10))
    path = database_path(site.folder)
    os.truncate(path, path.stat().st_size - 30_000)
    site.commit([slot(14_400, {"t": 14_400})])
    assert site.compact().damaged
    assert {0, 1, 2, 3, 4, 5, 10} <= set(days_held(site))


def test_a_file_of_junk_is_replaced(site):
    fill(site, range(1))
    database_path(site.folder).write_bytes(b"junk" * 1000)
    with pytest.raises(UserError, match="cannot read the history"):
        site.read()
    site.commit([slot(1440, {"t": 1440})])
    assert site.compact().damaged
    assert days_held(site) == [1]


def test_a_newer_format_is_left_untouched(site):
    fill(site, range(1))
    path = database_path(site.folder)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    for use in (site.read, site.compact):
        with pytest.raises(UserError, match="has format 99"):
            use()
    assert path.read_bytes() == before


def test_reading_and_compacting_need_no_numpy():
    modules = "sensorgate.history.views, sensorgate.daemon.history.part"
    code = f"import sys, {modules}; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_block_that_keeps_growing_stays_in_few_pieces_and_ends_as_one(site, monkeypatch):
    monkeypatch.setattr(upkeep, "STEP_BYTES", 1)
    monkeypatch.setattr(compaction, "_MOST_PIECES", 4)
    slots = [slot(minute, {"t": minute}) for minute in range(10)]

    def pieces():
        with closing(sqlite3.connect(database_path(site.folder))) as db:
            return db.execute("SELECT count(*) FROM blocks").fetchone()[0]

    for half, expected in ((slots[:5], 2), (slots[5:], 3), ([], 1)):
        for each in half:
            site.commit([each])
        site.compact()
        assert pieces() == expected
    assert site.slots() == slots


def test_the_merging_of_a_day_is_spread_over_the_compactions_that_follow(site):
    def unmerged():
        with closing(sqlite3.connect(database_path(site.folder))) as db:
            query = "SELECT count(*) FROM blocks WHERE tally IS NULL AND start = ?"
            return db.execute(query, [START]).fetchone()[0]

    site.commit([slot(minute, {"t": minute}, node=node) for minute in range(60) for node in "abc"])
    left = []
    for minute in range(1440, 1444):
        site.commit([slot(minute, {"t": 0})])
        site.compact(thorough=False)
        left.append(unmerged())
    assert left == [3, 2, 1, 0]
