"""The running gateway: the pipeline with its connections, over one open store."""

import time
from collections import Counter

import msgspec
import structlog

from sensorgate.config import Config
from sensorgate.contracts.reports import BacklogReport, ConnectionReport
from sensorgate.daemon.delivery.outbox import Entry
from sensorgate.daemon.delivery.parcels import ASIDE, Latest
from sensorgate.daemon.delivery.routes import NAMES, UPSTREAM, routes, target
from sensorgate.daemon.delivery.uplink import Uplink
from sensorgate.daemon.pipeline import Pipeline
from sensorgate.daemon.source.subscriber import Source
from sensorgate.daemon.store.database import Store
from sensorgate.daemon.waiting import until

STALLED_AFTER = 4
"""Time-outs of the worker."""
SAVE_PATIENCE, SEND_PATIENCE = 15.0, 3.0
log = structlog.get_logger()


class Gateway:
    def __init__(self, config: Config, identity: str, store: Store, counters: Counter[str]) -> None:
        self._config, self._identity, self._counters = config, identity, counters
        self.pipeline = Pipeline(config, store, counters)
        self.pipeline.on_output = self._send
        self._uplinks: dict[int, Uplink] = {}
        self._paused = False
        self._source = self._start_source()
        self._connect_uplinks()
        self.pipeline.step()

    def configure(self, config: Config) -> None:
        """Only a connection whose own settings have changed is made again."""
        former, self._config = self._config, config
        self.pipeline.configure(config)
        if config.source == former.source:
            self._source.configure(config)
        else:
            self._source.stop()
            self._source = self._start_source()
        self._connect_uplinks()

    def tick(self) -> None:
        """About once a second."""
        for link in (self._source, *self._uplinks.values()):
            link.tick()
        self.pipeline.capacity.sample()
        self._after_input()
        self._publish_status()

    async def stop(self) -> None:
        """Store and acknowledge what has come, let plugins save their state, and send what can be sent quickly."""
        pipeline, uplinks = self.pipeline, self._uplinks.values()
        pipeline.stopping = True
        pipeline.step()
        self._source.stop()
        if pipeline.crew.ready:
            await until(
                lambda: not pipeline.crew.process or bool(pipeline.write_error), SAVE_PATIENCE
            )
        await until(
            lambda: all(uplink.idle or not uplink.connection for uplink in uplinks), SEND_PATIENCE
        )
        for uplink in uplinks:
            uplink.say_goodbye()
        await until(lambda: all(uplink.quiet for uplink in uplinks), SEND_PATIENCE)
        self.close(save=True)

    def close(self, save: bool = False) -> None:
        self.pipeline.close()
        for link in (self._source, *self._uplinks.values()):
            link.stop()
        if save:
            self.pipeline.save_progress()

    @property
    def stalled(self) -> bool:
        """There is work, the store would take its results, and yet none has been done for a long time."""
        crew = self.pipeline.crew
        waited = time.monotonic() - crew.advanced_at
        return (
            not self.pipeline.write_error
            and waited > STALLED_AFTER * crew.settings.timeout + 2 * self._interval
        )

    def problems(self, of_uplinks: bool = True) -> list[str]:
        pipeline, worker = self.pipeline, self.pipeline.crew.report()
        links = self.connections() if of_uplinks else [self._source.report()]
        found = [
            f"the {link.name} broker at {link.url}: {link.error}" for link in links if link.error
        ]
        found += [
            f"the source broker refused the subscription to {topic}"
            for topic in sorted(self._source.refused)
        ]
        found += [
            f"the plugin {label} is benched: {cause}" for label, cause in worker.benched.items()
        ]
        conditions = {
            f"the store cannot be written: {pipeline.write_error}": pipeline.write_error,
            "there is no room for more input, so it is left with the source broker": self._paused,
            "the outbox is full, and messages are being dropped": pipeline.capacity.dropping,
            "messages that a broker refuses have been set aside": self._set_aside(),
            f"the worker keeps stopping: {worker.error}": pipeline.crew.failures > 1,
            "input is waiting, and nothing is getting done": self.stalled,
            "the archive cannot be written": pipeline.archive and pipeline.archive.error,
        }
        return found + [problem for problem, present in conditions.items() if present]

    def connections(self) -> list[ConnectionReport]:
        return [link.report() for link in (self._source, *self._uplinks.values())]

    def backlog(self) -> BacklogReport:
        outbox, capacity = self.pipeline.outbox, self.pipeline.capacity
        times = [outbox.oldest(lane) for lane in outbox.every_lane() if lane.number != ASIDE]
        age = max(
            (max(0, time.time() - created) for created in times if created is not None),
            default=None,
        )
        waiting, inbox = sum(map(outbox.waiting, NAMES)), self.pipeline.inbox.waiting
        return BacklogReport(
            waiting,
            outbox.bytes,
            capacity.cap,
            age,
            capacity.until_full(),
            self._set_aside(),
            inbox,
        )

    @property
    def _interval(self) -> float:
        return self._config.storage.commit

    def _set_aside(self) -> int:
        return sum(lanes[ASIDE].messages for lanes in self.pipeline.outbox.lanes.values())

    def _start_source(self) -> Source:
        pipeline = self.pipeline
        source = Source(
            self._config,
            self._identity,
            pipeline.store,
            pipeline.inbox,
            pipeline.receipts,
            self._counters,
        )
        pipeline.source, source.on_input, self._paused = source, self._after_input, False
        source.on_subscribed = self._publish_status
        source.start()
        return source

    def _connect_uplinks(self) -> None:
        routed = {
            UPSTREAM,
            *(destination for each in routes(self._config).values() for destination in each),
        }
        for destination in NAMES:
            wanted, uplink = (
                target(self._config, destination, self._identity),
                self._uplinks.pop(destination, None),
            )
            needed = destination in routed or self.pipeline.outbox.waiting(destination)
            if uplink and not (needed and uplink.serves(wanted, self._config.prefix)):
                uplink.stop()
                uplink = None
            if needed:
                self._uplinks[destination] = uplink or self._start_uplink(destination)
                self._uplinks[destination].limits = wanted.limits
        self._publish_status()

    def _start_uplink(self, destination: int) -> Uplink:
        wanted = target(self._config, destination, self._identity)
        uplink = Uplink(
            destination, wanted, self._config.prefix, self.pipeline.outbox, self._counters
        )
        uplink.start()
        return uplink

    def _after_input(self) -> None:
        self.pipeline.step()
        if self.pipeline.overloaded != self._paused and not self.pipeline.stopping:
            self._paused = not self._paused
            if self._paused:
                log.error("there is no room for more input; leaving it with the source broker")
                self._source.stop()
            else:
                self._source.start()

    def _send(self, latest: list[Latest]) -> None:
        for destination in NAMES:
            # Input stored under an earlier configuration may still have output for a destination now unused.
            if destination not in self._uplinks and self.pipeline.outbox.waiting(destination):
                self._uplinks[destination] = self._start_uplink(destination)
        for destination, uplink in self._uplinks.items():
            uplink.add_latest(
                Entry(each.topic, each.payload)
                for each in latest
                if each.destination == destination
            )
            uplink.pump()

    def _publish_status(self) -> None:
        if self._source.subscribed and not self.pipeline.stopping:
            problems = self.problems(of_uplinks=False)
            payload = msgspec.json.encode(
                {"state": "online", **({"problems": problems} if problems else {})}
            )
            for uplink in self._uplinks.values():
                uplink.set_status(payload)
