"""The history as the gateway sees it."""

import asyncio
from collections.abc import Coroutine
from typing import Any

import msgspec

from sensorgate.config import Config
from sensorgate.contracts.history_report import HistoryReport, TaskReport
from sensorgate.contracts.reports import GatewayReport
from sensorgate.daemon.delivery.part import Delivery
from sensorgate.daemon.delivery.routes import resend_routes
from sensorgate.daemon.history.agenda import Agenda
from sensorgate.daemon.history.keeper import Keeper
from sensorgate.daemon.history.protocol import ASK_SETTINGS, CHECK_DESTINATION, Share
from sensorgate.daemon.history.runner import Runner
from sensorgate.daemon.parts import Context, Part
from sensorgate.history.annotations import AnnotationWatch
from sensorgate.history.files import size_on_disk
from sensorgate.history.settings import Settings

_decode = msgspec.msgpack.Decoder(Share).decode


class History(Part):
    name = "history"

    def __init__(self, context: Context, delivery: Delivery) -> None:
        super().__init__(context)
        self._keeper = Keeper(context)
        self._agenda = Agenda(context)
        self._runner = Runner(context, delivery, self._keeper, self._agenda)
        self._annotations = AnnotationWatch(context.config.state_dir)
        self._annotated = False
        """The worker has yet to look at a change in the annotations."""
        self._agenda.follow_calibrations(context.config)
        self._loops = [_spawn(self._keeper.run()), _spawn(self._runner.run())]

    @property
    def wants_worker(self) -> bool:
        return self._annotated or self._runner.seal is not None

    def orders(self) -> bytes:
        self._annotated = False
        return msgspec.msgpack.encode(self._runner.seal) if self._runner.seal else b""

    def save(self, share: bytes) -> None:
        taken = _decode(share)
        if taken.entry:
            self._keeper.add(taken.entry, taken.count)
        for stream, spans in taken.spans.items():
            self._keeper.follow(stream, spans.last)
            if spans.overdue:
                self._agenda.add_late(stream, spans.overdue)
        if sealed := taken.sealed:
            self.context.store.after_commit(lambda: self._runner.sealed(sealed))

    def tick(self) -> None:
        if not self.context.config.streams:
            return
        if self._annotations.changed():
            self._annotated = True
            self._agenda.follow_annotations(self._annotations.annotations)
        self._agenda.take_requests()
        self._keeper.spare_input = any(task.kind == "reclean" for task in self._agenda.tasks)

    def configure(self, config: Config) -> None:
        self._keeper.configure()
        self._agenda.follow_calibrations(config)

    def problems(self) -> list[str]:
        found = [
            f"a {task.kind} of {task.stream} keeps failing: {self._runner.errors[task.id]}"
            for task in self._agenda.tasks
            if task.id in self._runner.errors
        ]
        if self._keeper.error:
            found.append(f"the history cannot be written: {self._keeper.error}")
        if self._keeper.cramped:
            found.append("the disk is too full for history.size, so less of the past is kept")
        if self._annotations.error:
            found.append(f"the annotations cannot be read: {self._annotations.error}")
        return found

    def report(self, report: GatewayReport) -> None:
        config = self.context.config
        held_up = None if self._runner.has_room else "it is waiting for room"
        tasks = [
            TaskReport(
                task.kind,
                task.stream,
                task.cause,
                task.reached,
                self._runner.errors.get(task.id, held_up),
            )
            for task in self._agenda.tasks
        ]
        size = size_on_disk(config.state_dir) + self._keeper.bytes
        report.history = HistoryReport(
            size, int(config.history.size if config.history else 0), tasks
        )

    async def answer(self, name: str, body: bytes) -> bytes | None:
        if name == ASK_SETTINGS:
            return Settings.of(self.context.config).to_bytes()
        if name == CHECK_DESTINATION:
            resend_routes(self.context.config, body.decode(errors="replace"))
            return b""
        return None

    async def finish(self) -> None:
        self.close()
        await asyncio.wait(self._loops)

    def close(self) -> None:
        for loop in self._loops:
            loop.cancel()


def _spawn(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """An error in it, such as a corrupt store, is raised in a callback and so ends the gateway."""
    task = asyncio.create_task(work)
    task.add_done_callback(lambda ended: ended.cancelled() or ended.result())
    return task
