"""How many series fit in memory, so that a flood of topics cannot stop the worker."""

from collections.abc import Callable
from math import inf

AT_REST = 60_000_000  # bytes of the process itself
SHARE = 0.8  # of what the other streams leave, so that one flooded stream does not shut them out


def size_of(series: int, nodes: int, slots: int) -> int:
    """Bytes, with the default plugins and with room for a copy while the arrays grow."""
    return series * (24 * slots + 6500) + nodes * (18 * slots + 2000)


class Budget:
    def __init__(self, memory: float = inf) -> None:
        self._memory = memory - AT_REST
        self._streams: dict[str, Callable[[], int]] = {}

    def join(self, stream: str, size: Callable[[], int]) -> None:
        self._streams[stream] = size

    def allowance(self, stream: str) -> float:
        others = sum(size() for name, size in self._streams.items() if name != stream)
        return SHARE * (self._memory - others)
