"""What the decoders of device families share."""

from collections.abc import Mapping
from typing import Any

from sensorgate.api import Decoder, Reading, Rejected, flatten, parse_json

MAX_REMEMBERED = 5000
REPORTS_OF_A_WAKING = 3
NAPS_OF_A_SLEEPER = 2

STATE = {"kind": "state"}
SWITCH = {"kind": "state", "reporting": "on_change"}
EVENT = {"kind": "event"}
IGNORE = {"ignore": True}


def each(settings: Mapping[str, Any], patterns: str) -> dict[str, dict[str, Any]]:
    """A preset's `fields` entries: the same settings for several patterns."""
    return {pattern: dict(settings) for pattern in patterns.split()}


def unit(symbol: str) -> dict[str, Any]:
    return {"unit": symbol}


def counter(symbol: str | None = None, resets: str | None = None) -> dict[str, Any]:
    return {
        key: value
        for key, value in {"kind": "counter", "unit": symbol, "resets": resets}.items()
        if value
    }


def text_of(payload: bytes) -> str:
    try:
        return payload.decode()
    except UnicodeDecodeError:
        raise Rejected("not UTF-8 text") from None


def object_of(payload: bytes) -> dict[str, Any]:
    document = parse_json(payload)
    if not isinstance(document, dict):
        raise Rejected("not a JSON object")
    return document


def part(document: dict[str, Any], key: str) -> dict[str, Any]:
    """The object under a key; empty if there is none."""
    found = document.get(key)
    return found if isinstance(found, dict) else {}


def name_in(document: dict[str, Any], key: str) -> str | None:
    found = document.get(key)
    return str(found) if type(found) in (str, int) and found != "" else None


def stamp(written: Any) -> str | float | None:
    return written if type(written) in (str, int, float) else None


def reading(document: dict[str, Any], node: str | None, time: Any = None) -> list[Reading]:
    """The object's values as one reading, if it has any."""
    fields = flatten(document)
    return [Reading(fields, node, stamp(time))] if fields else []


def availability(word: object, node: str | None) -> list[Reading]:
    """What a last will or birth message says. Other software uses such topics too, so other words are passed over."""
    online = {"online": True, "true": True, "offline": False, "false": False}.get(
        str(word).strip().lower()
    )
    return [] if online is None else [Reading({}, node, online=online)]


def remember(recent: dict[Any, Any], key: Any, value: Any) -> None:
    """Store a value, and drop the longest unheard key when there are too many."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > MAX_REMEMBERED:
        del recent[next(iter(recent))]


class NodeKeeper(Decoder):
    """A decoder that keeps a note about some nodes, across restarts."""

    def start(self) -> None:
        self.nodes: dict[str, Any] = {}

    def save(self) -> Mapping[str, Any]:
        return {"nodes": dict(self.nodes)}

    def load(self, state: Mapping[str, Any]) -> None:
        self.nodes = dict(state.get("nodes", {}))


class SleepWatcher(NodeKeeper):
    """Tells a device that sleeps between its reports from one that has gone: both say that they are offline."""

    def availability(self, word: object, node: str) -> list[Reading]:
        found = availability(word, node)
        if not found:
            return []
        naps, _, reports = self.nodes.get(node, (0, "", 0))
        if found[0].online:
            remember(self.nodes, node, [naps, "", 0])
            return found
        if reports:
            naps = min(naps + 1, NAPS_OF_A_SLEEPER) if reports <= REPORTS_OF_A_WAKING else 0
            self.nodes[node] = [naps, "", 0]
        return found if naps < NAPS_OF_A_SLEEPER else []

    def reported(self, node: str, topic: str) -> None:
        """Reports are counted on the first topic of a waking, as a device may have any number of others."""
        if node in self.nodes:
            naps, counted, reports = self.nodes[node]
            if counted in ("", topic) and reports <= REPORTS_OF_A_WAKING:
                self.nodes[node] = [naps, topic, reports + 1]
