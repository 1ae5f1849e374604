"""The calibrations that have a date, so that a change to one can be carried into the past."""

from typing import NamedTuple

from sensorgate.config import StreamConfig


class Dated(NamedTuple):
    start: float
    text: str


def dated_calibrations(stream: StreamConfig) -> list[Dated]:
    return []
