"""The recleans and resends that are waiting, and where they come from.

The list is a note in the store, which is saved with the next transaction. That is safe because a
task is added no later than its cause is committed, its progress is noted only after its output is,
and doing part of one twice does no harm.
"""

import math
import time
from pathlib import Path

import msgspec
import structlog
from msgspec import Struct, field

from sensorgate.config import Config
from sensorgate.contracts.annotations import Annotation
from sensorgate.contracts.epochs import new_epoch, order
from sensorgate.contracts.exchange import Overdue
from sensorgate.daemon.parts import Context
from sensorgate.daemon.store.errors import Unwritable
from sensorgate.history.calibrations import Dated, dated_calibrations
from sensorgate.history.tasks import Cause, Task, read_request, request_files

_NOTE = "history.agenda"
_MOST_TASKS = 50
"""Beyond this, late readings join a waiting task however far off it is."""
_QUIET = 2.0
"""Seconds for which late readings must have stopped coming before they are cleaned..."""
_LONGEST_WAIT = 60.0
"""...unless the first has waited this long."""
log = structlog.get_logger()


class _State(Struct):
    tasks: list[Task] = field(default_factory=list)
    annotations: dict[int, bool] = field(default_factory=dict)
    """Those that have been seen to, and whether each was withdrawn then."""
    calibrations: dict[str, list[Dated]] = field(default_factory=dict)
    epoch: str = ""
    """The latest that a reclean or the live engine is known to have used."""


class Agenda:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._state = _State()
        if note := context.store.note(_NOTE):
            try:
                self._state = msgspec.msgpack.decode(note, type=_State)
            except (msgspec.DecodeError, UnicodeDecodeError):
                log.error("the list of recleans is damaged; ask again for any that was running")
        self.running: Task | None = None
        self._deadlines: dict[str, float] = {}

    @property
    def tasks(self) -> list[Task]:
        return self._state.tasks

    def save(self) -> None:
        self._context.store.set_note(_NOTE, msgspec.msgpack.encode(self._state))

    def add(self, task: Task) -> None:
        self.tasks.append(task)
        self.save()

    def remove(self, task: Task) -> None:
        self._state.tasks = [each for each in self.tasks if each.id != task.id]
        self._deadlines.pop(task.id, None)
        self.save()

    def next_epoch(self, after: str = "") -> str:
        latest = max(after, self._state.epoch, key=order)
        self._state.epoch = new_epoch(time.time(), self._context.identity, latest)
        self.save()
        return self._state.epoch

    def add_late(self, name: str, late: Overdue) -> None:
        """Join them to a task that has not begun, if that costs less than warming up twice."""
        stream = self._context.config.streams.get(name)
        if stream is None:
            return
        near = stream.window * stream.period if len(self.tasks) < _MOST_TASKS else math.inf
        waiting = (
            each
            for each in self.tasks
            if (each.stream, each.cause, each.through) == (name, "late readings", None)
            and each is not self.running
            and each.start - near <= late.last
            and late.first <= each.end + near
        )
        task = next(waiting, None)
        if task is None:
            task = Task("reclean", name, "late readings", late.first, late.last, [])
            self.tasks.append(task)
        task.start = min(task.start, late.first)
        task.end = max(task.end, late.last)
        task.nodes = sorted({*(task.nodes or ()), *late.nodes})
        now = time.time()
        task.not_before = min(
            now + _QUIET, self._deadlines.setdefault(task.id, now + _LONGEST_WAIT)
        )
        self.save()

    def add_follow_up(self, stream: str, through: float, wait: float) -> None:
        """Clean around a seal again, once what was open there has closed."""
        step = wait / 4  # so that a run of recleans shares a few of these
        when = math.ceil((time.time() + wait) / step) * step
        key = stream, "open gaps", when
        task = next(
            (each for each in self.tasks if (each.stream, each.cause, each.not_before) == key), None
        )
        if task is None:
            task = Task("reclean", stream, "open gaps", through, through, not_before=when)
            self.tasks.append(task)
        task.start = min(task.start, through)
        task.end = task.through = max(task.end, through)
        self.save()

    def follow_annotations(self, annotations: list[Annotation]) -> None:
        seen = self._state.annotations
        for each in annotations:
            withdrawn = each.withdrawn is not None
            if each.kind != "note" and seen.get(each.id) != withdrawn:
                seen[each.id] = withdrawn
                # What the models learn from `good` and `replaced` bears on all that follows.
                end = each.end if each.kind == "bad" and each.end is not None else math.inf
                nodes = None if each.node is None else [each.node]
                self._reclean(each.stream, "annotation", each.start, end, nodes)
        self.save()

    def follow_calibrations(self, config: Config) -> None:
        """Clean again from the earliest date at which they differ from those last seen."""
        for name, stream in config.streams.items():
            now = dated_calibrations(stream)
            before = self._state.calibrations.get(name, now)
            self._state.calibrations[name] = now
            if changed := set(now) ^ set(before):
                start = min(each.start for each in changed)
                self._reclean(name, "calibration", start, math.inf, None)
        self.save()

    def take_requests(self) -> None:
        paths = request_files(self._context.config.state_dir)
        for path in paths:
            self._take_request(path)
        if not paths:
            return
        try:
            self._context.commit(lambda: None)
            for path in paths:
                path.unlink(missing_ok=True)
        except (Unwritable, OSError):
            return  # they are taken again, which adds nothing twice

    def _take_request(self, path: Path) -> None:
        try:
            task = read_request(path)
        except (OSError, ValueError) as error:
            log.error("a request to the history cannot be read", file=path, cause=error)
            return
        if task.kind == "cancel":
            for each in self.tasks:
                if each.stream == task.stream and each.cause in ("command", "import"):
                    self.remove(each)
        elif all(each.id != task.id for each in self.tasks):
            self.add(task)

    def _reclean(
        self, stream: str, cause: Cause, start: float, end: float, nodes: list[str] | None
    ) -> None:
        if self._context.config.history:
            self.tasks.append(Task("reclean", stream, cause, start, end, nodes))
