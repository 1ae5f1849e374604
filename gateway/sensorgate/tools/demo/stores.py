"""A farm's cold stores, which give the demo some days of past, and trouble that lasts.

Hours count from the demo's start. The freezer thawed and recovered, the potatoes' sensor was
silent for a night, the seeds' probe has come loose, and the apples' cooler has just failed.
"""

import json
import math
from collections.abc import Iterator
from random import Random

from sensorgate.contracts.annotations import Annotation

HOUR = 3600
PERIOD = 600  # seconds
PAST = 4 * 24 * HOUR
USUAL = {"apples": 3.5, "freezer": -19.5, "potatoes": 6.0, "seeds": 9.0}  # °C
LOOSE_PROBE = -127.0  # what a DS18B20 gives

THAW_PEAK = -15.0  # hours
OUTAGE = -58.0, -49.0
DROPOUT = -31.0, -30.4
PROBE_LOOSENS = -7.0
COOLER_FAILS = -4.0


def messages(time: int, start: int) -> Iterator[tuple[str, str]]:
    """The topics and payloads of one period."""
    hours = (time - start) / HOUR
    for name in USUAL:
        if name == "potatoes" and any(first <= hours < end for first, end in (OUTAGE, DROPOUT)):
            continue
        reading = {"time": time, "temperature": _temperature(name, time, hours)}
        yield f"stores/{name}", json.dumps(reading)


def annotation(start: int) -> Annotation:
    peak = start + THAW_PEAK * HOUR
    return Annotation(
        id=1,
        kind="note",
        stream="stores",
        node="freezer",
        start=peak - 2 * HOUR,
        end=peak,
        note="door left open",
        author="demo",
        made=start,
    )


def _temperature(name: str, time: int, hours: float) -> float:
    if name == "seeds" and hours >= PROBE_LOOSENS:
        return LOOSE_PROBE
    weather = 0.7 * math.sin(2 * math.pi * time / (24 * HOUR)) + 0.3 * math.sin(hours / 9)
    temperature = USUAL[name] + weather + Random(f"{name} {time}").gauss(0, 0.06)
    if name == "freezer":
        temperature += 11 * math.exp(-(((hours - THAW_PEAK) / 1.2) ** 2))
    if name == "apples" and hours > COOLER_FAILS:
        temperature += 8 * (1 - math.exp((COOLER_FAILS - hours) / 2.5))
    return round(temperature, 2)
