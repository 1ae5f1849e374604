"""Where each kind of message goes, and in what form."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sensorgate.config import Broker, Config
from sensorgate.config.access import is_loopback
from sensorgate.contracts.batches import BATCHED_KINDS
from sensorgate.contracts.errors import UserError, suggest
from sensorgate.contracts.packs import PACKED_KINDS

UPSTREAM = "upstream"
LOCAL = "local"
"""The source broker, when the upstream is another."""
BROKERS = (UPSTREAM, LOCAL)
# Destinations that no sink's name can be.
SINKS = "(sinks)"
"""Stands for every sink. Its latest values are kept for those that are added later."""
FLEET = "(fleet)"
"""What a centre knows of its gateways."""

SINK_KINDS = ("series", "clean", "revised", "batch", "aggregate", "event")

Form = Literal["plain", "batch", "pack", "unpacked"]
"""`unpacked` is plain, but only for what came to a centre in a pack: the broker has the rest."""


class Route(NamedTuple):
    destination: str
    form: Form = "plain"


class Routes(Struct):
    """All that sorting needs to know. It is stored with waiting input, so it holds no secret."""

    kinds: dict[str, list[Route]]
    prefix: str
    max_packet: int
    resending: bool = False
    """The messages are old ones, and yield to live output."""


def live_routes(config: Config) -> Routes:
    upstream = config.upstream
    usual: Form = "pack" if upstream.pack else "batch" if upstream.batch else "plain"
    # With no upstream of its own there is one broker, so that nothing is sent twice.
    back = LOCAL if upstream.url else UPSTREAM
    wanted = []
    if not config.gateways:
        wanted += _to_broker(UPSTREAM, config.publish.upstream, usual)
        wanted += _to_broker(back, config.publish.source, "plain")
    elif upstream.url:
        passed_on = (*config.publish.upstream, "status", "report")
        form: Form = "unpacked" if _is_same(config.source, upstream) else "plain"
        wanted += [(kind, Route(UPSTREAM, form)) for kind in passed_on]
    if config.gateways:
        wanted.append(("fleet", Route(FLEET)))
    wanted += [(kind, Route(SINKS)) for kind in (SINK_KINDS if config.sinks else ["series"])]
    kinds: dict[str, list[Route]] = {}
    for kind, route in dict.fromkeys(wanted):
        if kind != "homeassistant" or config.homeassistant:
            kinds.setdefault(kind, []).append(route)
    return Routes(kinds, config.prefix, int(upstream.max_packet))


def resend_routes(config: Config, to: str | None = None) -> Routes:
    """For stored messages that are sent again: to `upstream`, to one sink, or everywhere."""
    names = [UPSTREAM, *config.sinks]
    if to is not None and to not in names:
        raise UserError(f"there is no destination '{to}'; {suggest(to, names)}")
    live = live_routes(config)
    if to is None:
        kinds = live.kinds
    elif to == UPSTREAM:
        kinds = {
            kind: [route for route in each if route.destination == UPSTREAM]
            for kind, each in live.kinds.items()
        }
    else:
        kinds = {kind: [Route(to)] for kind in SINK_KINDS}
    return replace(live, kinds=kinds, resending=True)


def routes_from_format_1(numbered: dict[str, list[int]], stored_config: bytes) -> Routes:
    """The routes of a job in a store of format 1, which had numbers for its two brokers."""
    config = msgspec.json.decode(stored_config)
    kinds: dict[str, list[Route]] = {}
    for number, broker in enumerate(BROKERS):
        named = [kind for kind, numbers in numbered.items() if number in numbers]
        usual: Form = "batch" if config["upstream"]["batch"] and broker == UPSTREAM else "plain"
        for kind, route in dict.fromkeys(_to_broker(broker, named, usual)):
            kinds.setdefault(kind, []).append(route)
    return Routes(kinds, config["prefix"], config["upstream"]["max_packet"])


def _is_same(one: Broker, other: Broker) -> bool:
    hosts = {one.address.host, other.address.host}
    same_host = len(hosts) == 1 or all(map(is_loopback, hosts))
    return same_host and one.address.port == other.address.port


def _to_broker(broker: str, named: Collection[str], usual: Form) -> list[tuple[str, Route]]:
    """A list that names slots in any way gets them, whether or not it agrees with `batch`."""
    forms: dict[str, Form] = dict.fromkeys(named, "plain")
    if "batch" in named and (usual != "plain" or not forms.keys() & BATCHED_KINDS):
        forms |= dict.fromkeys(BATCHED_KINDS, "batch")
    if usual != "plain":
        changed = PACKED_KINDS if usual == "pack" else BATCHED_KINDS
        forms |= dict.fromkeys(forms.keys() & changed, usual)
    return [(kind, Route(broker, form)) for kind, form in forms.items()]
