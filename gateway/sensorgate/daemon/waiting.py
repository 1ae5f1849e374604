"""Timers, back-off and blocking calls, for code that runs in the event loop."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


class Timer:
    def __init__(self, action: Callable[[], object]) -> None:
        self._action = action
        self._loop = asyncio.get_running_loop()
        self._handle: asyncio.TimerHandle | None = None

    @property
    def running(self) -> bool:
        return self._handle is not None

    def within(self, seconds: float) -> None:
        """Act after that long, unless it is already set for sooner."""
        when = self._loop.time() + seconds
        if self._handle is None or when < self._handle.when() - 0.001:
            self.cancel()
            self._handle = self._loop.call_at(when, self._fire)

    def cancel(self) -> None:
        if self._handle:
            self._handle.cancel()
            self._handle = None

    def _fire(self) -> None:
        self._handle = None
        self._action()


class Backoff:
    """Waits that double each time, in seconds."""

    def __init__(self, first: float, longest: float) -> None:
        self._first = first
        self._longest = max(first, longest)
        self._next = first

    def next(self) -> float:
        seconds = self._next
        self._next = min(2 * seconds, self._longest)
        return seconds

    def reset(self) -> None:
        self._next = self._first


def in_thread(work: Callable[[], T], done: Callable[[Future[T]], object]) -> None:
    """`done` runs in the loop. Unlike an executor's, the thread does not delay the exit."""
    loop = asyncio.get_running_loop()
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
        with contextlib.suppress(RuntimeError):  # the loop has ended
            loop.call_soon_threadsafe(done, future)

    threading.Thread(target=run, daemon=True).start()


async def off_the_loop(work: Callable[[], T]) -> T:
    """As `in_thread`. If the wait is cancelled, the work goes on unheeded."""
    ended = asyncio.Queue[Future[T]]()
    in_thread(work, ended.put_nowait)
    return (await ended.get()).result()


async def until(condition: Callable[[], bool], patience: float) -> bool:
    loop = asyncio.get_running_loop()
    end = loop.time() + patience
    while not condition() and loop.time() < end:
        await asyncio.sleep(0.01)
    return condition()
