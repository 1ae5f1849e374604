"""A plugin that misbehaves costs only its own work, is named, and is tried again."""

import sys
from textwrap import dedent

import pytest

from engine_rig import T0, Rig, statuses, values
from sensorgate.plugin_host import registry

HEAD = "import numpy as np\nfrom sensorgate.api import *\n"


@pytest.fixture
def install(tmp_path, monkeypatch, request):
    """Put a package with the one plugin `Theirs` on the path, and return its name."""

    def forget():
        registry.refresh()
        sys.modules.pop("theirs", None)

    def write(source):
        (tmp_path / "theirs.py").write_text(HEAD + dedent(source))
        info = tmp_path / "theirs-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: theirs\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text("[sensorgate]\ntheirs = theirs:Theirs\n")
        monkeypatch.syspath_prepend(tmp_path)
        forget()
        return "theirs"

    request.addfinalizer(forget)
    return write


def report(rig):
    return next(each for each in rig.collect().engine.report()[0].plugins if each.name == "theirs")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("raise KeyError('oops')", "KeyError: 'oops' (theirs.py:"),
        ("raise SystemExit", "SystemExit"),
        ("window.values[:] = 0", "read-only"),
        ("return np.zeros((2, 2))", "shape"),
        ("return np.full(len(gaps), np.nan)", "only NaN"),
    ],
)
def test_readings_flow_through_the_fallback_and_the_imputer_is_named(install, body, cause):
    name = install(f"class Theirs(Imputer):\n def impute(self, window, gaps): {body}")
    rig = (
        Rig(outliers=[], imputer=name, fields={"x": {"period": "10s"}})
        .series([n if n % 2 == 0 else None for n in range(101)])
        .finish()
    )
    assert values(rig.final()) == list(range(101))
    assert rig.final()[10]["quality"]["x"]["method"] == "linear"
    assert cause in report(rig).error
    assert {notice.details["plugin"] for notice in rig.notices if "plugin" in notice.details} == {
        "lab/imputer/theirs"
    }
    assert report(rig).failures <= 8


def test_a_detector_is_tried_again_with_back_off_until_it_works(install):
    name = install("""
        class Theirs(Outlier):
            def detect(self, window, fresh):
                assert len(window) > 10
                yield Verdict(fresh, Status.SUSPECT, "because")
    """)
    rig = Rig(outliers=[name]).series([1] * 20).finish()
    assert [notice.details["retry_slots"] for notice in rig.notices] == [1, 2, 4, 8]
    assert statuses(rig.live()) == ["measured"] * 15 + ["suspect"] * 5


def test_a_detector_withdraws_only_its_own_verdict(install):
    name = install("""
        class Theirs(Outlier):
            def detect(self, window, fresh):
                row = np.array([len(window) - 1])
                yield Verdict(Cells(row, row * 0), Status.REPLACED, "mine")
                if row[0]:
                    yield Verdict(Cells(row - 1, row * 0), Status.MEASURED)
    """)
    rig = (
        Rig(outliers=[name], imputer="linear", fields={"x": {"range": [0, 9]}})
        .series([1, 99, 3, 4])
        .finish()
    )
    assert statuses(rig.final()) == ["measured", "replaced", "measured", "replaced"]
    assert values(rig.final())[:3] == [1, 2, 3]
    assert rig.final()[0]["quality"] == {"x": {"status": "measured"}}


def test_a_decoder_that_raises_costs_only_that_message(install):
    name = install(
        "class Theirs(Decoder):\n"
        " def decode(self, message): return [Reading({'x': int(message.payload)})]"
    )
    rig = Rig(decoder=name)
    for at, payload in enumerate(["1", "x", "3"]):
        rig.publish(at * 10, "sensors/a", payload)
    assert values(rig.finish().final())[::2] == [1, 3]
    assert "the decoder theirs failed: ValueError" in rig.of("rejected")[0]["reason"]


def test_a_detector_that_says_what_is_ordinary_misses_nothing_else(install):
    name = install("""
        class Theirs(Outlier):
            def ordinary(self, window, latest):
                return Ordinary(high=100)
            def detect(self, window, fresh):
                yield Verdict(fresh[Fresh.of(window, fresh).values > 100], Status.SUSPECT)
    """)
    rig = Rig(outliers=[name], imputer="last").series([5] * 90 + [101, 100, 5]).finish()
    assert statuses(rig.live()) == ["measured"] * 90 + ["suspect", "measured", "measured"]
    assert report(rig).calls < 50


def test_a_detector_that_does_not_apply_is_called_again_for_a_new_series(install):
    name = install("""
        class Theirs(Outlier):
            def applies_to(self, columns):
                return "y" in columns.field
            def detect(self, window, fresh):
                if "y" in window.columns.field:
                    yield Verdict(fresh, Status.SUSPECT)
    """)
    rig = Rig(outliers=[name], imputer="last").series([5] * 30).advance(300)
    assert report(rig).calls < 15
    rig.series([1, 2, 3], start=300, field="y").finish()
    assert statuses(rig.live(), "y")[-3:] == ["suspect"] * 3


def test_blaming_one_old_reading_again_and_again_makes_no_node_faulty(install):
    name = install("""
        class Theirs(Outlier):
            def detect(self, window, fresh):
                yield Verdict(Cells(np.array([0]), np.array([0])), Status.SUSPECT)
    """)
    rig = Rig(outliers=[name], imputer="last").series([5, 6]).advance(300)
    assert "faulty" not in [body["state"] for body in rig.of("health")]


def test_a_model_survives_a_restart(install):
    name = install("""
        class Theirs(Imputer):
            def start(self):
                self.memory, self.extra = Memory(seen=0), 0
            def learn(self, window):
                self.memory.seen += 1
                self.extra += 100
            def impute(self, window, gaps):
                return self.memory.seen[gaps.columns] + self.extra
            def save(self):
                return {"extra": np.array([self.extra])}
            def load(self, state):
                self.extra = state["extra"][0]
    """)
    rig = Rig(outliers=[], imputer=name, durable=True).series([5] * 6).advance(60)
    rig.stop()
    rig.restart()
    assert values(rig.advance(70).live())[-1] == 707


class SlowClock:
    def __init__(self):
        self.label = None

    def enter(self, label):
        self.label = label

    def leave(self):
        return 8.0 * (self.label == "lab/imputer/theirs")


def test_a_plugin_too_slow_for_the_period_degrades_to_the_fallback_and_says_so(install):
    name = install(
        "class Theirs(Imputer):\n def impute(self, window, gaps): return np.full(len(gaps), 7.0)"
    )
    rig = Rig(outliers=[], imputer=name, watch=SlowClock()).series([5, None] * 6).finish()
    assert (values(rig.live())[1], values(rig.live())[-2]) == (7, 5)
    assert report(rig).error == "too slow for a period of 10s"


def test_a_benched_plugin_is_not_run_until_it_is_released(install):
    name = install(
        "class Theirs(Imputer):\n def impute(self, window, gaps): return np.full(len(gaps), 7.0)"
    )
    rig = Rig(outliers=[], imputer=name, durable=True).series([5])
    rig.restart(benched={"lab/imputer/theirs": "it crashed"})
    assert (values(rig.advance(20).live())[-1], report(rig).error) == (5, "it crashed")
    rig.engine.release("lab/imputer/theirs")
    assert values(rig.advance(30).live())[-1] == 7


def test_a_large_memory_is_stored_in_turns_and_comes_back_whole(install):
    source = """
    class Theirs(Imputer):
        def start(self):
            self.memory = Memory(model=np.zeros(10_000))
        def learn(self, window):
            self.memory.model[:, -1] = np.fmax(self.memory.model[:, -1], window.values[-1])
        def impute(self, window, gaps):
            return self.memory.model[gaps.columns, -1]
    """
    rig = Rig(durable=True, outliers=[], imputer=install(source))
    nodes = range(10)
    for slot in range(12):
        for node in nodes:
            rig.send(slot * 10, f"n{node}", x=node * (slot == 0) + 1)
        rig.collect()
    assert 200_000 < max(len(record.value) for record in rig.store.values()) < 300_000
    rig.restart()
    rig.advance(131)
    assert [body["fields"]["x"] for body in rig.of("clean")[-10:]] == [node + 1 for node in nodes]


@pytest.mark.parametrize("error", ["asyncio.CancelledError", "GeneratorExit", "BaseException"])
def test_any_exception_costs_only_the_plugins_own_work(install, error):
    name = install(f"""
        import asyncio
        class Theirs(Outlier):
            def detect(self, window, fresh):
                raise {error}
    """)
    rig = Rig(outliers=[name]).series(range(5)).finish()
    assert values(rig.final()) == list(range(5))
    assert error.rpartition(".")[2] in report(rig).error


def test_an_error_is_cleared_once_the_plugin_has_recovered(install):
    name = install(f"""
        class Theirs(Outlier):
            def detect(self, window, fresh):
                assert window.slot != {T0 // 10 + 2}
    """)
    rig = Rig(outliers=[name], imputer="linear").series(range(10))
    assert report(rig).error
    rig.series(range(110), start=100)
    assert (report(rig).error, report(rig).failures) == (None, 1)


ALIASES = """
    class Theirs(Decoder):
        def start(self):
            self.field = "unknown"
        def decode(self, message):
            if message.payload.isalpha():
                self.field = message.payload.decode()
                return []
            return [Reading({self.field: int(message.payload)})]
        def requests(self):
            return [Request("ask/a", every=20)] if self.field == "unknown" else []
        def save(self):
            return {"field": self.field}
        def load(self, state):
            self.field = state["field"]
"""


def test_a_decoders_state_is_stored_with_the_input_that_changed_it(install):
    rig = Rig(durable=True, decoder=install(ALIASES), outliers=[])
    for at, payload in enumerate(["x", "1", "y"]):
        rig.publish(at, "sensors/a", payload)
    rig.restart()
    rig.publish(3, "sensors/a", "2")
    assert rig.finish().final()[0]["fields"] == {"x": 1, "y": 2}


def test_a_benched_decoders_input_is_held_until_it_is_back(install):
    rig = Rig(durable=True, decoder=install(ALIASES), outliers=[])
    rig.publish(0, "sensors/a", "x")
    for start in (0, 30):
        rig.restart(benched={"lab/decoder/theirs": "it hung"})
        for at in range(start, start + 30, 10):
            rig.publish(at, "sensors/a", str(at))
    assert not rig.advance(70).of("clean")
    rig.engine.release("lab/decoder/theirs")
    assert values(rig.advance(85).final())[:6] == list(range(0, 60, 10))
    assert not rig.of("rejected")


def test_a_decoders_requests_are_limited_in_rate_and_end_with_their_answer(install):
    rig = Rig(decoder=install(ALIASES))
    asked = [at for at in range(0, 50, 5) if rig.advance(at).engine.requests() == [("ask/a", b"")]]
    assert asked == [0, 20, 40]
    rig.publish(50, "sensors/a", "x")
    assert not rig.advance(100).engine.requests()


def test_a_devices_own_word_on_a_reading_or_a_probe_is_passed_on(install):
    name = install("""
        class Theirs(Decoder):
            def decode(self, message):
                return [Reading(**parse_json(message.payload))]
    """)
    rig = Rig(durable=True, decoder=name, reporting="on_change", outliers=[])
    rig.send(0, fields={"x": 1}, doubted={"x": "bad quality"})
    rig.send(20, fields={"x": 2})
    rig.send(40, fields={}, failed={"x": "probe error"})
    rig.restart()
    rig.send(60, fields={"x": 3})
    final = rig.advance(80).final()
    assert values(final) == [1, 1, 2, 2, None, None, 3, 3]
    assert final[0]["quality"]["x"] == {"status": "suspect", "reason": "bad quality"}
    assert final[40]["quality"]["x"] == {"status": "missing", "reason": "probe error"}


def test_an_imputer_is_told_which_earlier_cells_have_changed(install):
    name = install("""
        TOLD = []
        class Theirs(Imputer):
            def learn(self, window):
                TOLD.extend(window.times[window.changed.rows])
            def impute(self, window, gaps):
                return np.zeros(len(gaps))
    """)
    rig = Rig(outliers=[], imputer=name)
    for arrival, taken in ((0, 0), (20, 20), (30, 30), (35, 10), (40, 40)):
        rig.send(arrival, ts=T0 + taken, x=1)
    rig.finish()
    assert sys.modules["theirs"].TOLD == [T0 + 10]
