"""Writes the readings of a closing slot, and late ones, into the history."""

from dataclasses import dataclass, field
from sys import intern

import numpy as np

from sensorgate.api import Ints, Status, Value
from sensorgate.engine import samples
from sensorgate.engine.history import EXACT, FORMS, INT, TEXT
from sensorgate.engine.intake import Waiting
from sensorgate.engine.roster import Node
from sensorgate.engine.samples import Sample, Samples
from sensorgate.engine.state import State


@dataclass
class Written:
    slots: Ints
    columns: Ints
    """The cells that got a reading, late ones first."""
    late: int
    """How many of them are late."""
    plain: dict[int, Sample] = field(default_factory=dict)
    """The nodes that sent exactly one reading for the closing slot."""
    nodes: list[int] = field(default_factory=list)
    """All that sent any for it."""


def write(state: State, waiting: Waiting, closing: int | None) -> Written:
    history, slots, columns = state.history, list[int](), list[int]()
    for slot, nodes in waiting.items():
        if slot != closing and slot >= history.oldest:
            history.first = min(history.first, slot)
            for index, readings in nodes.items():
                changed = _merge(state, slot, state.roster.node(index), readings, late=True)
                columns += changed
                slots += [slot] * len(changed)
    late = len(columns)
    if closing not in waiting:
        return Written(np.array(slots, np.int64), np.array(columns, np.int64), late)
    plain = {}
    for index, readings in waiting[closing].items():
        if len(readings) == 1:
            plain[index] = readings[0]
        else:
            columns += _merge(state, closing, state.roster.node(index), readings, late=False)
    every = np.concatenate([np.array(columns, np.int64), _write_plain(state, closing, plain)])
    when = np.full(len(every), closing)
    when[:late] = slots
    return Written(when, every, late, plain, list(waiting[closing]))


def _write_plain(state: State, slot: int, plain: dict[int, Sample]) -> Ints:
    """The usual case, done for the whole row at once."""
    history, nodes = state.history, state.roster.by_index
    row, where, values = slot - history.base, list[int](), list[Value]()
    for index, sample in plain.items():
        where += map(nodes[index].columns.__getitem__, sample.fields)  # type: ignore[union-attr]
        values += sample.fields.values()
    columns, indexes = np.array(where, np.int64), list(plain)
    forms = np.frombuffer(bytes(map(FORMS.__getitem__, map(type, values))), np.uint8)
    for at in (forms == TEXT).nonzero()[0].tolist():
        history.keep_objects()[row, where[at]], values[at] = intern(str(values[at])), np.nan
    numbers = np.array(values, np.float64)
    history.values[row, columns], history.form[row, columns] = numbers, forms
    history.status[row, columns] = Status.MEASURED
    for at in ((forms == INT) & (np.abs(numbers) >= EXACT)).nonzero()[0].tolist():
        history.put(slot, where[at], values[at], Status.MEASURED)
    history.observed[row, indexes] = [sample.time for sample in plain.values()]
    history.own[row, indexes] = [sample.own for sample in plain.values()]
    history.delays[row, indexes] = [sample.delay for sample in plain.values()]
    return columns


def _merge(state: State, slot: int, node: Node, readings: list[Sample], late: bool) -> list[int]:
    """Join readings to what their cells already hold. Returns the columns whose value is new."""
    history = state.history
    by_field: dict[str, dict[object, tuple[float, Value]]] = {}
    for order, sample in enumerate(readings):
        for name, value in sample.fields.items():
            # Only a device's own time can show that two equal values are one reading.
            by_field.setdefault(name, {})[(sample.time, value) if sample.own else order] = (
                sample.time,
                value,
            )
    changed, newest = [], -np.inf
    for name, found in by_field.items():
        column = node.columns[name]
        chosen = _reduce(state, slot, node, column, list(found.values()), late)
        if chosen is not None:
            _set(state, slot, column, chosen[1], late)
            changed.append(column)
            newest = max(newest, chosen[0])
    at = slot - history.base, node.index
    if changed and not (history.observed[at] > newest and len(changed) < len(node.columns)):
        sample = next((each for each in readings if each.time == newest), readings[-1])
        history.observed[at], history.own[at], history.delays[at] = newest, sample.own, sample.delay
    return changed


def _reduce(
    state: State,
    slot: int,
    node: Node,
    column: int,
    readings: list[tuple[float, Value]],
    late: bool,
) -> tuple[float, Value] | None:
    """The cell's time and value with these readings; None if it keeps the one it has."""
    history, median = state.history, bool(state.roster.layout.median[column])
    present = history.raw(slot, column) if late else None
    note = history.find(slot, column)
    if present is None:
        if len(readings) == 1:
            return readings[0]
        before, after = None, Samples.of(readings, median)
    else:
        if note and note.samples:
            before = samples.unpack(note.samples)
        else:
            before = Samples.of(
                [(history.observed.item(slot - history.base, node.index), present)], median
            )
            readings = [each for each in readings if each[1] != present]
        after = before.adding(readings, median)
        if after.count == before.count:
            state.counts["repeats"] += 1
            return None
    history.note(slot, column).samples = after.pack()
    if before and before.remark() != after.remark():
        history.changed.add((slot, column))
    return None if before and after.chosen[1] == present else after.chosen


def _set(state: State, slot: int, column: int, value: Value, late: bool) -> None:
    history = state.history
    if late:
        history.changed.add((slot, column))
        if history.status_at(slot, column) > Status.MEASURED:
            note = history.note(slot, column)
            note.listed, note.verdicts = True, ()
            note.value = note.method = note.low = note.high = note.reason = note.raw = None
    history.put(slot, column, value, Status.MEASURED)
