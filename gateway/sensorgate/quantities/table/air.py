"""What is in the air. Cheap gas sensors read below zero in clean air, so most have no limit."""

from math import inf

from sensorgate.quantities.quantity import Quantity, Usual

_PARTICLES = {"pm1": "pm1", "pm25": "pm25, fine dust", "pm10": "pm10, pm100"}


def _particles(size: str, words: str) -> Quantity:
    return Quantity(
        size,
        words=words,
        units="µg/m³ mg/m³",
        possible=(-20, inf),
        usual=(Usual("µg/m³", 1, 1000),),
        motion="restless",
        device_class=size,
        class_units="µg/m³",
    )


QUANTITIES = (
    Quantity(
        "carbon_dioxide",
        words="co2, eco2, carbon dioxide",
        units="ppm",
        possible=(0, 1000000.0),
        usual=(Usual("ppm", 300, 10_000, plausible=(1, inf)),),
        motion="restless",
        device_class="carbon_dioxide",
    ),
    Quantity(
        "carbon_monoxide",
        words="co, carbon monoxide",
        units="µg/m³ mg/m³ ppb ppm",
        motion="restless",
        device_class="carbon_monoxide",
        class_units="ppm",
    ),
    *(_particles(size, words) for size, words in _PARTICLES.items()),
    Quantity(
        "volatile_organic_compounds",
        words="voc, tvoc, bvoc, total voc",
        units="µg/m³ mg/m³ ppb ppm",
        motion="restless",
        device_class="volatile_organic_compounds",
        class_units="µg/m³",
    ),
    Quantity(
        "nitrogen_dioxide",
        words="no2, nitrogen dioxide",
        units="µg/m³ mg/m³ ppb ppm",
        motion="restless",
        device_class="nitrogen_dioxide",
        class_units="µg/m³",
    ),
    Quantity(
        "ozone",
        words="o3, ozone",
        units="µg/m³ mg/m³ ppb ppm",
        motion="restless",
        device_class="ozone",
        class_units="µg/m³",
    ),
    Quantity(
        "sulphur_dioxide",
        words="so2, sulphur dioxide, sulfur dioxide",
        units="µg/m³ mg/m³ ppb ppm",
        motion="restless",
        device_class="sulphur_dioxide",
        class_units="µg/m³",
    ),
    Quantity(
        "formaldehyde",
        words="formaldehyde, formaldehyd, hcho",
        units="µg/m³ mg/m³ ppb ppm",
        motion="restless",
    ),
    Quantity(
        "ammonia",
        words="ammonia, nh3",
        units="µg/m³ mg/m³ ppb ppm",
        motion="restless",
    ),
    Quantity(
        "methane",
        words="methane, ch4",
        units="µg/m³ mg/m³ ppb ppm",
        motion="restless",
    ),
    Quantity(
        "air_quality_index",
        words="aqi, iaq, air quality, air quality index, voc index, nox index",
        possible=(0, inf),
        motion="restless",
        device_class="aqi",
    ),
    Quantity(
        "radon",
        words="radon",
        units="Bq/m³ pCi/L",
        possible=(0, inf),
        motion="restless",
    ),
    Quantity(
        "sound_level",
        words="sound, loudness, laeq, spl, noise level",
        loose_words="noise",
        units="dB dBA",
        own_units="dBA",
        motion="restless",
        device_class="sound_pressure",
    ),
)
