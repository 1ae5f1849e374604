import pytest

from brokers import publish
from daemon_rig import LAB, clean, drained, expect, readings, send, settings, stamp, status

PLUGINS = {
    "unruly": """
import ctypes, os, time
from pathlib import Path
import numpy as np
from sensorgate.api import Imputer, Options

class Plugin(Imputer):
    '''Misbehaves as a file tells it to, and otherwise answers 21.'''

    class Options(Options):
        orders: str = ""

    def start(self):
        self.hoard = []

    def impute(self, window, gaps):
        order = Path(self.options.orders).read_text()
        if order == "raise":
            raise KeyError("oops")
        if order == "hang":
            time.sleep(3600)
        if order == "segfault":
            ctypes.string_at(0)
        if order == "exit":
            os._exit(3)
        if order == "write":
            window.values[:] = 0
        while order == "eat" and len(self.hoard) < 40:
            self.hoard.append(b"x" * 10_000_000)
            time.sleep(0.02)
        time.sleep(3600 * (order == "eat"))
        return np.full(len(gaps.columns) + (order == "shape"), np.nan if order == "nan" else 21.0)
""",
    "raises_on_import": "import a_module_that_is_missing",
    "crashes_on_import": "print('chatter'); import ctypes; ctypes.string_at(0)",
    "hangs_on_import": "import time; time.sleep(3600)",
    "fragile": """
import ctypes, json, time
from sensorgate.api import Decoder, Reading

class Plugin(Decoder):
    '''Dies of some payloads.'''

    def decode(self, message):
        if message.payload == b"segfault":
            ctypes.string_at(0)
        if message.payload == b"hang":
            time.sleep(3600)
        body = json.loads(message.payload)
        return [Reading({"level": body["level"]}, time=body["ts"])]
""",
}


@pytest.fixture
def installed(tmp_path):
    """The environment of a gateway that has the plugins installed."""
    (info := tmp_path / "site" / "bad_plugins-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: bad-plugins\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[sensorgate]\n" + "".join(f"{name} = {name}:Plugin\n" for name in PLUGINS)
    )
    for name, source in PLUGINS.items():
        (info.parent / f"{name}.py").write_text(source)
    return {"PYTHONPATH": str(info.parent), "SENSORGATE_LOAD_TIMEOUT": "10"}


def gappy(broker, slots):
    send(broker, slots, lost=lambda node, slot: node == "c" and slot % 5 == 3)


def method(output, slot):
    return clean(output)["c", stamp(slot)]["quality"]["level"]["method"]


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ("raise", "KeyError"),
        ("hang", "did not return"),
        ("segfault", "segmentation fault"),
        ("exit", "exited with code 3"),
        ("eat", "MB of memory"),
        ("write", "read-only"),
        ("shape", "shape"),
    ],
)
def test_a_failing_imputer_is_named_passed_over_and_tried_again(
    run, tmp_path, installed, broker, output, order, cause
):
    (orders := tmp_path / "orders").write_text(order)
    stream = LAB | {"imputer": {"use": "unruly", "orders": str(orders)}}
    worker = {"retry": "2s", "memory": "250MB", "timeout": "4s" if order == "hang" else "60s"}
    gateway = run(settings(broker, stream=stream, worker=worker), env=installed).ready()
    gappy(broker, range(20))
    expect(gateway, output, range(18), nodes="ab")
    gateway.wait_for(lambda: ("c", stamp(13)) in clean(output))
    assert method(output, 13) in ("linear", "last")
    (plugin,) = [each for each in gateway.report().streams[0].plugins if each.name == "unruly"]
    assert plugin.failures
    assert cause in plugin.error
    assert [line for line in gateway.lines if "lab/imputer/unruly" in line and cause in line]

    orders.write_text("behave")
    for first in range(20, 2000, 5):
        gappy(broker, range(first, first + 5))
        gateway.wait_for(lambda first=first: ("c", stamp(first + 2)) in clean(output))
        if method(output, first - 2) == "unruly":
            break
    gateway.until(lambda report: not report.worker.benched)
    assert method(output, first - 2) == "unruly"


def test_an_imputer_that_gives_nan_leaves_its_cells_to_the_fallback(
    run, tmp_path, installed, broker, output
):
    (orders := tmp_path / "orders").write_text("nan")
    gateway = run(
        settings(broker, stream=LAB | {"imputer": {"use": "unruly", "orders": str(orders)}}),
        env=installed,
    )
    gappy(gateway.ready() and broker, range(12))
    expect(gateway, output, range(10), nodes="a")
    assert method(output, 8) in ("linear", "last")


@pytest.mark.parametrize("name", ["raises_on_import", "crashes_on_import", "hangs_on_import"])
def test_a_plugin_that_cannot_be_imported_does_not_stop_the_gateway(
    run, installed, broker, output, name
):
    gateway = run(
        settings(broker, stream=LAB | {"outliers": [name]}, worker={"timeout": "4s"}), env=installed
    ).ready()
    gateway.wait_for(
        lambda: any(name in problem for problem in status(output).get("problems", [])), "the status"
    )
    assert f"lab/outlier/{name}" in gateway.report().worker.benched
    assert f"lab/outlier/{name}" in gateway.log
    send(broker, range(10))
    expect(gateway, output, range(8))


@pytest.mark.parametrize("poison", [b"segfault", b"hang"])
def test_a_poisonous_message_is_refused_and_cannot_wedge_a_restart(
    run, installed, broker, output, poison
):
    config = settings(broker, stream=LAB | {"decoder": "fragile"}, worker={"timeout": "4s"})
    gateway = run(config, env=installed).ready()
    gateway.worker().suspend()
    publish(broker, [*readings(range(5)), ("sensors/b", poison), *readings(range(5, 10))])
    gateway.until(lambda report: report.backlog.inbox == 31)
    gateway.kill()

    expect(gateway.start(), output, range(8))
    (rejected,) = gateway.wait_for(lambda: output.bodies("sensorgate/rejected"))
    assert (rejected["topic"], rejected["payload"]) == ("sensors/b", poison.decode())
    assert "lab/decoder/fragile" in rejected["reason"]
    report = gateway.until(drained)
    assert (
        report.counters["poisonous"],
        report.counters["worker_restarts"],
        report.worker.benched,
    ) == (1, 1, {})


def test_a_device_that_keeps_sending_poison_does_not_cost_the_others_their_decoder(
    run, installed, broker, output
):
    gateway = run(settings(broker, stream=LAB | {"decoder": "fragile"}), env=installed).ready()
    publish(broker, [("sensors/evil", b"segfault")] * 30 + readings(range(10)))
    expect(gateway, output, range(8))
    gateway.wait_for(lambda: len(output.bodies("sensorgate/rejected")) == 30)
    assert gateway.report().counters["worker_restarts"] == 3
