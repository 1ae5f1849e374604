"""Delivery as the gateway sees it: the outbox, and all that is fed from it."""

import asyncio

from msgspec.structs import replace

from sensorgate.config import Config
from sensorgate.contracts.reports import GatewayReport
from sensorgate.daemon.collect.fleet import Fleet
from sensorgate.daemon.delivery.brokers import Brokers
from sensorgate.daemon.delivery.capacity import Capacity
from sensorgate.daemon.delivery.outbox import Outbox
from sensorgate.daemon.delivery.parcels import YIELDING, Share, decode_share
from sensorgate.daemon.delivery.routes import BROKERS, FLEET, SINKS, UPSTREAM
from sensorgate.daemon.parts import Context, Part
from sensorgate.daemon.sinks.hosting import Sinks


class Delivery(Part):
    name = "delivery"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._outbox = Outbox(context.store, context.counters)
        self._capacity = Capacity(self._outbox, context.counters)
        self._brokers = Brokers(context, self._outbox)
        self._sinks = Sinks(context, self._outbox, self._capacity)
        self._fleet = Fleet(self._outbox.latest(FLEET))
        self._closed = False
        self.configure(context.config)

    @property
    def untidy(self) -> bool:
        return self._outbox.untidy or self._sinks.untidy

    @property
    def urgent(self) -> bool:
        return self._outbox.has_unsaved_output or self._capacity.exceeded

    @property
    def has_room(self) -> bool:
        """Whether output that can wait, such as a resend, may be saved now."""
        return self._outbox.size < self._capacity.cap / 2

    @property
    def congested(self) -> bool:
        """Input had better wait. Packs swell as they are opened, faster than they can be written.

        Only at a centre, and never so that a destination which is down holds up one that works.
        """
        if not self.context.config.gateways or self.has_room:
            return False
        working = self._brokers.working() | self._sinks.working()
        return not working or self._capacity.fullest() in working

    def configure(self, config: Config) -> None:
        self._capacity.cap = int(config.storage.outbox)
        self._brokers.configure(config)
        self._sinks.configure(config)
        self._fleet.configure(config.gateways)

    def tidy(self) -> None:
        unsaved = self._outbox.has_unsaved_output
        self._outbox.tidy()
        self._sinks.tidy()
        if self._capacity.exceeded:
            self._capacity.trim()
        if unsaved:
            self._after_commit(Share())

    def save(self, share: bytes) -> None:
        """Within a transaction: queue what a `Sorter` gave. It is sent after the commit."""
        if not share:
            return
        output = decode_share(share)
        for parcel in output.parcels:
            if (parcel.destination, parcel.lane) == (UPSTREAM, YIELDING):
                self._brokers.expect_resend()
            everywhere = parcel.destination == SINKS
            for name in self._sinks.taking(parcel.kind) if everywhere else [parcel.destination]:
                self._outbox.add(replace(parcel, destination=name))
        for latest in output.latest:
            self._outbox.set_latest(latest)
            if not latest.payload and latest.destination not in BROKERS:
                self._outbox.tables.forget_if_empty(latest.destination, latest.topic)
        self._after_commit(output)

    def tick(self) -> None:
        self._brokers.tick()
        self._capacity.sample()

    def problems(self) -> list[str]:
        found = []
        if self._capacity.dropping:
            found.append("the outbox is full, and messages are being dropped")
        if self.congested:
            found.append("output is backed up, so input is waiting")
        if any(map(self._outbox.aside, BROKERS)):
            found.append("messages that a broker refuses have been set aside")
        return found + self._sinks.problems() + self._fleet.problems()

    def report(self, report: GatewayReport) -> None:
        for link in self._brokers.reports():
            report.connections.append(link)
            if link.error:
                report.problems.append(f"the {link.name} broker at {link.url}: {link.error}")
        report.sinks = self._sinks.reports()
        report.fleet = self._fleet.reports()
        report.backlog.messages = self._outbox.waiting()
        report.backlog.bytes = self._outbox.size
        report.backlog.capacity = self._capacity.cap
        report.backlog.age = self._outbox.age(self._outbox.lanes())
        report.backlog.until_full = self._capacity.until_full()
        report.backlog.set_aside = self._outbox.aside()

    def show_status(self, problems: list[str]) -> None:
        self._brokers.show_status(problems)

    async def finish(self) -> None:
        await asyncio.gather(self._brokers.finish(), self._sinks.finish())

    def close(self) -> None:
        self._closed = True
        self._brokers.close()
        self._sinks.close()

    def save_progress(self) -> None:
        self._outbox.tidy_open_rows()

    def _after_commit(self, output: Share) -> None:
        # Not from within the commit: sending reads the outbox, whose counts may still be changing.
        loop = asyncio.get_running_loop()
        self.context.store.after_commit(lambda: loop.call_soon(self._send, output))

    def _send(self, output: Share) -> None:
        if self._closed:
            return
        self.context.counters.update(output.counts)
        self._fleet.update({e.topic: e.payload for e in output.latest if e.destination == FLEET})
        self._brokers.send(output.latest)
        self._sinks.send()
