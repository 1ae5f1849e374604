"""Probes that are out of the water or the soil, or in ice."""

from collections.abc import Iterator

import numpy as np

from sensorgate.api import (
    Bools,
    Caution,
    Cells,
    Columns,
    Floats,
    Fresh,
    Ints,
    Ordinary,
    Outlier,
    Status,
    Verdict,
    Window,
    per_series,
)
from sensorgate_plugins.outliers._memory import Lasting
from sensorgate_plugins.outliers._readings import among, some

# Shares of the level that the probe reads when it is wet.
SURELY_DRY = 0.005  # even an estuary at low tide stays above this
DRY = 0.1  # in water that keeps its level, or if it fell there at once
WET_AGAIN = 0.2
WET = 0.5
STEADY = 0.8  # the share of its readings that are wet, where the water keeps its level
FEWEST_READINGS = 12
EVERY = 7  # slots between two samples of the level while all is well; prime, to miss no rhythm
MEMORY = 100  # samples that the level is the mean of
IN_AIR = 0.02  # a probe that reads more is fouled or frozen, which says nothing of the others
FREEZING = 0.1  # °C to either side of zero: water stays there only while it has ice in it
SAME_SONDE = ("ph", "redox", "dissolved_oxygen", "turbidity", "nitrate", "chlorophyll")


class Wetness(Lasting):
    level: Floats = per_series(0.0)
    readings: Ints = per_series(0)
    steadiness: Floats = per_series(1.0)
    """The share of its readings that were near the level."""
    wet: Bools = per_series(False)
    """The last reading was near the level."""
    dry: Bools = per_series(False)
    in_air: Bools = per_series(False)


class Probes:
    """Those that show when they are dry, and those that hang in the same water and do not."""

    def __init__(self, columns: Columns) -> None:
        having = columns.by_identity
        self.telling: Bools = having(lambda each: each.immersed)
        self.in_water: Bools = having(lambda each: each.immersed and each.quantity != "moisture")
        self.silent: Bools = having(lambda each: each.quantity in SAME_SONDE)
        # On a node with a probe in the water, a thermometer is taken to be in it too.
        afloat = np.isin(columns.node_id, columns.node_id[self.in_water])
        self.levels: Bools = afloat & having(lambda each: each.quantity == "water_level")
        gauged = np.isin(columns.node_id, columns.node_id[self.levels])
        celsius = having(lambda each: (each.quantity, each.unit) == ("temperature", "°C"))
        self.thermometers: Ints = (gauged & celsius).nonzero()[0]


class Dry(Outlier):
    """Doubts a conductivity or moisture probe that has fallen to about zero, while it stays there.

    While all of a node's conductivity probes are in air, its pH, oxygen and turbidity are doubted
    too. So is its water level while the water is freezing, since ice dams a stream.
    """

    memory: Wetness

    def start(self) -> None:
        self.memory = Wetness()

    def applies_to(self, columns: Columns) -> bool:
        return bool(columns.derived(Probes).telling.any())

    def ordinary(self, window: Window, latest: Floats) -> Ordinary | None:
        """Wet probes stay wet and the water unfrozen, until the levels are next sampled."""
        memory = self.memory
        probes = window.columns.derived(Probes)
        if some(memory.in_air) or not (latest[probes.thermometers] > FREEZING).all():
            return None
        known_wet = memory.wet & (memory.readings >= FEWEST_READINGS)
        floor = np.where(known_wet, WET * memory.level, np.inf)
        floor[~probes.telling] = -np.inf
        floor[probes.thermometers] = FREEZING
        return Ordinary(window.slot + EVERY - window.slot % EVERY, low=np.nextafter(floor, np.inf))

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        probes = window.columns.derived(Probes)
        fresh = Fresh.of(window, fresh)
        cells = among(fresh, probes.telling)
        dry = self._are_dry(window, cells, probes)
        if some(dry):
            yield Verdict(cells[dry], Status.SUSPECT, "dry")
        if some(self.memory.in_air):
            yield Verdict(among(fresh, self._beside_dry(window, probes)), Status.SUSPECT, "dry")
        if len(probes.thermometers):
            yield from _iced(window, among(fresh, probes.levels), probes.thermometers)

    def _are_dry(self, window: Window, cells: Fresh, probes: Probes) -> Bools:
        memory = self.memory
        columns = cells.columns
        values = cells.values
        level = memory.level[columns]
        readings = memory.readings[columns]
        wet = values > WET * level
        plain = wet & memory.wet[columns] & (readings >= FEWEST_READINGS)
        if window.slot % EVERY and some(plain) == len(plain):
            return ~plain
        # Soil dries out by itself, but slowly.
        steady = probes.in_water[columns] & (memory.steadiness[columns] > STEADY)
        steady &= readings > MEMORY // 2
        share = np.where(memory.wet[columns] | steady, DRY, SURELY_DRY * probes.in_water[columns])
        share[memory.dry[columns]] = WET_AGAIN
        dry: Bools = (values < share * level) & (readings >= FEWEST_READINGS) & (level > 0)
        memory.dry[columns] = dry
        memory.in_air[columns] = dry & (values < IN_AIR * level)
        memory.wet[columns] = wet
        sampled = ~dry & ((readings < FEWEST_READINGS) | (window.slot % EVERY == 0))
        self._learn(columns[sampled], values[sampled])
        return dry

    def _learn(self, columns: Ints, values: Floats) -> None:
        """A wild reading must not make the usual ones look dry.

        So the level starts as the least of the first readings, and a later one counts for no more
        than twice the level.
        """
        memory = self.memory
        level = memory.level[columns]
        readings = np.minimum(memory.readings[columns] + 1, MEMORY)
        first = np.where(level > 0, np.minimum(level, values), values)
        later = level + (np.clip(values, 0, 2 * level) - level) / readings
        memory.level[columns] = np.where((readings < FEWEST_READINGS) | (level <= 0), first, later)
        memory.steadiness[columns] += (memory.wet[columns] - memory.steadiness[columns]) / readings
        memory.readings[columns] = readings

    def _beside_dry(self, window: Window, probes: Probes) -> Bools:
        nodes = window.columns.node_id
        dry = self.memory.in_air[: len(nodes)]
        out = np.zeros(nodes.max() + 1, bool)
        out[nodes[probes.in_water & dry]] = True
        out[nodes[probes.in_water & ~dry]] = False
        beside: Bools = probes.silent & out[nodes]
        return beside


def _iced(window: Window, levels: Cells, thermometers: Ints) -> Iterator[Verdict]:
    freezing = np.abs(window.values[levels.rows[:, None], thermometers]) <= FREEZING
    if some(freezing):
        nodes = window.columns.node_id
        freezing &= nodes[levels.columns, None] == nodes[thermometers]
        yield Caution(levels[freezing.any(axis=1)], Status.SUSPECT, "ice")
