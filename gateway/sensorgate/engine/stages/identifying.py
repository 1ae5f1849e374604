"""Works out what each series measures."""

from sensorgate.engine.stages.base import Closing, Stage


class Identifying(Stage):
    name = "identifying"

    def run(self, closing: Closing) -> None:
        self.state.layout.follow(self.state.traits.wordy)
