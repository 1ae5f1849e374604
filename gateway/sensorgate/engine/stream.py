"""One stream, put together from its parts."""

from collections.abc import Callable, Sequence

from sensorgate.contracts.epochs import order
from sensorgate.engine.checkpoint.restoring import Restorer, Stored
from sensorgate.engine.checkpoint.saving import Saver
from sensorgate.engine.closing import Closer
from sensorgate.engine.ingest.decoding import Decoding
from sensorgate.engine.ingest.open_slots import OpenSlots
from sensorgate.engine.ingest.receiving import Receiver
from sensorgate.engine.part import Part
from sensorgate.engine.stages import STAGES
from sensorgate.engine.stages.base import Stage
from sensorgate.engine.state.shared import State

ExtraStage = Callable[[State], Stage]
"""Makes a stage that runs after the engine's own, such as the one that feeds Home Assistant."""


class Cleaner:
    """Readings go from `receiver` to `open_slots`, and `closer` takes them through the stages."""

    def __init__(
        self, state: State, extra: Sequence[ExtraStage], new_epoch: Callable[[str], str]
    ) -> None:
        self.state = state
        self._new_epoch = new_epoch
        self.renew_epoch()
        decoding = Decoding(state)
        stages = [stage(state) for stage in STAGES if stage.is_needed(state)]
        stages += [make(state) for make in extra]
        self.parts: list[Part] = [*stages]
        self.open_slots = OpenSlots(state)
        self.closer = Closer(state, self.open_slots, stages, self.parts, self.renew_epoch)
        self.receiver = Receiver(state, self.open_slots, self.closer, decoding, stages)
        self.parts.append(self.receiver)
        state.memories |= {part.name: part.memory for part in self.parts if part.memory}
        self.saver: Saver | None = None

    def renew_epoch(self, after: str = "") -> None:
        self.state.epoch = self._new_epoch(max(after, self.state.epoch, key=order))

    def start_saving(self) -> Saver:
        self.saver = Saver(self.state, self.open_slots, self.parts)
        return self.saver

    def resume(self, stored: Stored) -> None:
        """Carry on from the store, which may have been written under other settings."""
        state = self.state
        restorer = Restorer(state, self.open_slots, self.parts, self.start_saving())
        restorer.restore(stored, self.closer.move_to)
        state.stirred |= self.open_slots.nodes_waiting()
        self.closer.evict(state.roster.unwanted())
        if stored.config.window < state.config.window:
            # What was published before the old window is not known.
            state.roster.raise_floor(state.window.newest - stored.config.window)

    def finish(self) -> None:
        self.receiver.finish()
        self.closer.finish()
