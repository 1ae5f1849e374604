"""Keeps a worker running: starts it, hands it work, and replaces it when it dies."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable

import structlog

from sensorgate.config.daemon import Worker
from sensorgate.contracts.exchange import Notice
from sensorgate.contracts.reports import WorkerReport
from sensorgate.daemon.store.database import RENEW, Store
from sensorgate.daemon.store.errors import Corrupt
from sensorgate.daemon.supervisor.crash_policy import CrashPolicy, Death
from sensorgate.daemon.supervisor.process import WorkerProcess
from sensorgate.daemon.worker.beacon import Place
from sensorgate.daemon.worker.protocol import (
    Answer,
    AskReport,
    AskTrace,
    Batch,
    Failed,
    Job,
    Ready,
    Reply,
    Result,
    Start,
    Work,
    decode_messages,
)

PATIENCE = 2.0  # seconds to wait for the answer to a question
HOPELESS = 3  # deaths with no culprit
log = structlog.get_logger()


class Supervisor:
    """A worker reads the stored records as it starts, so start one only when all is committed."""

    def __init__(
        self, settings: Worker, store: Store, counters: Counter[str], wake: Callable[[], None]
    ) -> None:
        self.process: WorkerProcess | None = None
        self.ready = False
        self.in_hand: list[Batch] | None = None
        """The work that has been handed over and is not yet committed."""
        self.result: Result | None = None
        self.advanced_at = time.monotonic()
        self._settings = settings
        self._store = store
        self._counters = counters
        self._wake = wake
        self._policy = CrashPolicy(settings.retry, counters)
        self._benched_by_engine: dict[str, str] = {}
        self._error: str | None = None
        self._renewing = False
        self._damaged: set[str] = set()

    @property
    def idle(self) -> bool:
        return self.ready and self.in_hand is None

    @property
    def start_at(self) -> float:
        return self._policy.start_at

    @property
    def hopeless(self) -> bool:
        return self._policy.failures >= HOPELESS

    @property
    def wants_wipe(self) -> bool:
        """No worker survives the stored records."""
        return self._policy.records == "to be wiped"

    def wiped(self) -> None:
        self._policy.records = "trusted"
        self._counters["engine_resets"] += 1
        log.error("the engine cannot go on with its stored windows, and starts afresh")

    def configure(self, settings: Worker) -> None:
        """A new configuration may have cured what was wrong, so all is forgiven."""
        self._settings = settings
        self._policy = CrashPolicy(settings.retry, self._counters)
        if self.process:
            self.process.settings = settings

    def start(self, job: Job) -> None:
        try:
            self.process = WorkerProcess(self._settings, self._died)
        except OSError as error:
            log.error("cannot start the worker", cause=error.strerror)
            self._policy.wait(time.monotonic())
            return
        self._renewing = bool(self._store.note(RENEW))
        start = Start(
            job=job,
            store=str(self._store.path),
            benched=self._policy.plugins.active(),
            memory=self.process.memory_limit,
            doubt_records=self._policy.records == "doubted",
            renew_epochs=self._renewing,
        )
        self.process.request(start, self._started)

    def stop(self) -> None:
        if self.process:
            self.process.stop()
        self.process = None
        self.ready = False
        self._benched_by_engine = {}
        if self.result is None:
            self.in_hand = None

    def hand_over(self, batches: list[Batch], orders: dict[str, bytes], final: bool) -> None:
        assert self.process
        policy = self._policy
        now = time.monotonic()
        policy.topics.lift_expired(now)
        released = [] if final else policy.plugins.lift_expired(now)
        for label in released:
            log.info("trying a benched plugin again", plugin=label)
        self.in_hand = batches
        work = Work(batches, orders, policy.poison, policy.topics.active(), released, final)
        self.process.request(work, self._finished)

    def save(self) -> None:
        """Within the transaction that stores a result."""
        if self._renewing:
            self._store.set_note(RENEW, b"")
            self._store.after_commit(lambda: setattr(self, "_renewing", False))

    def committed(self, notices: list[Notice]) -> None:
        self._tell(notices)
        self._policy.progressed(self.in_hand[-1].id if self.in_hand else 0)
        self.in_hand = None
        self.result = None
        self.advanced_at = time.monotonic()

    async def ask(self, request: AskReport | AskTrace) -> Answer | None:
        """None if the worker is away or too busy."""
        if not (self.process and self.ready) or self.process.stuck_for > PATIENCE:
            return None
        answer = asyncio.get_running_loop().create_future()
        self.process.request(request, answer.set_result)
        await asyncio.wait([answer], timeout=PATIENCE)
        return answer.result() if answer.done() else None

    def problems(self) -> list[str]:
        benched = self.report().benched
        found = [f"the plugin {label} is benched: {cause}" for label, cause in benched.items()]
        if self._policy.failures > 1:
            found.append(f"the worker keeps stopping: {self._error}")
        return found

    def report(self) -> WorkerReport:
        report = WorkerReport(
            state="restarting" if self._error else "starting",
            pid=self.process.pid if self.process else None,
            error=self._error,
            benched=self._benched_by_engine | self._policy.plugins.active(),
        )
        if self.process and self.ready:
            report.state = "running"
            report.memory = self.process.memory
        return report

    def _tell(self, notices: list[Notice]) -> None:
        for notice in notices:
            if counter := notice.details.pop("counter", None):
                self._counters[counter] += 1
                self._damaged.discard(notice.details.get("stream", ""))
            getattr(log, notice.level)(notice.event, **notice.details)
        # The engine says nothing of a stream of which no record was left.
        for stream in self._damaged:
            self._counters["engine_resets"] += 1
            log.error("a stream's stored windows are damaged, and it starts afresh", stream=stream)
        self._damaged.clear()

    def _started(self, reply: Reply) -> None:
        assert isinstance(reply, Ready)
        self._damaged = set(reply.damaged)
        self.ready = True
        self._wake()

    def _finished(self, reply: Reply) -> None:
        assert isinstance(reply, Result)
        self.result = reply
        self._benched_by_engine = reply.benched
        self._wake()

    def _died(self, death: Death, last_words: Failed | None) -> None:
        if last_words and last_words.corrupt:
            raise Corrupt(last_words.error)
        self._counters["worker_restarts"] += 1
        self._error = f"{death.scene.label or 'it'} {death.cause}"
        death = death._replace(
            topic=self._topic_at(death.scene.message),
            busy=bool(self.in_hand) or death.scene.restoring,
        )
        if self._policy.died(death, time.monotonic()):
            self.advanced_at = time.monotonic()
        else:
            self._log_death(death, last_words)
        self.stop()
        self._wake()

    def _log_death(self, death: Death, last_words: Failed | None) -> None:
        cause = f"it {death.cause}"
        if death.kind == "memory":
            cause += "; raise worker.memory, or shorten the windows"
        is_first = self._policy.failures == 1
        traceback = last_words.traceback if last_words and is_first else None
        log.error("the worker stopped, and will be restarted", cause=cause, exception=traceback)

    def _topic_at(self, place: Place | None) -> str | None:
        if place is None:
            return None
        batch_id, index = place
        for batch in self.in_hand or []:
            if batch.id == batch_id and index < batch.count:
                return decode_messages(batch.messages)[index].topic
        return None
