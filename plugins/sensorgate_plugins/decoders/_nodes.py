"""What decoders remember about nodes."""

from collections.abc import Mapping
from typing import Any

from sensorgate.api import Decoder, Notes, Reading
from sensorgate_plugins.decoders._payloads import availability

MAX_REMEMBERED = 5000
REPORTS_OF_A_WAKING = 3
"""A device that goes offline after at most so many reports may have gone to sleep."""
NAPS_OF_A_SLEEPER = 2
"""Once may be a power cut."""


def remember(notes: dict[Any, Any], key: Any, value: Any, most: int = MAX_REMEMBERED) -> None:
    """Store a value, and drop the longest unheard key when there are too many."""
    notes.pop(key, None)
    notes[key] = value
    if len(notes) > most:
        del notes[next(iter(notes))]


class NodeKeeper(Decoder):
    """A decoder that keeps a note about some nodes, across restarts."""

    def start(self) -> None:
        self.nodes = Notes()
        self.lists = Notes()
        """What has been learned of how to name their fields, as by `flatten`."""

    def note(self, node: str, value: Any) -> None:
        self.nodes.note(node, value)

    def save(self) -> Mapping[str, Any]:
        return {"nodes": self.nodes, "lists": self.lists}

    def load(self, state: Mapping[str, Any]) -> None:
        self.nodes.update(state.get("nodes", {}))
        self.lists.update(state.get("lists", {}))


class SleepWatcher(NodeKeeper):
    """Tells a device that sleeps between its reports from one that has gone.

    Both say that they are offline. A node's note is how many naps it has taken in a row, the
    first topic of this waking, and the number of reports on that topic.
    """

    def availability(self, word: bytes, node: str) -> list[Reading]:
        found = availability(word, node)
        if not found:
            return []
        naps, _, reports = self.nodes.get(node, (0, "", 0))
        if found[0].online:
            self.note(node, [naps, "", 0])
            return found
        if reports:
            naps = min(naps + 1, NAPS_OF_A_SLEEPER) if reports <= REPORTS_OF_A_WAKING else 0
            self.note(node, [naps, "", 0])
        return found if naps < NAPS_OF_A_SLEEPER else []

    def reported(self, node: str, topic: str) -> None:
        if node in self.nodes:
            naps, counted, reports = self.nodes[node]
            if counted in ("", topic) and reports <= REPORTS_OF_A_WAKING:
                self.note(node, [naps, topic, reports + 1])

    def never_sleeps(self, node: str) -> None:
        self.nodes.forget(node)
