"""The engine with Home Assistant turned on, and the broker's view of what it was sent."""

import json

from engine_rig import Rig

PERIOD = 60


class Home(Rig):
    """`settings` are those under `homeassistant`."""

    def __init__(self, settings=None, **stream):
        top = {"homeassistant": settings or True}
        super().__init__(top, durable=True, **{"period": f"{PERIOD}s", "settle": 2, **stream})
        self.minute = 0

    def hear(self, node="a", times=1, **fields):
        """The same reading in each of the next slots, which then close."""
        for _ in range(times):
            self.send(self.minute * PERIOD, node, **fields)
            self.wait()
        return self

    def wait(self, slots=1):
        for _ in range(slots):
            self.minute += 1
            self.advance(self.minute * PERIOD)
        return self

    def reload(self, settings=None, **stream):
        self.top["homeassistant"] = settings or True
        self.restart(**stream)
        return self.collect()

    @property
    def sent(self):
        messages = self.collect().messages
        return [(topic, body) for kind, topic, body in messages if kind == "homeassistant"]

    @property
    def retained(self):
        return {topic: body for topic, body in dict(self.sent).items() if body}

    @property
    def entities(self):
        """The discovery messages that stand, by node and name."""
        found = [json.loads(body) for topic, body in self.retained.items() if "/config" in topic]
        return {(each["state_topic"].split("/")[3], each["name"]): each for each in found}

    def states(self, name, node="a"):
        """All that an entity has been sent, in order."""
        wanted = self.entities[node, name]["state_topic"]
        return [json.loads(body) for topic, body in self.sent if topic == wanted and body]

    def values(self, name, node="a"):
        return [state["value"] for state in self.states(name, node)]

    def is_available(self, name, node="a"):
        _, *own = self.entities[node, name]["availability"]
        return all(self.retained.get(each["topic"]) == b"online" for each in own)
