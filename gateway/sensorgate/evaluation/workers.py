"""Runs each method in a process of its own, so that a crash or a hang spoils only its result."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from sensorgate.tools.spawning import spawn, stop

SILENCE = 120.0
"""Seconds on one slot after which a method counts as hung."""

Step = Callable[[float], None]
Task = Callable[[Step], Any]
"""Tells its argument what share is done, and returns the result."""


class Abandoned(Exception):
    """In place of a task's result: why there is none."""


@dataclass
class _Worker:
    index: int
    process: BaseProcess
    done: float = 0.0
    heard: float = field(default_factory=time.monotonic)


def run_all(
    tasks: Sequence[Task], jobs: int, limit: float | None, progress: Step
) -> Iterator[tuple[int, Any]]:
    """Each task's index and result, as they finish. `limit` is CPU seconds for each."""
    waiting = list(enumerate(tasks))[::-1]
    running: dict[Connection, _Worker] = {}
    finished = 0
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                index, task = waiting.pop()
                pipe, process = spawn(_work, task, limit)
                running[pipe] = _Worker(index, process)
            wait(list(running), timeout=1)
            for pipe, worker in list(running.items()):
                if (result := _listen(pipe, worker)) is not None:
                    stop(pipe, running.pop(pipe).process)
                    finished += 1
                    yield worker.index, result
            progress(finished + sum(worker.done for worker in running.values()))
    finally:
        for pipe, worker in running.items():
            stop(pipe, worker.process)


def _listen(pipe: Connection, worker: _Worker) -> Any:
    try:
        while pipe.poll():
            if not isinstance(message := pipe.recv(), float):
                return message
            worker.done = message
            worker.heard = time.monotonic()
    except (EOFError, OSError):
        worker.process.join(5)
        return Abandoned(f"its process died with exit code {worker.process.exitcode}")
    return (
        Abandoned(f"it hung for {SILENCE:g} s")
        if time.monotonic() - worker.heard > SILENCE
        else None
    )


def _work(pipe: Connection, task: Task, limit: float | None) -> None:
    os.dup2(2, 1)  # what a plugin prints is not part of the result
    began = time.process_time()
    told = 0.0

    def step(done: float) -> None:
        nonlocal told
        if time.monotonic() - told > 0.2:
            told = time.monotonic()
            pipe.send(float(done))
            if limit and (spent := time.process_time() - began) > limit * min(1, 1 / 3 + done):
                raise Abandoned(
                    f"too slow: {done:.0%} done after {spent:.0f} s of CPU; raise --time-limit"
                )

    try:
        pipe.send(task(step))
    except Abandoned as error:
        pipe.send(error)
    except Exception as error:
        pipe.send(Abandoned(f"{type(error).__name__}: {error}"))
