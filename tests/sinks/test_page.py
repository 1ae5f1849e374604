"""The examples in docs/sinks.md."""

import re
from contextlib import closing
from pathlib import Path

from databases import query
from sensorgate.loading.configuration import parse_config
from sink_rig import aggregate, at, batch, make, series, slot

PAGE = (Path(__file__).parents[2] / "docs/sinks.md").read_text()
RECORDS = batch(
    series(**{"air.temperature": {"unit": "°C"}}),
    slot({"air.temperature": 2}),
    slot({"air.temperature": 4}, minute=1),
    aggregate({"energy": {"increase": 1.5}}),
)


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_configurations_load():
    for text in blocks("yaml"):
        assert parse_config(text + "streams: {cold: {topics: [a], period: 1m}}").sinks


def test_the_sql_reads_dotted_fields_back(postgres):
    url = postgres.empty()
    with closing(make("postgres", url=url)) as sink:
        sink.write(RECORDS)
    means, figures = (query(url, text) for text in blocks("sql"))
    assert [(node, mean, unit) for node, _, mean, unit in means] == [("a", 3, "°C")]
    assert figures == [("a", at(0), 1.5)]


def test_the_influxql_reads_dotted_fields_back(influxdb):
    options = influxdb.options()
    with closing(make("influxdb", **options)) as sink:
        sink.write(RECORDS)
    (text,) = blocks("influxql")
    assert influxdb.query(options["database"], text)[0]["mean"] == 3
