from brokers import Listener, publish
from daemon_rig import LAB, PERIOD, START, Relay, clean, expect, send, settings, stamp, status

YARD = LAB | {"topics": ["yard/{node}"]}


def test_a_reload_keeps_the_connections_and_the_windows_and_a_bad_one_is_refused(
    run, broker, output
):
    gateway = run(settings(broker)).ready()
    send(broker, range(10), lost=lambda node, slot: node == "c" and slot > 6)
    expect(gateway, output, range(8), nodes="ab")
    connections = gateway.report().connections

    gateway.reload(settings(broker, stream=LAB | {"imputer": "lineer"}))
    gateway.wait_for_log("did you mean 'linear'?")
    gateway.reload(settings(broker, state_dir=str(gateway.state_dir / "elsewhere")))
    gateway.wait_for_log("a new state_dir needs a restart")
    gateway.reload(settings(broker) | {"streams": {"lab": LAB, "yard": YARD}})
    gateway.wait_for_log("subscribed", times=2)

    send(broker, range(10, 20))
    publish(broker, [("yard/pond", {"ts": START + slot * PERIOD, "level": 1}) for slot in range(4)])
    expect(gateway, output, range(10, 18))
    gateway.wait_for(
        lambda: (
            output.bodies("sensorgate/clean/yard/pond")
            and output.bodies("sensorgate/revised/lab/c")
        )
    )
    assert len({body["epoch"] for body in output.bodies("sensorgate/clean/lab")}) == 1
    report = gateway.report()
    assert [link.since for link in report.connections] == [link.since for link in connections]
    assert (report.counters["reloads"], report.counters["reloads_refused"]) == (1, 2)

    gateway.reload(settings(broker) | {"streams": {"yard": YARD}})
    expect(gateway, output, range(10, 20))  # the open slots of the removed stream
    send(broker, range(20, 22))
    publish(
        broker, [("yard/well", {"ts": START + slot * PERIOD, "level": 1}) for slot in range(4, 8)]
    )
    gateway.wait_for(lambda: output.bodies("sensorgate/clean/yard/well"))
    assert gateway.report().counters["received"] == report.counters["received"] + 4


def test_a_reload_to_another_upstream_takes_the_backlog_along(run, use, broker, cloud):
    output = use(Listener(cloud))
    relay = use(Relay(cloud))
    gateway = run(settings(broker, relay)).ready()
    gateway.wait_for(lambda: status(output))
    relay.mode = "silent"
    send(broker, range(20))
    since = gateway.until(lambda report: report.backlog.messages >= 54).connections[0].since
    gateway.reload(settings(broker, cloud))
    expect(gateway, output, range(18))
    assert gateway.report().connections[0].since == since


def test_a_restart_with_a_removed_stream_and_a_new_period_delivers_what_was_stored(
    run, use, broker, cloud
):
    output = use(Listener(cloud))
    relay = use(Relay(cloud, "closed"))
    gateway = run(
        settings({"url": broker.url, "protocol": "3.1.1"}, relay)
        | {"streams": {"lab": LAB, "yard": YARD}}
    )
    send(gateway.ready() and broker, range(10))
    gateway.until(lambda report: report.backlog.messages >= 24)
    gateway.worker().suspend()  # so that the rest stays in the inbox
    publish(
        broker, [("yard/pond", {"ts": START + slot * PERIOD, "level": slot}) for slot in range(5)]
    )
    send(broker, range(10, 20))
    gateway.until(lambda report: report.backlog.inbox >= 35)
    commits = gateway.report().counters["commits"]
    publish(broker, [("yard/pond", {"ts": START + 4 * PERIOD, "level": 4})])
    gateway.until(lambda report: report.counters["commits"] > commits)
    gateway.kill()

    gateway.configure(settings(broker, cloud) | {"streams": {"yard": YARD | {"period": 600}}})
    expect(gateway.start(), output, range(20))
    gateway.wait_for(lambda: ("pond", stamp(4)) in clean(output))
    assert [clean(output)["pond", stamp(slot)]["fields"]["level"] for slot in range(5)] == list(
        range(5)
    )
    gateway.until(
        lambda report: [(each.name, each.period) for each in report.streams] == [("yard", 600)]
    )
