"""Finds the keys of JSON messages that name the node, hold the time, or tell series apart.

The decoder finds most by itself, but is slow to split a series. What `init` writes is read by a
person, so two turns of a key's values are enough here, as a short listening gives.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

from sensorgate.api import DocumentDecoder, Rejected, Value, flatten, parse_json
from sensorgate.contracts.capture import Captured
from sensorgate.contracts.times import parse_time
from sensorgate.tools.init.series import Series
from sensorgate.tools.init.source import Source
from sensorgate.tools.init.traffic import Traffic

SAMPLE = 600
"""Messages of a topic."""
NEARLY_ALL = 0.9
DAY = 86400
TURNS = 2
"""How often each value of a key must come up, to show that it stands for a series."""
APART = 4
"""How much larger than a series' own steps the steps between two series must be."""

_NODE_KEY = re.compile(
    r"(?:.*\.)?(?:(?:node|device|dev|sensor|station|mote)[_-]?(?:id|name)?|id|name|mac|serial)",
    re.IGNORECASE,
)
_SENDER_KEY = re.compile(
    r"(?:id|name|mac|serial|addr|address|from|src|sender|host)$", re.IGNORECASE
)
"""Names a device, which is then a node. Any other key names a part of one."""
_USUAL_TIME_KEYS = ("time", "ts", "timestamp")
_SWITCH_WORDS = frozenset({"on", "off", "open", "closed", "0", "1", "true", "false"})


class _Row(NamedTuple):
    arrival: float
    fields: dict[str, Value]


def json_source(name: str, settings: dict[str, Any], topics: list[str], traffic: Traffic) -> Source:
    """The source with the options that its messages call for, having listened."""

    def trial(options: dict[str, Any]) -> Source:
        source = Source(
            name, settings | ({"decoder": {"use": "json", **options}} if options else {})
        )
        source.listen(traffic, topics)
        return source

    by_topic = [list(_rows(traffic.topics[topic][:SAMPLE])) for topic in topics]
    options = _envelope(by_topic)
    source = trial(options)
    assert isinstance(source.decoder, DocumentDecoder)
    # Written down, they hold from the first message, and also if the gateway's state is lost.
    keys = list(dict.fromkeys([*source.decoder.found_keys, *_hidden_keys(source)]))
    for key in keys:
        options.setdefault("senders" if _SENDER_KEY.search(key) else "keys", []).append(key)
    return trial(options) if keys else source


def _rows(messages: list[Captured]) -> Iterator[_Row]:
    for message in messages:
        try:
            document = parse_json(message.payload)
            for item in document if isinstance(document, list) else [document]:
                if isinstance(item, dict):
                    yield _Row(message.arrival, flatten(item))
        except Rejected:
            continue


def _envelope(by_topic: list[list[_Row]]) -> dict[str, Any]:
    rows = [row for of_topic in by_topic for row in of_topic]
    counts = Counter(key for row in rows for key in row.fields)
    common = [key for key, count in counts.items() if count >= NEARLY_ALL * len(rows)]
    # What is in a list belongs to an item, not to the message.
    common = [key for key in common if not any(map(str.isdecimal, key.split(".")))]
    options = {}
    # Beside `value`, a `name` says what is measured.
    candidates = [key for key in common if key not in ("name", "sensor") or "value" not in common]
    if node := next((key for key in candidates if _names_nodes(key, by_topic)), None):
        options["node"] = node
    time = next((key for key in common if _holds_time(key, rows)), None)
    if time and time.lower() not in _USUAL_TIME_KEYS:
        options["time"] = time
    return options


def _names_nodes(key: str, by_topic: list[list[_Row]]) -> bool:
    if not _NODE_KEY.fullmatch(key):
        return False
    names = [[row.fields[key] for row in rows if key in row.fields] for rows in by_topic]
    distinct = [set(of_topic) for of_topic in names]
    # The option replaces the topic's node, so two topics must not have a name in common.
    unique = sum(map(len, distinct)) == len(set().union(*distinct))
    return unique and any(map(_names_several, names))


def _names_several(values: list[Value]) -> bool:
    """Names come round again, and message numbers do not. A few words are taken for names."""
    distinct = len(set(values))
    few_words = len(values) < 10 and all(isinstance(value, str) for value in values)
    return distinct > 1 and (distinct < NEARLY_ALL * len(values) or few_words)


def _holds_time(key: str, rows: list[_Row]) -> bool:
    """An hourly `last_boot` is recent too, but does not move with the messages."""
    times = [(parse_time(row.fields.get(key)) or 0, row.arrival) for row in rows]
    recent = sum(abs(time - arrival) < DAY for time, arrival in times)
    moves = len({time for time, _ in times}) >= len({arrival for _, arrival in times}) / 2
    return moves and recent >= 0.8 * len(rows)


def _hidden_keys(source: Source) -> list[str]:
    """Keys that tell series apart, and that the decoder took for fields."""
    by_node = defaultdict(list)
    for message, node, reading in source.heard:
        by_node[node].append(_Row(message.arrival, reading.fields))
    found: dict[str, None] = {}
    for rows in by_node.values():
        rows = rows[:SAMPLE]
        for key in dict.fromkeys(key for row in rows[:TURNS] for key in row.fields):
            if key not in found and _tells_apart(key, rows, list(found)):
                found[key] = None
    return list(found)


def _tells_apart(key: str, rows: list[_Row], known: list[str]) -> bool:
    """Whether its values take turns, each at a steady pace and with readings at its own level."""
    groups = defaultdict(list)
    for row in rows:
        if key in row.fields:
            groups[tuple(row.fields.get(each) for each in known)].append(row)
    return any(_takes_turns(key, group) for group in groups.values())


def _takes_turns(key: str, rows: list[_Row]) -> bool:
    by_value = defaultdict(list)
    for row in rows:
        by_value[row.fields[key]].append(row)
    if any(isinstance(value, float) for value in by_value):
        return False
    if {str(value).lower() for value in by_value} <= _SWITCH_WORDS:
        return False
    recurring = [own for own in by_value.values() if len(own) >= TURNS]
    if len(recurring) < 2 or sum(map(len, recurring)) < NEARLY_ALL * len(rows):
        return False
    if not all(Series([row.arrival for row in own]).pace.regular for own in recurring):
        return False
    for name in rows[0].fields.keys() - {key}:
        mixed = _steps(rows, name)
        own = [step for each in recurring for step in _steps(each, name)]
        # Two numbers that go round in step, as an hour and a tariff do, are both readings.
        alive = any(own) or all(isinstance(value, str) for value in by_value)
        if own and alive and median(mixed) > APART * median(own):
            return True
    return False


def _steps(rows: list[_Row], name: str) -> list[float]:
    numbers = Series(values=[row.fields[name] for row in rows if name in row.fields]).numbers
    return [abs(after - before) for before, after in pairwise(numbers.tolist())]
