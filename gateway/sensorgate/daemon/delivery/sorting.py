"""Sorts output by destination and lane, and compresses it. It does no I/O."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from sensorgate.contracts.batches import Batcher
from sensorgate.contracts.exchange import Outgoing
from sensorgate.daemon.delivery.drafts import Draft
from sensorgate.daemon.delivery.parcels import (
    EVENTS,
    GATHERED,
    MAIN,
    YIELDING,
    Latest,
    Letter,
    Parcel,
    Share,
)
from sensorgate.daemon.delivery.routes import BROKERS, SINKS, UPSTREAM, Route, Routes

PARCEL_BYTES = 64_000
_BROKER_LANES = {"event": EVENTS, "revised": YIELDING, "rejected": YIELDING}


class Collected(Outgoing):
    """A message at a centre."""

    gateway: str = ""
    new: bool = False
    """The hub has not had it in this form."""
    counter: str = ""
    """One of the daemon's counters, which this message moves."""


class _Pile:
    """The letters that will be one parcel."""

    def __init__(self) -> None:
        self.letters: list[Letter] = []
        self.size = 0


class Sorter:
    def __init__(self, routes: Routes) -> None:
        self._routes = routes
        self._batcher = Batcher(routes.prefix, routes.max_packet)
        self._piles: dict[tuple[str, str, str], _Pile] = {}
        self._parcels: list[Parcel] = []
        self._latest: dict[tuple[str, str], bytes] = {}
        self._counts: Counter[str] = Counter()
        self._draft = Draft()

    def add(self, messages: Iterable[Outgoing]) -> None:
        """The messages of one closing of a slot must come in one call, to share their batches."""
        to_batch: dict[str, list[Outgoing]] = {}
        for message in messages:
            gateway = self._routes.prefix
            if isinstance(message, Collected):
                gateway = message.gateway
                if message.counter:
                    self._counts[message.counter] += 1
            for route in self._routes.kinds.get(message.kind, ()):
                if route.form == "batch":
                    to_batch.setdefault(route.destination, []).append(message)
                elif route.form != "unpacked":
                    self._sort(message, route, gateway)
                elif isinstance(message, Collected) and message.new:
                    self._sort(message, Route(route.destination), gateway)
        for destination, slots in to_batch.items():
            for batch in self._batcher.batch(slots):
                self._sort(batch, Route(destination), self._routes.prefix)

    def take(self) -> bytes:
        """What has been added, for `Delivery.save`. Empty if there is nothing."""
        self._seal_draft()
        for key in list(self._piles):
            self._close(key)
        latest = [Latest(*key, payload) for key, payload in self._latest.items()]
        share = Share(self._parcels, latest, dict(self._counts))
        self._parcels = []
        self._latest = {}
        self._counts.clear()
        return b"" if share == Share() else msgspec.msgpack.encode(share)

    def _sort(self, message: Outgoing, route: Route, gateway: str) -> None:
        destination, form = route
        resending = self._routes.resending
        if message.latest:
            self._latest[destination, message.topic] = message.payload
            if destination != SINKS:
                return
        letter = Letter(message.topic, message.payload, message.estimated)
        if destination in BROKERS and form == "plain":
            lane = _BROKER_LANES.get(message.kind, MAIN)
            self._pile(letter, destination, YIELDING if resending else lane)
            return
        letter.kind = message.kind
        letter.gateway = gateway
        if form == "plain":
            self._pile(letter, destination, YIELDING if resending else MAIN, message.kind)
        elif resending:
            self._pack_at_once(letter)
        else:
            self._pile(letter, destination, GATHERED)

    def _pack_at_once(self, letter: Letter) -> None:
        """Old messages have nothing to wait for, and would only swell the live packs."""
        if not self._draft.add(letter):
            self._seal_draft()
            self._draft.add(letter)

    def _seal_draft(self) -> None:
        for pack in self._draft.seal(self._routes.max_packet):
            self._counts["packs"] += 1
            self._pile(pack, UPSTREAM, YIELDING)
        self._draft = Draft()

    def _pile(self, letter: Letter, destination: str, lane: str, kind: str = "") -> None:
        key = destination, lane, kind
        if (pile := self._piles.get(key)) is None:
            pile = self._piles[key] = _Pile()
        pile.letters.append(letter)
        pile.size += len(letter.payload)
        if pile.size >= PARCEL_BYTES:
            self._close(key)

    def _close(self, key: tuple[str, str, str]) -> None:
        destination, lane, kind = key
        self._parcels.append(Parcel.of(destination, lane, self._piles.pop(key).letters, kind))
