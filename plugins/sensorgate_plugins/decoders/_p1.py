"""The telegrams of a smart meter's P1 port (DSMR 2 to 5, and its Belgian and Nordic kin)."""

import re
from typing import NamedTuple

from sensorgate.api import Declared, Rejected, Value

_TELEGRAM = re.compile(rb"(/[A-Za-z]{3}[^!]*\n\d-\d:[^!]*!)([0-9A-Fa-f]{4})?\s*")
_LINE = re.compile(r"^\d-(?P<channel>\d):(?P<code>\d+\.\d+\.\d+)(?P<values>(?:\s*\(.*?\))+)", re.M)
_AMOUNT = re.compile(r"(\d{1,15}(?:\.\d{1,9})?)(?:\*(\w+))?")
_CRC_POLYNOMIAL = 0xA001
_METER_CODES = ("24.2.1", "24.2.3", "24.3.0")
_MEDIA = {2: "submeter", 4: "heat", 12: "heat", 6: "hot_water", 7: "water", 22: "water"}
"""By M-Bus device type. Any other is taken for gas."""

# The names are those of DSMR-reader, so that both ways give the same series.
_NAMES = {
    "1.8.0": "electricity_delivered",
    "2.8.0": "electricity_returned",
    **{f"1.8.{tariff}": f"electricity_delivered_{tariff}" for tariff in range(1, 5)},
    **{f"2.8.{tariff}": f"electricity_returned_{tariff}" for tariff in range(1, 5)},
    "1.7.0": "electricity_currently_delivered",
    "2.7.0": "electricity_currently_returned",
    "96.14.0": "electricity_tariff",
    "96.7.21": "power_failure_count",
    "96.7.9": "long_power_failure_count",
    **{
        f"{first + 20 * phase}.{kind}.0": f"{name}_l{phase + 1}"
        for first, kind, name in (
            (21, 7, "phase_currently_delivered"),
            (22, 7, "phase_currently_returned"),
            (31, 7, "phase_power_current"),
            (32, 7, "phase_voltage"),
            (32, 32, "voltage_sag_count"),
            (32, 36, "voltage_swell_count"),
        )
        for phase in range(3)
    },
}


class Telegram(NamedTuple):
    fields: dict[str, Value]
    declared: dict[str, Declared]


def is_telegram(payload: bytes) -> bool:
    return payload.startswith(b"/") and b"!" in payload[-12:] and b"-0:" in payload


def read_telegram(payload: bytes) -> Telegram:
    found = _TELEGRAM.fullmatch(payload)
    if not found:
        raise Rejected("not a whole P1 telegram")
    # The checksum is over lines that end in CR LF, which some readers do not pass on.
    if found[2] and _crc(re.sub(rb"\r?\n", b"\r\n", found[1])) != int(found[2], 16):
        raise Rejected("the P1 telegram's checksum is wrong")
    telegram = Telegram({}, {})
    media: dict[str, str | None] = {}
    for line in _LINE.finditer(found[1].decode(errors="replace")):
        amount = _AMOUNT.fullmatch(line["values"].rpartition("(")[2].rstrip(")"))
        if not amount:
            continue
        number = float(amount[1]) if "." in amount[1] else int(amount[1])
        if line["code"] == "24.1.0":
            media[line["channel"]] = _MEDIA.get(int(number))
        name = _NAMES.get(line["code"])
        if line["code"] in _METER_CODES:
            name = f"{media.get(line['channel']) or 'extra_device'}_delivered"
            name += f"_{line['channel']}" if name in telegram.fields else ""
        if not name:
            continue
        symbol = amount[2]
        if symbol in ("W", "Wh"):  # as Austrian meters send them
            number /= 1000
            symbol = f"k{symbol}"
        telegram.fields[name] = number
        if symbol:
            telegram.declared[name] = Declared(unit=symbol)
    return telegram


def _crc(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (_CRC_POLYNOMIAL if crc & 1 else 0)
    return crc
