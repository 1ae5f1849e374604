"""A stream's topics and decoder, put together as the engine does."""

import json
from math import inf

from household import START, as_bytes
from sensorgate import api
from sensorgate.contracts.topics import Pattern
from sensorgate.loading.configuration import parse_config
from sensorgate.plugin_host import registry
from sensorgate.plugin_host.waiting import Waiting


class Stream:
    def __init__(self, preset=None, **settings):
        base = {"preset": preset} if preset else {"topics": ["s/{node}"], "period": "1m"}
        self.config = parse_config(json.dumps({"streams": {"s": base | settings}})).streams["s"]
        self.decoder = self._create()
        self._waiting = Waiting()

    def _create(self):
        return registry.create(self.config.decoder, "decoder", api.Stream("s", self.config.period))

    def saved(self):
        return json.loads(json.dumps(self.decoder.save()))

    def restart(self):
        state = self.saved()
        self.decoder = self._create()
        self.decoder.load(state)

    def hear(self, topic, payload, at=None, retain=False):
        """`at` is in seconds after START. With None, no later message is waited for."""
        found = self.wait(at or 0)
        for text in self.config.topics:
            if matched := Pattern(text).match(topic):
                arrival = START + (at or 0)
                found += self._decode(
                    api.Message(topic, as_bytes(payload), *matched, retain, arrival)
                )
                break
        return found + self.wait(inf if at is None else at)

    def wait(self, until=inf):
        """The readings of the messages that the decoder was undecided about."""
        waited = self._waiting.take(START + until)
        return [reading for message, _ in waited for reading in self._decode(message)]

    def _decode(self, message):
        try:
            found = list(self.decoder.decode(message))
        except api.Undecided as wait:
            self._waiting.add(message, None, wait)
            return []
        for reading in found:
            reading.node = reading.node or message.node
        return found

    def kept(self, topic, payload):
        (reading,) = self.hear(topic, payload)
        fields = reading.fields.items()
        return {name: value for name, value in fields if not self.field(name).ignore}

    def field(self, name):
        return self.config.field("any", name)


def gone(*nodes):
    return [api.Reading({}, node, online=False) for node in nodes]
