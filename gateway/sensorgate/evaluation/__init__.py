"""Measures plugins on a recording: put it on a grid, damage it, run the engine, and compare."""

from sensorgate.evaluation.faults import FAULTS, inject
from sensorgate.evaluation.grid import Grid
from sensorgate.evaluation.loading import load_grid
from sensorgate.evaluation.masks import PATTERNS, hide, hide_mixed
from sensorgate.evaluation.metrics import (
    Accuracy,
    Detection,
    accuracy,
    detection,
    last_value,
    relative_error,
    straight_line,
)
from sensorgate.evaluation.running import Outcome, View, run

__all__ = [
    "FAULTS",
    "PATTERNS",
    "Accuracy",
    "Detection",
    "Grid",
    "Outcome",
    "View",
    "accuracy",
    "detection",
    "hide",
    "hide_mixed",
    "inject",
    "last_value",
    "load_grid",
    "relative_error",
    "run",
    "straight_line",
]
