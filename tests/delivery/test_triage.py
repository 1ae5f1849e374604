"""How a sink's bad messages are found."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sensorgate.daemon.delivery.outbox import Entry
from sensorgate.daemon.delivery.parcels import ASIDE, MAIN, Letter
from sensorgate.daemon.sinks.aside import REFUSALS_A_ROUND, SecondChances
from sensorgate.daemon.sinks.scrubbing import Scrubber
from sensorgate.daemon.sinks.triage import Triage


def feed(count, judge, calls=100_000):
    """Returns the numbers written, those set aside, and how many writes failed."""
    entries = (Entry(Letter("t", b"%d" % number)) for number in range(count))
    triage = Triage(lambda: next(entries, None))
    triage.batch_size = 500
    written = []
    aside = []
    failures = 0
    for _ in range(calls):
        if not (batch := triage.next()):
            break
        verdict = judge({int(entry.letter.payload) for entry in batch})
        outcome = getattr(triage, verdict)(batch)
        if verdict == "written":
            written += [int(entry.letter.payload) for entry in outcome]
        else:
            failures += 1
            aside += [int(outcome.letter.payload)] if outcome else []
    return written, aside, failures


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sets(st.integers(0, 189), max_size=40), st.sampled_from(["refused", "faulted"]))
def test_exactly_the_bad_messages_are_set_aside_and_the_rest_keep_their_order(bad, verdict):
    written, aside, _ = feed(200, lambda batch: verdict if batch & bad else "written")
    assert aside == sorted(bad)
    assert written == [number for number in range(200) if number not in bad]


@pytest.mark.parametrize("position", [0, 1, 499, 1234])
def test_a_message_that_hangs_the_sink_is_found_in_few_hangs(position):
    _, aside, failures = feed(2000, lambda batch: "faulted" if position in batch else "written")
    assert aside == [position]
    assert failures <= 12


def test_an_outage_that_looks_like_a_fault_sets_nothing_aside():
    for length in range(1, 12):
        verdicts = iter(["written", *["faulted"] * length])
        written, aside, _ = feed(2000, lambda batch, rest=verdicts: next(rest, "written"))
        assert (written, aside) == (list(range(2000)), [])


def test_a_heap_of_bad_messages_is_offered_a_few_at_a_time_and_all_once_it_is_taken(outbox):
    outbox.put(MAIN, *(f"a{number}" for number in range(100)), to="db")
    chances = SecondChances(outbox, outbox.lane("db", ASIDE))
    assert chances.next(0, 500) == []
    for entry in iter(lambda: outbox.next(outbox.lane("db", MAIN)), None):
        chances.set_aside(entry, 0)
    outbox.commit()
    assert chances.next(4, 500) == []
    offered = 0
    while batch := chances.next(5, 500):
        chances.failed(batch, 5, cheaply=True)
        offered += 1
    outbox.commit()
    assert (offered, outbox.aside()) == (REFUSALS_A_ROUND, 100)
    while batch := chances.next(15, 500):
        for entry in batch:
            outbox.finish(entry)
    assert outbox.size == 0


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"url": "postgresql://me:hunter2@db.example.com/x"}, "password hunter2 is wrong"),
        ({"url": "postgresql://me:hunter%32@db.example.com/x"}, "password hunter2 is wrong"),
        ({"url": "postgresql://db/x?password=hunter2"}, "tried hunter2"),
        ({"dsn": "host=db password=hunter2"}, "bad dsn: host=db password=hunter2"),
        ({"urls": ["tgram://hunter2hunter2hunter2/17"]}, "no bot hunter2hunter2hunter2"),
        ({"headers": {"Authorization": "hunter2"}}, "401 for hunter2"),
        ({"token_env": "SINK_TOKEN"}, "401 for hunter2"),
        ({"password_file": "FILE"}, "401 for hunter2"),
        ({}, "404 for https://me:hunter2@example.com/hunter2?t=hunter2"),
    ],
)
def test_a_secret_is_taken_out_of_what_a_sink_says(options, said, tmp_path, monkeypatch):
    monkeypatch.setenv("SINK_TOKEN", "hunter2")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "FILE").write_text("hunter2\r\n")
    scrubbed = Scrubber(options)(said)
    assert "hunter2" not in scrubbed
    assert scrubbed[:3] == said[:3]


def test_what_helps_to_find_the_cause_is_left():
    said = 'connection to "db.example.com" failed: database "sensors" does not exist'
    assert Scrubber({"url": "postgresql://sensors:pw1@db.example.com/sensors"})(said) == said
