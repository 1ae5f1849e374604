import contextlib
import json
import random
import tracemalloc
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delivery_rig import slot
from sensorgate.contracts.packs import BadPack, BeyondUs, pack, unpack
from sensorgate.contracts.packs.container import Numbers, Words, read_run, unwrap, wrap, write_run
from sensorgate.contracts.packs.shapes import Shape

LIMIT = 16_000_000
quick = settings(max_examples=80, deadline=None, derandomize=True)
names = st.sampled_from(["a", "b", "19", "ü", 'q"q', "2026-01-01T00:00:00Z"])
times = st.datetimes().map(lambda moment: moment.isoformat() + "Z")
values = st.none() | st.booleans() | st.integers() | st.floats() | names | times
keys = st.sampled_from(["time", "node", "fields", "quality", "low", "high", "v", "revision"])
bodies = st.recursive(
    values, lambda each: st.lists(each) | st.dictionaries(keys, each), max_leaves=12
)
payloads = bodies.map(lambda body: json.dumps(body, separators=(",", ":")).encode()) | st.binary()


def readings(nodes=20, slots=10):
    dice = random.Random(1)
    levels = [dice.randrange(280, 400) for _ in range(nodes)]
    for number in range(slots):
        for node in range(nodes):
            levels[node] += dice.choice((-1, 0, 0, 1))
            message = slot(f"probe-{node}", number, value=levels[node] / 16)
            yield message.topic.removeprefix("sensorgate/"), message.payload


@quick
@given(st.lists(st.tuples(names.map("clean/x/".__add__) | st.text(), payloads), max_size=8))
def test_any_messages_come_back_byte_for_byte(messages):
    assert unpack(pack(messages), LIMIT) == messages


@pytest.mark.parametrize(
    "value",
    [
        *("-0", "-0.0", "-0.5", "1.50", "007", "1e3", "1.", "21.299999237060547", "0.0000001"),
        *("999999999999.999999", "-999999999999.999999", "9" * 30),
        *('"2026-02-30T00:00:00Z"', '"2026-01-01T00:00:00.100000Z"', '"0001-01-01T00:00:00Z"'),
    ],
)
def test_a_value_keeps_its_spelling(value):
    text = '{"fields":{"v":%s},"quality":{"v":{"low":-999999999999,"high":%s}}}'
    messages = [("clean/x/a", (text % (each, each)).encode()) for each in (value, "1", value)]
    assert unpack(pack(messages), LIMIT) == messages


def test_more_fields_than_columns_and_more_values_than_cuts():
    wide = json.dumps({f"f{n}": n for n in range(600)}, separators=(",", ":")).encode()
    long = json.dumps(list(range(12_000)), separators=(",", ":")).encode()
    messages = [("clean/x/a", wide), ("clean/x/a", wide.replace(b":1", b":2")), ("clean/x/b", long)]
    assert unpack(pack(messages), LIMIT) == messages


def test_readings_that_move_in_steps_take_under_three_bytes():
    assert len(pack(readings())) < 3 * 200


def test_a_pack_of_format_1_is_read():
    stored = bytes.fromhex(
        "5347019247a9be9b3c65f20a88f515fa4b4af25232a71ee1801974840366fd117e6423ca8002ac402920c504"
        "3401597f3125fa1795944c46d22d82cd73601dab60d154a1bf38253373ca11fe6a34e3b551e3a50c47c48023"
        "02e44c48541c610646c6a485890b93261e61314cd5b50400e0004e004601004a3284a9ac184bf595543d25cf"
        "6ea966cfa3727d4b1e3189a987838dff2143795423e5476c16d52ef81853ad268d15b765d662c13767f5aa64"
        "116282c41a69b1f98ddc80000000"
    )
    assert unpack(stored, LIMIT) == [
        ("clean/x/a", b'{"time":"2026-05-12T06:30:00Z","node":"a","fields":{"v":17.5,"n":3}}'),
        ("clean/x/b", b'{"time":"2026-05-12T06:30:00Z","node":"b","fields":{"v":1e-9,"n":4}}'),
        (
            "clean/x/a",
            b'{"time":"2026-05-12T06:31:00Z","observed":{"time":"2026-05-12T06:31:02.118Z"}}',
        ),
        (
            "revised/x/a",
            b'{"fields":{"v":17.6},"quality":{"v":{"status":"imputed","low":17,"high":18}}}',
        ),
        ("clean/x/a", b'{"time":"2026-05-12T06:32:00Z","node":"a","fields":{"v":17.75,"n":3}}'),
    ]


def test_every_flipped_bit_and_every_cut_is_noticed():
    data = pack(readings(2, 3))
    for position in range(len(data)):
        flipped = bytearray(data)
        flipped[position] ^= 1 << position % 8
        for damaged in (bytes(flipped), data[:position]):
            with pytest.raises(BadPack):
                unpack(damaged, LIMIT)


def test_a_later_format_is_named():
    with pytest.raises(BeyondUs, match="has format 2"):
        unpack(b"SG\x02" + pack([])[3:], LIMIT)


@quick
@given(st.data())
def test_nonsense_with_a_right_checksum_raises_nothing_else(data):
    words, numbers = unwrap(pack(readings(2, 3)), LIMIT)
    run = st.binary() | st.lists(st.integers(-(2**68), 2**68)).map(write_run)
    part = data.draw(st.sampled_from(Numbers.__struct_fields__))
    setattr(numbers, part, data.draw(st.lists(run) if part == "columns" else run))
    body = data.draw(st.binary())
    for each in (wrap(words, numbers), b"SG\x01" + zlib.crc32(body).to_bytes(4) + body):
        with contextlib.suppress(BadPack):
            assert len(unpack(each, LIMIT)) <= len(list(read_run(numbers.shapes)))


def repeated(shape, count, name="a"):
    zeros = bytes(count)
    return wrap(Words([shape], [name], []), Numbers(zeros, zeros, zeros, []))


@pytest.mark.parametrize(
    "make",
    [
        lambda: repeated(Shape("clean/x/", "", (b" " * 20_000_000,)), 1),
        lambda: repeated(Shape("clean/x/", "", (b" " * 50_000,)), 60_000),
        lambda: repeated(Shape("clean/x/", "", (b"",)), 90_000),
        lambda: repeated(Shape("clean/x/", "n" * 9000, (b"",) * 9001), 1, "a" * 50_000),
        lambda: repeated(Shape("clean/x/", "i" * 9000, (b"",) * 9001), 60_000),
    ],
)
def test_a_small_pack_of_very_much_is_refused_in_little_memory(make):
    data = make()
    tracemalloc.start()
    try:
        with pytest.raises(BadPack, match=r"more than|has over"):
            unpack(data, 200_000)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
