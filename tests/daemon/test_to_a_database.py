"""Every way of changing the past, all at once, ends in the database."""

from daemon_rig import LAB, level, send, settings, stamp
from databases import Postgres, query
from history_rig import sensorgate

STREAM = LAB | {"window": 8, "max_gap": "2m", "derived": {"double": {"formula": "2 * level"}}}
STORED = """SELECT to_char(time AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'), status, value
    FROM readings WHERE node = 'a' AND field = %s"""


def stored(url, field):
    if not query(url, "SELECT to_regclass('readings')")[0][0]:
        return {}
    return {time: (status, value) for time, status, value in query(url, STORED, [field])}


def test_a_backfill_and_an_annotation_reach_the_database_through_a_crash(run, use, broker):
    url = use(Postgres()).url
    sinks = {"db": {"use": "postgres", "url": url}}
    gateway = run(settings(broker, stream=STREAM, sinks=sinks)).ready()
    send(broker, range(40, 80))
    gateway.wait_for(lambda: stamp(77) in stored(url, "level"), "the live readings")

    send(broker, range(40))
    span = "--from", stamp(50), "--to", stamp(51), "--node", "a", "--stream", "lab"
    sensorgate("annotate", "add", "bad", *span, "--note", "in a bucket", "-c", gateway.path)
    gateway.until(lambda report: report.counters["received"] == 80 * 3)
    gateway.kill()
    gateway.start()

    def is_mended(field, factor):
        rows = stored(url, field)
        good = [slot for slot in range(78) if slot not in (50, 51)]
        return rows[stamp(50)][0] != "measured" and all(
            rows.get(stamp(slot)) == ("measured", factor * level("a", slot)) for slot in good
        )

    gateway.wait_for(lambda: is_mended("level", 1) and is_mended("double", 2), "the reclean")
    assert query(url, "SELECT count(*) FROM events WHERE type = 'annotation'") == [(1,)]
