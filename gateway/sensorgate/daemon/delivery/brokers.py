"""The brokers that take output: which need a connection, and what each is told."""

from collections.abc import Iterable

import msgspec

from sensorgate.config import Config, Upstream
from sensorgate.contracts.reports import ConnectionReport
from sensorgate.daemon.delivery.outbox import Outbox
from sensorgate.daemon.delivery.packing import Packer
from sensorgate.daemon.delivery.parcels import Latest
from sensorgate.daemon.delivery.reporting import Reporter
from sensorgate.daemon.delivery.routes import BROKERS, UPSTREAM, live_routes
from sensorgate.daemon.delivery.uplink import Target, Uplink
from sensorgate.daemon.parts import Context
from sensorgate.daemon.waiting import until

SEND_PATIENCE = 3.0  # seconds that a stop waits for each of its steps


class Brokers:
    def __init__(self, context: Context, outbox: Outbox) -> None:
        self._context = context
        self._outbox = outbox
        self._uplinks: dict[str, Uplink] = {}
        self._packer: Packer | None = None
        self._reporter: Reporter | None = None

    def configure(self, config: Config) -> None:
        """Only a connection whose own settings have changed is made again."""
        if self._packer and self._packer.settings != config.upstream:
            self._packer.stop()
            self._packer = None
        kinds = live_routes(config).kinds
        routed = {route.destination for each in kinds.values() for route in each}
        if not config.gateways:
            routed.add(UPSTREAM)  # for the status, if nothing else
        for name in BROKERS:
            needed = name in routed or self._outbox.waiting(name) > 0
            target = Target.of(config, name, self._context.identity)
            if name in self._uplinks and not (needed and self._uplinks[name].target == target):
                self._uplinks.pop(name).stop()
            if needed:
                self._connect(name)
        if config.upstream.pack and not self._packer:
            self._packer = Packer(self._context, self._outbox, config.upstream)
        reports = config.upstream.url and config.upstream.report and not config.gateways
        self._reporter = Reporter(config) if reports else None

    def send(self, latest: Iterable[Latest] = ()) -> None:
        """The outbox has more, and these are new."""
        for name in BROKERS:
            # Input stored under an earlier configuration may have output for one now unused.
            if name not in self._uplinks and self._outbox.waiting(name):
                self._connect(name)
        for each in latest:
            if uplink := self._uplinks.get(each.destination):
                uplink.dispatch.retained.add(each.topic, each.payload)
        if self._packer:
            self._packer.pump()
        for uplink in self._uplinks.values():
            uplink.pump()

    def expect_resend(self) -> None:
        """It may supersede what has gathered, and the later arrival must be the better."""
        if self._packer:
            self._packer.hurry()

    def tick(self) -> None:
        for uplink in self._uplinks.values():
            uplink.tick()

    def show_status(self, problems: list[str]) -> None:
        status = {"state": "online", **({"problems": problems} if problems else {})}
        for uplink in self._uplinks.values():
            uplink.set_status(msgspec.json.encode(status))
        upstream = self._uplinks.get(UPSTREAM)
        if self._reporter and upstream:
            self._reporter.tell(upstream, self._outbox, problems)

    def working(self) -> set[str]:
        return {link.name for link in self.reports() if link.connected and not link.error}

    def reports(self) -> list[ConnectionReport]:
        return [uplink.report() for uplink in self._uplinks.values()]

    async def finish(self) -> None:
        """Send what can be sent quickly, and say goodbye."""
        uplinks = self._uplinks.values()
        if packer := self._packer:
            packer.hurry()
            await until(lambda: not packer.hurrying, SEND_PATIENCE)
        await until(
            lambda: all(uplink.dispatch.idle or not uplink.connection for uplink in uplinks),
            SEND_PATIENCE,
        )
        for uplink in uplinks:
            uplink.say_goodbye()
        await until(lambda: all(uplink.quiet for uplink in uplinks), SEND_PATIENCE)

    def close(self) -> None:
        if self._packer:
            self._packer.stop()
        for uplink in self._uplinks.values():
            uplink.stop()

    def _nothing_hurries(self) -> bool:
        return not (self._packer and self._packer.hurrying)

    def _connect(self, name: str) -> None:
        config = self._context.config
        if config.gateways and not (name == UPSTREAM and config.upstream.url):
            return  # what a centre published to its source, it would collect again
        if name not in self._uplinks:
            target = Target.of(config, name, self._context.identity)
            self._uplinks[name] = Uplink(target, self._outbox, self._context.counters)
            if name == UPSTREAM:
                self._uplinks[name].dispatch.may_resend = self._nothing_hurries
            self._uplinks[name].start()
        self._uplinks[name].limit(config.upstream if name == UPSTREAM else Upstream())
