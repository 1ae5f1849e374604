"""What `init` makes of captures."""

import random
from typing import ClassVar

import pytest
import yaml

from household import START, Capture, household, iso, run, wave
from plant import Edge, metric
from sensorgate.api import Decoder, Reading, Rejected
from sensorgate.loading.configuration import load_config
from sensorgate.plugin_host import registry
from sensorgate.tools.init import traffic


def init(capture, folder, *options):
    """The streams as written, and what was said."""
    result = run("init", capture.write(folder), "-o", folder / "made.yaml", *options)
    run("check", "-c", folder / "made.yaml")
    return yaml.safe_load((folder / "made.yaml").read_text())["streams"], result.stderr


def steady(topic, period, payload=lambda time: {"t": wave(time, 20)}, seconds=1800, capture=None):
    capture = capture or Capture()
    for time in range(1, seconds, period):
        capture.send(time, topic, payload(time))
    return capture


def test_all_seven_families_are_recognised_and_nothing_else(tmp_path):
    streams, _ = init(household(), tmp_path)
    assert {name: (stream["preset"], stream["period"]) for name, stream in streams.items()} == {
        "zigbee2mqtt": ("zigbee2mqtt", "1m"),
        "tasmota": ("tasmota", "5m"),
        "tasmota_30s": ("tasmota", "30s"),
        "esphome": ("esphome", "1m"),
        "shelly": ("shelly", "1m"),
        "shelly_30s": ("shelly", "30s"),
        "ttn": ("ttn", "15m"),
        "chirpstack": ("chirpstack", "10m"),
        "rtl_433": ("rtl_433", "48s"),
    }
    assert len((tmp_path / "made.yaml").read_text().splitlines()) < 60


def test_a_short_listen_keeps_a_slow_device_out_of_a_fast_stream_and_says_so(tmp_path):
    capture = steady("tele/quick/SENSOR", 10, lambda time: {"A": {"T": 1}}, seconds=120)
    streams, said = init(capture.send(0, "tele/slow/LWT", "Online", retain=True), tmp_path)
    assert (streams["tasmota"]["period"], streams["tasmota_10s"]["only"]) == ("5m", ["quick"])
    assert "Unsure: no node was heard twice" in said
    assert "may have been missed" in said
    assert "# Unsure: no node was heard twice" in (tmp_path / "made.yaml").read_text()


@pytest.mark.parametrize("period", [2, 30, 300])
@pytest.mark.parametrize(("jitter", "loss"), [(0.2, 0), (0.02, 0.3), (0.1, 0.15)])
def test_the_period_survives_jitter_and_loss(tmp_path, period, jitter, loss):
    capture = Capture()
    chance = random.Random(period)
    for node in "abc":
        for step in range(80):
            if chance.random() >= loss:
                capture.send(
                    (step + chance.uniform(-jitter, jitter)) * period,
                    f"lab/{node}",
                    {"t": chance.random()},
                )
    init(capture, tmp_path)
    (stream,) = load_config(tmp_path / "made.yaml").streams.values()
    assert (stream.period, stream.reporting, stream.fields, stream.nodes) == (
        period,
        "periodic",
        {},
        {},
    )


def test_a_lossy_network_stays_one_stream_though_each_node_alone_would_mislead(tmp_path):
    capture = Capture()
    chance = random.Random(4)
    for node in range(30):
        heard = chance.uniform(0.15, 0.9)
        for step in range(10):
            if chance.random() < heard:
                capture.send(
                    step * 20 + node / 2 + chance.uniform(-2, 2),
                    f"lab/{node}",
                    {"t": chance.random(), "v": 3},
                )
    assert list(init(capture, tmp_path)[0].values()) == [
        {"topics": ["lab/{node}"], "period": "20s"}
    ]


def test_a_field_that_is_sampled_on_a_timer_but_sent_on_change_is_held(tmp_path):
    capture = steady("shed/sensor/t/state", 10)
    chance = random.Random(6)
    for number, step in enumerate(sorted(chance.sample(range(180), 40))):
        capture.send(step * 10, "shed/sensor/depth/state", str(number % 5))
    assert init(capture, tmp_path)[0]["esphome"]["fields"] == {"depth": {"reporting": "on_change"}}


def test_a_door_that_opened_once_has_no_period(tmp_path):
    capture = (
        steady("lab/a", 60)
        .send(300, "door/back", {"open": True})
        .send(307, "door/back", {"open": False})
    )
    streams, said = init(capture, tmp_path)
    assert streams["door"] == {"topics": ["door/{node}"], "period": "1m", "reporting": "on_change"}
    assert "whether they report on change: 'back'" in said


def test_streams_are_split_by_rate_and_a_new_node_lands_in_exactly_one(tmp_path):
    capture = Capture()
    chance = random.Random(3)
    for node, period in {"a": 10, "b": 10, "c": 120}.items():
        steady(f"farm/{node}", period, capture=capture)
    for number, time in enumerate(sorted(chance.sample(range(1800), 14))):
        capture.send(time, "farm/gate", {"open": number % 2 == 0})
    init(capture, tmp_path)
    streams = load_config(tmp_path / "made.yaml").streams
    homes = {
        node: [n for n, s in streams.items() if not s.ignores(node)]
        for node in ("a", "b", "c", "gate", "new")
    }
    assert homes == {
        "a": ["farm"],
        "b": ["farm"],
        "c": ["farm_2m"],
        "gate": ["farm_changes"],
        "new": ["farm"],
    }
    assert [stream.reporting for stream in streams.values()] == [
        "periodic",
        "periodic",
        "on_change",
    ]


def test_slow_and_irregular_fields_of_a_periodic_node_are_held(tmp_path):
    capture = steady("shed/sensor/power/state", 10, lambda time: wave(time, 50))
    steady("shed/sensor/wifi/state", 120, lambda time: -60, capture=capture)
    steady("hut/sensor/wifi/state", 10, lambda time: -60, capture=capture)
    capture.send(0, "shed/sensor/version/state", "v2", retain=True)
    init(capture, tmp_path)
    field = load_config(tmp_path / "made.yaml").streams["esphome"].field
    assert [field(*series).reporting for series in (("shed", "power"), ("hut", "wifi"))] == [
        None,
        None,
    ]
    assert field("shed", "wifi").reporting == field("shed", "version").reporting == "on_change"


def test_not_all_that_a_meter_calls_energy_is_a_total(tmp_path):
    def payload(time):
        return {
            "ENERGY": {"Factor": time / 900, "Phase": time, "Import_kWh": 5120 + time / 900},
            "total_voc": time,
        }

    streams, _ = init(steady("tele/plug/SENSOR", 300, payload, seconds=900), tmp_path)
    assert streams["tasmota"]["fields"] == {"ENERGY.Import_kWh": {"kind": "counter"}}


def test_counters_are_told_from_gauges_that_happen_to_rise(tmp_path):
    def payload(time):
        return {
            "energyTotal": 0 if time == 1801 else 500 + time / 100,
            "litres": time // 50,
            "yield_today": time % 3000,
            "temperature": 10 + time / 1000,
            "total_power": 100 + time,
            "rain": time // 60 % 3,
            "kwh": 77,
            "wind_dir": time % 360,
            "action": "press",
        }

    streams, said = init(steady("site/a", 60, payload, seconds=3600), tmp_path)
    assert streams["site"]["fields"] == {"litres": {"kind": "counter"}}
    written = (tmp_path / "made.yaml").read_text()
    assert "# Running totals: 'energyTotal', 'litres', 'yield_today'\n" in written
    assert "'kwh' never fell" in said


def test_a_daily_reset_in_the_sample_is_written_down(tmp_path):
    def payload(time):
        return {"rain": min(time % 86400 // 3600, 12) * 0.5}

    streams, _ = init(steady("roof/a", 1800, payload, seconds=3 * 86400), tmp_path)
    assert streams["roof"]["fields"] == {"rain": {"kind": "counter", "resets": "daily"}}


@pytest.mark.parametrize(
    ("key", "names"), [("messstelle", ["zu", "ab"]), ("type", ["grid", "pv"]), ("depth", [10, 40])]
)
def test_a_key_whose_values_take_turns_tells_series_apart(tmp_path, key, names):
    capture = Capture()
    for time in range(0, 900, 60):
        for turn, name in enumerate(names):
            capture.send(time + turn, "site/a", {key: name, "x": wave(time, 20 + 300 * turn)})
    streams, _ = init(capture, tmp_path)
    assert streams["site"]["decoder"] == {"use": "json", "keys": [key]}
    cleaned = capture.clean(tmp_path, tmp_path / "made.yaml")
    assert cleaned.names == {("a", f"{name}.x") for name in names}


def test_a_state_that_goes_with_a_level_is_no_such_key(tmp_path):
    def payload(time):
        heating = time // 300 % 2
        return {"mode": ["idle", "heat"][heating], "w": wave(time, 5 + 900 * heating)}

    assert "decoder" not in init(steady("site/a", 60, payload), tmp_path)[0]["site"]


def test_readings_that_share_slots_are_counted(tmp_path):
    capture = steady("site/a", 60)
    for time in range(2, 1800, 600):
        capture.send(time, "site/a", {"t": 80})
    assert "3 readings share a slot with a different one, in 't'" in init(capture, tmp_path)[1]


def test_ids_that_two_topics_have_in_common_do_not_replace_the_node(tmp_path):
    capture = Capture()
    for time in range(0, 900, 30):
        for number, board in enumerate("ab"):
            slave = time // 30 % 2
            payload = {"id": slave, "w": wave(time, 100 + 100 * slave + 500 * number)}
            capture.send(time, f"boards/{board}", payload)
    init(capture, tmp_path)
    names = capture.clean(tmp_path, tmp_path / "made.yaml").names
    assert names == {(board, f"{slave}.w") for board in "ab" for slave in (0, 1)}


@pytest.mark.parametrize(
    ("topics", "payload", "expected"),
    [
        (["dev/a/data", "dev/b/data"], {"t": 1}, {"topics": ["dev/{node}/data"]}),
        (["dev/a/telemetry"], {"t": 1}, {"topics": ["dev/{node}/telemetry"]}),
        (["x/n/a", "x/s/a", "x/s/b"], {"t": 1}, {"topics": ["x/{node}/{node}"]}),
        (["home/hall/temp", "home/hall/rh"], "4.5", {"topics": ["home/{node}/{field}"]}),
        (
            ["home/a/temp/state", "home/b/temp/state"],
            "4.5",
            {"topics": ["home/{node}/{field}/state"]},
        ),
        (["/home/a"], {"t": 1}, {"topics": ["/home/{node}"]}),
        (
            ["packs/a"],
            [{"bn": "a:", "n": "t", "v": 1}],
            {"topics": ["packs/{node}"], "decoder": "senml"},
        ),
        (["lines"], "air,room=a t=1", {"topics": ["lines"], "decoder": "influx"}),
        (
            ["roof/116100000001/0/yieldtotal"],
            "4.5",
            {"preset": "opendtu", "topics": ["roof/+/+", "roof/+/+/+"]},
        ),
        (["solar/ac/power"], "4.5", {"topics": ["solar/{node}/{field}"]}),
        (["wx"], "PASSKEY=1&stationtype=x&tempf=50", {"preset": "ecowitt", "topics": ["wx"]}),
        (["z2m/a"], {"t": 1}, {"preset": "zigbee2mqtt", "topics": ["z2m/#"]}),
        (
            ["barn/tele/a/SENSOR"],
            {"A": {"T": 1}},
            {"preset": "tasmota", "topics": ["barn/tele/{node}/SENSOR", "barn/tele/{node}/LWT"]},
        ),
        (
            ["a/tele/SENSOR"],
            {"A": {"T": 1}},
            {"preset": "tasmota", "topics": ["{node}/tele/SENSOR", "{node}/tele/LWT"]},
        ),
    ],
)
def test_layouts_and_formats(tmp_path, topics, payload, expected):
    capture = Capture()
    for topic in topics:
        steady(topic, 60, lambda time: payload, capture=capture)
    streams, _ = init(capture, tmp_path)
    (stream,) = streams.values()
    assert stream == expected | {"period": "10s" if stream.get("preset") == "opendtu" else "1m"}


def test_a_pattern_does_not_take_in_topics_of_another_format(tmp_path):
    capture = Capture()
    for node in "abc":
        steady(f"dev/{node}/data", 60, capture=capture)
        capture.send(5, f"dev/{node}/log", "booted after a brown-out")
    steady("mix/one", 60, capture=capture)
    steady("mix/two", 60, lambda time: "air t=1", capture=capture)
    streams, said = init(capture, tmp_path)
    assert [stream["topics"] for stream in streams.values()] == [
        ["dev/{node}/data"],
        ["mix/one"],
        ["mix/two"],
    ]
    assert "'dev/a/log' and 2 like it" in said


def test_a_status_topic_with_readings_is_not_taken_for_a_device_family(tmp_path):
    capture = (
        steady("boiler/status", 60)
        .send(0, "homeassistant/status", "online")
        .send(1, "nas/online", "true")
    )
    streams, _ = init(capture, tmp_path)
    assert not any("preset" in stream for stream in streams.values())
    assert streams["boiler"]["topics"] == ["boiler/status"]


def test_node_and_time_are_found_in_the_payload(tmp_path):
    capture = Capture()
    for number, time in enumerate(range(0, 900, 10)):
        payload = {
            "id": number,
            "meta": {"device_id": f"d{number % 3}"},
            "taken": iso(time),
            "t": 1.5,
        }
        capture.send(time + 2, "uplink", payload)
    streams, _ = init(capture, tmp_path)
    assert streams["uplink"]["decoder"] == {
        "use": "json",
        "node": "meta.device_id",
        "time": "taken",
    }
    assert streams["uplink"]["period"] == "30s"


def test_own_timestamps_give_the_period_of_readings_sent_in_batches(tmp_path):
    batch = lambda time: [{"ts": START + time - age, "t": 1} for age in range(0, 300, 20)]  # noqa: E731
    assert init(steady("logger/a", 300, batch), tmp_path)[0]["logger"]["period"] == "20s"


class Acme(Decoder):
    """A third party's family."""

    preset: ClassVar = {"topics": ["acme/{node}/hex"], "period": "1h"}

    def decode(self, message):
        return [Reading({"depth": int(message.payload, 16)})]


class Greedy(Decoder):
    """One that claims every topic, and understands none."""

    preset: ClassVar = {"topics": ["#"], "period": "1h"}

    def decode(self, message):
        raise Rejected("no") if message.payload else KeyError()


def test_a_third_partys_preset_is_recognised(tmp_path, monkeypatch):
    added = {"acme": Acme, "greedy": Greedy}
    known = registry.installed()
    load = registry._import
    monkeypatch.setattr(registry, "installed", lambda: known | dict.fromkeys(added, ()))
    monkeypatch.setattr(registry, "_import", lambda name: added.get(name) or load(name))
    capture = steady("lab/a", 60, capture=steady("acme/well/hex", 120, lambda time: "ff")).send(
        1, "empty", ""
    )
    streams, _ = init(capture, tmp_path)
    assert streams == {
        "acme": {"preset": "acme", "period": "2m"},
        "lab": {"topics": ["lab/{node}"], "period": "1m"},
    }


def plant_with_no_birth():
    capture = Capture()
    Edge(capture.send).publish(1, "NDATA", metric(1.5, alias=1))
    return capture


def test_a_running_plant_and_a_sleeping_gx_device_are_recognised(tmp_path):
    capture = plant_with_no_birth()
    capture.send(0, "N/c0619ab10203/system/0/Serial", {"value": "c0619ab10203"}, retain=True)
    assert init(capture, tmp_path)[0] == {
        name: {"preset": name, "period": "10s"} for name in ("sparkplug", "victron")
    }


def test_a_family_whose_extra_is_missing_is_told_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(registry.load("sparkplug"), "needs", {"not_installed": "sparkplug"})
    streams, said = init(steady("lab/a", 60, capture=plant_with_no_birth()), tmp_path)
    assert list(streams) == ["lab"]
    assert "There are sparkplug devices" in said
    assert "sensorgate[sparkplug]" in said


def test_odd_names_stay_names(tmp_path):
    names = [
        "no",
        "007",
        "a: b",
        "x\nprefix: stolen",
        "*",
        "[a]",
        "#'\"\\",
        "\x1b[31m",
        "\u2028",
        "é",
        "<<",
        "~",
        "1e3",
    ]
    capture = Capture()
    for time in range(0, 1800, 10):
        for number in range(len(names) + 1):
            capture.send(time, "in", {"node": f"usual{number}", "t": 1})
        for name in names * (time % 60 == 0):
            capture.send(time, "in", {"node": name, f"{name}x rain": time})
    steady(
        "{node}/a",
        60,
        capture=steady("odd/{x}", 60, capture=steady("tab\t/a", 60, capture=capture)),
    )
    _, said = init(capture, tmp_path)
    config = load_config(tmp_path / "made.yaml")
    assert config.prefix == "sensorgate"
    for name in names:
        assert config.streams["in"].ignores(name)
        assert not config.streams["in_1m"].ignores(name)
        assert config.streams["in_1m"].field(name, f"{name}x rain").kind == "counter"
    assert config.streams["in_1m"].ignores("usual0")
    assert not config.streams["in"].ignores("usual0")
    assert "\x1b" not in said + (tmp_path / "made.yaml").read_text()


def test_random_traffic_gives_a_valid_file(tmp_path):
    chance = random.Random(8)
    levels = [
        "a",
        "b",
        "",
        "tele",
        "SENSOR",
        "status",
        "sensor",
        "state",
        "{x}",
        "é ",
        "bridge",
        "shellies",
        "$x",
    ]
    payloads = [
        "1",
        "on",
        "",
        "{",
        "[]",
        "[1]",
        '{"id":1e300}',
        '{"":' + "9" * 400 + "}",
        "m v=1",
        '[{"n":"a","v":1}]',
    ]
    for attempt in range(6):
        capture = steady("lab/a", 60)
        for _ in range(25):
            topic = "/".join(chance.choices(levels, k=chance.randint(1, 4)))
            usual = chance.choice(payloads)
            for _ in range(chance.randint(1, 6)):
                capture.send(
                    chance.choice([5, chance.random() * 1800]),
                    topic,
                    chance.choice([usual, *payloads[:2]]),
                )
        (folder := tmp_path / str(attempt)).mkdir()
        assert "lab" in init(capture, folder)[0]


def test_no_secret_is_written_or_shown(tmp_path):
    _, said = init(
        steady("lab/a", 60),
        tmp_path,
        "--url",
        "wss://ann:hunter2@broker.example.com/in?token=hunter2",
    )
    text = (tmp_path / "made.yaml").read_text()
    assert "hunter2" not in text + said
    assert yaml.safe_load(text)["source"] == {
        "url": "wss://broker.example.com:443/in",
        "username": "ann",
        "password_env": "MQTT_PASSWORD",
    }


def test_nothing_is_overwritten(tmp_path):
    capture = steady("lab/a", 60).write(tmp_path)
    mine = tmp_path / "mine.yaml"
    mine.write_text("mine")
    (tmp_path / "link.yaml").symlink_to(tmp_path / "elsewhere")
    for name in ("mine.yaml", "link.yaml"):
        assert "is not overwritten" in run("init", capture, "-o", tmp_path / name, code=1).stderr
    assert mine.read_text() == "mine"
    assert not (tmp_path / "elsewhere").exists()


def test_with_no_readings_it_says_why_and_writes_nothing(tmp_path):
    capture = Capture().send(1, "lamp/set", {"on": True}).write(tmp_path)
    assert "'lamp/set'" in run("init", capture, "-o", tmp_path / "made.yaml", code=1).stderr
    assert not (tmp_path / "made.yaml").exists()


def test_topics_narrow_a_capture_and_the_file_can_go_to_stdout(tmp_path):
    capture = steady("lab/a", 60, capture=steady("yard/a", 60)).write(tmp_path)
    assert list(
        yaml.safe_load(run("init", capture, "-o", "-", "-t", "yard/#").stdout)["streams"]
    ) == ["yard"]


def test_a_huge_capture_is_sampled(tmp_path, monkeypatch):
    monkeypatch.setattr(traffic, "MAX_BYTES", 10_000)
    streams, said = init(steady("lab/a", 1), tmp_path)
    assert streams["lab"]["period"] == "1s"
    assert "only its beginning" in said
