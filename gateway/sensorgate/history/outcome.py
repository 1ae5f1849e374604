"""Gathers what a reclean's engine makes, and publishes what the history should be told."""

import math
import sqlite3
from collections.abc import Iterator
from typing import Any

import msgspec

from sensorgate.config import Config
from sensorgate.contracts.exchange import Outgoing
from sensorgate.history.blocks import MADE, Slot, decode_slot, seconds
from sensorgate.history.journal import decode_heading
from sensorgate.history.pinning import placed_otherwise
from sensorgate.history.reader import History, extent
from sensorgate.history.resend import Progress, event_message, slot_message
from sensorgate.history.settings import Settings
from sensorgate.history.spans import INSTANT, Span
from sensorgate.history.superseding import Superseding
from sensorgate.history.tasks import Task

_SLOTS_AT_ONCE = 4096

Event = dict[str, Any]


class Outcome:
    def __init__(
        self, scratch: sqlite3.Connection, config: Config, task: Task, epoch: str, span: Span
    ) -> None:
        self._scratch = scratch
        self._config = config
        self._task = task
        self._epoch = epoch
        self._span = span
        self._period = float(config.streams[task.stream].period)
        placing = Settings.of(config).placing(task.stream)
        # A value that is derived from other nodes' changes with theirs.
        self._widely = task.cause != "command" and any("derived" in key for key in placing)
        self._next = span.start
        """Everything before this has been compared."""
        self._raised: dict[tuple[str, str], Event] = {}
        self._episodes: list[tuple[Event, Event]] = []
        scratch.executescript("""
            CREATE TABLE slots (node TEXT, time REAL, payload BLOB, PRIMARY KEY (node, time));
            CREATE TABLE aggregates (
                topic TEXT, node TEXT, start REAL, end REAL, payload BLOB,
                PRIMARY KEY (topic, start)
            );
            CREATE TABLE changes (node TEXT, first REAL, last REAL);
            CREATE INDEX changes_by_time ON changes (last);
        """)

    def add(self, messages: list[Outgoing]) -> None:
        for message in messages:
            if message.kind in ("clean", "revised"):
                heading = decode_heading(message.payload)
                time = heading.time.timestamp()
                if self._span.holds(time) and self._concerns(heading.node):
                    row = [heading.node, time, message.payload]
                    self._scratch.execute("REPLACE INTO slots VALUES (?, ?, ?)", row)
            elif message.kind == "aggregate":
                self._add_aggregate(message)
            elif message.kind == "event":
                self._add_event(msgspec.json.decode(message.payload))

    def publish(self, through: float) -> Iterator[Progress]:
        with History(self._config.state_dir) as history:
            holes = history.holes(self._task.stream)
            yield from self._slots(history, holes, through)
            events = list(self._alarms(history))
        messages = [*self._aggregates(holes, through), *events]
        self._next = through + INSTANT
        yield Progress(messages, through if math.isfinite(through) else None)

    def _concerns(self, node: str | None) -> bool:
        return self._widely or node is None or self._task.concerns(node)

    def _slots(self, history: History, holes: list[Span], through: float) -> Iterator[Progress]:
        stream = self._task.stream
        superseding = Superseding(self._epoch, holes, self._task.fields)
        other_rules = placed_otherwise(history, self._config, stream)
        query = "SELECT node, min(time), max(time) FROM slots WHERE time <= ? GROUP BY node"
        spans = {node: Span(*times) for node, *times in self._scratch.execute(query, [through])}
        for each in history.series(stream):
            stored = extent([each]).within(Span(self._next, through))
            if stored.start <= stored.end and self._concerns(each.node):
                spans[each.node] = spans.get(each.node, stored).joined(stored)
        for node, span in spans.items():
            for piece in span.pieces(_SLOTS_AT_ONCE * self._period):
                changed = self._changes(history, superseding, other_rules, node, piece)
                yield Progress([slot_message(self._config.prefix, slot) for slot in changed])
        self._scratch.execute("DELETE FROM slots WHERE time <= ?", [through])

    def _changes(
        self,
        history: History,
        superseding: Superseding,
        other_rules: set[int],
        node: str,
        span: Span,
    ) -> list[Slot]:
        query = "SELECT payload FROM slots WHERE node = ? AND time BETWEEN ? AND ?"
        made = {}
        for (payload,) in self._scratch.execute(query, [node, *span]):
            slot = decode_slot(payload)
            slot.revision += 1  # it goes out as a revision
            made[slot.time] = slot
        stored = {}
        misplaced = set()
        for block in history.blocks(self._task.stream, node, span):
            slots = block.slots(self._task.stream, node)
            for slot, key in zip(slots, block.column(MADE), strict=True):
                # Of what has been compared, only a slot that was revised since is looked at again.
                if slot.time in made or seconds(slot.time) >= self._next:
                    stored[slot.time] = slot
                if key in other_rules:
                    misplaced.add(slot.time)
        changed = list(superseding.changes(stored, made, misplaced))
        if changed:
            row = [node, seconds(changed[0].time), seconds(changed[-1].time)]
            self._scratch.execute("INSERT INTO changes VALUES (?, ?, ?)", row)
        return changed

    def _add_aggregate(self, message: Outgoing) -> None:
        body = msgspec.json.decode(message.payload)
        start = seconds(body["start"])
        end = seconds(body["end"])
        if self._span.meets(Span(start, end - INSTANT)) and self._concerns(body.get("node")):
            row = [message.topic, body.get("node"), start, end, message.payload]
            self._scratch.execute("REPLACE INTO aggregates VALUES (?, ?, ?, ?, ?)", row)

    def _aggregates(self, holes: list[Span], through: float) -> Iterator[Outgoing]:
        """Those in which a slot has changed, and none that was made from only part of its input."""
        limit = through if through < self._span.end else math.inf
        query = """SELECT topic, start, end, payload FROM aggregates WHERE end <= ?
            AND (? OR EXISTS (SELECT 1 FROM changes WHERE last >= start AND first < end
            AND coalesce(changes.node = aggregates.node, TRUE))) ORDER BY start"""
        # These tasks also finish the spans that were open, and changes made before them count.
        always = self._task.cause == "open gaps"
        for topic, start, end, payload in self._scratch.execute(query, [limit, always]).fetchall():
            if not any(hole.meets(Span(start, end)) for hole in holes):
                yield Outgoing("aggregate", topic, payload, stream=self._task.stream)
        self._scratch.execute("DELETE FROM aggregates WHERE end <= ?", [limit])

    def _add_event(self, event: Event) -> None:
        """Only whole episodes count, so that no alarm of the past seems to be raised for ever."""
        if event["type"] != "alarm" or not self._concerns(event["node"]):
            return
        key = event["node"], event["name"]
        alarm = self._config.streams[self._task.stream].alarms_of(key[0]).get(key[1])
        if alarm is None or alarm.silent is not None:
            return  # this engine cannot tell a sensor's silence from the gateway's
        if event["state"] == "raised":
            self._raised[key] = event
        elif (raised := self._raised.pop(key, None)) and self._span.holds(seconds(raised["time"])):
            self._episodes.append((raised, event))

    def _alarms(self, history: History) -> Iterator[Outgoing]:
        """The episodes that the log does not have, in whole or in part."""
        for raised, cleared in self._episodes:
            episode = Span(seconds(raised["time"]), seconds(cleared["time"]))
            logged = [
                each
                for each in history.events(Span(end=episode.end), self._task.stream, raised["node"])
                if (each["type"], each["name"]) == ("alarm", raised["name"])
            ]
            if all(_over_before(each, episode.start) for each in logged[-1:]):
                for event in (raised, cleared):
                    yield event_message(self._config.prefix, event)
        self._episodes.clear()


def _over_before(event: Event, time: float) -> bool:
    return event["state"] == "cleared" and seconds(event["time"]) < time
