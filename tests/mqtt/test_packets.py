import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sensorgate.mqtt.packets import Malformed, Splitter, decode_publish, encode_publish

LIMIT = 1000
SIZES = st.sampled_from([0, 1, 120, 127, 128, LIMIT, 16_383, 16_384, 132_000, 132_073, 300_000])
MESSAGES = st.tuples(st.text("aü/ ", min_size=1, max_size=9), SIZES, st.integers(0, 65_535))
CHUNKS = st.lists(st.sampled_from([1, 2, 5, 1000, 65_536, 10**6]), min_size=1, max_size=5)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(MESSAGES, max_size=5), CHUNKS, st.booleans())
def test_messages_come_out_as_they_went_in_however_the_bytes_arrive(messages, chunks, modern):
    stream = b"".join(
        encode_publish(topic, b"0" * size, mid, False, modern) for topic, size, mid in messages
    )
    splitter = Splitter(LIMIT)
    packets = []
    while stream:
        for size in [*chunks, 20_000]:
            packets += splitter.feed(stream[:size])
            stream = stream[size:]
    came = [decode_publish(packet, modern) for packet in packets]
    assert [(each.topic.decode(), each.size, each.mid) for each in came] == messages
    assert all(len(each.payload) >= min(each.size, 60_000) for each in came)
    assert all(set(each.payload) <= set(b"0") for each in came)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.binary(max_size=30), st.booleans())
def test_noise_is_refused_or_read_but_raises_nothing_else(noise, modern):
    try:
        for packet in Splitter(LIMIT).feed(b"\x32" + noise):
            assert 0 <= decode_publish(packet, modern).size <= len(noise)
    except Malformed:
        pass


def test_a_huge_message_is_never_held():
    packet = memoryview(encode_publish("big", bytes(50_000_000), 1, False, True))
    splitter = Splitter(256_000)
    tracemalloc.start()
    came = [
        decode_publish(each, True)
        for at in range(0, len(packet), 65_536)
        for each in splitter.feed(bytes(packet[at : at + 65_536]))
    ]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [each.size for each in came] == [50_000_000]
    assert peak < 2_000_000


@pytest.mark.parametrize("topic", ["", "a/+", "#", "x" * 65_536])
def test_a_topic_that_cannot_be_published_is_refused(topic):
    with pytest.raises(ValueError, match="topic"):
        encode_publish(topic, b"", 1, False, True)
