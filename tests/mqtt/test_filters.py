from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from sensorgate.mqtt.filters import disjoint

TOPICS = [
    "/".join(levels) for depth in range(1, 5) for levels in product(["a", "b", "$c"], repeat=depth)
]
LEVELS = st.lists(st.sampled_from(["a", "b", "$c", "+"]), max_size=3)
FILTERS = st.builds(lambda levels, last: "/".join([*levels, last]), LEVELS, st.sampled_from("ab+#"))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(FILTERS, max_size=5))
def test_every_wanted_topic_is_matched_exactly_once(wanted):
    filters = disjoint(wanted)
    for topic in TOPICS:
        matches = sum(topic_matches_sub(each, topic) for each in filters)
        assert (
            matches == 1 if any(topic_matches_sub(each, topic) for each in wanted) else matches <= 1
        )


def test_filters_are_widened_only_where_they_cross():
    assert disjoint(["a/+", "b/+", "a/x", "$SYS/#"]) == ["$SYS/#", "a/+", "b/+"]
    assert disjoint(["a/+/x", "a/b/+"]) == ["a/+/+"]
