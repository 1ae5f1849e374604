"""An invented house with solar panels, a battery, a smart meter, a weather station and a heat pump.

Each family records in the capture what it really measured, and each series' unit and kind.
"""

import struct
from urllib.parse import urlencode

import numpy as np

from household import START, Capture, iso, wave

PORTAL = "c0619ab10203"
INVERTER = "116180001234"
TAG = "D1F2A3B4C5E6"


class House(Capture):
    def __init__(self):
        super().__init__()
        self.natures = {}

    def gauge(self, time, node, field, unit, middle, swing=1.0):
        self.natures[node, field] = (unit, "measurement")
        return self.measured(time, node, field, wave(time, middle, swing))

    def total(self, time, node, field, unit, first, an_hour):
        self.natures[node, field] = (unit, "total_increasing")
        return self.measured(time, node, field, round(first + an_hour * time / 3600, 3))


def newer_house(seconds=900):
    house = House()
    for family in (_victron, _opendtu, _dsmr, _bluetooth, _ecowitt, _heat_pump):
        family(house, seconds)
    return house


def ruuvi_advertisement(degrees, humidity=50.0):
    values = (round(degrees * 200), round(humidity * 400), 51325, 0, 0, 1000, 1400 << 5, 7, 99)
    return (b"\x99\x04\x05" + struct.pack(">hHHhhhHBH", *values) + bytes(6)).hex()


def _victron(house, seconds):
    def send(time, path, value, retain=False):
        value = float(np.float32(value)) if isinstance(value, float) else value
        house.send(time, f"N/{PORTAL}/{path}", {"value": value}, retain)

    battery = f"{PORTAL}/battery/512"
    charger = f"{PORTAL}/solarcharger/279"
    send(0, "system/0/Serial", PORTAL, retain=True)
    send(1, "battery/512/CustomName", "Cellar bank")
    send(1, "battery/512/Info/MaxChargeVoltage", 56.4)
    send(1, "battery/512/Dc/1/Voltage", None)
    send(1, "settings/0/Settings/SystemSetup/MaxChargeCurrent", 50)
    send(1, "full_publish_completed", round(START))
    for time in range(2, seconds, 20):
        send(time, "heartbeat", round(START + time))
        send(time, "battery/512/Soc", house.gauge(time, battery, "Soc", "%", 80))
        power = house.gauge(time, battery, "Dc.0.Power", "W", -300, 40)
        send(time, "battery/512/Dc/0/Power", power)
        energy = house.total(time, charger, "Yield.User", "kWh", 812, 1.8)
        send(time, "solarcharger/279/Yield/User", energy)


def _opendtu(house, seconds):
    house.send(0, "solar/dtu/status", "online", retain=True)
    for time in range(3, seconds, 10):
        values = {
            "dtu/uptime": time,
            f"{INVERTER}/name": "Garage roof",
            f"{INVERTER}/status/reachable": 1,
            f"{INVERTER}/status/last_update": round(START + time),
            f"{INVERTER}/1/name": "East",
            f"{INVERTER}/0/power": house.gauge(time, INVERTER, "ac.power", "W", 600, 30),
            f"{INVERTER}/1/power": house.gauge(time, INVERTER, "dc1.power", "W", 310, 15),
            f"{INVERTER}/0/yieldday": house.total(time, INVERTER, "ac.yieldday", "Wh", 950, 600),
            "ac/yieldtotal": house.total(time, "solar", "ac.yieldtotal", "kWh", 1450, 0.6),
            "ac/is_valid": 1,
        }
        for path, value in values.items():
            house.send(time, f"solar/{path}", str(value))


def _dsmr(house, seconds):
    for time in range(4, seconds, 10):
        house.send(time, "dsmr/reading/timestamp", iso(time))
        house.send(time, "dsmr/reading/id", str(time))
        house.send(time, "dsmr/day-consumption/total_cost", "1.52")
        for measure, field, *how in (
            (house.total, "electricity_delivered_1", "kWh", 7310, 0.72),
            (house.total, "extra_device_delivered", "m³", 2210, 0),
            (house.gauge, "electricity_currently_delivered", "kW", 0.7, 0.2),
        ):
            house.send(time, f"dsmr/reading/{field}", f"{measure(time, 'dsmr', field, *how):.3f}")


def _bluetooth(house, seconds):
    house.send(0, "home/hall/LWT", "online", retain=True)
    for time in range(5, seconds, 60):
        about = {"id": "D1:F2:A3:B4:C5:E6", "model_id": "RuuviTag_RAWv2", "seq": time, "tx": 4}
        degrees = house.gauge(time, TAG, "tempc", "°C", 4)
        values = {
            "tempc": degrees,
            "tempf": degrees * 1.8 + 32,
            "pres": house.gauge(time, TAG, "pres", "hPa", 1011),
        }
        house.send(time, f"home/hall/BTtoMQTT/{TAG}", about | values)
        house.send(time, f"home/hall/BTtoMQTT/4A00000{time:05}", {"id": "4A:00", "rssi": -91})
        house.send(time, "home/hall/SYStoMQTT", {"uptime": time, "freemem": 90000})


def _ecowitt(house, seconds):
    node = "30C922AABBCC"
    for time in range(6, seconds, 60):
        upload = {
            "PASSKEY": "0123456789ABCDEF0123456789ABCDEF",
            "stationtype": "GW2000A_V3.2.0",
            "dateutc": iso(time, "%Y-%m-%d %H:%M:%S"),
            "tempf": house.gauge(time, node, "tempf", "°F", 52),
            "baromrelin": house.gauge(time, node, "baromrelin", "inHg", 29.9, 0.1),
            "dailyrainin": house.total(time, node, "dailyrainin", "in", 0.2, 0.06),
            "model": "GW2000A",
        }
        house.send(time, f"ecowitt/{node}", urlencode(upload))


def _heat_pump(house, seconds):
    """No preset knows it. Its topics have several depths, and only discovery says what they are."""
    entities = {
        "0/t1": (house.gauge, "°C", 35),
        "ac/Power": (house.gauge, "W", 900, 50),
        "e": (house.total, "kWh", 5120, 0.9),
    }
    for number, (path, (measure, unit, *how)) in enumerate(entities.items()):
        config = {
            "~": "n/77aa",
            "stat_t": f"~/{path}",
            "unit_of_meas": unit,
            "stat_cla": "total_increasing" if unit == "kWh" else "measurement",
            "dev": {"ids": ["hp77aa"], "name": "Heat pump"},
        }
        house.send(0, f"homeassistant/sensor/hp77aa/s{number}/config", config, retain=True)
        for time in range(7, seconds, 30):
            house.send(time, f"n/77aa/{path}", str(measure(time, "Heat pump", path, unit, *how)))
    house.send(0, "n/77aa/status", "online", retain=True)
