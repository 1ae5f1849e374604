"""The history in the running gateway, against Mosquitto."""

import csv

from brokers import Listener, publish
from daemon_rig import LAB, PERIOD, START, expect, level, send, settings, stamp
from history_rig import sensorgate
from sensorgate.contracts.epochs import order
from sensorgate.history.files import database_path
from sensorgate.history.reader import History

SHORT = LAB | {"window": 8, "max_gap": "2m"}


def final(listener, node="a"):
    """By time, as a consumer ends up: the later epoch to arrive, and its highest revision."""
    kept = {}
    for body in listener.bodies(("sensorgate/clean/", "sensorgate/revised/")):
        known = kept.get(body["time"])
        if body["node"] != node:
            continue
        if known is None or known["epoch"] != body["epoch"]:
            assert known is None or order(known["epoch"]) < order(body["epoch"])
            kept[body["time"]] = body
        elif known["revision"] < body["revision"]:
            kept[body["time"]] = body
    return kept


def has(listener, wanted, field="level"):
    kept = final(listener)
    return all(
        stamp(slot) in kept and kept[stamp(slot)]["fields"][field] == value
        for slot, value in wanted.items()
    )


def levels(slots):
    return {slot: level("a", slot) for slot in slots}


def rows(gateway, verb, *words):
    path = gateway.path.with_name("out.csv")
    sensorgate("history", verb, "-o", path, "-c", gateway.path, *words)
    with path.open() as file:
        return list(csv.DictReader(file))


def test_old_readings_and_a_file_are_cleaned_through_a_crash_and_resent(run, use, broker, output):
    gateway = run(settings(broker, stream=SHORT)).ready()
    send(broker, range(100, 120))
    expect(gateway, output, range(100, 118))
    send(broker, range(40))
    gateway.until(lambda report: report.history.tasks)
    gateway.kill()
    file = gateway.path.with_name("logger.csv")
    lines = [f"{stamp(slot)},a,{value}\n" for slot, value in levels(range(40, 60)).items()]
    file.write_text("".join(["time,node,level\n", *lines]))
    sensorgate("history", "import", file, "-c", gateway.path)
    gateway.start()
    everything = levels([*range(60), *range(100, 118)])
    gateway.wait_for(lambda: has(output, everything), "the old readings")
    assert not output.bodies("sensorgate/rejected/")

    exported = rows(gateway, "export", "--long", "--node", "a", "--to", stamp(118))
    measured = [float(row["value"]) for row in exported if row["status"] == "measured"]
    assert measured == list(everything.values())

    gateway.until(lambda report: not report.history.tasks and not report.backlog.messages)
    newcomer = use(Listener(broker, "sensorgate/#"))
    sensorgate("history", "resend", "--node", "a", "--to", stamp(110), "-c", gateway.path)
    wanted = {time: body for time, body in final(output).items() if time < stamp(110)}
    gateway.wait_for(lambda: final(newcomer) == wanted, "the resent slots")


def test_a_history_that_cannot_be_written_stops_nothing_and_catches_up(run, broker, output):
    gateway = run(settings(broker, history={"keep": "1h"})).ready()
    obstacle = database_path(gateway.state_dir)
    obstacle.mkdir(parents=True)
    send(broker, range(10))
    expect(gateway, output, range(8))
    send(broker, range(10, 40))
    gateway.until(lambda report: "the history cannot be written" in str(report.problems))
    send(broker, range(40, 50))
    expect(gateway, output, range(48))
    obstacle.rmdir()
    gateway.until(lambda report: not report.problems)
    with History(gateway.state_dir) as history:
        assert len(list(history.slots("lab", "a"))) >= 48
        assert history.input_parts("lab")


def test_with_the_history_off_nothing_is_kept(run, broker, output):
    gateway = run(settings(broker, stream=SHORT, history=False)).ready()
    send(broker, range(100, 120))
    send(broker, [0], nodes="a")
    gateway.wait_for(lambda: output.bodies("sensorgate/rejected/"))
    with History(gateway.state_dir) as history:
        assert not history.series()
    assert "turned off" in sensorgate("history", "reclean", "-c", gateway.path, status=1)


def test_a_freezer_through_a_thaw_a_visit_a_backdated_calibration_and_a_crash(run, broker, output):
    freezer = SHORT | {"alarms": {"thaw": {"field": "t", "above": -15, "for": "1m", "clear": -17}}}
    thaw = range(10, 20)
    visit = range(40, 43)
    true = {slot: -10.0 if slot in thaw else -20.0 for slot in range(80)}

    def report(slots):
        sent = {slot: 21.0 if slot in visit else true[slot] for slot in slots}
        bodies = [{"ts": START + slot * PERIOD, "t": value} for slot, value in sent.items()]
        publish(broker, [("sensors/a", body) for body in bodies])
        gateway.wait_for(lambda: stamp(slots[-1] - 2) in final(output), "the clean messages")

    def events(kind):
        bodies = output.bodies("sensorgate/event/")
        unique = {(body["time"], body["state"]): body for body in bodies if body["type"] == kind}
        return [body["state"] for body in unique.values()]

    gateway = run(settings(broker, stream=freezer)).ready()
    report(range(30))
    span = "--from", stamp(visit.start), "--to", stamp(visit.stop)
    sensorgate("annotate", "add", "bad", "--node", "a", *span, "-m", "defrost", "-c", gateway.path)
    gateway.wait_for(lambda: events("annotation"), "the annotation's event")
    report(range(30, 60))

    calibrated = freezer | {"fields": {"t": {"calibration": [{"from": stamp(25), "offset": -1}]}}}
    gateway.configure(settings(broker, stream=calibrated))
    assert "reload" in sensorgate("history", "reclean", "-c", gateway.path, status=1)
    gateway.reload(gateway.config)
    gateway.wait_for_log("a reclean begins")
    gateway.kill()
    gateway.start()
    report(range(60, 80))

    wanted = {slot: true[slot] - (slot >= 25) for slot in range(77)}
    gateway.wait_for(lambda: has(output, wanted, "t"), "the calibrated values")
    quality = {slot: final(output)[stamp(slot)]["quality"]["t"] for slot in (30, 41)}
    assert (quality[30]["status"], quality[30]["raw"]) == ("measured", -20)
    assert (quality[41]["status"], quality[41]["raw"]) == ("replaced", 21)
    assert events("alarm") == ["raised", "cleared"]

    reported = {row["section"]: row for row in rows(gateway, "report")}
    assert reported["Alarms"]["seconds"] == "240.0"
    assert reported["Time beyond limits"]["seconds"] == "300.0"
    assert reported["Annotations"]["note"] == "defrost"
    assert reported["Calibrations"]["calibration"] == "gain 1.0, offset -1.0"
    assert (reported["Flags"]["reason"], reported["Flags"]["slots"]) == ("annotation", "3")

    sensorgate("annotate", "withdraw", 1, "-c", gateway.path)
    gateway.wait_for(lambda: has(output, dict.fromkeys(visit, 20.0), "t"), "the restored readings")
