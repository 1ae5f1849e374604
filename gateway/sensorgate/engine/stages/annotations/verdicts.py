"""Verdicts on single cells, given by stages that are no detectors."""

import numpy as np

from sensorgate.api import Cells, Verdict
from sensorgate.engine.stages.base import Closing
from sensorgate.engine.stages.detection import Detection, apply_verdict
from sensorgate.engine.state.shared import State
from sensorgate.engine.state.sliding import Cell

# The reasons for which a reading says nothing of the world.
ERROR_CODE = "sentinel"
IMPOSSIBLE = "impossible"
ANNOTATED = "annotation"
NO_READING = frozenset((ERROR_CODE, IMPOSSIBLE, ANNOTATED))


def give_verdict(
    state: State, closing: Closing, judge: str, cell: Cell, status: int, reason: str = ""
) -> None:
    slot, column = cell
    cells = Cells(np.array([0]), np.array([column]))
    apply_verdict(state, closing, judge, Verdict(cells, status, reason), slot)


def restart_detectors(state: State, columns: list[int]) -> None:
    """Drop what they have learned of these series, and what they hold against them."""
    for hosted in state.host.plugins:
        if hosted.report.kind == "outlier":
            hosted.forget(columns)
    state.memories["health"].forget(columns)
    state.parts[Detection.name].rouse()
