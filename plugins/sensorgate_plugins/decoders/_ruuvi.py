"""The Bluetooth advertisements of a RuuviTag (data format 3 or 5) and a Ruuvi Air (6 or E1)."""

import struct
from collections.abc import Callable
from functools import partial

from sensorgate.api import Value
from sensorgate_plugins.decoders._presets import counter, each, unit

MAKER = b"\x99\x04"
FIELDS = {
    "tempc": unit("°C"),
    "hum": unit("%"),
    "pres": unit("hPa"),
    **each(unit("m/s²"), "accx accy accz"),
    "volt": unit("V"),
    **each(unit("µg/m³"), "pm1 pm25 pm4 pm10"),
    "co2": unit("ppm"),
    "mov": counter(resets="any"),
    "*rssi": unit("dBm"),
}
"""With the names that OpenMQTTGateway gives them."""

_MILLI_G = 0.00980665
_BASE_PASCALS = 50_000
_NO_SIGNED = -0x8000
_NO_UNSIGNED = 0xFFFF
_NO_VOLTAGE = 0x7FF
_NO_COUNT = 0xFF


def read_ruuvi(data: bytes) -> dict[str, Value]:
    """From the manufacturer's data, which starts with its id. Empty if it is another format."""
    if not data.startswith(MAKER) or data[2:3] not in _FORMATS:
        return {}
    layout, read = _FORMATS[data[2:3]]
    return read(list(layout.unpack_from(data, 3))) if len(data) >= 3 + layout.size else {}


def _format_3(values: list[int]) -> dict[str, Value]:
    humidity, degrees, hundredths, pressure, *axes, millivolts = values
    sign = -1 if degrees & 0x80 else 1
    fields: dict[str, Value] = {"tempc": sign * ((degrees & 0x7F) * 100 + hundredths) / 100}
    # A tag sends 0 for a sensor that it does not have.
    if humidity:
        fields["hum"] = humidity / 2
    if pressure:
        fields["pres"] = (pressure + _BASE_PASCALS) / 100
    return fields | {"volt": millivolts / 1000} | _acceleration(axes)


def _format_5(values: list[int]) -> dict[str, Value]:
    *axes, power, moves = values[3:]
    millivolts = power >> 5
    fields = _climate(*values[:3])
    if millivolts != _NO_VOLTAGE:
        fields["volt"] = (millivolts + 1600) / 1000
    if moves != _NO_COUNT:
        fields["mov"] = moves
    return fields | _acceleration(axes)


def _air(particles: tuple[str, ...], values: list[int]) -> dict[str, Value]:
    *tenths, co2 = values[3:]
    fields = _climate(*values[:3])
    for name, value in zip(particles, tenths, strict=True):
        if value != _NO_UNSIGNED:
            fields[name] = value / 10
    if co2 != _NO_UNSIGNED:
        fields["co2"] = co2
    return fields


_FORMATS: dict[bytes, tuple[struct.Struct, Callable[[list[int]], dict[str, Value]]]] = {
    b"\x03": (struct.Struct(">BBBHhhhH"), _format_3),
    b"\x05": (struct.Struct(">hHHhhhHB"), _format_5),
    b"\x06": (struct.Struct(">hHHHH"), partial(_air, ("pm25",))),
    b"\xe1": (struct.Struct(">hHHHHHHH"), partial(_air, ("pm1", "pm25", "pm4", "pm10"))),
}


def _climate(temperature: int, humidity: int, pressure: int) -> dict[str, Value]:
    fields: dict[str, Value] = {}
    if temperature != _NO_SIGNED:
        fields["tempc"] = temperature / 200
    if humidity != _NO_UNSIGNED:
        fields["hum"] = humidity / 400
    if pressure != _NO_UNSIGNED:
        fields["pres"] = (pressure + _BASE_PASCALS) / 100
    return fields


def _acceleration(axes: list[int]) -> dict[str, Value]:
    return {
        f"acc{axis}": round(value * _MILLI_G, 3)
        for axis, value in zip("xyz", axes, strict=True)
        if value != _NO_SIGNED
    }
