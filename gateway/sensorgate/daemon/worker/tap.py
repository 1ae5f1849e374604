"""The worker's half of a `Part`."""

from sensorgate.config import Config
from sensorgate.contracts.exchange import Outgoing
from sensorgate.daemon.worker.processor import Processor
from sensorgate.daemon.worker.protocol import Batch, Incoming, Job


class Tap:
    """Sees what goes into the engine and what comes out, and gathers its part's share."""

    name = ""
    engine: Processor
    """Set before any other method is called."""

    def __init__(self, job: Job, config: Config) -> None:
        self.job = job
        self.config = config

    def obey(self, orders: bytes) -> None:
        """What the part's `orders` gave, which may be empty. It comes before each helping."""

    def received(self, batch: Batch, messages: list[Incoming]) -> None:
        """The engine has taken these messages, or refused those that have a `refusal`."""

    def add(self, messages: list[Outgoing]) -> None:
        """The engine has made these messages."""

    def take(self, final: bool) -> bytes:
        """The share gathered since the last call. After a `final` one the worker is stopped."""
        return b""
