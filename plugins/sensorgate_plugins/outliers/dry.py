"""Probes that are out of the water or the soil."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from sensorgate.api import (
    Bools,
    Cells,
    Columns,
    Floats,
    Ints,
    Memory,
    Outlier,
    Status,
    Verdict,
    Window,
    per_series,
)
from sensorgate_plugins.outliers._readings import among

# Shares of the level that the probe reads when it is wet.
SURELY_DRY = 0.005  # even an estuary at low tide stays above this
DRY = 0.05  # if it fell there at once, from above...
WET = 0.5
WET_AGAIN = 0.1
FEWEST_READINGS = 12
MEMORY = 100  # readings that the wet level is the mean of
SAME_SONDE = ("ph", "redox", "dissolved_oxygen", "turbidity", "nitrate", "chlorophyll")


class Wetness(Memory):
    level: Floats = per_series(0.0)
    readings: Ints = per_series(0)
    wet: Bools = per_series(False)
    """The last reading was near the level."""
    dry: Bools = per_series(False)


class Probes:
    """Those that show when they are dry, and those that hang in the same water and do not."""

    def __init__(self, columns: Columns) -> None:
        quantities = [each.quantity for each in columns.identity]
        self.telling = np.array([each.immersed for each in columns.identity], bool)
        self.exist = bool(self.telling.any())
        self.in_water = self.telling & np.array([each != "moisture" for each in quantities], bool)
        self.silent = np.array([each in SAME_SONDE for each in quantities], bool)


_probes = lru_cache(maxsize=16)(Probes)


class Dry(Outlier):
    """Doubts a conductivity or moisture probe that has fallen to about zero, while it stays there.

    While all of a node's conductivity probes are dry, its pH, oxygen and turbidity are doubted too.
    """

    memory: Wetness

    def start(self) -> None:
        self.memory = Wetness()

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        probes = _probes(window.columns)
        if not probes.exist:
            return
        cells = among(fresh, probes.telling)
        dry = self._are_dry(window, cells)
        if np.count_nonzero(dry):
            yield Verdict(cells[dry], Status.SUSPECT, "dry")
        if np.count_nonzero(self.memory.dry):
            yield Verdict(among(fresh, self._beside_dry(window, probes)), Status.SUSPECT, "dry")

    def _are_dry(self, window: Window, cells: Cells) -> Bools:
        memory = self.memory
        columns = cells.columns
        values = window.values[cells.rows, columns]
        level = memory.level[columns]
        share = np.where(memory.wet[columns], DRY, SURELY_DRY)
        share[memory.dry[columns]] = WET_AGAIN
        dry: Bools = (values < share * level) & (memory.readings[columns] >= FEWEST_READINGS)
        memory.dry[columns] = dry
        memory.wet[columns] = values > WET * level
        readings = np.minimum(memory.readings[columns] + ~dry, MEMORY)
        memory.readings[columns] = readings
        # A wild reading must not make the usual ones look dry. So the level starts as the least
        # of the first readings, and a later one counts for no more than twice the level.
        first = np.where(level > 0, np.minimum(level, values), values)
        later = level + (np.minimum(values, 2 * level) - level) / readings * ~dry
        memory.level[columns] = np.where((readings < FEWEST_READINGS) | (level <= 0), first, later)
        return dry

    def _beside_dry(self, window: Window, probes: Probes) -> Bools:
        nodes = window.columns.node_id
        dry = self.memory.dry[: len(nodes)]
        out = np.isin(nodes, nodes[probes.in_water & dry])
        beside: Bools = probes.silent & out & ~np.isin(nodes, nodes[probes.in_water & ~dry])
        return beside
