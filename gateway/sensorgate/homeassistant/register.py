"""The nodes that one stream shows, and what is remembered of them across restarts.

A retained message outlives the settings that it was sent under. So what each node announced is
stored, and after a start whatever is no longer wanted is cleared. A stream that starts afresh,
under a new name or period, takes over the records of the one before it, and so keeps its entities.
"""

from hashlib import blake2b

import msgspec
from msgspec import Struct, field

from sensorgate.engine.part import Shelf
from sensorgate.homeassistant.devices import Announced, Site
from sensorgate.homeassistant.nodes import Shown
from sensorgate.homeassistant.totals import Total


class Saved(Struct):
    """What changes too often to be stored with a node's entities."""

    totals: dict[str, dict[str, Total]] = field(default_factory=dict)
    """By node and field."""
    inherited_at: float | None = None
    """When it took over nodes that it may never hear."""


class Register:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.shelf = Shelf("homeassistant/nodes-1")
        self.saved = Saved()
        self.nodes: dict[str, Shown] = {}

    def node(self, name: str) -> Shown:
        if name not in self.nodes:
            self.nodes[name] = Shown(self.site, Announced(self.site.address(name)))
        return self.nodes[name]

    def total(self, node: str, name: str) -> Total:
        return self.saved.totals.setdefault(node, {}).setdefault(name, Total())

    def drop(self, node: str, name: str) -> None:
        self.saved.totals.get(node, {}).pop(name, None)
        if node in self.nodes:
            self.nodes[node].drop(name)

    def remove(self, node: str) -> None:
        self.saved.totals.pop(node, None)
        self.shelf.discard(_number(node))
        if shown := self.nodes.pop(node, None):
            shown.device.remove()

    def store(self) -> None:
        """Put the nodes that have changed on the shelf."""
        for name, shown in self.nodes.items():
            if shown.device.unsaved:
                shown.device.unsaved = False
                self.shelf.put(_number(name), msgspec.msgpack.encode(shown.device.announced))

    def load(self) -> None:
        for number in self.shelf:
            self._take(msgspec.msgpack.decode(self.shelf.get(number) or b"", type=Announced))

    def inherit(self, earlier: "Register") -> None:
        self.saved = Saved(earlier.saved.totals)
        for shown in earlier.nodes.values():
            device = self._take(shown.device.announced).device
            device.follow_settings()
            device.set_available(False)

    def rewind(self) -> None:
        """Times will come again."""
        for totals in self.saved.totals.values():
            for total in totals.values():
                total.time = None

    def _take(self, announced: Announced) -> Shown:
        self.nodes[announced.address.node] = Shown(self.site, announced)
        return self.nodes[announced.address.node]


def _number(node: str) -> int:
    return int.from_bytes(blake2b(node.encode(), digest_size=7).digest())
