"""Where each kind of topic goes."""

from typing import NamedTuple

from sensorgate.config import Broker, Config, Upstream

UPSTREAM, LOCAL = 0, 1
NAMES = {UPSTREAM: "upstream", LOCAL: "local"}


class Target(NamedTuple):
    """How to reach a destination."""

    broker: Broker
    client_id: str
    limits: Upstream


def routes(config: Config) -> dict[str, list[int]]:
    """The destinations of each kind. With no upstream of its own there is one, so that nothing is sent twice."""
    back = LOCAL if config.upstream.url else UPSTREAM
    found: dict[str, list[int]] = {}
    for destination, kinds in ((UPSTREAM, config.publish.upstream), (back, config.publish.source)):
        for kind in kinds:
            if destination not in found.get(kind, ()) and (
                kind != "homeassistant" or config.homeassistant
            ):
                found.setdefault(kind, []).append(destination)
    return found


def target(config: Config, destination: int, identity: str) -> Target:
    """Output has connections of its own, since some brokers hang up on a publish that they refuse."""
    name = NAMES[destination]
    limits = config.upstream if destination == UPSTREAM else Upstream()
    if limits.url:
        return Target(limits, limits.client_id or identity + name[0], limits)
    given = config.source.client_id
    return Target(config.source, f"{given}-{name}" if given else identity + name[0], limits)
