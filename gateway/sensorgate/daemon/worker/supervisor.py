"""Keeps a worker running: starts it, hands it work, and replaces it when it dies."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable

import structlog

from sensorgate.config.daemon import Worker
from sensorgate.contracts.reports import WorkerReport
from sensorgate.daemon.store.database import Corrupt, Store
from sensorgate.daemon.waiting import Backoff
from sensorgate.daemon.worker.blame import Blame
from sensorgate.daemon.worker.process import Death, WorkerProcess
from sensorgate.daemon.worker.protocol import (
    Answer,
    AskReport,
    AskTrace,
    Batch,
    Job,
    Reply,
    Result,
    Start,
    Work,
)

PATIENCE = 2.0
log = structlog.get_logger()


class Crew:
    """The worker reads the stored windows as it starts, so the caller starts one only when all is committed."""

    def __init__(
        self, settings: Worker, store: Store, counters: Counter[str], wake: Callable[[], None]
    ) -> None:
        self.settings = settings
        self._store, self._counters, self._wake = store, counters, wake
        self.process: WorkerProcess | None = None
        self.ready = self.wants_reset = False
        self.in_hand: list[Batch] | None = None
        self.result: Result | None = None
        self.start_at = 0.0
        self.failures = 0
        """Deaths with no culprit since work was last done."""
        self.advanced_at = time.monotonic()
        self._blame, self._backoff = Blame(counters), Backoff(0.1, 30)
        self._benched: dict[str, str] = {}
        self._error: str | None = None

    @property
    def idle(self) -> bool:
        return self.ready and self.in_hand is None

    def start(self, job: Job) -> None:
        try:
            self.process = WorkerProcess(self.settings, self._died)
        except OSError as error:
            log.error("cannot start the worker", cause=error.strerror)
            self.start_at = time.monotonic() + self._backoff.next()
            return
        start = Start(
            job, str(self._store.path), self._blame.plugins.active(), self.process.memory_limit
        )
        self.process.request(start, self._started)

    def stop(self) -> None:
        if self.process:
            self.process.stop()
        self.process, self.ready, self._benched = None, False, {}
        if self.result is None:
            self.in_hand = None

    def pardon(self) -> None:
        """A new configuration may have cured what was wrong."""
        self._blame, self.start_at = Blame(self._counters), 0

    def hand_over(self, batches: list[Batch], final: bool = False) -> None:
        assert self.process
        blame, self.in_hand = self._blame, batches
        blame.topics.lift_expired()
        released = [] if final else blame.plugins.lift_expired()
        for label in released:
            log.info("trying a benched plugin again", plugin=label)
        self.process.settings = self.settings
        self.process.request(
            Work(batches, blame.poison, blame.topics.active(), released, final), self._finished
        )

    def committed(self) -> None:
        if self.in_hand:
            self._blame.progressed(self.in_hand[-1].id)
        self.in_hand, self.result, self.failures, self.advanced_at = None, None, 0, time.monotonic()
        self._backoff.reset()

    async def ask(self, request: AskReport | AskTrace) -> Answer | None:
        """None if the worker is away or too busy."""
        if not (self.process and self.ready) or self.process.stuck_for > PATIENCE:
            return None
        answer = asyncio.get_running_loop().create_future()
        self.process.request(request, answer.set_result)
        await asyncio.wait([answer], timeout=PATIENCE)
        return answer.result() if answer.done() else None

    def report(self) -> WorkerReport:
        benched = self._benched | self._blame.plugins.active()
        if self.process and self.ready:
            return WorkerReport(
                "running", self.process.pid, self.process.memory, self._error, benched
            )
        pid = self.process.pid if self.process else None
        return WorkerReport(
            "restarting" if self._error else "starting", pid, 0, self._error, benched
        )

    def _started(self, _: Reply) -> None:
        self.ready = True
        self._wake()

    def _finished(self, reply: Reply) -> None:
        assert isinstance(reply, Result)
        self.result, self._benched = reply, reply.benched
        self._wake()

    def _died(self, death: Death) -> None:
        assert self.process
        if death.last_words and death.last_words.corrupt:
            raise Corrupt(death.last_words.error)
        self._counters["worker_restarts"] += 1
        self._error = f"{death.scene.label or 'it'} {death.cause}"
        verdict = self._blame.judge(
            death, self.in_hand or [], self.process.memory_limit, self.settings.retry
        )
        if verdict == "handled":
            self.advanced_at = time.monotonic()
        else:
            trace = death.last_words.traceback if death.last_words and not self.failures else None
            hint = "; raise worker.memory, or shorten the windows" if death.kind == "memory" else ""
            log.error(
                "the worker stopped, and will be restarted",
                cause=f"it {death.cause}{hint}",
                exception=trace,
            )
            self.failures += 1
            self.start_at = time.monotonic() + self._backoff.next()
            self.wants_reset = verdict == "reset"
        self.stop()
        self._wake()
