"""Feeds one sink from its queue, for as long as it is configured."""

import asyncio
import contextlib
import math
import time

import structlog

from sensorgate.config import PluginRef
from sensorgate.contracts.delivery_report import SinkReport
from sensorgate.daemon.delivery.outbox import Entry, Outbox
from sensorgate.daemon.delivery.parcels import ASIDE, MAIN, YIELDING
from sensorgate.daemon.delivery.seldom import Seldom
from sensorgate.daemon.parts import Context
from sensorgate.daemon.sinks.aside import SecondChances
from sensorgate.daemon.sinks.process import SinkProcess
from sensorgate.daemon.sinks.protocol import Close, Failed, Ready, Reply, Start, Write, Written
from sensorgate.daemon.sinks.triage import Triage
from sensorgate.daemon.waiting import Backoff, until

TIMEOUTS = 2  # of `worker.timeout`, for one write: it may have to connect first
START_PATIENCE = 120.0  # seconds, for imports from a slow card
STOP_PATIENCE = 3.0  # seconds, for each step of a clean stop
LONGEST_PAUSE = 3600.0  # seconds, whatever a sink or its destination asks for
SKIPS_A_TURN = 5000  # messages that it does not take, passed over before others get the loop
log = structlog.get_logger()


class Feeder:
    def __init__(self, name: str, reference: PluginRef, context: Context, outbox: Outbox) -> None:
        self.reference = reference
        self.error: str | None = None
        self._name = name
        self._context = context
        self._outbox = outbox
        self._queue = [outbox.lane(name, MAIN), outbox.lane(name, YIELDING)]
        self._triage = Triage(self._fetch)
        self._chances = SecondChances(outbox, outbox.lane(name, ASIDE))
        self._process: SinkProcess | None = None
        self._takes: set[str] | None = None
        self._backoff = Backoff(0.25, 30)
        self._retry_at = -math.inf
        self._gather_until = -math.inf
        self._finishing = False
        self._written = 0
        self._errors = 0
        self._log = Seldom(sink=name)
        self._woken = asyncio.Event()
        self._task = asyncio.ensure_future(self._run())
        # A fault of ours must reach the loop's handler now, not when the task is collected.
        self._task.add_done_callback(lambda task: task.cancelled() or task.result())

    def takes(self, kind: str) -> bool:
        """Until it has started once, it may take anything."""
        return self._takes is None or ("clean" if kind == "batch" else kind) in self._takes

    def wake(self) -> None:
        self._woken.set()

    def report(self) -> SinkReport:
        return SinkReport(
            name=self._name,
            plugin=self.reference.use,
            state="failing" if self.error else "starting" if self._takes is None else "running",
            waiting=self._outbox.waiting(self._name),
            age=self._outbox.age(self._queue),
            set_aside=self._outbox.aside(self._name),
            written=self._written,
            errors=self._errors,
            error=self.error,
        )

    async def finish(self) -> None:
        """Write what can be written quickly, and let the sink close."""
        self._finishing = True
        self.wake()
        await until(lambda: bool(self.error) or not self._outbox.waiting(self._name), STOP_PATIENCE)
        self._task.cancel()
        if self._process and self._process.idle:
            await self._process.ask(Close(), STOP_PATIENCE)

    def stop(self) -> None:
        self._task.cancel()
        if self._process:
            self._process.stop()
        for lane in self._outbox.lanes(self._name):
            lane.rewind()

    async def _run(self) -> None:
        while True:
            self._woken.clear()
            now = time.monotonic()
            if now < (resume := self._resume_at()):
                await self._sleep(resume - now)
            elif not (self._process and self._process.alive):
                await self._start()
            elif batch := self._triage.next():
                self._judge(batch, await self._write(batch))
            elif batch := self._chances.next(now, self._triage.batch_size):
                self._judge_again(batch, await self._write(batch))
            else:
                await self._sleep(self._chances.due - now)

    def _resume_at(self) -> float:
        full = self._outbox.waiting(self._name) >= self._triage.batch_size
        return max(self._retry_at, -math.inf if full or self._finishing else self._gather_until)

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(0)  # waiting for an event that is set would let nothing else run
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(seconds, LONGEST_PAUSE)):
                await self._woken.wait()

    async def _start(self) -> None:
        try:
            self._process = await SinkProcess.start()
        except OSError as error:
            self._fail(Failed("unknown", f"its process cannot be started: {error.strerror}"))
            return
        folder = self._context.config.state_dir / "sinks" / self._name
        start = Start(self.reference.to_bytes(), str(folder))
        reply = await self._process.ask(start, START_PATIENCE)
        if isinstance(reply, Ready):
            self._takes = set(reply.takes)
            self._triage.batch_size = reply.batch_size
            if not self._outbox.waiting(self._name):
                self._recover()
        else:
            assert isinstance(reply, Failed)
            self._process.stop()
            self._fail(reply)

    async def _write(self, batch: list[Entry]) -> Reply:
        assert self._process
        request = Write([entry.letter for entry in batch])
        return await self._process.ask(request, TIMEOUTS * self._context.config.worker.timeout)

    def _judge(self, batch: list[Entry], reply: Reply) -> None:
        if isinstance(reply, Written):
            self._done(self._triage.written(batch), reply)
            return
        assert isinstance(reply, Failed)
        culprit = None
        if reply.blame == "message":
            culprit = self._triage.refused(batch)
        elif reply.blame == "unknown":
            culprit = self._triage.faulted(batch)
        if culprit:
            self._chances.set_aside(culprit, time.monotonic())
            self._context.counters["set_aside"] += 1
            event = "a sink will not take a message; it is set aside"
            self._log.error(event, topic=culprit.topic, cause=reply.cause)
            self._recover()
        elif reply.blame != "message":
            self._fail(reply)

    def _judge_again(self, batch: list[Entry], reply: Reply) -> None:
        if isinstance(reply, Written):
            self._done(batch, reply)
        else:
            assert isinstance(reply, Failed)
            self._chances.failed(batch, time.monotonic(), cheaply=reply.blame == "message")

    def _done(self, entries: list[Entry], reply: Written) -> None:
        for entry in entries:
            self._outbox.finish(entry)
        self._written += len(entries)
        self._context.counters["sink_written"] += len(entries)
        self._gather_until = time.monotonic() + min(reply.pause, LONGEST_PAUSE)
        self._recover()

    def _fail(self, failure: Failed) -> None:
        self._errors += 1
        self._context.counters["sink_errors"] += 1
        self.error = failure.cause
        self._log.error("a sink is failing; its messages are kept", cause=failure.cause)
        pause = max(self._backoff.next(), min(failure.pause, LONGEST_PAUSE))
        self._retry_at = time.monotonic() + pause

    def _recover(self) -> None:
        if self.error:
            log.info("a sink works again", sink=self._name)
        self.error = None
        self._backoff.reset()

    def _fetch(self) -> Entry | None:
        for _ in range(SKIPS_A_TURN):
            entry = self._outbox.next(self._queue[0]) or self._outbox.next(self._queue[1])
            if not entry or self.takes(entry.letter.kind):
                return entry
            self._outbox.finish(entry)
        self.wake()
        return None
