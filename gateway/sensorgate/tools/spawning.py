"""Starts the extra processes of `clean` and `evaluate`."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any


def spawn(work: Callable[..., None], *arguments: Any) -> tuple[Connection, BaseProcess]:
    """Run `work(pipe, *arguments)` in a new process. Gives our end of the pipe, and the process."""
    os.environ["PYTHONSAFEPATH"] = (
        "1"  # or it would import a signal.py that happens to lie in the working directory
    )
    context = multiprocessing.get_context(
        "spawn"
    )  # a fork could inherit a lock that the progress bar's thread holds
    ours, theirs = context.Pipe()
    process = context.Process(target=_run, args=(work, theirs, *arguments))
    with theirs:
        process.start()
    del os.environ["PYTHONSAFEPATH"]
    return ours, process


def stop(pipe: Connection, process: BaseProcess) -> None:
    process.kill()
    process.join()
    pipe.close()


def _run(work: Callable[..., None], *arguments: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    work(*arguments)
