"""Puts questions to the history, through a child process.

Reading a year takes seconds of Python and tens of megabytes. In the gateway's own process that
would hold up intake, and the memory would stay. The child yields the CPU, and ends when idle.
"""

import pickle
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

from sensorgate.contracts.errors import UserError
from sensorgate.dashboard.access import Refusal
from sensorgate.dashboard.past import Question

MOST_WAITING = 8  # half of the server's threads, so that /healthz always gets one
TURN_SECONDS = 30.0
ANSWER_SECONDS = 60.0


class Archive:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._places = threading.Semaphore(MOST_WAITING)
        self._turn = threading.Lock()
        self._child: _Child | None = None

    def ask(self, question: Question) -> bytes:
        busy = Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "The history is busy with other requests.")
        if not self._places.acquire(blocking=False):
            raise busy
        try:
            if not self._turn.acquire(timeout=TURN_SECONDS):
                raise busy
            try:
                return self._ask(question)
            finally:
                self._turn.release()
        finally:
            self._places.release()

    def close(self) -> None:
        if child := self._child:
            child.process.kill()

    def _ask(self, question: Question) -> bytes:
        try:
            # A child that is already there may have ended, for being idle.
            with suppress(EOFError, ConnectionError):
                if self._child:
                    return self._child.ask(question)
            self._child = _Child(self._state_dir)
            return self._child.ask(question)
        except TimeoutError:
            cause = "The history took too long to read. Try a shorter span."
        except (EOFError, OSError, pickle.UnpicklingError):
            cause = "The history could not be read. The gateway's log may say why."
        except UserError as error:
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, str(error)) from None
        self.close()
        self._child = None
        raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, cause)


class _Child:
    def __init__(self, state_dir: Path) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            # -P keeps the working directory off the import path.
            command = [sys.executable, "-P", "-m", "sensorgate.dashboard.archivist", str(state_dir)]
            self.process = subprocess.Popen(command, stdin=theirs.fileno(), start_new_session=True)
            self._socket = ours.dup()
        self._socket.settimeout(ANSWER_SECONDS)
        threading.Thread(target=self.process.wait, name="archivist", daemon=True).start()

    def ask(self, question: Question) -> bytes:
        try:
            self._socket.sendall(pickle.dumps(question))
            with self._socket.makefile("rb") as file:
                answer: bytes | UserError = pickle.load(file)
        except Exception:
            self._socket.close()
            raise
        if isinstance(answer, UserError):
            raise answer
        return answer
