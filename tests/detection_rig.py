"""Simulated sensors, and what the default detectors make of them."""

import numpy as np

from engine_rig import T0, Rig

PERIOD = 600


def weather(slots, nodes=1, seed=0):
    """[slot, node]: temperatures with a shared daily swing, an offset each, and a little noise."""
    rng = np.random.default_rng(seed)
    shared = (
        20 + 2 * np.sin(np.arange(slots) * 2 * np.pi / 144) + rng.normal(0, 0.02, slots).cumsum()
    )
    return (
        shared[:, None] + rng.normal(0, 0.3, nodes) + rng.normal(0, 0.03, (slots, nodes))
    ).round(2)


def room(slots, seed=0):
    """One such temperature, as a list."""
    return weather(slots, seed=seed)[:, 0].tolist()


class Site(Rig):
    """Nodes n0, n1 and so on, which send one field every ten minutes."""

    def __init__(self, field="temperature", settings=None, **stream):
        fields = {"fields": {field: settings}} if settings else {}
        super().__init__(**{"period": f"{PERIOD}s", "imputer": "last", **fields, **stream})
        self.field = field
        self.slots = 0

    def feed(self, table):
        """The next slots: a reading each, or a row of them by node. None is a lost reading."""
        for row in table.tolist() if isinstance(table, np.ndarray) else table:
            for node, value in enumerate(row if isinstance(row, list) else [row]):
                if value is not None:
                    self.send(
                        self.slots * PERIOD,
                        f"n{node}",
                        ts=self.clock(self.slots),
                        **{self.field: value},
                    )
            self.slots += 1
            self.advance(self.slots * PERIOD)
        assert not [
            plugin.error
            for stream in self.engine.report()
            for plugin in stream.plugins
            if plugin.error
        ]
        return self

    def send_late(self, slot, value, node=0):
        self.send(self.now + 1, f"n{node}", ts=self.clock(slot), **{self.field: value})

    @staticmethod
    def clock(slot):
        return T0 + slot * PERIOD

    def flags(self, node=0, live=False):
        """Slot to (status, reason), for the readings that are suspect or replaced."""
        view = self.live(f"n{node}") if live else self.final(f"n{node}")
        remarks = {
            round(time / PERIOD): body["quality"].get(self.field, {}) for time, body in view.items()
        }
        flagged = ("suspect", "replaced")
        return {
            slot: (said["status"], said["reason"])
            for slot, said in remarks.items()
            if said.get("status") in flagged
        }

    def replaced(self, node=0, live=False):
        return [
            slot for slot, (status, _) in self.flags(node, live).items() if status == "replaced"
        ]

    def suspect(self, reason, node=0, live=False):
        return {
            slot for slot, flag in self.flags(node, live).items() if flag == ("suspect", reason)
        }

    def published(self, node=0, live=False):
        view = self.live(f"n{node}") if live else self.final(f"n{node}")
        return [body["fields"].get(self.field) for body in view.values()]

    def health(self, node=0):
        return [(body["state"], body["reason"]) for body in self.of("health", f"n{node}")]

    def identity(self, node=0):
        """What the field is now taken for."""
        return self.of("series", f"n{node}")[-1]["fields"][self.field]

    def untouched(self, nodes=1):
        """Whether nothing was ever flagged."""
        return not any(self.flags(node, live) for node in range(nodes) for live in (False, True))


def mostly(found, wanted, slack=10):
    """Whether two sets of slots differ in only a few."""
    return len(set(found) ^ set(wanted)) <= slack
