"""Watches the labels in one node's messages, and holds the messages back while one is in doubt.

A label is a field that could stand for a sender. When a reading comes with another value of a
label than before, a trial begins: messages wait for as long as it should take the old value to
come back, and `Turns` judges them. If it finds no senders they go on as one series.

A label that keeps changing is restless, and nothing waits for it again. A sample of messages is
still judged now and then, in case the trial met senders on a bad day.
"""

from collections import deque
from itertools import combinations
from typing import Any

from sensorgate.api.decoding import Value
from sensorgate.api.documents.hints import Hint, hint_of, is_state
from sensorgate.api.documents.keys import is_label
from sensorgate.api.documents.rows import Row, gap, jumps, readings_in
from sensorgate.api.documents.turns import Turns

PATIENCE = 3
"""Periods to wait for a value whose pace is not known."""
MORE_PATIENCE = 10
"""The same, if the new value came early and with quite other readings."""
LONGEST_TRIAL = 15
"""Periods that a message may wait."""
OVERDUE = 1.25
"""Paces after which a steady sender has missed its turn."""
ESTABLISHED = 3
"""Periods for which a sender must have had the node to itself, to keep the node's name."""
FIRST_WAIT = 0.2
LONGEST_FIRST_WAIT = 15.0
"""Periods, and seconds, that a node's first message waits for others. It still makes its slot."""
RECENT = 4
"""Messages that show a sender's pace."""
SAMPLE = 64
SAMPLE_EVERY = 2000
"""Messages that are judged without waiting, and how often. Judging is slow beside decoding."""
MOST_WAITING = 2000
"""Messages, which is three turns of some hundred senders."""
MOST_FAILURES = 3
"""Trials after which a label is restless. So it is after one in which it had more values."""
MOST_NUMBERED = 16
"""Senders that an unknown key numbers."""
MOST_LABELS = 16
MOST_FIELDS = 1000
"""Of one node. The likeliest labels are taken first."""
_LOOKS = 8, 16, 32
"""A sample is also judged at these sizes, so that senders are mixed no longer than need be."""


class Watch:
    """`noted` is what `notes` gave before a restart."""

    def __init__(self, period: float, noted: Any = None) -> None:
        self._period = period
        since, labels, restless = noted or (None, {}, {})
        self._since: float | None = since
        """When the labels took their values."""
        self._labels: dict[str, Value] = dict(labels)
        self._usual = self._labels.items()
        self._restless: dict[str, int | None] = dict(restless)
        """With their hints, if they are worth a sample."""
        self._met = {*labels, *restless}
        self._rows: deque[Row] = deque(maxlen=RECENT)
        """The latest messages. During a trial, all of its messages."""
        self._suspects: dict[str, Hint] = {}
        """The labels on trial."""
        self._doubted: set[str] = set()
        """Those for which messages wait."""
        self._failures: dict[str, int] = {}
        self._next_look = 0
        self._next_sample = SAMPLE  # soon, since a restart may have cut one short
        self._began = 0.0
        self._owners: dict[str, Value] = {}
        self.until: float | None = None
        """While it is set, messages wait."""
        self.found: tuple[str, Value | None] | None = None
        """The key that tells senders apart, and the value that keeps the node, if one does."""
        self.unsure: Turns | None = None
        """A key that goes with the level of the readings, but may as well be a status."""
        self.has_news = False
        """Messages wait, or there is a new `found`, `unsure` or `notes`. The caller resets it."""

    @property
    def notes(self) -> list[Any] | None:
        if not (self._labels or self._restless):
            return None
        return [self._since, dict(self._labels), dict(self._restless)]

    def hear(self, fields: dict[str, Value], stamp: Any, arrival: float) -> None:
        if not self._met.issuperset(fields):
            self._meet(Row(arrival, stamp, fields))
        if self._restless:
            self._next_sample -= 1
            if not self._next_sample:
                self._begin_sample()
        if self._suspects or (self._labels and not self._usual <= fields.items()):
            self._try(Row(arrival, stamp, fields))
        elif self._labels:
            self._rows.append(Row(arrival, stamp, fields))

    def stop_waiting(self) -> None:
        if self.until is None:
            return
        if self._doubted:
            self._look()
        if self.found:
            return
        for key in self._doubted:
            hint = self._suspects[key]
            self._failures[key] = self._failures.get(key, 0) + 1
            most = 1 if hint is Hint.NUMBER else MOST_FAILURES
            values = {row.fields[key] for row in self._rows if key in row.fields}
            if hint > Hint.DEVICE and (self._failures[key] >= most or len(values) > MOST_FAILURES):
                self._dismiss(key, hint)
            else:
                self._follow(key)
        self._doubted.clear()
        self.until = None
        self.has_news = True

    def _meet(self, row: Row) -> None:
        fields = row.fields
        if len(self._met) > MOST_FIELDS:
            return
        hints = {name: hint_of(name, fields[name]) for name in fields.keys() - self._met}
        labels = sorted((hint, name) for name, hint in hints.items() if hint is not None)
        for _, name in labels[: MOST_LABELS - len(self._labels) - len(self._restless)]:
            self._labels[name] = fields[name]
            self.has_news = True
        if self._since is None and labels:
            self._since = row.arrival
        is_named = any(hint <= Hint.WORD and not is_state(fields[name]) for hint, name in labels)
        # In a replay, even a short wait would miss many slots.
        is_replayed = abs((row.time or row.arrival) - row.arrival) > PATIENCE * self._period
        if is_named and not (self._met or is_replayed):
            self.until = row.arrival + min(FIRST_WAIT * self._period, LONGEST_FIRST_WAIT)
        self._met.update(fields)

    def _begin_sample(self) -> None:
        self._next_sample = SAMPLE_EVERY
        hints = self._restless.items()
        self._suspects |= {key: Hint(hint) for key, hint in hints if hint is not None}

    def _try(self, row: Row) -> None:
        for key in [key for key in self._labels if key in row.fields and key not in self._doubted]:
            self._compare(key, row)
        if self._suspects and self._rows.maxlen:
            self._rows = deque(self._rows)
        rows = self._rows
        rows.append(row)
        if self._doubted and (self.found or len(rows) >= self._next_look):
            # Looks get rarer, so that the cost grows no faster than the number of senders.
            self._next_look = len(rows) + len(rows) // 16
            self._look()
        elif self._suspects and not self._doubted:
            self._sample()
        if not (self._suspects or rows.maxlen):
            self._rows = deque(rows, RECENT)

    def _sample(self) -> None:
        """Judge without holding messages back."""
        count = len(self._rows)
        is_due = count >= SAMPLE or count in _LOOKS
        if is_due or any(map(self._has_come_back, self._suspects.keys() & self._labels)):
            self._look()
        if count >= SAMPLE:
            for key in self._suspects.keys() & self._labels:
                self._follow(key)
            self._suspects.clear()

    def _has_come_back(self, key: str) -> bool:
        if self._suspects[key] > Hint.NAME:
            return False
        *earlier, before, value = (None, *(row.fields.get(key) for row in self._rows))
        return value != before and value in earlier

    def _compare(self, key: str, row: Row) -> None:
        """Doubt a label if one of the row's readings last came with another value of it."""
        value = row.fields[key]
        if value == self._labels[key] and key not in self._suspects:
            return
        hints = hint_of(key, self._labels[key]), hint_of(key, value)
        if hints[0] is None or hints[1] is None:
            if hints[0] is None or hints[0] > Hint.NAME:
                self._dismiss(key, None)
            return
        hint = max(hints[0], hints[1])
        if hint > Hint.NAME and is_state(value) and is_state(self._labels[key]):
            self._dismiss(key, None)
            return
        earlier = [each for each in self._rows if key in each.fields]
        names = readings_in(row.fields, [key])
        rival = next((each for each in reversed(earlier) if names & each.fields.keys()), None)
        self._suspects[key] = hint
        if not earlier and hint is Hint.NUMBER:
            self._dismiss(key, hint)
        elif not earlier:  # after a restart
            self._wait_for(key, row, row.arrival + PATIENCE * self._period, row.arrival)
        elif rival and rival.fields[key] != value:
            own = [each for each in earlier if each.fields[key] == rival.fields[key]]
            self._doubt(key, row, rival, Turns((key,), hint, own, self._period))

    def _doubt(self, key: str, row: Row, rival: Row, own: Turns) -> None:
        """How long to wait for the old value. `rival` is its last message."""
        hint = self._suspects[key]
        pace = own.pace or self._period
        its_turn = rival.arrival + OVERDUE * pace
        is_early = gap(rival, row, PATIENCE * pace) < pace / OVERDUE
        is_far = jumps(rival.fields, row.fields, [*self._labels, *self._restless]) > 0
        may_number = _may_number(rival.fields[key], row.fields[key], is_far)
        # Most whole numbers are readings, so little may wait for them.
        is_likely = is_early or (is_far and not own.pace and rival.fields[key] and row.fields[key])
        if hint is Hint.NUMBER and not (may_number and is_likely):
            self._dismiss(key, hint if is_far and (is_early or may_number) else None)
        elif own.is_steady and hint >= Hint.TAG:
            self._wait_for(key, row, its_turn, rival.arrival)
        elif own.pace and (hint is Hint.NUMBER or (hint is Hint.WORD and not is_far)):
            self._dismiss(key, hint)  # it keeps no pace that could show anything
        elif hint >= Hint.WORD and row.arrival - rival.arrival >= PATIENCE * pace:
            self._dismiss(key, hint)  # the old value has missed its turns already
        else:
            patience = MORE_PATIENCE if is_early and is_far and not own.pace else PATIENCE
            until = row.arrival + patience * self._period
            self._wait_for(key, row, max(until, its_turn), rival.arrival)
        # A steady device may have been replaced. Any other cannot be known to have gone.
        if hint is Hint.DEVICE and not (own.is_steady and key in self._owners):
            self._find(key)

    def _wait_for(self, key: str, row: Row, until: float, last_heard: float) -> None:
        if not self._doubted:
            self._began = row.arrival
            self._next_look = 0
        if last_heard - (self._since or last_heard) >= ESTABLISHED * self._period:
            self._owners[key] = self._labels[key]
        self._doubted.add(key)
        self._wait_until(max(until, row.arrival))

    def _wait_until(self, time: float) -> None:
        self.until = max(self.until or 0.0, min(time, self._began + LONGEST_TRIAL * self._period))
        self.has_news = True

    def _look(self) -> None:
        now = self._rows[-1].arrival
        suspects = sorted(self._suspects, key=self._suspects.__getitem__)
        trials = [Turns((key,), self._suspects[key], self._rows, self._period) for key in suspects]
        doubted = [turns for turns in trials if turns.key in self._doubted]
        for pair in combinations([turns.key for turns in trials if turns.recur][:3], 2):
            hint = max(Hint.TAG, *map(self._suspects.__getitem__, pair))
            trials.append(Turns(pair, hint, self._rows, self._period))
        for turns in trials:
            if not self.found and turns.tell_series_apart:
                self._find(turns.key)
        if len(self._rows) >= SAMPLE and not (self.found or self._doubted):
            self.unsure = next((turns for turns in trials if turns.go_with_levels), None)
            self.has_news = True
        if self.found or not self._doubted:
            return
        for turns in trials:
            if turns.key in self._doubted and turns.may_yet:
                self._wait_until(turns.last_heard + 2 * OVERDUE * turns.pace)
        is_over = all(map(self._is_over, doubted)) and not any(turns.may_yet for turns in trials)
        if is_over or len(self._rows) >= MOST_WAITING:
            self.until = now

    def _is_over(self, turns: Turns) -> bool:
        waited = max(self._rows[-1].arrival - self._began, turns.stamped_span)
        is_counter = turns.distinct > MOST_NUMBERED and not turns.may_yet
        is_number = self._suspects[turns.key] is Hint.NUMBER
        return turns.are_hopeless or (
            is_counter and (is_number or waited > PATIENCE * self._period)
        )

    def _find(self, key: str) -> None:
        self.found = key, self._owners.get(key)
        self.has_news = True

    def _follow(self, key: str) -> None:
        """Take the label's latest value for its own."""
        row = next((row for row in reversed(self._rows) if is_label(row.fields.get(key))), None)
        self._owners.pop(key, None)
        if row and row.fields[key] != self._labels[key]:
            self._labels[key] = row.fields[key]
            self._since = row.arrival
            self.has_news = True

    def _dismiss(self, key: str, hint: Hint | None) -> None:
        del self._labels[key]
        self._owners.pop(key, None)
        self._restless[key] = None if hint is None else int(hint)
        self._next_sample = SAMPLE_EVERY
        if hint is None:
            self._suspects.pop(key, None)
        self.has_news = True


def _may_number(old: Value, new: Value, is_far: bool) -> bool:
    """Whether they look like places on a bus or, if the readings are far apart, serial numbers."""
    is_index = all(type(value) is int and 0 <= value <= MOST_NUMBERED for value in (old, new))
    return is_index or (is_far and jumps({"": old}, {"": new}, []) > 0)
