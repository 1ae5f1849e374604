from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from sensorgate.mqtt.filters import narrowest

TOPICS = [
    "/".join(levels) for depth in range(1, 5) for levels in product(["a", "b", "$c"], repeat=depth)
]
LEVELS = st.lists(st.sampled_from(["a", "b", "$c", "+"]), max_size=3)
FILTERS = st.builds(lambda levels, last: "/".join([*levels, last]), LEVELS, st.sampled_from("ab+#"))


def matched(filters):
    return {topic for topic in TOPICS if any(topic_matches_sub(each, topic) for each in filters)}


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(FILTERS, max_size=5))
def test_exactly_the_wanted_topics_are_matched(wanted):
    assert matched(narrowest(wanted)) == matched(wanted)
    assert matched(narrowest(wanted, merge=True)) >= matched(wanted)


def test_a_filter_within_another_is_left_out():
    assert narrowest(["a/+", "b/+", "a/x", "$SYS/#", "b/#"]) == ["$SYS/#", "a/+", "b/#"]


def test_filters_that_cross_are_merged_only_if_they_begin_alike():
    assert narrowest(["a/+/x", "a/b/+"]) == ["a/+/x", "a/b/+"]
    assert narrowest(["a/+/x", "a/b/+"], merge=True) == ["a/+/+"]
    assert narrowest(["+/online", "zigbee2mqtt/#"], merge=True) == ["+/online", "zigbee2mqtt/#"]
