"""Sparkplug B: payloads, sessions, and what is written to the plant."""

import base64
import gzip
import random
import struct
import zlib

import pytest

from device_rig import Stream, gone
from household import START
from plant import BOOLEAN, DOUBLE, INT16, STRING, Edge, metric
from sensorgate.api import Rejected
from sensorgate_plugins.decoders._sparkplug.wire import payload_type

BIRTH = "spBv1.0/works/NBIRTH/line1"
# Invented values, encoded by Eclipse Tahu's JavaScript library (sparkplug-payload 1.0.3).
FROM_TAHU = base64.b64decode(
    "CIC+/ZDeMxILCgViZFNlcSAIWAMSDgoCaTgQASABUID///8PEg8KA2kxNhACIAJQ/v///w8SDwoDaTMyEAMgA1CAgICA"
    "CBIUCgNpNjQQBCAEWP/////////v/wESCwoCdTgQBSAFUP8BEg0KA3UxNhAGIAZQ//8DEg8KA3UzMhAHIAdY/////w8S"
    "FAoDdTY0EAggCFj///////////8BEjAKAWYQCSAJSiIKB2VuZ1VuaXQKB1F1YWxpdHkSBwgMQgNiYXISBQgDGPQDZaRw"
    "o0ESEAoBZBAKIAppmpmZmZmZub8SCQoBYhALIAtwABIMCgFzEAwgDHoDMDA3Eg4KAXQQDSANWPu+/ZDeMxIJCgFuEA4g"
    "CTgBEg4KA3JhdxAPIBGCAQJhYhIiCgRwdW1wIBOSARcSDQoDcnBtIAJQ+////w8iBFB1bXAoABgA"
)


@pytest.fixture
def stream():
    return Stream("sparkplug")


@pytest.fixture
def edge(stream):
    edge = Edge(lambda time, topic, payload: stream.hear(topic, payload, at=time))
    edge.birth(0, metric(1.5, name="flow", alias=1, datatype=DOUBLE, unit="m³/h"), number=7)
    edge.publish(0, "DBIRTH", metric(-3, name="t", alias=2, datatype=INT16), device="oven")
    return edge


def asked(stream):
    return [request.topic for request in stream.decoder.requests()]


@pytest.mark.parametrize("compress", [None, zlib.compress, gzip.compress])
def test_every_scalar_type_as_another_implementation_writes_it(stream, compress):
    payload = FROM_TAHU
    if compress:
        outer = payload_type()(uuid=b"SPBV1.0_COMPRESSED", body=compress(payload))
        payload = outer.SerializeToString()
    alive, reading = stream.hear(BIRTH, payload)
    assert (alive.node, alive.online, reading.time) == ("works/line1", True, START)
    assert reading.fields == {
        "i8": -128,
        "i16": -2,
        "i32": -(2**31),
        "i64": -(2**53) - 1,
        "u8": 255,
        "u16": 65535,
        "u32": 2**32 - 1,
        "u64": 2**64 - 1,
        "f": 20.43,
        "d": -0.1,
        "b": False,
        "s": "007",
        "t": "2026-05-01T06:00:00.123Z",
        "pump/rpm": -5,
    }
    assert reading.declared["f"].unit == "bar"
    assert reading.doubted == {"f": "the device marks it as stale"}
    assert list(reading.failed) == ["n"]


def test_a_payload_that_inflates_without_end_is_refused(stream):
    outer = payload_type()(uuid=b"SPBV1.0_COMPRESSED", body=zlib.compress(bytes(5 * 2**20)))
    with pytest.raises(Rejected, match="compressed"):
        stream.hear(BIRTH, outer.SerializeToString())


@pytest.mark.parametrize("written", [0xFFFE, 0xFFFFFFFE])
def test_a_negative_number_with_or_without_its_sign_extended(edge, written):
    (reading,) = edge.publish(5, "DDATA", {"alias": 2, "int_value": written}, device="oven")
    assert (reading.node, reading.fields) == ("works/line1/oven", {"t": -2})


def test_aliases_and_the_sequence_survive_a_restart_and_its_wrap(stream, edge):
    for step in range(300):
        if step % 100 == 0:
            stream.restart()
        (reading,) = edge.publish(step, "NDATA", metric(step / 2, alias=1))
        assert (reading.fields, reading.declared["flow"].unit) == ({"flow": step / 2}, "m³/h")
        assert asked(stream) == []


def test_historical_metrics_keep_their_times_and_a_births_are_current(edge):
    then = round((START - 3600) * 1000)
    old, new = edge.publish(
        9, "NDATA", metric(2.0, alias=1), metric(1.0, alias=1, timestamp=then, is_historical=True)
    )
    assert (old.fields, old.time, old.stored) == ({"flow": 1.0}, START - 3600, True)
    assert (new.fields, new.time, new.stored) == ({"flow": 2.0}, START + 9, False)
    _, unchanged = edge.birth(20, metric(2.0, name="flow", datatype=DOUBLE, timestamp=then))
    assert unchanged.time == START + 20


@pytest.mark.parametrize(("quality", "good"), [(192, True), (0, False), (0x8000020A, False)])
def test_quality(edge, quality, good):
    (reading,) = edge.publish(5, "NDATA", metric(2.0, alias=1, quality=quality))
    assert (reading.fields, not reading.doubted) == ({"flow": 2.0}, good)


def test_a_death_takes_the_devices_along(edge):
    assert edge.death(6, number=7) == gone("works/line1", "works/line1/oven")


def test_a_will_with_another_number_counts_if_the_node_does_not_answer(stream, edge):
    assert edge.death(5, number=6) == []
    assert asked(stream) == ["spBv1.0/works/NCMD/line1"]
    edge.birth(7, metric(1.5, name="flow", alias=1, datatype=DOUBLE), number=8)
    assert stream.wait() == []
    assert edge.death(100, number=3) == []
    assert stream.wait() == gone("works/line1", "works/line1/oven")


@pytest.mark.parametrize("restarts", [False, True])
def test_data_after_a_gap_is_read_by_the_birth_that_follows(stream, edge, restarts):
    edge.seq += 9
    assert edge.publish(5, "NDATA", metric(80.0, alias=1)) == []
    edge.birth(8, metric(81.0, name="level", alias=1, datatype=DOUBLE), number=7)
    if restarts:
        stream.restart()
    (late,) = stream.wait()
    assert (late.fields, late.time, late.stored) == ({"level": 80.0}, START + 5, True)
    assert (late.notice, asked(stream)) == (None, [])


def test_data_after_a_gap_keeps_the_old_aliases_if_no_birth_follows_and_says_so(stream, edge):
    edge.seq += 9
    edge.publish(5, "NDATA", metric(2.0, alias=1))
    waited, now = edge.publish(60, "NDATA", metric(3.0, alias=1))
    assert (waited.fields, now.fields) == ({"flow": 2.0}, {"flow": 3.0})
    assert "no birth has followed" in now.notice


def test_data_that_waits_is_not_read_by_the_birth_of_another_life(stream, edge):
    edge.seq += 9
    edge.publish(5, "NDATA", metric(2.0, alias=1))
    edge.death(6, number=7)
    edge.birth(8, metric(81.0, name="level", alias=1, datatype=DOUBLE), number=8)
    with pytest.raises(Rejected, match="died before"):
        stream.wait()


def test_arrays_of_numbers_are_read_and_the_user_is_told_of_the_rest(edge):
    def zones(*degrees, **more):
        return {"alias": 5, "bytes_value": struct.pack(f"<{len(degrees)}f", *degrees), **more}

    alive, born = edge.birth(
        9,
        zones(20.43, -4, name=b"zones", datatype=30),
        {"name": b"wave", "datatype": 23, "bytes_value": bytes(2000)},
        {"name": b"recipe", "datatype": 16},
    )
    assert born.fields == {"zones.0": 20.43, "zones.1": -4}
    assert (
        "2 of the metrics of 'works/line1' are not read, such as 'wave', 'recipe'" in alive.notice
    )
    assert edge.publish(10, "NDATA", zones(21, 5))[0].fields == {"zones.0": 21, "zones.1": 5}
    for time, changed in enumerate([zones(5), {"alias": 5, "is_null": True}], 11):
        (reading,) = edge.publish(time, "NDATA", changed)
        assert (reading.fields, list(reading.failed)) == ({}, ["zones.0", "zones.1"])


def test_aliases_die_with_their_device(stream, edge):
    assert edge.publish(5, "DDEATH", device="oven") == gone("works/line1/oven")
    assert asked(stream) == []
    with pytest.raises(Rejected, match="no birth certificate"):
        edge.publish(6, "DDATA", metric(4, alias=2), device="oven")
    assert asked(stream) == ["spBv1.0/works/NCMD/line1"]


def test_a_new_birth_replaces_the_aliases_and_ends_what_it_leaves_out(edge):
    alive, _ = edge.birth(10, metric(b"run", name="mode", alias=1, datatype=STRING))
    assert list(alive.failed) == ["flow"]
    assert [each.fields for each in edge.publish(11, "NDATA", metric(b"x", alias=1))] == [
        {"mode": "x"}
    ]
    assert edge.publish(99, "NDATA", metric(b"y", alias=1))[1:] == gone("works/line1/oven")


def test_an_alias_that_two_metrics_have_names_neither(edge):
    edge.birth(5, *(metric(1.0, name=name, alias=0, datatype=DOUBLE) for name in "ab"))
    with pytest.raises(Rejected):
        edge.publish(6, "NDATA", metric(2.0, alias=0))


def test_a_gap_asks_for_a_rebirth_until_it_comes(stream, edge):
    edge.seq += 1
    edge.publish(5, "NDATA", metric(2.0, alias=1))
    (request,) = stream.decoder.requests()
    command = payload_type().FromString(request.payload)
    (rebirth,) = command.metrics
    assert request.topic == "spBv1.0/works/NCMD/line1"
    assert (rebirth.name, rebirth.datatype) == (b"Node Control/Rebirth", BOOLEAN)
    assert rebirth.boolean_value and command.timestamp and not command.HasField("seq")
    edge.publish(4000, "NDATA", metric(2.0, alias=1))
    assert stream.decoder.requests()[0].every > 10 * request.every
    edge.birth(4001)
    assert asked(stream) == []


@pytest.mark.parametrize("rebirth", [True, False])
def test_named_metrics_are_read_with_no_birth(rebirth):
    stream = Stream("sparkplug", decoder={"use": "sparkplug", "rebirth": rebirth})
    edge = Edge(lambda time, topic, payload: stream.hear(topic, payload, at=time))
    (reading,) = edge.publish(0, "NDATA", metric(2.0, name="flow", datatype=DOUBLE))
    assert (reading.fields, bool(asked(stream))) == ({"flow": 2.0}, rebirth)


@pytest.mark.parametrize("topic", ["works/NCMD/line1", "works/DCMD/line1/oven", "STATE/scada"])
def test_commands_are_no_readings(topic):
    assert Stream("sparkplug", topics=["spBv1.0/#"]).hear(f"spBv1.0/{topic}", FROM_TAHU) == []


def test_damaged_payloads_give_readings_or_are_rejected(stream):
    chance = random.Random(1)
    outcomes = set()
    for _ in range(1500):
        payload = bytearray(FROM_TAHU)
        for _ in range(chance.randint(1, 3)):
            payload[chance.randrange(len(payload))] = chance.randrange(256)
        verb = chance.choice(["NBIRTH", "NDATA", "NDEATH"])
        try:
            outcomes.add(bool(stream.hear(f"spBv1.0/works/{verb}/line1", bytes(payload))))
        except Rejected:
            outcomes.add("rejected")
    assert outcomes >= {True, "rejected"}
    stream.restart()
