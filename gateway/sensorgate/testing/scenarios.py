"""The awkward inputs that every plugin must cope with."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sensorgate.api import Columns, Floats, Kind, Message

WINDOW = 48


@dataclass(frozen=True)
class Scenario:
    values: Floats
    """[slot, column]. Each node has two fields."""
    window: int = WINDOW
    first: int = 0
    """The slot at which the plugin is first called."""
    joining: bool = False
    """The columns appear a few at a time."""
    mixed: bool = False
    """The columns are of every kind, and have positions."""

    def columns(self, width: int) -> Columns:
        index = np.arange(width)
        series = [(f"n{column // 2}", "ab"[column % 2]) for column in range(width)]
        if not self.mixed:
            return Columns.of(series)
        position = np.stack([index // 2, index // 2 % 3], axis=1).astype(float)
        position[:2] = np.nan
        kind = np.where(index < len(Kind.NAMES), index, Kind.GAUGE)
        return Columns.of(series, kind=kind, on_change=index == len(Kind.NAMES), position=position)


def weather(slots: int, width: int, lost: float = 0.1) -> Floats:
    rng = np.random.default_rng(0)
    shared = 3 * np.sin(np.arange(slots) / 9)[:, None] * rng.uniform(0.5, 1.5, width)
    values: Floats = (20 + np.arange(width) + shared + rng.normal(0, 0.1, (slots, width))).round(2)
    values[rng.random(values.shape) < lost] = np.nan
    return values


def _gappy() -> Floats:
    values = weather(90, 8, lost=0.4)
    values[30:36] = np.nan  # an outage
    values[20:, 0] = np.nan  # a series that dies
    values[:60, 1] = np.nan  # and one that starts late
    return values


def _spiky() -> Floats:
    values = weather(70, 8)
    values[::11, 0] = 500
    values[40, 1] = -1e9
    values[45:, 2] = 0
    values[50, 3] = 3.4e38
    return values


SCENARIOS: dict[str, Callable[[], Scenario]] = {
    "empty window": lambda: Scenario(np.full((12, 4), np.nan)),
    "one series": lambda: Scenario(weather(60, 1)),
    "constant window": lambda: Scenario(weather(60, 6) * 0 + [0, 0, 5, 5, -1, 1e6]),
    "negative values": lambda: Scenario(weather(60, 6) - 40),
    "gappy window": lambda: Scenario(_gappy()),
    "spiky window": lambda: Scenario(_spiky()),
    "every kind of field": lambda: Scenario(weather(60, 12), mixed=True),
    "series that join": lambda: Scenario(weather(60, 10), joining=True),
    "large window": lambda: Scenario(weather(1503, 100), window=1500, first=1500),
}

PAYLOADS: dict[str, tuple[bytes, ...]] = {
    "empty payloads": (b"", b" ", b"{}", b"[]", b'""', b"null", b"[{}]", b"[null]"),
    "broken payloads": (
        b"{",
        b'{"a": ',
        b"\xff\xfe\x00",
        b"\x00",
        b"a=,b==;",
        b"=",
        b'"\\ud800"',
        b"1,2;3 4",
    ),
    "unexpected payloads": (
        b"21.5",
        b"nan",
        b"ON",
        b'{"a": 1, "b": {"c": [1, "x", null]}}',
        b"[[1], 2]",
        b"a=1e999",
    ),
    "large payloads": (
        b"[" * 100_000,
        b"9" * 100_000,
        b'{"a":' * 5000 + b"1" + b"}" * 5000,
        b"a=1," * 20_000,
    ),
}


def messages(payloads: tuple[bytes, ...]) -> Iterator[Message]:
    for payload in payloads:
        yield Message("sensors/a", payload, "a")
        yield Message("x", payload)
        yield Message("sensors/a/b", payload, "a", "b")
