"""The topics of the gateways that a centre collects."""

from collections.abc import Iterable
from typing import NamedTuple

from sensorgate.config import Config
from sensorgate.mqtt.filters import narrowest, overlap

_LEVELS_AFTER = {
    "clean": (2,),
    "revised": (2,),
    "batch": (1,),
    "aggregate": (2, 3),
    "event": (1, 2),
    "rejected": (1,),
    "pack": (0,),
    "health": (2,),
    "series": (2,),
    "status": (0,),
    "report": (0,),
}
LATEST_KINDS = ("health", "series", "status", "report")


class Origin(NamedTuple):
    gateway: str
    kind: str


def filters(config: Config) -> list[str]:
    """Latest values are never shared: a broker gives a shared subscription nothing retained."""
    if not config.collect.share:
        return narrowest(f"{gateway}/#" for gateway in config.gateways)
    own: list[str] = []
    shared: list[str] = []
    for gateway in config.gateways:
        for kind, levels in _LEVELS_AFTER.items():
            each = own if kind in LATEST_KINDS else shared
            each += [f"{gateway}/{kind}{'/+' * count}" for count in levels]
    return narrowest(own) + [f"$share/{config.collect.share}/{each}" for each in narrowest(shared)]


def origin(topic: str, gateways: Iterable[str]) -> Origin | None:
    """None for what is no gateway's output. Of two prefixes that fit, the shorter is taken."""
    levels = topic.split("/")
    for length in sorted({gateway.count("/") + 1 for gateway in gateways}):
        prefix = "/".join(levels[:length])
        if (kind := kind_of(levels[length:])) and is_listed(prefix, gateways):
            return Origin(prefix, kind)
    return None


def kind_of(levels: list[str]) -> str | None:
    """For the levels that follow a prefix."""
    return levels[0] if levels and len(levels) - 1 in _LEVELS_AFTER.get(levels[0], ()) else None


def is_listed(prefix: str, gateways: Iterable[str]) -> bool:
    return any(overlap(gateway, prefix) for gateway in gateways)
