"""Whatever happens, each reading is accounted for once, and no key has two contents.

The default plugins and Home Assistant are on. Each reading has a value of its own, by which it is
found again: as a slot's value, as the `raw` or one of the `samples` of one, or in a rejection.
"""

import json
from collections import Counter

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from engine_rig import T0, Rig

NODES = st.sampled_from("abc")
LATE = st.sampled_from([0, 0, 0, 3, 25, 90, 190, 200, 210, 5000])
CLOCK_ERROR = st.sampled_from([0, 0, None, -3600, 3600, -T0])
CHANGES = [
    {"window": 20},
    {"window": 30},
    {"period": "10s"},
    {"period": "20s"},
    {"imputer": "linear"},
    {"imputer": "auto"},
    {"aggregators": ["summary"]},
    {"aggregators": []},
    {"fields": {"x": {"range": [0, 20.05]}}},
    {"fields": {"other": {"ignore": True}}},
    {"fields": {}},
    {"nodes": {"spare": {"ignore": True}}},
    {"nodes": {}},
]


class Site(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.rig = Rig({"homeassistant": True}, durable=True, window=20, max_gap="60s", settle=2)
        self.sent = []
        self.errors = dict.fromkeys("abc", 0)
        self.source = "live"

    def send(self, node, late=0):
        rig = self.rig
        self.sent.append(round(20 + len(self.sent) / 1000, 3))
        error = self.errors[node]
        stamp = {} if error is None else {"ts": abs(T0 + rig.now - late + error)}
        rig.send(rig.now + 0.01, node, x=self.sent[-1], other=1, **stamp)

    def tell(self, source):
        self.source = source
        self.rig.engine.source(source, T0 + self.rig.now)

    @rule(slots=st.integers(1, 6), nodes=st.sets(NODES, min_size=1))
    def report_steadily(self, slots, nodes):
        self.tell("live")
        for _ in range(slots):
            self.rig.advance(self.rig.now + 10)
            self.rig.send(self.rig.now, "spare", other=1)
            for node in sorted(nodes):
                self.send(node)

    @rule(node=NODES, late=LATE)
    def report_late(self, node, late):
        self.send(node, late)

    @rule(node=NODES, count=st.integers(2, 5), queued=st.booleans())
    def send_a_backlog(self, node, count, queued):
        self.tell("down" if queued else "live")
        self.rig.advance(self.rig.now + 10 * count)
        self.tell("backlog" if queued else "live")
        for number in reversed(range(count)):
            self.send(node, 10 * number)
        self.tell("live")
        self.rig.advance(self.rig.now + 12)

    @rule(node=NODES, error=CLOCK_ERROR)
    def set_a_devices_clock(self, node, error):
        self.errors[node] = error

    @rule(seconds=st.sampled_from([4, 30, 400]))
    def wait(self, seconds):
        self.rig.advance(self.rig.now + seconds)

    @rule(step=st.sampled_from([-500, -40, 40, 5000]))
    def set_our_clock(self, step):
        rig = self.rig
        rig.engine.clock_stepped(T0 + rig.now, T0 + rig.now + step)
        rig.now += step

    @rule()
    def crash(self):
        self.rig.restart(self.source)

    @rule(change=st.sampled_from(CHANGES))
    def reload(self, change):
        self.rig.stop()
        self.rig.restart(self.source, **change)

    def teardown(self):
        rig = self.rig.finish()
        assert not [notice for notice in rig.notices if notice.level == "error"]
        found = Counter()
        for (node, _, _), versions in rig.versions.items():
            if node != "spare":
                found.update(readings_in(versions[-1]))
        for body in rig.of("rejected"):
            payload = json.loads(body["payload"])
            found.update([payload.get("fields", payload).get("x")])
        del found[None]
        # After our clock is set back, a slot from before is revised under the new epoch.
        once = dict.fromkeys(self.sent, 1)
        assert dict.fromkeys(found, 1) == once
        if len({epoch for _, _, epoch in rig.versions}) == 1:
            assert found == once


def readings_in(body):
    quality = body["quality"].get("x", {})
    if "samples" in quality:
        return quality["samples"]
    if quality.get("status", "measured") in ("measured", "suspect", "replaced"):
        return [quality.get("raw", body["fields"].get("x"))]
    return []


TestSite = Site.TestCase
TestSite.settings = settings(
    max_examples=30,
    stateful_step_count=14,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
