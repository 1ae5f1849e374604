"""What the history's part in the gateway exchanges with its tap and with the process of a task."""

from msgspec import Struct, field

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


class Late(Struct, array_like=True):
    """Readings that were too old for the window."""

    stream: str
    first: float
    last: float
    nodes: list[str]


class Share(Struct, omit_defaults=True):
    """From the tap, with each result."""

    entry: bytes = b""
    """For the journal."""
    count: int = 0
    """The messages in it, taken and made."""
    times: dict[str, float] = field(default_factory=dict)
    """Each stream's latest reading in it."""
    late: list[Late] = field(default_factory=list)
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
