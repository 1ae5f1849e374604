"""What goes where, and in which form."""

import json

import pytest

from delivery_rig import encode, slot
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.exchange import Outgoing
from sensorgate.contracts.packs import unpack
from sensorgate.daemon.delivery.drafts import Draft
from sensorgate.daemon.delivery.parcels import Letter, decode_share, open_parcel
from sensorgate.daemon.delivery.routes import live_routes, resend_routes
from sensorgate.daemon.delivery.sorting import Sorter
from sensorgate.loading.configuration import parse_config

EVENT = Outgoing("event", "sensorgate/event/lab/a", b"{}")
SERIES = Outgoing("series", "sensorgate/series/lab/a", b"{}", latest=True)
OUTPUT = [slot("a", 1), slot("b", 1), slot("a", 0, revision=1), EVENT, SERIES]
SINKS = {"db": {"use": "postgres", "url": "postgresql://localhost/x"}}


def configured(upstream=None, **more):
    upstream = {"url": "mqtt://hub.example.com", **(upstream or {})}
    streams = {"lab": {"topics": ["s/{node}"], "period": "1m"}}
    return parse_config(json.dumps({"streams": streams, "upstream": upstream, **more}))


def sort(routes, messages=OUTPUT):
    """The letters of each destination's lanes."""
    sorter = Sorter(routes)
    sorter.add(messages)
    share = decode_share(sorter.take())
    assert sorter.take() == b""
    lanes = {}
    for parcel in share.parcels:
        lanes.setdefault((parcel.destination, parcel.lane), []).extend(open_parcel(parcel.data))
    for latest in share.latest:
        lanes.setdefault((latest.destination, "latest"), []).append(latest)
    return lanes


def kinds(routes, destination):
    return {
        lane: [letter.topic.split("/")[1] for letter in letters]
        for (name, lane), letters in sort(routes).items()
        if name == destination
    }


def test_by_default_all_goes_upstream_and_only_series_are_noted_for_sinks():
    routes = live_routes(configured())
    assert kinds(routes, "upstream") == {
        "main": ["clean", "clean"],
        "yielding": ["revised"],
        "events": ["event"],
        "latest": ["series"],
    }
    assert kinds(routes, "(sinks)") == {"main": ["series"], "latest": ["series"]}


@pytest.mark.parametrize(
    ("batch", "named", "slots"),
    [
        (True, ["clean", "revised"], 3),
        (True, ["clean"], 2),
        (True, ["batch"], 3),
        (False, ["batch"], 3),
    ],
)
def test_a_list_that_names_slots_in_any_way_gets_them(batch, named, slots):
    routes = live_routes(configured({"batch": batch}, publish={"upstream": named}))
    batches = sort(routes)["upstream", "main"]
    assert {letter.topic for letter in batches} == {"sensorgate/batch/lab"}
    assert sum(len(json.loads(letter.payload)) for letter in batches) == slots


def test_batches_fit_a_packet_and_keep_each_closing_apart():
    messages = [slot(f"n{node}", number) for number in range(2) for node in range(20)]
    routes = live_routes(configured({"batch": True, "max_packet": 1000}))
    batches = sort(routes, messages)["upstream", "main"]
    bodies = [json.loads(letter.payload) for letter in batches]
    assert max(len(letter.topic) + len(letter.payload) for letter in batches) < 1000
    assert [body for each in bodies for body in each] == [json.loads(m.payload) for m in messages]
    assert all(len({body["time"] for body in each}) == 1 for each in bodies)


@pytest.mark.parametrize("form", [{"batch": True}, {"pack": "10m"}])
def test_the_upstreams_form_changes_nothing_for_the_source_or_the_sinks(form):
    routes = live_routes(configured(form, publish={"source": ["clean"]}, sinks=SINKS))
    assert kinds(routes, "local") == {"main": ["clean", "clean"]}
    assert sorted(kinds(routes, "(sinks)")["main"]) == sorted(each.kind for each in OUTPUT)


def test_events_and_latest_values_do_not_wait_for_a_pack():
    assert kinds(live_routes(configured({"pack": "10m"})), "upstream") == {
        "gathered": ["clean", "clean", "revised"],
        "events": ["event"],
        "latest": ["series"],
    }


def test_a_resend_yields_and_goes_only_where_it_is_asked():
    config = configured({"pack": "10m"}, sinks=SINKS, publish={"source": ["clean"]})
    old = OUTPUT[:3]
    assert sort(resend_routes(config, "db"), old).keys() == {("db", "yielding")}
    assert len(sort(resend_routes(config), old)) == 3
    ((place, [pack]),) = sort(resend_routes(config, "upstream"), old).items()
    assert place == ("upstream", "yielding")
    assert [payload for _, payload in unpack(pack.payload, 10_000)] == [m.payload for m in old]
    with pytest.raises(UserError, match="did you mean 'db'"):
        resend_routes(config, "dbs")


def letter(message):
    return Letter(message.topic, message.payload, kind=message.kind, gateway="sensorgate")


def packed(*messages, max_packet=128_000):
    draft = Draft(600)
    assert all(draft.add(letter(message)) for message in messages)
    return [unpack(pack.payload, 10**6) for pack in draft.seal(max_packet)]


def test_a_pack_holds_only_the_best_version_and_leaves_no_hole_in_clean():
    best = slot("a", 0, revision=2, value=3)
    others = [slot("b", 0), slot("a", 0, 1, epoch="e2"), slot("a", -30, revision=1)]
    (inside,) = packed(slot("a", 0), slot("a", 0, revision=1), *others, best)
    assert inside == [
        ("clean/lab/a", best.payload),
        *((each.topic.removeprefix("sensorgate/"), each.payload) for each in others),
    ]


def test_an_aggregate_is_superseded_only_by_its_own_revision():
    def aggregate(start, revision):
        body = {"stream": "lab", "name": "s", "start": start, "epoch": "e", "revision": revision}
        return Outgoing("aggregate", "sensorgate/aggregate/lab/s", encode(body))

    messages = [aggregate("x", 0), aggregate("y", 0), aggregate("x", 1)]
    assert [each for _, each in packed(*messages)[0]] == [messages[2].payload, messages[1].payload]


def test_a_pack_covers_no_more_than_its_span_of_each_stream():
    draft = Draft(600)
    assert all(draft.add(letter(slot("a", number))) for number in range(10))
    assert draft.add(letter(slot("a", 5000, stream="other")))
    assert not draft.add(letter(slot("a", 10)))


def test_packs_are_split_to_fit_a_packet():
    messages = [slot(f"n{node}", 0, value=node**5 % 100_003 / 7) for node in range(300)]
    parts = packed(*messages, max_packet=1000)
    assert len(parts) > 2
    assert [payload for part in parts for _, payload in part] == [m.payload for m in messages]
