"""The entities and the recorder's sink, in a real Home Assistant."""

import re
from contextlib import closing
from datetime import UTC, datetime

import pytest

from brokers import Gateway, Listener, publish, wait_for
from engine_rig import T0
from home_rig import Home
from sensorgate.api import TryLater
from sensorgate.quantities import BUNDLED
from sink_rig import batch, make

HOUR = 3600
STEP = 300  # seconds between deliveries to Home Assistant
METER = {"energy": {"kind": "counter", "unit": "kWh"}}


class House(Home):
    """An engine whose output goes to Home Assistant, on the same clock."""

    def __init__(self, assistant, settings=None, **stream):
        super().__init__(settings, **stream)
        self.assistant = assistant
        self.first_minute = (assistant.start - T0) // 60
        self.minute = self.first_minute
        self._forwarded = 0
        publish(assistant.broker, [("sensorgate/status", {"state": "online"})], retain=True)

    def forward(self):
        fresh = self.sent[self._forwarded :]
        self._forwarded += len(fresh)
        publish(self.assistant.broker, fresh, retain=True)
        self.assistant.travel((self.minute - self.first_minute) * 60 + 1)

    def live_through(self, minutes, fields_at):
        for _ in range(minutes):
            fields = fields_at(self.minute - self.first_minute)
            self.hear(**fields) if fields else self.wait()
            if self.minute * 60 % STEP == 0:
                self.forward()

    def mend(self, folder):
        """Give the sink all that the gateway has published."""
        (folder / "token").write_text(self.assistant.token)
        messages = [(kind, body) for kind, _, body in self.collect().messages if body]
        options = {"url": self.assistant.url, "token_file": str(folder / "token")}
        with closing(make("homeassistant", folder, **options)) as sink:
            taken = [message for message in messages if message[0] in sink.takes]
            sink.write(batch(*taken, gateway="sensorgate"))

    def hourly(self, field, figure):
        """By the hour since the start."""
        entity = f"sensor.a_cleaned_{field}"
        rows = self.assistant.call(
            "recorder/statistics_during_period",
            start_time=datetime.fromtimestamp(self.assistant.start, UTC).isoformat(),
            statistic_ids=[entity],
            period="hour",
            types=[figure],
        )
        return {
            round((row["start"] / 1000 - self.assistant.start) / HOUR): round(row[figure], 2)
            for row in rows[entity]
        }


def complaints(assistant):
    return re.findall(r"^(?:WARNING|ERROR).*", assistant.log.read_text(), re.MULTILINE)


def test_an_outages_energy_is_spread_over_its_hours_in_a_renamed_stream(assistant, tmp_path):
    house = House(assistant, fields=METER)
    house.top["streams"] = {"cellar": house.stream}
    house.reload({"renamed": {"cellar": "lab"}})

    def meter(minute):
        return None if 90 <= minute < 270 else {"energy": round(1000 + minute / 50, 2)}

    house.live_through(375, meter)
    assert house.hourly("energy", "change")[4] > 4
    for _ in range(2):
        house.mend(tmp_path)
    house.live_through(60, meter)
    house.mend(tmp_path)
    used = house.hourly("energy", "change")
    assert [used[hour] for hour in range(2, 7)] == [1.2] * 5
    assert sum(used.values()) == pytest.approx(7 * 1.2, abs=0.1)
    assert complaints(assistant) == []


def test_a_glitch_that_got_through_is_undone_for_good(assistant, tmp_path):
    house = House(assistant, fields=METER)

    def meter(minute):
        return {"energy": round(210 + minute / 100, 2)}

    house.live_through(135, meter)
    topic = house.entities["a", "energy"]["state_topic"]
    publish(assistant.broker, [(topic, {"value": 42949672.95})])
    house.live_through(120, meter)
    assert house.hourly("energy", "change")[2] > 4e7
    house.mend(tmp_path)
    house.live_through(60, meter)  # Home Assistant alone counts this hour
    used = house.hourly("energy", "change")
    assert [used[hour] for hour in range(1, 5)] == pytest.approx([0.6] * 4, abs=0.025)


def test_a_daily_total_is_mended_across_its_restart(assistant, tmp_path):
    house = House(assistant, fields={"energy": {"resets": "any", "unit": "kWh"}})

    def meter(minute):
        since = minute + 600 if minute < 180 else minute - 180
        return {"energy": round(since / 50, 2)}

    for _ in range(6):
        house.live_through(60, meter)
        house.mend(tmp_path)
    used = house.hourly("energy", "change")
    assert [used[hour] for hour in range(1, 6)] == pytest.approx([1.2] * 5, abs=0.05)


def test_late_readings_mend_a_mean_in_home_assistants_unit(assistant, tmp_path):
    house = House(assistant, fields={"temperature": {"unit": "°F"}}, timestamps="device")

    def room(minute):
        return None if 60 <= minute < 120 else {"temperature": 68 + minute % 2 / 100}

    house.live_through(195, room)
    assert house.hourly("temperature", "mean")[1] == pytest.approx(20, abs=0.1)
    for minute in range(60, 120):
        rise = 18 * (1 - abs(minute - 90) / 30)
        house.send(house.now, time=assistant.start + minute * 60, temperature=round(68 + rise, 2))
    house.live_through(15, room)
    house.mend(tmp_path)
    assert house.hourly("temperature", "mean")[1] == 25
    assert house.hourly("temperature", "max")[1] == 30


def test_a_wrong_token_is_said_at_once(assistant, monkeypatch):
    monkeypatch.setenv("TOKEN", "wrong")
    with pytest.raises(TryLater, match="refused the token"):
        make("homeassistant", url=assistant.url, token_env="TOKEN").write(batch())


def every_unit(quantities):
    return {
        f"{quantity.name}_{number}": {"quantity": quantity.name, "unit": unit}
        for quantity in quantities
        for number, unit in enumerate(quantity.units.split())
    }


def test_every_total_passes_the_energy_dashboards_validator(assistant):
    quantities = [each for each in BUNDLED if each.name in ("energy", "gas", "water")]
    fields = every_unit(quantities) | {"gas_99": {"quantity": "gas", "unit": "kWh"}}
    house = House(
        assistant, fields={name: each | {"kind": "counter"} for name, each in fields.items()}
    )
    house.live_through(30, lambda minute: dict.fromkeys(fields, 100 + minute))

    def entities(quantity):
        return [f"sensor.a_cleaned_{name}" for name in fields if name.startswith(quantity)]

    assistant.call(
        "energy/save_prefs",
        energy_sources=[
            {"type": kind, "stat_energy_from": entity}
            for kind in ("gas", "water")
            for entity in entities(kind)
        ],
        device_consumption=[{"stat_consumption": entity} for entity in entities("energy")],
    )
    report = assistant.call("energy/validate")
    assert [*report["energy_sources"], *report["device_consumption"]] == [[]] * len(fields)


def test_every_quantity_in_every_unit_is_accepted(assistant):
    numbers = every_unit(each for each in BUNDLED if each.form == "number" and each.kind != "event")
    flags = {each.name: {"quantity": each.name} for each in BUNDLED if each.form == "flag"}
    house = House(
        assistant,
        {"aggregates": ["*/mean", "*/increase"]},
        fields=numbers | flags,
        aggregators=["summary"],
    )
    nodes = [list(numbers)[start::4] for start in range(4)]
    for _ in range(10):
        for index, names in enumerate(nodes):
            house.send(house.minute * 60, f"n{index}", **dict.fromkeys(names, 5))
        house.hear(**dict.fromkeys(flags, True))
    publish(assistant.broker, house.retained.items(), retain=True)
    count = len(house.entities)

    def all_have_values():
        states = [each["state"] for each in assistant.states().values()]
        return len(states) == count and "unavailable" not in states

    wait_for(all_have_values, "every entity", patience=180)
    assert complaints(assistant) == []


def test_a_running_gateway_from_discovery_to_removal(assistant, tmp_path):
    broker = assistant.broker
    stream = {
        "topics": ["cold/{node}"],
        "period": "1s",
        "max_gap": "3s",
        "alarms": {"thaw": {"field": "temperature", "above": -15}},
    }
    config = {"source": {"url": broker.url}, "homeassistant": True, "streams": {"cold": stream}}
    thermometer = "sensor.box_cleaned_temperature"
    thaw = "binary_sensor.box_cleaned_thaw"
    problem = "binary_sensor.box_cleaned_problem"

    def becomes(entity, state, sending=None):
        def met():
            if sending is not None:
                publish(broker, [("cold/box", {"temperature": sending})])
            return assistant.states().get(entity, {}).get("state") == state

        gateway.wait_for(met, f"{entity} to be {state}")

    with Gateway(tmp_path / "gateway", config) as gateway:
        gateway.ready()
        becomes(thermometer, "-18", sending=-18)
        becomes(thaw, "off", sending=-18)
        becomes(thaw, "on", sending=-14)
        becomes(problem, "on")
        becomes(thermometer, "unavailable")
        becomes(thaw, "on")

        with Listener(broker, "homeassistant/+/sensorgate/#") as listener:
            publish(broker, [("homeassistant/status", b"online")])
            gateway.wait_for(lambda: sum(not each.retain for each in listener.messages) >= 3)

        renamed = {"homeassistant": {"renamed": {"frozen": "cold"}}, "streams": {"frozen": stream}}
        gateway.reload(config | renamed)
        becomes(thermometer, "-19", sending=-19)
        assert assistant.states().keys() == {thermometer, thaw, problem}

        other = {"other": {"topics": ["other"], "period": "1s"}}
        gateway.reload(config | {"streams": other})
        gateway.wait_for(lambda: not assistant.states(), "the entities to go")
    assert complaints(assistant) == []
