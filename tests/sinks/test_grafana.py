"""The dashboard's queries, expanded as Grafana expands them, against the sink's tables."""

import json
import re
from contextlib import closing
from pathlib import Path

from databases import query
from sink_rig import at, batch, event, make, series, slot

DASHBOARD = json.loads((Path(__file__).parents[2] / "config/grafana-dashboard.json").read_text())
CHOSEN = {"gateway": "'north'", "stream": "'s'", "field": "'t'", "node": "'a','o''clock'"}


def expand(text):
    text = re.sub(r"\$\{(\w+):sqlstring\}", lambda variable: CHOSEN[variable[1]], text)
    text = text.replace("$__timeFilter(time)", f"time BETWEEN '{at(0)}' AND '{at(30)}'")
    grouped = 'floor(extract(epoch from time)/3600)*3600 AS "time"'
    return text.replace("$__timeGroupAlias(time, $__interval)", grouped)


def test_every_query_gives_what_its_panel_says(postgres):
    url = postgres.empty()
    replaced = {"t": {"status": "replaced", "raw": -127, "low": 3, "high": 5, "reason": "sentinel"}}
    with closing(make("postgres", url=url)) as sink:
        sink.write(batch(slot({"t": 99}), gateway="south"))
        sink.write(
            batch(
                series(t={"unit": "°C"}),
                slot({"t": 2, "u": 50}),
                slot({"t": 4}, replaced, minute=1),
                slot({"t": 99}, minute=40),
                slot({"t": 7}, node="o'clock"),
                event(reason="warm"),
            )
        )
    choices = {
        variable["name"]: [name for (name,) in query(url, expand(variable["query"]))]
        for variable in DASHBOARD["templating"]["list"]
        if variable["type"] == "query"
    }
    assert choices == {
        "gateway": ["north", "south"],
        "stream": ["s"],
        "field": ["t", "u"],
        "node": ["a", "o'clock"],
    }
    lines, dots, latest, shares, readings, events = (
        query(url, expand(target["rawSql"]))
        for panel in DASHBOARD["panels"]
        for target in panel["targets"]
    )
    assert sorted(row[1:] for row in lines) == [("a", 3), ("o'clock", 7)]
    assert dots == [(at(0).timestamp(), "a replaced", 4)]
    assert latest[0] == ("a", at(1), 4, "°C", None, "replaced")
    assert shares == [("a", 50, 0, 0, 50, 0, 0), ("o'clock", 100, 0, 0, 0, 0, 0)]
    assert readings == [(at(1), "a", "-127", 4, 3, 5, "sentinel")]
    assert events == [(at(0), "north", "s", "a", "alarm", "thaw", "raised", "warm")]
