import pytest

from engine_rig import T0
from operating_rig import Site, at_minute, wave

NET = {"net": {"formula": "bought - sold"}}


def trade(count, start=0):
    pairs = zip(wave(count, 500, 40, start), wave(count, 120, 9, start + 40), strict=True)
    return [{"bought": bought, "sold": sold} for bought, sold in pairs]


def result(formula, settings=None, fields=None, **readings):
    derived = {"result": {"formula": formula, **(settings or {})}}
    site = Site(derived=derived, fields=fields or {}).play([readings]).finish()
    return site.cell(0, "result")


@pytest.mark.parametrize(
    ("formula", "readings", "value"),
    [
        ("a - b", {"a": 500.13, "b": 500.12}, 0.01),
        ("a * 2 + b // 2 + b % 2", {"a": 1, "b": 5}, 5),
        ("2.5 * (level - 0.2) ** 1.5", {"level": 1.2}, 2.5),
        ("max(a, 0) + abs(a) + sqrt(b)", {"a": -2, "b": 9}, 5),
        ("ENERGY.Power / 1000", {"ENERGY": {"Power": 1500}}, 1.5),
        ('field("pm2.5") + µg', {"pm2.5": 3, "µg": 1}, 4),
        ('a if mode == "heat" and not away else 0', {"a": 7, "mode": "heat", "away": False}, 7),
        ("10 < a <= 20", {"a": 20}, True),
        ('"high" if a > 1 else "low"', {"a": 2}, "high"),
        ("curve(level, points=[[0, 0], [1, 10], [2, 50]])", {"level": 1.5}, 30),
    ],
)
def test_formulas(formula, readings, value):
    assert result(formula, **readings) == {"value": value, "status": "measured"}


@pytest.mark.parametrize(
    ("formula", "readings", "reason"),
    [
        ("a / b", {"a": 1, "b": 0}, "division by zero"),
        ("log(a)", {"a": -1}, "no value"),
        ("a ** 0.5", {"a": -1}, "no value"),
        ("a ** a ** a", {"a": 999}, "no value"),
        ("a * a * 1e300", {"a": 1e100}, "no value"),
        ("a * b", {"a": "x", "b": 10**9}, "text"),
        ("a % b", {"a": "%999999999d", "b": 1}, "text"),
        ("min(curve(a), 3)", {"a": 7}, "curve() has no value"),
    ],
)
def test_a_formula_with_no_value_gives_missing(formula, readings, reason):
    cell = result(formula, **readings)
    assert (cell["value"], cell["status"]) == (None, "missing")
    assert reason in cell["reason"]


def test_dew_point_and_deficit_agree_with_steam_tables_in_any_unit():
    # Water's vapour pressure is 3.170 kPa at 25 °C, and 60% of that is reached at 16.7 °C.
    air = {"temperature": 25, "humidity": 60}
    dew_point = "dew_point(temperature, humidity)"
    assert result(dew_point, **air)["value"] == pytest.approx(16.7, abs=0.05)
    assert result("vpd(temperature, humidity)", **air)["value"] == pytest.approx(1.268, abs=0.005)
    assert result(dew_point, {"unit": "°F", "decimals": 0}, **air)["value"] == 62
    fahrenheit = result(
        dew_point, None, {"temperature": {"unit": "°F"}}, temperature=77, humidity=60
    )
    assert fahrenheit["value"] == pytest.approx(16.7, abs=0.05)


@pytest.mark.parametrize(
    ("formula", "unit", "field"),
    [("dew_point(temperature, humidity)", "°C", "temperature"), ("total(load)", "kWh", "load")],
)
def test_a_unit_in_doubt_gives_no_value(formula, unit, field):
    cell = result(formula, {"unit": unit}, temperature=68, humidity=50, load=1500)
    assert cell["status"] == "missing"
    assert f"the unit of {field} is not known" in cell["reason"]


def test_it_follows_its_inputs_status_interval_and_revisions():
    rows = trade(100)
    for row in rows[60:65]:
        del row["sold"]
    rows[80]["sold"] = -9999
    site = Site(derived=NET).play(rows).finish()
    for minute in range(100):
        net, bought, sold = (site.cell(minute, name) for name in ("net", "bought", "sold"))
        assert net["status"] == sold["status"]
        assert net["value"] == pytest.approx(bought["value"] - sold["value"], abs=1e-3)
        if "low" in sold:
            assert net["low"] == pytest.approx(bought["value"] - sold["high"], abs=1e-3)
            assert net["high"] == pytest.approx(bought["value"] - sold["low"], abs=1e-3)
    assert site.live()[62 * 60]["fields"]["net"] != site.cell(62, "net")["value"]
    assert "low" in site.cell(62, "net")
    assert site.cell(80, "net")["reason"] == "sentinel"
    assert "raw" not in site.cell(80, "net")


def test_it_does_not_change_how_its_inputs_are_cleaned():
    rows = trade(150)
    for row in rows[100:110]:
        del row["sold"]
    plain, with_net = (Site(derived=derived).play(rows).finish() for derived in ({}, NET))
    for key in ("value", "low", "high"):
        assert with_net.column(key, range(150), "sold") == plain.column(key, range(150), "sold")


def test_other_nodes_and_a_node_that_only_has_formulas():
    formula = 'node("grid-1").power - node("solar").field("power")'
    nodes = {"house": {"derived": {"kilo": {"formula": "use / 1000"}, "use": {"formula": formula}}}}
    site = Site(nodes=nodes, aggregators=[{"use": "summary", "every": "5m"}])
    for minute in range(10):
        site.send(minute * 60, "grid-1", time=at_minute(minute), power=900 + minute)
        if minute != 3:
            site.send(minute * 60, "solar", time=at_minute(minute), power=400)
    site.collect()
    assert site.cell(3, "kilo", "house")["status"] == "imputed"
    site.send(590, "solar", time=at_minute(3), power=403)
    site.until(12)
    assert site.cell(3, "kilo", "house") == {"value": 0.5, "status": "measured"}
    assert site.of("aggregate", "house")[0]["fields"]["use"]["max"] == 504


def test_a_node_without_the_inputs_gets_none_and_one_can_opt_out():
    site = Site(derived=NET, nodes={"c": {"derived": {"net": False}}})
    site.play(trade(1), node="a").play([{"bought": 1}], node="b").play(trade(1), node="c").finish()
    assert ["net" in site.final(node)[0]["fields"] for node in "abc"] == [True, False, False]


def test_a_field_that_the_device_sends_is_never_overwritten():
    site = Site(derived=NET).play([{"bought": 5, "sold": 2}, {"bought": 5, "sold": 2, "net": 99}])
    site.play([{"bought": 5, "sold": 2, "net": 7}], 1, "b").finish()
    assert site.column("value", range(2), "net") == [3, 99]
    assert site.cell(1, "net", "b")["value"] == 7
    assert any("another name" in each for each in site.warnings())


def test_a_rate_from_a_total_leaves_out_the_reset():
    fields = {"energy": {"unit": "kWh", "resets": "any"}}
    site = Site(fields=fields, derived={"power": {"formula": "rate(energy)", "unit": "W"}})
    totals = [round(50 + 0.02 * step, 2) for step in range(30)]
    totals += [round(0.02 * step, 2) for step in range(40)]
    totals[10] = None
    site.play(total if total is None else {"energy": total} for total in totals).finish()
    powers = site.column("value", range(70), "power")
    assert powers == [None, *[1200] * 29, None, *[1200] * 39]
    assert site.column("status", range(9, 13), "power") == [
        "measured",
        *["imputed"] * 2,
        "measured",
    ]


def test_a_total_outlasts_the_window_silence_and_restarts():
    fields = {"power": {"unit": "W"}}
    derived = {"energy": {"formula": "total(power)", "unit": "kWh"}}
    site = Site(fields=fields, derived=derived, window=8, max_gap="3m", durable=True)
    site.play([{"power": 1}] * 30).restart().play([{"power": 1}] * 27, 30)
    site.until(300).restart().play([{"power": 1}] * 60, 300).finish()
    # 57 readings, 3 estimates and 60 readings of 1 W, for a minute each
    assert site.cell(359, "energy")["value"] == pytest.approx(0.002, rel=1e-4)


def test_a_late_reading_changes_every_later_total():
    site = Site(fields={"flow": {"unit": "L/min"}}, derived={"water": {"formula": "total(flow)"}})
    for minute in (0, 1, 2, 4, 5, 6, 7):
        site.send(minute * 60, time=at_minute(minute), flow=2)
    site.send(440, time=at_minute(3), flow=3)
    site.send(480, time=at_minute(8), flow=2)
    assert site.finish().column("value", range(9), "water") == [2, 4, 6, 9, 11, 13, 15, 17, 19]


def test_fields_that_report_seldom_and_at_different_times():
    fields = {"*": {"period": "5m"}, "flow": {"unit": "L/min"}}
    derived = {
        "both": {"formula": "flow + level"},
        "water": {"formula": "total(flow)"},
        "rise": {"formula": 'rate(level, per="1m")'},
    }
    turns = {0: lambda minute: {"flow": 2}, 2: lambda minute: {"level": 50 - minute}}
    site = Site(fields=fields, derived=derived)
    site.play(turns[each % 5](each) if each % 5 in turns else None for each in range(31)).finish()
    listed = [time // 60 for time, body in site.final().items() if "both" in body["fields"]]
    assert listed == [minute for minute in range(2, 31) if minute % 5 in turns]
    assert site.cell(25, "both") == {"value": 30, "status": "held"}
    assert site.cell(27, "rise") == {"value": -1, "status": "measured"}
    assert site.cell(30, "water") == {"value": 62, "status": "measured"}


def test_a_daily_total_starts_at_the_streams_midnight():
    derived = {"today": {"formula": 'total(x, per="1m", resets="daily")'}}
    site = Site(derived=derived, timezone="America/Sao_Paulo").play([{"x": 1}] * 6, 177).finish()
    assert site.column("value", range(177, 183), "today") == [1, 2, 3, 1, 2, 3]


def test_a_reclean_carries_a_total_on():
    site = Site(derived={"sum": {"formula": 'total(x, per="1m")'}})
    site.engine.continue_totals("lab", {("a", "sum"): 100.0})
    assert site.play([{"x": 1}] * 3).finish().column("value", range(3), "sum") == [101, 102, 103]


def test_a_formula_can_be_added_and_removed_between_runs():
    site = Site(durable=True).play(trade(10)).until(10).restart(derived=NET)
    site.play(trade(10, 10), 10).until(20).restart(derived={})
    site.play(trade(10, 20), 20).finish()
    listed = [time // 60 for time, body in site.final().items() if "net" in body["fields"]]
    assert listed == list(range(10, 20))


def test_it_ends_with_its_node():
    site = Site(derived=NET, max_gap="3m", window=5).play(trade(2))
    site.play(trade(200), node="b").collect()
    assert max(site.final("a")) == 5 * 60
    assert site.engine.report()[0].series == 3


def test_a_misspelt_input_is_reported():
    site = Site(derived={"net": {"formula": "bought - soldd"}}).play(trade(40))
    [warning] = site.warnings()
    assert "'soldd'" in warning
    assert "did you mean 'sold'" in warning


def test_the_clock_may_be_set_back():
    site = Site(derived={"sum": {"formula": 'total(x, per="1m")'}}, window=5, max_gap="3m")
    site.play([{"x": 1}] * 20, 100).until(120)
    site.engine.clock_stepped(T0 + 120 * 60, T0)
    site.play([{"x": 1}] * 3).finish()
    assert site.cell(2, "sum")["value"] == 23
