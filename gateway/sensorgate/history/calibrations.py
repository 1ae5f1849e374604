"""The calibrations that have a date, so that a change to one can be carried into the past."""

from typing import NamedTuple

from msgspec.structs import replace

from sensorgate.config import StreamConfig


class Dated(NamedTuple):
    start: float
    node: str
    """As the settings name it, and so perhaps a pattern. Empty for all."""
    field: str
    correction: bytes


def dated_calibrations(stream: StreamConfig) -> list[Dated]:
    sections = {"": stream.fields} | {name: node.fields for name, node in stream.nodes.items()}
    return [
        Dated(entry.start, node, field, replace(entry, since=None, note="").to_bytes())
        for node, fields in sections.items()
        for field, settings in fields.items()
        for entry in settings.calibration or ()
        if entry.since is not None
    ]
