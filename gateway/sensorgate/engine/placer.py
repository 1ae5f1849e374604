"""An engine that only decodes and places readings; see `replay`."""

from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from sensorgate.config import Config
from sensorgate.contracts.exchange import Record
from sensorgate.engine.core import Engine
from sensorgate.engine.replay import Collecting, Placed
from sensorgate.engine.stages.eviction import Eviction
from sensorgate.engine.stages.silence import Silence
from sensorgate.engine.stages.writing import Writing


class Placer(Engine):
    """Give it input as an engine: `source`, `clock_stepped`, `receive`, `advance` and `finish`.

    `known` may be the live store's records. From them it takes what devices and decoders said
    before the input begins.
    """

    own_stages = Writing, Silence, Eviction

    def __init__(self, config: Config, stream: str, known: Iterable[Record] = ()) -> None:
        self._placed: list[Placed] = []
        alone = replace(config, streams={stream: config.streams[stream]})
        super().__init__(alone, stages=[partial(Collecting, self._placed)], known=known)
        self._streams[stream].open_slots.bottomless = True

    def take_placed(self) -> list[Placed]:
        """The readings whose slots have closed since the last call, in no particular order."""
        self.drain()
        placed = self._placed.copy()
        self._placed.clear()
        return placed
