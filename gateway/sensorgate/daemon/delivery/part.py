"""Delivery as the gateway sees it: the outbox, and a connection for each destination."""

import time

import msgspec

from sensorgate.config import Config
from sensorgate.contracts.reports import GatewayReport
from sensorgate.daemon.delivery.capacity import Capacity
from sensorgate.daemon.delivery.outbox import Entry, Outbox
from sensorgate.daemon.delivery.parcels import ASIDE, Latest, Parcel
from sensorgate.daemon.delivery.routes import NAMES, UPSTREAM, routes, target
from sensorgate.daemon.delivery.uplink import Uplink
from sensorgate.daemon.parts import Context, Part
from sensorgate.daemon.waiting import until

SEND_PATIENCE = 3.0  # seconds
_decode = msgspec.msgpack.Decoder(tuple[list[Parcel], list[Latest]]).decode


class Delivery(Part):
    name = "delivery"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._outbox = Outbox(context.store, context.counters)
        self._capacity = Capacity(self._outbox, context.counters)
        self._uplinks: dict[int, Uplink] = {}
        self.configure(context.config)

    @property
    def untidy(self) -> bool:
        return self._outbox.untidy

    @property
    def urgent(self) -> bool:
        return self._capacity.exceeded

    def tidy(self) -> None:
        self._outbox.tidy()
        if self._capacity.exceeded:
            self._capacity.trim()

    def save(self, share: bytes) -> None:
        self._outbox.add(*_decode(share))

    def committed(self, share: bytes) -> None:
        latest = _decode(share)[1] if share else []
        for destination in NAMES:
            # Input stored under an earlier configuration may have output for one now unused.
            if destination not in self._uplinks and self._outbox.waiting(destination):
                self._uplinks[destination] = self._start_uplink(destination)
        for destination, uplink in self._uplinks.items():
            own = [each for each in latest if each.destination == destination]
            uplink.add_latest(Entry(each.topic, each.payload) for each in own)
            uplink.pump()

    def tick(self) -> None:
        for uplink in self._uplinks.values():
            uplink.tick()
        self._capacity.sample()

    def configure(self, config: Config) -> None:
        """Only a connection whose own settings have changed is made again."""
        self._capacity.cap = int(config.storage.outbox)
        routed = {UPSTREAM}.union(*routes(config).values())
        for destination in NAMES:
            wanted = target(config, destination, self.context.identity)
            uplink = self._uplinks.pop(destination, None)
            needed = destination in routed or self._outbox.waiting(destination)
            if uplink and not (needed and uplink.serves(wanted, config.prefix)):
                uplink.stop()
                uplink = None
            if needed:
                self._uplinks[destination] = uplink or self._start_uplink(destination)
                self._uplinks[destination].limits = wanted.limits

    def problems(self) -> list[str]:
        found = []
        if self._capacity.dropping:
            found.append("the outbox is full, and messages are being dropped")
        if self._set_aside():
            found.append("messages that a broker refuses have been set aside")
        return found

    def report(self, report: GatewayReport) -> None:
        outbox = self._outbox
        for uplink in self._uplinks.values():
            link = uplink.report()
            report.connections.append(link)
            if link.error:
                report.problems.append(f"the {link.name} broker at {link.url}: {link.error}")
        times = [outbox.oldest(lane) for lane in outbox.every_lane() if lane.number != ASIDE]
        ages = [max(0, time.time() - created) for created in times if created is not None]
        report.backlog.messages = sum(map(outbox.waiting, NAMES))
        report.backlog.bytes = outbox.bytes
        report.backlog.capacity = self._capacity.cap
        report.backlog.age = max(ages, default=None)
        report.backlog.until_full = self._capacity.until_full()
        report.backlog.set_aside = self._set_aside()

    def show_status(self, problems: list[str]) -> None:
        status = {"state": "online", **({"problems": problems} if problems else {})}
        for uplink in self._uplinks.values():
            uplink.set_status(msgspec.json.encode(status))

    async def finish(self) -> None:
        uplinks = self._uplinks.values()
        await until(
            lambda: all(uplink.idle or not uplink.connection for uplink in uplinks), SEND_PATIENCE
        )
        for uplink in uplinks:
            uplink.say_goodbye()
        await until(lambda: all(uplink.quiet for uplink in uplinks), SEND_PATIENCE)

    def close(self) -> None:
        for uplink in self._uplinks.values():
            uplink.stop()

    def save_progress(self) -> None:
        self._outbox.tidy_open_rows()

    def _set_aside(self) -> int:
        return sum(lanes[ASIDE].messages for lanes in self._outbox.lanes.values())

    def _start_uplink(self, destination: int) -> Uplink:
        config = self.context.config
        wanted = target(config, destination, self.context.identity)
        uplink = Uplink(destination, wanted, config.prefix, self._outbox, self.context.counters)
        uplink.start()
        return uplink
