"""What the history's part in the gateway exchanges with its tap and with the process of a task."""

import math

from msgspec import Struct, field

from sensorgate.contracts.exchange import Spans
from sensorgate.history.tasks import Task

# Requests on the control socket, by which a command finds that the gateway needs a reload.
ASK_SETTINGS = "history.settings"
CHECK_DESTINATION = "history.destination"


class Seal(Struct, array_like=True):
    """Has the live engine give up a stream's slots through `end`, if it has reached `start`."""

    task: str
    stream: str
    start: float
    end: float
    late: float | None
    """The last of some late readings. For those it gives up no more than it must."""


class Sealed(Struct, array_like=True):
    task: str
    epoch: str = ""
    newest: float | None = None
    """The time of the stream's newest closed slot, if it has one."""
    through: float = -math.inf


class Share(Struct, omit_defaults=True):
    """From the tap, with each result."""

    entry: bytes = b""
    """For the journal."""
    count: int = 0
    """The messages in it, taken and made."""
    spans: dict[str, Spans] = field(default_factory=dict)
    sealed: Sealed | None = None


class Order(Struct):
    """For the process that runs a task."""

    task: Task
    config: bytes
    routes: bytes
    epoch: str


class Output(Struct):
    """From that process. One with nothing in it shows that it is alive."""

    delivery: bytes = b""
    entry: bytes = b""
    count: int = 0
    reached: float | None = None
    done: bool = False
    error: str | None = None
