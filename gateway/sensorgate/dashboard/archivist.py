"""The child process behind `archive`. Its standard input is a socket to the gateway."""

import os
import pickle
import select
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from sensorgate.contracts.errors import UserError
from sensorgate.dashboard.past import Question
from sensorgate.history.reader import History

IDLE_SECONDS = 60.0
NICENESS = 10
SNAPSHOT_SECONDS = 1.0, 30.0
"""The least and the most for which one snapshot of the history serves."""
THRIFT = 20
"""Within those, it serves this many times as long as its answers have taken."""


class Archivist:
    """The first look at a snapshot unpacks hours of journal, so later questions share it."""

    def __init__(self, line: socket.socket, state_dir: Path) -> None:
        self._line = line
        self._state_dir = state_dir

    def run(self) -> None:
        while self._is_asked(IDLE_SECONDS):
            question = self._receive()
            try:
                with History(self._state_dir) as history:
                    self._serve(history, question)
            except UserError as error:
                self._line.sendall(pickle.dumps(UserError(str(error))))

    def _serve(self, history: History, question: Question) -> None:
        least, most = SNAPSHOT_SECONDS
        opened = time.monotonic()
        spent = time.process_time()
        while True:
            self._line.sendall(pickle.dumps(question.answer(history)))
            life = min(max(THRIFT * (time.process_time() - spent), least), most)
            left = opened + life - time.monotonic()
            if left <= 0 or not self._is_asked(left):
                return
            question = self._receive()

    def _is_asked(self, within: float) -> bool:
        return bool(select.select([self._line], [], [], within)[0])

    def _receive(self) -> Question:
        with self._line.makefile("rb") as file:
            question: Question = pickle.load(file)
        return question


def main() -> None:
    os.nice(NICENESS)
    # When memory runs out, the kernel should take this process and leave intake running.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    with socket.socket(fileno=0) as line, suppress(EOFError, ConnectionError):
        Archivist(line, Path(sys.argv[1])).run()


if __name__ == "__main__":
    main()
