"""A stream's topics and decoder, put together as the engine does."""

import json

from household import START, as_bytes
from sensorgate import api
from sensorgate.contracts.topics import Pattern
from sensorgate.loading.configuration import parse_config
from sensorgate.plugin_host import registry


class Stream:
    def __init__(self, preset=None, **settings):
        base = {"preset": preset} if preset else {"topics": ["s/{node}"], "period": "1m"}
        self.config = parse_config(json.dumps({"streams": {"s": base | settings}})).streams["s"]
        self.decoder = self._create()

    def _create(self):
        return registry.create(self.config.decoder, "decoder", api.Stream("s", self.config.period))

    def saved(self):
        return json.loads(json.dumps(self.decoder.save()))

    def restart(self):
        state = self.saved()
        self.decoder = self._create()
        self.decoder.load(state)

    def hear(self, topic, payload, at=0, retain=False):
        """`at` is in seconds after START."""
        for text in self.config.topics:
            if matched := Pattern(text).match(topic):
                message = api.Message(topic, as_bytes(payload), *matched, retain, START + at)
                found = list(self.decoder.decode(message))
                for reading in found:
                    reading.node = reading.node or matched[0]
                return found
        return []

    def kept(self, topic, payload):
        (reading,) = self.hear(topic, payload)
        fields = reading.fields.items()
        return {name: value for name, value in fields if not self.field(name).ignore}

    def field(self, name):
        return self.config.field("any", name)


def gone(*nodes):
    return [api.Reading({}, node, online=False) for node in nodes]
