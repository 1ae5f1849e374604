"""Durations and sizes, as people write them."""

import re
from pathlib import Path
from typing import Any, Self

_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_SECONDS |= {
    "h": 3600,
    "hr": 3600,
    "hour": 3600,
    "d": 86400,
    "day": 86400,
    "w": 604800,
    "week": 604800,
}
_BYTES = {
    "": 1,
    "b": 1,
    "kb": 10**3,
    "mb": 10**6,
    "gb": 10**9,
    "kib": 2**10,
    "mib": 2**20,
    "gib": 2**30,
}
_AMOUNT = r"(\d{1,15}(?:\.\d+)?|\.\d+)\s*([a-z]*)\s*"


class Duration(float):
    """Seconds. Written as `30s`, `5m`, `1h30m`, `2 days` or a bare number of seconds."""

    @classmethod
    def parse(cls, written: object) -> Self:
        text = str(written).strip().lower()
        parts = re.findall(_AMOUNT, text)
        units = [unit if unit in _SECONDS else unit.removesuffix("s") for _, unit in parts]
        if units == [""]:
            units = ["s"]
        if not parts or re.sub(_AMOUNT, "", text) or not all(unit in _SECONDS for unit in units):
            raise ValueError(
                f"'{written}' is not a duration; write one like 500ms, 30s, 5m, 2h or 1d"
            )
        return cls(
            round(
                sum(float(n) * _SECONDS[unit] for (n, _), unit in zip(parts, units, strict=True)), 6
            )
        )

    def __str__(self) -> str:
        for unit in "dhm":
            if self and self % _SECONDS[unit] == 0:
                return f"{self / _SECONDS[unit]:.0f}{unit}"
        return f"{self:.6f}".rstrip("0").rstrip(".") + "s"


class Size(int):
    """Bytes. Written as `500MB`, `64KiB` or a bare number."""

    @classmethod
    def parse(cls, written: object) -> Self:
        match = re.fullmatch(_AMOUNT, str(written).strip().lower())
        if not match or match[2] not in _BYTES:
            raise ValueError(f"'{written}' is not a size; write one like 128KB, 500MB or 2GB")
        return cls(float(match[1]) * _BYTES[match[2]])


def decode_unit(kind: type, written: Any) -> Duration | Size | Path:
    """The msgspec `dec_hook` for durations, sizes and paths."""
    if kind is Duration or kind is Size:
        return kind.parse(written)
    if kind is Path:
        return Path(written)
    raise NotImplementedError(f"options of type {kind.__name__} are not supported")


def encode_unit(amount: Any) -> str | int:
    """The msgspec `enc_hook` for durations, sizes and paths."""
    if isinstance(amount, Duration | Path):
        return str(amount)
    if isinstance(amount, Size):
        return int(amount)
    raise NotImplementedError(f"{type(amount).__name__} cannot be stored")
