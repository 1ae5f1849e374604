"""The deadband aggregator."""

import math
import random

import numpy as np

from sensorgate.api import Columns, Duration, Kind, Span, Status, Window
from sensorgate_plugins.aggregators.deadband import Deadband


class Rig:
    """One node. A value is a reading, or a (value, status) pair; a field left out is absent."""

    def __init__(self, kinds, **options):
        self.columns = Columns.of(
            [("n", field) for field in kinds], kind=np.array(list(kinds.values()))
        )
        self.plugin, self.slot = Deadband(Deadband.Options(**options)), 0
        self.plugin.memory.resize(len(kinds))

    def payload(self, **given):
        self.slot += 1
        cells = [given.get(field, (None, Status.ABSENT)) for field in self.columns.field]
        values, status = zip(
            *(cell if isinstance(cell, tuple) else (cell, Status.MEASURED) for cell in cells),
            strict=True,
        )
        row = np.array(
            [[value if isinstance(value, int | float) else math.nan for value in values]], float
        )
        window, start = Window.of(row, self.columns, slot=self.slot), self.slot * 60
        span = Span(
            start,
            start + 60,
            row,
            np.array([status], np.uint8),
            window,
            False,
            lambda _, at: values[at],
        )
        return next((found.payload for found in self.plugin.aggregate(span)), {"fields": {}})

    def sent(self, field, values):
        return [
            found[field]
            for value in values
            if field in (found := self.payload(**{field: value})["fields"])
        ]

    def restart(self, memory):
        self.plugin = Deadband(self.plugin.options)
        assert self.plugin.memory.restore(memory)

    def memory(self):
        return {name: array.copy() for name, array in self.plugin.memory.arrays().items()}


def test_the_other_side_is_always_within_the_band_even_of_a_slow_creep():
    rig, chance = Rig({"t": Kind.GAUGE}, band=0.5, heartbeat=Duration(1e9)), random.Random(2)
    value, known, messages = 20, None, 0
    for _ in range(400):
        value += chance.gauss(0.02, 0.05)
        fields = rig.payload(t=value)["fields"]
        known, messages = fields.get("t", known), messages + len(fields)
        assert abs(known - value) <= 0.5
    assert messages < 30


def test_bands_by_name_pattern_and_percent():
    rig = Rig(
        dict.fromkeys(["t_in", "t_out", "p"], Kind.GAUGE),
        bands={"t_out": 2, "t_*": 0.2},
        percent=0.5,
    )
    assert rig.sent("t_in", [20.1, 20.3, 20.4]) == [20.1, 20.4]
    assert rig.sent("t_out", [5, 6.5, 7.5]) == [5, 7.5]
    assert rig.sent("p", [1000, 1004, 1006]) == [1000, 1006]


def test_kinds():
    kinds = {
        "vane": Kind.ANGLE,
        "mode": Kind.STATE,
        "word": Kind.STATE,
        "press": Kind.EVENT,
        "leak": Kind.GAUGE,
    }
    rig = Rig(kinds, band=10)
    assert rig.sent("vane", [358, 3, 352, 20]) == [358, 20]
    assert rig.sent("mode", [2, 2, 3]) == [2, 3]
    assert rig.sent("word", ["shut", ("shut", Status.HELD), "open"]) == ["shut", "open"]
    assert rig.sent("press", ["single", "single"]) == ["single", "single"]
    assert rig.sent("leak", [0, 0, 1, 1, 0]) == [0, 1, 0]


def test_estimates_are_sent_only_if_asked_for_and_silence_once():
    values = [5, (9, Status.IMPUTED), (None, Status.MISSING), (None, Status.MISSING), 5]
    assert Rig({"t": Kind.GAUGE}).sent("t", values) == [5, None, 5]
    assert Rig({"t": Kind.GAUGE}, estimates=True).payload(t=(9, Status.IMPUTED)) == {
        "fields": {"t": 9},
        "quality": {"t": {"status": "imputed"}},
    }


def test_a_heartbeat_sends_the_whole_node_in_one_message():
    rig = Rig({"a": Kind.GAUGE, "b": Kind.GAUGE}, heartbeat=Duration(180))
    sent = [rig.payload(a=5, b=b)["fields"] for b in (7, 8, 8, 8, 8)]
    assert sent == [{"a": 5, "b": 7}, {"b": 8}, {}, {"a": 5, "b": 8}, {}]


def test_a_restart_sends_nothing_again_unless_the_memory_is_stale():
    rig = Rig({"t": Kind.GAUGE}, band=1)
    rig.sent("t", [5])
    rig.restart(stale := rig.memory())
    assert rig.sent("t", [5.5, 9]) == [9]
    rig.restart(stale)
    assert rig.sent("t", [5]) == [5]
