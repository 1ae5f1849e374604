"""A greenhouse of cheap sensors. What they send depends only on the second since the start."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

HISTORY = 300  # seconds before the start, which fill the first plot
HUMIDITY_ERROR = 655.35
POWER_ON_TEMPERATURE = 85.0
SPIKE = 14  # °C
# Seconds. The weak battery is healthy until it first fades, and then goes through this
# again and again.
BATTERY_LIFE = 300
BATTERY_FADES = -30
BATTERY_DIES = 35
BATTERY_CHANGED = 80


@dataclass(frozen=True)
class Fault:
    """Begins at second `at`, and again `every` so many seconds before and after."""

    at: int
    every: int
    lasts: int = 1

    def __contains__(self, second: int) -> bool:
        return (second - self.at) % self.every < self.lasts


@dataclass(frozen=True)
class Sensor:
    name: str
    warmth: float
    sunniness: float
    dropout: Fault | None = None
    spike: Fault | None = None
    power_on: Fault | None = None
    sentinel: Fault | None = None
    weak_battery: bool = False


SENSORS = (
    Sensor(
        "basil",
        21.4,
        1.0,
        dropout=Fault(-2, 53, 14),
        spike=Fault(22, 112),
        power_on=Fault(-37, 106),
        sentinel=Fault(30, 71, 2),
    ),
    Sensor("chillies", 23.1, 1.15, power_on=Fault(6, 29)),
    Sensor("cucumbers", 22.0, 0.9, sentinel=Fault(0, 19, 3)),
    Sensor("lettuce", 18.6, 0.7, dropout=Fault(4, 17, 2)),
    Sensor("melons", 24.2, 1.1, spike=Fault(2, 131)),
    Sensor(
        "roof", 22.8, 1.3, dropout=Fault(-75, 67, 16), power_on=Fault(-45, 62), weak_battery=True
    ),
    Sensor("seedlings", 20.3, 0.8, dropout=Fault(12, 41, 7), sentinel=Fault(30, 71, 2)),
    Sensor("tomatoes", 22.5, 1.05, spike=Fault(58, 101)),
)
GARBLED = Fault(-20, 67)


def messages(second: int, start: int) -> Iterator[tuple[str, str]]:
    """The topics and payloads of one second. `start` is the time of second 0."""
    stamp = {"time": start + second}
    for sensor in SENSORS:
        if reading := _reading(sensor, second):
            yield f"greenhouse/{sensor.name}", json.dumps(stamp | reading)
    if second in GARBLED:
        yield "greenhouse/lettuce", '{"temperature": 18.7, "humi'
    if (start + second) % 5 == 0:
        minutes, into = divmod(second + HISTORY, 60)
        litres = 5200 + 0.4 * (25 * minutes + min(into, 25))
        yield "utilities/water-meter", json.dumps(stamp | {"litres": round(litres, 1)})
        yield "utilities/pump", json.dumps(stamp | {"state": "on" if into < 25 else "off"})


def _sun(second: int) -> float:
    """Passing clouds, which every sensor feels."""
    return (
        1.5 * math.sin(second / 21)
        + 0.55 * math.sin(second / 7.7 + 1)
        + 0.2 * math.sin(second / 3.4)
    )


def _reading(sensor: Sensor, second: int) -> dict[str, float] | None:
    age = BATTERY_CHANGED
    if sensor.weak_battery and second >= BATTERY_FADES:
        age = (second - BATTERY_FADES) % BATTERY_LIFE + BATTERY_FADES
    if second in (sensor.dropout or ()) or BATTERY_DIES <= age < BATTERY_CHANGED:
        return None
    noise = Random(f"{sensor.name} {second}")
    warming = sensor.sunniness * _sun(second)
    temperature = sensor.warmth + warming + noise.gauss(0, 0.05)
    humidity = round(115 - 2.4 * (sensor.warmth + warming) + noise.gauss(0, 0.2), 1)
    battery = 3.02
    if age < BATTERY_DIES:
        # As the voltage sags, the readings run hot and ragged.
        spent = (age - BATTERY_FADES) / (BATTERY_DIES - BATTERY_FADES)
        battery -= 0.9 * spent
        temperature += spent * noise.gauss(11, 1.2)
    if second in (sensor.spike or ()):
        temperature += SPIKE
    if second in (sensor.power_on or ()):
        temperature = POWER_ON_TEMPERATURE
    if second in (sensor.sentinel or ()):
        humidity = HUMIDITY_ERROR
    return {
        "temperature": round(temperature, 2),
        "humidity": humidity,
        "battery": round(battery, 2),
    }
