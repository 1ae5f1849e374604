"""The running gateway: the source, the pipeline and the parts, over one open store."""

import time
from collections import Counter

import structlog

from sensorgate.config import Config
from sensorgate.contracts.reports import GatewayReport
from sensorgate.daemon.delivery.part import Delivery
from sensorgate.daemon.history.part import History
from sensorgate.daemon.incidents import Incidents
from sensorgate.daemon.parts import Context, Part
from sensorgate.daemon.pipeline import Pipeline
from sensorgate.daemon.source.subscriber import Source
from sensorgate.daemon.store.database import Store
from sensorgate.daemon.store.errors import Unwritable
from sensorgate.daemon.waiting import until
from sensorgate.daemon.writer import Writer

STALLED_AFTER = 4  # time-outs of the worker
SAVE_PATIENCE = 15.0  # seconds for the worker's last result
log = structlog.get_logger()


class Gateway:
    def __init__(self, config: Config, identity: str, store: Store, counters: Counter[str]) -> None:
        self._writer = Writer(store, counters)
        self._pipeline = Pipeline(config, self._writer, counters)
        self.supervisor = self._pipeline.supervisor
        self._context = Context(
            config, identity, store, counters, self._pipeline.wake, self._writer.commit
        )
        delivery = Delivery(self._context)
        self.parts: list[Part] = [delivery]
        if not config.gateways:
            self.parts.append(History(self._context, delivery))
        self._writer.parts = self.parts
        self._incidents = Incidents(counters)
        self._paused = False
        self._closed = False
        self._source = self._start_source()
        self._pipeline.wake()

    @property
    def stalled(self) -> bool:
        """There is work and the store would take its results, yet none is done for a long time."""
        config = self._context.config
        patience = STALLED_AFTER * config.worker.timeout + 2 * config.storage.commit
        waited = time.monotonic() - self.supervisor.advanced_at
        return waited > patience and not self._writer.error

    def configure(self, config: Config) -> None:
        """The source is connected again only if its own settings have changed."""
        former = self._context.config
        self._context.config = config
        self._pipeline.configure(config)
        if config.source == former.source:
            self._source.configure(config)
        else:
            self._source.stop()
            self._source = self._start_source()
        for part in self.parts:
            part.configure(config)
        self._show_status()

    def tick(self) -> None:
        """About once a second."""
        self._source.tick()
        for part in self.parts:
            part.tick()
        self._after_input()
        self._show_status()

    async def stop(self) -> None:
        """Store and acknowledge what has come, let plugins save, and send what goes quickly."""
        self._pipeline.stopping = True
        self._pipeline.step()
        self._source.stop()
        if self.supervisor.ready:
            await until(
                lambda: not self.supervisor.process or bool(self._writer.error), SAVE_PATIENCE
            )
        for part in self.parts:
            await part.finish()
        self.close()
        try:
            self._writer.commit(self._save_progress)
        except Unwritable as error:
            log.error("cannot record what was delivered, so some will be sent again", cause=error)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._pipeline.close()
        self._source.stop()
        for part in self.parts:
            part.close()

    def problems(self) -> list[str]:
        found = [*self._source.problems(), *self.supervisor.problems()]
        if self._writer.error:
            found.append(f"the store cannot be written: {self._writer.error}")
        if self._paused:
            found.append("there is no room for more input, so it is left with the source broker")
        if self.stalled:
            found.append("input is waiting, and nothing is getting done")
        for part in self.parts:
            found += part.problems()
        return found + self._incidents.problems(time.monotonic())

    def report(self, report: GatewayReport) -> None:
        """Fill in what the gateway knows."""
        report.advancing = not (self.stalled or self._writer.error)
        report.source = self._pipeline.inbox.state
        report.problems = self.problems()
        report.connections = [self._source.report()]
        report.backlog.inbox = self._pipeline.inbox.waiting
        report.worker = self.supervisor.report()
        for part in self.parts:
            part.report(report)

    def _start_source(self) -> Source:
        source = Source(self._context, self._pipeline.inbox, self._pipeline.receipts)
        source.on_input = self._after_input
        source.on_subscribed = self._show_status
        self._pipeline.source = source
        self._paused = False
        source.start()
        return source

    def _after_input(self) -> None:
        self._pipeline.step()
        if self._pipeline.stopping or self._pipeline.overloaded == self._paused:
            return
        self._paused = not self._paused
        if self._paused:
            log.error("there is no room for more input; leaving it with the source broker")
            self._source.stop()
        else:
            self._source.start()

    def _show_status(self) -> None:
        if self._source.subscribed and not self._pipeline.stopping:
            problems = self.problems()
            for part in self.parts:
                part.show_status(problems)

    def _save_progress(self) -> None:
        for part in self.parts:
            part.save_progress()
