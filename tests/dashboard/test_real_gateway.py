from playwright.sync_api import expect

from brokers import HOST, Gateway, Mosquitto, free_port, publish
from daemon_rig import LAB, PERIOD, START, Relay, level, send, settings

BROKEN = """
from sensorgate.api import Imputer

class Plugin(Imputer):
    '''Always fails.'''

    def impute(self, window, gaps):
        raise KeyError("oops")
"""


def install_broken_plugin(folder):
    info = folder / "broken-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: broken\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[sensorgate]\nbroken = broken:Plugin\n")
    (folder / "broken.py").write_text(BROKEN)
    return {"PYTHONPATH": str(folder)}


def fill_outbox(gateway, broker):
    """How well the output compresses depends on how it is batched, so send until it is full."""
    received = 1
    for first in range(0, 3000, 300):
        slots = range(first, first + 300)
        send(broker, slots, lost=lambda node, slot: node == "c" and slot % 5 == 3)
        received += 840
        gateway.until(lambda report, sent=received: report.counters["received"] == sent)
        report = gateway.until(
            lambda report: not report.backlog.inbox and report.backlog.bytes <= 10_000
        )
        if any("the outbox is full" in problem for problem in report.problems):
            return


def test_a_full_outbox_a_benched_plugin_and_a_restart(tmp_path, phone):
    env = install_broken_plugin(tmp_path / "site")
    address = f"{HOST}:{free_port()}"
    with Mosquitto(tmp_path) as broker, Relay(broker, "closed") as uplink:
        stream = LAB | {"imputer": "broken"}
        more = {"storage": {"outbox": "10KB"}, "dashboard": {"listen": address}}
        with Gateway(tmp_path / "pi", settings(broker, uplink, stream, **more), env) as gateway:
            gateway.ready()
            publish(broker, [("sensors/a", b"{cut")])
            fill_outbox(gateway, broker)
            phone.goto(f"http://{address}/")
            expect(phone.locator("#attention")).to_contain_text("the outbox is full")
            phone.locator("#attention").get_by_text("imputer/broken").click()
            expect(phone.locator("#plugins")).to_contain_text("benched")
            expect(phone.locator("#flow")).to_contain_text("of 10 kB")

            gateway.stop()
            expect(phone.locator("#gone")).to_be_visible()
            gateway.start().ready()
            phone.reload()
            expect(phone.locator("#rejections")).to_contain_text("sensors/a {cut")
            phone.goto(f"http://{address}/#stream=lab&node=a")
            newest = round((gateway.report().streams[0].time - START) / PERIOD)
            expect(phone.locator("#readout b")).to_have_text(str(level("a", newest)))
