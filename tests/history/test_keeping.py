"""The gateway's side, without its processes: the journal's bound, and the list of tasks."""

import math
from collections import Counter
from functools import partial

import msgspec
import pytest
from msgspec.structs import replace

from history_rig import START, slot
from sensorgate.contracts.annotations import Annotation
from sensorgate.contracts.exchange import Overdue
from sensorgate.contracts.times import format_time
from sensorgate.daemon.history import keeper
from sensorgate.daemon.history.agenda import Agenda
from sensorgate.daemon.history.keeper import Keeper
from sensorgate.daemon.parts import Context
from sensorgate.history.journal import Entry
from sensorgate.history.packing import squeeze
from sensorgate.history.spans import DAY, Span
from sensorgate.history.tasks import request_files


@pytest.fixture
def context(site):
    def commit(write):
        with site.store.transaction():
            write()

    return Context(site.config, "id", site.store, Counter(), lambda: None, commit)


def keep(context, into, minute):
    entry = squeeze(Entry(slots=[msgspec.json.encode(slot(minute, {"t": 1}))]))
    context.commit(lambda: into.add(entry, 1))


def holes(site):
    site.compact()
    with site.read() as history:
        return history.holes("lab")


def test_a_full_journal_drops_counts_and_leaves_a_hole(site, context, monkeypatch):
    journal = Keeper(context)
    keep(context, journal, 0)
    with monkeypatch.context() as patch:
        patch.setattr(keeper, "_MOST_BYTES", 1)
        keep(context, journal, 1)
    keep(context, journal, 2)
    assert context.counters["history_dropped"] == 1
    assert holes(site) == [Span(START, START + 120)]


def test_the_time_for_which_the_history_was_off_is_a_hole(site, context):
    keep(context, Keeper(context), 0)
    context.config = replace(site.config, history=None)
    Keeper(context)
    context.config = site.config
    keep(context, Keeper(context), 10)
    assert holes(site) == [Span(START, START + 600)]


def spans(agenda):
    return [(task.cause, task.start, task.end, task.nodes) for task in agenda.tasks]


def test_late_readings_that_lie_close_share_a_task_which_outlasts_a_restart(context):
    agenda = Agenda(context)
    for time, node in ((START, "a"), (START + 600, "b"), (START + DAY, "a")):
        context.commit(partial(agenda.add_late, "lab", Overdue(time, time, 1, {node})))
    assert spans(Agenda(context)) == [
        ("late readings", START, START + 600, ["a", "b"]),
        ("late readings", START + DAY, START + DAY, ["a"]),
    ]


def test_an_annotation_is_acted_on_once_when_made_and_once_when_withdrawn(context):
    agenda = Agenda(context)
    made = Annotation(1, "bad", "lab", START, START + 60, "a")
    note = Annotation(2, "note", "lab", START)
    for annotation in (made, made, replace(made, withdrawn=START)):
        agenda.follow_annotations([annotation, note])
    assert spans(agenda) == [("annotation", START, START + 60, ["a"])] * 2


def test_only_a_change_to_a_dated_calibration_reaches_back(site, context):
    agenda = Agenda(context)
    dated = {"from": format_time(START), "offset": 1}
    for entries in ([], [{"gain": 2}], [dated], [dated | {"note": "certificate 7"}], []):
        site.configure(nodes={"a": {"fields": {"t": {"calibration": entries}}}})
        agenda.follow_calibrations(site.config)
    assert spans(agenda) == [("calibration", START, math.inf, None)] * 2


def test_cancelling_spares_what_the_gateway_began_by_itself(site, context):
    agenda = Agenda(context)
    agenda.add_late("lab", Overdue(START, START))
    site.command("history", "reclean")
    agenda.take_requests()
    assert [task.cause for task in agenda.tasks] == ["late readings", "command"]
    site.command("history", "cancel")
    agenda.take_requests()
    assert [task.cause for task in agenda.tasks] == ["late readings"]
    assert not request_files(site.folder)
