"""The configured sinks, and the queues of those that have left the configuration."""

import asyncio

from sensorgate.config import Config
from sensorgate.contracts.delivery_report import SinkReport
from sensorgate.daemon.delivery.capacity import Capacity
from sensorgate.daemon.delivery.outbox import Outbox
from sensorgate.daemon.delivery.parcels import MAIN, Letter
from sensorgate.daemon.delivery.routes import BROKERS, SINKS
from sensorgate.daemon.parts import Context
from sensorgate.daemon.sinks.feeder import Feeder

KEEP_REMOVED = 7 * 86400
"""Seconds of running for which a removed sink's queue is kept, in case that was a mistake."""


class Sinks:
    def __init__(self, context: Context, outbox: Outbox, capacity: Capacity) -> None:
        self._context = context
        self._outbox = outbox
        self._capacity = capacity
        self._feeders: dict[str, Feeder] = {}
        self._configured_at = 0.0

    @property
    def untidy(self) -> bool:
        return bool(self._expired())

    def configure(self, config: Config) -> None:
        """A failing sink starts again too, since its password file may have been mended."""
        self._configured_at = asyncio.get_running_loop().time()
        for name, feeder in list(self._feeders.items()):
            if feeder.error or feeder.reference != config.sinks.get(name):
                self._feeders.pop(name).stop()
        for name, reference in config.sinks.items():
            if name not in self._feeders:
                self._feeders[name] = Feeder(name, reference, self._context, self._outbox)
                self._introduce_series(name)

    def taking(self, kind: str) -> list[str]:
        return [name for name, feeder in self._feeders.items() if feeder.takes(kind)]

    def working(self) -> set[str]:
        return {name for name, feeder in self._feeders.items() if not feeder.error}

    def send(self) -> None:
        """The outbox has more."""
        for feeder in self._feeders.values():
            feeder.wake()

    def tidy(self) -> None:
        """Within a transaction."""
        for name in self._expired():
            self._capacity.discard(name)

    def problems(self) -> list[str]:
        found = []
        for name, feeder in self._feeders.items():
            if feeder.error:
                found.append(f"the sink {name}: {feeder.error}")
            if self._outbox.aside(name):
                found.append(f"messages that the sink {name} refuses have been set aside")
        return found + [
            f"the sink {name} has been removed, and its undelivered messages are kept for a week"
            for name in self._removed()
        ]

    def reports(self) -> list[SinkReport]:
        outbox = self._outbox
        removed = [
            SinkReport(
                name=name,
                plugin="",
                state="removed",
                waiting=outbox.waiting(name),
                age=outbox.age(outbox.lanes(name)),
                set_aside=outbox.aside(name),
            )
            for name in self._removed()
        ]
        return [feeder.report() for feeder in self._feeders.values()] + removed

    async def finish(self) -> None:
        await asyncio.gather(*(feeder.finish() for feeder in self._feeders.values()))

    def close(self) -> None:
        for feeder in self._feeders.values():
            feeder.stop()

    def _introduce_series(self, name: str) -> None:
        """The sink may be new, or write somewhere new, and a series is sent only as it changes."""
        letters = [
            Letter(topic, payload, kind="series", gateway=topic.rsplit("/", 3)[0])
            for topic, payload in self._outbox.latest(SINKS).items()
        ]
        if letters:
            self._outbox.replace([], letters, self._outbox.lane(name, MAIN))
            self._context.wake()

    def _removed(self) -> list[str]:
        return [
            name
            for name in self._outbox.destinations
            if name not in BROKERS
            and name not in self._feeders
            and any(lane.messages for lane in self._outbox.lanes(name))
        ]

    def _expired(self) -> list[str]:
        # Not by the wall clock, which a Raspberry Pi may find weeks out as it boots.
        waited = asyncio.get_running_loop().time() - self._configured_at
        return self._removed() if waited > KEEP_REMOVED else []
