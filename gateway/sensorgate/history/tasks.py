"""Recleans and resends, and how a command asks the gateway for one.

A request is a file, which the gateway deletes once its store has the task. So it is safe as soon as
the command returns, and waits for a gateway that is not running.
"""

import math
import secrets
import time
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from sensorgate.config import StreamConfig
from sensorgate.history.files import history_folder, make_folder, write_durably

_SUFFIX = ".request"
_SETTLING_SLOTS = 10
"""Detectors take this long to make up their minds about most readings."""

Cause = Literal["command", "import", "late readings", "annotation", "calibration", "open gaps"]


def _new_id() -> str:
    return f"{time.time_ns():020}-{secrets.token_hex(4)}"


class Task(Struct):
    kind: Literal["reclean", "resend", "cancel"]
    """`cancel` ends the stream's tasks that commands asked for."""
    stream: str
    cause: Cause
    start: float = -math.inf
    end: float = math.inf
    nodes: list[str] | None = None
    """None: all of them."""
    fields: list[str] | None = None
    """Only slots that have one of these, or in a reclean change it. Slots always go whole."""
    to: str | None = None
    """Where to resend. None: everywhere."""
    id: str = field(default_factory=_new_id)
    not_before: float = 0.0
    through: float | None = None
    """Where a reclean ends, once the live engine has given up the slots that far."""
    reached: float | None = None
    """The time through which its output is in the store."""

    def concerns(self, node: str) -> bool:
        return self.nodes is None or node in self.nodes


def reach(stream: StreamConfig) -> float:
    """The seconds to either side within which a reading changes other slots."""
    return (stream.gap_slots("periodic") + _SETTLING_SLOTS) * stream.period


def longest_aggregate(stream: StreamConfig) -> float:
    return max((ref.over or ref.every or 0.0 for ref in stream.aggregators), default=0.0)


class _Request(Struct):
    format: Literal[1]
    task: Task


def request(state_dir: Path, task: Task) -> None:
    folder = history_folder(state_dir)
    make_folder(folder)
    write_durably(folder / (task.id + _SUFFIX), msgspec.msgpack.encode(_Request(1, task)))


def request_files(state_dir: Path) -> list[Path]:
    """Oldest first."""
    return sorted(history_folder(state_dir).glob("*" + _SUFFIX))


def read_request(path: Path) -> Task:
    """Raises OSError or ValueError."""
    return msgspec.msgpack.decode(path.read_bytes(), type=_Request).task
