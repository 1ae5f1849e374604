"""The stage through which a stream feeds Home Assistant."""

from functools import partial

import msgspec
from msgspec.structs import replace

from sensorgate.config import Config
from sensorgate.contracts.exchange import Outgoing
from sensorgate.engine.part import Evicted
from sensorgate.engine.stages.base import Closing, Stage
from sensorgate.engine.state.roster import Node
from sensorgate.engine.state.samples import Sample
from sensorgate.engine.state.shared import State
from sensorgate.engine.stream import ExtraStage
from sensorgate.homeassistant.bridge import HomeAssistant
from sensorgate.homeassistant.entities import COMPONENTS


def stages(config: Config) -> list[ExtraStage]:
    """What to give the engine as `stages`."""
    return [partial(Showing, config)] if config.homeassistant else []


class Showing(Stage):
    name = "homeassistant"

    def __init__(self, config: Config, state: State) -> None:
        super().__init__(state)
        assert config.homeassistant
        # A stream that has been removed is no longer in the configuration.
        own = replace(config, streams={state.name: state.config})
        self._bridge = HomeAssistant(own, state.output.emit)
        discovery = config.homeassistant.prefix
        state.output.claim(*(f"{discovery}/{each}/sensorgate/" for each in COMPONENTS.values()))
        state.output.listen(state.name, "health", self._health)

    def hear(self, node: Node, sample: Sample, live: bool) -> None:
        if not live:
            return
        state = self.state
        state.fit()
        ordinary = {
            name: value
            for name, value in sample.fields.items()
            if state.traits.looks_ordinary(state.layout.columns, node.columns[name], value)
        }
        self._bridge.reading(state.name, node.name, ordinary, sample.time)

    def run(self, closing: Closing) -> None:
        if closing.catching_up:
            return
        state = self.state
        time = state.window.newest * state.period
        for body in closing.bodies:
            quality = msgspec.to_builtins(body.quality)
            self._bridge.slot(state.name, body.node, time, body.fields, quality)

    def forget(self, evicted: Evicted) -> None:
        for node in evicted.nodes:
            self._bridge.forget(self.state.name, node.name, evicted.fields[node.name])

    def _health(self, message: Outgoing) -> None:
        if message.payload:
            body = msgspec.json.decode(message.payload)
            self._bridge.health(self.state.name, body["node"], body["state"])
