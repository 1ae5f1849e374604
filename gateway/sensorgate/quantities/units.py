"""Units: how people spell them, and how they convert. The symbols follow Home Assistant's."""

import re
import unicodedata
from typing import NamedTuple


class Unit(NamedTuple):
    dimension: str
    size: float
    """In the first unit of the dimension."""
    zero: float = 0.0


# dimension: (symbol, size, other spellings). Case, spaces and "deg" for "°" need no entry.
_DIMENSIONS: dict[str, list[tuple[str, float, str]]] = {
    "temperature": [
        ("°C", 1, "C Cel celsius °celsius centigrade oC"),
        ("°F", 5 / 9, "F fahrenheit °fahrenheit oF"),
        ("K", 1, "kelvin °K"),
    ],
    "share": [
        ("%", 1, "percent pct perc percentage %RH RH% %EL %sat %vol vol%"),
        ("m³/m³", 100, ""),
        ("ppm", 1e-4, ""),
        ("ppb", 1e-7, ""),
    ],
    "pressure": [
        ("Pa", 1, "pascal"),
        ("hPa", 100, ""),
        ("kPa", 1000, ""),
        ("mbar", 100, "millibar millibars"),
        ("cbar", 1000, "centibar"),
        ("bar", 1e5, ""),
        ("psi", 6894.757, ""),
        ("inHg", 3386.389, ""),
        ("mmHg", 133.3224, "torr"),
    ],
    "power": [
        ("W", 1, "watt watts"),
        ("mW", 1e-3, ""),
        ("kW", 1e3, "kilowatt kilowatts"),
        ("MW", 1e6, ""),
    ],
    "apparent power": [("VA", 1, ""), ("kVA", 1e3, "")],
    "reactive power": [("var", 1, ""), ("kvar", 1e3, "")],
    "energy": [
        ("Wh", 1, "watthours"),
        ("kWh", 1e3, "kilowatthours"),
        ("MWh", 1e6, ""),
        ("mWh", 1e-3, ""),
        ("Wmin", 1 / 60, ""),
        ("J", 1 / 3600, "Ws joule joules"),
        ("kJ", 1 / 3.6, ""),
        ("MJ", 1e3 / 3.6, ""),
        ("GJ", 1e6 / 3.6, ""),
    ],
    "voltage": [("V", 1, "volt volts VAC VDC"), ("mV", 1e-3, "millivolts"), ("kV", 1e3, "")],
    "current": [("A", 1, "amp amps ampere amperes"), ("mA", 1e-3, "milliamps")],
    "frequency": [("Hz", 1, "hertz"), ("kHz", 1e3, ""), ("MHz", 1e6, "")],
    "illuminance": [("lx", 1, "lux"), ("klx", 1e3, "klux")],
    "irradiance": [("W/m²", 1, "Wm-2 wm2")],
    "photon flux": [("µmol/m²/s", 1, "µmolm-2s-1")],
    "speed": [
        ("m/s", 1, "mps ms-1 m/sec"),
        ("km/h", 1 / 3.6, "kmh kph kmph km/hr"),
        ("mph", 0.44704, "mi/h"),
        ("kn", 1852 / 3600, "kt kts knot knots"),
        ("ft/s", 0.3048, ""),
        ("mm/h", 1e-3 / 3600, "mm/hr mmh"),
        ("in/h", 0.0254 / 3600, "in/hr"),
    ],
    "length": [
        ("m", 1, "metres meters"),
        ("mm", 1e-3, "millimetres millimeters"),
        ("cm", 1e-2, "centimetres centimeters"),
        ("km", 1e3, ""),
        ("in", 0.0254, "inch inches"),
        ("ft", 0.3048, "feet"),
        ("mi", 1609.344, "miles"),
    ],
    "volume": [
        ("L", 1, "litre litres liter liters ltr dm³"),
        ("mL", 1e-3, ""),
        ("m³", 1e3, "cbm"),
        ("ft³", 28.316846592, "cuft"),
        ("CCF", 2831.6846592, ""),
        ("MCF", 28316.846592, ""),
        ("gal", 3.785411784, "gallon gallons"),
    ],
    "flow": [
        ("L/min", 1, "lpm"),
        ("L/s", 60, "lps"),
        ("L/h", 1 / 60, "lph"),
        ("m³/h", 1e3 / 60, "m3h"),
        ("m³/s", 6e4, "cumecs"),
        ("ft³/s", 1699.01079552, "cfs"),
        ("gal/min", 3.785411784, "gpm"),
    ],
    "mass": [("kg", 1, ""), ("g", 1e-3, "grams"), ("lb", 0.45359237, "lbs")],
    "concentration": [
        ("µg/m³", 1, "ugm3 µgm-3"),
        ("mg/m³", 1e3, ""),
        ("g/m³", 1e6, ""),
        ("mg/L", 1e6, "mgl"),
        ("µg/L", 1e3, ""),
    ],
    "conductivity": [
        ("µS/cm", 1, "uscm"),
        ("mS/cm", 1e3, ""),
        ("dS/m", 1e3, ""),
        ("S/m", 1e4, ""),
    ],
    "turbidity": [("NTU", 1, ""), ("FNU", 1, "")],
    "salinity": [("PSU", 1, "")],
    "angle": [("°", 1, "degree degrees °T"), ("rad", 57.29577951308232, "radians")],
    "time": [
        ("s", 1, "sec secs seconds"),
        ("ms", 1e-3, "millis"),
        ("min", 60, "minutes"),
        ("h", 3600, "hr hrs hours"),
        ("d", 86400, "days"),
    ],
    "signal": [("dBm", 1, "")],
    "ratio": [("dB", 1, "")],
    "loudness": [("dBA", 1, "dB(A)")],
}
_ZEROS = {"°F": -160 / 9, "K": -273.15}  # in °C

UNITS = {
    symbol: Unit(dimension, size, _ZEROS.get(symbol, 0.0))
    for dimension, units in _DIMENSIONS.items()
    for symbol, size, _ in units
}


def _plain(text: str) -> str:
    """One form for `deg C`, `℃` and `°c`, or for `µg/m³` and `ug/m^3`."""
    text = unicodedata.normalize("NFKC", text.replace("º", "°")).lower()
    text = re.sub(r"[\s^·*_]", "", text).replace("μ", "u").replace("\N{MINUS SIGN}", "-")
    return re.sub(r"^deg(rees?)?", "°", text)


# In reverse, so that of `mW` and `MW` the earlier is what `mw` means.
_SPELLINGS = {
    _plain(spelling): symbol
    for units in _DIMENSIONS.values()
    for symbol, _, others in reversed(units)
    for spelling in (symbol, *others.split())
}


def unit_symbol(text: str) -> str | None:
    """The usual symbol for a unit as someone wrote it, or None if it is no known unit.

    >>> unit_symbol("deg C"), unit_symbol("ug/m3"), unit_symbol("KWH"), unit_symbol("north")
    ('°C', 'µg/m³', 'kWh', None)
    """
    return text if text in UNITS else _SPELLINGS.get(_plain(text))


def convertible(unit: str, to: str) -> bool:
    """Whether two symbols measure the same thing."""
    if unit in UNITS and to in UNITS:
        return UNITS[unit].dimension == UNITS[to].dimension
    return unit == to


def convert(value: float, unit: str, to: str) -> float:
    """A value in another unit. Raises ValueError if the units measure different things.

    >>> round(convert(68, "°F", "degC"), 6)
    20.0
    """
    unit = unit_symbol(unit) or unit
    to = unit_symbol(to) or to
    if unit == to:
        return value
    if not convertible(unit, to):
        raise ValueError(f"{unit} cannot be converted to {to}")
    source = UNITS[unit]
    target = UNITS[to]
    return (value * source.size + source.zero - target.zero) / target.size
