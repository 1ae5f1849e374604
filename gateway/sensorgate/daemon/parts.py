"""What the gateway runs beside intake, such as delivery and the history.

A part lives in the gateway process, and may have a `Tap` of the same name in the worker. What the
tap gathers while input is cleaned is the part's share of the result. Every share is saved in the
one transaction that consumes the input, and only then is the input acknowledged.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from sensorgate.config import Config
from sensorgate.contracts.reports import GatewayReport
from sensorgate.daemon.store.database import Store


@dataclass
class Context:
    """What the gateway lends to its parts."""

    config: Config
    """The one in force. It is replaced before `configure` is called."""
    identity: str
    """The start of this gateway's client ids."""
    store: Store
    counters: Counter[str]
    wake: Callable[[], None]
    """Have the gateway look at `untidy` and `urgent` soon."""
    commit: Callable[[Callable[[], None]], None]
    """Run a function in a transaction, now. Raises Unwritable."""


class Part:
    """Every hook is optional, runs in the event loop, and must return quickly."""

    name = ""

    def __init__(self, context: Context) -> None:
        self.context = context

    @property
    def untidy(self) -> bool:
        """`tidy` has something to record, which may wait for a few seconds."""
        return False

    @property
    def urgent(self) -> bool:
        """`tidy` has something to record now."""
        return False

    @property
    def congested(self) -> bool:
        """It can take no more output for now, so input should wait."""
        return False

    @property
    def wants_worker(self) -> bool:
        """There are orders for the tap, so the worker has work even with no input."""
        return False

    def orders(self) -> bytes:
        """For the tap, with the work that the worker is about to get."""
        return b""

    def tidy(self) -> None:
        """Called first in every transaction."""

    def save(self, share: bytes) -> None:
        """Called in the transaction that consumes the input, unless the share is empty.

        A transaction that fails is tried again, so change memory through `store.after_commit`.
        """

    def committed(self, share: bytes) -> None:
        """The share, which may be empty, is stored and its input acknowledged."""

    def tick(self) -> None:
        """Called about once a second."""

    def configure(self, config: Config) -> None:
        """The configuration was reloaded."""

    def problems(self) -> list[str]:
        """What needs attention, a sentence each."""
        return []

    def report(self, report: GatewayReport) -> None:
        """Fill in this part's fields."""

    def show_status(self, problems: list[str]) -> None:
        """The gateway is taking input, and has these problems. Called about once a second."""

    async def answer(self, name: str, body: bytes) -> bytes | None:
        """Answer a request on the control socket, or return None if it is for another part.

        The text of a UserError reaches the command that asked.
        """
        return None

    async def finish(self) -> None:
        """The gateway is stopping cleanly, and the worker's last result is stored."""

    def close(self) -> None:
        """Let go of everything. Called once, however the gateway ends."""

    def save_progress(self) -> None:
        """Called in the last transaction of a clean stop, after `close`."""
