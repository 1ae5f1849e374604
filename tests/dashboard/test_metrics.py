import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from dashboard_rig import CENTRE, DAY, HOUR, NOW, get, node
from sensorgate.contracts.delivery_report import FleetReport
from sensorgate.daemon.incidents import LOSSES

MANUAL = (Path(__file__).parents[2] / "docs/monitoring.md").read_text(encoding="utf-8")


def samples(url):
    families = text_string_to_metric_families(get(url, "/metrics").body.decode())
    found = [sample for family in families for sample in family.samples]
    named = {
        (sample.name.removeprefix("sensorgate_"), *sample.labels.values()): sample.value
        for sample in found
    }
    assert len(named) == len(found)
    return named


def test_metrics_say_what_the_report_says(dashboard, probe):
    url = dashboard()
    expected = {
        ("received_total",): 1200,
        ("connected", "upstream"): 0,
        ("outbox_until_full_seconds",): 3 * DAY,
        ("stream_nodes", "faulty", "lab"): 1,
        ("stream_values_total", "imputed", "lab"): 100,
        ("stream_values_total", "replaced", "lab"): 0,
        ("plugin_failures_total", "imputer", "guess", "lab"): 3,
        ("sink_waiting_messages", "db"): 900,
        ("sink_age_seconds", "db"): HOUR,
        ("sink_failures_total", "db"): 2,
        ("alarms_raised", "too_warm", "lab"): 1,
    }
    assert expected.items() <= samples(url).items()
    probe.alarms = []
    assert samples(url)["alarms_raised", "too_warm", "lab"] == 0


def test_a_centre_has_metrics_for_each_gateway(dashboard, probe):
    probe.fleet = [FleetReport("farm/1", "silent", NOW, backlog=7)]
    found = samples(dashboard(CENTRE))
    assert found["fleet_state", "farm/1", "silent"] == 1
    assert found["fleet_backlog_messages", "farm/1"] == 7


def test_sensors_cannot_add_metrics(dashboard, probe):
    url = dashboard()
    before = samples(url)
    probe.nodes += [node(f'new"}} {number}\n') for number in range(1000)]
    assert samples(url).keys() == before.keys()


def test_the_manual_alerts_on_every_loss_and_on_real_metrics_only(dashboard):
    alerts = MANUAL.partition("### What to alert on")[2]
    named = set(re.findall(r"sensorgate_(\w+)", alerts))
    assert {f"{name}_total" for name in LOSSES} <= named
    assert named <= {name for name, *_ in samples(dashboard())}
