"""Windows and plugins for the tests of the neighbour methods."""

from dataclasses import replace

import numpy as np

from sensorgate.api import Cells, Columns, Status, Stream, Window
from sensorgate.config import PluginRef
from sensorgate.plugin_host import registry


def make(name, window, **options):
    plugin = registry.create(
        PluginRef(name, options), registry.load(name).kind, Stream(period=window.period)
    )
    plugin.memory.resize(len(window.columns))
    return plugin


def fitted(name, window, **options):
    imputer = make(name, window, **options)
    for _ in range(len(window.columns) // 8 + 1):  # a call fits only so many series
        imputer.learn(window)
    return imputer


def gaps_of(window):
    return window.gaps(Cells(*np.nonzero(np.isnan(window.values))))


def completed(name, window, **options):
    """The window's values, with what the imputer makes of every gap."""
    gaps, values = gaps_of(window), window.values.copy()
    values[gaps.rows, gaps.columns] = fitted(name, window, **options).impute(window, gaps)
    return values


def of_nodes(values, positions=None):
    """A window over [slot, node, field]."""
    slots, nodes, fields = np.shape(values)
    series = [(f"n{node}", f"f{field}") for node in range(nodes) for field in range(fields)]
    details = (
        {}
        if positions is None
        else {"position": np.repeat(np.array(positions, float), fields, axis=0)}
    )
    return Window.of(np.reshape(values, (slots, -1)), Columns.of(series, **details))


def marked(window, rows, columns, status=Status.SUSPECT):
    statuses = window.status.copy()
    statuses[rows, columns] = status
    return replace(window, status=statuses)


def climate(slots=200, nodes=4, noise=0.02, seed=0):
    """[slot, node, field]: a temperature that all nodes follow, and a humidity that mirrors it."""
    random = np.random.default_rng(seed)
    temperature = 20 + 3 * np.sin(np.arange(slots) / 9)[:, None] + 0.2 * np.arange(nodes)
    return np.stack([temperature, 90 - 2 * temperature], axis=2) + random.normal(
        0, noise, (slots, nodes, 2)
    )
