"""Runs the agenda's tasks, one at a time and in turns.

Before a reclean begins, the live engine is told to revise nothing in its span any more: otherwise a
revision under the older epoch could arrive last. Then the journal is compacted, so that all the
input is in one place. A child process does the rest, and each piece of its output is committed with
the outbox. A task that is interrupted carries on from the last day or so that it finished.
"""

import asyncio
import math
import time

import msgspec
import structlog

from sensorgate.config import StreamConfig
from sensorgate.contracts.errors import UserError
from sensorgate.daemon.delivery.part import Delivery
from sensorgate.daemon.delivery.routes import resend_routes
from sensorgate.daemon.history.agenda import Agenda
from sensorgate.daemon.history.children import Child, ChildFailed, started
from sensorgate.daemon.history.keeper import Keeper
from sensorgate.daemon.history.protocol import Order, Output, Seal, Sealed
from sensorgate.daemon.parts import Context
from sensorgate.daemon.store.errors import Unwritable
from sensorgate.daemon.waiting import Backoff, until
from sensorgate.history.tasks import Task, longest_aggregate, reach

_LOOK_EVERY = 0.5
_TURN = 60.0
"""Seconds after which a task that has made progress gives way to another."""
_LATE_SHARE = 0.2
"""Of the time, for late readings, so that a node which is always late cannot keep a core busy."""
_LONGEST_REST = 180.0
"""Seconds. As much rest may be saved up, so that a few runs in a row need none."""
_ROOM_PATIENCE = 300.0
_SILENCE = 10
"""A child is given up after this many of the worker's time-outs."""
log = structlog.get_logger()


class Runner:
    def __init__(
        self, context: Context, delivery: Delivery, keeper: Keeper, agenda: Agenda
    ) -> None:
        self._context = context
        self._delivery = delivery
        self._keeper = keeper
        self._agenda = agenda
        self.seal: Seal | None = None
        """What the worker has yet to answer."""
        self._sealed: Sealed | None = None
        self.errors: dict[str, str] = {}
        """Why each task last failed."""
        self._backoff = Backoff(5, 3600)
        self._rested_at = -math.inf

    @property
    def has_room(self) -> bool:
        return self._delivery.has_room and not self._keeper.busy

    def sealed(self, sealed: Sealed) -> None:
        if self.seal and self.seal.task == sealed.task:
            self.seal = None
            self._sealed = sealed

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            while self._context.config.history and self.has_room and (task := self._next()):
                await self._give_turn(task)

    def _next(self) -> Task | None:
        now = time.time()
        for task in self._agenda.tasks:
            resting = task.cause == "late readings" and time.monotonic() < self._rested_at
            # A wait that is far too long comes of a clock that was set back.
            waiting = 0 < task.not_before - now < self._longest_wait(task)
            if not resting and not waiting and task is not self._agenda.running:
                return task
        return None

    def _longest_wait(self, task: Task) -> float:
        stream = self._context.config.streams.get(task.stream)
        return 2 * (3600 + reach(stream) + longest_aggregate(stream)) if stream else 0

    async def _give_turn(self, task: Task) -> None:
        began = time.monotonic()
        self._agenda.running = task
        try:
            done = await self._attempt(task)
        except UserError as error:
            log.error(f"a {task.kind} is given up", stream=task.stream, cause=error)
            self._context.counters["history_errors"] += 1
            done = True
        except (ChildFailed, Unwritable) as error:
            log.error(f"a {task.kind} failed, and will be tried again", cause=error)
            self._context.counters["history_errors"] += 1
            self.errors[task.id] = str(error)
            task.not_before = time.time() + self._backoff.next()
            done = False
        finally:
            self._agenda.running = None
        wanted = self._wanted(task)
        self._agenda.remove(task)
        if wanted and not done:
            self._agenda.add(task)
        else:
            self.errors.pop(task.id, None)
        if task.cause == "late readings":
            now = time.monotonic()
            rested_at = max(self._rested_at, began - _LONGEST_REST) + (now - began) / _LATE_SHARE
            self._rested_at = min(rested_at, now + _LONGEST_REST)

    async def _attempt(self, task: Task) -> bool:
        """Returns whether the task is done. Raises UserError if it never can be."""
        config = self._context.config
        epoch = ""
        if task.kind == "reclean":
            if task.stream not in config.streams:
                raise UserError("the stream is no longer configured")
            if task.through is None and not await self._seal(task, config.streams[task.stream]):
                return True
            if not await self._keeper.compact():
                raise ChildFailed("the history cannot be written")
            epoch = self._agenda.next_epoch()
        routes = msgspec.msgpack.encode(resend_routes(config, task.to))
        order = Order(task, config.to_bytes(), routes, epoch)
        log.info(f"a {task.kind} begins", stream=task.stream, cause=task.cause)
        async with started(f"{__package__}.task_main", order, Output) as child:
            done = await self._relay(task, child)
        if done:
            log.info(f"a {task.kind} is done", stream=task.stream, cause=task.cause)
            self._backoff.reset()
        return done

    async def _seal(self, task: Task, stream: StreamConfig) -> bool:
        """Settle where a reclean ends. Returns whether any of its span has been published."""
        end = task.end if task.cause == "command" else task.end + reach(stream)
        late = task.end if task.cause == "late readings" else None
        self.seal = Seal(task.id, task.stream, task.start, end, late)
        self._context.wake()
        await until(lambda: self.seal is None, math.inf)
        assert self._sealed
        newest = self._sealed.newest
        self._agenda.next_epoch(after=self._sealed.epoch)
        if newest is None:
            task.through = task.end
            return True
        if task.cause == "import" and newest < task.end:
            # The live engine has not seen these rows, and will publish their slots without them.
            start = max(task.start, newest)
            rest = Task("reclean", task.stream, "import", start, task.end, task.nodes)
            rest.not_before = time.time() + reach(stream)
            self._agenda.add(rest)
        if late is None and newest < task.start:
            return False
        task.through = self._sealed.through
        # The seal may cut across open gaps and aggregates, which only a reclean can now finish.
        for wait in {longest_aggregate(stream), reach(stream) if late is None else 0}:
            if task.through > newest - wait:
                self._agenda.add_follow_up(task.stream, task.through, wait + stream.closing_delay)
        self._agenda.save()
        return True

    async def _relay(self, task: Task, child: Child[Output]) -> bool:
        config = self._context.config
        turn_ends = time.monotonic() + _TURN
        while True:
            output = await child.next(_SILENCE * config.worker.timeout)
            if output.error:
                raise ChildFailed(output.error)
            await until(lambda: self.has_room, _ROOM_PATIENCE)
            if not (self.has_room and self._wanted(task) and self._context.config is config):
                return False
            self._store(task, output)
            if output.done:
                return True
            if output.reached is not None and time.monotonic() > turn_ends and self._next():
                return False

    def _store(self, task: Task, output: Output) -> None:
        def write() -> None:
            if output.delivery:
                self._delivery.save(output.delivery)
            if output.entry:
                self._keeper.add(output.entry, output.count)

        if output.count:
            self._context.commit(write)
            self._context.counters["resent" if task.kind == "resend" else "recleaned"] += (
                output.count
            )
        if output.reached is not None:
            task.reached = output.reached
            self.errors.pop(task.id, None)
            self._agenda.save()

    def _wanted(self, task: Task) -> bool:
        """It has not been cancelled."""
        return any(each is task for each in self._agenda.tasks)
