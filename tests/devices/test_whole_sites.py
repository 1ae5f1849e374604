"""Captures of whole sites go through `init` and `clean` with no edit."""

import pytest

from household import START, Capture, run
from newer_household import newer_house
from plant import DOUBLE, INT32, Edge, metric


def through_init(capture, folder):
    config = folder / "made.yaml"
    run("init", capture.write(folder), "-o", config)
    config.write_text(config.read_text() + "homeassistant: true\n")
    return capture.clean(folder, config)


def natures(cleaned):
    return {
        series: (entity.get("unit_of_measurement"), entity.get("state_class"))
        for series, entity in cleaned.entities.items()
        if series in cleaned.names
    }


def test_a_house_with_solar_panels_a_meter_and_a_weather_station(tmp_path):
    house = newer_house()
    cleaned = through_init(house, tmp_path)
    assert cleaned.on("rejected") == []
    assert cleaned.names == set(house.truth)
    assert natures(cleaned) == house.natures
    for series, truth in house.truth.items():
        assert cleaned.measured(*series) == pytest.approx([value for _, value in truth]), series
    devices = " ".join({entity["device"]["name"] for entity in cleaned.entities.values()})
    assert all(name in devices for name in ("Cellar bank", "Garage roof", "Heat pump"))


def test_a_sparkplug_plant(tmp_path):
    capture = Capture()
    edge = Edge(capture.send)
    oven = "works/line1/oven"
    edge.birth(0)
    edge.publish(
        0,
        "DBIRTH",
        metric(180.0, name="Zone 1/Temperature", alias=1, datatype=DOUBLE, unit="degC"),
        metric(500.0, name="Energy Total", alias=2, datatype=DOUBLE, unit="kWh"),
        metric(-40, name="Draught", alias=3, datatype=INT32, unit="Pa"),
        device="oven",
    )
    for time in range(30, 900, 30):
        changes = [metric(500 + time / 100, alias=2)]
        changes += [metric(None, alias=3)] * (time == 300)
        changes += [metric(181.0, alias=1, quality=0)] * (time == 600)
        late = metric(180.5, alias=1, timestamp=round((START + 200) * 1000), is_historical=True)
        edge.publish(time, "DDATA", *changes, *[late] * (time == 420), device="oven")
    edge.death(900)
    capture.send(1000, "spBv1.0/STATE/scada", {"online": True})
    edge.birth(1100)

    cleaned = through_init(capture, tmp_path)
    assert cleaned.on("rejected") == []
    assert natures(cleaned) == {
        (oven, "Zone 1/Temperature"): ("°C", "measurement"),
        (oven, "Energy Total"): ("kWh", "total_increasing"),
        (oven, "Draught"): ("Pa", "measurement"),
    }
    assert cleaned.measured(oven, "Energy Total") == [500 + at / 100 for at in range(0, 900, 30)]
    temperature = cleaned.series(oven, "Zone 1/Temperature")
    assert [temperature[time] for time in (190, 200, 500, 600)] == [
        (180.0, "held"),
        (180.5, "measured"),
        (180.5, "held"),
        (181.0, "suspect"),
    ]
    assert temperature.get(950, (None,))[0] is None
    draught = cleaned.series(oven, "Draught")
    assert (draught[280][0], draught.get(400, (None,))[0]) == (-40, None)
