"""What the history's part in the gateway exchanges with its tap and with the process of a task."""

from msgspec import Struct, field

from sensorgate.contracts.exchange import Spans
from sensorgate.history.tasks import Task

ASK_SETTINGS = "history.settings"
"""A request on the control socket, for the `Settings` that the gateway runs with."""


class Seal(Struct, array_like=True):
    """Has the live engine give up a stream's slots through `end`, if it has reached `start`."""

    task: str
    stream: str
    start: float
    end: float


class Sealed(Struct, array_like=True):
    task: str
    newest: float | None
    """The time of the stream's newest closed slot."""
    epoch: str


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
