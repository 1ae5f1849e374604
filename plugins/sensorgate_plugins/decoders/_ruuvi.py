"""A RuuviTag's Bluetooth advertisement, in data format 3 or 5."""

import struct

from sensorgate.api import Value
from sensorgate_plugins.decoders._presets import counter, each, unit

MAKER = b"\x99\x04"
FIELDS = {
    "tempc": unit("°C"),
    "hum": unit("%"),
    "pres": unit("hPa"),
    **each(unit("m/s²"), "accx accy accz"),
    "volt": unit("V"),
    "mov": counter(resets="any"),
    "*rssi": unit("dBm"),
}
"""With the names that OpenMQTTGateway gives them."""

_FORMAT_3 = struct.Struct(">BBBHhhhH")
_FORMAT_5 = struct.Struct(">hHHhhhHB")
_MILLI_G = 0.00980665
_BASE_PASCALS = 50_000
_NO_SIGNED = -0x8000
_NO_UNSIGNED = 0xFFFF
_NO_VOLTAGE = 0x7FF
_NO_COUNT = 0xFF


def read_ruuvi(data: bytes) -> dict[str, Value]:
    """From the manufacturer's data, which starts with its id. Empty if it is another format."""
    if data.startswith(MAKER + b"\x05") and len(data) >= 3 + _FORMAT_5.size:
        return _format_5(data)
    if data.startswith(MAKER + b"\x03") and len(data) >= 3 + _FORMAT_3.size:
        return _format_3(data)
    return {}


def _format_5(data: bytes) -> dict[str, Value]:
    temperature, humidity, pressure, *axes, power, moves = _FORMAT_5.unpack_from(data, 3)
    millivolts = power >> 5
    fields: dict[str, Value] = {}
    if temperature != _NO_SIGNED:
        fields["tempc"] = temperature / 200
    if humidity != _NO_UNSIGNED:
        fields["hum"] = humidity / 400
    if pressure != _NO_UNSIGNED:
        fields["pres"] = (pressure + _BASE_PASCALS) / 100
    if millivolts != _NO_VOLTAGE:
        fields["volt"] = (millivolts + 1600) / 1000
    if moves != _NO_COUNT:
        fields["mov"] = moves
    return fields | _acceleration(axes)


def _format_3(data: bytes) -> dict[str, Value]:
    humidity, degrees, hundredths, pressure, *axes, millivolts = _FORMAT_3.unpack_from(data, 3)
    sign = -1 if degrees & 0x80 else 1
    return {
        "tempc": sign * ((degrees & 0x7F) * 100 + hundredths) / 100,
        "hum": humidity / 2,
        "pres": (pressure + _BASE_PASCALS) / 100,
        "volt": millivolts / 1000,
        **_acceleration(axes),
    }


def _acceleration(axes: list[int]) -> dict[str, Value]:
    return {
        f"acc{axis}": round(value * _MILLI_G, 3)
        for axis, value in zip("xyz", axes, strict=True)
        if value != _NO_SIGNED
    }
